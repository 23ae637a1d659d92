//! A removal that deletes the stack and keeps its data.

use std::collections::BTreeSet;

use stackmend_sim::Change;

use super::scene::*;

scenarios! {
    both: the_stack_goes_and_the_data_stays_with_its_key_and_policy;
    fast: one_approval_with_keep_data_serves_for_the_edit_and_the_deletion,
    keep_data_approves_no_other_loss_of_data,
    access_that_would_be_kept_needs_an_approval_of_its_own,
    nothing_is_edited_while_another_guard_holds_the_removal,
    nothing_is_deleted_where_aws_ignores_the_edit,
    a_value_that_moved_in_parameter_store_replaces_nothing,
    a_change_set_that_would_do_more_is_never_executed,
    text_that_aws_has_altered_is_taken_from_the_set,
    an_edit_that_cannot_be_made_holds_the_removal_with_its_cause,
    an_update_of_the_set_after_the_edit_leads_to_another_edit,
    an_update_after_the_template_was_read_back_deletes_nothing,
    a_deletion_that_aws_queues_is_stopped,
    data_that_goes_all_the_same_is_told_as_a_loss,
    an_account_that_returns_half_way_gets_the_sets_template_again,
    a_rejection_stops_the_deletion_that_an_edit_has_prepared,
    a_handler_that_can_reach_the_data_is_not_run,
    a_handler_that_would_empty_a_retained_bucket_holds_a_plain_removal,
    what_kept_data_imports_is_not_deleted_unasked,
    a_creation_waits_for_a_name_that_the_ledger_has,
}

pub const ARCHIVE: &str = "
Parameters:
  Release: {Type: String, Default: first}
Resources:
  Key: {Type: 'AWS::KMS::Key'}
  Store:
    Type: AWS::S3::Bucket
    DeletionPolicy: Delete
    Properties:
      BucketName: !Sub records-${AWS::AccountId}
      BucketEncryption: {KMSMasterKeyID: !GetAtt Key.Arn}
      LifecycleConfiguration: {Rules: [{ExpirationInDays: 400}]}
  Readers:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Store
      PolicyDocument: {Statement: [{Effect: Allow, Principal: {AWS: '999999999999'}}]}
  Porter:
    Type: AWS::IAM::Role
    Properties: {Description: !Ref Release}
";
pub const KEPT: [&str; 3] = ["Key", "Readers", "Store"];
pub const ALL: [&str; 4] = ["Key", "Porter", "Readers", "Store"];
const KEEP: &str = "on_removal: keep-data";

impl Scene {
    /// The logical ids of what exists in the account.
    pub fn left_in(&self, account: &str) -> Vec<String> {
        let ids = BTreeSet::from_iter(self.sim().live_resources(account).map(|it| it.logical_id.clone()));
        ids.into_iter().collect()
    }

    pub async fn moves_out(&self, account: &str) {
        self.move_to(account, "Sandbox");
        self.settle().await;
    }

    async fn approve_keeping_data(&self) -> Value {
        let body = self.last_message().await.body;
        let plan =
            body.split("stackmend approve ").nth(1).and_then(|rest| rest.split(' ').next()).expect(&body);
        self.approve(json!({"plan": plan, "keep_data": true})).await.expect("the approval runs")
    }

    fn has_emptied_a_bucket(&self) -> bool {
        self.sim().journal().iter().any(|effect| matches!(effect.change, Change::BucketEmptied(_)))
    }
}

fn next_release() -> SetUpdate {
    SetUpdate::new().parameter("Release", "second")
}

async fn the_stack_goes_and_the_data_stays_with_its_key_and_policy(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, &format!("{KEEP}, allow: [delete-data]")).await;
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.accounts_of("baseline"), scene.left_in(DEV)),
        (vec![PROD.into()], KEPT.map(String::from).into())
    );
    assert_eq!(scene.writes(), ["CreateChangeSet", "ExecuteChangeSet", "DeleteStackInstances"]);
    let sent = &scene.requests("CreateChangeSet")[0];
    assert_eq!(sent["Parameters"], json!([{"ParameterKey": "Release", "UsePreviousValue": "true"}]));
    assert!(sent["RoleARN"].is_null());
    let message = scene.last_message().await;
    assert!(message.subject.contains("1 stack deleted"), "{}", message.subject);
    let store =
        format!("Store (AWS::S3::Bucket): records-{DEV}; goes on costing; its content goes on expiring");
    assert_says(
        &message,
        &[
            &store,
            "Open to:  999999999999, by the policy of Readers",
            "the stack, with Porter",
            "DELETE_SKIPPED",
        ],
    );
    assert_eq!(scene.engine().store.retained().await.unwrap().len(), KEPT.len());
    scene.assert_healthy("drift").await;
}

async fn one_approval_with_keep_data_serves_for_the_edit_and_the_deletion(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, "mode: approve").await;
    scene.moves_out(DEV).await;
    let body = scene.last_message().await.body;
    assert!(body.find("--keep-data").unwrap() < body.find("Held:").unwrap(), "{body}");
    assert_eq!(scene.approve_keeping_data().await["status"], "repaired");
    assert_eq!(scene.left_in(DEV), KEPT);
}

async fn keep_data_approves_no_other_loss_of_data(kind: BedKind) {
    let scene = baseline(kind, &ARCHIVE.replace("records-", "${Release}-"), "").await;
    scene.sim().skip_updates(IN_DEV, Skip::Always);
    scene.sim().silently(|sim| miss_update(sim, IN_PROD, Skip::Once, "second"));
    scene.moves_out(DEV).await;
    let plan = scene.run(json!({"depth": "stacks"})).await["plan"].clone();
    scene.approve(json!({"plan": plan, "keep_data": true})).await.unwrap();
    assert_eq!((scene.left_in(DEV), scene.release(IN_PROD)), (KEPT.map(String::from).into(), "first".into()));
}

async fn access_that_would_be_kept_needs_an_approval_of_its_own(kind: BedKind) {
    let named = ARCHIVE.replace("'999999999999'", "!GetAtt Porter.Arn");
    let trusting = "AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Principal: {AWS: 'arn:aws:iam::999999999999:root'}}]}";
    let scene = baseline(kind, &named.replace("Description: !Ref Release", trusting), "").await;
    scene.moves_out(DEV).await;
    scene.approve_keeping_data().await;
    assert_eq!((scene.open().await, scene.writes()), (vec![format!("orphaned {DEV} keeps-access")], vec![]));
    assert_says(&scene.last_message().await, &["arn:aws:iam::999999999999:root, by the policy of Porter"]);
    scene.approve_last().await;
    assert_eq!(
        (scene.accounts_of("baseline"), scene.left_in(DEV)),
        (vec![PROD.into()], ALL.map(String::from).into())
    );
}

async fn nothing_is_edited_while_another_guard_holds_the_removal(kind: BedKind) {
    let rules = format!("{WORKLOADS}, {KEEP}");
    for (top, hold) in [
        ("limits: {grace: 0s, removal_accounts_per_day: 0}", "cap"),
        ("protected: {ous: [/Workloads]}", "protected"),
        ("", "blocked"),
    ] {
        let scene =
            Scene::start(kind, with_baseline(ARCHIVE), &policy_of(top, &[("baseline", &rules)])).await;
        scene.sim().set_termination_protection(IN_DEV, top.is_empty());
        scene.moves_out(DEV).await;
        assert_eq!((scene.open().await, scene.writes()), (vec![format!("orphaned {DEV} {hold}")], vec![]));
    }
}

async fn nothing_is_deleted_where_aws_ignores_the_edit(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, &format!("{KEEP}, allow: [delete-data]")).await;
    scene.sim().switches.deletion_policy_is_an_update = false;
    scene.moves_out(DEV).await;
    assert_says(&scene.last_message().await, &["takes the edit of DeletionPolicy for no change"]);
    scene.approve_last().await;
    assert_eq!(
        (scene.left_in(DEV), scene.requests("DeleteStackInstances")),
        (ALL.map(String::from).into(), vec![])
    );
    assert_eq!(scene.engine().store.retained().await.unwrap(), []);
}

fn server(hidden: bool) -> String {
    format!(
        "Parameters:
  Image: {{Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: /latest, AllowedValues: [/latest], NoEcho: {hidden}}}
Resources:
  Server: {{Type: 'AWS::EC2::Instance', Properties: {{ImageId: !Ref Image}}}}"
    )
}

async fn a_value_that_moved_in_parameter_store_replaces_nothing(kind: BedKind) {
    let scene = baseline(kind, &server(false), KEEP).await;
    let before = scene.sim().resource(IN_DEV, "Server").cloned();
    scene.sim().put_ssm_parameter(DEV, EU, "/latest", "ami-newer");
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.accounts_of("baseline"), scene.sim().live_resources(DEV).next().cloned()),
        (vec![PROD.into()], before)
    );
}

async fn a_change_set_that_would_do_more_is_never_executed(kind: BedKind) {
    let scene = baseline(kind, &server(true), KEEP).await;
    scene.sim().put_ssm_parameter(DEV, EU, "/latest", "ami-newer");
    scene.moves_out(DEV).await;
    assert_says(&scene.last_message().await, &["would change more than DeletionPolicy in Server"]);
    scene.approve_last().await;
    assert_eq!(scene.writes(), ["CreateChangeSet", "DeleteChangeSet"].repeat(2));
}

fn with_umlaut() -> String {
    ARCHIVE
        .replace("{Type: 'AWS::KMS::Key'}", "{Type: 'AWS::KMS::Key', Properties: {Description: Schlüssel?}}")
}

async fn text_that_aws_has_altered_is_taken_from_the_set(kind: BedKind) {
    let scene = baseline(kind, &with_umlaut(), KEEP).await;
    scene.moves_out(DEV).await;
    assert_eq!(scene.left_in(DEV), KEPT);
    assert!(scene.sim().live_resources(DEV).any(|it| it.properties["Description"] == "Schlüssel?"));
}

async fn an_edit_that_cannot_be_made_holds_the_removal_with_its_cause(kind: BedKind) {
    let nested =
        "  Inner: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: 'https://example.com/a'}}";
    // It fits a request as YAML, and grows by its escapes.
    let large = format!("Description: '{}'{ARCHIVE}", "\"".repeat(30_000));
    let afresh = "  Server: {Type: 'AWS::EC2::Instance', Properties: {ImageId: '{{resolve:ssm:/latest}}'}}";
    for (template, cause) in [
        (format!("{ARCHIVE}{nested}"), "Inner is a nested stack"),
        (large, "bytes as compact JSON"),
        (format!("{ARCHIVE}{afresh}"), "may replace or shrink Server"),
        (with_umlaut(), "the set's template lacks that text"),
    ] {
        let scene = baseline(kind, &template, &format!("{KEEP}, allow: [delete-data]")).await;
        scene.sim().skip_updates(IN_DEV, Skip::Always);
        scene.sim().silently(|sim| sim.update_set("baseline", SetUpdate::new().template(ARCHIVE)));
        scene.moves_out(DEV).await;
        assert_eq!((scene.open().await, scene.writes()), (vec![format!("orphaned {DEV} blocked")], vec![]));
        assert_says(&scene.last_message().await, &[cause]);
    }
}

/// Calls `act` once the edit has been made, after the `nth` call of `api` since then.
fn after_the_edit(scene: &Scene, api: &'static str, nth: u32, act: impl FnOnce(&mut Sim) + Send + 'static) {
    scene.sim().after_calls("ExecuteChangeSet", 1, move |sim| sim.after_calls(api, nth, act));
}

/// How many calls of `api` an undisturbed removal makes between the edit and the deletion.
async fn calls_before_the_deletion(kind: BedKind, sim: Sim, api: &str) -> u32 {
    let scene = Scene::start(kind, sim, &policy(&format!("{WORKLOADS}, {KEEP}"))).await;
    scene.moves_out(DEV).await;
    let sim = scene.sim();
    let calls = sim.calls().iter().skip_while(|it| it.api != "ExecuteChangeSet");
    calls.take_while(|it| it.api != "DeleteStackInstances").filter(|it| it.api == api).count() as u32
}

async fn an_update_of_the_set_after_the_edit_leads_to_another_edit(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, KEEP).await;
    after_the_edit(&scene, "GetTemplate", 1, |sim| _ = sim.update_set("baseline", next_release()));
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.left_in(DEV), scene.requests("ExecuteChangeSet").len()),
        (KEPT.map(String::from).into(), 2)
    );
}

async fn an_update_after_the_template_was_read_back_deletes_nothing(kind: BedKind) {
    let last_read = calls_before_the_deletion(kind, with_baseline(ARCHIVE), "GetTemplate").await;
    let scene = baseline(kind, ARCHIVE, KEEP).await;
    after_the_edit(&scene, "GetTemplate", last_read, |sim| {
        sim.silently(|sim| _ = sim.update_set("baseline", next_release()))
    });
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.left_in(DEV), scene.requests("ExecuteChangeSet").len()),
        (KEPT.map(String::from).into(), 2)
    );
}

async fn a_deletion_that_aws_queues_is_stopped(kind: BedKind) {
    let managed = || {
        let mut sim = organization();
        sim.add_set(SetSpec::service_managed("baseline", ARCHIVE).managed_execution());
        sim.deploy("baseline", &[&ou(&sim, "Workloads")], &[EU]);
        sim
    };
    let last_look = calls_before_the_deletion(kind, managed(), "ListStackSetOperations").await;
    let scene = Scene::start(kind, managed(), &policy(&format!("{WORKLOADS}, {KEEP}"))).await;
    after_the_edit(&scene, "ListStackSetOperations", last_look, |sim| {
        _ = sim.update_set("baseline", next_release())
    });
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.left_in(DEV), scene.requests("StopStackSetOperation").len()),
        (KEPT.map(String::from).into(), 1)
    );
}

async fn data_that_goes_all_the_same_is_told_as_a_loss(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, KEEP).await;
    let undo = json!({"StackName": scene.stack_id(IN_DEV), "TemplateBody": ARCHIVE, "Capabilities": ["CAPABILITY_IAM"]});
    scene.sim().after_calls("DeleteStackInstances", 1, |sim| {
        sim.silently(|sim| drop(sim.call_as_outsider(DEV, EU, "UpdateStack", undo).unwrap()))
    });
    scene.moves_out(DEV).await;
    let message = scene.last_message().await;
    assert!(message.subject.contains("3 kept resources LOST"), "{}", message.subject);
    assert_eq!(scene.engine().store.retained().await.unwrap(), []);
}

async fn an_account_that_returns_half_way_gets_the_sets_template_again(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, KEEP).await;
    let workloads = scene.ou("Workloads");
    scene.sim().after_calls("ExecuteChangeSet", 1, move |sim| sim.move_account(DEV, &workloads));
    scene.moves_out(DEV).await;
    assert_eq!(scene.writes(), ["CreateChangeSet", "ExecuteChangeSet", "UpdateStackInstances"]);
    assert_eq!(scene.sim().stack(IN_DEV).unwrap().template.body, ARCHIVE);
    scene.assert_healthy("stacks").await;
}

async fn a_rejection_stops_the_deletion_that_an_edit_has_prepared(kind: BedKind) {
    let scene =
        baseline(kind, "Resources: {Store: {Type: 'AWS::S3::Bucket'}}", &format!("{KEEP}, mode: approve"))
            .await;
    scene.moves_out(DEV).await;
    let plan = scene.run(json!({})).await["plan"].clone();
    scene.0.start(stackmend_beds::Machine::Approve, json!({"plan": plan})).await;
    scene.until_it_sends("ExecuteChangeSet").await;
    scene.approve(json!({"plan": plan, "reject": true})).await.unwrap();
    scene.settle().await;
    assert_eq!(
        (scene.open().await, scene.requests("DeleteStackInstances")),
        (vec![format!("orphaned {DEV} rejected")], vec![])
    );
}

const EMPTIERS: &str = "
Resources:
  Store: {Type: 'AWS::S3::Bucket'}
  Function:
    Type: AWS::Lambda::Function
    Properties: {Environment: {Variables: {BUCKET: !Ref Store}}}
  ByProperty: {Type: 'Custom::Empty', Properties: {ServiceToken: 'arn:aws:sns:eu-west-1:111111111111:x', Bucket: !Ref Store}}
  ByFunction: {Type: 'Custom::Empty', Properties: {ServiceToken: !GetAtt Function.Arn}}
  Unrelated: {Type: 'Custom::Enrol', Properties: {ServiceToken: 'arn:aws:sns:eu-west-1:111111111111:x'}}";

async fn a_handler_that_can_reach_the_data_is_not_run(kind: BedKind) {
    let scene = baseline(kind, EMPTIERS, &format!("{KEEP}, disposable: ['Custom::*']")).await;
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.left_in(DEV), scene.has_emptied_a_bucket()),
        (["ByFunction", "ByProperty", "Store"].map(String::from).into(), false)
    );
    assert_says(&scene.last_message().await, &["Not run:  the delete handler of ByFunction"]);
}

async fn a_handler_that_would_empty_a_retained_bucket_holds_a_plain_removal(kind: BedKind) {
    let retaining = EMPTIERS.replace("Bucket'}", "Bucket', DeletionPolicy: Retain}");
    let scene = baseline(kind, &retaining, "disposable: ['Custom::*']").await;
    scene.moves_out(DEV).await;
    assert_eq!(scene.open().await, [format!("orphaned {DEV} data-loss")]);
    scene.approve_last().await;
    assert!(scene.has_emptied_a_bucket());
}

async fn what_kept_data_imports_is_not_deleted_unasked(kind: BedKind) {
    let producer = |type_name| {
        format!(
            "Resources: {{It: {{Type: '{type_name}'}}}}\nOutputs: {{It: {{Value: !Ref It, Export: {{Name: shared}}}}}}"
        )
    };
    let consumer =
        "Resources: {Files: {Type: 'AWS::EFS::FileSystem', Properties: {Uses: !ImportValue shared}}}";
    for (type_name, open) in [
        ("AWS::EC2::SecurityGroup", vec![format!("orphaned {DEV} kept-data-imports")]),
        ("AWS::KMS::Key", vec![]),
    ] {
        let mut sim = with_baseline(&producer(type_name));
        deploy(&mut sim, "files", consumer, &["Workloads"]);
        let rules = format!("{WORKLOADS}, {KEEP}");
        let scene = Scene::start(kind, sim, &policy_of("", &[("baseline", &rules), ("files", &rules)])).await;
        scene.moves_out(DEV).await;
        assert_eq!((scene.left_in(DEV), scene.open().await), (vec!["Files".into(), "It".into()], open));
    }
}

async fn a_creation_waits_for_a_name_that_the_ledger_has(kind: BedKind) {
    let scene = baseline(kind, ARCHIVE, KEEP).await;
    scene.moves_out(DEV).await;
    scene.move_to(DEV, "Workloads");
    scene.settle().await;
    assert_eq!(
        (scene.open().await, scene.requests("CreateStackInstances")),
        (vec![format!("missing {DEV} name-in-ledger")], vec![])
    );
    assert_says(&scene.last_message().await, &["stackmend forget", "import"]);
}
