//! Reads what the core needs to decide a round. The hub and every preview come through here.

use stackmend_core::{
    finding::{Finding, Settled, Standing},
    round::{self, Approval, Records, Round},
};

use crate::{
    Engine, Error,
    observe::{Context, Purpose, Survey},
    store::{ConflictRetries, EventKind, Mailbox, OpenFinding, Stored},
};

/// What a run brings to its round. A preview brings nothing.
#[derive(Default)]
pub struct RunSoFar<'a> {
    pub approval: Option<Approval>,
    pub settled: &'a [Settled],
    /// It is the run that the pending moves are left to.
    pub handles_moves: bool,
}

pub struct Decided {
    pub round: Round,
    /// What `auto` would have done about the findings in `report` mode that the history lacks.
    pub in_auto_mode: Vec<Finding>,
    pub is_complete: bool,
    /// What the table had of the findings that the survey found or closed.
    pub known: Vec<Stored<OpenFinding>>,
    /// Its other open findings.
    pub elsewhere: Vec<OpenFinding>,
}

/// Takes the survey's findings. A run reserves its share of the cap in one conditional write, so that two runs
/// cannot both take the last of it.
pub async fn decide(
    engine: &Engine,
    context: &Context,
    survey: &mut Survey,
    run: RunSoFar<'_>,
) -> Result<Decided, Error> {
    let (store, mut tries, policy) = (&engine.store, ConflictRetries::default(), context.policy());
    let is_run = survey.purpose == Purpose::Run;
    // Deciding changes no other finding, so these are all that a second try needs afresh.
    let undecided = Vec::from_iter(survey.findings.iter().filter(|it| it.action.is_some()).cloned());
    let needs_records = policy.is_some() && !(is_run && undecided.is_empty());
    let moves = match needs_records && !run.handles_moves {
        true => store.load::<Mailbox>(EventKind::Move.key()).await?.value,
        false => Mailbox::default(),
    };
    // A repair must not rest on what other runs had found minutes ago.
    let mut is_stale = is_run && undecided.iter().any(|it| it.standing() <= Standing::WaitingForApproval);
    loop {
        let (removals, unread) = if needs_records { store.guards().await? } else { Default::default() };
        let mut known = survey.take_open();
        if is_stale {
            drop(known);
            known = store.open_findings().await?;
        }
        let elsewhere = survey.take_elsewhere(&mut known);
        let records = Records {
            elsewhere: &Vec::from_iter(elsewhere.iter().map(|open| &open.finding)),
            approved: &Vec::from_iter(
                known.iter().map(|open| &open.finding).filter(|it| it.waiting_approval.is_some()),
            ),
            removals: removals.as_deref().cloned().unwrap_or_default(),
            unread,
            pending_moves: moves.pending_moves(engine.now()),
            settled: run.settled,
        };
        let found = std::mem::take(&mut survey.findings);
        let mut round = round::decide(found, policy, &records, run.approval.as_ref(), engine.now());
        survey.declined.iter().for_each(|(finding, effects)| round.decline(finding, effects));
        let is_reserved = match removals.filter(|it| is_run && it.value != round.removals) {
            Some(removals) => {
                let saved = store.save(&mut Stored { value: round.removals.clone(), ..removals }).await;
                tries.succeeded(store, saved).await?
            }
            None => true,
        };
        if is_reserved {
            let in_auto_mode =
                round.in_auto_mode(std::mem::take(&mut survey.in_auto_mode), policy, &records, engine.now());
            let is_complete = round::is_complete(&round.findings, survey.busy.len() + survey.estimated.len());
            return Ok(Decided { round, in_auto_mode, is_complete, known, elsewhere });
        }
        survey.findings = round.findings;
        survey.findings.retain(|finding| finding.action.is_none());
        survey.findings.extend_from_slice(&undecided);
        is_stale = true;
    }
}
