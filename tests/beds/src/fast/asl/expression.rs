//! The JSONata that the definition may use: a field path, or a path compared with a string.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Failure, Outcome};

const ROOTS: [&str; 3] = ["$states.input", "$states.context.Execution.Id", "$states.context.Execution.Input"];

#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Expression {
    Literal(Value),
    Object(BTreeMap<String, Expression>),
    Path(Path),
    Equals(Path, String),
}

/// A JSON pointer into `$states`.
#[derive(Debug)]
pub struct Path(String);

impl Expression {
    pub fn evaluate(&self, states: &Value) -> Outcome {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Object(fields) => fields.iter().map(|(name, e)| Ok((name, e.evaluate(states)?))).collect(),
            Self::Equals(Path(path), text) => Ok(json!(states.pointer(path).is_some_and(|v| v == text))),
            Self::Path(Path(path)) => {
                states.pointer(path).cloned().ok_or_else(|| evaluation_error(format!("{path} is undefined")))
            }
        }
    }

    /// Evaluates to the type that a field demands; `convert` says whether a value is of it.
    pub fn evaluate_as<T>(
        &self,
        states: &Value,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, Failure> {
        let value = self.evaluate(states)?;
        convert(&value).ok_or_else(|| evaluation_error(format!("{self:?} gave the unfit value {value}")))
    }
}

fn evaluation_error(cause: String) -> Failure {
    Failure::new("States.QueryEvaluationError", cause)
}

impl TryFrom<Value> for Expression {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| Ok((name, value.try_into()?)));
                fields.collect::<Result<_, String>>().map(Self::Object)
            }
            Value::Array(_) => Err(format!("lists are not supported: {value}")),
            Value::String(text) if text.contains("{%") => {
                parse(&text).ok_or_else(|| format!("unsupported JSONata: {text}"))
            }
            literal => Ok(Self::Literal(literal)),
        }
    }
}

fn parse(text: &str) -> Option<Expression> {
    let source = text.strip_prefix("{%")?.strip_suffix("%}")?.trim();
    let Some((path, quoted)) = source.split_once(" = ") else {
        return parse_path(source).map(Expression::Path);
    };
    let text = quoted.strip_prefix('\'')?.strip_suffix('\'').filter(|text| !text.contains('\''))?;
    Some(Expression::Equals(parse_path(path)?, text.into()))
}

fn parse_path(source: &str) -> Option<Path> {
    let is_rooted = ROOTS.iter().any(|root| source == *root || source.starts_with(&format!("{root}.")));
    let fields = source.strip_prefix("$states")?;
    let is_plain = fields.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    (is_rooted && is_plain).then(|| Path(fields.replace('.', "/")))
}
