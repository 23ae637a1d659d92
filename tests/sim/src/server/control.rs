//! The control routes, which the parent module lists.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{At, Response, Sim, Spelling, StackRef, Switches};

type Answer<T = Value> = Result<T, String>;

pub(super) fn answer(sim: &mut Sim, method: &str, route: &str, body: &[u8]) -> Response {
    let dispatch = || match method {
        "GET" => read(sim, route),
        "POST" if body.is_empty() => act(sim, route, &Body(json!({}))),
        "POST" => act(sim, route, &Body(serde_json::from_slice(body).map_err(|error| error.to_string())?)),
        _ => Err(format!("{method} is not a method of the control routes")),
    };
    // Scenario methods panic, before changing anything, when they are given a name that is wrong.
    let result = catch_unwind(AssertUnwindSafe(dispatch)).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().map(ToString::to_string);
        Err(literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default())
    });
    let (status, body) = result.map_or_else(|error| (400, json!({"error": error})), |body| (200, body));
    let headers = vec![("content-type".into(), "application/json".into())];
    Response { status, headers, body: body.to_string().into_bytes() }
}

struct Body(Value);

impl Body {
    fn get<T: DeserializeOwned>(&self, field: &str) -> Answer<T> {
        serde_json::from_value(self.0[field].clone()).map_err(|error| format!("{field}: {error}"))
    }

    fn text(&self, field: &str) -> Answer<&str> {
        self.0[field].as_str().ok_or_else(|| format!("{field} must be a string"))
    }

    fn at(&self) -> Answer<At<'_>> {
        Ok((self.text("stack_set")?, self.text("account")?, self.text("region")?))
    }

    fn stack(&self) -> Answer<StackRef<'_>> {
        self.text("stack_id").map(StackRef::Id).or_else(|_| self.at().map(StackRef::Instance))
    }

    fn spelling(&self) -> Answer<Spelling> {
        Ok(self.get::<Option<Spelling>>("spelling")?.unwrap_or_default())
    }

    fn laid_over<T: Serialize + DeserializeOwned>(&self, current: &T) -> Answer<T> {
        let mut merged = json!(current);
        for (field, value) in self.0.as_object().ok_or("the body must be an object")? {
            merged[field] = value.clone();
        }
        serde_json::from_value(merged).map_err(|error| error.to_string())
    }
}

fn read(sim: &Sim, route: &str) -> Answer {
    Ok(match route {
        "health" => json!({
            "organization": sim.organization_id(), "hub_account": sim.hub_account(), "hub_region": sim.hub_region(),
            "management_account": sim.management_account(), "idle": sim.is_idle(),
        }),
        "settings" => json!(sim.settings),
        "switches" => json!(sim.switches),
        "calls" => json!(sim.calls()),
        "journal" => json!(sim.journal()),
        "call-counts" => json!({
            "total": sim.calls().len(), "writes": sim.writes().len(),
            "rate_limited": sim.rate_limited_calls(), "by_api": sim.call_counts(),
        }),
        _ => return Err(format!("there is no route GET /_sim/{route}")),
    })
}

fn act(sim: &mut Sim, route: &str, body: &Body) -> Answer {
    let (account, region, logical_id) = (body.text("account"), body.text("region"), body.text("logical_id"));
    Ok(match route {
        "generate" => json!(sim.generate(body.get("accounts")?)),
        "take-events" => json!(sim.take_events()),
        "inspect" => {
            let (instance, stack) = match body.stack()? {
                StackRef::Instance(at) => (sim.instance(at), sim.stack(at)),
                StackRef::Id(id) => (None, sim.stack_by_id(id)),
            };
            let live = stack
                .iter()
                .flat_map(|stack| stack.resources.keys().filter_map(|id| sim.live_resource(stack, id)));
            json!({"instance": instance, "stack": stack, "live_resources": live.collect::<Vec<_>>()})
        }
        "janitor-delete" => {
            json!({"physical_id": sim.janitor_delete_spelled(body.at()?, logical_id?, body.spelling()?)})
        }
        "janitor-delete-backing" => {
            json!({"physical_id": sim.janitor_delete_backing(body.stack()?, logical_id?)})
        }
        "janitor-delete-unmanaged" => {
            let (resource_type, name) = (body.text("resource_type")?, body.text("name")?);
            json!({"physical_id": sim.janitor_delete_unmanaged(account?, region?, resource_type, name)})
        }
        "janitor-sweep" => json!(sim.janitor_sweep(account?, body.text("required_tag").ok())),
        "occupy" => json!({"operation_id": sim.occupy(body.text("stack_set")?, body.get("duration")?)}),
        "detect-set-drift" => json!({"operation_id": sim.detect_set_drift(body.text("stack_set")?)}),
        _ => change(sim, route, body).map(|()| json!({}))?,
    })
}

/// The routes that return nothing.
fn change(sim: &mut Sim, route: &str, body: &Body) -> Answer<()> {
    let (account, region, logical_id) = (body.text("account"), body.text("region"), body.text("logical_id"));
    match route {
        "settings" => sim.settings = body.laid_over(&sim.settings)?,
        "switches" => sim.switches = body.laid_over(&sim.switches)?,
        "draw-switches" => sim.switches = Switches::from_seed(body.get("seed")?),
        "delegate-hub" => sim.delegate_hub(),
        "fault" => sim.inject(serde_json::from_value(body.0.clone()).map_err(|error| error.to_string())?),
        "clear-faults" => sim.clear_faults(),
        "clear-calls" => drop(sim.take_calls()),
        "skip-updates" => sim.skip_updates(body.at()?, body.get("skip")?),
        "janitor-denied" => sim.janitor_denied(body.at()?, logical_id?, body.spelling()?),
        "hotfix" => sim.hotfix(body.at()?, logical_id?, body.text("property")?, body.get::<Value>("value")?),
        "janitor-delete-by-stack-id" => sim.janitor_delete_by_stack_id(body.text("stack_id")?, logical_id?),
        "hotfix-by-stack-id" => {
            let (stack_id, property) = (body.text("stack_id")?, body.text("property")?);
            sim.hotfix_by_stack_id(stack_id, logical_id?, property, body.get("value")?);
        }
        "fill-bucket" => sim.fill_bucket(body.stack()?, logical_id?),
        "block-rollback" => sim.block_rollback(body.stack()?, logical_id?, body.text("reason")?),
        "unblock-rollback" => sim.unblock_rollback(body.stack()?),
        "fail-rollback" => match body.get::<Option<String>>("template")? {
            Some(template) => {
                sim.fail_rollback_of(body.stack()?, &template, logical_id?, body.text("reason")?)
            }
            None => sim.fail_rollback(body.stack()?, logical_id?, body.text("reason")?),
        },
        "fail-stack-deletion" => sim.fail_stack_deletion(body.stack()?, logical_id?),
        "stack-status" => sim.set_stack_status(body.stack()?, body.text("status")?, body.text("reason").ok()),
        "fail-import" => sim.fail_import(body.at()?, body.text("reason")?),
        "drift-fault" => sim.inject_drift_fault(body.stack()?, logical_id?, body.get("fault")?),
        "clear-drift-faults" => sim.clear_drift_faults(body.stack()?),
        "register-template" => sim.register_template(body.text("url")?, body.text("template")?),
        "delay-subscription" => sim.delay_subscription(account?, body.get("until")?),
        "delete-stack" => sim.delete_stack(body.at()?),
        "termination-protection" => sim.set_termination_protection(body.at()?, body.get("enabled")?),
        "account-state" => sim.set_account_state(account?, body.get("state")?),
        "member-role" if body.get("exists")? => sim.restore_role(account?, body.get("role")?),
        "member-role" => sim.remove_role(account?, body.get("role")?),
        "region" if body.get("enabled")? => sim.enable_region(account?, region?),
        "region" => sim.disable_region(account?, region?),
        "deny-region" => sim.deny_region(account?, region?),
        "fail-deployments" => match body.get::<Option<String>>("reason")? {
            Some(reason) => sim.fail_deployments(account?, &reason),
            None => sim.allow_deployments(account?),
        },
        "ssm-parameter" => sim.put_ssm_parameter(account?, region?, body.text("key")?, body.text("value")?),
        _ => return Err(format!("there is no route POST /_sim/{route}")),
    }
    Ok(())
}
