//! Text as AWS stores and returns it: `?` for what is not ASCII, YAML 1.1 booleans, and long errors.

use super::scene::*;

scenarios! {
    fast: text_that_aws_returns_differently_is_no_finding,
        a_question_mark_is_never_deployed_unasked,
        a_template_that_is_indented_too_little_is_checked_and_repaired,
        an_error_stays_whole_where_the_set_has_no_secret,
        an_error_is_filtered_where_the_set_once_had_a_secret,
        no_message_event_or_history_entry_has_a_secret,
}

const TEMPLATE: &str = "\
Description: ⚠ Zürich — keep 🙂
Parameters:
  Release: {Type: String, Default: '1'}
  City: {Type: String, Default: Zürich}
  Loud: {Type: String, Default: Yes}
Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Description: !Sub Größe ${City} ${Loud} ${Release}
";
const ERROR: &str = "Failed to put configuration recorder 'default' because the maximum number of recorders: 1 is \
    reached. (Service: AmazonConfig; Error Code: MaxNumberOfConfigurationRecordersExceededException)";

async fn text_that_aws_returns_differently_is_no_finding(kind: BedKind) {
    for (set_loses_text, has_booleans) in [(false, true), (true, false)] {
        let mut sim = organization();
        (sim.switches.set_reads_lose_non_ascii, sim.switches.yaml_boolean_defaults) =
            (set_loses_text, has_booleans);
        deploy(&mut sim, "baseline", TEMPLATE, &["Workloads"]);
        let rules =
            format!("{WORKLOADS}, parameters: [{{ous: [/Workloads/Prod], values: {{City: Genève}}}}]");
        let scene = Scene::start(kind, sim, &policy(&rules)).await;
        assert_eq!(scene.run(json!({"depth": "stacks"})).await["repairs"], 1);
        scene.assert_healthy("drift").await;
    }
}

async fn a_question_mark_is_never_deployed_unasked(kind: BedKind) {
    for set_loses_text in [false, true] {
        let scene = baseline(kind, TEMPLATE, "allow: [sync-stack, rebuild-instance]").await;
        scene.sim().switches.set_reads_lose_non_ascii = set_loses_text;
        scene.after(|sim| miss_update(sim, IN_PROD, Skip::Always, "2")).await;
        assert_eq!(scene.property(IN_PROD, "Rule", "Description"), "Größe Zürich true 2");

        let changed = SetUpdate::new().template(&TEMPLATE.replace("Größe", "Höhe"));
        scene.after(|sim| sim.update_set("baseline", changed)).await;
        assert!(scene.sim().writes().iter().all(|call| !call.params.to_string().contains('?')));
        let expected = set_loses_text.then(|| format!("stale {PROD} question-marks"));
        assert_eq!(scene.open().await, Vec::from_iter(expected));
    }
}

const INDENTED_TOO_LITTLE: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Description: !Join [
      ' ', ['wrapped
  text', !Ref Release]
      ]
";

async fn a_template_that_is_indented_too_little_is_checked_and_repaired(kind: BedKind) {
    let scene = baseline(kind, INDENTED_TOO_LITTLE, "").await;
    scene.after(|sim| miss_update(sim, IN_PROD, Skip::Once, "2")).await;
    assert_eq!(scene.property(IN_PROD, "Rule", "Description"), "wrapped text 2");
    scene.assert_healthy("drift").await;
}

async fn failing_update(scene: &Scene, update: SetUpdate, error: &str) -> Message {
    scene.sim().fail_deployments(PROD, error);
    scene.after(|sim| sim.update_set("baseline", update.failure_tolerance(1))).await;
    scene.last_message().await
}

async fn an_error_stays_whole_where_the_set_has_no_secret(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    let update = SetUpdate::new().parameter("Release", "release-two");
    let message = failing_update(&scene, update, &format!("{ERROR} for release-two")).await;
    assert_says(&message, &[ERROR]);
    assert!(!message.body.contains("release-two"), "{}", message.body);
}

async fn an_error_is_filtered_where_the_set_once_had_a_secret(kind: BedKind) {
    let with_secret = templates::STATELESS
        .replace("Resources:", "  Token: {Type: String, NoEcho: true, Default: a}\nResources:");
    let scene = baseline(kind, &with_secret, "").await;
    scene.run(json!({})).await;
    let without = SetUpdate::new().template(&templates::STATELESS.replace("nightly", "daily"));
    let message = failing_update(&scene, without, "Invalid request: the token xq7hunter2 has expired").await;
    assert!(
        message.body.contains("Invalid request") && !message.body.contains("hunter2"),
        "{}",
        message.body
    );
}

const SECRET: &str = "glacier";
const NAMED_AFTER_A_SECRET: &str = "
Parameters:
  Word: {Type: String, NoEcho: true, Default: a}
Resources:
  Role: {Type: 'AWS::IAM::Role', Properties: {RoleName: !Ref Word, AssumeRolePolicyDocument: {}}}
Outputs:
  Role: {Value: x, Export: {Name: !Ref Word}}
";

async fn no_message_event_or_history_entry_has_a_secret(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", NAMED_AFTER_A_SECRET).parameter("Word", SECRET));
    let workloads = ou(&sim, "Workloads");
    sim.deploy("baseline", &[&workloads], &[EU]);
    let importer =
        "Resources: {Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !ImportValue glacier}}}";
    sim.add_stack(DEV, EU, "importer", importer);
    sim.fail_deployments(PLAY, &format!("Value {SECRET} is not valid."));
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    for (account, to) in [(PROD, "Sandbox"), (DEV, "Sandbox"), (PLAY, "Prod")] {
        scene.move_to(account, to);
    }
    scene.settle().await;
    scene.run(json!({})).await;

    let mut told = String::from_iter(scene.messages().await.into_iter().map(|message| message.body));
    for part in ["Value <hidden> is not valid", "importer imports <hidden>"] {
        assert!(told.contains(part), "{told}");
    }
    told.extend(scene.outcome_events().await.iter().map(|event| event.detail.to_string()));
    for account in [PROD, PLAY] {
        let history =
            scene.engine().store.history(&baseline_id(), Some(&account.parse().unwrap())).await.unwrap();
        assert!(!history.is_empty(), "{account}");
        told += &json!(history).to_string();
    }
    assert!(!told.contains(SECRET), "{told}");
}
