//! Breaks a small organization in four ways, and shows what the deployed pipeline does about it.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use serde_json::json;
use stackmend_beds::deployed::DeployedBed;
use stackmend_beds::{Bed, Machine, Options};
use stackmend_sim::{ROOT, SetSpec, SetUpdate, Sim, Skip, templates};

const REGION: &str = "eu-west-1";
const BASELINE: &str = "baseline";
const WORKER: &str = "worker";

struct Organization {
    production: String,
    staging: String,
    payments: String,
    search: String,
    preview: String,
    /// The id of a stack that no set owns.
    toolkit: String,
}

pub async fn run() -> Result<()> {
    let started = Instant::now();
    let mut sim = Sim::new(1, Timestamp::now());
    let organization = Organization::build(&mut sim);
    let Organization { staging, payments, search, toolkit, .. } = &organization;

    println!(
        "Deploying infra/template.yaml to ministack, beside a simulated organization. Nothing reaches AWS."
    );
    let bed = DeployedBed::start(sim, &Options::default()).await?;
    let first_policy = policy("/Production, /Staging, /Legacy");
    println!("Pushing this policy:\n\n{}", indented(&first_policy));
    bed.push(&first_policy).await;
    let mut seen = 0;

    heading("1. A set's parameter changes, and one stack answers \"No updates are to be performed.\"");
    bed.sim().skip_updates((BASELINE, payments, REGION), Skip::Once);
    bed.sim().update_set(BASELINE, SetUpdate::new().parameter("Release", "2"));
    show_messages(&bed, &mut seen).await?;

    heading("2. The policy drops /Legacy, and the account search moves from /Production to /Staging");
    bed.push(&policy("/Production, /Staging")).await;
    bed.sim().move_account(search, staging);
    show_messages(&bed, &mut seen).await?;
    println!("\nA dropped OU causes no event. The hourly sweep finds it:");
    bed.start(Machine::Reconcile, json!({"trigger": "sweep-instances"})).await;
    show_messages(&bed, &mut seen).await?;

    heading("3. A janitor deletes an untagged queue of the account payments");
    bed.sim().janitor_delete((WORKER, payments, REGION), "Queue");
    show_messages(&bed, &mut seen).await?;

    heading("4. The janitor deletes a role of CDKToolkit, a stack that no StackSet owns");
    bed.sim().janitor_delete_by_stack_id(toolkit, "Role");
    show_messages(&bed, &mut seen).await?;

    heading("5. A manual execution with {}");
    let writes_before = bed.sim().writes().len();
    let output = bed.reconcile(json!({})).await.map_err(|failure| anyhow!("it failed: {failure:?}"))?;
    println!("{}", indented(&serde_json::to_string_pretty(&output)?));
    ensure!(bed.sim().writes().len() == writes_before, "the manual execution wrote to AWS");
    ensure!(output["status"] == "healthy", "the manual execution found something");
    ensure!(bed.dead_letters().await.is_empty(), "an event went to the dead-letter queue");

    organization.check(&bed.sim())?;
    println!(
        "It wrote nothing, and the simulator confirms a healthy organization. ({:.0?})",
        started.elapsed()
    );
    Ok(())
}

fn policy(baseline_ous: &str) -> String {
    format!(
        "\
version: 1
limits: {{grace: 1s}}
defaults: {{mode: auto}}
stack_sets:
  {BASELINE}:
    targets: {{ous: [{baseline_ous}], regions: [{REGION}]}}
  {WORKER}:
    targets: {{ous: [/Production], regions: [{REGION}]}}
    on_removal: keep-data  # its queue stays when an account leaves
stacks:
  - {{names: [CDKToolkit], ous: [/Production], regions: [{REGION}], mode: auto}}
"
    )
}

impl Organization {
    fn build(sim: &mut Sim) -> Self {
        let [production, staging, legacy] =
            ["Production", "Staging", "Legacy"].map(|name| sim.add_ou(ROOT, name));
        let [payments, search] = ["payments", "search"].map(|name| sim.add_account(&production, name));
        let preview = sim.add_account(&staging, "preview");
        for name in ["old-billing", "old-reports"] {
            sim.add_account(&legacy, name);
        }
        sim.add_set(SetSpec::service_managed(BASELINE, templates::STATELESS).parameter("Release", "1"));
        sim.deploy(BASELINE, &[&production, &staging, &legacy], &[REGION]);
        sim.add_set(SetSpec::service_managed(WORKER, templates::WORKER));
        sim.deploy(WORKER, &[&production], &[REGION]);
        let toolkit = sim.add_stack(&payments, REGION, "CDKToolkit", templates::STATELESS);
        Self { production, staging, payments, search, preview, toolkit }
    }

    /// Judges by the simulator's own state, not by what the pipeline reported.
    fn check(&self, sim: &Sim) -> Result<()> {
        let Self { production, staging, payments, search, preview, toolkit } = self;
        let role = sim.stack_by_id(toolkit).and_then(|stack| sim.live_resource(stack, "Role"));
        ensure!(role.is_some(), "CDKToolkit lacks its role");
        let kept = sim.live_resources(search).any(|it| it.resource_type == "AWS::SQS::Queue");
        ensure!(kept, "the account search has lost its queue");
        let expected = [
            (
                BASELINE,
                "2",
                BTreeSet::from([production, staging]),
                BTreeSet::from([payments, search, preview]),
            ),
            (WORKER, "1", BTreeSet::from([production]), BTreeSet::from([payments])),
        ];
        for (name, release, ous, accounts) in expected {
            let set = sim.set(name);
            ensure!(set.targets.keys().eq(ous), "{name} targets {:?}", set.targets);
            let stacks = sim.accounts().flat_map(|account| sim.stacks(&account.id));
            let stacks: Vec<_> = stacks
                .filter(|stack| stack.stack_set.as_ref().is_some_and(|s| s.starts_with(name)))
                .collect();
            ensure!(
                stacks.iter().map(|stack| &stack.account).eq(accounts.clone()),
                "{name} has the wrong stacks"
            );
            let current = set.instances().map(|instance| (&instance.account, instance.status));
            ensure!(
                current.eq(accounts.into_iter().map(|id| (id, "CURRENT"))),
                "{name} has the wrong instances"
            );
            for stack in stacks {
                ensure!(stack.parameters["Release"] == release, "{} is stale", stack.name);
                let gone = stack.resources.keys().find(|id| sim.live_resource(stack, id).is_none());
                ensure!(gone.is_none(), "{} lacks {gone:?}", stack.name);
            }
        }
        Ok(())
    }
}

/// Lets the pipeline work, and prints the messages that are new.
async fn show_messages(bed: &DeployedBed, seen: &mut usize) -> Result<()> {
    bed.settle().await;
    let messages = bed.messages().await.split_off(*seen);
    *seen += messages.len();
    ensure!(!messages.is_empty(), "the pipeline sent no message");
    for message in messages {
        println!("\n{}", indented(&format!("Subject: {}\n\n{}", message.subject, message.body)));
    }
    Ok(())
}

fn heading(text: &str) {
    println!("\n{text}\n{}", "=".repeat(text.len()));
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  | {line}").trim_end().to_owned() + "\n").collect()
}
