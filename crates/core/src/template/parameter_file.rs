//! A file of parameter values, in the forms that the AWS CLI and CodePipeline take.

use super::{TemplateError, node::Node, parse};
use crate::model::Values;

/// Never quotes a value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParameterFileError {
    #[error("it is neither JSON nor YAML (line {line}, column {column})")]
    Syntax { line: usize, column: usize },
    #[error(
        "it must be a map of keys to values, or a list whose items each have a ParameterKey and a ParameterValue"
    )]
    Shape,
    #[error(
        "{0} has no value, or one that is not text, a number or a list of those. For an empty one, write \"\""
    )]
    NoValue(String),
    #[error("{0} has two different values")]
    Twice(String),
}

/// An entry with `UsePreviousValue` is left out.
pub fn read_parameter_file(text: &str) -> Result<Values, ParameterFileError> {
    let root = parse::untyped_tree(text).map_err(|error| match error {
        TemplateError::Syntax { line, column } => ParameterFileError::Syntax { line, column },
        _ => ParameterFileError::Shape,
    })?;
    let is_wrapped = matches!(root["Parameters"], Node::Map(_))
        || root["Parameters"].items().iter().any(|item| item.has_key("ParameterKey"));
    let listed = if is_wrapped { &root["Parameters"] } else { &root };
    if !matches!(listed, Node::Map(_) | Node::List(_)) {
        return Err(ParameterFileError::Shape);
    }
    let mut pairs = Vec::from_iter(listed.entries().map(|(key, value)| (key, text_of(value))));
    for item in listed.items() {
        let keeps = item["UsePreviousValue"].text().is_some_and(|it| it.eq_ignore_ascii_case("true"));
        match (item["ParameterKey"].text(), item.text().and_then(|pair| pair.split_once('='))) {
            (Some(_), _) if keeps && !item.has_key("ParameterValue") => {}
            (Some(key), _) => pairs.push((key, text_of(&item["ParameterValue"]))),
            (None, Some((key, value))) => pairs.push((key, Some(value.into()))),
            (None, None) => return Err(ParameterFileError::Shape),
        }
    }
    let mut values = Values::new();
    for (key, value) in pairs {
        let value = value.ok_or_else(|| ParameterFileError::NoValue(key.into()))?;
        if values.insert(key.into(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(ParameterFileError::Twice(key.into()));
        }
    }
    Ok(values)
}

fn text_of(value: &Node) -> Option<String> {
    match value {
        Node::List(items) => Some(items.iter().map(Node::text).collect::<Option<Vec<_>>>()?.join(",")),
        scalar => scalar.text().map(String::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_the_values_as_typed() {
        let expected = [("Account", "001234567012"), ("Flag", "Yes"), ("Version", "1.10"), ("Zones", "a,b")];
        let expected = Values::from(expected.map(|(key, value)| (key.into(), value.into())));
        for text in [
            "Account: 001234567012\r\nFlag: Yes\r\nVersion: 1.10\r\nZones: [a, b]\r\n",
            r#"{"Parameters": {"Account": "001234567012", "Flag": "Yes", "Version": 1.10, "Zones": "a,b"}, "Tags": {}}"#,
            r#"["Account=001234567012", "Flag=Yes", "Version=1.10", "Zones=a,b"]"#,
            "- {ParameterKey: Account, ParameterValue: 001234567012}\n- {ParameterKey: Flag, ParameterValue: Yes}\n\
             - {ParameterKey: Version, ParameterValue: 1.10}\n- {ParameterKey: Zones, ParameterValue: 'a,b'}\n\
             - {ParameterKey: Kept, UsePreviousValue: true}",
        ] {
            assert_eq!(read_parameter_file(text).as_ref(), Ok(&expected), "{text}");
        }
    }

    #[test]
    fn a_file_that_may_mean_two_things_is_refused() {
        use ParameterFileError::*;
        for (text, error) in [
            ("", Shape),
            ("Level=two", Shape),
            ("[{Key: Level, Value: two}]", Shape),
            ("Level:", NoValue("Level".into())),
            ("[{ParameterKey: Level}]", NoValue("Level".into())),
            ("[Level=one, Level=two]", Twice("Level".into())),
            ("A: 1\nB: c: d", Syntax { line: 2, column: 5 }),
        ] {
            assert_eq!(read_parameter_file(text), Err(error), "{text}");
        }
    }
}
