//! One cause that leads to a finding in every instance.

use stackmend_beds::{Options, fast::FastBed};
use stackmend_sim::MemberRole;

use super::scene::*;

#[test]
fn a_role_that_is_missing_everywhere_is_one_line_and_later_sweeps_read_the_findings_once() {
    BedKind::Fast.run(async {
        let (mut sim, crowd) = with_crowd(30);
        deploy(&mut sim, "other", templates::STATELESS, &["Workloads"]);
        for account in crowd.iter().map(String::as_str).chain([PROD, DEV]) {
            sim.remove_role(account, MemberRole::Read);
        }
        let bed = FastBed::start(sim, &Options::default());
        bed.push(&policy_of("", &[("baseline", WORKLOADS), ("other", WORKLOADS)])).await;
        let reads = || {
            let journal = bed.journal();
            journal.calls.iter().filter(|call| call.is_table() && call.request == "finding").count()
        };
        let sweep = async || {
            let before = reads();
            let output = bed.reconcile(json!({"trigger": "sweep-stacks"})).await.unwrap();
            assert_eq!(output["findings"], 64);
            reads() - before
        };
        assert_eq!([sweep().await, sweep().await], [2, 1]);

        let messages = bed.messages().await;
        let lines: Vec<_> = messages[0].body.lines().filter(|line| line.contains("AssumeRole")).collect();
        assert_eq!((messages.len(), lines.len()), (1, 1), "{messages:#?}");
        assert_says(
            &messages[0],
            &["baseline, other in 32 accounts", "64 findings", "Deploy the member template"],
        );
        assert_eq!(bed.outcome_events().await.len(), 64);
    });
}
