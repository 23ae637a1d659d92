//! Accounts that move from the first OU to the second, and so leave one set and join another.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use stackmend_beds::Bed;

use crate::figures::Figures;
use crate::reference::{Reference, policy};
use crate::tally::{Consumption, Tally};

const DEFAULT_GRACE: &str = "10m";

impl<B: Bed> Reference<B> {
    /// Moves them `apart` from each other, and checks that each one ends up with the right stacks.
    pub async fn move_accounts(&mut self, count: usize, apart: Duration) -> Tally {
        let accounts: Vec<_> = (0..count).map(|_| self.take_account(0)).collect();
        self.move_these(&accounts, apart).await
    }

    async fn move_these(&self, accounts: &[String], apart: Duration) -> Tally {
        accounts.iter().for_each(|account| self.expect_unit_set(account, 0));
        let tally = Tally::of(&self.bed, async || {
            for account in accounts {
                self.bed.sim().move_account(account, &self.org.ous[1]);
                self.bed.pass_time(apart).await;
            }
        })
        .await;
        accounts.iter().for_each(|account| self.expect_unit_set(account, 1));
        tally
    }

    pub fn expect_unit_set(&self, account: &str, unit: usize) {
        let stacks = [unit, 1 - unit].map(|unit| self.stacks_of(&self.org.unit_sets[unit], account));
        assert_eq!(stacks, [self.org.regions.len(), 0], "{account} should have only unit set {unit}");
    }
}

pub async fn one(reference: &mut Reference, figures: &mut Figures) {
    figures.calls("move_before_a_sweep", &reference.move_accounts(1, Duration::ZERO).await);
    let account = reference.take_account(0);
    // As the daily sweep leaves every account.
    let swept = reference.bed.reconcile(json!({"accounts": [account], "depth": "stacks"})).await;
    assert_eq!(swept.expect("the sweep runs")["status"], "healthy");
    let tally = reference.move_these(&[account], Duration::ZERO).await;
    figures.calls("move", &tally);
    figures.amount("move_latency_seconds", tally.seconds_to_first_write(tally.started));
}

/// As it is billed: with the default grace period, which a run spends waking once a minute.
pub async fn one_with_grace(reference: &mut Reference, figures: &mut Figures) {
    reference.bed.push(&policy(&reference.org, DEFAULT_GRACE)).await;
    let before = reference.bed.usage();
    figures.calls("move_with_grace", &reference.move_accounts(1, Duration::ZERO).await);
    figures.consumption("move_with_grace", Consumption::since(&before, &reference.bed));
    reference.bed.push(&policy(&reference.org, "0")).await;
}

/// Fifty accounts within a minute, or all of the OU where it has fewer.
pub async fn many(accounts: usize, figures: &mut Figures) {
    for (work, grace) in [("reorganization", DEFAULT_GRACE), ("reorganization_without_grace", "0")] {
        let mut reference = Reference::start(accounts).await;
        reference.bed.push(&policy(&reference.org, grace)).await;
        let count = reference.accounts_left(0).min(50);
        let tally = reference.move_accounts(count, Duration::from_mins(1) / count as u32).await;
        let mut operations: BTreeMap<_, usize> = BTreeMap::new();
        for write in tally.writes().filter(|write| write.took_effect()) {
            *operations.entry(write.params["StackSetName"].to_string()).or_default() += 1;
        }
        figures.calls(work, &tally);
        figures.count("reorganization_accounts", count);
        figures
            .count(&format!("{work}_operations_per_set"), operations.into_values().max().expect("a repair"));
    }
}
