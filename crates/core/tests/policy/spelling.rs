//! Files as people and their tools write them.

use serde_json::json;
use stackmend_core::{
    model::SetRef,
    policy::{self, Directory, MAX_BYTES, SetFacts},
};

use crate::fixture::*;

#[test]
fn parameter_values_and_their_keys_stay_as_typed() {
    for value in ["1.10", "no", "007", "0x1F", "1e3", "True", "2027-06-30", "Mixed Case"] {
        let text =
            with_set("baseline", &format!("parameters:\n- values:\n    Token: {value}\n    token: '*'"));
        let values = &rules(&accepted(&text), "baseline:1").parameters[0].values;
        assert_eq!(json!(values), json!({"Token": value, "token": "*"}));
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let anchors =
        "x-a: &a {Mode: approve, on_removal: retain}\nx-b: &b {<<: *a, on_removal: delete, allow: tag-set}";
    let merged = top(&format!("{anchors}\nstack_sets:\n  baseline: {{<<: [*a, *b], mode: auto}}"));
    assert_eq!(
        accepted(&merged),
        accepted(&with_set("baseline", "{mode: auto, on_removal: retain, allow: tag-set}"))
    );
}

#[test]
fn json_reads_like_yaml_however_it_is_laid_out() {
    let clean = accepted(&top("protected: {accounts: 012345678910}\nignore: {ous: /Sandbox, reason: é 🧹}"));
    let compact = r#"{"$schema":"s","version":1.0,"protected":{"accounts":["012345678910"]},"ignore":[{"ous":["\/Sandbox"],"reason":"é 🧹"}]}"#;
    let tabbed = compact.replace(',', ",\n\t").replace("\":", "\":\t");
    let ascii = compact.replace('é', r"\u00e9").replace('🧹', r"\ud83e\uddf9");
    for text in [compact, &tabbed, &ascii] {
        assert_eq!(accepted(text), clean);
    }
    let backslashes = accepted(&compact.replace("é 🧹", r"\\ud83e\\uddf9"));
    assert_eq!(backslashes.ignore[0].reason.as_deref(), Some(r"\ud83e\uddf9"));
}

#[test]
fn slips_from_copying_are_named() {
    for (text, expected) in [
        (format!("```yaml\n{}```\n", example()), "line 1, column 1: this line is a Markdown code fence"),
        (format!("{}```\n", top("")), "line 3, column 1: this line is a Markdown code fence"),
        ("```json\n{\"version\": 1}\n```\n".into(), "Markdown code fence"),
        ("// ours\n{\"version\": 1}".into(), "`//` does not start a comment"),
        ("// ours\n{\n  \"version\": 1\n}".into(), "line 1, column 1: `//` does not start a comment"),
        ("{\n  // ours\n  \"version\": 1\n}".into(), "`//` does not start a comment"),
        (example().replace("version: ", "version:\u{a0}"), "no-break"),
        (example().replace("mode: auto", "mode:\u{a0}auto"), "no-break"),
        (example().replace("mode: approve", "mode:\u{a0}approve"), "no-break"),
        (example().replace("  grace", "\tgrace"), "line 9, column 1: this line is indented with a tab"),
        (example().replace("  accounts", "\taccounts"), "line 3, column 1: this line is indented with a tab"),
        (top("defaults: {mode:auto}"), "Put a space after the colon"),
    ] {
        let message = refused(&text);
        assert!(message.contains(expected), "{message}\n{text}");
    }
}

#[test]
fn a_byte_order_mark_says_how_a_file_is_encoded() {
    let text = top("ignore: {ous: /Sandbox, reason: é 🧹}");
    let marked = format!("\u{feff}{text}");
    let utf16 = |bytes_of: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes_of).collect::<Vec<_>>();
    for bytes in [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(policy::decode(&bytes).unwrap(), text);
    }
}

#[test]
fn a_nul_never_ends_a_file_early() {
    let text =
        top("# ours\nx-a: &a |\n  b\nx-b: [*a, 'c', \"d\", !!str e]\nprotected: {ous: /Sandbox} # kept");
    for at in 0..=text.len() {
        let message = refused(&format!("{}\0{}", &text[..at], &text[at..]));
        assert!(message.contains("NUL"), "{at}: {message}");
    }
}

#[test]
fn other_encodings_are_refused_by_name() {
    let unmarked_utf16: Vec<_> = "version: 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let refusal = policy::decode(&unmarked_utf16).and_then(|text| policy::read(&text)).unwrap_err();
    assert!(refusal.to_string().contains("UTF-16"));
    let latin1 = policy::decode(b"version: 1\n# caf\xe9\n").unwrap_err().to_string();
    assert!(latin1.starts_with("line 2, column 6: the file is not UTF-8"), "{latin1}");
    assert!(policy::read("version: 1\n\0protected: {ous: /}").unwrap_err().to_string().contains("NUL"));
}

#[test]
fn size_is_limited() {
    let fits = format!("version: 1\n#{}", "x".repeat(MAX_BYTES - 12));
    assert!(load(&fits).is_ok());
    let over = fits + "x";
    assert!(policy::decode(over.as_bytes()).unwrap_err().to_string().contains("limit of 1 MiB"));
    assert!(policy::read(&over).unwrap_err().to_string().contains("limit of 1 MiB"));
}

#[test]
fn nesting_is_limited_through_aliases_too() {
    let chain: String = (1..100).map(|n| format!("x-{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for deep in
        ["[".repeat(100_000), "{a: ".repeat(100_000), "- ".repeat(100_000), format!("x-0: &a0 a\n{chain}")]
    {
        let message = refused(&deep);
        assert!(message.contains("limit of 32 levels"), "{message}");
    }
    assert!(refused(&top("x-a: &a [*a]")).contains("inside its own anchor"));
}

#[test]
fn expansion_is_limited() {
    let doubling: String = (1..30).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(refused(&top(&format!("x-0: &a0 []\n{doubling}"))).contains("limit of 16 MiB"));

    let sets: String = (0..1000).map(|n| format!("  set-{n}:\n")).collect();
    let excluding = |count| {
        let accounts = "222222222222, ".repeat(count);
        policy::read(&top(&format!("defaults: {{exclude: {{accounts: [{accounts}]}}}}\nstack_sets:\n{sets}")))
    };
    assert_eq!(excluding(500).unwrap().set_names().count(), 1000);
    assert!(excluding(1000).unwrap_err().to_string().contains("limit of 16 MiB"));
}

#[test]
fn copies_are_limited_wherever_the_sets_come_from() {
    let names = || (0..1000).map(|n| format!("set-{n}"));
    let facts = |name| {
        let set = SetRef { id: format!("{name}:1").parse().unwrap(), delegated: false };
        SetFacts { set, service_managed: false, template: None, auto_deleting: None }
    };
    let directory = Directory { sets: names().map(facts).collect(), ..directory() };
    let terraform =
        format!("terraform:\n{}", String::from_iter(names().map(|name| format!("  {name}: {{}}\n"))));
    let excluding = |count| format!("{{exclude: {{accounts: [{}]}}}}", "222222222222, ".repeat(count));
    for (in_defaults, in_pattern, line_at_fault) in
        [(500, 0, None), (0, 500, None), (1000, 0, Some(2)), (0, 1000, Some(3)), (400, 500, Some(3))]
    {
        let (defaults, pattern) = (excluding(in_defaults), excluding(in_pattern));
        let text = top(&format!("defaults: {defaults}\nstack_sets: {{'set-*': {pattern}}}"));
        let from_terraform =
            policy::read(&format!("{text}{terraform}")).map(|draft| draft.set_names().count());
        let from_directory =
            policy::read(&text).unwrap().pin(&directory).map(|it| it.policy.stack_sets.len());
        for sets in [from_terraform, from_directory] {
            let Some(line) = line_at_fault else {
                assert_eq!(sets, Ok(1000));
                continue;
            };
            let message = sets.unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("line {line},")) && message.contains("limit of 16 MiB"),
                "{message}"
            );
        }
    }
}
