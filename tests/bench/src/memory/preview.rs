//! The time and the memory of `stackmend preview`, for one set that is in every account and region.

use serde_json::{Value, json};
use stackmend_beds::{Function, fast::asl::Tasks};
use stackmend_core::{
    model::{Depth, Scope},
    preview::{ChangedSet, Proposed, SetChange, Verdict},
    template::Template,
};
use stackmend_engine::{
    Engine,
    observe::{Context, ReadSet, SetPreview},
    table::MemoryTable,
};
use stackmend_sim::templates;

use super::Host;
use crate::{figures::Figures, reference::simulator};

const SET: &str = "shared-00";

/// The second and third previews change a parameter, and share a cache.
pub async fn measure(accounts: usize, with_parameter: bool, figures: &mut Figures) {
    let (sim, org) = simulator(accounts);
    let (host, cache) =
        (Host::new(sim, MemoryTable::default()), tempfile::tempdir().expect("a temporary folder"));
    let instances = accounts * org.regions.len();
    let works = [("preview", None), ("preview_parameter", Some("2")), ("preview_parameter_again", Some("3"))];
    for (work, release) in works.into_iter().take(if with_parameter { 3 } else { 1 }) {
        let cache = release.map(|_| cache.path());
        let output =
            host.invoke(Function::Plan, json!({"preview": {"release": release, "cache": cache}})).await;
        assert_eq!(output.expect("the preview ends"), json!([instances]), "each instance loses its role");
        let peaks = std::mem::take(&mut *host.peaks.lock().unwrap())[&Function::Plan];
        figures.amount(&format!("{work}_seconds"), peaks.invocation_seconds);
        figures.amount(&format!("{work}_megabytes"), peaks.bytes as f64 / f64::from(1 << 20));
    }
    figures.count("preview_instances", instances);
}

/// In the function's process, as the command line does it. Gives the size of each group that loses something.
pub async fn run(engine: &Engine, input: &Value) -> Value {
    let engine =
        &engine.clone().for_one_command(50, input["cache"].as_str().map(AsRef::as_ref)).without_table();
    let release = input["release"].as_str().map(|it| ("Release".into(), Some(it.into())));
    let template =
        Template::validate(&templates::STATELESS.replace("  Role:", "  Renamed:")).expect("a template");
    let change = SetChange {
        template: Proposed::New(template),
        values: Proposed::New(release.into_iter().collect()),
        ..SetChange::default()
    };

    let context = &Context::load(engine).await.expect("a context");
    let sets = context.sets(engine).await.expect("the sets");
    let set = sets.iter().find(|it| it.id.name() == SET).expect("the set");
    let accounts = &engine.aws.account_listing().await.expect("the accounts").accounts;
    let ReadSet { set, operations, .. } =
        ReadSet::read(engine, context, set).await.expect("a read").expect("the set");
    let (scope, changed) =
        (&Scope::everything(Depth::Stacks), &ChangedSet::new(set, &change).expect("a change"));
    let preview = SetPreview { engine, context, scope, accounts, changed, operations: &operations };
    let groups = preview.run(|_| {}).await.expect("a preview");
    groups
        .iter()
        .filter(|(it, _)| it.verdict() == Verdict::LosesResources)
        .map(|(_, places)| places.len())
        .collect()
}
