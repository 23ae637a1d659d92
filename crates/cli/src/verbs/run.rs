//! `stackmend run`.

use anyhow::Result;
use serde_json::{Value, json};
use stackmend_core::{events::input::Filters, model::Depth};
use stackmend_engine::{Engine, Error, observe::Context};

use crate::{
    execution::{self, Ended},
    filters::{FilterArgs, in_terms_of_options},
    hub::HubArgs,
    view::{output::note, terminal::Progress},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    /// How far to look: instances, stacks or drift [default: instances, or drift with --stack]
    #[arg(long)]
    depth: Option<Depth>,
    /// Plan with the hub's own roles, and repair nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(hub: &HubArgs, Args { filters, depth, dry_run }: Args) -> Result<Ended> {
    let hub = hub.deployed().await?;
    let filters = filters.resolve(&hub.engine).await?;
    refuse_idle_run(&hub.engine, filters.clone()).await?;
    let depth = depth.unwrap_or(filters.default_depth());
    let Filters { stack_sets, stacks, accounts, ous, regions } = filters;
    let input = without_nulls(json!({
        "stack_sets": stack_sets, "stacks": stacks, "accounts": accounts, "ous": ous, "regions": regions,
        "depth": depth, "dry_run": dry_run,
    }));
    Ended::read(&hub, execution::follow(&hub, "reconcile", "run", &input).await?).await
}

/// The hub checks the filters too, but a failed execution sets off its alarm.
async fn refuse_idle_run(engine: &Engine, filters: Filters) -> Result<()> {
    let check = async {
        let context = Context::load(engine).await?;
        match filters == Filters::default() {
            true => context.sets_to_work_on(engine).await.map(drop),
            false => context.matching_scope(engine, filters, Depth::Instances).await.map(drop),
        }
    };
    let checked = Progress::new(engine, "Checking what there is to do").during(Box::pin(check)).await;
    match checked {
        Err(refusal @ Error::Input(_)) => return Err(in_terms_of_options(refusal)),
        // The hub has rights of its own, and reports what it cannot read.
        Err(error) => note(format!("note: the run's scope could not be checked from here: {error}.")),
        Ok(()) => {}
    }
    Ok(())
}

/// The state machines refuse a null, so that it cannot be taken to mean everything.
pub fn without_nulls(mut input: Value) -> Value {
    input.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    input
}
