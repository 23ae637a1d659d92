//! Notices the findings that another run has closed while this one waited.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use stackmend_core::{finding::FindingKey, report::Report};

use crate::{Engine, Error, observe::Survey, store::Run};

/// How long before this run began a repair that it waited for may have been sent.
const LONGEST_OVERLAP: SignedDuration = SignedDuration::from_hours(1);

/// A survey closes only what the table still has open, so by itself it would leave these in the report.
pub async fn drop_closed_findings(
    engine: &Engine,
    run: &Run,
    survey: &Survey,
    report: &mut Report,
) -> Result<(), Error> {
    if report.open.is_empty() {
        return Ok(());
    }
    let found: BTreeSet<_> = survey.findings.iter().map(|finding| &finding.key).collect();
    // What the first round starts with is inherited, and may be old.
    let was_looked_at = |key: &FindingKey| {
        run.rounds == 0
            || survey.scope.has_plain_stack(&key.owner)
            || survey.sets.iter().any(|set| set.id == key.owner)
    };
    let keys = report.open.iter().map(|finding| &finding.key);
    let mut gone: BTreeSet<_> =
        keys.filter(|key| !found.contains(key) && was_looked_at(key)).cloned().collect();
    let still_open = survey.open().iter().map(|open| &open.finding.key);
    still_open.filter(|key| !survey.closed.contains(key)).for_each(|key| _ = gone.remove(key));
    for finding in report.open.iter().filter(|it| it.action.is_some() && gone.contains(&it.key)) {
        let history = engine.store.history(&finding.key.owner, finding.key.account()).await?;
        let last =
            history.into_iter().rfind(|entry| entry.finding.key == finding.key && entry.is_an_attempt());
        let winner = last.filter(|entry| {
            entry.run != run.id
                && !run.took_over.contains(&entry.run)
                && entry.at > run.started - LONGEST_OVERLAP
                && entry.outcome.as_ref().is_none_or(|outcome| outcome.succeeded())
        });
        winner.into_iter().for_each(|entry| *report.repaired_by_others.entry(entry.run).or_default() += 1);
    }
    report.observe(Vec::new(), &gone);
    Ok(())
}
