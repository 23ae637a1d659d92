//! Evaluates Conditions, Mappings, parameters and intrinsic functions for one stack.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Deployment, functions,
    node::Node,
    numbers, pseudo_parameters,
    transforms::is_rewritten_key,
    uses::{Piece, Substitution},
    value::{IF, REF, Value},
};
use crate::model::AccountRegion;

/// Bounds on time, memory and stack. Past them everything is `Unseen`, which errs towards a hold.
const MAX_STEPS: usize = 250_000;
const MAX_DEPTH: usize = 128;
const BYTES_PER_STEP: usize = 32;

/// Their results follow from their arguments. An export cannot change while it is imported.
const UNEVALUATED: [&str; 6] =
    ["Fn::Base64", "Fn::Cidr", "Fn::GetAZs", "Fn::ImportValue", "Fn::Length", "Fn::ToJsonString"];

pub(super) struct Evaluator<'a> {
    deployment: Deployment<'a>,
    at: &'a AccountRegion,
    /// Resources whose `Ref` is to be read as the name that the template gives them.
    names: BTreeMap<&'a str, &'a Node>,
    settled_conditions: BTreeMap<String, bool>,
    open_conditions: BTreeSet<String>,
    /// Those in which a known key was looked up, and not found.
    pub mappings_that_lack_a_key: BTreeSet<String>,
    steps_left: usize,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(at: &'a AccountRegion, deployment: Deployment<'a>) -> Self {
        Self {
            deployment,
            at,
            names: BTreeMap::new(),
            settled_conditions: BTreeMap::new(),
            open_conditions: BTreeSet::new(),
            mappings_that_lack_a_key: BTreeSet::new(),
            steps_left: MAX_STEPS,
            depth: 0,
        }
    }

    pub fn with_names(self, names: BTreeMap<&'a str, &'a Node>) -> Self {
        Self { names, ..self }
    }

    /// Whether the stack has the resource with this body.
    pub fn condition_of(&mut self, resource: &Node) -> Value {
        match &resource["Condition"] {
            Node::Null => Value::of_flag(true),
            name => self.condition(name),
        }
    }

    pub fn value(&mut self, node: &Node) -> Value {
        if self.depth >= MAX_DEPTH || !self.spend(1) {
            return Value::Unseen;
        }
        self.depth += 1;
        let value = match (node, node.call()) {
            (Node::Null, _) => Value::Absent,
            (Node::Text(text) | Node::Literal(text), _) => self.text(text),
            (Node::List(_), _) => {
                Value::List(self.each(node).into_iter().filter(|item| !item.is_absent()).collect())
            }
            (Node::Map(_), Some((function, argument))) if function != "Condition" => {
                self.call(function, argument).unwrap_or(Value::Unseen)
            }
            (Node::Map(entries), _) if entries.keys().any(|key| is_rewritten_key(key)) => Value::Unseen,
            (Node::Map(entries), _)
                if self.spend(entries.keys().map(String::len).sum::<usize>() / BYTES_PER_STEP) =>
            {
                let evaluated = entries.iter().map(|(key, value)| (key.clone(), self.value(value)));
                Value::Map(evaluated.filter(|(_, value)| !value.is_absent()).collect())
            }
            (Node::Map(_), _) => Value::Unseen,
        };
        self.depth -= 1;
        value
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        self.steps_left > 0
    }

    fn text(&mut self, text: &str) -> Value {
        if self.spend(1 + text.len() / BYTES_PER_STEP) { Value::Text(text.to_owned()) } else { Value::Unseen }
    }

    fn each(&mut self, list: &Node) -> Vec<Value> {
        list.items().iter().map(|item| self.value(item)).collect()
    }

    /// None for a function that is malformed, or new to us.
    fn call(&mut self, function: &str, argument: &Node) -> Option<Value> {
        Some(match (function, argument.items()) {
            ("Ref", _) => self.reference(argument.text()?),
            ("Fn::GetAtt", [logical_id, name]) => {
                let name = self.value(name);
                self.attribute(logical_id.text()?, name.text()?)
            }
            ("Fn::Sub", items) => {
                let length = items.first().unwrap_or(argument).text()?.len();
                self.spend(length / BYTES_PER_STEP).then_some(())?;
                self.substitute(&Substitution::of(argument)?)
            }
            (IF, [condition, then, otherwise]) => self.choose(condition, then, otherwise),
            ("Fn::FindInMap", [mapping, outer, inner, options @ ..]) => {
                self.find_in_map([mapping, outer, inner], options.first().unwrap_or(&Node::Null))
            }
            ("Fn::Join", [separator, list]) => {
                let (separator, list) = (separator.text()?, self.value(list));
                let copies = if let Value::List(items) = &list { items.len() } else { 1 };
                self.spend(copies * (1 + separator.len() / BYTES_PER_STEP))
                    .then(|| functions::join(Value::Text(separator.to_owned()), list))?
            }
            ("Fn::Select", [index, list @ Node::List(_)]) => {
                functions::select(self.value(index), Value::List(self.each(list)))
            }
            ("Fn::Select", [index, list]) => functions::select(self.value(index), self.value(list)),
            ("Fn::Split", [separator, whole]) => {
                let (separator, whole) = (self.value(separator), self.value(whole));
                let parts = whole.text().zip(separator.text()).map(|(whole, by)| whole.matches(by).count());
                self.spend(parts.unwrap_or(0)).then(|| functions::split(separator, whole))?
            }
            _ => Value::Call(UNEVALUATED.iter().find(|name| **name == function)?, vec![self.value(argument)]),
        })
    }

    fn reference(&mut self, name: &str) -> Value {
        let Deployment { template, values } = self.deployment;
        if let Some(known) = values.get(name).filter(|_| name.starts_with("AWS::")) {
            return self.text(known);
        }
        if let Some(value) = pseudo_parameters::value(name, self.at) {
            return value;
        }
        if let Some(given) = self.names.get(name) {
            return self.value(given);
        }
        let Some(text) = template.visible_value(name, values) else {
            if template.is_unchanging(name) {
                let given = values.get(name).cloned().map_or(Value::Absent, Value::Text);
                return Value::Call(REF, vec![Value::Text(name.into()), given]);
            }
            return self.attribute(name, REF);
        };
        let type_name = template.root["Parameters"][name]["Type"].text().unwrap_or_default();
        if !super::is_list_type(type_name) {
            self.text(text)
        } else if self.spend(text.len() / BYTES_PER_STEP + text.matches(',').count()) {
            Value::List(text.split(',').map(|item| Value::Text(item.trim().to_owned())).collect())
        } else {
            Value::Unseen
        }
    }

    /// What is not a declared resource is a hidden parameter, or is made by a module or a macro.
    fn attribute(&mut self, logical_id: &str, name: &str) -> Value {
        let is_declared = *self.deployment.template.resource(logical_id) != Node::Null;
        if is_declared && self.spend(1 + (logical_id.len() + name.len()) / BYTES_PER_STEP) {
            Value::Attribute { logical_id: logical_id.to_owned(), name: name.to_owned() }
        } else {
            Value::Unseen
        }
    }

    fn substitute(&mut self, substitution: &Substitution) -> Value {
        if !self.spend(substitution.pieces.len()) {
            return Value::Unseen;
        }
        functions::concatenate(substitution.pieces.iter().map(|piece| match *piece {
            Piece::Literal(literal) => self.text(literal),
            Piece::Variable(name) => match (&substitution.variables[name], name.split_once('.')) {
                (Node::Null, Some((logical_id, attribute))) => self.attribute(logical_id, attribute),
                (Node::Null, None) => self.reference(name),
                (variable, _) => self.value(variable),
            },
        }))
    }

    fn choose(&mut self, condition: &Node, then: &Node, otherwise: &Node) -> Value {
        let condition = self.condition(condition);
        if let Some(holds) = condition.flag() {
            return self.value(if holds { then } else { otherwise });
        }
        let (then, otherwise) = (self.value(then), self.value(otherwise));
        if then == otherwise { then } else { Value::Call(IF, vec![condition, then, otherwise]) }
    }

    /// Where a key is not known, the result depends on all that it could select.
    fn find_in_map(&mut self, keys: [&Node; 3], options: &Node) -> Value {
        let keys = keys.map(|key| self.value(key));
        let mut found = &self.deployment.template.root["Mappings"];
        for (index, key) in keys.iter().enumerate() {
            if found.has_key("Fn::Transform") {
                return Value::Unseen;
            }
            let Some(key) = key.text() else {
                let inputs = [self.value(found), self.value(options)];
                return Value::Call("Fn::FindInMap", [&inputs, &keys[index..]].concat());
            };
            found = match numbers::read(key).filter(|number| !found.has_key(key) && found.has_key(number)) {
                // It is not known whether an unquoted key is found as it was typed. If not, a default applies.
                Some(_) if options.has_key("DefaultValue") => return Value::Unseen,
                Some(number) => &found[&number],
                None => &found[key],
            };
        }
        match (found, &options["DefaultValue"]) {
            (Node::Null, Node::Null) => {
                self.mappings_that_lack_a_key.extend(keys[0].text().map(String::from));
                Value::Unseen
            }
            (Node::Null, value) | (value, _) => self.value(value),
        }
    }

    fn condition(&mut self, name: &Node) -> Value {
        let conditions = &self.deployment.template.root["Conditions"];
        let Some(name) = name.text().filter(|_| !conditions.has_key("Fn::Transform")) else {
            return Value::Unseen;
        };
        if let Some(holds) = self.settled_conditions.get(name) {
            return Value::of_flag(*holds);
        }
        if !self.open_conditions.insert(name.to_owned()) {
            return Value::Unseen;
        }
        let value = self.truth(&conditions[name]);
        self.open_conditions.remove(name);
        self.settled_conditions.extend(value.flag().map(|holds| (name.to_owned(), holds)));
        value
    }

    pub fn truth(&mut self, node: &Node) -> Value {
        if self.depth >= MAX_DEPTH || !self.spend(1 + node.call().map_or(0, |(_, of)| of.items().len())) {
            return Value::Unseen;
        }
        self.depth += 1;
        let value = match node.call().map(|(function, argument)| (function, argument, argument.items())) {
            Some(("Condition", name, _)) => self.condition(name),
            Some(("Fn::Not", _, [operand])) => functions::not(self.truth(operand)),
            Some(("Fn::And", _, all @ [_, ..])) => {
                functions::and(all.iter().map(|one| self.truth(one)).collect())
            }
            Some(("Fn::Or", _, all @ [_, ..])) => {
                functions::or(all.iter().map(|one| self.truth(one)).collect())
            }
            Some(("Fn::Equals", _, [left, right])) => functions::equals(self.value(left), self.value(right)),
            _ if *node == Node::Null => Value::Unseen,
            _ => self.value(node),
        };
        self.depth -= 1;
        value
    }
}
