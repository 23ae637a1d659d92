//! The reference organization, with the pipeline installed and a policy that manages every set.

use std::fmt::Write;

use serde_json::{Value, json};
use stackmend_beds::fast::FastBed;
use stackmend_beds::{Bed, Options};
use stackmend_sim::{Generated, RateLimits, Sim};

pub const REFERENCE_ACCOUNTS: usize = 500;

pub struct Reference<B = FastBed> {
    pub bed: B,
    pub org: Generated,
    /// How many accounts of each OU have been handed out.
    taken: [usize; 10],
}

pub fn simulator(accounts: usize) -> (Sim, Generated) {
    let mut sim = Sim::new(1, "2026-01-05T09:00:00Z".parse().expect("a timestamp"));
    let org = sim.generate(accounts);
    sim.settings.rate_limits = RateLimits::Aws;
    (sim, org)
}

/// The cap is lifted, so that one row's removals do not hold up the next one's.
pub fn policy(org: &Generated, grace: &str) -> String {
    let mut policy = format!(
        "version: 1\nlimits: {{removal_accounts_per_day: 10000, grace: {grace}}}\n\
         defaults: {{mode: auto, allow: [rebuild-instance]}}\nstack_sets:\n"
    );
    let shared = org.shared_sets.iter().map(|set| (set, org.ous.as_slice()));
    for (set, ous) in shared.chain(org.unit_sets.iter().zip(org.ous.chunks(1))) {
        writeln!(policy, "  {set}: {{targets: {}}}", json!({"ous": ous, "regions": org.regions})).unwrap();
    }
    policy
}

impl Reference {
    pub async fn start(accounts: usize) -> Self {
        let (sim, org) = simulator(accounts);
        Self::on(FastBed::start(sim, &Options::default()), org).await
    }
}

impl<B: Bed> Reference<B> {
    pub async fn on(bed: B, org: Generated) -> Self {
        bed.push(&policy(&org, "0")).await;
        Self { bed, org, taken: [0; 10] }
    }

    pub fn accounts(&self) -> usize {
        self.org.accounts.len()
    }

    /// An account of that OU which no row has used yet.
    pub fn take_account(&mut self, ou: usize) -> String {
        self.taken[ou] += 1;
        self.org.accounts[(self.taken[ou] - 1) * self.org.ous.len() + ou].clone()
    }

    pub fn accounts_left(&self, ou: usize) -> usize {
        self.accounts() / self.org.ous.len() - self.taken[ou]
    }

    /// Runs an execution that is to find nothing.
    pub async fn expect_health(&self, input: Value) {
        let output = self.bed.reconcile(input.clone()).await.expect("the execution succeeds");
        assert_eq!(output["status"], "healthy", "{input} gave {output}");
    }

    /// In how many regions the account has a stack of the set.
    pub fn stacks_of(&self, set: &str, account: &str) -> usize {
        let sim = self.bed.sim();
        self.org.regions.iter().filter(|region| sim.stack((set, account, region)).is_some()).count()
    }
}
