//! Each team gets its own messages and plans.

use super::scene::*;

scenarios! {
    fast: a_message_and_its_plan_have_one_teams_findings,
        a_team_that_takes_a_finding_over_is_told_of_it,
        a_removal_goes_to_its_team_before_one_that_takes_the_rest,
}

const TEAMS: &str = "teams: {red: {ous: [/Workloads/Prod]}, blue: {ous: [/Workloads], kinds: [orphaned]}}";

async fn with_teams(kind: BedKind, template: &str) -> Scene {
    Scene::start(kind, with_baseline(template), &policy_of(TEAMS, &[("baseline", WORKLOADS)])).await
}

/// Each message's team, with the accounts that it names.
async fn heard(scene: &Scene) -> Vec<String> {
    let line = |message: &Message| {
        let team = message.attributes.get("team").map_or("nobody", |team| team.as_str());
        let accounts = [PROD, DEV, PLAY].into_iter().filter(|account| message.body.contains(account));
        Vec::from_iter([team].into_iter().chain(accounts)).join(" ")
    };
    scene.messages().await.iter().map(line).collect()
}

async fn a_message_and_its_plan_have_one_teams_findings(kind: BedKind) {
    let scene = with_teams(kind, templates::ARCHIVE).await;
    scene.sim().silently(|sim| [PROD, DEV].map(|account| sim.move_account(account, ROOT)));
    scene.sim().silently(|sim| sim.move_account(PLAY, &ou(sim, "Workloads")));
    scene.run(json!({})).await;
    let mut all = heard(&scene).await;
    all.sort();
    assert_eq!(all, [format!("blue {DEV}"), format!("nobody {PLAY}"), format!("red {PROD}")]);

    let red = scene.messages().await.into_iter().find(|it| it.body.contains(PROD)).unwrap().body;
    let input = red.split("--input '").nth(1).and_then(|rest| rest.split('\'').next()).unwrap();
    scene.approve(serde_json::from_str(input).unwrap()).await.unwrap();
    assert_eq!(scene.accounts_of("baseline"), [DEV, PLAY]);
    assert_eq!(heard(&scene).await.last(), Some(&format!("red {PROD}")));
}

async fn a_team_that_takes_a_finding_over_is_told_of_it(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    scene.after(|sim| sim.move_account(PROD, ROOT)).await;
    scene.push(&policy_of(TEAMS, &[("baseline", WORKLOADS)])).await;
    scene.run(json!({})).await;
    scene.after(|sim| sim.move_account(PROD, &ou(sim, "Prod"))).await;
    assert_eq!(heard(&scene).await, ["nobody", "red", "red"].map(|team| format!("{team} {PROD}")));
}

async fn a_removal_goes_to_its_team_before_one_that_takes_the_rest(kind: BedKind) {
    let policy = policy_of("teams: {red: {ous: [/Workloads/Prod]}, rest: {}}", &[("baseline", WORKLOADS)]);
    let scene = Scene::start(kind, with_baseline(templates::ARCHIVE), &policy).await;
    scene.after(|sim| sim.move_account(PROD, ROOT)).await;
    scene.after(|sim| sim.move_account(DEV, ROOT)).await;
    assert_eq!(heard(&scene).await, [format!("red {PROD}"), format!("rest {DEV}")]);
}
