//! Pushing a policy: pin it, record what is in scope, store it.

use std::sync::Arc;

use stackmend_core::{
    finding::Finding,
    guards::losing_account,
    model::{Depth, Kind, Owner, Scope, SetRef},
    policy::{self, Directory, Draft, Features, Policy, Problem, Problems, SetFacts},
    round::missed_events::parents_of,
    template::TemplateOutline,
};

use crate::{
    Engine, Error,
    observe::{Context, Purpose, Survey, WhatIf, unmatched_names},
    store::{CurrentPolicy, Found, LatestPolicy, PushedPolicy},
};

/// The `trigger` of the execution that follows a push. Its run goes by the listings that the push stored.
pub const TRIGGER: &str = "push";

/// In the description of the hub's bus, the features of its release follow this. The description is deployed and
/// rolled back with the functions, and every release lets a viewer read it.
pub const FEATURES_LABEL: &str = "Policy features:";

/// A policy that has been checked against the organization, and not yet stored.
pub struct Proposal {
    pub source: String,
    pub policy: Arc<Policy>,
    pub warnings: Vec<Problem>,
    /// The policy that was last in force when it was checked, if that can be read.
    pub replaces: Option<CurrentPolicy>,
    /// The push fails if its version has changed.
    pub latest: LatestPolicy,
    /// The paths and names that it would pin to other ids than the latest policy did.
    repins: Option<Problems>,
    may_repin: bool,
}

pub struct Pushed {
    pub version: u64,
    /// Some instances could not be read, so they are not covered until a sweep has seen them.
    pub incomplete: bool,
}

/// What `draft` is pinned against. Only the sets that it names are described.
pub async fn directory(engine: &Engine, draft: &Draft) -> Result<Directory, Error> {
    let management_account = engine.aws.management_account().await?;
    let account_listing = engine.aws.account_listing().await?;
    let mut sets = Vec::new();
    for set in engine.aws.sets(&management_account).await? {
        if !draft.concerns(&set.id) {
            sets.push(SetFacts { set, service_managed: false, template: None, auto_deleting: None });
        } else if let Some(found) = engine.aws.set(&set).await? {
            let template = TemplateOutline::of(found.template_body.clone()).ok();
            let (service_managed, auto_deleting) =
                (found.service_managed, Some(found).filter(|it| it.deletes_stacks_by_itself()));
            sets.push(SetFacts { set, service_managed, template, auto_deleting });
        }
    }
    Ok(Directory { management_account, tree: account_listing.tree, accounts: account_listing.accounts, sets })
}

impl Proposal {
    /// Only reads.
    pub async fn prepare(engine: &Engine, source: &str) -> Result<Self, Error> {
        let draft = policy::read(source)?;
        let latest = engine.store.latest_policy().await?;
        let directory = directory(engine, &draft).await?;
        let mut pinned = draft.pin(&directory)?;
        for (entry, name, unread) in
            Box::pin(unmatched_names(engine, &pinned.policy, &directory.accounts)).await
        {
            pinned.warnings.extend(draft.warn_of_unmatched_stack(entry, name, unread.as_ref()));
        }
        let repins = latest
            .readable
            .as_ref()
            .and_then(|last| draft.keeps_pins(&directory, &last.policy, &last.source).err());
        Ok(Self {
            source: source.into(),
            policy: Arc::new(pinned.policy),
            warnings: pinned.warnings,
            replaces: latest.last_in_force(),
            latest,
            repins,
            may_repin: false,
        })
    }

    /// With the ids that it was pinned to then, whatever its paths and names stand for now.
    pub fn of_earlier(latest: LatestPolicy, earlier: PushedPolicy) -> Self {
        Self {
            source: earlier.source,
            policy: earlier.policy,
            warnings: Vec::new(),
            replaces: latest.last_in_force(),
            latest,
            repins: None,
            may_repin: false,
        }
    }

    pub fn repins(&self) -> impl Iterator<Item = &Problem> {
        self.repins.iter().flat_map(Problems::iter)
    }

    /// Someone has said that the paths and names are to take their new meaning.
    pub fn allow_repins(&mut self) {
        self.may_repin = true;
    }

    /// Why `commit` would refuse it.
    pub fn refusal(&self) -> Option<&Problems> {
        self.repins.as_ref().filter(|_| !self.may_repin)
    }

    /// Refuses a policy that the deployed hub would not understand whole.
    pub async fn require_hub_to_understand(&self, engine: &Engine) -> Result<(), Error> {
        let used = self.policy.features();
        if used.is_empty() {
            return Ok(());
        }
        let description = engine.aws.bus_description().await?;
        let named = description.split_once(FEATURES_LABEL).unwrap_or_default().1;
        let understood: Features = named.split_whitespace().map(String::from).collect();
        let lacking = Vec::from_iter(used.difference(&understood).cloned());
        if lacking.is_empty() { Ok(()) } else { Err(Error::HubLacks(lacking)) }
    }

    pub fn replaced_version(&self) -> u64 {
        self.latest.version
    }

    /// What a preview looks at: all that the run after the push may repair, and the sets that the push lets go
    /// of, whose findings no longer hold others back. `existing` are the hub's sets.
    pub fn scope(&self, existing: &[SetRef]) -> Scope {
        let mut scope = scope_of(Some(&self.policy));
        if let Some(sets) = &mut scope.sets {
            sets.extend(
                self.replaces
                    .iter()
                    .flat_map(|old| old.policy.stack_sets.values())
                    .map(|rules| rules.set.clone()),
            );
            sets.retain(|set| existing.contains(set));
            sets.extend(SetRef::of_plain_stack(&Owner::AnyPlainStack));
        }
        scope
    }

    /// For a preview: how things would stand if it were pushed, with what the push would first record.
    pub async fn what_if(&self, engine: &Engine) -> Result<Context, Error> {
        let what_if = self.replaces.clone().map(|old| WhatIf { replaces: Some(old), move_to: None });
        Ok(Context { what_if, ..self.context(engine).await? })
    }

    async fn context(&self, engine: &Engine) -> Result<Context, Error> {
        let policy = CurrentPolicy { version: self.latest.next_version, policy: self.policy.clone() };
        Ok(Context {
            accounts_are_recorded: self.latest.version > 0,
            ..Context::under(engine, Some(policy)).await?
        })
    }

    pub async fn commit(&self, engine: &Engine, pushed_by: Option<String>) -> Result<Pushed, Error> {
        if let Some(problems) = self.refusal() {
            return Err(problems.clone().into());
        }
        // Someone may have taken a while over the preview, so the accounts are listed again.
        let (engine, began) = (&reading_the_organization_once(engine), engine.now());
        let seed = async |context: Context| {
            Survey::complete(engine, &context, scope_of(context.policy()), Purpose::Push).await
        };
        // First under the outgoing policy: what it covered is the cause for removing what the new one drops.
        let before = seed(Context::under(engine, self.replaces.clone()).await?).await?;
        let unread = before
            .findings
            .iter()
            .filter(|it| !it.is_ignored())
            .filter_map(|it| Some((&it.key.owner, it.read_error.as_ref()?)));
        for (set, error) in unread {
            if self
                .replaces
                .as_ref()
                .is_some_and(|old| old.policy.changes_guards_and_intent(&self.policy, set))
            {
                return Err(Error::GuardsUnrecorded { set: set.name().into(), cause: error.to_string() });
            }
        }
        let version =
            engine.store.add_policy(self.replaced_version(), &self.source, &self.policy, pushed_by).await?;
        let mut after = seed(self.context(engine).await?).await?;
        // The first sweep then knows of an account that has moved or left since, though no event told of it.
        let placements = engine.store.placements().await?;
        if placements.seen.is_none() && after.tree.is_some() {
            engine.store.save_placements(placements, began, &parents_of(&after.accounts)).await?;
        }
        // The cap counts these from now on, even in a run that sees only one of their accounts.
        let counts =
            |finding: &&Finding| finding.key.kind == Kind::Orphaned || losing_account(finding).is_some();
        let open = after.take_open();
        // An estimate must not take the place of a finding with which an approval waits.
        let approved =
            Vec::from_iter(open.iter().map(|it| &it.finding).filter(|it| it.waiting_approval.is_some()));
        let losses =
            after.findings.iter().filter(counts).filter(|it| approved.iter().all(|open| open.key != it.key));
        let losses = Vec::from_iter(losses.cloned());
        let found = Found {
            findings: &losses,
            closed: &Default::default(),
            for_history: Default::default(),
            ended: Default::default(),
        };
        engine.store.record_findings(&found, version, open).await?;
        Ok(Pushed {
            version,
            incomplete: before
                .findings
                .iter()
                .chain(&after.findings)
                .any(|finding| finding.read_error.is_some()),
        })
    }
}

fn scope_of(policy: Option<&Policy>) -> Scope {
    let sets =
        policy.into_iter().flat_map(|policy| policy.stack_sets.values().map(|rules| rules.set.clone()));
    Scope { sets: Some(sets.collect()), reuse_listings: true, ..Scope::everything(Depth::Instances) }
}

fn reading_the_organization_once(engine: &Engine) -> Engine {
    let mut engine = engine.clone();
    engine.aws.read_organization_once();
    engine
}

/// Starts no run, and repins nothing.
pub async fn push(engine: &Engine, source: &str) -> Result<Pushed, Error> {
    let engine = &reading_the_organization_once(engine);
    Box::pin(async { Proposal::prepare(engine, source).await?.commit(engine, None).await }).await
}
