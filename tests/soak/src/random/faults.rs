//! Random trouble for the pipeline itself.

use fastrand::Rng;
use jiff::SignedDuration;
use stackmend_beds::{
    Bed,
    fast::{self, EventFaults, FastBed, Moment},
};
use stackmend_sim::Fault;

use super::pick;

const READS: [&str; 12] = [
    "DescribeAccount",
    "ListParents",
    "ListAccounts",
    "ListAccountsForParent",
    "DescribeStackSet",
    "ListStackSetOperations",
    "ListStackInstances",
    "DescribeStackInstance",
    "DescribeStacks",
    "ListStackResources",
    "GetTemplate",
    "AssumeRole",
];
const WRITES: [&str; 6] = [
    "CreateStackInstances",
    "UpdateStackInstances",
    "DeleteStackInstances",
    "UpdateStackSet",
    "CreateChangeSet",
    "ExecuteChangeSet",
];
/// Enough crashes in a row to use up a step's retries, and then those of the step that releases its locks.
pub const OUTAGE_CRASHES: usize = 16;

pub fn event_faults(rng: &mut Rng) -> EventFaults {
    let mut rate = || *pick(rng, &[0.0, 0.0, 0.3, 0.7]);
    EventFaults { lost: rate(), doubled: rate(), reordered: rate() }
}

/// Arms one fault, and says which.
pub fn arm(bed: &FastBed, rng: &mut Rng) -> String {
    let moment = *pick(rng, &[Moment::Before, Moment::After]);
    let (read, nth) = (*pick(rng, &READS), rng.usize(1..90));
    let until = bed.now() + SignedDuration::from_secs(rng.i64(30..900));
    let in_aws = |fault: Fault| {
        let text = format!("{fault:?}");
        bed.sim().inject(fault);
        text
    };
    let in_pipeline = |faults: Vec<fast::Fault>| {
        faults.iter().for_each(|fault| bed.inject(*fault));
        format!("{} from {:?}", faults.len(), faults[0])
    };
    match rng.u8(..20) {
        ..=4 => in_aws(Fault::deny(read).skip(rng.u32(..4)).until(until)),
        5 | 6 => in_aws(Fault::throttle(read).skip(rng.u32(..4)).times(rng.u32(1..10))),
        7 => in_aws(Fault::server_error(read).skip(rng.u32(..4)).times(rng.u32(1..10))),
        8 => in_aws(Fault::throttle("*").skip(rng.u32(..40)).times(rng.u32(1..10))),
        9 | 10 => WRITES.map(|write| in_aws(Fault::lose_response(write)))[0].clone(),
        11 => WRITES.map(|write| in_aws(Fault::throttle(write).times(1)))[0].clone(),
        12..=14 => in_pipeline(vec![fast::Fault::Crash { nth, moment }]),
        15 | 16 => in_pipeline(WRITES.map(|action| fast::Fault::CrashAt { action, moment }).into()),
        17 => {
            in_pipeline((nth..nth + OUTAGE_CRASHES).map(|nth| fast::Fault::Crash { nth, moment }).collect())
        }
        _ => in_pipeline(vec![fast::Fault::TableError { nth, moment }]),
    }
}
