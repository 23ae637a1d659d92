//! Openings in which a mistake would cost a stack or its data. Each needs an organization that suits it.

use std::time::Duration;

use fastrand::Rng;
use jiff::SignedDuration;
use stackmend_beds::{
    Bed,
    fast::{self, EventFaults, Moment},
};
use stackmend_sim::{DepartedAccount, Fault, ROOT, RevertDrift, SetUpdate, Sim, Skip};

use super::{
    chance,
    faults::OUTAGE_CRASHES,
    kept_data,
    organization::Cast,
    outsiders::{self, lengthen_retention},
    pick,
    sequences::move_account,
    sweep,
};
use crate::{
    REGIONS,
    policy::{Mode, Policy, Rules, Targets},
    templates::{Contents, DENIAL, Extra, Main, RELEASE, child_template, child_url},
    trial::Trial,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Story {
    PassThroughAGuardedOu,
    DropAGuard,
    Reject,
    LengthenRetention,
    DenyAChangeSet,
    InterruptAChangeSet,
    FailCreationsInRounds,
    BreakOffAfterARemoval,
    RemoveAfterAMove,
    ChangeANestedFile,
    KeepData,
}

use Story::*;

/// The first two have the most variants.
const STORIES: [Story; 12] = [
    PassThroughAGuardedOu,
    DropAGuard,
    Reject,
    LengthenRetention,
    DenyAChangeSet,
    FailCreationsInRounds,
    BreakOffAfterARemoval,
    RemoveAfterAMove,
    ChangeANestedFile,
    PassThroughAGuardedOu,
    DropAGuard,
    InterruptAChangeSet,
];

/// Every story is about the first set and the first account, which starts in the first OU.
struct Stage<'a> {
    trial: &'a mut Trial,
    cast: &'a Cast,
    rng: &'a mut Rng,
    set: &'a str,
    account: &'a str,
    region: &'a str,
}

impl Story {
    /// One seed in two has one, unless its organization is large or it opens with a fight.
    pub fn of(seed: u64) -> Option<Self> {
        let story = match seed % 3 {
            2 => Some(STORIES[(seed / 3) as usize % STORIES.len()]),
            _ => kept_data::is_drawn(seed).then_some(KeepData),
        };
        story.filter(|_| seed % 100 != 37 && seed % 50 != 49)
    }

    pub fn shape_contents(self, contents: &mut Contents, rng: &mut Rng) {
        let extra = match self {
            PassThroughAGuardedOu | DropAGuard => {
                // Mostly with no data, so that nothing but the account's origin stops the loss.
                if chance(rng, 80) {
                    (contents.main, contents.extras) = (Main::Role, Vec::new());
                }
                Extra::ConditionalTrail
            }
            LengthenRetention => Extra::LogGroup,
            ChangeANestedFile => Extra::Nested { passes_release: chance(rng, 25) },
            DenyAChangeSet | InterruptAChangeSet | BreakOffAfterARemoval => {
                let retains = self == BreakOffAfterARemoval;
                let main = if retains { Main::Bucket } else { Main::Role };
                return *contents = Contents { main, retains_on_delete: retains, ..Contents::default() };
            }
            KeepData => return kept_data::shape_contents(contents, rng),
            Reject | FailCreationsInRounds | RemoveAfterAMove => return,
        };
        contents.extras.retain(|other| std::mem::discriminant(other) != std::mem::discriminant(&extra));
        contents.extras.push(extra);
    }

    pub fn shape(self, sim: &mut Sim, policy: &mut Policy, set: &str, rng: &mut Rng) {
        (policy.protected_ou, policy.ignored_account, policy.removal_cap) = (None, None, 5);
        let rules = policy.sets.get_mut(set).expect("every set has rules");
        (rules.mode, rules.modes) = (if self == Reject { Mode::Approve } else { Mode::Auto }, [].into());
        match self {
            DenyAChangeSet => {
                sim.switches.revert_drift = RevertDrift::Works;
                rules.allow.extend(["rebuild-instance", "sync-stack"]);
            }
            InterruptAChangeSet => sim.switches.revert_drift = RevertDrift::Works,
            FailCreationsInRounds => {
                let departed = *pick(rng, &[DepartedAccount::Skipped, DepartedAccount::Rejected]);
                (sim.switches.departed_account, sim.switches.root_accepted) = (departed, true);
                rules.retains = Some(true);
            }
            BreakOffAfterARemoval => (rules.retains, rules.allow) = (Some(false), [].into()),
            RemoveAfterAMove => _ = rules.allow.remove("recreate-removed"),
            LengthenRetention | ChangeANestedFile => _ = rules.allow.remove("delete-data"),
            PassThroughAGuardedOu | DropAGuard | Reject | KeepData => {}
        }
    }

    pub async fn play(self, trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
        trial.note(format!("story-{self:?}"));
        let (set, account) = (cast.sets[0].0.as_str(), cast.accounts[0].as_str());
        let has_instance = |region: &&str| trial.bed.sim().instance((set, account, region)).is_some();
        let region = REGIONS.into_iter().find(has_instance).expect("the first account is in scope");
        let mut stage = Stage { trial, cast, rng, set, account, region };
        match self {
            PassThroughAGuardedOu => Box::pin(stage.pass_through_a_guarded_ou()).await,
            DropAGuard => Box::pin(stage.drop_a_guard()).await,
            Reject => Box::pin(stage.reject()).await,
            LengthenRetention => Box::pin(stage.lengthen_retention()).await,
            DenyAChangeSet => Box::pin(stage.deny_a_change_set()).await,
            InterruptAChangeSet => Box::pin(stage.interrupt_a_change_set()).await,
            FailCreationsInRounds => Box::pin(stage.fail_creations_in_rounds()).await,
            BreakOffAfterARemoval => Box::pin(stage.break_off_after_a_removal()).await,
            RemoveAfterAMove => Box::pin(stage.remove_after_a_move()).await,
            KeepData => Box::pin(kept_data::remove_with_disturbance(stage.trial, cast, stage.rng)).await,
            ChangeANestedFile => Box::pin(stage.change_a_nested_file()).await,
        }
    }
}

fn lift(policy: &mut Policy, rules: &mut Rules) {
    (policy.protected_ou, rules.mode, rules.modes) = (None, Mode::Auto, [].into());
}

impl Stage<'_> {
    async fn push(&mut self, amend: impl FnOnce(&mut Policy, &mut Rules)) {
        let mut policy = self.trial.policy().clone();
        let mut rules = policy.sets[self.set].clone();
        amend(&mut policy, &mut rules);
        policy.sets.insert(self.set.into(), rules);
        self.trial.push(policy).await;
    }

    async fn sweep(&mut self, depth: &str) {
        sweep(self.trial, depth).await;
        self.trial.settle().await;
    }

    /// Protects the OU, or gives it or the whole set a stricter mode, at times with a tier of its own that is applied first.
    async fn guard(&mut self, ou: &str) {
        if self.rng.bool() {
            self.push(|_, rules| rules.tier = Some((ou.into(), 1))).await;
            self.sweep("instances").await;
        }
        let mode = *pick(self.rng, &[None, None, Some(Mode::Approve), Some(Mode::Report)]);
        let is_everywhere = chance(self.rng, 20);
        self.push(|policy, rules| match mode {
            Some(mode) if is_everywhere => rules.mode = mode,
            Some(mode) => _ = rules.modes.insert(ou.into(), mode),
            None => policy.protected_ou = Some(ou.into()),
        })
        .await;
    }

    async fn pass_through_a_guarded_ou(&mut self) {
        let guarded = pick(self.rng, &self.cast.ous);
        self.guard(guarded).await;
        let places: Vec<_> = self.cast.ous.iter().map(String::as_str).chain([ROOT]).collect();
        let further: Vec<_> = (0..self.rng.u8(1..=2)).map(|_| *pick(self.rng, &places)).collect();
        for to in [guarded.as_str()].into_iter().chain(further).chain(self.rng.bool().then_some(ROOT)) {
            if self.trial.bed.sim().account(self.account).parent.as_deref() != Some(to) {
                move_account(self.trial, self.account, to);
                let patience = if chance(self.rng, 80) { 3600 } else { self.rng.u64(..60) };
                self.trial.run_for(Duration::from_secs(patience)).await;
            }
        }
        if chance(self.rng, 30) {
            self.push(lift).await;
            self.sweep("instances").await;
        }
    }

    /// One push drops the guard together with what it guarded, or a push of its own does so first.
    async fn drop_a_guard(&mut self) {
        let (ou, account) = (&self.cast.ous[0], self.account);
        self.guard(ou).await;
        let (order, loss) = (self.rng.u8(..4), self.rng.u8(..3));
        if order == 0 {
            self.push(lift).await;
        }
        self.push(|policy, rules| {
            match (loss, &mut rules.targets) {
                (0, Targets::Declared { ous, .. }) => _ = ous.remove(ou),
                (1, _) => rules.excluded_account = Some(account.into()),
                _ => rules.tier = rules.tier.is_none().then(|| (ou.clone(), 2)),
            }
            if order > 1 {
                lift(policy, rules);
            }
        })
        .await;
        self.sweep("instances").await;
        if order == 1 {
            self.push(lift).await;
            self.sweep("instances").await;
        }
    }

    async fn reject(&mut self) {
        if chance(self.rng, 70) {
            let account = self.account;
            self.push(|_, rules| rules.excluded_account = Some(account.into())).await;
        } else {
            let ou = self.cast.ous[0].clone();
            self.push(|_, rules| rules.tier = Some((ou, 1))).await;
        }
        for _ in 0..2 {
            self.sweep("instances").await;
        }
        let age = self.rng.usize(..2);
        if self.rng.bool() {
            // The approval has to wait for the set, or is on its way to the request.
            if chance(self.rng, 70) {
                self.trial.bed.sim().occupy(self.set, SignedDuration::from_secs(self.rng.i64(100..400)));
            }
            self.trial.approve(age, false).await;
            tokio::time::sleep(Duration::from_millis(self.rng.u64(..20_000) >> self.rng.u8(..5))).await;
            self.trial.reject().await;
        } else {
            self.trial.reject().await;
            if chance(self.rng, 30) {
                self.sweep("instances").await;
            }
            self.trial.approve(age, false).await;
        }
        self.trial.settle().await;
    }

    fn miss(&mut self, update: SetUpdate) {
        let at = (self.set, self.account, self.region);
        let skip = *pick(self.rng, &[Skip::Once, Skip::Always]);
        self.trial.bed.sim().skip_updates(at, skip);
        self.trial.bed.sim().update_set(self.set, update);
        self.trial.note(format!("missed-update: {at:?}"));
    }

    /// By the templates, the update that the stack misses makes the retention longer.
    async fn lengthen_retention(&mut self) {
        let (contents, at) = (&self.cast.sets[0].1, (self.set, self.account, self.region));
        self.trial.bed.sim().update_set(self.set, SetUpdate::new().template(&contents.template(self.set, 2)));
        self.trial.note(format!("update-set: {}", self.set));
        self.trial.settle().await;
        let deed = lengthen_retention(&mut self.trial.bed.sim(), at);
        deed.into_iter().for_each(|deed| self.trial.note(format!("{deed}: {at:?}")));
        self.miss(SetUpdate::new().template(&contents.template(self.set, 4)));
        self.trial.settle().await;
    }

    async fn deny_a_change_set(&mut self) {
        let at = (self.set, self.account, self.region);
        let restores = chance(self.rng, 70);
        if restores {
            self.trial.bed.sim().janitor_delete(at, "Rule");
            self.trial.note(format!("janitor: {at:?}"));
        }
        let reason = format!(
            "Resource handler returned message: \"User: arn:aws:sts::{}:assumed-role/deployer/session is not \
             authorized to perform: events:PutRule with an explicit deny in a {DENIAL}\"",
            self.account
        );
        if !restores {
            self.trial.bed.sim().skip_updates(at, Skip::Always);
            self.trial.bed.sim().update_set(self.set, SetUpdate::new().parameter(RELEASE, "zq-second"));
            self.trial.note(format!("missed-update: {at:?}"));
            // The denial begins once the ordinary update has been tried.
            let account = self.account.to_string();
            self.trial
                .bed
                .sim()
                .after_calls("CreateChangeSet", 1, move |sim| sim.fail_deployments(&account, &reason));
        } else {
            self.trial.bed.sim().fail_deployments(self.account, &reason);
        }
        self.trial.note(format!("deny-deployments: {}", self.account));
        self.trial.settle().await;
        self.sweep(if restores { "drift" } else { "stacks" }).await;
        self.trial.bed.sim().allow_deployments(self.account);
    }

    /// The set changes its region. One account has nothing to wait for, one its removal, and one something more.
    async fn fail_creations_in_rounds(&mut self) {
        let (ous, accounts) = (&self.cast.ous, &self.cast.accounts);
        let reason = outsiders::resource_error(self.rng);
        accounts.iter().for_each(|account| self.trial.bed.sim().fail_deployments(account, &reason));
        self.trial.note(format!("fail-resources: {accounts:?} with {reason}"));
        if chance(self.rng, 70) {
            move_account(self.trial, self.account, &ous[1]);
        } else {
            self.trial.pause(Some(self.account.into()), false).await;
        }
        let regions = REGIONS.iter().filter(|it| **it != self.region).map(ToString::to_string).collect();
        self.push(|_, rules| {
            rules.targets = Targets::Declared { ous: ous[..2].iter().cloned().collect(), regions }
        })
        .await;
        self.sweep("instances").await;
        self.trial.resume().await;
        self.sweep("instances").await;
        accounts.iter().for_each(|account| self.trial.bed.sim().allow_deployments(account));
    }

    /// Lets the pipeline work until it has sent such a request, for five minutes at most.
    async fn wait_for(&self, api: &str) {
        for _ in 0..100 {
            if self.trial.bed.sim().writes().iter().any(|call| call.api == api) {
                break;
            }
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
    }

    /// A function goes on crashing, at times until the step that cleans up has used its retries too.
    fn begin_an_outage(&mut self) {
        let (first, moment) = (
            self.rng.usize(1..6),
            *pick(self.rng, &[Moment::Before, Moment::Before, Moment::Before, Moment::After]),
        );
        let crashes =
            *pick(self.rng, &[OUTAGE_CRASHES / 2, OUTAGE_CRASHES - 2, OUTAGE_CRASHES - 2, OUTAGE_CRASHES]);
        (first..first + crashes).for_each(|nth| self.trial.bed.inject(fast::Fault::Crash { nth, moment }));
        self.trial
            .note(format!("arm-fault: {crashes} crashes {moment:?} write {first} and those that follow"));
    }

    /// Between its creation and its execution. At times no later change set takes its place.
    async fn interrupt_a_change_set(&mut self) {
        let at = (self.set, self.account, self.region);
        self.trial.bed.sim().janitor_delete(at, "Rule");
        self.trial.note(format!("janitor: {at:?}"));
        self.trial.bed.deliver_pending().await;
        self.wait_for("CreateChangeSet").await;
        match self.rng.u8(..4) {
            0 => self.trial.pause(None, false).await,
            1 => self.begin_an_outage(),
            2 => {
                let fault =
                    Fault::deny(pick::<&str>(self.rng, &["DescribeChangeSet", "GetTemplate"])).times(1);
                self.trial.note(format!("arm-fault: {fault:?}"));
                self.trial.bed.sim().inject(fault);
            }
            _ => self.push(|policy, _| policy.removal_cap = 4).await,
        }
        self.trial.settle().await;
        if self.rng.bool() {
            self.push(|_, rules| rules.mode = Mode::Approve).await;
        }
        self.trial.resume().await;
    }

    async fn break_off_after_a_removal(&mut self) {
        let account = self.account;
        if self.rng.bool() {
            self.push(|_, rules| rules.excluded_account = Some(account.into())).await;
            sweep(self.trial, "instances").await;
        } else {
            self.push(|policy, _| policy.grace_minutes = 0).await;
            move_account(self.trial, account, ROOT);
            self.trial.bed.deliver_pending().await;
        }
        // No run takes over if the failure's event is lost, and the history ends with a person's run for drift.
        let goes_unnoticed = chance(self.rng, 75);
        if goes_unnoticed {
            self.trial.bed.set_event_faults(EventFaults { lost: 1.0, ..EventFaults::default() });
            self.trial.note("lose-events: 1".into());
            let at = (self.set, self.cast.accounts[1].as_str(), self.region);
            self.trial.bed.sim().hotfix(at, "Rule", "ScheduleExpression", "rate(5 minutes)");
            self.trial.note(format!("hotfix: {at:?}"));
        }
        self.wait_for("DeleteStackInstances").await;
        self.begin_an_outage();
        self.trial.settle().await;
    }

    /// The account stays under its target, so auto-deployment has no reason to remove the instance.
    async fn remove_after_a_move(&mut self) {
        let at = (self.set, self.account, self.region);
        move_account(self.trial, self.account, &self.cast.ous[2]);
        tokio::time::sleep(Duration::from_secs(self.rng.u64(..40))).await;
        if self.trial.bed.sim().set(self.set).is_busy() || self.trial.bed.sim().instance(at).is_none() {
            return;
        }
        self.trial.bed.sim().remove_instance(at, chance(self.rng, 25));
        self.trial.note(format!("remove-instance: {at:?}"));
        self.trial.settle().await;
    }

    /// Then something calls for an update of the parent, which would deploy the new file.
    async fn change_a_nested_file(&mut self) {
        let (revision, ou) = (self.rng.u32(1..=3), self.cast.ous[0].clone());
        self.trial.bed.sim().register_template(&child_url(self.set), &child_template(revision));
        self.trial.note(format!("change-nested-file: {} to {revision}", self.set));
        match self.rng.u8(..4) {
            0 => self.miss(SetUpdate::new().parameter(RELEASE, "zq-second")),
            1 => self.push(|_, rules| rules.tier = Some((ou, 1))).await,
            2 => self.push(|_, rules| (rules.requires_tag, _) = (true, rules.allow.insert("tag-set"))).await,
            _ => {
                let at = (self.set, self.account, self.region);
                self.trial.bed.sim().janitor_delete(at, "Rule");
                self.trial.note(format!("janitor: {at:?}"));
            }
        }
        self.sweep("instances").await;
    }
}
