//! The `stackmend` binary against the deployed hub.

use serde_json::{Value, json};
use stackmend_beds::{Bed, BedKind, Options, Topic, deployed::DeployedBed, infra::permissions::Person};
use stackmend_engine::{
    store::{PauseOrder, Stored},
    table::Key,
};
use stackmend_sim::{ROOT, RateLimits, SetSpec, Sim, templates};

use crate::fixtures::{BASELINE, BASELINE_ON_AUTO, IRELAND, PAYMENTS, SEARCH, VIRGINIA, empty_organization};
use crate::operator::Operator;

/// `baseline` on /Workloads, which holds payments, and on /Sandbox, which holds search.
pub fn two_ous(template: &str, regions: &[&str]) -> (Sim, [String; 2]) {
    let mut sim = empty_organization();
    sim.settings.rate_limits = RateLimits::Off;
    let ous = ["Workloads", "Sandbox"].map(|name| sim.add_ou(ROOT, name));
    sim.add_account_with_id(&ous[0], "payments", PAYMENTS);
    sim.add_account_with_id(&ous[1], "search", SEARCH);
    sim.add_set(SetSpec::service_managed(BASELINE, template));
    sim.deploy(BASELINE, &[&ous[0], &ous[1]], regions);
    (sim, ous)
}

#[test]
fn a_push_asks_first_and_never_overwrites_what_it_has_not_seen() {
    BedKind::Deployed.run(async {
        let (sim, _) = two_ous(templates::STATELESS, &[IRELAND, VIRGINIA]);
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let (mut ann, bob) = (Operator::new(&bed).await, Operator::new(&bed).await);
        let first = BASELINE_ON_AUTO.replace("auto", "report");
        ann.write("stackmend.yaml", &first);
        let preview = ann.is_refused("policy push", "Pass --yes");
        assert!(preview.contains("+ targets: /Workloads") && preview.contains("2 orphaned"), "{preview}");
        assert_eq!(ann.json("status")["policy_version"], Value::Null);

        assert_eq!(ann.json("policy push --yes")["version"], 1);
        assert_eq!(bed.executions().await.len(), 1);
        ann.write("stackmend.yaml", &format!("# The same.{first}"));
        let again = ann.json("policy push --yes");
        assert_eq!((&again["version"], &again["stored"]), (&json!(1), &json!(false)));

        assert_eq!(bob.run("policy show", 0).0, first);
        bob.write("bob.yaml", &format!("{first}    parameters: {{values: {{Release: hush-hush}}}}\n"));
        bob.is_refused("policy push bob.yaml --yes --expect-version 0", "version is 1, not 0");
        let (stdout, stderr) = bob.run("policy push -f bob.yaml --yes --output json", 0);
        assert!(
            stderr.contains("+ parameters: a value of Release") && !(stdout + &stderr).contains("hush-hush")
        );

        ann.write("stackmend.yaml", &format!("{first}limits: {{grace: 1m}}"));
        ann.is_refused("policy push --yes", "would overwrite version 2");
        ann.run("policy show", 0);
        assert_eq!(ann.json("policy push --yes")["version"], 3);
        assert_eq!(ann.json("plan")["policy"], json!({"source": "pushed", "version": 3}));
        ann.is_refused("status --name other", "Grant the permission dynamodb:GetItem");
        ann.become_administrator();
        ann.is_refused("status --name other", "no hub named other");
    });
}

#[test]
fn an_approver_keeps_the_data_and_an_operator_forgets_it() {
    BedKind::Deployed.run(async {
        let (sim, _) = two_ous("Resources: {Store: {Type: 'AWS::S3::Bucket', Properties: {BucketName: !Sub 'store-${AWS::AccountId}-${AWS::Region}'}}}", &[IRELAND, VIRGINIA]);
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let operator = Operator::new(&bed).await;
        for ous in ["/Workloads, /Sandbox", "/Workloads"] {
            operator.write("stackmend.yaml", &BASELINE_ON_AUTO.replace("/Workloads", ous));
            operator.run("policy push --yes", 0);
            bed.settle().await;
        }
        operator.write("kept.yaml", &format!("{BASELINE_ON_AUTO}    on_removal: keep-data\n"));
        bed.sim().remove_role(PAYMENTS, stackmend_sim::MemberRole::Repair);
        assert!(operator.json("policy check kept.yaml")["warnings"].to_string().contains("MemberRepairRole"));
        let plan = operator.json("status")["plans"][0]["id"].as_str().unwrap().to_owned();
        operator.run(&format!("approve {plan} --keep-data --yes"), 0);
        let store = format!("store-{SEARCH}-{IRELAND}");
        let kept = &operator.json("status")["retained"][0];
        assert_eq!((&kept["physical_id"], &kept["goes_on_costing"]), (&json!(store), &json!(true)));
        assert!(operator.run("protect-list --output json", 0).0.contains(&store));

        operator.is_refused(&format!("forget {store} mistyped --yes"), "nothing was forgotten");
        operator.is_refused(&format!("forget {store}"), "Pass --yes");
        operator.run(&format!("forget {store} --reason archived --yes"), 0);
        assert_eq!(operator.json("status")["retained"][0]["region"], VIRGINIA);
        operator.run("forget --account search --yes", 0);
        assert_eq!(operator.json("status")["retained"], json!([]));
        assert!(operator.run("history --since 1d", 0).0.contains("archived"));
        assert_eq!(bed.sim().live_resources(SEARCH).count(), 2);
    });
}

#[test]
fn an_ou_dropped_in_terraform_is_cleaned_up_and_a_doubtful_state_removes_nothing() {
    BedKind::Deployed.run(async {
        let (sim, ous) = two_ous(templates::STATELESS, &[IRELAND]);
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let push = |operator: &Operator, resources: Value| {
            let root = json!({"child_modules": [{"resources": resources}]});
            operator.write("state.json", &json!({"format_version": "1.0", "values": {"root_module": root}}).to_string());
            operator.json("policy push --terraform state.json --yes")
        };
        let resource = |kind: &str, values| json!([{"address": "a.b", "mode": "managed", "type": kind, "values": values}]);
        let instances = |ous: &[String]| {
            let targets = json!([{"organizational_unit_ids": ous}]);
            let values = json!({"stack_set_name": BASELINE, "region": IRELAND, "deployment_targets": targets});
            resource("aws_cloudformation_stack_set_instance", values)
        };
        let has_instance = |account| bed.sim().instance((BASELINE, account, IRELAND)).is_some();
        let (author, pipeline) = (Operator::new(&bed).await, Operator::new(&bed).await);
        author.write("stackmend.yaml", "version: 1\ndefaults: {mode: auto}\n");
        push(&author, instances(&ous));
        assert_eq!(push(&pipeline, instances(&ous[..1]))["version"], 2);
        bed.settle().await;
        assert_eq!([PAYMENTS, SEARCH].map(has_instance), [true, false]);

        let plain = author.json("policy push --yes");
        assert_eq!((&plain["version"], &plain["stored"]), (&json!(2), &json!(false)));
        author.write("fetched.yaml", &author.run("policy show", 0).0);
        assert_eq!(author.json("policy push fetched.yaml --yes")["stored"], false);

        let vanished = push(&pipeline, json!([]));
        assert_eq!(vanished["stored"], false);
        assert!(vanished["notices"].to_string().contains("baseline is not in this Terraform state"), "{vanished}");
        let bare = push(&pipeline, resource("aws_cloudformation_stack_set", json!({"name": BASELINE})));
        assert!(bare["notices"].to_string().contains("no instance is created or removed"), "{bare}");
        bed.settle().await;
        assert!(has_instance(PAYMENTS));
    });
}

#[test]
fn terraforms_overrides_and_regions_reach_a_new_account_until_they_leave_the_state() {
    BedKind::Deployed.run(async {
        let (sim, ous) = two_ous(templates::STATELESS, &[IRELAND]);
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let operator = Operator::new(&bed).await;
        operator.write("stackmend.yaml", "version: 1\nlimits: {grace: 0}\ndefaults: {mode: auto}\n");
        let push = async |overrides: Value, accounts_url: &str| {
            let resource = |ou: &str, regions: &[&str], overrides| {
                let targets = json!([{"organizational_unit_ids": [ou], "accounts_url": accounts_url}]);
                let values = json!({"stack_set_name": BASELINE, "regions": regions, "deployment_targets": targets, "parameter_overrides": overrides});
                json!({"address": "a.b", "mode": "managed", "type": "aws_cloudformation_stack_instances", "values": values})
            };
            let resources = [resource(&ous[0], &[IRELAND, VIRGINIA], overrides), resource(&ous[1], &[IRELAND], json!(null))];
            operator.write("state.json", &json!({"format_version": "1.0", "values": {"root_module": {"resources": resources}}}).to_string());
            let (stdout, stderr) = operator.run("policy push --terraform state.json --yes", 0);
            bed.settle().await;
            stdout + &stderr
        };
        let release = |account, region| Some(bed.sim().stack((BASELINE, account, region))?.parameters["Release"].clone());
        let joined = bed.sim().add_account(&ous[0], "joined");

        let told = push(json!({"Release": "glacier"}), "").await;
        assert!(told.contains("a value of Release") && !told.contains("glacier"), "{told}");
        assert_eq!([IRELAND, VIRGINIA].map(|region| release(&joined, region).unwrap()), ["glacier"; 2]);
        assert_eq!([IRELAND, VIRGINIA].map(|region| release(SEARCH, region)), [Some("1".into()), None]);

        push(json!({}), "").await;
        assert_eq!(release(&joined, IRELAND).unwrap(), "1");

        // A value that cannot be taken is neither taken back nor reported, and no instance is created without it.
        push(json!({"Release": "glacier"}), "").await;
        let later = bed.sim().add_account(&ous[0], "later");
        assert!(push(json!({}), "s3://accounts").await.contains("overrides are left to Terraform"));
        push(json!({"Release": "****"}), "").await;
        assert_eq!([&joined, &later].map(|it| release(it, IRELAND)), [Some("glacier".into()), None]);
        let (plan, _) = operator.run("plan --depth stacks --output json", 0);
        assert!(plan.contains("secret-override") && !plan.contains(r#""masked""#), "{plan}");
    });
}

#[test]
fn a_held_removal_is_listed_rejected_approved_and_remembered() {
    BedKind::Deployed.run(async {
        let (sim, _) = two_ous(templates::ARCHIVE, &[IRELAND]);
        let bed = DeployedBed::start(sim, &Options { chat: true, ..Options::default() }).await.unwrap();
        let policy = BASELINE_ON_AUTO.replace(", us-east-1", "");
        bed.push(&policy.replace("/Workloads", "/Workloads, /Sandbox")).await;
        bed.push(&policy).await;
        let mut operator = Operator::new(&bed).await;
        let plan_of = |run: Value| run["plan"].as_str().unwrap().to_owned();

        operator.is_refused("run --set baselin", "Did you mean \"baseline\"?");
        let first = plan_of(operator.json("run"));
        assert_eq!(operator.json("status")["plans"][0]["id"], first);
        let (_, chat) = bed.published().await.into_iter().find(|(topic, _)| *topic == Topic::Chat).unwrap();
        let chat: Value = serde_json::from_str(&chat.body).unwrap();
        assert!(
            chat["content"]["nextSteps"][0].as_str().unwrap().contains(&format!("stackmend approve {first}"))
        );

        operator.json(&format!("reject {first}"));
        operator.is_refused(&format!("approve {first} --yes"), "was rejected by arn:aws:iam::");
        assert_eq!(operator.json("status")["plans"], json!([]));

        let second = plan_of(operator.json("run"));
        operator.is_refused(&format!("approve {second} --account {PAYMENTS} --yes"), "has no action in");
        let listing = operator.is_refused(&format!("approve {second}"), "Pass --yes");
        assert!(
            listing.contains("Destroys: Bucket (AWS::S3::Bucket)") && listing.contains("search"),
            "{listing}"
        );
        operator.only_as = Some(Person::Operator);
        operator.is_refused(&format!("approve {second} --yes"), "states:StartExecution");
        operator.only_as = Some(Person::Approver);
        operator.is_refused("pause", "dynamodb:PutItem");
        operator.is_refused("run", "states:StartExecution");
        operator.only_as = None;
        assert_eq!(bed.sim().writes().len(), 0);

        let approved = operator.json(&format!("approve {second} --account {SEARCH} --yes"));
        assert_eq!(approved["repairs"][0]["outcome"], "repaired", "{approved:#}");
        assert!(bed.sim().instance((BASELINE, SEARCH, IRELAND)).is_none());
        let entry = &operator.json("history baseline")["history"][0];
        assert_eq!(entry["finding"]["action"], "delete-instance");
        assert!(entry["approver"].as_str().unwrap().starts_with("arn:aws:iam::"), "{entry}");
        let (explained, _) = operator.run(&format!("explain baseline {SEARCH}"), 0);
        assert!(explained.contains("delete-instance was verified"), "{explained}");
        assert!(operator.run("protect-list", 0).0.contains("S3Bucket"));
        operator.run("init", 0);
        operator.run("policy check", 0);
    });
}

#[test]
fn a_pause_holds_repairs_and_resume_clears_hand_put_ones_too() {
    BedKind::Deployed.run(async {
        let (sim, _) = two_ous(templates::STATELESS, &[IRELAND]);
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let policy = BASELINE_ON_AUTO.replace(", us-east-1", "");
        bed.push(&policy.replace("/Workloads", "/Workloads, /Sandbox")).await;
        bed.push(&format!("{policy}    on_removal: retain\n")).await;
        let operator = Operator::new(&bed).await;

        operator.json(&format!("pause --account {SEARCH} --stop --reason audit"));
        let pause = &operator.json(&format!("pause --account {SEARCH}"))["pauses"][0];
        assert_eq!((&pause["stop"], &pause["reason"]), (&json!(true), &json!("audit")));
        assert_eq!(operator.json(&format!("run --account {SEARCH}"))["findings"][0]["held"], "paused");
        assert_eq!(bed.sim().writes().len(), 0);

        let mistyped = &mut Stored::new(Key::new("pause", "ALL!"), PauseOrder::default());
        bed.engine().store.save(mistyped).await.unwrap();
        let (left, _) = operator.run(&format!("resume --account {SEARCH}"), 0);
        assert!(left.contains("Everything stays paused"), "{left}");
        assert_eq!(operator.json("resume")["pauses"], json!([]));

        // The last two pause everything, and were meant for one account.
        for key in ["all", SEARCH, "33333333333", "Search"] {
            let item = &mut Stored::new(Key::new("pause", key), PauseOrder::default());
            bed.engine().store.save(item).await.unwrap();
        }
        let resumed = operator.json("resume");
        let count = |field: &str| resumed[field].as_array().unwrap().len();
        assert_eq!((count("lifted"), count("pauses")), (1, 3), "{resumed:#}");
        let (left, _) = operator.run("resume", 0);
        assert!(
            left.contains(&format!("resume --account {SEARCH}")) && left.contains("\"Search\""),
            "{left}"
        );
        assert_eq!(operator.json("resume --all")["pauses"], json!([]));

        assert_eq!(operator.json(&format!("run --account {SEARCH}"))["status"], "repaired");
        assert_eq!(operator.json("status")["detached"][0]["account"], SEARCH);
    });
}

#[test]
fn explain_shows_an_open_finding_that_it_cannot_check_again() {
    BedKind::Deployed.run(async {
        let (mut sim, _) = two_ous(templates::STATELESS, &[IRELAND]);
        sim.silently(|sim| sim.janitor_delete((BASELINE, PAYMENTS, IRELAND), "Role"));
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        bed.reconcile(json!({"depth": "drift"})).await.unwrap();
        let operator = Operator::new(&bed).await;
        let shows_it = |options: &str| {
            let (text, _) = operator.run(&format!("explain baseline {PAYMENTS} {options}"), 0);
            assert!(text.contains("resource-deleted") && text.contains("open from an earlier run"), "{text}");
        };
        shows_it("--depth stacks");
        bed.sim().inject(stackmend_sim::Fault::deny("DetectStackDrift"));
        shows_it("");
    });
}

#[test]
fn the_verbs_of_the_hub_take_plain_stacks() {
    BedKind::Deployed.run(async {
        let (mut sim, _) = two_ous(templates::STATELESS, &[IRELAND]);
        let stack = sim.add_stack(PAYMENTS, IRELAND, BASELINE, templates::STATELESS);
        sim.janitor_delete_by_stack_id(&stack, "Role");
        sim.settings.plain_stacks = vec!["CDKToolkit".into()];
        let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
        let ann = Operator::new(&bed).await;
        let entry = "{names: [baseline, CDKToolkit], ous: /Workloads, regions: eu-west-1, mode: approve}";
        ann.write("stackmend.yaml", &format!("version: 1\nstacks: [{entry}]\n"));
        let (_, preview) = ann.run("policy push --yes", 0);
        assert!(
            preview.contains("+ stacks: [entry 1") && preview.contains("\"CDKToolkit\" matches no"),
            "{preview}"
        );
        let doctor = ann.run("doctor", 1).0;
        assert!(
            doctor.contains(&format!(
                "plain-stacks: The repair role does not reach baseline in {PAYMENTS} (payments"
            )),
            "{doctor}"
        );
        bed.sim().settings.plain_stacks.push("base*".into());
        assert!(ann.run("doctor", 1).0.contains("ok       plain-stacks"));

        let plan = ann.json("run --stack baseline")["plan"].as_str().unwrap().to_owned();
        assert!(ann.run("status", 0).0.contains("stack baseline"));
        assert_eq!(ann.json(&format!("approve {plan} --yes"))["repairs"][0]["outcome"], "repaired");
        assert_eq!(ann.json("history --stack baseline")["history"][0]["finding"]["stack"], BASELINE);
        assert_eq!(ann.json("history baseline")["history"], json!([]), "the set of that name has its own");
        let explained = ann.run(&format!("explain --stack baseline {PAYMENTS}"), 0).0;
        assert!(
            explained.contains("entry 1 under `stacks`") && explained.contains("restore-resource"),
            "{explained}"
        );

        let has_no_history = |arguments: &str| assert_eq!(ann.json(arguments)["history"], json!([]));
        has_no_history("history --stack CDKToolkit");
        ann.is_refused("history --stack CDKTolkit", "Did you mean \"CDKToolkit\"?");
        ann.write(
            "stackmend.yaml",
            "version: 1\nstacks: [{names: CDK*, ous: /Workloads, regions: eu-west-1}]",
        );
        ann.run("policy push --yes", 0);
        has_no_history("history --stack CDKTolkit");
        has_no_history("history --stack baseline --reported");
        ann.is_refused("history --stack basline", "Did you mean \"baseline\"?");
        ann.is_refused("history --stack network", "does not list network under `stacks`. It lists CDK*");
    });
}
