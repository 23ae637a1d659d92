//! The README's path, as the command line takes it: `plan`, `init`, `policy push`, and the push's reconcile.

use std::path::Path;

use serde_json::json;
use stackmend_beds::fast::FastBed;
use stackmend_beds::{Bed, Options};
use stackmend_core::model::{Depth, Scope};
use stackmend_engine::{
    Engine,
    observe::{Context, Purpose, Survey},
    push::{Proposal, TRIGGER},
};
use stackmend_sim::Generated;

use crate::{
    figures::Figures,
    reference::{policy, simulator},
    tally::Tally,
};

const DEFAULT_SHARE: u32 = 50;

/// An account has moved, so that each step has something to find.
pub struct Newcomer<'a, B> {
    pub bed: &'a B,
    pub org: &'a Generated,
    pub cache: &'a Path,
}

impl<B: Bed> Newcomer<'_, B> {
    pub fn move_an_account(&self) {
        self.bed.sim().silently(|sim| sim.move_account(&self.org.accounts[0], &self.org.ous[1]));
    }

    /// What `init` writes, once the move has been reviewed.
    pub fn policy(&self) -> String {
        policy(self.org, "0").replace("mode: auto", "mode: report")
    }

    fn command(&self, rate_share: u32) -> Engine {
        self.bed.engine().for_one_command(rate_share, Some(self.cache))
    }

    /// The move leaves one set's instances behind, and lacks another's.
    fn findings(&self) -> usize {
        2 * self.org.regions.len()
    }

    async fn look(&self, engine: &Engine, context: &Context, scope: Scope, purpose: Purpose) -> Survey {
        let mut survey = Survey::begin(engine, context, scope, purpose).await.expect("a look");
        survey.finish_set_by_set(engine, context, |_, _| {}).await.expect("a look");
        assert_eq!(survey.findings.len(), self.findings(), "the move is found");
        survey
    }

    async fn look_without_a_hub(&self, engine: &Engine, purpose: Purpose) -> Survey {
        let context = Context::load(engine).await.expect("the organization can be read");
        self.look(engine, &context, Scope::everything(Depth::Instances), purpose).await
    }

    pub async fn plan(&self, rate_share: u32) {
        self.look_without_a_hub(&self.command(rate_share).without_table(), Purpose::Preview).await;
    }

    pub async fn init(&self) {
        let engine = self.command(DEFAULT_SHARE).without_table();
        let survey = self.look_without_a_hub(&engine, Purpose::Inventory).await;
        for read in survey.observed.iter().map(|observed| &observed.read) {
            let order = engine.aws.last_region_order(&read.set.set, &read.operations).await;
            order.expect("the operations can be read");
        }
        engine
            .aws
            .sets_elsewhere(&self.bed.hub().management_account.parse().expect("an id"))
            .await
            .expect("the regions can be listed");
    }

    pub async fn push(&self) {
        let engine = &self.command(DEFAULT_SHARE);
        let proposal = Proposal::prepare(engine, &self.policy()).await.expect("the policy is valid");
        let context = proposal.what_if(engine).await.expect("a context");
        let scope = proposal.scope(&context.sets(engine).await.expect("the sets can be listed"));
        self.look(engine, &context, scope, Purpose::Preview).await;
        assert!(!proposal.commit(engine, None).await.expect("the policy is stored").incomplete);
        let input = json!({"trigger": TRIGGER});
        engine.aws.start_execution("reconcile", "push-1", &input).await.expect("the reconcile starts");
        self.bed.settle().await;
        let output = self.bed.executions().await.pop().and_then(|it| it.outcome).expect("it has ended");
        assert_eq!(output.expect("it succeeds")["findings"], self.findings(), "the reconcile finds the move");
    }
}

pub async fn measure(accounts: usize, figures: &mut Figures) {
    let (sim, org) = simulator(accounts);
    let bed = FastBed::start(sim, &Options::default());
    let [cache, other_cache] = [(); 2].map(|()| tempfile::tempdir().expect("a temporary folder"));
    let newcomer = Newcomer { bed: &bed, org: &org, cache: cache.path() };
    newcomer.move_an_account();

    let in_a_hurry = Newcomer { cache: other_cache.path(), ..newcomer };
    figures.calls("first_plan", &Tally::of(&bed, async || in_a_hurry.plan(100).await).await);
    figures.calls("second_plan", &Tally::of(&bed, async || in_a_hurry.plan(100).await).await);
    let path = async || {
        newcomer.plan(DEFAULT_SHARE).await;
        newcomer.init().await;
        newcomer.push().await;
    };
    figures.calls("first_hour", &Tally::of(&bed, path).await);
}
