//! The page's findings, worst first, each with its impact and its commands.

use std::cmp::Reverse;

use maud::{Markup, html};
use stackmend_core::{
    finding::Finding,
    model::Kind,
    text::{count, plain},
};

use crate::{
    verbs::status::Approvable,
    view::findings::{Findings, Group, details, holds, verdict},
};

/// The rest are one click away, so that what follows them stays within reach.
const MOST_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    LosesData,
    Loses,
    Broken,
    Unread,
    Differs,
    Ignored,
}

impl Gravity {
    fn of(finding: &Finding) -> Self {
        match finding.key.kind {
            _ if finding.is_ignored() => Self::Ignored,
            _ if finding.impact.resources.iter().any(|it| it.loses_data()) => Self::LosesData,
            _ if finding.impact.loses_anything() => Self::Loses,
            Kind::ResourceDeleted
            | Kind::StackDeleted
            | Kind::StackBroken
            | Kind::Failed
            | Kind::Inoperable => Self::Broken,
            Kind::Unknown => Self::Unread,
            _ => Self::Differs,
        }
    }

    fn class_and_words(self) -> (&'static str, &'static str) {
        match self {
            Self::LosesData => ("faulty", "The repair could lose data"),
            Self::Loses => ("faulty", "The repair removes something"),
            Self::Broken => ("faulty", "Broken"),
            Self::Unread => ("unknown", "Could not be read"),
            Self::Differs => ("differs", "Not as intended"),
            Self::Ignored => ("ignored", "Ignored"),
        }
    }
}

pub fn worst_first(findings: &Findings, plans: &[Approvable], options: &str) -> Markup {
    let mut groups: Vec<_> = findings.groups().into_iter().flat_map(|(_, groups)| groups).collect();
    groups.sort_by_key(|group| (Gravity::of(group.0[0]), Reverse(group.0.len())));
    let (first, rest) = groups.split_at(groups.len().min(MOST_SHOWN));
    html! {
        @if !groups.is_empty() { h2 id="findings" { "Findings, worst first" } }
        @for group in first { (article(group, findings, plans, options)) }
        @if !rest.is_empty() {
            details {
                summary { (count(rest.iter().map(|group| group.0.len()).sum(), "more finding")) }
                @for group in rest { (article(group, findings, plans, options)) }
            }
        }
    }
}

fn article(group: &Group, findings: &Findings, plans: &[Approvable], options: &str) -> Markup {
    let first = group.0[0];
    let (class, gravity) = Gravity::of(first).class_and_words();
    html! {
        article {
            h3 { span class=(class) { (gravity) } " " (first.key.owner.label()) ": " (group.0.len()) " " (first.key.kind) }
            dl {
                @if let Some(places) = group.places(&findings.names) { dt { "Where" } dd { (plain(&places)) } }
                @if group.0.len() > 1 { dt { "Example" } dd { (plain(&findings.place_of(first))) } }
                @for (label, text) in details(first) {
                    dt { (label) }
                    dd { @if label == "Repair" { (verdict(first)) } @else { (plain(&text)) } }
                }
                @for (label, command) in commands(first, plans, options) { dt { (label) } dd { code { (command) } } }
            }
        }
    }
}

/// For any other hold, its own words say what lifts it.
fn commands(finding: &Finding, plans: &[Approvable], options: &str) -> Vec<(&'static str, String)> {
    let mut commands = vec![("To look", finding.key.command_to_look(options))];
    let (set, kind, depth) = (&finding.key.owner, finding.key.kind, finding.depth);
    let filter =
        set.plain_stack_name().map_or(format!("--set {}", set.name()), |name| format!("--stack {name}"));
    let run = format!("stackmend run {filter} --depth {depth} {options}");
    if finding.is_approvable() {
        commands.push(match plans.iter().find(|plan| plan.fingerprints.contains(&finding.fingerprint())) {
            Some(plan) => {
                ("To approve", format!("stackmend approve {} {filter} --kind {kind} {options}", plan.id))
            }
            None => ("To get a plan to approve", run),
        });
    } else if finding.action.is_some() && holds(finding).next().is_none() {
        commands.push(("To repair now", run));
    }
    commands
}
