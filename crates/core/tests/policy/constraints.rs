//! Declared values are held against their parameters' own constraints.

use serde_json::json;
use stackmend_core::{policy, template::TemplateOutline};

use crate::fixture::*;

/// `error: ...` or `warning: ...` for each thing said of the value, which stands on line 6.
fn said(parameter: &str, value: &str) -> Vec<String> {
    let template =
        format!("Parameters:\n  Key: {parameter}\nResources: {{Topic: {{Type: 'AWS::SNS::Topic'}}}}");
    let mut directory = directory();
    directory.sets[0].template = Some(TemplateOutline::of(template).unwrap());
    let text = with_set("baseline", &format!("parameters:\n  - values:\n      Key: {}", json!(value)));
    let (level, problems) = match policy::read(&text).unwrap().pin(&directory) {
        Ok(pinned) => ("warning", pinned.warnings),
        Err(problems) => ("error", problems.iter().cloned().collect()),
    };
    assert!(problems.iter().all(|problem| problem.line == 6), "{problems:?}");
    problems.iter().map(|problem| format!("{level}: {}", problem.message)).collect()
}

#[track_caller]
fn assert_says(parameter: &str, value: &str, level: &str, words: &str) {
    let said = said(parameter, value);
    assert!(said.len() == 1 && said[0].starts_with(level) && said[0].contains(words), "{value}: {said:?}");
}

#[test]
fn a_value_within_its_constraints_passes_and_one_outside_names_the_constraint() {
    for (parameter, good, bad, constraint) in [
        ("{Type: String, AllowedValues: [one, two]}", "two", "Two", r#"AllowedValues ("one", "two")"#),
        ("{Type: String, AllowedValues: [True, False]}", "true", "yes", "AllowedValues"),
        ("{Type: String, AllowedValues: ['', a]}", "", " a", "AllowedValues"),
        ("{Type: String, AllowedValues: ['a,b']}", "a,b", "a", "AllowedValues"),
        ("{Type: String, AllowedPattern: '[a-z]+'}", "abc", "abc1", "AllowedPattern ([a-z]+)"),
        ("{Type: String, AllowedPattern: 'a|ab'}", "ab", "abb", "AllowedPattern"),
        (r"{Type: String, AllowedPattern: '^$|^\d{12}$'}", "", "12345", "AllowedPattern"),
        (r"{Type: String, AllowedPattern: '(?i)[\w-.]+\<\>'}", "A-b.c<>", "a/b<>", "AllowedPattern"),
        ("{Type: String, MinLength: 2}", "ab", "a", "MinLength of 2 characters"),
        ("{Type: String, MaxLength: '3'}", "ééé", "abcd", "MaxLength of 3 characters"),
        ("{Type: Number}", "-1.5e3", "30 days", "not a Number"),
        ("{Type: Number}", "007", "", "not a Number"),
        ("{Type: Number}", "0", "NaN", "not a Number"),
        ("{Type: Number, MinValue: 1}", "1", "0.5", "MinValue of 1"),
        ("{Type: Number, MaxValue: 9}", "9.0", "10", "MaxValue of 9"),
        ("{Type: Number, AllowedValues: [7, 30]}", "30", "31", "AllowedValues"),
        ("{Type: CommaDelimitedList, AllowedValues: [a, b]}", "a, b", "a,c", "number 2, that is not one of"),
        (
            r"{Type: CommaDelimitedList, AllowedPattern: '\d+'}",
            "1 ,2",
            "1,2,",
            "number 3, that does not match",
        ),
        ("{Type: CommaDelimitedList, MaxLength: 2}", "ab,cd", "ab,cde", "MaxLength"),
        ("{Type: List<Number>, MaxValue: 443}", "80, 443", "80,444", "MaxValue"),
        ("{Type: List<Number>}", "1", "1;2", "not a Number"),
        (
            "{Type: 'AWS::SSM::Parameter::Value<List<String>>', AllowedValues: ['/a,b']}",
            "/a,b",
            "/a",
            "AllowedValues",
        ),
    ] {
        assert_eq!(said(parameter, good), [""; 0], "{parameter}");
        assert_says(parameter, bad, "error", constraint);
    }
}

#[test]
fn a_pattern_that_only_java_understands_gives_a_warning_and_no_error() {
    for pattern in [
        "(?!aws).*",
        r"\p{Alpha}+",
        r"(a)\1",
        "[a-z&&[^b]]+",
        "[[:alpha:]]+",
        r"\Qa.b\E",
        r"(?U)\w+",
        r"\v",
        "a)|(b",
        ".+{2}",
    ] {
        let parameter = format!("{{Type: String, AllowedPattern: '{pattern}'}}");
        assert_says(&parameter, "é:", "warning", "was not checked against its AllowedPattern");
    }
    assert_says("{Type: String, AllowedPattern: '(?!aws).*', MaxLength: 1}", "ab", "error", "MaxLength");
}

#[test]
fn what_cloudformation_might_take_gives_a_warning_and_no_error() {
    for (parameter, value) in [
        ("{Type: String, AllowedValues: [Yes, No]}", "true"),
        ("{Type: Number, AllowedValues: [1.10]}", "1.1"),
        ("{Type: Number}", "{{resolve:ssm:/days}}"),
        ("{Type: List<Number>}", ""),
        ("{Type: CommaDelimitedList, MinLength: 3}", "a,b"),
        (r"{Type: String, AllowedPattern: 'a$\n'}", "a\n"),
    ] {
        assert_says(parameter, value, "warning", "CloudFormation may refuse it");
    }
}

#[test]
fn a_value_for_a_no_echo_parameter_gets_a_warning() {
    assert_says(
        "{Type: String, NoEcho: true}",
        "hunter2",
        "warning",
        "is NoEcho, but this value is kept in clear text",
    );
    assert_eq!(said("{Type: String, NoEcho: false}", "hunter2"), [""; 0]);
}

#[test]
fn no_message_repeats_a_value_or_what_a_no_echo_parameter_allows() {
    for keys in [
        "Type: String, AllowedValues: [other]",
        "Type: String, NoEcho: true, AllowedValues: [hunter3]",
        "Type: String, NoEcho: true, AllowedPattern: hunter3",
        "Type: String, NoEcho: true, AllowedPattern: '(?=hunter2).*'",
        "Type: List<Number>, NoEcho: true",
    ] {
        let said = said(&format!("{{{keys}}}"), "hunter2").join("\n");
        assert!(said.contains("\"Key\"") && !said.contains("hunter"), "{said}");
    }
}
