//! The JSON Schema that editors use for completion. It describes the usual spelling; the reader takes more.

use std::fmt::Display;

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::StackRule;
use crate::model::{Allowance, Kind, Mode, OnRemoval};

/// A draft-07 schema of the policy file.
pub fn json_schema() -> Value {
    let mut schema = object(json!({
        "version": {"description": "The format of this file.", "const": 1},
        "extra_regions": about("Regions that are newer than this release of stackmend.", regions()),
        "protected": about("Nothing is removed or rebuilt here without approval.", places()),
        "ignore": about("Findings that get no repair and no alarm.", list(ignore_entry())),
        "windows": about("A repair that a window selects starts only inside one.", list(window())),
        "freezes": about("No repair starts in a freeze that selects it.", list(freeze())),
        "teams": {
            "description": "A finding belongs to the first team that selects it, and each team gets its own messages.",
            "type": "object",
            "additionalProperties": selector(json!({})),
        },
        "limits": limits(),
        "defaults": about("Keys for every listed set. A set's own key replaces the default whole.", set()),
        "stack_sets": {
            "description": "The managed sets, by name or by a pattern with *. Other sets are only reported on.",
            "type": "object",
            "additionalProperties": {"anyOf": [set(), {"type": "null"}]},
        },
        "stacks": about("Stacks that no StackSet owns. The first entry that matches a stack applies.", list(stack_entry())),
        "terraform": {
            "description": "Targets and overrides taken from Terraform, by set. `stackmend policy push --terraform` writes this.",
            "type": "object",
            "additionalProperties": terraform_entry(),
        },
    }));
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("stackmend policy");
    schema["required"] = json!(["version"]);
    schema["patternProperties"] = json!({r"^(x-.*|\$schema)$": {}});
    schema
}

fn limits() -> Value {
    object(json!({
        "removal_accounts_per_day": {
            "description": "How many accounts may lose stacks in a day without approval.",
            "type": "integer", "minimum": 0, "default": 5,
        },
        "grace": {
            "description": "The wait before acting on a move or a new account, such as 90s or 10m. At most 24h.",
            "anyOf": [{"type": "string"}, {"const": 0}], "default": "10m",
        },
    }))
}

/// With the entry's `own` keys.
fn selector(mut own: Value) -> Value {
    (own["stack_sets"], own["stacks"], own["kinds"]) = (set_names(), stack_names(), list(words::<Kind>()));
    (own["accounts"], own["ous"], own["regions"]) = (accounts(), ous(), regions());
    object(own)
}

fn with_any_of(keys: &[&str], mut entry: Value) -> Value {
    entry["anyOf"] = keys.iter().map(|key| json!({"required": [key]})).collect();
    entry
}

fn ignore_entry() -> Value {
    let entry = selector(json!({
        "resources": about("Only edits of the resources with these logical ids.", list(json!({"type": "string"}))),
        "properties": about("Only edits of these properties, or below them.", list(json!({"type": "string"}))),
        "reason": {"type": "string"},
        "until": {"description": "The last day on which the entry applies, in UTC.", "type": "string", "format": "date"},
    }));
    with_any_of(
        &["stack_sets", "stacks", "accounts", "ous", "regions", "kinds", "resources", "properties"],
        entry,
    )
}

fn time_zone() -> Value {
    json!({"description": "A name such as Europe/Berlin.", "type": "string", "default": "UTC"})
}

fn window() -> Value {
    let entry = selector(json!({
        "days": about("The days on which it opens, such as mon or mon-thu.", list(json!({"type": "string"}))),
        "hours": {"description": "Such as 09:00-16:00. They may pass midnight.", "type": "string"},
        "time_zone": time_zone(),
    }));
    with_any_of(&["days", "hours"], entry)
}

fn freeze() -> Value {
    let entry = selector(json!({
        "from": {"description": "Its first day as YYYY-MM-DD, or the time at which it begins.", "type": "string"},
        "until": {"description": "Its last day as YYYY-MM-DD, or the time at which it ends.", "type": "string"},
        "time_zone": time_zone(),
        "reason": {"type": "string"},
    }));
    with_any_of(&["until"], entry)
}

fn set() -> Value {
    let as_typed =
        json!({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}});
    let in_order = about("Deployed to in this order, and removed from in reverse.", regions());
    let mut declared = object(json!({"ous": ous(), "accounts": accounts(), "regions": in_order}));
    declared["required"] = json!(["regions"]);
    declared["anyOf"] = json!([{"required": ["ous"]}, {"required": ["accounts"]}]);
    let mut overrides =
        object(json!({"ous": ous(), "accounts": accounts(), "regions": regions(), "values": as_typed}));
    overrides["required"] = json!(["values"]);
    object(json!({
        "mode": about("Whether repairs are only reported, wait for approval, or run.", words::<Mode>()),
        "modes": {
            "description": "A mode for each OU, by path or id, in place of `mode`. The nearest OU above an account counts.",
            "type": "object",
            "additionalProperties": words::<Mode>(),
        },
        "targets": {
            "description": "Where the set belongs. `live` follows the set's own OUs; `none` removes every instance.",
            "anyOf": [declared, {"type": "array", "items": declared, "minItems": 1}, {"enum": ["live", "none"]}],
        },
        "exclude": about("Places inside the targets that get no instance.", places()),
        "on_removal": about(
            "What happens to the stack of an instance that leaves scope. `keep-data` deletes it and keeps its data. Left out, the set's own RetainStacksOnAccountRemoval decides.",
            words::<OnRemoval>(),
        ),
        "parameters": about("Parameter overrides. Later entries win.", list(overrides)),
        "required_tags": about("Tags that the set must carry.", as_typed),
        "allow": about("Repairs that may run without approval.", list(words::<Allowance>())),
        "disposable": about(
            "Resource types whose loss needs no approval, such as AWS::Logs::LogGroup or Custom::*.",
            list(json!({"type": "string", "pattern": r"^[A-Za-z0-9]+::[A-Za-z0-9_@:-]*\*?$"})),
        ),
        "depends_on": about("Sets that are created before this one and removed after it.", set_names()),
        "operation": object(json!({
            "max_concurrent": about("Accounts at a time, as a count or a percentage.", amount(1)),
            "failure_tolerance": about("Accounts that may fail in a region, as a count or a percentage.", amount(0)),
            "regions": {"enum": ["parallel", "sequential"]},
        })),
    }))
}

fn stack_entry() -> Value {
    let allowances = json!({"enum": StackRule::ALLOWANCES});
    let mut entry = object(json!({
        "names": stack_names(),
        "ous": ous(),
        "accounts": accounts(),
        "regions": regions(),
        "exclude": about("Places that this entry does not match.", places()),
        "mode": about("Whether repairs are only reported, wait for approval, or run.", words::<Mode>()),
        "allow": about("Repairs that may run without approval.", list(allowances)),
    }));
    entry["required"] = json!(["names", "regions"]);
    entry["anyOf"] = json!([{"required": ["ous"]}, {"required": ["accounts"]}]);
    entry
}

fn stack_names() -> Value {
    about(
        "Names of plain stacks; * stands for any text.",
        list(json!({"type": "string", "pattern": "^[A-Za-z0-9*-]+$"})),
    )
}

fn terraform_entry() -> Value {
    object(json!({
        "targets": set()["properties"]["targets"],
        "region_order": about("The regions of `targets` that go first, in their order.", regions()),
        "exclude": places(),
        "on_removal": about("Applies where neither the set nor `defaults` has this key.", words::<OnRemoval>()),
        "parameters": set()["properties"]["parameters"],
    }))
}

fn places() -> Value {
    object(json!({"accounts": accounts(), "ous": ous()}))
}

fn accounts() -> Value {
    let id = json!({"type": ["string", "integer"], "pattern": "^([0-9]{12}|[0-9]{4}-[0-9]{4}-[0-9]{4})$"});
    about("Account ids, of 12 digits.", list(id))
}

fn ous() -> Value {
    let ou = json!({"type": "string", "pattern": "^(/|ou-|r-)"});
    about("OU paths or ids; / is the root. Descendants count.", list(ou))
}

fn regions() -> Value {
    list(json!({"type": "string", "pattern": "^[a-z]+(-[a-z]+)+-[0-9]+$"}))
}

fn set_names() -> Value {
    list(json!({"type": "string"}))
}

fn amount(least: u8) -> Value {
    json!({"type": ["integer", "string"], "minimum": least, "maximum": u16::MAX, "pattern": "^[0-9]+%?$"})
}

fn words<T: IntoEnumIterator + Display>() -> Value {
    json!({"enum": T::iter().map(|word| word.to_string()).collect::<Vec<_>>()})
}

fn list(item: Value) -> Value {
    json!({"anyOf": [{"type": "array", "items": item}, item]})
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}
