//! Each function's peak memory, apart from the simulator's and the table's.

pub mod function;
mod host;
pub mod large_templates;
mod plan_command;
pub mod preview;
mod protocol;

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use stackmend_beds::fast::FastBed;
use stackmend_beds::fast::asl::{self, Definition, Progress, Tasks};
use stackmend_beds::infra::Template;
use stackmend_beds::{Bed, Function, Machine, Options};
use stackmend_engine::table::MemoryTable;
use stackmend_sim::{Generated, MemberRole, Sim};

use crate::figures::Figures;
use crate::reference::{policy, simulator};
use crate::rows::sweeps::scheduled;
use host::Host;

/// The most events that the queue hands to one invocation.
fn batch_size() -> usize {
    Template::hub().number("IntakeSource", "BatchSize") as usize
}

/// Pushes the policy on a fast bed, and takes its organization and its policy and account records.
async fn host(sim: Sim, policy: &str) -> Host {
    let bed = FastBed::start(sim, &Options::default());
    bed.push(policy).await;
    let table = MemoryTable::default();
    let written: std::collections::BTreeSet<_> = (bed.journal().calls.iter())
        .filter(|call| call.is_table() && call.is_write())
        .flat_map(|call| call.request.split(", ").filter_map(|key| Some(key.split_once(" / ")?.0.to_owned())))
        .collect();
    for partition in written {
        let mut after = None;
        loop {
            let page = bed.table().query(&partition, after.as_deref()).await.expect("a read");
            table.items().extend(page.items.into_iter().map(|item| (item.key.clone(), item)));
            after = page.next;
            if after.is_none() {
                break;
            }
        }
    }
    let placeholder = Sim::new(0, bed.now());
    let sim = std::mem::replace(&mut *bed.sim(), placeholder);
    Host::new(sim, table)
}

async fn reference_host(accounts: usize) -> (Host, Generated) {
    let (sim, org) = simulator(accounts);
    (host(sim, &policy(&org, "0")).await, org)
}

impl Host {
    /// `name` must be new.
    async fn reconcile(&self, name: &str, input: Value) -> (Value, Progress) {
        let definition = Definition::shipped(&Template::hub(), Machine::Reconcile);
        let arn = format!("arn:aws:states:us-east-1:111111111111:execution:stackmend-reconcile:{name}");
        let progress = Mutex::default();
        let output = asl::run(&definition, &arn, input, self, &progress).await.expect("the run succeeds");
        (output, progress.into_inner().unwrap())
    }

    fn report(&self, work: &str, figures: &mut Figures) {
        for (function, peaks) in self.peaks.lock().unwrap().iter() {
            figures.amount(&format!("{work}_{function}_megabytes"), peaks.bytes as f64 / f64::from(1 << 20));
            figures.amount(&format!("{work}_{function}_longest_seconds"), peaks.invocation_seconds);
        }
    }
}

/// No account has the member role yet. Two daily sweeps and an hourly one follow each other.
pub async fn without_roles(accounts: usize, figures: &mut Figures) {
    let (host, org) = reference_host(accounts).await;
    let instances: usize = {
        let mut sim = host.sim.lock().unwrap();
        org.accounts.iter().for_each(|account| sim.remove_role(account, MemberRole::Read));
        sim.sets().map(|set| set.instances().count()).sum()
    };
    for day in ["first", "second"] {
        let (output, _) = host.reconcile(day, scheduled("stacks")).await;
        let open = output["open"].as_array().expect("a list").iter();
        let counted: u64 = open.filter_map(|finding| finding["count"].as_u64()).sum();
        assert!(
            output["findings"] == instances || counted == instances as u64,
            "every instance is unknown: {output}"
        );
    }
    host.reconcile("hourly", scheduled("instances")).await;
    plan_command::measure_without_roles(&host, figures).await;
    host.report("memory_without_roles", figures);
    figures.count("memory_without_roles_findings", instances);
    figures.count("memory_without_roles_messages", host.messages.load(Ordering::Relaxed));
}

/// A full sweep that finds a whole OU moved and repairs it, then a full batch of deletions, each in
/// another account and region with no index yet.
pub async fn measure(accounts: usize, figures: &mut Figures) {
    let (host, org) = reference_host(accounts).await;
    let moved: Vec<_> = org.accounts.iter().step_by(org.ous.len()).collect();
    host.sim.lock().unwrap().silently(|sim| moved.iter().for_each(|id| sim.move_account(id, &org.ous[1])));

    let (output, progress) = host.reconcile("memory", json!({})).await;
    assert_eq!(output["repairs"], 2 * moved.len() * org.regions.len(), "every move is repaired: {output}");

    let events = {
        let mut sim = host.sim.lock().unwrap();
        sim.take_events();
        let places = org.accounts.iter().flat_map(|id| org.regions.iter().map(move |region| (id, region)));
        for (account, region) in places.take(batch_size()) {
            sim.janitor_delete_unmanaged(account, region, "AWS::SQS::Queue", "scratch");
        }
        sim.take_events()
    };
    let record =
        |(id, event): (usize, &Value)| json!({"messageId": id.to_string(), "body": event.to_string()});
    let batch = json!({"Records": events.iter().enumerate().map(record).collect::<Value>()});
    let reply = host.invoke(Function::Intake, batch).await.expect("the batch is taken");
    assert_eq!(reply["batchItemFailures"], json!([]));

    host.report("memory", figures);
    figures.count("memory_repairs", 2 * moved.len() * org.regions.len());
    figures.count("memory_history_events", progress.history_events);
    figures.count("memory_largest_payload_bytes", progress.largest_payload);
    let largest_item = host.table.items().values().map(|item| item.size()).max();
    figures.count("memory_largest_item_bytes", largest_item.expect("the table is not empty"));
}
