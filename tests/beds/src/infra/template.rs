//! Reads a template of `infra/` as JSON.

use std::path::{Path, PathBuf};

use saphyr::{LoadableYamlNode, ScalarOwned, YamlOwned};
use serde_json::{Value, json};

pub fn repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the beds are two folders below the root")
}

/// A template with its short-form functions spelled out, as in `{"Fn::GetAtt": "Queue.Arn"}`.
#[derive(Debug, Clone)]
pub struct Template(pub Value);

impl Template {
    pub fn hub() -> Self {
        Self::read("template.yaml")
    }

    pub fn member() -> Self {
        Self::read("member.yaml")
    }

    pub fn management() -> Self {
        Self::read("management.yaml")
    }

    /// Resolves a path as a template means it.
    pub fn path(relative: &str) -> PathBuf {
        repository_root().join("infra").join(relative)
    }

    pub fn text(relative: &str) -> String {
        let path = Self::path(relative);
        std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    fn read(file: &str) -> Self {
        let documents = YamlOwned::load_from_str(&Self::text(file));
        Self(to_json(&documents.unwrap_or_else(|error| panic!("infra/{file}: {error}"))[0]))
    }

    pub fn resources_of_type(&self, kind: &str) -> impl Iterator<Item = (&str, &Value)> {
        let resources = self.0["Resources"].as_object().expect("a template has resources");
        resources.iter().filter(move |(_, r)| r["Type"] == kind).map(|(id, r)| (id.as_str(), r))
    }

    /// The property at `path`, such as `RedrivePolicy/maxReceiveCount`.
    pub fn property(&self, resource: &str, path: &str) -> &Value {
        let value = self.0.pointer(&format!("/Resources/{resource}/Properties/{path}"));
        value.unwrap_or_else(|| panic!("the template has no {resource} with {path}"))
    }

    /// Of a parameter that is a number.
    pub fn default_of(&self, parameter: &str) -> u64 {
        self.0["Parameters"][parameter]["Default"].as_u64().expect("a default")
    }

    pub fn number(&self, resource: &str, path: &str) -> u64 {
        self.property(resource, path).as_u64().unwrap_or_else(|| panic!("{resource} {path} is not a number"))
    }
}

fn to_json(node: &YamlOwned) -> Value {
    match node {
        YamlOwned::Value(ScalarOwned::Null) => Value::Null,
        YamlOwned::Value(ScalarOwned::Boolean(value)) => json!(value),
        YamlOwned::Value(ScalarOwned::Integer(value)) => json!(value),
        YamlOwned::Value(ScalarOwned::String(value)) => json!(value),
        YamlOwned::Sequence(items) => items.iter().map(to_json).collect(),
        YamlOwned::Mapping(entries) => entries
            .iter()
            .map(|(key, value)| (key.as_str().expect("keys are text"), to_json(value)))
            .collect(),
        YamlOwned::Tagged(tag, argument) => match tag.suffix.as_str() {
            name @ ("Ref" | "Condition") => json!({ name: to_json(argument) }),
            name => json!({ format!("Fn::{name}"): to_json(argument) }),
        },
        other => panic!("the beds cannot read this YAML: {other:?}"),
    }
}
