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

/// The overrides of the later accounts are read while the first account's operation runs.
#[test]
fn a_removal_saves_the_overrides_that_the_instance_has_at_its_request() {
    BedKind::Fast.run(async {
        let (sim, crowd) = with_crowd(4);
        let scene = Scene::start(BedKind::Fast, sim, &policy(WORKLOADS)).await;
        let at = |n: usize| ("baseline", crowd[n].as_str(), EU);
        scene.sim().silently(|sim| {
            sim.set_override(at(1), "Release", "early");
            crowd.iter().for_each(|account| sim.move_account(account, ROOT));
        });
        let late = crowd[2].clone();
        scene.sim().after_calls("DescribeStackSetOperation", 2, move |sim| {
            sim.silently(|sim| sim.set_override(("baseline", &late, EU), "Release", "late"));
        });
        scene.run(json!({})).await;

        let (store, mut saved) = (scene.engine().store, Vec::new());
        for account in &crowd {
            let history = store.history(&baseline_id(), Some(&account.parse().unwrap())).await.unwrap();
            saved.push(json!(history.last().unwrap().overrides));
        }
        assert_eq!(saved, [json!({}), json!({"Release": "early"}), json!({"Release": "late"}), json!({})]);
        // The first, three ahead of time, and two again.
        assert_eq!(scene.requests("DescribeStackInstance").len(), 6);
    });
}
