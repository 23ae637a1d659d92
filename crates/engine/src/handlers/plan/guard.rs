//! Applies the guards that need the whole picture to a round's findings.

use stackmend_core::{
    finding::{Finding, FindingKey, Lift},
    plan::Planner,
};

use crate::{
    Engine, Error,
    observe::{Context, Survey},
    store::{ConflictRetries, EventKind, Mailbox, OpenFinding, Run, Stored},
};

pub struct Guarded {
    /// What the table had of the findings that the survey found or closed.
    pub known: Vec<Stored<OpenFinding>>,
    /// How many of its other findings have been left open.
    pub left_open_elsewhere: usize,
    pub left_to_other_runs: Vec<FindingKey>,
}

fn may_be_repaired(finding: &Finding) -> bool {
    finding.action.is_some() && finding.holds.iter().all(|hold| hold.lift() != Lift::Change)
}

/// Plans against the cap and reserves its share in one conditional write, so that two runs cannot both
/// take the last of it.
pub async fn guard(
    engine: &Engine,
    context: &Context,
    run: &Run,
    survey: &mut Survey,
) -> Result<Guarded, Error> {
    let (store, mut tries) = (&engine.store, ConflictRetries::default());
    // Planning changes no other finding, so these are all that a second try needs afresh.
    let unplanned = Vec::from_iter(survey.findings.iter().filter(|it| it.action.is_some()).cloned());
    let Some(policy) = context.policy().filter(|_| !unplanned.is_empty()) else {
        return Ok(split(engine, survey, None).0);
    };
    let approval = match &run.approval {
        Some(approval) => Some(store.unpack(approval).await?),
        None => None,
    };
    let moves = match run.event_kind {
        Some(EventKind::Move) => Mailbox::default(),
        _ => store.load::<Mailbox>(EventKind::Move.key()).await?.value,
    };
    // A repair must not rest on what other runs had found minutes ago.
    let mut is_stale = unplanned.iter().any(may_be_repaired);
    loop {
        let (removals, unread) = store.guards().await?;
        let fresh = match is_stale {
            true => {
                drop(survey.take_open());
                Some(store.open_findings().await?)
            }
            false => None,
        };
        let (mut guarded, elsewhere) = split(engine, survey, fresh);
        let findings = &mut survey.findings;
        unread.hold(findings);
        if approval.is_none() {
            guarded.left_to_other_runs = moves.pending_moves(engine.now()).defer(findings, engine.now());
        }
        let planner =
            Planner { policy, elsewhere: &elsewhere, approval: approval.as_ref(), now: engine.now() };
        let reserved = planner.plan(findings, &removals.as_deref().cloned().unwrap_or_default());
        let Some(mut removals) = removals.filter(|it| !run.dry_run && it.value != reserved) else {
            return Ok(guarded);
        };
        removals.value = reserved;
        if tries.succeeded(store, store.save(&mut removals).await).await? {
            return Ok(guarded);
        }
        findings.retain(|finding| finding.action.is_none());
        findings.extend_from_slice(&unplanned);
        is_stale = true;
    }
}

fn split(
    engine: &Engine,
    survey: &mut Survey,
    fresh: Option<Vec<Stored<OpenFinding>>>,
) -> (Guarded, Vec<Finding>) {
    let mut known = fresh.unwrap_or_else(|| survey.take_open());
    let elsewhere = survey.take_elsewhere(&mut known);
    let left_open_elsewhere = elsewhere.iter().filter(|open| open.is_left_open(engine.now())).count();
    let guarded = Guarded { known, left_open_elsewhere, left_to_other_runs: Vec::new() };
    (guarded, elsewhere.into_iter().map(|open| open.finding).collect())
}
