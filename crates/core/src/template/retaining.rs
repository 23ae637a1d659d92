//! Edits a stack's template so that it retains some resources, and otherwise means the same.

use std::collections::BTreeMap;

use super::{
    Deployment, GET_STACK_OUTPUT, Template, TemplateError, TemplateOutline, effects_of_update, is_list_type,
    node::{Node, as_flag},
    parse,
    resource_types::NESTED_STACK,
};
use crate::{
    model::{AccountRegion, Overrides, Resource, Stack, TemplateBody, Values, is_mask},
    text::{
        list,
        question_marks::{is_same, may_be_altered},
    },
};

/// What to send in a change set.
#[derive(Debug)]
pub struct RetainingEdit {
    /// Compact JSON.
    pub body: String,
    pub parameters: Overrides,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotRetain {
    #[error("a macro or a module makes some of the stack's resources")]
    Macro,
    #[error("{0} is a nested stack, and any update deploys whatever is at its URL now")]
    NestedStack(String),
    #[error("the template has {0} bytes as compact JSON, and a request takes 51,200")]
    TooLarge(usize),
    #[error(
        "AWS may have put a ? for a character beyond ASCII in the template's {0}, and the set's template lacks that text"
    )]
    AlteredText(String),
    #[error(
        "any update may replace or shrink {0}, since a dynamic reference or another stack's output is read afresh"
    )]
    ReadAfresh(String),
    #[error(transparent)]
    Unreadable(#[from] TemplateError),
}

pub struct StackToEdit<'a> {
    pub at: &'a AccountRegion,
    pub stack: &'a Stack,
    pub template: &'a TemplateOutline,
    pub resources: &'a [Resource],
    /// It may have the characters that AWS has replaced in the stack's.
    pub template_of_set: &'a TemplateBody,
}

impl StackToEdit<'_> {
    pub fn retaining(&self, to_retain: &[&Resource]) -> Result<RetainingEdit, CannotRetain> {
        let template = self.template.parsed();
        if template.may_be_rewritten() || self.resources.iter().any(|it| template.declaration(it).is_none()) {
            return Err(CannotRetain::Macro);
        }
        if let Some(nested) = self.resources.iter().find(|it| it.type_name == NESTED_STACK) {
            return Err(CannotRetain::NestedStack(nested.logical_id.clone()));
        }
        let mut root = parse::typed_tree(&self.template.text())?;
        if may_be_altered(&self.template.text()) {
            let of_set = parse::typed_tree(&self.template_of_set.text()).unwrap_or(Node::Null);
            for (name, section) in root.entries_mut().into_iter().flatten() {
                let reaches_resources = ["Conditions", "Mappings", "Resources"].contains(&name.as_str());
                if !restore_text(section, &of_set[name]) && reaches_resources {
                    return Err(CannotRetain::AlteredText(name.clone()));
                }
            }
        }
        for resource in to_retain {
            if let Some(body) = entries_at(&mut root, ["Resources", &resource.logical_id]) {
                body.insert("DeletionPolicy".into(), Node::Text("Retain".into()));
            }
        }
        let mut parameters = Overrides::new();
        for (key, value) in &self.stack.parameters {
            let Some(declaration) = entries_at(&mut root, ["Parameters", key]) else { continue };
            let resolved = self.stack.resolved_values.get(key).filter(|it| !is_mask(it));
            match resolved {
                Some(_) => make_plain(declaration),
                None => spell_booleans_like(value, declaration),
            }
            parameters.insert(key.clone(), resolved.cloned());
        }
        let body = serde_json::to_string(&root).expect("its keys are text");
        if body.len() > TemplateBody::LONGEST_IN_A_REQUEST {
            return Err(CannotRetain::TooLarge(body.len()));
        }
        self.rule_out_fresh_reads(&body)?;
        Ok(RetainingEdit { body, parameters })
    }

    /// It is not certain that a change set shows what these will resolve to.
    fn rule_out_fresh_reads(&self, body: &str) -> Result<(), CannotRetain> {
        if !body.contains("{{resolve:ssm") && !body.contains(GET_STACK_OUTPUT) {
            return Ok(());
        }
        let values: Values =
            self.stack.parameters.clone().into_iter().chain(self.stack.resolved_values.clone()).collect();
        let edited =
            Deployment { template: &Template::parse(body)?.assuming_hidden_values_stay(), values: &values };
        let effects = effects_of_update(self.at, edited, self.resources, edited);
        match Vec::from_iter(effects.iter().filter(|it| it.loses_data()).map(|it| &it.resource)) {
            at_risk if at_risk.is_empty() => Ok(()),
            at_risk => Err(CannotRetain::ReadAfresh(list(at_risk))),
        }
    }
}

fn entries_at<'n>(root: &'n mut Node, path: [&str; 2]) -> Option<&'n mut BTreeMap<String, Node>> {
    path.into_iter().try_fold(root, |node, key| node.entries_mut()?.get_mut(key))?.entries_mut()
}

/// Takes each text with a `?` from the same place in `source`. False if that lacks one of them.
fn restore_text(node: &mut Node, source: &Node) -> bool {
    match node {
        Node::Text(text) if may_be_altered(text) => {
            source.text().filter(|real| is_same(text, real)).map(|real| *text = real.into()).is_some()
        }
        Node::List(items) => {
            let sources = source.items().iter().chain(std::iter::repeat(&Node::Null));
            items
                .iter_mut()
                .zip(sources)
                .filter_map(|(item, source)| (!restore_text(item, source)).then_some(()))
                .count()
                == 0
        }
        Node::Map(entries) => {
            let mut is_whole = true;
            for (key, mut value) in std::mem::take(entries) {
                let real = source.entries().map(|(real, _)| real).find(|real| is_same(&key, real));
                is_whole &= restore_text(&mut value, &source[real.unwrap_or(&key)])
                    && (real.is_some() || !may_be_altered(&key));
                entries.insert(real.filter(|_| may_be_altered(&key)).map_or(key, String::from), value);
            }
            is_whole
        }
        Node::Null | Node::Text(_) | Node::Literal(_) => true,
    }
}

/// CloudFormation would fetch a Parameter Store value afresh. The default and the constraints were those of its key.
fn make_plain(declaration: &mut BTreeMap<String, Node>) {
    let declared = declaration.get("Type").and_then(Node::text).unwrap_or_default();
    let is_list =
        declared.split_once('<').and_then(|(_, inner)| inner.strip_suffix('>')).is_some_and(is_list_type);
    declaration.retain(|key, _| ["Description", "NoEcho"].contains(&key.as_str()));
    declaration
        .insert("Type".into(), Node::Text(if is_list { "CommaDelimitedList" } else { "String" }.into()));
}

/// The stack's `value` shows whether CloudFormation read an unquoted `Yes` among the allowed ones as `true`.
fn spell_booleans_like(value: &str, declaration: &mut BTreeMap<String, Node>) {
    let allowed = declaration.get("AllowedValues").map_or(&[][..], Node::items);
    if as_flag(value).is_none() || allowed.is_empty() || allowed.iter().any(|it| it.text() == Some(value)) {
        return;
    }
    let respelled =
        |node: &Node| node.text().and_then(as_flag).map_or(node.clone(), |flag| Node::Text(flag.to_string()));
    declaration.insert("AllowedValues".into(), Node::List(allowed.iter().map(respelled).collect()));
    declaration.entry("Default".into()).and_modify(|default| *default = respelled(default));
}
