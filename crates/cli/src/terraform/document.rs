//! Reads the output of `terraform show -json` as a stream, and keeps only what it says of StackSets.

use std::{
    collections::BTreeMap,
    fmt,
    io::{BufReader, Read},
    marker::PhantomData,
};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, SeqAccess, Visitor},
};

use super::{
    attribute::{Attribute, Block, MarkedKeys, Overrides, Texts},
    plan::{PlannedAction, PlannedChange, ResourceChange},
    state::{DeclaredSet, Deployment, State},
};

const REMEDY: &str = "Give the output of `terraform show -json`, run after the apply";
/// Twenty times AWS's default quota for one account.
const MOST_SETS: usize = 20_000;

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    format_version: Attribute<Texts>,
    values: Option<Values>,
    /// This and the rest are a plan's.
    planned_values: Option<Values>,
    #[serde(default, deserialize_with = "each::<_, ResourceChange>")]
    resource_changes: Found,
    #[serde(default, deserialize_with = "each::<_, Deferred>")]
    deferred_changes: Found,
    #[serde(default)]
    errored: Attribute<bool>,
}

#[derive(Deserialize)]
struct Deferred {
    resource_change: ResourceChange,
}

#[derive(Deserialize)]
struct Values {
    root_module: Option<Module>,
}

#[derive(Deserialize)]
struct Module {
    #[serde(default, deserialize_with = "each::<_, Resource>")]
    resources: Found,
    #[serde(default, deserialize_with = "each::<_, Module>")]
    child_modules: Found,
}

#[derive(Deserialize)]
struct Resource {
    address: Attribute<Texts>,
    mode: Attribute<Texts>,
    r#type: Attribute<Texts>,
    deposed_key: Option<IgnoredAny>,
    #[serde(default)]
    values: Attribute<Block<Attributes>>,
    #[serde(default)]
    sensitive_values: Attribute<Block<SensitiveValues>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SensitiveValues {
    parameter_overrides: Attribute<MarkedKeys>,
}

/// Those of the three resource types together.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    name: Attribute<Texts>,
    stack_set_name: Attribute<Texts>,
    stack_set_id: Attribute<Texts>,
    call_as: Attribute<Texts>,
    account_id: Attribute<Texts>,
    accounts: Attribute<Texts>,
    region: Attribute<Texts>,
    regions: Attribute<Texts>,
    stack_set_instance_region: Attribute<Texts>,
    retain_stack: Attribute<bool>,
    retain_stacks: Attribute<bool>,
    parameter_overrides: Attribute<Overrides>,
    auto_deployment: Attribute<Block<AutoDeployment>>,
    deployment_targets: Attribute<Block<DeploymentTargets>>,
    operation_preferences: Attribute<Block<OperationPreferences>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AutoDeployment {
    retain_stacks_on_account_removal: Attribute<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentTargets {
    organizational_unit_ids: Attribute<Texts>,
    accounts: Attribute<Texts>,
    account_filter_type: Attribute<Texts>,
    accounts_url: Attribute<Texts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OperationPreferences {
    region_order: Attribute<Texts>,
}

/// What some part of the document says.
#[derive(Default)]
struct Found {
    sets: BTreeMap<String, DeclaredSet>,
    problem: Option<String>,
    /// The address of a resource whose targets or overrides are known only after the apply.
    undecided: Option<String>,
    planned: Vec<PlannedChange>,
}

impl Found {
    fn add(&mut self, other: Self) {
        self.problem = self.problem.take().or(other.problem);
        self.undecided = self.undecided.take().or(other.undecided);
        self.planned.extend(other.planned);
        for (name, set) in other.sets {
            self.sets.entry(name).or_default().add(set);
        }
        if self.sets.len() > MOST_SETS {
            self.sets.clear();
            self.problem = Some(format!("it has more than the limit of {MOST_SETS} StackSets"));
        }
    }
}

impl From<Module> for Found {
    fn from(Module { mut resources, child_modules }: Module) -> Self {
        resources.add(child_modules);
        resources
    }
}

impl From<ResourceChange> for Found {
    fn from(change: ResourceChange) -> Self {
        Self { undecided: change.undecided(), planned: Vec::from_iter(change.planned()), ..Self::default() }
    }
}

impl From<Deferred> for Found {
    fn from(Deferred { resource_change }: Deferred) -> Self {
        let mut found = Self::from(resource_change);
        found.planned.iter_mut().for_each(|it| it.action = PlannedAction::Deferred);
        found
    }
}

impl From<Resource> for Found {
    fn from(Resource { address, mode, r#type, deposed_key, values, sensitive_values }: Resource) -> Self {
        let Attribute(Block(mut values)) = values;
        let is_live = mode.0.first() == Some("managed") && deposed_key.is_none();
        let (reference, set) = match r#type.0.first().filter(|_| is_live) {
            Some("aws_cloudformation_stack_set") => (std::mem::take(&mut values.name), values.into_set()),
            Some(kind @ ("aws_cloudformation_stack_set_instance" | "aws_cloudformation_stack_instances")) => {
                (
                    std::mem::take(&mut values.stack_set_name),
                    values.into_deployment(
                        kind.ends_with("_instances"),
                        &sensitive_values.0.0.parameter_overrides.0,
                    ),
                )
            }
            _ => return Self::default(),
        };
        match reference.0.first().and_then(|reference| reference.split(':').next()) {
            Some(name) => {
                let is_unplaced = set.deployments.iter().any(Deployment::is_unplaced);
                let undecided = address.0.first().filter(|_| is_unplaced).map(String::from);
                Self { sets: [(name.into(), set)].into(), undecided, ..Self::default() }
            }
            None => {
                let address = address.0.first().unwrap_or("a resource");
                Self { problem: Some(format!("{address} names no StackSet. {REMEDY}")), ..Self::default() }
            }
        }
    }
}

impl Attributes {
    fn is_delegated(&self) -> bool {
        self.call_as.0.first() == Some("DELEGATED_ADMIN")
    }

    fn into_set(self) -> DeclaredSet {
        DeclaredSet {
            ids: self.stack_set_id.0.first().map(String::from).into_iter().collect(),
            delegated: self.is_delegated(),
            deployments: Vec::new(),
            retains_on_account_removal: self.auto_deployment.0.0.retain_stacks_on_account_removal.0,
            order: self.operation_preferences.0.0.region_order.0,
        }
    }

    fn into_deployment(self, has_several_regions: bool, sensitive: &MarkedKeys) -> DeclaredSet {
        let delegated = self.is_delegated();
        let Attribute(Block(targets)) = self.deployment_targets;
        let mut deployment = Deployment {
            ous: targets.organizational_unit_ids.0,
            accounts: targets.accounts.0,
            filter: targets.account_filter_type.0,
            has_accounts_url: !targets.accounts_url.0.is_empty(),
            // Version 6 of the provider gave every resource a `region`: that of its API calls.
            regions: match has_several_regions {
                true => self.regions.0,
                false => self.stack_set_instance_region.0.or(self.region.0),
            },
            order: self.operation_preferences.0.0.region_order.0,
            overrides: self.parameter_overrides.0.without_values_of(sensitive),
            retains: self.retain_stack.0 || self.retain_stacks.0,
        };
        // Beside deployment targets, these attributes are only what the provider read back.
        if deployment.ous.is_empty() && deployment.accounts.is_empty() {
            deployment.accounts = self.accounts.0.or(self.account_id.0);
        }
        DeclaredSet { delegated, deployments: vec![deployment], ..DeclaredSet::default() }
    }
}

/// Takes in a list one element at a time.
fn each<'de, D: Deserializer<'de>, T: Deserialize<'de> + Into<Found>>(list: D) -> Result<Found, D::Error> {
    struct Each<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de> + Into<Found>> Visitor<'de> for Each<T> {
        type Value = Found;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Found, A::Error> {
            let mut found = Found::default();
            while let Some(element) = list.next_element::<T>()? {
                found.add(element.into());
            }
            Ok(found)
        }
    }
    list.deserialize_seq(Each::<T>(PhantomData))
}

pub fn read(input: impl Read, takes_plan: bool) -> Result<State> {
    let Document { format_version, values, planned_values, mut resource_changes, deferred_changes, errored } =
        match serde_json::from_reader(BufReader::new(DecodeReaderBytes::new(input))) {
            Ok(document) => document,
            Err(error) if error.is_io() => return Err(std::io::Error::from(error).into()),
            // The parser's own message may quote a value, and a state holds secrets.
            Err(error) => {
                bail!("it is not such JSON at line {}, column {}. {REMEDY}", error.line(), error.column())
            }
        };
    ensure!(!format_version.0.is_empty(), "it has no format_version, and may be a raw state file. {REMEDY}");
    ensure!(
        takes_plan || planned_values.is_none(),
        "it is a plan, which may never be applied, so only `stackmend policy diff` and `stackmend preview` take it. {REMEDY}"
    );
    ensure!(!errored.0, "Terraform could not finish this plan, so it may lack resources. Plan again");
    resource_changes.add(deferred_changes);
    let is_plan = planned_values.is_some();
    let root = planned_values.or(values).and_then(|values| values.root_module);
    let Found { sets, problem, undecided, .. } = root.map(Found::from).unwrap_or_default();
    // A plan leaves out the values that are not known yet.
    let undecided = resource_changes.undecided.or(undecided.filter(|_| is_plan));
    let planned = (is_plan || !resource_changes.planned.is_empty()).then_some(resource_changes.planned);
    problem.map_or(Ok(State { sets, undecided, planned }), |problem| bail!(problem))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sets_in(input: &[u8]) -> Result<BTreeMap<String, DeclaredSet>> {
        Ok(read(input, false)?.sets)
    }

    fn state_of(resources: &str) -> String {
        format!(r#"{{"format_version": "1.0", "values": {{"root_module": {{"resources": [{resources}]}}}}}}"#)
    }

    const INSTANCE: &str = r#"{"values": {"account_id": "222222222222", "region": "eu-west-1", "stack_set_name": "baseline:1"},
        "type": "aws_cloudformation_stack_set_instance", "mode": "managed", "address": "a"}"#;

    #[test]
    fn other_resources_may_give_the_same_attributes_any_shape() {
        let shapes = json!([null, true, -1, 1, 1.5, "x", [], [[1], {"a": 1}], {"accounts": {"b": [2]}}]);
        let others = shapes.as_array().unwrap().iter().flat_map(|shape| {
            let named =
                json!({"name": shape, "accounts": shape, "retain_stack": shape, "deployment_targets": shape, "parameter_overrides": shape});
            [named, shape.clone()]
                .map(|values| json!({"address": "b", "mode": "managed", "type": "other", "values": values, "sensitive_values": values}))
        });
        let others: String = others.map(|resource| format!("{resource},")).collect();
        let sets = sets_in(format!("\u{feff}{}", state_of(&(others + INSTANCE))).as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(sets.keys()), ["baseline"]);
        assert_eq!(Vec::from_iter(sets["baseline"].deployments[0].accounts.iter()), ["222222222222"]);
    }

    #[test]
    fn a_masked_or_sensitive_value_is_never_taken() {
        let overrides = json!({"Empty": "", "Masked": "****", "Pair": "a=b", "Token": "hunter2"});
        for (sensitive, expected) in [
            (json!({}), [Some(""), None, Some("a=b"), Some("hunter2")]),
            (json!({"Token": true}), [Some(""), None, Some("a=b"), None]),
            (json!(true), [None; 4]),
        ] {
            let mut resource: serde_json::Value = serde_json::from_str(INSTANCE).unwrap();
            resource["values"]["parameter_overrides"] = overrides.clone();
            resource["sensitive_values"] = json!({"parameter_overrides": sensitive});
            let sets = sets_in(state_of(&resource.to_string()).as_bytes()).unwrap();
            let values = sets["baseline"].deployments[0].overrides.iter().map(|(_, value)| value);
            assert_eq!(Vec::from_iter(values), expected);
        }
    }

    #[test]
    fn a_state_is_read_as_windows_powershell_redirects_it() {
        let text = format!("\u{feff}{}\r\n", state_of(INSTANCE));
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(Vec::from_iter(sets_in(&utf16).unwrap().keys()), ["baseline"]);
    }

    #[test]
    fn part_of_a_state_is_never_taken_for_the_whole() {
        let whole = state_of(INSTANCE);
        let many: Vec<_> =
            (0..=MOST_SETS).map(|n| INSTANCE.replace("baseline", &format!("set-{n}"))).collect();
        for (text, reason) in [
            (whole[..whole.len() - 1].to_owned(), "not such JSON"),
            (format!("{whole}{whole}"), "not such JSON"),
            (
                state_of(&format!("{},{INSTANCE}", INSTANCE.replace("stack_set_name", "x"))),
                "a names no StackSet",
            ),
            (state_of(&many.join(",")), "limit of 20000 StackSets"),
        ] {
            assert!(sets_in(text.as_bytes()).err().unwrap().to_string().contains(reason), "{reason}");
        }
    }
}
