//! Reads every stack that tagging a set would update, for the repair and for its preview.

use std::collections::BTreeMap;

use jiff::Timestamp;
use stackmend_core::{
    facts::{Facts, SetView},
    finding::{Finding, Outcome},
    guards::{TagGuard, Whereabouts},
    model::{Account, AccountId, Instance, Read},
};

use super::fetch;
use crate::{Engine, Error};

/// None if the set can be tagged. The stacks that are not read by `deadline` count as unchecked.
pub(crate) async fn objection_to_tagging(
    engine: &Engine,
    view: &SetView,
    instances: &[Instance],
    accounts: &BTreeMap<AccountId, Read<Account>>,
    planned: &Finding,
    deadline: Timestamp,
) -> Result<Option<(Finding, Outcome)>, Error> {
    let mut guard = TagGuard::default();
    for instance in instances.iter().take_while(|_| engine.now() < deadline) {
        let (place, mut facts) = (&instance.place(), Facts::default());
        let file = engine.store.account_file(&place.account).await?;
        let record = file.record(view.id(), &place.region).ok();
        let account = accounts.get(&place.account).and_then(|it| it.as_ref().ok());
        let whereabouts = account.zip(record.as_ref()).map(|(account, record)| Whereabouts {
            view,
            place,
            account,
            account_record: &file.account,
            record,
        });
        while let Err(probe) = guard.check(view, instance, whereabouts, &facts) {
            fetch(engine, probe, &mut facts).await?;
        }
    }
    Ok(guard.objection(planned, instances))
}
