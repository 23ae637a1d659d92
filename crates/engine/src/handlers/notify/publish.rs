//! Claims a run's news, and sends it to people and to other automation.

use std::borrow::Cow;

use serde_json::Value;
use stackmend_core::{
    finding::{Finding, account_label},
    model::{AccountId, RunId, TeamName},
    report::{Announced, FindingView, Message, Report, RunSummary, Selection, chat},
};

use crate::{
    Engine, Error,
    handlers::{missed_events, reply},
    store::{AnnouncementLog, Run, Stored},
};

/// All of a run's may not fit in memory.
const EVENTS_AT_ONCE: usize = 400;

pub struct Publisher<'a> {
    pub engine: &'a Engine,
    pub execution: &'a str,
}

/// What falls to one run to tell.
#[derive(Default)]
struct Claim<'a> {
    findings: Vec<&'a Finding>,
    notices: Vec<String>,
    missed_events: Vec<AccountId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Occasion<'a> {
    Interim,
    Last,
    /// With its cause.
    Breakdown(&'a str),
}

fn may_have_news(report: &Report) -> bool {
    !report.open.is_empty() || report.notices.iter().any(|notices| !notices.is_empty())
}

impl Publisher<'_> {
    pub async fn interim(
        &self,
        run: &Run,
        report: &Report,
        log: &mut Stored<AnnouncementLog>,
    ) -> Result<(), Error> {
        let store = &self.engine.store;
        let (mut told, claim) = (store.announcements(log).await?, self.claim(run, report).await?);
        if self.send_to_teams(Some(run), report, &claim, &mut told.in_messages, Occasion::Interim).await? {
            store.save_announcements(log, &told).await?;
        }
        if may_have_news(report) {
            store.end_publishing(&run.id).await?;
        }
        match self.put_events(report, &claim.findings, &told.in_events).await {
            Ok(0) => {}
            Ok(_) => {
                told.in_events.add_events(&report.settled, &claim.findings);
                store.save_announcements(log, &told).await?;
            }
            Err(problem) => {
                tracing::warn!(run = %run.id, %problem, "outcome events are left to the run's end")
            }
        }
        Ok(())
    }

    pub async fn last(&self, run: &mut Stored<Run>, report: &Report) -> Result<(), Error> {
        let store = &self.engine.store;
        let mut told = store.announcements(&store.announcement_log(&run.id).await?.value).await?;
        let claim = self.claim(run, report).await?;
        if !run.published
            && self.send_to_teams(Some(run), report, &claim, &mut told.in_messages, Occasion::Last).await?
        {
            run.published = true;
            store.save(run).await?;
        }
        if may_have_news(report) {
            store.end_publishing(&run.id).await?;
        }
        self.put_events(report, &claim.findings, &told.in_events).await.map(drop)
    }

    pub async fn breakdown(
        &self,
        run: Option<&Run>,
        report: &Report,
        told: &Announced,
        cause: &str,
    ) -> Result<(), Error> {
        self.send_to_teams(run, report, &Claim::default(), &mut told.clone(), Occasion::Breakdown(cause))
            .await
            .map(drop)
    }

    async fn claim<'a>(&self, run: &Run, report: &'a Report) -> Result<Claim<'a>, Error> {
        let (store, mut claim) = (&self.engine.store, Claim::default());
        // A retry that has published already could not tell what it took over.
        let mut lapsed = Default::default();
        if may_have_news(report) && !run.published {
            lapsed = store.begin_publishing(&run.id).await?;
            lapsed.extend(run.took_over.iter().cloned());
        }
        if !(run.all_findings_told && lapsed.is_empty()) {
            claim.findings = store.claim_notifications(&report.open, &run.id, &lapsed).await?;
        }
        if let Some(notices) = &report.notices {
            claim.notices = store.claim_notices(notices, &run.id, &lapsed).await?;
        }
        if run.is_sweep && !run.published {
            claim.missed_events = missed_events::overdue(self.engine).await?;
        }
        Ok(claim)
    }

    /// Returns whether there was anything to say. What concerns no team's findings goes with those of no team.
    async fn send_to_teams(
        &self,
        run: Option<&Run>,
        report: &Report,
        claim: &Claim<'_>,
        told: &mut Announced,
        occasion: Occasion<'_>,
    ) -> Result<bool, Error> {
        let (teams, mut has_sent) = (report.teams(), false);
        for team in teams.iter().copied() {
            let part =
                if teams.len() == 1 { Cow::Borrowed(report) } else { Cow::Owned(report.of_team(team)) };
            let findings =
                Vec::from_iter(claim.findings.iter().copied().filter(|it| it.team.as_ref() == team));
            let (notices, missed_events) = if team.is_none() {
                (&claim.notices[..], &claim.missed_events[..])
            } else {
                Default::default()
            };
            let selection = Selection::new(&part, &findings, notices, told, occasion == Occasion::Interim);
            if self.send(run, (team, &selection), missed_events, occasion).await? {
                has_sent = true;
                // After the last message nobody asks.
                if occasion == Occasion::Interim {
                    told.add_message(&selection);
                }
            }
        }
        Ok(has_sent)
    }

    async fn send(
        &self,
        run: Option<&Run>,
        (team, selection): (Option<&TeamName>, &Selection<'_>),
        missed_events: &[AccountId],
        occasion: Occasion<'_>,
    ) -> Result<bool, Error> {
        let (engine, settings, id) =
            (self.engine, &self.engine.settings, RunId::of_execution(self.execution));
        let (plan, breakdown) = match occasion {
            Occasion::Breakdown(cause) => (None, Some(cause).filter(|_| team.is_none())),
            _ if selection.is_empty() && missed_events.is_empty() => return Ok(false),
            _ => (engine.store.save_plan(selection.plan().cloned().collect()).await?, None),
        };
        let mut unannounced = Vec::new();
        for id in missed_events {
            let name = engine.store.account_record(id).await.ok().and_then(|record| record.value.name);
            unannounced.push(account_label(id, name.as_deref()));
        }
        let summary = RunSummary {
            run: &id,
            trigger: run.map_or("an execution that failed at its first step", |run| &run.trigger),
            execution_url: &settings.execution_url(self.execution),
            approve_machine_arn: &settings.state_machine_arn("approve"),
            cli_options: &settings.cli_options(),
            selection,
            plan: plan.as_ref(),
            team,
            missed_events: &unannounced,
            breakdown,
        };
        let Some(message) = summary.message() else { return Ok(false) };
        let Message { subject, body, status, needs_approval, destroyed, kinds, stack_sets, stacks } =
            &message;
        let mut attributes = vec![
            ("status", reply(status)),
            ("needs_approval", needs_approval.to_string().into()),
            ("destroyed", destroyed.to_string().into()),
            ("trigger", run.map_or("unknown", |run| &run.trigger_kind).into()),
            ("kinds", reply(kinds)),
            ("stack_sets", reply(stack_sets.iter().take(100).collect::<Vec<_>>())),
            ("run_id", reply(&id)),
        ];
        attributes.extend(plan.as_ref().map(|plan| ("plan", reply(plan))));
        attributes.extend(team.map(|team| ("team", reply(team))));
        attributes.extend((!selection.ended.is_empty()).then(|| ("ended", "true".into())));
        if !stacks.is_empty() {
            attributes.push(("stacks", reply(stacks.iter().take(100).collect::<Vec<_>>())));
        }
        engine.aws.publish(&settings.topic_arn(""), subject, body, &attributes).await?;
        if settings.chat {
            let notification = chat::notification(&summary, &message).to_string();
            let topic = settings.topic_arn("-chat");
            // A retry of this step would send the report above a second time.
            if let Err(problem) = engine.aws.publish(&topic, subject, &notification, &attributes).await {
                tracing::error!(run = %id, %problem, "the report did not reach the chat topic");
            }
        }
        missed_events::forget(engine, missed_events).await?;
        Ok(true)
    }

    /// Returns how many there were.
    pub async fn put_events(
        &self,
        report: &Report,
        new_findings: &[&Finding],
        sent: &Announced,
    ) -> Result<usize, Error> {
        let run = RunId::of_execution(self.execution);
        let detail = |finding: &Finding| {
            let mut detail = brief(finding);
            detail["run_id"] = reply(&run);
            detail
        };
        let finished = report.settled.iter().filter(|settled| sent.lacks_outcome(settled)).map(|settled| {
            let mut detail = detail(&settled.finding);
            detail["outcome"] = settled.outcome.name().into();
            detail["operation_id"] = reply(&settled.operation);
            ("Repair Finished", detail)
        });
        let new_findings = new_findings.iter().filter(|finding| sent.lacks_finding(finding));
        let (mut events, mut sent) = (Vec::from_iter(finished), 0);
        for finding in Vec::from_iter(new_findings) {
            events.push(("Finding Reported", detail(finding)));
            if events.len() >= EVENTS_AT_ONCE {
                self.engine.aws.put_events(&events).await?;
                sent += std::mem::take(&mut events).len();
            }
        }
        self.engine.aws.put_events(&events).await?;
        Ok(sent + events.len())
    }
}

/// A finding without the lists that can grow long.
pub fn brief(finding: &Finding) -> Value {
    let mut view = FindingView::from(finding);
    view.destroys.truncate(20);
    view.impact.resources.truncate(20);
    reply(view)
}
