//! Reviewing a change, approving part of it, asking what happened and going back, each with the least rights.

use serde_json::{Value, json};
use stackmend_beds::{Bed, BedKind, Options, deployed::DeployedBed, infra::permissions::Person};
use stackmend_engine::table::{Item, Key, Write};
use stackmend_sim::{Fault, MemberRole, templates};

use crate::{
    cli::two_ous,
    fixtures::{BASELINE, IRELAND, PAYMENTS, SEARCH},
    operator::Operator,
    saved_commands::{assert_saved, transcript},
};

pub fn policy(mode: &str, ous: &str, more: &str) -> String {
    format!(
        "version: 1\nstack_sets:\n  baseline: {{mode: {mode}, targets: {{ous: [{ous}], regions: [eu-west-1]}}, {more}}}\n"
    )
}

pub const BOTH: &str = "/Workloads, /Sandbox";
const OVERRIDE: &str = "parameters: [{values: {Release: hush-hush}}]";

pub async fn hub(template: &str, mode: &str) -> (DeployedBed, [String; 2]) {
    let (sim, ous) = two_ous(template, &[IRELAND]);
    let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
    bed.push(&policy(mode, BOTH, "")).await;
    (bed, ous)
}

#[test]
fn a_diff_tells_changes_from_losses_and_stores_nothing() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::ARCHIVE, "auto").await;
        let viewer = Operator::new(&bed).await;
        let diff = |text: &str, code| {
            viewer.write("stackmend.yaml", text);
            let (stdout, _) = viewer.run("policy diff --detailed-exitcode --output json", code);
            assert!(!stdout.contains("hush-hush"));
            serde_json::from_str::<Value>(&stdout).unwrap()
        };
        diff(&policy("auto", BOTH, ""), 0);
        diff(&policy("approve", BOTH, ""), 2);
        assert_eq!(diff(&policy("auto", BOTH, OVERRIDE), 2)["summary"]["update"], 2);
        diff(&policy("auto", "/Workloads", "on_removal: retain"), 3);
        diff(&policy("report", "/Workloads", ""), 3);
        let dropped = policy("auto", "/Workloads", "");
        assert_eq!(diff(&dropped, 3)["summary"]["destroy"], 1);
        let forms = ["policy diff", "policy diff --output markdown"];
        assert_saved("policy_diff", &transcript(&viewer, &forms));
        assert_eq!((&viewer.json("status")["policy_version"], bed.executions().await.len()), (&json!(1), 0));

        bed.push(&dropped).await;
        viewer.run("run", 0);
        let open = diff(&dropped, 0);
        assert_eq!((&open["already_open"][1]["held"], &open["findings"]), (&json!("data-loss"), &json!([])));
        diff(&policy("auto", "/Workloads", "allow: [delete-data]"), 3);
        assert_eq!(bed.sim().writes().len(), 0);
    });
}

#[test]
fn a_diff_that_cannot_read_never_passes_for_one_without_losses() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::ARCHIVE, "auto").await;
        let viewer = Operator::new(&bed).await;
        viewer.write("stackmend.yaml", &policy("auto", "/Workloads", ""));
        bed.sim().remove_role(SEARCH, MemberRole::Read);
        let (text, _) = viewer.run("policy diff --detailed-exitcode", 3);
        assert!(text.contains("Bucket (AWS::S3::Bucket)") && text.contains("member read role"), "{text}");
        bed.sim().inject(Fault::deny("ListStackSetOperations"));
        viewer.run("policy diff --detailed-exitcode --no-cache", 1);
    });
}

#[test]
fn an_ou_dropped_in_a_terraform_plan_is_seen_before_the_apply() {
    BedKind::Deployed.run(async {
        let (bed, ous) = hub(templates::STATELESS, "auto").await;
        let viewer = Operator::new(&bed).await;
        let kind = "aws_cloudformation_stack_set_instance";
        let write_plan = |ous: &[String], unknown: Value| {
            let targets = json!([{"organizational_unit_ids": ous}]);
            let values =
                json!({"stack_set_name": BASELINE, "region": IRELAND, "deployment_targets": targets});
            let resources = json!([{"address": "a.b", "mode": "managed", "type": kind, "values": values}]);
            let changes = json!([{"address": "a.b", "type": kind, "change": {"after_unknown": unknown}}]);
            let planned = json!({"root_module": {"resources": resources}});
            let plan =
                json!({"format_version": "1.2", "planned_values": planned, "resource_changes": changes});
            viewer.write("plan.json", &plan.to_string());
        };
        let diff = "policy diff --terraform plan.json --detailed-exitcode";
        write_plan(&ous[..1], json!({}));
        assert!(viewer.run(diff, 3).0.contains(&format!("{SEARCH} (search")));
        viewer.is_refused("policy push --terraform plan.json --yes", "it is a plan");
        write_plan(&ous, json!({"deployment_targets": [{"organizational_unit_ids": true}]}));
        assert!(viewer.run(diff, 1).0.contains("known only after the apply"));
        write_plan(&ous, json!({"parameter_overrides": {"Release": true}}));
        assert!(viewer.run(diff, 1).0.contains("known only after the apply"));
        write_plan(&[], json!({"account_id": true}));
        assert!(viewer.run(diff, 1).0.contains("known only after the apply"));
    });
}

#[test]
fn part_of_a_plan_is_approved_then_found_in_the_history_and_rolled_back() {
    BedKind::Deployed.run(async {
        let (bed, ous) = hub(templates::ARCHIVE, "approve").await;
        bed.push(&policy("approve", "/Workloads", OVERRIDE)).await;
        let mut person = Operator::new(&bed).await;
        let plan = person.json("run")["plan"].as_str().unwrap().to_owned();
        let dry_run = transcript(&person, &[&format!("approve {plan} --kind orphaned --dry-run")]);
        assert_saved("approve_dry_run", &dry_run);
        person.is_refused(&format!("approve {plan} --set other --yes"), "--dry-run");
        assert_eq!(bed.sim().writes().len(), 0);

        let approve =
            format!("approve {plan} --set baseline --kind orphaned --account search --reason CHG-7 --yes");
        let run = person.json(&approve)["run_id"].as_str().unwrap().to_owned();
        assert!(bed.sim().instance((BASELINE, SEARCH, IRELAND)).is_none());
        assert!(bed.sim().instance((BASELINE, PAYMENTS, IRELAND)).unwrap().overrides.is_empty());
        person.run(&format!("approve {plan} --kind override-drift --yes"), 0);

        let entries =
            |options: &str| person.json(&format!("history {options}"))["history"].as_array().unwrap().len();
        let options = [
            "",
            "--since 1d",
            "--since 2999-01-01",
            "--destructive",
            &format!("--run {run}"),
            "--account payments",
        ];
        assert_eq!(options.map(entries), [2, 2, 0, 1, 1, 1]);
        assert_eq!(person.json("history --destructive")["history"][0]["reason"], "CHG-7");
        assert_saved("history", &transcript(&person, &["history --destructive"]));

        bed.sim().silently(|sim| sim.rename_ou(&ous[1], "Playground"));
        person.is_refused("policy rollback 2 --yes", "is the current one");
        person.is_refused("policy rollback", "Pass --yes");
        person.only_as = Some(Person::Viewer);
        person.is_refused("policy rollback --yes", "dynamodb:");
        person.only_as = None;
        assert_saved("policy_rollback", &transcript(&person, &["policy rollback --yes"]));
        bed.settle().await;
        let status = person.json("status");
        assert_eq!(status["policy_version"], 3);
        let is_wanted_again = |it: &Value| it["kind"] == "missing" && it["account"] == SEARCH;
        assert!(status["findings"].as_array().unwrap().iter().any(is_wanted_again), "{status:#}");
    });
}

#[test]
fn a_rollback_recovers_from_a_lost_current_policy() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::STATELESS, "report").await;
        let (table, key) = (bed.table(), Key::new("policy", "current"));
        let pointer = table.get(&key).await.unwrap().unwrap();
        table.transact(vec![Write::Delete(key, pointer.revision)]).await.unwrap();
        let operator = Operator::new(&bed).await;
        assert_eq!(operator.json("policy rollback --yes")["back_to_version"], 1);
        assert_eq!(operator.json("status")["policy_version"], 2);
    });
}

#[test]
fn what_auto_would_have_done_is_summed_up_and_the_index_has_entries_of_format_1() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::STATELESS, "report").await;
        bed.push(&policy("report", "/Workloads", OVERRIDE)).await;
        let operator = Operator::new(&bed).await;
        for _ in 0..2 {
            operator.run("run", 0);
        }
        let sums = &operator.json("status")["report_mode"];
        assert_eq!(
            [&sums["repairs"], &sums["deletions"]],
            [3, 1],
            "an override, a removal and its OU: {sums:#}"
        );
        assert_saved("report_mode", &transcript(&operator, &["status", "history --reported --destructive"]));
        assert_eq!(operator.json("history --destructive")["history"], json!([]));

        for line in include_str!("cases/format-1.jsonl").lines() {
            let (pk, sk, body): (String, String, _) = serde_json::from_str(line).unwrap();
            if pk.starts_with("history#") {
                let item = Item { key: Key { pk, sk }, revision: 0, expires: None, body };
                bed.table().transact(vec![Write::Put(item)]).await.unwrap();
            }
        }
        assert_eq!(operator.json("history --since 2020-01-01")["history"][0]["outcome"], "repaired");
    });
}
