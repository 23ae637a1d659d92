//! The plan as one page, with no script and nothing to fetch. maud escapes every name.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use stackmend_core::{
    finding::Finding,
    model::{AccountRegion, Depth, Kind, Owner},
    text::{count, list, plain},
};
use stackmend_engine::Engine;

use super::{
    NotChecked, Plan,
    grid::{Cell, Grid, Row},
    html_findings::worst_first,
};
use crate::{
    policy::in_use::PolicyUsed,
    verbs::status::Approvable,
    view::findings::{Findings, Group, details, verdict},
};

const DEPTHS: [(Depth, &str); 3] = [
    (
        Depth::Instances,
        "each account has the stack instances that it should, and StackSets lists them as CURRENT",
    ),
    (Depth::Stacks, "each stack is in a healthy status, with its set's template and parameters"),
    (Depth::Drift, "each stack's resources still exist, and are as the template has them"),
];

pub fn page(plan: &Plan, grid: &Grid, plans: &[Approvable], engine: &Engine) -> Markup {
    let hub = format!("account {}, {}", engine.settings.account, engine.settings.region);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "StackSet health: " (hub) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (plan.headline()) }
                p { "StackSets of " (hub) ", at " (format!("{:.0}", engine.now())) ". " (plain(&plan.extent())) }
                @if let Some((_, what)) = DEPTHS.iter().find(|(depth, _)| *depth > plan.depth) {
                    p.notice { "This page does not say whether " (what) "." }
                }
                @for notice in plan.notices.iter().map(String::as_str).chain(plan.caveats()) {
                    p.notice { (plain(notice)) }
                }
                p { a href="#checked" { "What was checked" } " \u{b7} " a href="#overview" { "Sets by OU" } }
                @if !matches!(plan.policy, PolicyUsed::Pushed { .. }) && plan.findings.alarms() > 0 {
                    p.notice { "The commands that repair need a deployed hub, and go by its pushed policy." }
                }
                (worst_first(&plan.findings, plans, &engine.settings.cli_options()))
                (checked(plan.depth))
                (not_checked(plan))
                h2 id="overview" { "Sets by OU" }
                p.legend {
                    span.faulty { "findings: select to open" }
                    span.unknown { "could not be read" }
                    span.ignored { "ignored" }
                    span.healthy { "\u{2713} instances with no finding at depth " (plan.depth) }
                }
                (table(grid))
                @for (y, (row, cells)) in grid.rows.iter().enumerate() {
                    @for (x, set) in grid.sets.iter().enumerate() {
                        @if let Some(cell) = cells.get(set).filter(|cell| !cell.findings.is_empty()) {
                            (evidence(&anchor(x, y), set, row, cell, &plan.findings))
                        }
                    }
                }
            }
        }
    }
}

fn checked(reached: Depth) -> Markup {
    html! {
        h2 id="checked" { "What was checked" }
        dl {
            @for (depth, what) in DEPTHS {
                @if depth <= reached {
                    dt { "\u{2713} Checked" } dd { "Whether " (what) "." }
                } @else {
                    dt { b { "Not checked" } } dd { "Whether " (what) ". Add " code { "--depth " (depth) } "." }
                }
            }
        }
    }
}

fn not_checked(plan: &Plan) -> Markup {
    let place =
        |at: &AccountRegion| format!("{} in {}", plan.findings.names.describe(&at.account), at.region);
    html! {
        @if !plan.unchecked.is_empty() { h2 { "Not checked in single sets and instances" } }
        @for NotChecked { set, part, reason, places } in &plan.unchecked {
            details {
                summary {
                    b { (set.label()) } " " (plain(&part.to_string())) @if !places.is_empty() { ", in " (count(places.len(), "instance")) }
                    small { (plain(reason)) }
                }
                p { (plain(&list(places.iter().map(place)))) }
            }
        }
    }
}

fn anchor(x: usize, y: usize) -> String {
    format!("cell-{x}-{y}")
}

fn label(row: &Row) -> String {
    match row {
        Row::Set => "The set itself".into(),
        Row::Ou(path) => plain(path),
        Row::Unplaced => "In no known OU".into(),
    }
}

fn table(grid: &Grid) -> Markup {
    html! {
        div.grid { table {
            thead { tr {
                td {}
                @for set in &grid.sets { th scope="col" { span { (set.label()) } } }
            } }
            tbody {
                @for (y, (row, cells)) in grid.rows.iter().enumerate() {
                    tr {
                        th scope="row" { (label(row)) }
                        @for (x, set) in grid.sets.iter().enumerate() { (square(&anchor(x, y), cells.get(set))) }
                    }
                }
            }
        } }
    }
}

fn square(anchor: &str, cell: Option<&Cell>) -> Markup {
    let Some(Cell { instances, findings }) = cell else { return html! { td {} } };
    if findings.is_empty() {
        return html! { td.healthy { "\u{2713}" (instances) } };
    }
    let alarms = || findings.iter().filter(|finding| !finding.is_ignored());
    let (class, mark) = match alarms().map(|finding| finding.key.kind).min() {
        None => ("ignored", "~"),
        Some(Kind::Unknown) => ("unknown", "?"),
        Some(_) => ("faulty", ""),
    };
    let title = format!("{}; {}", kinds(findings), count(*instances, "instance"));
    html! { td class=(class) { a href={ "#" (anchor) } title=(title) { (mark) (findings.len()) } } }
}

fn kinds(findings: &[&Finding]) -> String {
    let mut kinds: Vec<_> = findings.iter().map(|finding| finding.key.kind).collect();
    kinds.sort();
    list(kinds.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), same[0])))
}

fn evidence(anchor: &str, set: &Owner, row: &Row, cell: &Cell, all: &Findings) -> Markup {
    html! {
        section id=(anchor) {
            a.close href="#grid" { "Close" }
            h2 { (set.label()) " \u{b7} " (label(row)) }
            p { (kinds(&cell.findings)) "; " (count(cell.instances, "instance")) "." }
            @let groups = Group::all_of(&cell.findings);
            @for group in &groups {
                @let first = group.0[0];
                details open[groups.len() <= 3] {
                    summary { b { (group.0.len()) " " (first.key.kind) } " " small { (verdict(first)) } }
                    dl {
                        dt { "Where" }
                        dd { @for finding in &group.0 { (plain(&all.place_of(finding))) br; } }
                        @for (label, text) in details(first) { dt { (label) } dd { (plain(&text)) } }
                    }
                }
            }
        }
    }
}
