//! Names from AWS as YAML. An OU's name may hold any character.

use serde_json::json;
use stackmend_core::text::plain;

/// Bare where every YAML reader takes it as text, else quoted. For text that [`is_kept_as_it_is`].
pub fn scalar(text: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '/' | '-' | '_');
    let is_bare = text.chars().all(is_word) && !text.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let is_keyword =
        ["null", "true", "false", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_bare && !is_keyword { text.into() } else { json!(text).to_string() }
}

/// One line without what YAML forbids, and without `# `, with which stackmend's own marks in a file begin.
pub fn for_comment(text: &str) -> String {
    plain(text).replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "\u{fffd}").replace("# ", "#_")
}

pub fn is_kept_as_it_is(text: &str) -> bool {
    for_comment(text) == text
}

#[cfg(test)]
mod tests {
    use stackmend_core::policy;

    use super::*;

    #[test]
    fn every_character_gives_a_file_that_can_be_read() {
        let all: Vec<_> = ('\0'..='\u{1ffff}').chain(['\u{e0001}', char::MAX]).collect();
        for characters in all.chunks(4_096) {
            let text = for_comment(&String::from_iter(characters));
            let path = scalar(&format!("/{text}"));
            let file = format!(
                "# {text}\nversion: 1\nprotected:\n  ous:\n    - {path}  # {text}\nstack_sets: {{last: {{}}}}\n"
            );
            let draft =
                policy::read(&file).unwrap_or_else(|problems| panic!("{:?}: {problems}", characters[0]));
            assert_eq!(draft.set_names().collect::<Vec<_>>(), ["last"]);
        }
    }
}
