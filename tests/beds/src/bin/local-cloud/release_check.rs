//! Repairs one fault with the release binaries, as `sam deploy` installs them.

use anyhow::{Result, ensure};
use stackmend_beds::{Bed, Options, deployed::DeployedBed};
use stackmend_sim::{ROOT, SetSpec, SetUpdate, Sim, Skip, templates};

const POLICY: &str =
    "version: 1\nstack_sets: {baseline: {mode: auto, targets: {ous: [/], regions: [eu-west-1]}}}";

pub async fn run() -> Result<()> {
    let mut sim = Sim::new(1, jiff::Timestamp::now());
    let account = sim.add_account(ROOT, "payments");
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[ROOT], &["eu-west-1"]);
    let bed = DeployedBed::start(sim, &Options { with_sam: true, ..Options::default() }).await?;
    bed.push(POLICY).await;

    let instance = ("baseline", account.as_str(), "eu-west-1");
    bed.sim().skip_updates(instance, Skip::Once);
    bed.sim().update_set("baseline", SetUpdate::new().parameter("Release", "2"));
    bed.settle().await;

    let messages = bed.messages().await;
    messages.iter().for_each(|message| println!("{}", message.body));
    let is_repaired = bed.sim().stack(instance).is_some_and(|stack| stack.parameters["Release"] == "2");
    ensure!(
        is_repaired && messages.len() == 1,
        "the stale stack was not repaired: {:#?}",
        bed.executions().await
    );
    println!("The release binaries repaired the stale stack.");
    Ok(())
}
