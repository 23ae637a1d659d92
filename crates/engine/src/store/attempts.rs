//! The attempts on findings and their rejections, which lie in the records of accounts and of sets.

use std::collections::BTreeMap;

use stackmend_core::finding::{Attempts, Finding, InstanceRecord, Rejection};

use super::Store;
use crate::Error;

impl Store {
    /// A change can be made more than once, if another write gets in between.
    pub async fn update_attempts(
        &self,
        findings: &[Finding],
        mut change_attempts: impl FnMut(&Finding, &mut Attempts),
        change_record: impl Fn(&Finding, &mut InstanceRecord),
    ) -> Result<(), Error> {
        let mut by_account: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in findings {
            match &finding.key.place {
                Some(place) => by_account.entry(&place.account).or_default().push((finding, &place.region)),
                None => {
                    self.update_set_record(&finding.key.owner, |record| {
                        change_attempts(finding, record.attempts.entry(finding.key.to_string()).or_default())
                    })
                    .await?
                }
            }
        }
        for (account, findings) in by_account {
            self.update_account_file(account, |file| {
                for (finding, region) in &findings {
                    file.change(&finding.key.owner, region, |record| {
                        change_attempts(finding, record.attempts.entry(finding.key.kind).or_default());
                        change_record(finding, record);
                    });
                }
            })
            .await?;
        }
        Ok(())
    }

    /// Beside each action, the rejection that has been made since it was planned. One whose record cannot be
    /// read has none, and is held for that.
    pub async fn rejections(&self, planned: &[Finding]) -> Result<Vec<Option<Rejection>>, Error> {
        let mut by_account: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut rejections = vec![None; planned.len()];
        for (finding, rejection) in planned.iter().zip(&mut rejections) {
            let of = |attempts: Option<&Attempts>| attempts?.rejection_of(finding).cloned();
            match &finding.key.place {
                Some(place) => {
                    by_account.entry(&place.account).or_default().push((finding, place, rejection))
                }
                None => {
                    *rejection =
                        of(self.set_record(&finding.key.owner).await?.attempts.get(&finding.key.to_string()))
                }
            }
        }
        for (account, findings) in by_account {
            let file = self.account_file(account).await?;
            for (finding, place, rejection) in findings {
                let record = file.record(&finding.key.owner, &place.region).unwrap_or_default();
                *rejection =
                    record.attempts.get(&finding.key.kind).and_then(|it| it.rejection_of(finding)).cloned();
            }
        }
        Ok(rejections)
    }
}
