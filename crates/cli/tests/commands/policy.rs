//! `policy check` against a set's template, and what a push does with the policy before it.

use std::sync::{Arc, Mutex};

use aws_sdk_sts::config::Credentials;
use serde_json::{Value, json};
use stackmend_core::model::OnRemoval;
use stackmend_engine::{
    Engine, Settings, SystemClock,
    push::{Proposal, push},
    sdk_config,
    table::{Key, MemoryTable, Table, Write},
};
use stackmend_sim::{ROOT, SetSpec, Sim, templates};

use crate::{stand_in::StandIn, workstation::*};

const CONSTRAINED: &str = "
Parameters:
  Level: {Type: String, Default: one, AllowedValues: [one, two]}
  Key: {Type: String, Default: '', NoEcho: true}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}}";

#[test]
fn a_check_holds_values_against_the_sets_template() {
    let workstation = Workstation::new(org_with(SetSpec::service_managed("baseline", CONSTRAINED)).sim);
    let check = |values: &str| {
        workstation.write("stackmend.yaml", &format!("{ON_AUTO}    parameters: {{values: {values}}}\n"));
        workstation.run("policy check")
    };
    let outside = check("{Level: three}");
    assert_eq!(outside.code, 1);
    assert_has(&outside.stdout, &["stackmend.yaml: line 6", "AllowedValues"]);
    let secret = check("{Level: two, Key: hunter2}");
    assert!(secret.code == 0 && !format!("{secret:?}").contains("hunter2"), "{secret:#?}");
    assert_has(&secret.stdout, &["warning: line 6", "NoEcho"]);
}

#[test]
fn a_check_shows_how_the_order_and_the_grants_were_understood() {
    let workstation = Workstation::new(healthy().sim);
    let policy = ON_AUTO.replace("[eu-west-1]", "[us-east-1, eu-west-1]");
    workstation.write(
        "stackmend.yaml",
        &format!("{policy}    disposable: Custom::*\n    allow: recreate-removed\n"),
    );
    assert_has(
        &workstation.text("policy check"),
        &[
            "+ region_order: us-east-1 then eu-west-1",
            "+ disposable: Custom::*",
            "+ allow: recreate-removed",
            "+ on_removal: not stated",
        ],
    );
}

/// The engine against the simulator, with its table in memory.
struct Hub {
    engine: Engine,
    table: Arc<MemoryTable>,
    sim: Arc<Mutex<Sim>>,
    _server: StandIn,
}

impl Hub {
    async fn new(sim: Sim) -> Self {
        Self::with_bus(sim, "").await
    }

    async fn with_bus(sim: Sim, description: &'static str) -> Self {
        let settings = Settings {
            name: Settings::DEFAULT_NAME.into(),
            account: sim.hub_account().into(),
            region: sim.hub_region().into(),
            partition: "aws".into(),
            rate_share_percent: 50,
            shard_above: usize::MAX,
            chat: false,
        };
        let (sim, table) = (Arc::new(Mutex::new(sim)), Arc::new(MemoryTable::default()));
        let server = StandIn::start(sim.clone(), move |request| {
            request
                .contains("DescribeEventBus")
                .then(|| (200, json!({"Description": description}).to_string()))
        });
        let sdk = (sdk_config().endpoint_url(server.url()))
            .region(aws_config::Region::new(settings.region.clone()))
            .credentials_provider(Credentials::new("test", "test", None, None, "test"));
        let engine = Engine::new(&sdk.load().await, settings, table.clone(), Arc::new(SystemClock), 1);
        Self { engine, table, sim, _server: server }
    }
}

#[tokio::test]
async fn no_caller_can_repin_without_saying_so() {
    let Org { sim, workloads, .. } = healthy();
    let Hub { engine, sim, _server, .. } = Hub::new(sim).await;
    push(&engine, ON_AUTO).await.unwrap();
    sim.lock().unwrap().rename_ou(&workloads, "Before");
    let successor = sim.lock().unwrap().add_ou(ROOT, "Workloads");

    let edited = format!("{ON_AUTO}limits: {{grace: 1m}}\n");
    let refusal = push(&engine, &edited).await.err().unwrap().to_string();
    assert_has(&refusal, &["nothing was changed", "line 5", &workloads, "/Before", &successor]);
    assert_eq!(engine.store.policy().await.unwrap().unwrap().version, 1);

    let mut proposal = Proposal::prepare(&engine, &edited).await.unwrap();
    proposal.allow_repins();
    assert_eq!(Box::pin(proposal.commit(&engine, None)).await.unwrap().version, 2);
    assert_eq!(push(&engine, ON_AUTO).await.unwrap().version, 3);
}

#[tokio::test]
async fn a_delete_that_an_earlier_release_filled_in_is_unstated_again() {
    let mut sim = healthy().sim;
    sim.add_set(SetSpec::service_managed("stated", templates::STATELESS));
    let Hub { engine, table, _server, .. } = Hub::new(sim).await;
    let source = format!("{ON_AUTO}  stated: {{on_removal: delete}}\n");
    let mut filled_in = (*Proposal::prepare(&engine, &source).await.unwrap().policy).clone();
    filled_in.stack_sets.values_mut().for_each(|rules| rules.on_removal = Some(OnRemoval::Delete));
    engine.store.add_policy(0, &source, &filled_in, None).await.unwrap();
    let mut item = table.get(&Key::new("policy", "current")).await.unwrap().unwrap();
    assert_eq!(item.body.remove("keeps_unstated"), Some(Value::Bool(true)));
    table.transact(vec![Write::Put(item)]).await.unwrap();

    let loaded = engine.store.policy().await.unwrap().unwrap().policy;
    let on_removal: Vec<_> = loaded.stack_sets.values().map(|rules| rules.on_removal).collect();
    assert_eq!(on_removal, [None, Some(OnRemoval::Delete)]);
}

const WITH_MODES: &str = "    modes: {/Workloads: report}\n";

#[tokio::test]
async fn a_policy_goes_only_to_a_hub_that_understands_it_whole() {
    let lists = "[{ous: [/Workloads], regions: [eu-west-1]}, {ous: [/Sandbox], regions: [us-east-1]}]";
    let with_lists = ON_AUTO.replace("{ous: [/Workloads], regions: [eu-west-1]}", lists);
    let with_modes = format!("{ON_AUTO}{WITH_MODES}");
    for (description, source, lacking) in [
        ("", ON_AUTO, Some("unstated-on-removal")),
        ("Policy features: unstated-on-removal", &with_modes, Some("modes")),
        ("Policy features: modes unstated-on-removal", &with_modes, None),
        ("Policy features: modes unstated-on-removal", &with_lists, Some("target-lists")),
        ("Policy features: modes", ON_AUTO, Some("unstated-on-removal")),
    ] {
        let Hub { engine, _server, .. } = Hub::with_bus(healthy().sim, description).await;
        let proposal = Proposal::prepare(&engine, source).await.unwrap();
        let refusal = proposal.require_hub_to_understand(&engine).await.err().map(|it| it.to_string());
        assert_eq!(refusal.is_some(), lacking.is_some(), "{description}: {refusal:?}");
        refusal.iter().for_each(|it| assert_has(it, &[&format!("them: {}.", lacking.unwrap())]));
    }
}

#[tokio::test]
async fn what_an_earlier_hub_would_misread_has_a_format_that_it_refuses() {
    let Hub { engine, table, _server, .. } = Hub::new(healthy().sim).await;
    for (more, format) in [("", 1), (WITH_MODES, 2), ("    disposable: [AWS::Logs::LogGroup]\n", 2), ("", 1)]
    {
        let version = push(&engine, &format!("{ON_AUTO}{more}")).await.unwrap().version;
        for sk in ["current".into(), format!("version#{version:08}")] {
            assert_eq!(table.get(&Key::new("policy", sk)).await.unwrap().unwrap().body["format"], format);
        }
        assert_eq!(engine.store.policy().await.unwrap().unwrap().version, version);
    }
}

#[tokio::test]
async fn a_policy_with_an_unknown_feature_or_field_is_neither_read_nor_replaced() {
    let Hub { engine, table, _server, .. } = Hub::new(healthy().sim).await;
    push(&engine, ON_AUTO).await.unwrap();
    let key = Key::new("policy", "current");
    let whole = table.get(&key).await.unwrap().unwrap().body;
    let mut policy = json!(engine.store.policy().await.unwrap().unwrap().policy);
    policy["limits"]["freeze"] = json!(true);
    let policy = json!(engine.store.pack(&policy, None).await.unwrap());
    for (attribute, value, named) in [
        ("features", json!(["modes", "windows"]), "the feature `windows`"),
        ("freeze", json!(true), "the attribute `freeze`"),
        ("policy", policy, "the field `limits.freeze`"),
        ("format", json!(2), "format 2"),
    ] {
        let mut item = table.get(&key).await.unwrap().unwrap();
        item.body = whole.clone();
        item.body.insert(attribute.into(), value);
        table.transact(vec![Write::Put(item)]).await.unwrap();
        assert_has(&engine.store.policy().await.unwrap_err().to_string(), &[named, "upgrade this one"]);
        assert!(push(&engine, ON_AUTO).await.is_err());
    }
}
