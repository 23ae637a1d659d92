//! `preview` says what the simulator's journal shows after the real update.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;
use stackmend_beds::{Bed, BedKind, Options, fast::FastBed};
use stackmend_core::{
    model::{Depth, Scope},
    preview::{ChangedSet, Proposed, SetChange},
    template::{Effect, Template},
};
use stackmend_engine::observe::{Context, Groups, ReadSet, SetPreview};
use stackmend_sim::{Change, MemberRole, ROOT, RateLimits, SetSpec, SetUpdate, Sim, Skip};

use crate::fixtures::{BASELINE, IRELAND, VIRGINIA, empty_organization};

const LEVELS: [&str; 3] = ["one", "two", "three"];
/// The type, the property that names it, and one that it has three values for.
const KINDS: [(&str, &str, &str, [&str; 3]); 5] = [
    ("AWS::SQS::Queue", "QueueName", "MessageRetentionPeriod", ["600", "3600", "86400"]),
    ("AWS::Logs::LogGroup", "LogGroupName", "RetentionInDays", ["7", "30", "90"]),
    ("AWS::IAM::Role", "RoleName", "Path", ["/a/", "/b/", "/c/"]),
    ("AWS::SNS::Topic", "TopicName", "DisplayName", ["a", "b", "c"]),
    (
        "AWS::DynamoDB::Table",
        "TableName",
        "TableClass",
        ["STANDARD", "STANDARD", "STANDARD_INFREQUENT_ACCESS"],
    ),
];

/// Each choice about one resource.
#[derive(Clone, Copy)]
struct Drawn([usize; 8]);

impl Drawn {
    const OPTIONS: [usize; 8] = [KINDS.len(), 4, 5, 5, 3, 6, 4, 2];

    fn new(rng: &mut Rng) -> Self {
        Self(Self::OPTIONS.map(|options| rng.usize(..options)))
    }

    fn id(self, slot: usize) -> String {
        format!("R{slot}{}", ["", "Renamed"][self.0[7]])
    }

    fn is_always_there(self) -> bool {
        self.0[3] < 2
    }
}

fn template(drawn: &[Drawn]) -> String {
    let (mut resources, mut outputs) = (json!({"Anchor": {"Type": "AWS::SNS::Topic"}}), json!({}));
    for (slot, it) in drawn.iter().enumerate().filter(|(_, it)| it.0[3] != 4) {
        let [kind, name, value, condition, policy, referred, _, _] = it.0;
        let (type_name, name_key, key, values) = KINDS[kind];
        let by = |condition: &str| json!({"Fn::If": [condition, values[0], values[2]]});
        let spellings = [json!(values[0]), json!(values[1]), json!(values[2]), by("Two"), by("Ireland")];
        let mut properties = json!({key: spellings[value]});
        if let Some(part) = [None, Some("fixed"), Some("other"), Some("${Level}")][name] {
            properties[name_key] = json!({"Fn::Sub": format!("r{slot}-{part}-${{AWS::Region}}")});
        }
        let other = drawn[..slot].get(referred).filter(|it| it.is_always_there());
        properties["Tags"] = match other {
            Some(other) => json!([{"Key": "uses", "Value": {"Ref": other.id(referred)}}]),
            None => json!([{"Key": "note", "Value": {"Ref": "Note"}}]),
        };
        let mut body = json!({"Type": type_name, "Properties": properties});
        if let Some(condition) = [None, None, Some("Two"), Some("Ireland")][condition] {
            body["Condition"] = condition.into();
        }
        if policy == 0 {
            body["DeletionPolicy"] = "Retain".into();
        }
        if slot == 1 {
            body["UpdateReplacePolicy"] = "Retain".into();
        }
        if slot == 0 && it.is_always_there() {
            outputs["First"] = json!({"Value": {"Ref": it.id(slot)}, "Export": {"Name": "first"}});
        }
        resources[it.id(slot)] = body;
    }
    let text = |default: &str| json!({"Type": "String", "Default": default});
    let conditions = json!({
        "Two": {"Fn::Equals": [{"Ref": "Level"}, "two"]}, "Ireland": {"Fn::Equals": [{"Ref": "AWS::Region"}, IRELAND]},
    });
    let parameters = json!({"Level": text("one"), "Note": text("first")});
    json!({"Parameters": parameters, "Conditions": conditions, "Resources": resources, "Outputs": outputs})
        .to_string()
}

/// Four accounts: a plain one, one with an override, one with an importer that missed an update, one with no role.
fn organization(rng: &mut Rng, drawn: &[Drawn]) -> Sim {
    let mut sim = empty_organization();
    sim.settings.rate_limits = RateLimits::Off;
    let ou = sim.add_ou(ROOT, "Workloads");
    let [_, overridden, behind, closed] = ["a", "b", "c", "d"].map(|name| sim.add_account(&ou, name));
    sim.add_set(SetSpec::service_managed(BASELINE, &template(drawn)));
    sim.deploy(BASELINE, &[&ou], &[IRELAND, VIRGINIA]);
    for account in [&overridden, &closed] {
        sim.set_override((BASELINE, account, IRELAND), "Level", LEVELS[rng.usize(..3)]);
        sim.settle();
    }
    sim.skip_updates((BASELINE, &behind, IRELAND), Skip::Once);
    sim.update_set(BASELINE, SetUpdate::new().parameter("Note", "second").failure_tolerance(9));
    sim.settle();
    if drawn[0].is_always_there() {
        let importer =
            "Resources: {T: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !ImportValue first}}}";
        sim.add_stack(&behind, VIRGINIA, "importer", importer);
    }
    // Without the role, a stack is taken to have what its instance was sent.
    if sim.instance((BASELINE, &closed, IRELAND)).is_some_and(|it| it.status == "CURRENT") {
        sim.remove_role(&closed, MemberRole::Read);
    }
    sim
}

async fn preview(bed: &FastBed, change: &SetChange) -> Groups {
    let engine = &bed.engine().for_one_command(100, None);
    let context = &Context::load(engine).await.unwrap();
    let set = &context.sets(engine).await.unwrap()[0];
    let ReadSet { set, operations, .. } = ReadSet::read(engine, context, set).await.unwrap().unwrap();
    let (scope, accounts) =
        (&Scope::everything(Depth::Stacks), &engine.aws.account_listing().await.unwrap().accounts);
    let changed = &ChangedSet::new(set, change).unwrap();
    SetPreview { engine, context, scope, accounts, changed, operations: &operations }
        .run(|_| {})
        .await
        .unwrap()
}

fn effects_in(journal: &[stackmend_sim::Effect], account: &str, region: &str) -> BTreeMap<String, Effect> {
    let here = journal.iter().filter(|it| {
        it.subject.account.as_deref() == Some(account) && it.subject.region.as_deref() == Some(region)
    });
    let mut effects = BTreeMap::new();
    for it in here {
        let (resource, effect) = match &it.change {
            Change::ResourceCreated(resource) => (resource, Effect::Create),
            Change::ResourceModified(resource) => (resource, Effect::Update),
            Change::RetentionShortened(resource) => (resource, Effect::Shrink),
            Change::ResourceReplaced(resource) => (resource, Effect::Replace),
            Change::ResourceRetained(resource) => (resource, Effect::Keep),
            Change::ResourceDestroyed(resource) if !effects.contains_key(&resource.logical_id) => {
                (resource, Effect::Delete)
            }
            _ => continue,
        };
        effects.insert(resource.logical_id.clone(), effect);
    }
    effects
}

#[test]
fn a_preview_equals_the_journal_of_the_real_update() {
    let mut seen = BTreeMap::<String, usize>::new();
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let before = Vec::from_iter((0..5).map(|_| Drawn::new(rng)));
        let mut after = before.clone();
        for _ in 0..rng.usize(..4) {
            let (slot, choice) = (rng.usize(..5), rng.usize(..8));
            after[slot].0[choice] = rng.usize(..Drawn::OPTIONS[choice]);
        }
        let level = rng.bool().then(|| LEVELS[rng.usize(..3)]);
        let change = SetChange {
            template: Proposed::New(Template::validate(&template(&after)).unwrap()),
            values: Proposed::New(level.iter().map(|it| ("Level".into(), Some((*it).into()))).collect()),
            ..SetChange::default()
        };
        let sim = organization(rng, &before);
        BedKind::Fast.run(async {
            let bed = FastBed::start(sim, &Options::default());
            let groups = preview(&bed, &change).await;
            let mut sim = bed.sim();
            assert_eq!(sim.writes().len(), 0);
            let since = sim.journal().len();
            let update = SetUpdate::new().template(&template(&after)).failure_tolerance(9);
            sim.update_set(BASELINE, level.iter().fold(update, |update, it| update.parameter("Level", it)));
            sim.settle();
            assert_eq!(groups.values().map(Vec::len).sum::<usize>(), 8);
            for (prediction, place) in
                groups.iter().flat_map(|(it, places)| places.iter().map(move |place| (it, place)))
            {
                let (account, region) = (place.account.as_str(), place.region.as_str());
                let instance = sim.instance((BASELINE, account, region)).unwrap();
                let context =
                    format!("seed {seed}, {account} in {region}: {prediction:?} {:?}", instance.reason);
                assert_eq!(!prediction.fails.is_empty(), instance.detailed_status == "FAILED", "{context}");
                let happened = effects_in(&sim.journal()[since..], account, region);
                let predicted = prediction
                    .changes
                    .iter()
                    .map(|it| (it.effect.resource.logical_id.clone(), it.effect.effect));
                if prediction.fails.is_empty() {
                    assert_eq!(BTreeMap::from_iter(predicted), happened, "{context}");
                }
                let facts = [
                    (prediction.no_op, "no-op"),
                    (!prediction.masked.is_empty(), "masked"),
                    (!prediction.missed_update.is_empty(), "missed"),
                    (!prediction.fails.is_empty(), "fails"),
                ];
                let facts = facts.iter().filter(|(holds, _)| *holds).map(|(_, name)| name.to_string());
                for name in facts.chain(happened.values().map(Effect::to_string)) {
                    *seen.entry(name).or_default() += 1;
                }
            }
        });
    }
    let all = "create delete fails keep masked missed no-op replace shrink update";
    assert!(seen.keys().eq(all.split(' ')), "{seen:?}");
}
