use serde_json::{Value, json};
use stackmend_sim::{RecreationAction, RevertDrift, SetUpdate, Skip, templates};

use crate::*;

fn change_set(sim: &mut Sim, mut params: Value) -> Result<Value, ApiError> {
    params["ChangeSetName"] = json!("repair");
    (params["UsePreviousTemplate"], params["Capabilities"]) = (json!(true), json!(["CAPABILITY_IAM"]));
    on_stack(sim, "CreateChangeSet", params)?;
    sim.advance(sim.now() + sim.settings.change_set_duration);
    on_stack(sim, "DescribeChangeSet", json!({"ChangeSetName": "repair"}))
}

fn revert(sim: &mut Sim) -> Result<Value, ApiError> {
    change_set(sim, json!({"DeploymentMode": "REVERT_DRIFT"}))
}

fn execute(sim: &mut Sim) -> Result<Value, ApiError> {
    let result = on_stack(sim, "ExecuteChangeSet", json!({"ChangeSetName": "repair"}));
    sim.settle();
    result
}

#[test]
fn reverting_drift_restores_a_resource_and_repoints_what_refers_to_it() {
    let mut sim = org(templates::WORKER).sim;
    sim.switches.recreation_action = RecreationAction::SyncWithActual;
    let (role, old_queue) = (sim.resource(FIRST, "Role").cloned(), sim.janitor_delete(FIRST, "Queue"));
    let described = revert(&mut sim).unwrap();
    let [queue, function] = [0, 1].map(|index| &described["Changes"][index]["ResourceChange"]);
    assert_eq!([&queue["Action"], &queue["ResourceDriftStatus"]], ["SyncWithActual", "DELETED"]);
    assert_eq!(
        [&function["ResourceDriftStatus"], &function["Details"][0]["CausingEntity"]],
        ["IN_SYNC", "Queue"]
    );
    execute(&mut sim).unwrap();
    let new_queue = &sim.resource(FIRST, "Queue").unwrap().physical_id;
    assert_ne!(*new_queue, old_queue);
    assert_eq!(
        sim.resource(FIRST, "Function").unwrap().properties["Environment"]["Variables"]["QUEUE_URL"],
        *new_queue
    );
    assert_eq!(sim.resource(FIRST, "Role").cloned(), role);
}

#[test]
fn reverting_drift_also_undoes_a_hotfix() {
    let mut sim = org(templates::WORKER).sim;
    sim.hotfix(FIRST, "Function", "MemorySize", 1024);
    let change = &revert(&mut sim).unwrap()["Changes"][0]["ResourceChange"];
    assert_eq!(
        [&change["ResourceDriftStatus"], &change["Details"][0]["Target"]["BeforeValue"]],
        ["MODIFIED", "1024"]
    );
    execute(&mut sim).unwrap();
    assert_eq!(sim.resource(FIRST, "Function").unwrap().properties["MemorySize"], "128");
}

#[test]
fn reverting_drift_on_a_member_stack_may_be_refused_or_blind() {
    let mut sim = org(templates::WORKER).sim;
    sim.janitor_delete(FIRST, "Queue");
    sim.switches.revert_drift = RevertDrift::Refused;
    assert_eq!(revert(&mut sim).unwrap_err().code, "ValidationError");
    sim.switches.revert_drift = RevertDrift::SeesNoDrift;
    assert!(revert(&mut sim).unwrap()["StatusReason"].as_str().unwrap().contains("didn't contain changes"));
    assert_eq!(execute(&mut sim).unwrap_err().code, "InvalidChangeSetStatus");
}

#[test]
fn a_change_set_reaches_a_stack_that_skips_its_sets_updates() {
    let mut sim = org(templates::WORKER).sim;
    sim.skip_updates(FIRST, Skip::Always);
    change_set(&mut sim, json!({"Parameters": [{"ParameterKey": "Release", "ParameterValue": "2"}]}))
        .unwrap();
    execute(&mut sim).unwrap();
    assert_eq!(sim.stack(FIRST).unwrap().parameters["Release"], "2");
}

#[test]
fn a_change_set_is_obsolete_once_the_stack_is_updated() {
    let mut sim = org(templates::WORKER).sim;
    sim.janitor_delete(FIRST, "Queue");
    revert(&mut sim).unwrap();
    sim.silently(|sim| sim.update_set(SET, SetUpdate::new().parameter("Release", "2")));
    assert!(execute(&mut sim).unwrap_err().message.contains("OBSOLETE"));
}

#[test]
fn drift_results_stay_as_they_were_until_a_detection_finishes() {
    let mut sim = org(templates::WORKER).sim;
    sim.janitor_delete(FIRST, "Role");
    let deleted = |sim: &mut Sim| {
        let params = json!({"StackResourceDriftStatusFilters": ["DELETED"]});
        on_stack(sim, "DescribeStackResourceDrifts", params).unwrap()["StackResourceDrifts"].clone()
    };
    on_stack(&mut sim, "DetectStackDrift", json!({})).unwrap();
    assert_eq!(deleted(&mut sim), json!([]));
    sim.settle();
    assert_eq!(deleted(&mut sim)[0]["LogicalResourceId"], "Role");
}
