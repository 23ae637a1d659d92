//! What CloudFormation refuses in a template before it looks at any stack.

use super::{
    Template, TemplateError,
    node::Node,
    parse,
    transforms::is_expanded,
    uses::{self, Use},
};
use crate::{
    model::TemplateBody,
    text::{
        clip,
        yaml::{self, Position, Value},
    },
};

const LONGEST_NAME: usize = 255;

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
                return Err(invalid(&[section, id], format!("{} has no Type", clip(id, LONGEST_NAME))));
            }
        }
        let template = Template::parse(body).map_err(refused)?;
        if root["Resources"].entries().next().is_none() {
            return Err(invalid(&["Resources"], "the template has no resource".into()));
        }
        for section in ["Conditions", "Resources", "Outputs"] {
            for (id, body) in root[section].entries() {
                if let Some(name) = template.undeclared_name_in(body) {
                    let [id_shown, name] = [id, name].map(|it| clip(it, LONGEST_NAME));
                    let problem = format!("{id_shown} refers to {name}, which the template does not declare");
                    return Err(invalid(&[section, id], problem));
                }
            }
        }
        Ok(template)
    }

    fn undeclared_name_in<'n>(&self, body: &'n Node) -> Option<&'n str> {
        let is_transformed = self.root.has_key("Transform")
            || !self.root.calls_of("Fn::Transform").is_empty()
            || self.may_hide_resources()
            || self.declared().any(|(_, type_name, _)| is_expanded(type_name));
        let is_declared = |name: &&str| {
            name.starts_with("AWS::")
                || self.parameters.contains_key(*name)
                || *self.resource(name) != Node::Null
        };
        let referred = uses::of(body).into_iter().map(|(Use::Ref(name) | Use::Attribute(name, _))| name);
        let awaited = body["DependsOn"].items().iter().chain([&body["DependsOn"]]).filter_map(Node::text);
        let condition = body["Condition"].text().filter(|name| !self.root["Conditions"].has_key(name));
        referred.chain(awaited).find(|name| !is_declared(name)).or(condition).filter(|_| !is_transformed)
    }
}

/// Of the last key in `path`.
fn position(body: &str, path: &[&str]) -> Option<Position> {
    let mut node = yaml::documents(body, parse::RULES).ok()?.pop()?.root;
    let mut at = None;
    for step in path {
        let Value::Map(pairs) = &*node.value else { break };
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
