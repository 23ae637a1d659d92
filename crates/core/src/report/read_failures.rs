//! One line for each cause of `unknown` findings, however many it has led to.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    finding::Finding,
    model::{ErrorKind, ReadError},
    text::{count, list},
};

/// AWS's text names the account or the stack, so it tells causes apart only where nothing else does.
fn cause(finding: &Finding) -> Option<(&str, String)> {
    let error = finding.read_error.as_ref().filter(|_| finding.action.is_none())?;
    let is_particular = error.kind == ErrorKind::Refused || error.call == ReadError::RESOURCE_DRIFT;
    Some((&error.call, if is_particular { error.detail.clone() } else { format!("{:?}", error.kind) }))
}

/// Takes out of `findings` those that share their cause with another set's or account's, and describes them.
pub fn take_shared(findings: &mut Vec<&Finding>) -> Vec<String> {
    let counted = describe_counted(findings.extract_if(.., |it| it.unread_instances.is_some()));
    let mut by_cause: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in findings.iter().copied() {
        cause(finding).into_iter().for_each(|cause| by_cause.entry(cause).or_default().push(finding));
    }
    by_cause.retain(|_, all| {
        all.iter().any(|it| it.key.owner != all[0].key.owner || it.key.account() != all[0].key.account())
    });
    findings.retain(|finding| cause(finding).is_none_or(|cause| !by_cause.contains_key(&cause)));
    counted.into_iter().chain(by_cause.values().map(|all| describe(all))).collect()
}

fn describe_counted<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let mut by_cause: BTreeMap<_, Vec<_>> = BTreeMap::new();
    findings.for_each(|finding| by_cause.entry(&finding.key.cause).or_default().push(finding));
    let describe = |all: Vec<&Finding>| {
        let unread = || all.iter().filter_map(|finding| finding.unread_instances.as_ref());
        Some(format!(
            "unknown: {} of {} could not be read, in at least {}. One cause: {}.",
            count(unread().map(|it| it.count).sum(), "instance"),
            list(all.iter().map(|finding| finding.key.owner.label())),
            unread().max_by_key(|it| it.accounts)?.describe_accounts(),
            all[0].read_error.as_ref()?
        ))
    };
    by_cause.into_values().filter_map(describe).collect()
}

fn describe(findings: &[&Finding]) -> String {
    let sets: BTreeSet<_> = findings.iter().map(|finding| finding.key.owner.label()).collect();
    let accounts: BTreeSet<_> = findings.iter().filter_map(|finding| finding.account_label()).collect();
    let places = match accounts.len() {
        0 => String::new(),
        number => format!(" in {} ({})", count(number, "account"), list(&accounts)),
    };
    let error = findings[0].read_error.as_ref().map(ToString::to_string).unwrap_or_default();
    format!(
        "unknown: {}{places} could not be read, which makes {}. One cause: {error}.",
        list(sets),
        count(findings.len(), "finding")
    )
}
