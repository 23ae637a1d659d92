//! So many instances cannot be read that each set has one finding for them.

use stackmend_beds::{Options, fast::FastBed};
use stackmend_core::finding::MOST_UNREAD_FINDINGS;
use stackmend_sim::MemberRole;

use super::scene::*;

const ACCOUNTS: usize = 70;
const SETS: usize = 22;

#[test]
fn they_are_told_once_and_stay_open_until_a_sweep_has_read_them() {
    for shard_above in [None, Some(10)] {
        BedKind::Fast.run(async {
            let mut sim = Sim::new(1, "2026-01-05T09:00:00Z".parse().unwrap());
            let accounts = sim.generate(ACCOUNTS).accounts;
            let instances: usize = sim.sets().map(|set| set.instances().count()).sum();
            assert!(instances > MOST_UNREAD_FINDINGS);
            let options = Options { shard_above, rate_share_percent: Some(100), ..Options::default() };
            let scene = Scene(Box::new(FastBed::start(sim, &options)));
            let sweep = async |of: &str| scene.run(json!({"trigger": format!("sweep-{of}")})).await;

            // Single findings first, which the counted ones then replace without a word of their end.
            scene.sim().remove_role(&accounts[5], MemberRole::Read);
            assert_eq!(
                scene.run(json!({"accounts": [accounts[5]], "depth": "stacks"})).await["findings"],
                80
            );
            accounts.iter().for_each(|account| scene.sim().remove_role(account, MemberRole::Read));
            let output = sweep("stacks").await;
            let counts = output["open"].as_array().unwrap().iter().map(|it| it["count"].as_u64().unwrap());
            assert_eq!((counts.sum::<u64>(), &output["complete"]), (instances as u64, &json!(false)));
            let message = scene.last_message().await;
            assert_says(&message, &["70 accounts", "Deploy the member template"]);
            assert!(message.body.lines().count() < 20 && !message.body.contains("ENDED"), "{}", message.body);

            for of in ["instances", "drift", "instances"] {
                sweep(of).await;
                assert_eq!((scene.open().await.len(), scene.messages().await.len()), (SETS, 2), "{of}");
            }
            accounts[1..].iter().for_each(|account| scene.sim().restore_role(account, MemberRole::Read));
            scene.run(json!({"accounts": [accounts[1]], "depth": "stacks"})).await;
            assert_eq!(scene.open().await.len(), SETS, "one account says nothing of the others");
            if shard_above.is_some() {
                sweep("stacks").await;
                let open = scene.open().await;
                assert!(open.len() == 84 && open.iter().all(|it| it.contains(&accounts[0])), "{open:?}");
            }
        });
    }
}
