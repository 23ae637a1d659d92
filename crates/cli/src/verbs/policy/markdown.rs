//! A policy's diff as the comment of a pull request.

use stackmend_core::{
    finding::Finding,
    text::{count, list},
};

use super::preview::{Preview, removed_guard};
use crate::view::{
    findings::{holds, losses, next_repairs},
    markdown::{block, code},
};

const MOST_ROWS: usize = 50;

fn row(preview: &Preview, finding: &Finding) -> String {
    let losses =
        [losses(&finding.impact)].into_iter().chain(next_repairs(finding)).filter(|it| !it.is_empty());
    let cells = [
        finding.key.owner.label(),
        preview.findings.place_of(finding),
        finding.key.kind.to_string(),
        finding.repair().map(|repair| repair.to_string()).unwrap_or_default(),
        losses.collect::<Vec<_>>().join("; "),
        list(holds(finding).map(|hold| hold.code())),
    ];
    format!("| {} |\n", cells.map(|text| code(&text)).join(" | "))
}

pub fn comment(preview: &Preview) -> String {
    let mut text =
        format!("### stackmend policy diff\n\n**{}**\n\n{}.\n", preview.headline(), preview.title());
    let changes = preview
        .changes
        .iter()
        .flat_map(|it| it.lines().map(|(sign, line)| format!("{sign} {}: {line}", it.owner())));
    text += &block("diff", &Vec::from_iter(changes));

    if !preview.guards_removed.is_empty() {
        text += "\n**Guards that it takes away**\n";
        text += &block("text", &Vec::from_iter(preview.guards_removed.iter().map(removed_guard)));
    }

    let mut findings = Vec::from_iter(&preview.findings.all);
    findings.sort_by_key(|finding| (finding.is_ignored(), !finding.may_lose_anything()));
    if !findings.is_empty() {
        text += "\n| Set | Where | Finding | Repair | Loses | Held |\n|---|---|---|---|---|---|\n";
        text.extend(findings.iter().take(MOST_ROWS).map(|finding| row(preview, finding)));
    }
    if findings.len() > MOST_ROWS {
        let rest = count(findings.len() - MOST_ROWS, "more finding");
        text +=
            &format!("\nNot shown: {rest}. Losses come first, and `stackmend policy diff` has them all.\n");
    }
    text.extend(preview.caveats().iter().map(|caveat| format!("\n{caveat}\n")));
    text + &block("text", &preview.notices)
}
