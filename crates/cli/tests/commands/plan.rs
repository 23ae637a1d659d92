use std::collections::BTreeMap;

use serde_json::json;
use stackmend_sim::{Fault, MemberRole, ROOT, SetSpec, SetUpdate, Skip, templates};

use crate::workstation::*;

#[test]
fn with_nothing_deployed_it_finds_faults_and_calls_no_member_account() {
    let workstation = Workstation::new(swapped().sim);
    let ran = workstation.run("--output json plan --detailed-exitcode");
    assert_eq!((ran.code, ran.stderr.lines().count()), (2, 1), "{ran:#?}");
    let plan: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((&plan["schema"], &plan["complete"]), (&json!(1), &json!(true)));
    assert!(plan["no_table"].is_string());
    assert_eq!(
        column(&plan["findings"], &["kind", "account_name", "ou_path", "region", "action", "held"]),
        [
            "orphaned search /Sandbox eu-west-1 delete-instance no-targets",
            "missing playground /Workloads eu-west-1 create-instance no-targets"
        ]
    );
    let mut counted = BTreeMap::<_, u64>::new();
    for call in workstation.calls().iter().filter(|call| call.api != "GetCallerIdentity") {
        assert_eq!(call.caller.role, None);
        *counted.entry(format!("{}:{}", call.service, call.api)).or_default() += 1;
    }
    assert_eq!(plan["api_calls"], json!(counted));
}

#[test]
fn under_a_file_it_says_what_would_run_and_why_removals_are_uncovered() {
    let workstation = Workstation::new(swapped().sim);
    workstation.write("p.yaml", ON_AUTO);
    assert_has(
        &workstation.text("plan -f p.yaml"),
        &[
            "1 missing: create-instance would run",
            "1 orphaned: delete-instance, held (uncovered)",
            "333333333333 (search, /Sandbox) in eu-west-1",
            "there is no record of coverage",
        ],
    );
}

#[test]
fn ignored_findings_are_listed_and_do_not_fail_a_pipeline() {
    let workstation = Workstation::new(swapped().sim);
    workstation.write("p.yaml", &format!("{ON_AUTO}ignore: {{stack_sets: baseline}}"));
    assert_eq!(
        column(&workstation.json("plan -f p.yaml --detailed-exitcode")["findings"], &["held"]),
        ["ignored"; 2]
    );
}

#[test]
fn filters_narrow_the_findings_and_a_mistyped_one_is_an_error() {
    let workstation = Workstation::new(swapped().sim);
    let kinds =
        |filter: &str| column(&workstation.json(&format!("plan {filter}"))["findings"], &["kind", "ou_path"]);
    assert_eq!(kinds("--ou /Sandbox --set baseline"), ["orphaned /Sandbox"]);
    assert_eq!(kinds("--account 4444-4444-4444"), ["missing /Workloads"]);
    assert_eq!(kinds("--in-region eu-west-1,us-east-1").len(), 2);
    assert_has(&workstation.error("plan --set baselin"), &["Did you mean \"baseline\"?"]);
    assert_has(&workstation.error("plan --account 555555555555"), &["not in the organization"]);
}

#[test]
fn a_partial_read_is_incomplete_and_no_read_at_all_is_an_error() {
    let mut org = healthy();
    org.sim.add_set(SetSpec::service_managed("network", templates::STATELESS));
    org.sim.inject(Fault::deny("ListStackInstances").mentioning("network"));
    let workstation = Workstation::new(org.sim);
    let plan = workstation.json("plan");
    assert_eq!(plan["complete"], false);
    assert_eq!(column(&plan["findings"], &["kind", "stack_set", "account"]), ["unknown network -"]);

    workstation.sim().inject(Fault::deny("ListStackInstances"));
    let error = workstation.error("plan --no-cache");
    assert_has(&error, &["Grant the permission cloudformation:ListStackInstances"]);
}

#[test]
fn a_deeper_look_goes_through_the_named_role_and_shows_no_value() {
    let mut org = healthy();
    org.sim.remove_role(PAYMENTS, MemberRole::Read);
    org.sim.skip_updates(("baseline", PAYMENTS, IRELAND), Skip::Once);
    org.sim.update_set("baseline", SetUpdate::new().parameter("Release", "hush-hush"));
    org.sim.settle();
    let workstation = Workstation::new(org.sim);
    assert_eq!(column(&workstation.json("plan --depth stacks")["findings"], &["kind"]), ["unknown"]);
    let plan = workstation.json("plan --depth stacks --member-role Auditor --html page.html");
    assert_eq!(column(&plan["findings"], &["kind", "account"]), [format!("stale {PAYMENTS}")]);
    assert!(!format!("{plan}{}", workstation.read("page.html")).contains("hush-hush"));
}

#[test]
fn names_stay_text_on_the_terminal_and_in_the_page() {
    let mut org = healthy();
    let ou = org.sim.add_ou(&org.workloads, "<img src=x onerror=alert(1)>");
    org.sim.add_account(&ou, "\u{1b}[2J</summary><script>\nalert(1)</script>");
    let workstation = Workstation::new(org.sim);
    let text = workstation.text("plan --html page.html");
    assert!(!text.contains('\u{1b}') && text.contains("<script> alert(1)"), "{text:?}");
    let page = workstation.read("page.html");
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains("://"), "{page}");
    assert_has(
        &page,
        &["/Workloads/&lt;img src=x", "href=\"#cell-0-1\"", "id=\"cell-0-1\"", "create-instance"],
    );
}

#[test]
fn two_thousand_findings_fit_a_screen() {
    let mut sim = empty_sim();
    let workloads = sim.add_ou(ROOT, "Workloads");
    let teams = ["Red", "Green"].map(|name| sim.add_ou(&workloads, name));
    for set in ["audit", "baseline"] {
        sim.add_set(SetSpec::service_managed(set, templates::STATELESS));
        sim.deploy(set, &[&workloads], &[IRELAND, "us-east-1", "us-west-2", "eu-north-1"]);
    }
    for number in 0..250 {
        sim.add_account(&teams[number % 2], &format!("team-{number}"));
    }
    let text = Workstation::new(sim).text("plan");
    assert_has(&text, &["2000 findings", "1000 missing", "/Workloads/Red (125)"]);
    assert!(text.lines().count() <= 24, "{text}");
}

#[test]
fn the_page_has_the_worst_finding_first_and_says_what_was_not_checked() {
    let mut org = org_with(SetSpec::service_managed("baseline", templates::ARCHIVE));
    org.sim.move_account(SEARCH, &org.sandbox);
    for name in ["first", "second"] {
        org.sim.add_account(&org.workloads, name);
    }
    let workstation = Workstation::new(org.sim);
    workstation.write("p.yaml", ON_AUTO);
    workstation.text("plan -f p.yaml --html page.html");
    let page = workstation.read("page.html");
    let in_order = [
        "does not say whether each stack is in a healthy status",
        "The repair could lose data",
        "Bucket (AWS::S3::Bucket)",
        "To get a plan to approve",
        "baseline: 2 missing",
        "To repair now",
        "--depth drift",
        "<table>",
    ];
    assert!(in_order.map(|part| page.find(part).expect(part)).is_sorted(), "{page}");
}
