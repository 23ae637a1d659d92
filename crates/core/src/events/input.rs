//! The input of the two state machines. Anything doubtful is refused: a mistyped `dryRun` must not run
//! for real, and an empty list must not mean everything.

use std::{collections::BTreeSet, fmt::Display, str::FromStr};

use serde_json::{Map, Value};
use strum::IntoEnumIterator;

use crate::{
    model::{AccountId, Depth, Kind, NamePattern, PlanId, Region, SetName, TriggerId},
    text::clip,
};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct BadInput {
    pub key: String,
    pub problem: String,
}

impl BadInput {
    pub fn new(key: &str, problem: impl Display) -> Self {
        Self { key: clip(key, 80), problem: clip(&problem.to_string(), 500) }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filters {
    pub stack_sets: Option<BTreeSet<SetName>>,
    /// Plain stacks. With `stack_sets` they make one filter.
    pub stacks: Option<BTreeSet<NamePattern>>,
    pub accounts: Option<BTreeSet<AccountId>>,
    /// Paths or ids.
    pub ous: Option<BTreeSet<String>>,
    pub regions: Option<BTreeSet<Region>>,
}

impl Filters {
    /// A plain stack's faults are mostly among its resources.
    pub fn default_depth(&self) -> Depth {
        if self.stacks.is_some() { Depth::Drift } else { Depth::Instances }
    }
}

#[derive(Debug, PartialEq)]
pub struct ReconcileInput {
    pub filters: Filters,
    pub depth: Option<Depth>,
    pub dry_run: bool,
    pub trigger: Option<TriggerId>,
}

/// Which of a plan's actions are approved. Sets and stacks make one filter.
#[derive(Debug, Default, PartialEq, serde::Serialize)]
pub struct PlanFilters {
    pub accounts: Option<BTreeSet<AccountId>>,
    pub stack_sets: Option<BTreeSet<SetName>>,
    pub stacks: Option<BTreeSet<NamePattern>>,
    pub kinds: Option<BTreeSet<Kind>>,
}

pub const LONGEST_REASON: usize = 1_000;

pub fn approval_reason(text: &str) -> Result<String, String> {
    match text.trim().chars().count() {
        0 => Err("it is blank; leave it out, or say why".into()),
        1..=LONGEST_REASON => Ok(text.trim().into()),
        _ => Err(format!("it is longer than {LONGEST_REASON} characters; shorten it")),
    }
}

pub fn finding_kind(text: &str) -> Result<Kind, String> {
    let kinds: Vec<_> = Kind::iter().map(|kind| kind.to_string()).collect();
    let refusal = || {
        format!(
            "{text:?} is no kind of finding.{} The kinds are {}",
            suggestion(text, &kinds),
            kinds.join(", ")
        )
    };
    text.parse().map_err(|_| refusal())
}

#[derive(Debug, PartialEq)]
pub struct ApproveInput {
    pub plan: PlanId,
    pub filters: PlanFilters,
    pub approver: Option<String>,
    pub reason: Option<String>,
    pub reject: bool,
    pub keep_data: bool,
    /// Whatever the windows and freezes say.
    pub now: bool,
}

impl ReconcileInput {
    pub fn read(input: &Value) -> Result<Self, BadInput> {
        let fields = Fields::of(
            input,
            &["stack_sets", "stacks", "accounts", "ous", "regions", "depth", "dry_run", "trigger"],
        )?;
        let depth =
            |text: &str| text.parse().map_err(|_| format!("{text:?} is not instances, stacks or drift"));
        let input = Self {
            filters: Filters {
                stack_sets: fields.list("stack_sets", SetName::from_str)?,
                stacks: fields.list("stacks", NamePattern::from_str)?,
                accounts: fields.list("accounts", AccountId::from_typed)?,
                ous: fields.list("ous", String::from_str)?,
                regions: fields.list("regions", Region::from_str)?,
            },
            depth: fields.one("depth", depth)?,
            dry_run: fields.flag("dry_run")?,
            trigger: fields.one("trigger", TriggerId::from_str)?,
        };
        if input.trigger.is_some()
            && (input.filters != Filters::default() || input.depth.is_some() || input.dry_run)
        {
            return Err(BadInput::new("trigger", "a trigger brings its own scope, so it takes no other key"));
        }
        Ok(input)
    }
}

impl ApproveInput {
    pub fn read(input: &Value) -> Result<Self, BadInput> {
        let fields = Fields::of(
            input,
            &[
                "plan",
                "accounts",
                "stack_sets",
                "stacks",
                "kinds",
                "approver",
                "reason",
                "reject",
                "keep_data",
                "now",
            ],
        )?;
        let plan = fields.one("plan", PlanId::from_str)?;
        let input = Self {
            plan: plan.ok_or_else(|| {
                BadInput::new("plan", "it is required; the message that asks for approval gives it")
            })?,
            filters: PlanFilters {
                accounts: fields.list("accounts", AccountId::from_typed)?,
                stack_sets: fields.list("stack_sets", SetName::from_str)?,
                stacks: fields.list("stacks", NamePattern::from_str)?,
                kinds: fields.list("kinds", finding_kind)?,
            },
            reason: fields.one("reason", approval_reason)?,
            approver: fields.one("approver", |text| String::from_str(&clip(text, 200)))?,
            reject: fields.flag("reject")?,
            keep_data: fields.flag("keep_data")?,
            now: fields.flag("now")?,
        };
        if input.now && input.reject {
            return Err(BadInput::new("now", "it approves repairs, so it cannot go with reject"));
        }
        if input.now && input.reason.is_none() {
            return Err(BadInput::new(
                "now",
                "it overrides the policy's windows and freezes, so it needs a reason",
            ));
        }
        if input.reject && input.keep_data {
            return Err(BadInput::new("keep_data", "it approves removals, so it cannot go with reject"));
        }
        let filter =
            ["accounts", "stack_sets", "stacks", "kinds"].into_iter().find(|key| fields.0.contains_key(*key));
        if let Some(key) = filter.filter(|_| input.reject) {
            return Err(BadInput::new(
                key,
                "a plan is rejected whole; approve the part that may go ahead instead",
            ));
        }
        Ok(input)
    }
}

struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    fn of(input: &'a Value, known: &[&str]) -> Result<Self, BadInput> {
        let fields = input
            .as_object()
            .ok_or_else(|| BadInput::new("input", "it must be a JSON object, such as {}"))?;
        match fields.keys().find(|key| *key != "Comment" && !known.contains(&key.as_str())) {
            Some(key) => Err(BadInput::new(
                key,
                format!("unknown key.{} The keys are {}", suggestion(key, known), known.join(", ")),
            )),
            None => Ok(Self(fields)),
        }
    }

    fn flag(&self, key: &str) -> Result<bool, BadInput> {
        self.0
            .get(key)
            .map_or(Some(false), Value::as_bool)
            .ok_or_else(|| BadInput::new(key, "it must be true or false, without quotes"))
    }

    fn one<T, E: Display>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, BadInput> {
        self.0.get(key).map(|value| parse_value(key, value, &parse)).transpose()
    }

    fn list<T: Ord, E: Display>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<BTreeSet<T>>, BadInput> {
        match self.0.get(key) {
            Some(Value::Array(items)) if items.is_empty() => {
                Err(BadInput::new(key, "the list is empty; leave the key out to mean all"))
            }
            Some(Value::Array(items)) => items
                .iter()
                .enumerate()
                .map(|(at, item)| parse_value(&format!("{key}[{at}]"), item, &parse))
                .collect::<Result<_, _>>()
                .map(Some),
            _ => Ok(self.one(key, parse)?.map(|item| BTreeSet::from([item]))),
        }
    }
}

fn parse_value<T, E: Display>(
    key: &str,
    value: &Value,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<T, BadInput> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return Err(BadInput::new(key, "it must be a string")),
    };
    parse(&text).map_err(|problem| BadInput::new(key, problem))
}

pub(crate) fn suggestion(typed: &str, known: &[impl AsRef<str>]) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
    let best = known.iter().map(AsRef::as_ref).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.filter(|name| likeness(name) > 0.8).map_or(String::new(), |name| format!(" Did you mean {name:?}?"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_consoles_default_input_reconciles_everything() {
        let input = ReconcileInput::read(&json!({"Comment": "Insert your JSON here"})).unwrap();
        assert_eq!(
            input,
            ReconcileInput { filters: Filters::default(), depth: None, dry_run: false, trigger: None }
        );
    }

    #[test]
    fn doubtful_input_is_refused_with_its_place() {
        for (input, start) in [
            (json!({"dryRun": true}), "dryRun: unknown key. Did you mean \"dry_run\"?"),
            (json!({"dry_run": "true"}), "dry_run: it must be true or false"),
            (json!({"dry_run": null}), "dry_run: it must be true or false"),
            (json!({"accounts": []}), "accounts: the list is empty"),
            (json!({"accounts": null}), "accounts: it must be a string"),
            (
                json!({"accounts": ["222222222222", 12345678910_u64]}),
                "accounts[1]: \"12345678910\" is not an account id",
            ),
            (json!({"depth": "deep"}), "depth: \"deep\" is not"),
            (json!({"trigger": "sweep-stacks", "dry_run": true}), "trigger: a trigger brings its own scope"),
            (json!([]), "input: it must be a JSON object"),
        ] {
            let message = ReconcileInput::read(&input).unwrap_err().to_string();
            assert!(message.starts_with(start), "{input}: {message}");
        }
    }
}
