use super::{bucket_named, template, when_edited};
use crate::template::Effect::{Replace, Unknown};

#[test]
fn an_unquoted_number_is_what_yaml_1_1_makes_of_it() {
    let digest = |scalar: &str| template(&bucket_named(scalar)).digest().clone();
    for (typed, read) in [
        ("012345670123", "1402433619"),
        ("-010", "-8"),
        ("00", "0"),
        ("0x1F", "31"),
        ("0b101", "5"),
        ("1_000", "1000"),
        ("+5", "5"),
        ("1:30", "90"),
        ("22:00:01.5", "79201.5"),
        ("1.10", "1.1"),
        ("1e3", "1000.0"),
        ("012345678901", "12345678901.0"),
        (".inf", "Infinity"),
    ] {
        assert_eq!(digest(typed), digest(&format!("'{read}'")), "{typed}");
        assert_ne!(digest(typed), digest(&format!("'{typed}'")), "{typed}");
        assert_eq!(digest(&format!("!!str {typed}")), digest(&format!("'{typed}'")), "{typed}");
    }
    assert_eq!(digest("!!int '010'"), digest("8"));
    for text in [
        "123456701234",
        "0",
        "-1",
        "1.0",
        "0.5",
        "2012-10-17",
        "1.2.3",
        "03:30",
        "1:60",
        "0x",
        "0xg",
        "0o7",
        ".",
    ] {
        assert_eq!(digest(text), digest(&format!("'{text}'")), "{text}");
    }
}

#[test]
fn quotes_that_change_a_name_replace_the_resource() {
    for (before, after, expected) in [
        ("012345670123", "'012345670123'", Some(Replace)),
        ("1.10", "'1.10'", Some(Unknown)),
        ("123456701234", "'123456701234'", None),
        ("0x10", "16", None),
    ] {
        let [before, after] = [before, after].map(|part| bucket_named(&format!("!Join ['', [{part}]]")));
        assert_eq!(when_edited(&before, &after), expected, "{after}");
    }
}

#[test]
fn a_default_is_read_as_a_number_and_may_be_shown_as_typed() {
    let with_default = |default: &str| {
        bucket_named("!Ref Id")
            .replace("Parameters:", &format!("Parameters:\n  Id: {{Type: String, Default: {default}}}"))
    };
    let (bare, quoted) = (with_default("010"), with_default("'010'"));
    assert_eq!(when_edited(&bare, &quoted), Some(Replace));
    assert!(template(&bare).parameters()["Id"].is_same("010", "8"));
    assert!(!template(&quoted).parameters()["Id"].is_same("010", "8"));
}

#[test]
fn an_unquoted_key_is_a_number_too_and_is_still_found() {
    let with_key = |key: &str| {
        bucket_named("!FindInMap [Ids, '010', Name]")
            .replace("Mappings:", &format!("Mappings:\n  Ids: {{{key}: {{Name: a}}}}"))
    };
    let (bare, quoted) = (with_key("010"), with_key("'010'"));
    assert_ne!(template(&bare).digest(), template(&quoted).digest());
    assert_eq!(when_edited(&bare, &quoted), None);
}
