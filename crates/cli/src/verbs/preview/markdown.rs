//! A preview as the comment of a pull request.

use stackmend_core::text::count;

use super::{Preview, groups::Group, sentences};
use crate::view::markdown::{block, code};

/// Leaves room for the notices, under GitHub's 65,536 characters for a comment.
const MOST_FOR_GROUPS: usize = 40_000;
const LONGEST_OPEN_LIST: usize = 5;

pub fn comment(preview: &Preview) -> String {
    let mut text = format!("### stackmend preview\n\n**{}**\n", preview.headline());
    text += &block("text", &preview.not_judged);
    let mut room = MOST_FOR_GROUPS;
    for part in preview.groups.iter().flat_map(parts) {
        let Some(left) = room.checked_sub(part.len()) else {
            let groups = count(preview.groups.len(), "group");
            text += &format!(
                "\nThe rest does not fit in a comment. Losses come first, and `--output json` has all {groups}.\n"
            );
            break;
        };
        (text, room) = (text + &part, left);
    }
    text + &block("text", &preview.notices)
}

fn parts(group: &Group) -> Vec<String> {
    let heading = format!("\n#### {}: {}\n", code(&group.stack_set), group.headline());
    let sections = sentences::sections(group).into_iter().map(|section| {
        let (title, lines) = (section.title, block("text", &section.lines));
        match section.is_folded && section.lines.len() > LONGEST_OPEN_LIST {
            true => format!(
                "\n<details><summary>{title} ({})</summary>\n{lines}\n</details>\n",
                section.lines.len()
            ),
            false => format!("\n**{title}**\n{lines}"),
        }
    });
    [heading].into_iter().chain(sections).collect()
}
