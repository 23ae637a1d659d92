//! The organization of the tutorial.

use stackmend_sim::{ROOT, SetSpec, SetUpdate, Sim, Skip, templates};

const REGION: &str = "eu-west-1";

/// StackSets shows every instance as CURRENT, yet one stack in each OU has missed an update.
pub fn fill(sim: &mut Sim) {
    let [prod, sandbox] = ["Prod", "Sandbox"].map(|name| sim.add_ou(ROOT, name));
    let payments = sim.add_account_with_id(&prod, "payments", "222222222222");
    sim.add_account_with_id(&prod, "search", "333333333333");
    let playground = sim.add_account_with_id(&sandbox, "playground", "444444444444");
    let template = format!("{}  AuditLog: {{Type: 'AWS::Logs::LogGroup'}}\n", templates::STATELESS);
    sim.add_set(SetSpec::service_managed("baseline", &template).parameter("Release", "1"));
    sim.deploy("baseline", &[&prod, &sandbox], &[REGION]);
    for account in [&payments, &playground] {
        sim.skip_updates(("baseline", account, REGION), Skip::Once);
    }
    sim.silently(|sim| sim.update_set("baseline", SetUpdate::new().parameter("Release", "2")));
}
