//! Large organizations, where operations and drift detections take as long as on AWS.

pub mod sweeps;
pub mod until_right;

use stackmend_beds::Options;
use stackmend_beds::fast::FastBed;
use stackmend_sim::{Generated, Settings, Sim};

use crate::figures::Figures;
use crate::reference::{Reference, simulator};

async fn reference(accounts: usize, prepare: impl FnOnce(&mut Sim, &Generated)) -> Reference {
    let (mut sim, org) = simulator(accounts);
    prepare(&mut sim, &org);
    sim.settings = Settings::aws_pace();
    let reference =
        Reference::on(FastBed::start(sim, &Options { limits_partitions: true, ..Options::default() }), org)
            .await;
    reference.bed.forget_calls();
    reference
}

/// Each is the largest of all the rows.
fn note_limits(bed: &FastBed, figures: &mut Figures) {
    let usage = bed.usage();
    for (name, amount) in [
        ("paced_throttled_table_writes", usage.throttled_writes),
        ("paced_longest_invocation_seconds", usage.longest_invocation.as_secs() as usize),
        ("paced_largest_payload_bytes", usage.largest_payload),
        ("paced_longest_history_events", usage.longest_history),
    ] {
        figures.count(name, amount.max(figures.get(name).unwrap_or_default() as usize));
    }
}
