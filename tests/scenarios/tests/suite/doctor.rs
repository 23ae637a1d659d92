//! `stackmend doctor` and `stackmend redrive`. A small server stands in for CloudTrail and for the other
//! accounts' EventBridge, which the local cloud does not have.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};
use stackmend_beds::{Bed, BedKind, Options, deployed::DeployedBed, infra::Template};
use stackmend_sim::{MemberRole, ROOT, SetSpec};

use crate::{fixtures::*, operator::Operator};

fn serve_trail_and_rules(is_on: Arc<AtomicBool>, organization: String) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    let (member, management) = (Template::member(), Template::management());
    let rule = |template: &Template, name: &str, is_on: bool| {
        let pattern = template.property(name, "EventPattern").to_string();
        json!({"Name": name, "EventPattern": pattern, "State": if is_on { "ENABLED" } else { "DISABLED" }})
    };
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let is_on = is_on.load(Ordering::Relaxed);
            let reply = json!({
                "trailList": [{"TrailARN": "arn", "IsOrganizationTrail": true, "IsMultiRegionTrail": true, "IncludeGlobalServiceEvents": true}],
                "IsLogging": is_on,
                "Policy": json!({"aws:PrincipalOrgID": if is_on { &organization } else { "o-mistyped00" }}).to_string(),
                "RuleNames": ["NoOpUpdates", "Deletions", "OrganizationChanges"],
                "Rules": [
                    rule(&member, "NoOpUpdates", true), rule(&member, "Deletions", is_on),
                    rule(&management, "OrganizationChanges", is_on), {"Name": "other"},
                ],
            });
            request.respond(tiny_http::Response::from_string(reply.to_string())).unwrap();
        }
    });
    url
}

#[test]
fn doctor_names_each_silent_failure_and_redrive_replays_the_dead_letters() {
    BedKind::Deployed.run(async {
        let bed = DeployedBed::start(healthy_workloads(), &Options::default()).await.unwrap();
        bed.push(BASELINE_ON_AUTO).await;
        let is_on = Arc::new(AtomicBool::new(false));
        let url = serve_trail_and_rules(is_on.clone(), bed.sim().organization_id().into());
        let mut operator = Operator::new(&bed).await;
        operator.variables = ["AWS_ENDPOINT_URL_CLOUDTRAIL", "AWS_ENDPOINT_URL_EVENTBRIDGE"]
            .map(|name| (name, url.clone()))
            .into();

        bed.sim().settings.trusted_access = false;
        bed.sim().remove_role(SEARCH, MemberRole::Read);
        bed.enqueue("not an event").await;
        bed.settle().await;
        let report: Value = serde_json::from_str(&operator.run("doctor --output json", 1).0).unwrap();
        let failed: Vec<_> =
            report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == "failed").collect();
        let expected = [
            ("trusted-access", "activate-organizations-access"),
            ("bus", "OrganizationId=o-"),
            ("trail", "Create or start one"),
            ("management-forwarding", "Deploy infra/management.yaml"),
            ("member-roles", SEARCH),
            ("member-forwarding", "eu-west-1, 222222222222 (payments, /Workloads) us-east-1."),
            ("dead-letters", "stackmend redrive"),
            ("sweep", "No sweep has finished"),
        ];
        assert_eq!(failed.len(), expected.len(), "{report:#}");
        for (check, (name, remedy)) in failed.iter().zip(expected) {
            assert!(check["name"] == name && check["detail"].as_str().unwrap().contains(remedy), "{check}");
        }

        is_on.store(true, Ordering::Relaxed);
        bed.sim().settings.trusted_access = true;
        bed.sim().restore_role(SEARCH, MemberRole::Read);
        bed.reconcile(json!({"trigger": "sweep-instances"})).await.unwrap();
        let log = std::fs::read_to_string(bed.cloud.logs().join("notify.log")).unwrap();
        let metrics: Value =
            serde_json::from_str(log.lines().find(|line| line.contains("_aws")).unwrap()).unwrap();
        assert_eq!((&metrics["SweepsFinished"], &metrics["FindingsLeftOpen"]), (&json!(1), &json!(0)));

        let set = format!("stackmend-member-{}", bed.sim().hub_region());
        let spec = SetSpec::service_managed(&set, &Template::text("member.yaml")).auto_deploy();
        let spec = spec.parameter("HubAccountId", "111111111111").parameter("HubRegion", VIRGINIA);
        bed.sim().add_set(spec.parameter("RoleRegion", IRELAND));
        bed.sim().deploy(&set, &[ROOT], &[IRELAND]);
        let report = operator.run("doctor", 1).0;
        for line in ["ok       member-rollout", "The rollout leaves out us-east-1", "ok       table"] {
            assert!(report.contains(line), "{report}");
        }

        assert_eq!(operator.json("redrive")["moved"], 1);
        assert!(!operator.run("doctor", 0).0.contains("FAILED"));
        bed.settle().await;
        assert_eq!(bed.dead_letters().await, ["not an event"], "it was tried again, and not lost");
    });
}

#[test]
fn doctor_names_a_service_control_policy_that_would_deny_a_restore() {
    BedKind::Deployed.run(async {
        let bed = DeployedBed::start(healthy_workloads(), &Options::default()).await.unwrap();
        let operator = Operator::new(&bed).await;
        let line_with = |exempt_roles: &[&str]| {
            bed.sim().protect_member_stacks("ProtectBaseline", ROOT, exempt_roles);
            let (text, _) = operator.run("doctor", 1);
            text.lines().find(|line| line.contains("service-control-policies")).unwrap().to_owned()
        };
        let denied = line_with(&[]);
        assert!(denied.starts_with("FAILED") && denied.contains("ProtectBaseline (on Root)"), "{denied}");
        assert!(line_with(&["stackmend-repair-*"]).starts_with("ok"));
    });
}
