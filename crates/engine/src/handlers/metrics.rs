//! A finished run's metrics, in CloudWatch's embedded format. Each one costs by the month, so they are few.

use serde_json::{Value, json};

use crate::{Engine, Error, store::Run};

/// `output` is what `notify` returned. None for a dry run, for one that broke off, and for nothing to count.
pub async fn metrics(engine: &Engine, output: &Value) -> Result<Option<Value>, Error> {
    let Some(id) = output["run_id"].as_str().and_then(|id| id.parse().ok()) else { return Ok(None) };
    let Some(run) = engine.store.find::<Run>(&Run::key(&id)).await?.filter(|run| !run.dry_run) else {
        return Ok(None);
    };
    let mut values =
        vec![("Repairs", output["repairs"].clone()), ("FailedRepairs", output["failures"].clone())];
    // A metric is billed only for the hours in which it has a value.
    values.retain(|(_, count)| *count != 0);
    if run.is_sweep {
        // A repair may have closed one since they were counted.
        let left_open = match run.left_open.filter(|_| output["repairs"] == 0) {
            Some(counted) => counted,
            None => {
                engine.store.open_findings().await?.iter().filter(|it| it.is_left_open(engine.now())).count()
            }
        };
        values.extend([("FindingsLeftOpen", left_open.into()), ("SweepsFinished", 1.into())]);
    }
    if values.is_empty() {
        return Ok(None);
    }
    let definitions: Vec<_> =
        values.iter().map(|(name, _)| json!({ "Name": name, "Unit": "Count" })).collect();
    let mut line = json!({
        "_aws": {
            "Timestamp": engine.now().as_millisecond(),
            "CloudWatchMetrics": [{ "Namespace": "stackmend", "Dimensions": [["Hub"]], "Metrics": definitions }],
        },
        "Hub": engine.settings.name,
        "run": id,
    });
    values.into_iter().for_each(|(name, value)| line[name] = value);
    Ok(Some(line))
}
