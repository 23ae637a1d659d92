//! A preview as the comment of a pull request. All text from elsewhere stands in code, where it can neither
//! format the page nor mention anyone.

use stackmend_core::{
    finding::Finding,
    text::{clip, count, list},
};

use super::preview::{Preview, removed_guard};
use crate::view::findings::{holds, losses, next_repairs};

/// With these, it stays under GitHub's 65,536 characters for a comment.
const MOST_ROWS: usize = 50;
const LONGEST_CELL: usize = 200;
const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 300;

fn in_code(text: &str, longest: usize) -> String {
    clip(text, longest).replace('`', "'")
}

fn cell(text: &str) -> String {
    // A backslash before it would take away the escape of a bar.
    let text = in_code(text, LONGEST_CELL).replace('\\', "\u{2216}").replace('|', "\\|");
    if text.is_empty() { text } else { format!("`{text}`") }
}

fn block(language: &str, lines: Vec<String>) -> String {
    let shown: String =
        lines.iter().take(MOST_LINES).map(|line| in_code(line, LONGEST_LINE) + "\n").collect();
    match lines.len() {
        0 => String::new(),
        1..=MOST_LINES => format!("\n```{language}\n{shown}```\n"),
        all => {
            format!("\n```{language}\n{shown}```\n\nNot shown: {}.\n", count(all - MOST_LINES, "more line"))
        }
    }
}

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
    format!("| {} |\n", cells.map(|text| cell(&text)).join(" | "))
}

pub fn comment(preview: &Preview) -> String {
    let mut text =
        format!("### stackmend policy diff\n\n**{}**\n\n{}.\n", preview.headline(), preview.title());
    let changes = preview
        .changes
        .iter()
        .flat_map(|it| it.lines().map(|(sign, line)| format!("{sign} {}: {line}", it.owner())));
    text += &block("diff", changes.collect());

    if !preview.guards_removed.is_empty() {
        text += "\n**Guards that it takes away**\n";
        text += &block("text", preview.guards_removed.iter().map(removed_guard).collect());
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
    text + &block("text", preview.notices.clone())
}
