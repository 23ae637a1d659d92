//! CloudFormation's refusal of `DELEGATED_ADMIN` proves nothing by itself.

use stackmend_sim::{Fault, ROOT, SetSpec, Sim, templates};

use crate::{stand_in::refusal, workstation::*};

const LOOK_UP: &str = "ListDelegatedAdministrators";

/// A delegated administrator with a service-managed set and a self-managed one.
fn delegate() -> Sim {
    let mut sim = empty_sim();
    sim.delegate_hub();
    let workloads = sim.add_ou(ROOT, "Workloads");
    sim.add_account_with_id(&workloads, "payments", PAYMENTS);
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[&workloads], &[IRELAND]);
    sim.add_set(SetSpec::self_managed("own", templates::STATELESS));
    sim.deploy("own", &[PAYMENTS], &[IRELAND]);
    sim
}

fn disowned(request: &str) -> Option<(u16, String)> {
    (request.contains("CallAs=DELEGATED_ADMIN"))
        .then(|| refusal("ValidationError", "Account used is not a delegated administrator"))
}

#[test]
fn a_delegate_and_the_management_account_pay_no_look_up() {
    for (sim, sets) in [(delegate(), 2), (healthy().sim, 1)] {
        let workstation = Workstation::new(sim);
        assert_eq!(workstation.json("plan")["stack_sets"], sets);
        assert!(workstation.calls().iter().all(|call| call.api != LOOK_UP));
    }
}

#[test]
fn a_delegate_that_is_disowned_gets_an_error_from_every_verb() {
    let workstation = Workstation::new(delegate()).answering(disowned);
    workstation.write("p.yaml", ON_AUTO);
    let explain = format!("explain baseline {PAYMENTS}");
    for verb in ["protect-list", "plan --detailed-exitcode", "init", "policy check p.yaml", &explain] {
        assert_has(&workstation.error(verb), &["Account used is not", "Yet Organizations lists", LOOK_UP]);
    }
}

#[test]
fn a_look_up_that_fails_shows_nothing() {
    let mut sim = delegate();
    sim.inject(Fault::deny(LOOK_UP));
    assert_has(
        &Workstation::new(sim).answering(disowned).error("protect-list"),
        &["only this call can show", "Grant the permission organizations:ListDelegatedAdministrators"],
    );
}

#[test]
fn an_account_that_is_shown_to_be_no_delegate_works_on_its_own_sets() {
    let workstation = Workstation::new(delegate()).answering(|request| {
        let others = r#"{"DelegatedAdministrators": [{"Id": "777777777777"}]}"#;
        disowned(request).or_else(|| request.contains(LOOK_UP).then(|| (200, others.into())))
    });
    let owners = column(&workstation.json("protect-list")["resources"], &["stack_set"]);
    // The stacks of the sets that it cannot see count as plain ones.
    assert_eq!(owners, ["-", "-", "-", "own", "own", "own"]);
    assert_eq!(workstation.json("plan --detailed-exitcode")["stack_sets"], 1);
}
