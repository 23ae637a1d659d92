//! Finds the open findings that a round shows to be gone, although no repair has ended them.

use std::collections::BTreeSet;

use stackmend_core::{
    finding::{Finding, FindingKey, HoldCode, Settled},
    model::Kind,
};

use crate::{
    Engine, Error,
    store::{OpenFinding, Stored},
};

/// `known` is read again if a repair may have closed one of them meanwhile.
pub async fn without_a_repair<'a>(
    engine: &Engine,
    known: &'a mut Vec<Stored<OpenFinding>>,
    (closed, found): (&BTreeSet<FindingKey>, &[Finding]),
    settled: &[Settled],
) -> Result<Vec<&'a OpenFinding>, Error> {
    let mut under_repair = Vec::new();
    if known.iter().any(|open| open.finding.action.is_some() && closed.contains(&open.finding.key)) {
        for intent in engine.store.leases().await?.into_iter().filter_map(|lease| lease.value.intent) {
            under_repair.extend(engine.store.unpack_if_kept(&intent.findings).await?.unwrap_or_default());
        }
        known.clear();
        *known = engine.store.open_findings().await?;
    }
    // One repair can end other findings of its instance, or turn its own into another.
    let tried = settled.iter().filter(|it| it.operation.is_some()).map(|it| &it.finding);
    let touched = tried.chain(&under_repair).chain(found.iter().filter(|it| it.completes_rebuild()));
    let touched = BTreeSet::from_iter(touched.map(|it| (&it.key.owner, &it.key.place)));
    let counted = Vec::from_iter(found.iter().filter(|it| it.unread_instances.is_some()));
    let has_ended = |open: &&OpenFinding| {
        let finding @ Finding { key, .. } = &open.finding;
        let was_passing = key.kind == Kind::Unknown
            || finding.is_runnable()
            || finding.is_held_by(HoldCode::Grace)
            || finding.is_held_by(HoldCode::Busy);
        // A stack that is only told of closes as soon as it has been, and stays in the ledger.
        let is_only_told = key.kind == Kind::LeftBehind && finding.action.is_none();
        closed.contains(key)
            && (open.notified.is_some() || !(finding.is_ignored() || was_passing))
            && !is_only_told
            && !counted.iter().any(|all| all.counts(finding))
            && !touched.contains(&(&key.owner, &key.place))
    };
    Ok(known.iter().map(|open| &open.value).filter(has_ended).collect())
}
