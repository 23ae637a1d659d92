//! Filters that match nothing, and regions with no set.

use stackmend_sim::{Fault, ROOT};

use crate::workstation::*;

#[test]
fn a_filter_that_names_or_matches_nothing_is_refused_with_what_is_there() {
    let mut org = healthy();
    org.sim.add_ou(&org.workloads, "Vacant");
    let workstation = Workstation::new(org.sim);
    for (filters, advice) in [
        ("--in-region eu-wset-1", "--in-region: there is no region eu-wset-1. Did you mean eu-west-1?"),
        ("--in-region eu-west-1,eu-wset-2", "there is no region eu-wset-2"),
        ("--in-region us-west-2", "The regions in use are eu-west-1."),
        ("--account 333333333333,333333333343", "Did you mean 333333333333 (search)?"),
        ("--account 333333333333 --ou /Sandbox", "None of those accounts is under those OUs."),
        (
            "--account 444444444444 --set baseline",
            "no instance exists or belongs in 444444444444 for baseline",
        ),
        ("--ou /Sandbox/", "--ou: no instance exists or belongs under /Sandbox."),
        ("--ou /Workloads/Vacant", "No account is there."),
        ("--set network", "The sets are baseline."),
    ] {
        for verb in ["plan --detailed-exitcode", "protect-list"] {
            assert_has(&workstation.error(&format!("{verb} {filters}")), &[advice]);
        }
    }
}

#[test]
fn what_has_no_instance_yet_or_nothing_else_left_is_not_refused() {
    let mut org = healthy();
    let newcomer = org.sim.add_account(&org.workloads, "newcomer");

    org.sim.remove_account(SEARCH);
    let workstation = Workstation::new(org.sim);
    workstation.write("p.yaml", &ON_AUTO.replace("eu-west-1", "eu-west-1, us-west-2"));
    let found = |filters: &str| column(&workstation.json(&format!("plan {filters}"))["findings"], &["kind"]);
    assert_eq!(found(&format!("--account {newcomer} --set baseline")), ["missing"]);
    assert_eq!(found("-f p.yaml --in-region us-west-2"), ["missing"; 2]);
    assert_eq!(found(&format!("--account {SEARCH}")).len(), 1);

    assert_eq!(found("--account 111111111111"), [""; 0]);
    assert_has(&workstation.text(&format!("explain baseline {PLAYGROUND}")), &["playground"]);
}

#[test]
fn a_set_that_cannot_be_read_is_not_taken_to_match_nothing() {
    let mut org = healthy();
    org.sim.inject(Fault::deny("ListStackInstances"));
    assert_has(
        &Workstation::new(org.sim).error("plan --in-region us-west-2"),
        &["Grant the permission cloudformation:ListStackInstances"],
    );
}

#[test]
fn a_region_with_no_set_is_refused_and_no_file_is_written() {
    let workstation = Workstation::new(healthy().sim);
    let supposed = format!("plan --move {SEARCH} --to /Sandbox");
    for verb in
        ["plan", "plan --detailed-exitcode", "plan --ou /Workloads", &supposed, "init", "protect-list"]
    {
        let error = workstation.error(&format!("{verb} --region eu-north-1"));
        assert_has(&error, &["holds no StackSet in eu-north-1", "--region"]);
    }
    assert_eq!(workstation.json("init")["stack_sets"], 1);
}

#[test]
fn an_ou_path_may_end_in_a_slash() {
    let mut org = swapped();
    org.sim.add_ou(ROOT, "CI/CD");
    let workstation = Workstation::new(org.sim);
    workstation.write("p.yaml", &ON_AUTO.replace("/Workloads", "/Workloads/"));
    let plan = workstation.json("plan -f p.yaml --ou /Workloads/");
    assert_eq!(column(&plan["findings"], &["kind", "account"]), [format!("missing {PLAYGROUND}")]);
    assert_eq!(workstation.json(&format!("plan --move {PAYMENTS} --to /CI/CD/"))["to"], "/CI/CD");
}

#[test]
fn a_name_stands_for_an_account_only_if_no_other_has_it() {
    let mut org = healthy();
    let with_comma = org.sim.add_account(&org.workloads, "search,payments");
    let twins = [(); 2].map(|()| org.sim.add_account(&org.workloads, "twin"));
    let workstation = Workstation::new(org.sim);
    let plan = workstation.json("plan --account Search,Payments");
    assert_eq!(column(&plan["findings"], &["account"]), [with_comma]);
    assert_eq!(workstation.json("plan --account payments,search")["instances"], 2);
    assert_has(&workstation.error("plan --account twin"), &[&twins[0], &twins[1], "Give the id"]);
    assert_has(&workstation.error("explain baseline serch"), &["Did you mean \"search\"?"]);
}
