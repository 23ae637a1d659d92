//! The memory of `stackmend plan --depth stacks`, up to where it prints.

use serde_json::{Value, json};
use stackmend_beds::Function;
use stackmend_beds::fast::asl::Tasks;
use stackmend_core::model::{Depth, Scope};
use stackmend_engine::observe::{Context, Purpose, Survey};
use stackmend_engine::round::{self, RunSoFar};
use stackmend_engine::{Engine, Error};

use super::Host;
use crate::figures::Figures;

pub async fn run(engine: &Engine) -> Result<Value, Error> {
    let engine = &engine.clone().for_one_command(100, None);
    let context = Context::load(engine).await?;
    let mut survey =
        Survey::complete(engine, &context, Scope::everything(Depth::Stacks), Purpose::Preview).await?;
    let decided = round::decide(engine, &context, &mut survey, RunSoFar::default()).await?;
    Ok(json!({"is_complete": decided.is_complete}))
}

/// In the process of the intake function, which the row has no other use for.
pub async fn measure_without_roles(host: &Host, figures: &mut Figures) {
    let output = host.invoke(Function::Intake, json!({"command": "plan"})).await.expect("it ends");
    assert_eq!(output["is_complete"], false);
    let peaks = host.peaks.lock().unwrap().remove(&Function::Intake).expect("it has run");
    figures.amount("memory_without_roles_command_megabytes", peaks.bytes as f64 / f64::from(1 << 20));
}
