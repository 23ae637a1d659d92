//! A freeze, a narrow pause and the record, through the command line.

use serde_json::json;
use stackmend_beds::{Bed, BedKind, Options, deployed::DeployedBed};

use crate::{
    cases::scene::{DEV, IN_PROD, PROD, ROOT, WORKLOADS, policy_of, templates, with_baseline},
    operator::Operator,
};

#[test]
fn an_urgent_repair_in_a_freeze_and_a_narrow_pause_are_on_record() {
    BedKind::Deployed.run(async {
        let bed = DeployedBed::start(with_baseline(templates::STATELESS), &Options::default()).await.unwrap();
        let top = "freezes: [{until: 2099-01-01, reason: Audit}]\nteams: {red: {ous: [/Workloads/Prod]}}";
        bed.push(&policy_of(top, &[("baseline", &format!("{WORKLOADS}, allow: [revert-resource]"))])).await;
        let operator = Operator::new(&bed).await;
        bed.sim().silently(|sim| {
            (sim.hotfix(IN_PROD, "Role", "Description", "=hidden"), sim.move_account(DEV, ROOT))
        });

        operator.run("pause --ou /Workloads/Prdo", 1);
        let pause =
            &operator.json("pause --ou /Workloads/Prod --kind resource-modified --until 2h")["pauses"][0];
        assert_eq!(pause["filters"], "--ou /Workloads/Prod --kind resource-modified");
        let held = operator.json("run --depth drift")["findings"].clone();
        assert_eq!([&held[0]["held"], &held[0]["team"], &held[1]["held"]], ["paused", "red", "calendar"]);
        assert_eq!(operator.json("resume")["lifted"], json!([]));
        operator.run("resume --kind resource-modified --ou /Workloads/Prod/", 0);

        let plan = operator.json("run --depth drift")["plan"].as_str().unwrap().to_owned();
        let (explained, _) = operator.run(&format!("explain baseline {PROD}"), 0);
        assert!(
            explained.contains("Team:    red") && explained.contains("Freeze:  [everything, until 2099"),
            "{explained}"
        );
        operator.run(&format!("approve {plan} --now --yes"), 1);
        let (ended, _) =
            operator.run(&format!("approve {plan} --account {PROD} --now --reason =incident --yes"), 0);
        assert!(ended.contains("Still open: 1 finding that this run did not look at"), "{ended}");

        let (text, _) = operator.run("history --ou /Workloads/Prod", 0);
        for part in ["was paused", "was resumed", "overridden with --now", "only claimed", "--show-values"] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
        let (csv, _) = operator.run("history --output csv", 0);
        assert!(csv.lines().count() == 4 && csv.contains(",'=incident,"), "{csv}");
        assert!(![text, csv, operator.json("history").to_string()].concat().contains("hidden"));
        assert!(operator.run("history --show-values", 0).0.contains("Description of Role was =hidden"));
        assert_eq!(operator.json("history --until 2020-01-01")["history"], json!([]));
        assert_eq!(operator.json("history --ou /Sandbox")["history"], json!([]));

        bed.push(&policy_of("", &[("baseline", &format!("{WORKLOADS}, mode: approve"))])).await;
        let plan = operator.json("run")["plan"].as_str().unwrap().to_owned();
        operator.run("plan --html page.html", 0);
        assert!(operator.read("page.html").contains(&format!("stackmend approve {plan} --set baseline")));
        operator.run(&format!("reject {plan} --reason later"), 0);
        let last = &operator.json(&format!("history baseline {DEV}"))["history"][0];
        assert_eq!([&last["outcome"], &last["reason"]], ["rejected", "later"]);
    });
}
