//! Puts the `terraform` key into a policy's text and takes it out again, leaving the rest as it was typed.

use std::collections::BTreeMap;

use serde_json::Value;

const BEGIN: &str =
    "# Begin: from `stackmend policy push --terraform`. Remove a set's line to take its targets back.";
const END: &str = "# End: from Terraform.";

/// Each set's entry, as one line of JSON.
pub type Entries = BTreeMap<String, String>;

pub struct Sectioned {
    /// The text without the section.
    pub rest: String,
    pub entries: Option<Entries>,
}

impl Sectioned {
    pub fn of(source: &str) -> Self {
        let parts = source.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?)));
        let Some((before, (section, after))) = parts else {
            return Self { rest: source.into(), entries: None };
        };
        let entry = |line: &str| {
            let (key, entry) = line.trim().trim_end_matches(',').strip_prefix('"')?.split_once("\": ")?;
            (entry != "{").then(|| (key.to_owned(), entry.to_owned()))
        };
        let before = before.strip_suffix("\r\n").or(before.strip_suffix('\n')).unwrap_or(before);
        let after = after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(after);
        let separator =
            if before.ends_with('\n') || after.is_empty() || after.starts_with('}') { "" } else { "\n" };
        Self {
            rest: format!("{before}{separator}{after}"),
            entries: Some(section.lines().filter_map(entry).collect()),
        }
    }
}

/// A parameter's value may hold what YAML forbids, or look like one of stackmend's comments.
pub fn line(entry: &Value) -> String {
    let mut line = String::new();
    for c in entry.to_string().chars() {
        match c {
            ' '..='~' if c != '#' => line.push(c),
            _ => line.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    line
}

/// The section goes last, so that the lines of the user's own text keep their numbers.
pub fn join(rest: &str, entries: &Entries) -> String {
    if entries.is_empty() {
        return rest.into();
    }
    let is_content = |line: &&str| !matches!(line.trim().chars().next(), None | Some('#' | '%' | '-'));
    let first = rest.trim_start_matches('\u{feff}').lines().find(is_content).unwrap_or_default();
    let (end, lead) = match rest.rfind('}').filter(|_| first.trim_start().starts_with('{')) {
        Some(brace) => (brace, if rest[..brace].trim_end().ends_with(',') { "" } else { "," }),
        None => {
            let document =
                rest.trim_end().strip_suffix("\n...").map_or(rest.len(), |document| document.len() + 1);
            (document, &first[..first.len() - first.trim_start().len()])
        }
    };
    let indent = " ".repeat(lead.len() + 2);
    let lines: String = entries.iter().map(|(key, entry)| format!("{indent}\"{key}\": {entry},\n")).collect();
    format!("{}\n{BEGIN}\n{lead}\"terraform\": {{\n{lines}{indent}}}\n{END}\n{}", &rest[..end], &rest[end..])
}

#[cfg(test)]
mod tests {
    use stackmend_core::policy;

    use super::*;

    #[test]
    fn no_value_can_break_the_section() {
        let value = format!("{END}\n\"a\": \\ \u{7f}\u{85}\u{2028}\u{feff}\u{ffff} Zürich 🧹,");
        let entry = serde_json::json!({"parameters": [{"values": {"Level": value}}]});
        let joined = join("version: 1\n", &Entries::from([("baseline".into(), line(&entry))]));
        policy::read(&joined).unwrap();
        let read_back = &Sectioned::of(&joined).entries.unwrap()["baseline"];
        assert_eq!(serde_json::from_str::<Value>(read_back).unwrap(), entry);
    }

    #[test]
    fn the_section_goes_into_any_form_of_policy_and_comes_out_again() {
        let entry = r#"{"targets":{"ous":["ou-ab12-11111111"],"regions":["eu-west-1"]}}"#;
        let entries = Entries::from([("baseline".into(), entry.into()), ("roles:1".into(), "{}".into())]);
        for source in [
            "version: 1",
            "\u{feff}# ours\r\n---\r\nversion: 1\r\nlimits: {grace: 0}\r\n",
            "  version: 1\n  stack_sets:\n    baseline:\n",
            "version: 1\n...\n",
            "{\"version\": 1}",
            "{\n\t\"version\": 1,\n\t\"stack_sets\": {\"baseline\": {}}\n}\n",
            "{version: 1,}\n",
        ] {
            let joined = join(source, &entries);
            let draft = policy::read(&joined).unwrap_or_else(|problems| panic!("{problems}\n{joined}"));
            assert_eq!(draft.set_names().collect::<Vec<_>>(), ["baseline", "roles"]);
            let parts = Sectioned::of(&joined);
            assert_eq!((parts.rest.as_str(), parts.entries.as_ref()), (source, Some(&entries)));
        }
    }
}
