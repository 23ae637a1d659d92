use serde_json::{Value, json};
use stackmend_sim::{ROOT, SetSpec, SetUpdate, templates};

use crate::workstation::*;

fn listings(plan: &Value) -> u64 {
    plan["api_calls"]["cloudformation:ListStackInstances"].as_u64().unwrap_or_default()
}

#[test]
fn a_set_is_listed_again_only_after_an_operation_or_when_asked() {
    let workstation = Workstation::new(swapped().sim);
    workstation.json("plan --no-cache");
    assert!(workstation.cache_files().is_empty());
    let (first, second) = (workstation.json("plan"), workstation.json("plan"));
    assert_eq!((listings(&first), listings(&second)), (1, 0));
    assert_eq!((&second["findings"], &second["cached_stack_sets"]), (&first["findings"], &json!(1)));
    assert_has(&workstation.text("plan"), &["--no-cache lists them"]);
    assert_eq!(listings(&workstation.json("plan --no-cache")), 1);

    workstation.sim().update_set("baseline", SetUpdate::new().parameter("Release", "2"));
    workstation.sim().take_calls();
    assert_eq!(listings(&workstation.json("plan")), 1);
}

#[test]
fn a_move_shows_although_the_listing_is_cached() {
    let Org { sim, sandbox, .. } = healthy();
    let workstation = Workstation::new(sim);
    assert_eq!(workstation.json("plan")["findings"], json!([]));
    workstation.sim().move_account(SEARCH, &sandbox);
    workstation.sim().take_calls();
    let plan = workstation.json("plan");
    assert_eq!((listings(&plan), column(&plan["findings"], &["kind"])), (0, vec!["orphaned".to_owned()]));
}

#[test]
fn a_damaged_file_or_a_folder_that_cannot_be_written_changes_no_result() {
    let workstation = Workstation::new(swapped().sim);
    let findings = workstation.json("plan")["findings"].clone();
    let file = workstation.cache_files().pop().unwrap();
    let whole = std::fs::read_to_string(&file).unwrap();
    let middle = whole.len() / 2;
    for damaged in ["", "{}", &whole[..middle], &format!("{}AAAA{}", &whole[..middle], &whole[middle + 4..])]
    {
        std::fs::write(&file, damaged).unwrap();
        let plan = workstation.json("plan");
        assert_eq!((&plan["findings"], listings(&plan)), (&findings, 1));
    }
    let ran = workstation.run_with("plan --output json", &[("XDG_CACHE_HOME", file.to_str().unwrap())]);
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["findings"], findings);
}

#[test]
fn a_reason_may_quote_a_value_so_it_is_read_again_and_never_kept() {
    let mut sim = empty_sim();
    let ou = sim.add_ou(ROOT, "Workloads");
    let accounts: Vec<_> = (0..101).map(|n| sim.add_account(&ou, &format!("team-{n}"))).collect();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[&ou], &[IRELAND]);
    sim.fail_deployments(&accounts[7], "Invalid release hush-hush");
    sim.update_set("baseline", SetUpdate::new().parameter("Release", "hush-hush").failure_tolerance(5));
    sim.take_calls();
    let workstation = Workstation::new(sim);

    let (first, second) = (workstation.json("plan"), workstation.json("plan"));
    assert_eq!(column(&first["findings"], &["kind"]), ["failed"]);
    assert_eq!((listings(&first), listings(&second)), (2, 1));
    assert_eq!((&second["findings"], &second["instances"]), (&first["findings"], &json!(101)));
    let file = std::fs::read(workstation.cache_files().pop().unwrap()).unwrap();
    let kept =
        serde_json::from_slice::<stackmend_engine::store::Packed<Value>>(&file).unwrap().unpack().unwrap();
    assert!(kept.to_string().contains(&accounts[8]) && !kept.to_string().contains("hush-hush"));
}

#[test]
fn each_set_is_shown_when_it_has_been_read() {
    let mut org = swapped();
    org.sim.add_set(SetSpec::service_managed("logging", templates::STATELESS));
    let ran = Workstation::new(org.sim).run("plan --rate-share 100");
    assert_eq!(
        Vec::from_iter(ran.stderr.lines().skip(1)),
        [
            "Read baseline: 1 orphaned. 333333333333 (search, /Sandbox) in eu-west-1",
            "Read baseline: 1 missing. 444444444444 (playground, /Workloads) in eu-west-1",
            "Read logging: no findings."
        ]
    );
}

#[test]
fn a_rate_share_is_a_percentage() {
    for share in ["0", "101", "half"] {
        let ran = Workstation::new(healthy().sim).run(&format!("plan --rate-share {share}"));
        assert!(ran.code == 1 && ran.stderr.contains("--rate-share"), "{ran:?}");
    }
}
