//! Differences that nobody made.

use stackmend_sim::DriftFault;

use super::scene::*;

scenarios! {
    fast: they_are_no_finding_and_hold_up_no_restore,
        an_edit_beside_them_is_a_finding_and_survives_a_restore,
        a_change_set_that_would_undo_scaling_needs_approval,
        an_edit_of_a_scaled_resource_is_reverted_and_its_capacity_stays,
}

async fn restless(rules: &str) -> Scene {
    let scene = baseline(BedKind::Fast, templates::RESTLESS, rules).await;
    let mut sim = scene.sim();
    sim.inject_drift_fault(IN_PROD, "Trusting", DriftFault::FalseTags);
    sim.inject_drift_fault(IN_PROD, "Function", DriftFault::WriteOnly("Code".into()));
    sim.inject_drift_fault(IN_PROD, "Endpoint", DriftFault::LowerCase("EndpointIdentifier".into()));
    sim.auto_scale(IN_PROD, "Service", "DesiredCount", 9);
    drop(sim);
    scene
}

async fn they_are_no_finding_and_hold_up_no_restore(_: BedKind) {
    let scene = restless("").await;
    scene.assert_healthy("drift").await;
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert_eq!(scene.only_message().await.attributes["status"], "repaired");
    assert_eq!(scene.property(IN_PROD, "Service", "DesiredCount"), "9");
    scene.assert_healthy("drift").await;
}

async fn an_edit_beside_them_is_a_finding_and_survives_a_restore(_: BedKind) {
    for (resource, property, value) in [
        ("Endpoint", "Username", json!("loader")),
        ("Service", "HealthCheckGracePeriodSeconds", json!("60")),
        ("Service", "DesiredCount", json!("0")),
        ("Rule", "Tags", json!([{"Key": "team", "Value": "data"}])),
    ] {
        // The second time, the edit comes after the pre-flight.
        for late in [false, true] {
            let (scene, edited) = (restless("").await, value.clone());
            let edit = move |sim: &mut Sim| sim.hotfix(IN_PROD, resource, property, edited.clone());
            if late {
                scene.sim().after_calls("DescribeStackResourceDrifts", 2, edit)
            } else {
                edit(&mut scene.sim())
            }
            scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
            assert_eq!(scene.property(IN_PROD, resource, property), value, "{property} {late}");
            scene.run(json!({"depth": "drift"})).await;
            let open = scene.open().await;
            assert!(open.iter().any(|it| it.starts_with("resource-modified")), "{property} {late}: {open:?}");
        }
    }
}

async fn a_change_set_that_would_undo_scaling_needs_approval(_: BedKind) {
    let harms: [fn(&mut Sim); 2] = [
        |sim| _ = sim.janitor_delete(IN_PROD, "Role"),
        |sim| sim.hotfix(IN_PROD, "Service", "HealthCheckGracePeriodSeconds", 60),
    ];
    for harm in harms {
        let scene = restless("allow: [revert-resource, rebuild-instance, delete-data]").await;
        scene.sim().inject_drift_fault(IN_PROD, "Service", DriftFault::ScalingNotRecognized);
        scene.sim().silently(harm);
        scene.run(json!({"depth": "drift"})).await;
        assert_eq!(scene.writes(), ["CreateChangeSet", "DeleteChangeSet"]);
        assert_says(&scene.only_message().await, &["undoes the auto scaling of Service"]);
        scene.approve_last().await;
        assert_eq!(scene.property(IN_PROD, "Service", "DesiredCount"), "2");
    }
}

async fn an_edit_of_a_scaled_resource_is_reverted_and_its_capacity_stays(_: BedKind) {
    let scene = restless("allow: [revert-resource]").await;
    scene.sim().hotfix(IN_PROD, "Service", "HealthCheckGracePeriodSeconds", 60);
    scene.run(json!({"depth": "drift"})).await;
    let properties = ["HealthCheckGracePeriodSeconds", "DesiredCount"];
    assert_eq!(properties.map(|it| scene.property(IN_PROD, "Service", it)), ["30", "9"]);
    assert_eq!(scene.only_message().await.attributes["status"], "repaired");
}
