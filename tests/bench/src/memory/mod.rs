//! Each function's peak memory, apart from the simulator's and the table's.

pub mod function;
mod host;
mod protocol;

use std::sync::Mutex;

use serde_json::{Value, json};
use stackmend_beds::fast::FastBed;
use stackmend_beds::fast::asl::{self, Definition, Tasks};
use stackmend_beds::infra::Template;
use stackmend_beds::{Bed, Function, Machine, Options};
use stackmend_engine::table::MemoryTable;
use stackmend_sim::{Generated, Sim};

use crate::figures::Figures;
use crate::reference::{policy, simulator};
use host::Host;

/// The most events that the queue hands to one invocation.
fn batch_size() -> usize {
    Template::hub().number("IntakeSource", "BatchSize") as usize
}

/// Pushes the policy on a fast bed, and takes its organization and its policy and account records.
async fn host(accounts: usize) -> (Host, Generated) {
    let (sim, org) = simulator(accounts);
    let bed = FastBed::start(sim, &Options::default());
    bed.push(&policy(&org, "0")).await;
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
    (Host::new(sim, table), org)
}

/// A full sweep that finds a whole OU moved and repairs it, then a full batch of deletions, each in
/// another account and region with no index yet.
pub async fn measure(accounts: usize, figures: &mut Figures) {
    let (host, org) = host(accounts).await;
    let moved: Vec<_> = org.accounts.iter().step_by(org.ous.len()).collect();
    host.sim.lock().unwrap().silently(|sim| moved.iter().for_each(|id| sim.move_account(id, &org.ous[1])));

    let (definition, progress) =
        (Definition::shipped(&Template::hub(), Machine::Reconcile), Mutex::default());
    let arn = "arn:aws:states:us-east-1:111111111111:execution:stackmend-reconcile:memory";
    let output = asl::run(&definition, arn, json!({}), &host, &progress).await.expect("the sweep succeeds");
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

    for (function, peaks) in host.peaks.lock().unwrap().iter() {
        figures.amount(&format!("memory_{function}_megabytes"), peaks.bytes as f64 / f64::from(1 << 20));
        figures.amount(&format!("memory_{function}_longest_seconds"), peaks.invocation_seconds);
    }
    let progress = progress.lock().unwrap();
    figures.count("memory_repairs", 2 * moved.len() * org.regions.len());
    figures.count("memory_history_events", progress.history_events);
    figures.count("memory_largest_payload_bytes", progress.largest_payload);
    let largest_item = host.table.items().values().map(|item| item.size()).max();
    figures.count("memory_largest_item_bytes", largest_item.expect("the table is not empty"));
}
