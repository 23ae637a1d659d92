//! Macros and modules, which make a stack differ from what its template shows.

use super::{Template, node::Node};

/// AWS's own transforms, which add resources and leave the meaning of plainly declared ones alone.
const ADDING_ONLY: [&str; 4] = [
    "AWS::LanguageExtensions",
    "AWS::SecretsManager-2020-07-23",
    "AWS::SecretsManager-2024-09-16",
    "AWS::Serverless-2016-10-31",
];

/// The map that holds this key is rewritten before it is deployed.
pub(super) fn is_rewritten_key(key: &str) -> bool {
    key == "Fn::Transform" || key.starts_with("Fn::ForEach")
}

/// A resource of this type turns into others, and is not in the stack as it is declared.
pub(super) fn is_expanded(type_name: &str) -> bool {
    type_name.ends_with("::MODULE") || type_name.starts_with("AWS::Serverless::")
}

impl Template {
    /// A macro may have changed any resource.
    pub(super) fn may_be_rewritten(&self) -> bool {
        let adds_only = |name: &Node| name.text().is_some_and(|name| ADDING_ONLY.contains(&name));
        let has_macro = match &self.root["Transform"] {
            Node::Null => false,
            Node::List(names) => !names.iter().all(adds_only),
            name => !adds_only(name),
        };
        let scopes = [&self.root, &self.root["Resources"], &self.root["Parameters"]];
        has_macro || scopes.iter().any(|scope| scope.has_key("Fn::Transform"))
    }

    /// Or a module: anything that is expanded before it is deployed.
    pub fn has_transform(&self) -> bool {
        self.root.has_key("Transform")
            || self.may_hide_resources()
            || self.declared().any(|(_, type_name, _)| is_expanded(type_name))
            || !self.root.calls_of("Fn::Transform").is_empty()
    }

    /// The stack may have resources that no declared one stands for.
    pub fn may_hide_resources(&self) -> bool {
        self.may_be_rewritten() || self.root["Resources"].entries().any(|(id, _)| is_rewritten_key(id))
    }
}
