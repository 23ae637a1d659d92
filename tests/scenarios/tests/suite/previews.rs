//! What a preview shows is what runs, and it says when it cannot tell.

use jiff::SignedDuration;
use serde_json::{Value, json};
use stackmend_beds::{Bed, BedKind, Options, deployed::DeployedBed};
use stackmend_sim::{Fault, MemberRole, ROOT, RevertDrift, SetSpec, SetUpdate, templates};

use crate::{
    cli::two_ous,
    fixtures::{BASELINE, IRELAND, PAYMENTS, SEARCH},
    operator::Operator,
    review::{BOTH, hub, policy},
};

const DIFF: &str = "policy diff --detailed-exitcode --no-cache";

/// The role exists only while the policy overrides `Level`.
const RESCUE: &str = "
Parameters: {Level: {Type: String, Default: one}}
Conditions: {Two: !Equals [!Ref Level, two]}
Resources:
  Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !Ref Level}}
  Rescue: {Type: 'AWS::IAM::Role', Condition: Two, Properties: {RoleName: rescue}}";

fn diff(person: &Operator, code: i32) -> Value {
    serde_json::from_str(&person.run(&format!("{DIFF} --output json"), code).0).unwrap()
}

fn denying_every_call() -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    let denial =
        || tiny_http::Response::from_string(r#"{"__type": "AccessDeniedException"}"#).with_status_code(400);
    std::thread::spawn(move || server.incoming_requests().for_each(|request| _ = request.respond(denial())));
    url
}

async fn about_to_drop_the_override(bed: &DeployedBed) -> Operator<'_> {
    let person = Operator::new(bed).await;
    bed.push(&policy("auto", BOTH, "parameters: [{ous: [/Sandbox], values: {Level: two}}]")).await;
    person.run("run", 0);
    person.write("stackmend.yaml", &policy("auto", BOTH, ""));
    person
}

#[test]
fn whichever_read_is_denied_a_diff_does_not_pass_for_one_without_losses() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(RESCUE, "auto").await;
        let mut person = about_to_drop_the_override(&bed).await;
        bed.settle().await;
        bed.sim().take_calls();
        assert_eq!(diff(&person, 3)["findings"][0]["destroys"], json!(["Rescue (AWS::IAM::Role)"]));
        let reads = bed.sim().call_counts();
        assert!(reads.len() > 12, "{reads:?}");
        for api in reads.keys() {
            bed.sim().inject(Fault::deny(api));
            person.run_expecting(DIFF, &[1, 3]);
            bed.sim().clear_faults();
        }
        person.variables.push(("AWS_ENDPOINT_URL_DYNAMODB", denying_every_call()));
        person.run(DIFF, 1);
        assert_eq!(person.json("plan")["complete"], false);
    });
}

#[test]
fn a_rollout_delays_a_loss_and_does_not_hide_it() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(RESCUE, "auto").await;
        let person = about_to_drop_the_override(&bed).await;
        bed.sim().settings.operation_duration = SignedDuration::from_hours(1);
        bed.sim().update_set(BASELINE, SetUpdate::new());
        let shown = diff(&person, 3);
        assert_eq!((&shown["findings"][0]["held"], &shown["complete"]), (&json!("busy"), &json!(false)));
        assert_eq!(shown["findings"][0]["destroys"], json!(["Rescue (AWS::IAM::Role)"]));

        let kept = "parameters: [{ous: [/Sandbox], values: {Level: two}}]";
        person.write("stackmend.yaml", &policy("auto", BOTH, kept));
        diff(&person, 1);
        person.write("stackmend.yaml", &policy("report", BOTH, kept));
        diff(&person, 2);
    });
}

#[test]
fn a_pause_delays_a_deletion_and_does_not_hide_it() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::STATELESS, "auto").await;
        let person = Operator::new(&bed).await;
        person.run("pause", 0);
        let dropped = policy("auto", "/Workloads", "");
        bed.push(&dropped).await;
        person.run("run", 0);
        person.write("stackmend.yaml", &dropped);
        let shown = diff(&person, 3);
        assert_eq!((&shown["summary"]["destroy"], &shown["guards_removed"]), (&json!(1), &json!([])));
    });
}

#[test]
fn a_change_that_only_takes_guards_away_lists_them() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::ARCHIVE, "approve").await;
        let person = Operator::new(&bed).await;
        person.write("stackmend.yaml", &policy("auto", BOTH, "allow: [delete-data]"));
        let listed = json!([
            {"stack_set": BASELINE, "key": "mode", "change": "becomes auto"},
            {"stack_set": BASELINE, "key": "allow", "change": "gains delete-data"},
        ]);
        assert_eq!(diff(&person, 3)["guards_removed"], listed);
        for form in ["policy diff", "policy diff --output markdown"] {
            assert!(person.run(form, 0).0.contains("baseline: allow gains delete-data"));
        }
    });
}

#[test]
fn every_preview_shows_the_rebuild_that_follows_a_failed_restore() {
    BedKind::Deployed.run(async {
        let (mut sim, _) = two_ous(templates::STATELESS, &[IRELAND]);
        sim.switches.revert_drift = RevertDrift::Refused;
        sim.silently(|sim| sim.janitor_delete((BASELINE, PAYMENTS, IRELAND), "Role"));
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let (person, may_rebuild) =
            (Operator::new(&bed).await, policy("auto", BOTH, "allow: [rebuild-instance]"));
        bed.push(&may_rebuild).await;
        person.run("pause", 0);
        person.run("run --depth drift", 0);
        person.write("stackmend.yaml", &may_rebuild);

        let shown = diff(&person, 3);
        assert_eq!((&shown["summary"]["destroy"], &shown["summary"]["may_destroy"]), (&json!(0), &json!(1)));
        for preview in [shown, person.json("plan"), person.json("run --dry-run --depth drift")] {
            let next = &preview["findings"][0]["may_follow"][0];
            assert_eq!(
                [&next["action"], &next["impact"]["stack"]],
                ["rebuild-instance", "delete"],
                "{preview:#}"
            );
        }
        assert!(
            person
                .run("plan", 0)
                .0
                .contains("if that fails, rebuild-instance runs unasked (delete the stack;")
        );
        person.write("stackmend.yaml", &policy("auto", BOTH, ""));
        assert_eq!(diff(&person, 2)["findings"][0]["may_follow"], Value::Null);
    });
}

#[test]
fn a_preview_counts_as_covered_what_the_push_will_record() {
    BedKind::Deployed.run(async {
        let (bed, ous) = hub(templates::STATELESS, "auto").await;
        let newcomer = bed.sim().silently(|sim| {
            let account = sim.add_account(&ous[0], "newcomer");
            sim.deploy(BASELINE, &[&ous[0]], &[IRELAND]);
            account
        });
        let person = Operator::new(&bed).await;
        let excluded = policy("auto", BOTH, &format!("exclude: {{accounts: ['{newcomer}']}}"));
        person.write("stackmend.yaml", &excluded);
        for preview in [diff(&person, 3), person.json("plan -f stackmend.yaml")] {
            let holds = preview["findings"][0]["holds"].as_array().unwrap();
            assert!(holds.iter().all(|hold| hold["code"] == "grace"), "{preview:#}");
        }
    });
}

#[test]
fn an_account_that_the_hub_cannot_read_either_does_not_fail_every_diff() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::STATELESS, "auto").await;
        let person = Operator::new(&bed).await;
        bed.sim().remove_role(SEARCH, MemberRole::Read);
        person.run("run --depth stacks", 0);
        person.write("stackmend.yaml", &policy("approve", BOTH, ""));
        assert_eq!(diff(&person, 2)["complete"], false);
    });
}

#[test]
fn explain_gives_the_mode_that_holds_a_removal() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::STATELESS, "auto").await;
        bed.push(&policy("auto", BOTH, "modes: {/Sandbox: approve}")).await;
        bed.sim().silently(|sim| sim.move_account(SEARCH, ROOT));
        let person = Operator::new(&bed).await;
        let mode = |account| person.json(&format!("explain baseline {account}"))["mode"].clone();
        assert_eq!([mode(SEARCH), mode(PAYMENTS)], ["approve", "auto"]);
    });
}

#[test]
fn neither_a_failed_instance_nor_an_ignored_read_hides_a_loss() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(RESCUE, "auto").await;
        let person = about_to_drop_the_override(&bed).await;
        person.write("stackmend.yaml", &(policy("auto", BOTH, "") + "ignore: [{kinds: [unknown]}]"));
        bed.sim().inject(Fault::deny("DescribeStackInstance"));
        assert_eq!(diff(&person, 1)["complete"], false);

        bed.sim().clear_faults();
        bed.sim().silently(|sim| {
            sim.fail_deployments(SEARCH, "Rate exceeded");
            sim.update_set(BASELINE, SetUpdate::new().tag("team", "platform").failure_tolerance(9));
        });
        let shown = diff(&person, 3);
        assert!(shown["findings"].to_string().contains("Rescue (AWS::IAM::Role)"), "{shown:#}");
    });
}

#[test]
fn letting_go_of_a_set_shows_the_removals_that_the_cap_then_no_longer_holds() {
    BedKind::Deployed.run(async {
        let (mut sim, ous) = two_ous(templates::STATELESS, &[IRELAND]);
        sim.add_set(SetSpec::service_managed("other", templates::STATELESS));
        sim.deploy("other", &[&ous[0], &ous[1]], &[IRELAND]);
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let entry = |name, ous| {
            format!("  {name}: {{mode: auto, targets: {{ous: [{ous}], regions: [eu-west-1]}}}}\n")
        };
        let of = |entries: &[String]| {
            format!("version: 1\nlimits: {{removal_accounts_per_day: 1}}\nstack_sets:\n{}", entries.concat())
        };
        bed.push(&of(&[entry("baseline", BOTH), entry("other", BOTH)])).await;
        let halves = [entry("baseline", "/Workloads"), entry("other", "/Sandbox")];
        bed.push(&of(&halves)).await;
        let person = Operator::new(&bed).await;
        person.run("run", 0);
        person.write("stackmend.yaml", &of(&halves[..1]));
        let shown = diff(&person, 3);
        assert_eq!(
            (&shown["findings"][0]["action"], &shown["findings"][0]["held"]),
            (&json!("delete-instance"), &Value::Null)
        );
    });
}

#[test]
fn a_move_out_of_an_ignored_ou_shows_the_deletion_that_it_sets_off() {
    BedKind::Deployed.run(async {
        let (bed, _) = hub(templates::STATELESS, "auto").await;
        bed.push(&(policy("auto", "/Workloads", "") + "ignore: [{ous: [/Sandbox]}]")).await;
        let moved = Operator::new(&bed).await.json("plan --move search --to /");
        assert_eq!(moved["stacks"][0]["change"], "delete", "{moved:#}");
    });
}
