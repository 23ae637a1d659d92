//! What CloudFormation refuses in a template before it changes any resource.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Deployment, Template, TemplateError,
    evaluate::Evaluator,
    node::Node,
    parse,
    uses::{self, Use},
    value::Value,
};
use crate::{
    model::{AccountRegion, TemplateBody},
    text::{
        clip,
        yaml::{self, Position},
    },
};

const LONGEST_PROBLEM: usize = 400;
const SECTIONS: &str = "AWSTemplateFormatVersion Conditions Description Hooks Mappings Metadata Outputs Parameters Resources Rules";
const ATTRIBUTES: &str = "Condition CreationPolicy DeletionPolicy DependsOn Description Metadata Properties Type UpdatePolicy \
    UpdateReplacePolicy Version";
const POLICIES: [&str; 4] = ["Delete", "Retain", "RetainExceptOnCreate", "Snapshot"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct InvalidTemplate {
    pub line: usize,
    pub column: usize,
    pub problem: String,
}

impl Template {
    /// For a template that AWS has not accepted yet.
    pub fn validate(body: &str) -> Result<Template, InvalidTemplate> {
        let invalid = |path: &[&str], problem: String| {
            let Position { line, column } = position(body, path).unwrap_or(Position::START);
            InvalidTemplate { line, column, problem }
        };
        let refused = |error| match error {
            TemplateError::Syntax { line, column } => {
                InvalidTemplate { line, column, problem: "the template is neither JSON nor YAML".into() }
            }
            other => invalid(&[], other.to_string()),
        };
        if body.len() > TemplateBody::LONGEST {
            return Err(invalid(&[], "the template is larger than CloudFormation's limit of 1 MB".into()));
        }
        let (root, _) = parse::tree(body).map_err(refused)?;
        let is_untyped =
            |(id, body): &(&str, &Node)| !id.starts_with("Fn::") && body["Type"].text().is_none();
        for section in ["Parameters", "Resources"] {
            if let Some((id, _)) = root[section].entries().find(is_untyped) {
                return Err(invalid(&[section, id], format!("{} has no Type", clip(id, LONGEST_PROBLEM))));
            }
        }
        let template = Template::parse(body).map_err(refused)?;
        if root["Resources"].entries().next().is_none() {
            return Err(invalid(&["Resources"], "the template has no resource".into()));
        }
        match template.faults().into_iter().next().filter(|_| !template.has_transform()) {
            Some((path, problem)) => Err(invalid(&path, clip(&problem, LONGEST_PROBLEM))),
            None => Ok(template.clone()),
        }
    }

    /// Each with the keys that lead to it.
    fn faults(&self) -> Vec<(Vec<&str>, String)> {
        let mut faults = Vec::new();
        for (section, entries) in self.root.entries() {
            if !SECTIONS.split(' ').any(|it| it == section) {
                faults.push((vec![section], format!("a template has no section {section}")));
            }
            for (id, body) in
                entries.entries().filter(|_| ["Conditions", "Outputs", "Resources"].contains(&section))
            {
                let undeclared = self.undeclared_name_in(body);
                let problem = undeclared
                    .map(|name| format!("{id} refers to {name}, which the template does not declare"));
                faults.extend(problem.map(|problem| (vec![section, id], problem)));
            }
        }
        for (id, _, body) in self.declared() {
            for (key, value) in body.entries() {
                let is_bad_policy = ["DeletionPolicy", "UpdateReplacePolicy"].contains(&key)
                    && value.text().is_some_and(|it| !POLICIES.contains(&it));
                let problem = match ATTRIBUTES.split_whitespace().any(|it| it == key) {
                    true => is_bad_policy
                        .then(|| format!("the {key} of {id} is not one of {}", POLICIES.join(", "))),
                    false => Some(format!("{id} has the key {key}, which a resource cannot have")),
                };
                faults.extend(problem.map(|problem| (vec!["Resources", id, key], problem)));
            }
        }
        let in_circle = self.first_in_a_circle();
        faults.extend(in_circle.map(|id| {
            (vec!["Resources", id], format!("{id} waits for resources that depend on each other"))
        }));
        faults
    }

    fn undeclared_name_in<'n>(&self, body: &'n Node) -> Option<&'n str> {
        let is_declared = |name: &&str| {
            name.starts_with("AWS::")
                || self.parameters.contains_key(*name)
                || *self.resource(name) != Node::Null
        };
        let chosen_by = body.calls_of("Fn::If").into_iter().filter_map(|it| it.items().first());
        let mut conditions = chosen_by.chain([&body["Condition"]]).filter_map(Node::text);
        needed_by(body)
            .find(|name| !is_declared(name))
            .or(conditions.find(|name| !self.root["Conditions"].has_key(name)))
    }

    /// What is left once each resource has been taken out after all that it needs. A reference in an `Fn::If` may not count.
    fn first_in_a_circle(&self) -> Option<&str> {
        let plain = self
            .declared()
            .filter(|(.., body)| body.calls_of("Fn::If").is_empty() && !body.has_key("Condition"));
        let mut left = BTreeMap::from_iter(plain.map(|(id, _, body)| (id, Vec::from_iter(needed_by(body)))));
        while let Some((&free, _)) =
            left.iter().find(|(_, needs)| needs.iter().all(|it| !left.contains_key(it)))
        {
            left.remove(free);
        }
        left.into_keys().next()
    }
}

impl Deployment<'_> {
    /// What fails only with some accounts, regions or values, as sentences.
    pub fn faults_at(self, at: &AccountRegion) -> BTreeSet<String> {
        let (root, mut faults) = (&self.template.root, BTreeSet::new());
        if self.template.has_transform() {
            return faults;
        }
        let mut evaluator = Evaluator::new(at, self);
        for (id, body) in root["Resources"].entries().chain(root["Outputs"].entries()) {
            if evaluator.condition_of(body).flag() != Some(true) {
                continue;
            }
            let value =
                Value::List(vec![evaluator.value(&body["Properties"]), evaluator.value(&body["Value"])]);
            for mapping in std::mem::take(&mut evaluator.mappings_that_lack_a_key) {
                faults.insert(format!("{id} looks up a key that the mapping {mapping} lacks."));
            }
            value.walk(&mut |part| {
                if let Value::Attribute { logical_id, .. } = part
                    && evaluator.condition_of(self.template.resource(logical_id)).flag() == Some(false)
                {
                    faults.insert(format!("{id} refers to {logical_id}, whose Condition is false."));
                }
            });
        }
        for (name, rule) in root["Rules"].entries() {
            let applies = !rule.has_key("RuleCondition")
                || evaluator.truth(&rule["RuleCondition"]).flag() == Some(true);
            if applies
                && rule["Assertions"]
                    .items()
                    .iter()
                    .any(|it| evaluator.truth(&it["Assert"]).flag() == Some(false))
            {
                faults.insert(format!("The values break the template's rule {name}."));
            }
        }
        faults
    }
}

fn needed_by(body: &Node) -> impl Iterator<Item = &str> {
    let referred = uses::of(body).into_iter().map(|(Use::Ref(name) | Use::Attribute(name, _))| name);
    referred.chain(body["DependsOn"].items().iter().chain([&body["DependsOn"]]).filter_map(Node::text))
}

/// Of the last key in `path`.
fn position(body: &str, path: &[&str]) -> Option<Position> {
    let mut node = yaml::documents(body, parse::RULES).ok()?.pop()?.root;
    let mut at = None;
    for step in path {
        let yaml::Value::Map(pairs) = &*node.value else { break };
        let (key, value) = pairs.iter().rfind(|(key, _)| key.text() == Some(step))?.clone();
        (at, node) = (Some(key.at), value);
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_template_gets_its_line_and_column() {
        let topic = "Resources:\n  Topic:\n    Type: AWS::SNS::Topic\n";
        for (body, message) in [
            ("Resources:\n  A: b: c\n".into(), "line 2, column 7: the template is neither JSON nor YAML"),
            ("{\"Resources\": {\n\t\"A\": {}}}".into(), "line 2, column 2: A has no Type"),
            (format!("{topic}Parameters: {{Level: {{}}}}"), "line 4, column 14: Level has no Type"),
            ("Description: x\nResources: {}".into(), "line 2, column 1: the template has no resource"),
            (format!("{topic}    Propertes: {{}}"), "line 4, column 5: Topic has the key Propertes"),
            (
                format!("{topic}    DeletionPolicy: retain"),
                "line 4, column 5: the DeletionPolicy of Topic is not one of",
            ),
            (
                format!("{topic}    DependsOn: Topic"),
                "line 2, column 3: Topic waits for resources that depend on each other",
            ),
            (
                format!("{topic}    Properties: !If [Prod, {{}}, {{}}]"),
                "line 2, column 3: Topic refers to Prod",
            ),
            (format!("{topic}Output: {{}}"), "line 4, column 1: a template has no section Output"),
            ("".into(), "line 1, column 1: the template has no Resources section"),
            (format!("{topic}    Condition: Prod"), "line 2, column 3: Topic refers to Prod, which"),
            (format!("{topic}    DependsOn: [Key]"), "line 2, column 3: Topic refers to Key, which"),
            (
                format!("{topic}Outputs:\n  Arn: {{Value: !Sub '${{Key.Arn}}'}}"),
                "line 5, column 3: Arn refers to Key",
            ),
        ] {
            let error = Template::validate(&body).unwrap_err().to_string();
            assert!(error.starts_with(message), "{body}: {error}");
        }
        assert!(Template::validate(&format!("Transform: Mine\n{topic}    DependsOn: Made")).is_ok());
    }
}
