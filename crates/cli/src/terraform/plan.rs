//! What a plan's `resource_changes` do to StackSets.

use serde::{Deserialize, de::MapAccess};
use stackmend_core::{
    model::{Overrides, TemplateBody, Values},
    preview::{Proposed, SetChange},
    template::{InvalidTemplate, Template},
};

use super::{
    attribute::{AnyTrue, Attribute, Block, MarkedKeys, Shapes, Texts},
    state::DeclaredSet,
};

const SET: &str = "aws_cloudformation_stack_set";
const OF_INSTANCES: [&str; 2] =
    ["aws_cloudformation_stack_set_instance", "aws_cloudformation_stack_instances"];
/// More than a set can have of parameters or of tags.
const MOST_PAIRS: usize = 256;

pub struct PlannedChange {
    pub address: String,
    pub set_name: String,
    /// Only what tells the set from another of its name.
    pub declared: DeclaredSet,
    pub action: PlannedAction,
}

pub enum PlannedAction {
    /// Any update of a set deploys it, even one of its description alone.
    Update {
        change: SetChange,
        redefines_set: bool,
    },
    Invalid(InvalidTemplate),
    /// This and the next are of a set or of instances.
    Create,
    Delete,
    ChangeInstances,
    Deferred,
}

impl PlannedChange {
    pub fn redefines_set(&self) -> bool {
        matches!(
            self.action,
            PlannedAction::Update { redefines_set: true, .. }
                | PlannedAction::Invalid(_)
                | PlannedAction::Deferred
        )
    }
}

#[derive(Deserialize)]
pub struct ResourceChange {
    address: Attribute<Texts>,
    r#type: Attribute<Texts>,
    #[serde(default)]
    mode: Attribute<Texts>,
    change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Attribute<Texts>,
    before: Attribute<Block<Attributes>>,
    after: Attribute<Block<Attributes>>,
    after_unknown: Attribute<Block<Unknown>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    name: Attribute<Texts>,
    stack_set_name: Attribute<Texts>,
    stack_set_id: Attribute<Texts>,
    call_as: Attribute<Texts>,
    template_body: Attribute<Body>,
    template_url: Attribute<Texts>,
    parameters: Attribute<Pairs>,
    tags: Attribute<Pairs>,
    tags_all: Attribute<Pairs>,
    parameter_overrides: Attribute<Pairs>,
    accounts: Attribute<Texts>,
    regions: Attribute<Texts>,
    deployment_targets: Attribute<Block<Targets>>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct Targets {
    organizational_unit_ids: Attribute<Texts>,
    accounts: Attribute<Texts>,
    account_filter_type: Attribute<Texts>,
}

/// The other attributes of targets are also unknown when they are only left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Unknown {
    deployment_targets: Attribute<AnyTrue>,
    regions: Attribute<AnyTrue>,
    parameter_overrides: Attribute<AnyTrue>,
    template_body: Attribute<bool>,
    template_url: Attribute<bool>,
    parameters: Attribute<MarkedKeys>,
    tags: Attribute<AnyTrue>,
    tags_all: Attribute<AnyTrue>,
}

/// Is cut short just past CloudFormation's limit, and then refused.
#[derive(Default, PartialEq)]
struct Body(String);

impl Shapes<'_> for Body {
    fn of_text(text: &str) -> Self {
        Self(text[..text.ceil_char_boundary(TemplateBody::LONGEST + 1)].into())
    }
}

/// Terraform sends nothing for a null.
#[derive(Default, PartialEq)]
struct Pairs(Values);

#[derive(Default)]
struct Text(Option<String>);

impl Shapes<'_> for Text {
    fn of_text(text: &str) -> Self {
        Self(Some(Texts::of_text(text).first().unwrap_or_default().into()))
    }
}

impl<'de> Shapes<'de> for Pairs {
    fn of_object<A: MapAccess<'de>>(mut object: A) -> Result<Self, A::Error> {
        let mut pairs = Values::new();
        while let Some((Attribute(Text(key)), Attribute(Text(value)))) = object.next_entry()? {
            pairs.extend(key.zip(value).filter(|_| pairs.len() < MOST_PAIRS));
        }
        Ok(Self(pairs))
    }
}

impl ResourceChange {
    fn is_of_instances(&self) -> bool {
        self.r#type.0.first().is_some_and(|name| OF_INSTANCES.contains(&name))
    }

    /// The address, if its targets or overrides are known only after the apply.
    pub fn undecided(&self) -> Option<String> {
        let Attribute(Block(unknown)) = &self.change.after_unknown;
        let is_undecided =
            unknown.deployment_targets.0.0 || unknown.regions.0.0 || unknown.parameter_overrides.0.0;
        self.address.0.first().filter(|_| self.is_of_instances() && is_undecided).map(String::from)
    }

    pub fn planned(self) -> Option<PlannedChange> {
        let is_of_set = self.r#type.0.first() == Some(SET);
        if !is_of_set && !self.is_of_instances() || self.mode.0.first() == Some("data") {
            return None;
        }
        let Change {
            actions,
            before: Attribute(Block(before)),
            after: Attribute(Block(after)),
            after_unknown,
        } = &self.change;
        let has = |action: &str| actions.0.iter().any(|it| it == action);
        let action = if has("delete") {
            PlannedAction::Delete
        } else if has("create") {
            PlannedAction::Create
        } else if has("update") && is_of_set {
            update(before, after, &after_unknown.0.0)
        } else if has("update")
            && (self.undecided().is_some() || before.of_instances() != after.of_instances())
        {
            PlannedAction::ChangeInstances
        } else {
            return None;
        };
        let names = [before, after].map(|it| if is_of_set { &it.name } else { &it.stack_set_name });
        let set_name = names.iter().find_map(|it| it.0.first()?.split(':').next()).unwrap_or_default();
        let declared = DeclaredSet {
            ids: before.stack_set_id.0.iter().map(String::from).collect(),
            delegated: after.call_as.0.first() == Some("DELEGATED_ADMIN"),
            ..DeclaredSet::default()
        };
        let address = self.address.0.first().unwrap_or("a resource").into();
        Some(PlannedChange { address, set_name: set_name.into(), declared, action })
    }
}

impl Attributes {
    fn of_instances(&self) -> impl PartialEq {
        (&self.parameter_overrides.0, &self.accounts.0, &self.regions.0, &self.deployment_targets.0.0)
    }

    /// With the provider's default tags.
    fn all_tags(&self) -> Values {
        self.tags_all.0.0.clone().into_iter().chain(self.tags.0.0.clone()).collect()
    }
}

fn update(before: &Attributes, after: &Attributes, unknown: &Unknown) -> PlannedAction {
    // The provider sends the URL again, and the file there may be new, unless the URL names one version of it.
    let is_same_file = |url: &str| before.template_url.0.first() == Some(url) && url.contains("versionId=");
    let template = match (after.template_url.0.first(), after.template_body.0.0.as_str()) {
        (Some(url), _) if is_same_file(url) => Proposed::Same,
        (Some(_), _) => Proposed::Unknown,
        _ if unknown.template_url.0 || unknown.template_body.0 => Proposed::Unknown,
        (None, "") => Proposed::Same,
        (None, body) => match Template::validate(body) {
            Ok(template) => Proposed::New(template),
            Err(problem) => return PlannedAction::Invalid(problem),
        },
    };

    let (old, new) = (&before.parameters.0.0, &after.parameters.0.0);
    let mut values = Overrides::from_iter(new.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
    values.extend(unknown.parameters.0.keys().map(|key| (key.to_owned(), None)));
    let tags = match after.all_tags() {
        _ if unknown.tags.0.0 || unknown.tags_all.0.0 => Proposed::Unknown,
        tags if tags == before.all_tags() => Proposed::Same,
        tags => Proposed::New(tags),
    };

    let redefines_set = matches!(template, Proposed::Unknown)
        || before.template_body.0 != after.template_body.0
        || old != new
        || unknown.parameters.0.is_whole
        || unknown.parameters.0.keys().next().is_some()
        || !matches!(tags, Proposed::Same);
    let values = if unknown.parameters.0.is_whole { Proposed::Unknown } else { Proposed::New(values) };
    PlannedAction::Update {
        change: SetChange { template, values, resets_other_values: true, tags },
        redefines_set,
    }
}
