//! Seeded random files: damage never panics, and spelling never changes the meaning.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use stackmend_core::policy::{self, Targets};

use crate::fixture::*;

/// Other ways to write parts of the example.
const RESPELLINGS: &[(&str, &str)] = &[
    ("version: 1", "---\n# für später ✅\nVersion: '1'  # the format"),
    ("[\"012345678910\"]", "012345678910"),
    ("\"222222222222\"", "2222-2222-2222"),
    ("ous: [/Security]", "ous:\n    - ou-ab12-security"),
    ("[/Sandbox]", "&sandbox /Sandbox"),
    ("[resource-deleted]", "Resource-Deleted"),
    ("2027-06-30", "\"2027-06-30\""),
    ("15m", "900s"),
    ("mode: auto", "<<: {mode: report}\n    MODE: Auto"),
    ("on_removal: retain", "<<: {On_Removal: ' RETAIN '}"),
    ("us-east-1]", "US-EAST-1, eu-west-1,]\n      accounts: []"),
    ("365", "'365'"),
    ("[network]", "network"),
    ("[sync-stack]", "\n    - sync-stack"),
    ("parallel", "Parallel"),
    ("ous:", "OUs:"),
    ("stack_sets:", "\n   \nSTACK_SETS:"),
];

const FRAGMENTS: &[&str] = &[
    "\n", "\r", "\t", " ", ": ", "- ", "? ", "[", "]", "{", "}", ",", "&a ", "*a", "<<: ", "!", "!!str ",
    "|", ">", "'", "\"", "\\", "#", "%", "~", "\n---\n", "é", "🧹", "\u{a0}", "\u{feff}", "\u{85}", "\u{1b}",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn dressed_up_spellings_equal_the_clean_file(
        chosen in vec(any::<bool>(), RESPELLINGS.len()),
        line_end in select(&["\n", "\r\n", "\r", "  \n"][..]),
        mark in select(&["", "\u{feff}"][..]),
    ) {
        let mut text = example().to_owned();
        for ((clean, dressed), _) in RESPELLINGS.iter().zip(chosen).filter(|(_, chosen)| *chosen) {
            prop_assert!(text.contains(clean));
            // A mapping has one merge key at most.
            if !(dressed.contains("<<") && text.contains("<<")) {
                text = text.replace(clean, dressed);
            }
        }
        prop_assert_eq!(accepted(&format!("{mark}{}", text.replace('\n', line_end))), accepted(example()));
    }

    #[test]
    fn damage_gives_printable_problems_or_a_policy_that_tears_nothing_down(
        edits in vec((any::<Index>(), 0..40usize, select(FRAGMENTS)), 1..4),
    ) {
        let mut text: Vec<char> = example().chars().collect();
        for (start, length, fragment) in edits {
            let start = start.index(text.len());
            text.splice(start..(start + length).min(text.len()), fragment.chars());
        }
        match load(&String::from_iter(text)) {
            Ok(pinned) => for rules in pinned.policy.stack_sets.values() {
                if let Targets::Declared { places, regions } = &rules.targets {
                    prop_assert!(!places.is_empty() && !regions.is_empty());
                }
            },
            Err(problems) => for problem in problems.iter() {
                prop_assert!(problem.line >= 1 && !problem.message.contains(char::is_control), "{problem:?}");
            },
        }
    }

    #[test]
    fn noise_is_refused(bytes in vec(any::<u8>(), 0..64), fragments in vec(select(FRAGMENTS), 0..24)) {
        prop_assert!(policy::decode(&bytes).and_then(|text| policy::read(&text)).is_err());
        prop_assert!(policy::read(&fragments.concat()).is_err());
    }
}
