//! From pending actions to one request: plan again, check, record the intent, send.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use stackmend_core::{
    check::Witness,
    facts::Probe,
    finding::Finding,
    hold::HoldCode,
    ids::OperationId,
    memory::Rebuild,
    outcome::{FailureClass, Outcome},
    plan::losing_account,
    request::{Request, next_batch},
    scope::Scope,
    text::list,
    vocabulary::{Depth, Repair},
};

use super::{Progress, Worker, recheck::Recheck};
use crate::{
    Error,
    observe::{Context, Purpose, ReadSet, Survey, fetch},
    store::{HistoryEntry, Intent},
};

/// No request is sent later than this after its intent, so that "AWS never saw it" becomes final.
pub const SEND_WITHIN: SignedDuration = SignedDuration::from_secs(90);

impl Worker<'_> {
    fn batch_of(&self, candidates: &[Finding]) -> Vec<Finding> {
        next_batch(&candidates.iter().collect::<Vec<_>>(), &self.job.proven).into_iter().cloned().collect()
    }

    pub(super) async fn begin_next(&mut self) -> Result<Progress, Error> {
        let engine = self.engine;
        let context = Context::load(engine).await?;
        self.give_up(|finding| context.pause.covers(finding.key.account()).then_some(Outcome::Dropped));
        let mut candidates = self.batch_of(&self.pending);
        if candidates.is_empty() {
            return Ok(Progress::Finished);
        }
        let Some(set) = ReadSet::read(engine, &context, &self.job.set).await? else {
            self.give_up(|_| Some(Outcome::Dropped));
            return Ok(Progress::Finished);
        };
        if set.is_busy() {
            return Ok(Progress::Waiting);
        }

        let mut recheck =
            Box::pin(Recheck::read(engine, &context, &set, &candidates, true, |_, _, _| {})).await?;
        let (mut lapsed, mut doubtful) = (BTreeSet::new(), BTreeSet::new());
        for planned in &candidates {
            if !recheck.found(planned).iter().any(|found| found.permits(planned)) {
                if recheck.may_clear_up(planned) { &mut doubtful } else { &mut lapsed }
                    .insert(planned.key.clone());
            } else if !self.read_for_history(&mut recheck, planned).await? {
                doubtful.insert(planned.key.clone());
            }
        }
        self.give_up(|finding| lapsed.contains(&finding.key).then_some(Outcome::Dropped));
        // What cannot be read yet goes to the back, so that it holds up nothing else.
        self.pending.sort_by_key(|finding| doubtful.contains(&finding.key));
        self.changed |= !doubtful.is_empty();
        candidates.retain(|finding| !lapsed.contains(&finding.key) && !doubtful.contains(&finding.key));
        let batch = self.batch_of(&candidates);
        let Some(request) = Request::of(&batch.iter().collect::<Vec<_>>()) else {
            return Ok(if doubtful.is_empty() { Progress::Made } else { Progress::Waiting });
        };

        let Recheck { view, instances, accounts, records, facts, .. } = &recheck;
        let witness = Witness {
            set: &view.set,
            rules: &view.rules,
            policy_version: view.policy_version,
            instances,
            accounts,
            records,
            facts,
        };
        witness.check(&request, &batch.iter().collect::<Vec<_>>())?;
        if let Request::TagSet { .. } = request
            && let Some(risk) = Box::pin(self.risk_in_tagging(&context, &batch[0])).await?
        {
            let outcomes = vec![(batch[0].clone(), Outcome::Declined(vec![risk]), false)];
            self.conclude(&OperationId::ours(engine.ambient.random()), engine.now(), outcomes).await?;
            return Ok(Progress::Made);
        }
        let intent = self.record_intent(&batch, &recheck).await?;
        self.job.waits = 0;
        match request {
            Request::ChangeSets => Box::pin(self.create_change_sets(&intent, &batch, &recheck)).await,
            _ => Box::pin(self.send(&intent, &batch, &request, &recheck)).await,
        }
    }

    /// A removal waits until the overrides that it loses can be saved. A detached stack may be out of
    /// reach, so its resources are saved only if they can be read.
    async fn read_for_history(&self, recheck: &mut Recheck, planned: &Finding) -> Result<bool, Error> {
        let (Some(place), Some(action)) =
            (&planned.key.place, planned.action.as_ref().filter(|a| a.repair.removes_instance()))
        else {
            return Ok(true);
        };
        let (set, facts) = (&self.job.set, &mut recheck.facts);
        if !facts.overrides.contains_key(&(set.clone(), place.clone())) {
            fetch(self.engine, Probe::Overrides(set.clone(), place.clone()), facts).await?;
        }
        if let Some(stack) = action.stack.as_ref().filter(|_| action.repair == Repair::DetachInstance) {
            fetch(self.engine, Probe::Resources(place.clone(), stack.clone()), facts).await?;
        }
        Ok(facts.overrides(set, place).is_ok())
    }

    /// Tagging a set updates every stack, and so also deploys whatever a stale one has missed.
    async fn risk_in_tagging(&self, context: &Context, planned: &Finding) -> Result<Option<String>, Error> {
        let engine = self.engine;
        let scope = Scope { sets: Some([self.job.set.clone()].into()), ..Scope::everything(Depth::Stacks) };
        let mut survey = Survey::begin(engine, context, scope, Purpose::LOOK).await?;
        let complete = survey.advance(engine, context, engine.now() + SignedDuration::from_mins(5)).await?;
        let risky = survey.findings.iter().filter(|finding| {
            finding.unread().is_some()
                || finding.is_held_by(HoldCode::DataLoss)
                    && !finding.repair().is_some_and(Repair::removes_instance)
        });
        let accounts: BTreeSet<_> = risky
            .map(|finding| finding.key.account().map_or("the set".into(), ToString::to_string))
            .collect();
        let risk = match complete {
            false => Some("updates more stacks than can be checked beforehand".to_owned()),
            true => (!accounts.is_empty()).then(|| {
                format!(
                    "updates stacks that cannot be read, or where that could replace data, in {}",
                    list(accounts)
                )
            }),
        };
        Ok(risk
            .filter(|risk| planned.action.as_ref().is_none_or(|action| !action.side_effects.contains(risk))))
    }

    /// The intent goes first and is conditional on the lease. What follows is undone if nothing is sent.
    async fn record_intent(&mut self, batch: &Vec<Finding>, recheck: &Recheck) -> Result<Intent, Error> {
        let (store, now) = (&self.engine.store, self.engine.now());
        let operation = OperationId::ours(self.engine.ambient.random());
        let findings = store.pack_for_run(batch).await?;
        let intent = Intent {
            operation,
            at: now,
            job: self.job.id.clone(),
            policy_version: recheck.view.policy_version,
            findings,
            doubts: 0,
            executed: Default::default(),
            refused: Default::default(),
        };
        self.lease.intent = Some(intent.clone());
        store.save(&mut self.lease).await?;

        let entry = |finding: &Finding| {
            let removed =
                finding.key.place.as_ref().filter(|_| finding.repair().is_some_and(Repair::removes_instance));
            let stack = finding.action.as_ref().and_then(|action| action.stack.as_ref());
            HistoryEntry {
                at: now,
                run: self.job.id.run.clone(),
                operation: intent.operation.clone(),
                policy_version: recheck.view.policy_version,
                finding: finding.clone(),
                overrides: removed
                    .and_then(|place| recheck.facts.overrides(&self.job.set, place).ok())
                    .cloned(),
                resources: removed
                    .zip(stack)
                    .and_then(|(place, stack)| recheck.facts.resources(place, stack).ok())
                    .map(<[_]>::to_vec),
                outcome: None,
            }
        };
        store.begin_history(batch.iter().map(entry).collect()).await?;
        self.update_trails(
            batch,
            |finding, trail| trail.note(finding, &intent.operation, None, now),
            |finding, record| {
                if let Some(action) =
                    finding.action.as_ref().filter(|action| action.repair == Repair::RebuildInstance)
                {
                    let overrides = action
                        .overrides
                        .iter()
                        .flatten()
                        .filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
                    record.rebuild = Some(Rebuild {
                        stack: action.stack.clone(),
                        overrides: overrides.collect(),
                        approver: finding.approver.clone(),
                    });
                }
            },
        )
        .await?;
        // The cap's day runs from the removal itself, which may be well after it was planned.
        let losing: Vec<_> =
            batch.iter().filter_map(losing_account).map(|account| (account.clone(), now)).collect();
        if !losing.is_empty() {
            store.update_removals(|removals| removals.accounts.extend(losing.iter().cloned())).await?;
        }
        Ok(intent)
    }

    /// The last look before a write: the policy and the pause switch.
    pub(super) async fn may_write(&self, batch: &[Finding], policy_version: u64) -> Result<bool, Error> {
        let store = &self.engine.store;
        let same_policy =
            store.policy_version(None).await?.is_some_and(|current| current.version == policy_version);
        let pause = store.pause().await?;
        Ok(same_policy && batch.iter().all(|finding| !pause.covers(finding.key.account())))
    }

    async fn send(
        &mut self,
        intent: &Intent,
        batch: &[Finding],
        request: &Request,
        recheck: &Recheck,
    ) -> Result<Progress, Error> {
        let (aws, view) = (&self.engine.aws, &recheck.view);
        aws.await_turn(request).await?;
        // A set with managed execution would queue the request, and run it long after it was checked.
        let idle = !view.set.managed_execution
            || aws
                .operations(&self.job.set)
                .await
                .is_ok_and(|operations| !ReadSet::any_unsettled(&operations));
        if !idle
            || !self.may_write(batch, view.policy_version).await?
            || self.engine.now() > intent.at + SEND_WITHIN
        {
            self.withdraw(intent, batch).await?;
            return Ok(Progress::Waiting);
        }
        let Err(error) = aws.submit(&view.set, request, &intent.operation, &view.rules.operation).await
        else {
            return Ok(Progress::Working);
        };
        if !error.without_effect || error.is("OperationIdAlreadyExistsException") {
            return Ok(Progress::Working);
        }
        let overtaken =
            ["OperationInProgressException", "StaleRequestException", "StackInstanceNotFoundException"];
        if error.may_pass() || overtaken.iter().any(|code| error.is(code)) {
            self.withdraw(intent, batch).await?;
            return Ok(Progress::Waiting);
        }
        let reason = error.to_string();
        let refused = |finding: &Finding| {
            let outcome = Outcome::Failed {
                reason: recheck.redact(finding, &reason),
                class: FailureClass::of(&error.message),
            };
            (finding.clone(), outcome, false)
        };
        self.conclude(&intent.operation, intent.at, batch.iter().map(refused).collect()).await?;
        Ok(Progress::Made)
    }
}
