//! The subset of the Amazon States Language that the runner accepts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use strum::IntoEnumIterator;

use super::expression::Expression;
use crate::infra::Template;
use crate::{Function, Machine};

#[derive(Debug)]
pub struct Definition(pub(super) Flow);

impl Definition {
    /// The definition that the hub template gives this machine, with its substitutions made.
    pub fn shipped(hub: &Template, machine: Machine) -> Self {
        let resource = format!("{machine:?}");
        let mut text = Template::text(hub.property(&resource, "DefinitionUri").as_str().expect("a path"));
        for (name, value) in hub.property(&resource, "DefinitionSubstitutions").as_object().expect("a map") {
            let function =
                Function::iter().find(|f| value["Fn::GetAtt"] == format!("{}.Arn", f.logical_id()));
            let value = function.map(|f| format!("function-{f}")).or_else(|| value.as_str().map(Into::into));
            text = text.replace(&format!("${{{name}}}"), &value.expect("a function's ARN or plain text"));
        }
        Self::parse(&text).unwrap_or_else(|error| panic!("the fast bed cannot run {machine}: {error}"))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains("${") {
            return Err("a placeholder has no substitution".into());
        }
        let flow: Flow = serde_json::from_str(text).map_err(|error| error.to_string())?;
        match flow.query_language {
            Some(QueryLanguage::JSONata) => Ok(Self(flow)),
            None => Err("QueryLanguage must be JSONata".into()),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Flow {
    pub start_at: String,
    pub states: BTreeMap<String, State>,
    query_language: Option<QueryLanguage>,
    #[serde(rename = "Comment")]
    _comment: Option<IgnoredAny>,
    pub processor_config: Option<Processor>,
}

#[derive(Debug, Deserialize)]
enum QueryLanguage {
    JSONata,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "Mode", deny_unknown_fields)]
pub(super) enum Processor {
    #[serde(rename = "INLINE")]
    Inline {},
    #[serde(rename = "DISTRIBUTED")]
    Distributed {
        #[serde(rename = "ExecutionType")]
        _execution_type: ExecutionType,
    },
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum ExecutionType {
    Standard,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "Type", rename_all_fields = "PascalCase", deny_unknown_fields)]
pub(super) enum State {
    Task {
        resource: Resource,
        arguments: Expression,
        #[serde(default)]
        retry: Vec<Retrier>,
        #[serde(default)]
        catch: Vec<Catcher>,
        next: String,
    },
    Choice {
        choices: Vec<Choice>,
        default: String,
    },
    Wait {
        seconds: Expression,
        next: String,
    },
    Pass {
        output: Expression,
        next: String,
    },
    Map {
        /// By default the state's input.
        items: Option<Expression>,
        #[serde(rename = "Label")]
        _label: Option<String>,
        max_concurrency: std::num::NonZeroUsize,
        item_processor: Flow,
        #[serde(default)]
        catch: Vec<Catcher>,
        next: String,
    },
    Succeed {},
    Fail {
        error: Expression,
        cause: Expression,
    },
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Resource(pub Function);

impl TryFrom<String> for Resource {
    type Error = String;

    fn try_from(arn: String) -> Result<Self, String> {
        Function::from_arn(&arn).map(Self).ok_or_else(|| format!("{arn} is not one of the functions"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Choice {
    pub condition: Expression,
    pub next: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Retrier {
    pub error_equals: ErrorNames,
    interval_seconds: Option<f64>,
    backoff_rate: Option<f64>,
    max_delay_seconds: Option<f64>,
    max_attempts: Option<i32>,
}

impl Retrier {
    /// `None` once the attempts are used up.
    pub fn delay(&self, earlier_retries: i32) -> Option<Duration> {
        let seconds =
            self.interval_seconds.unwrap_or(1.0) * self.backoff_rate.unwrap_or(2.0).powi(earlier_retries);
        (earlier_retries < self.max_attempts.unwrap_or(3))
            .then(|| Duration::from_secs_f64(seconds.min(self.max_delay_seconds.unwrap_or(f64::MAX))))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Catcher {
    pub error_equals: ErrorNames,
    pub next: String,
}

pub(super) const RUNTIME_ERROR: &str = "States.Runtime";
pub(super) const DATA_LIMIT_ERROR: &str = "States.DataLimitExceeded";

#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct ErrorNames(Vec<String>);

impl ErrorNames {
    pub fn include(&self, error: &str) -> bool {
        let is_terminal = [RUNTIME_ERROR, DATA_LIMIT_ERROR].contains(&error);
        self.0.iter().any(|name| name == error || (name == "States.ALL" && !is_terminal))
    }
}

impl TryFrom<Vec<String>> for ErrorNames {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        match names.iter().find(|name| name.starts_with("States.") && *name != "States.ALL") {
            Some(name) => Err(format!("the error name {name} is not supported")),
            None => Ok(Self(names)),
        }
    }
}
