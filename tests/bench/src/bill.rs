//! A month's bill from the measured work, at us-east-1 list prices with no free tier.

use stackmend_beds::infra::Template;

use crate::figures::Figures;

const TRANSITION: f64 = 0.025 / 1e3;
const INVOCATION: f64 = 0.20 / 1e6;
const GIGABYTE_SECOND: f64 = 0.000_016_666_7;
const FUNCTION_GIGABYTES: f64 = 0.25;
const READ_UNIT: f64 = 0.125 / 1e6;
const WRITE_UNIT: f64 = 0.625 / 1e6;
/// Forwarding it to the hub's bus, and sending, receiving and deleting it on the queue without batching.
const EVENT: f64 = (1.0 + 3.0 * 0.40) / 1e6;

const ALARM: f64 = 0.10;
const METRIC: f64 = 0.30;
/// Each sweep writes two. A metric is billed by the hour, and those of repairs have a value only after one.
const METRICS: f64 = 2.0 + REPAIRS / (24.0 * DAYS);
/// Five pollers each ask an idle queue every 20 seconds.
const IDLE_QUEUE: f64 = 5.0 * DAYS * 86_400.0 / 20.0 * 0.40 / 1e6;

const DAYS: f64 = 30.0;
const REPAIRS: f64 = 100.0;

/// None if that work was not measured.
fn dollars(figures: &Figures, work: &str) -> Option<f64> {
    let prices = [
        ("transitions", TRANSITION),
        ("invocations", INVOCATION),
        ("lambda_seconds", GIGABYTE_SECOND * FUNCTION_GIGABYTES),
        ("read_units", READ_UNIT),
        ("write_units", WRITE_UNIT),
    ];
    prices.into_iter().map(|(what, price)| Some(figures.get(&format!("{work}_{what}"))? * price)).sum()
}

/// What the hub's template costs while nothing happens. By default it has no dashboard.
fn standing_charges() -> f64 {
    let template = Template::hub();
    let resources = || template.0["Resources"].as_object().into_iter().flat_map(|all| all.values());
    let count = |type_name: &str| resources().filter(|resource| resource["Type"] == type_name).count() as f64;
    count("AWS::CloudWatch::Alarm") * ALARM + METRICS * METRIC + IDLE_QUEUE
}

/// Adds each line of the bill whose work was measured.
pub fn add(figures: &mut Figures) {
    let times = |work, count| Some(dollars(figures, work)? * count);
    let pipeline = [
        ("hourly_sweeps", times("quiet_sweep", 24.0 * DAYS)),
        ("daily_sweeps", times("stacks_sweep", DAYS)),
        ("drift_sweeps", times("drift_sweep", DAYS)),
        ("repairs", times("move_with_grace", REPAIRS)),
    ];
    let per_million =
        |work| Some(1e6 * (dollars(figures, work)? / figures.get(&format!("{work}_events"))? + EVENT));
    let sum = |lines: &[(_, Option<f64>)]| lines.iter().map(|(_, dollars)| *dollars).sum::<Option<f64>>();
    let month = sum(&pipeline);
    let others = [
        ("pipeline", sum(&[pipeline[0], pipeline[1], pipeline[3]])),
        ("month", month),
        ("standing_charges", month.map(|_| standing_charges())),
        ("default_deploy", month.map(|month| month + standing_charges())),
        ("paced_stacks_sweep", dollars(figures, "paced_stacks_sweep")),
        ("paced_quiet_sweep", dollars(figures, "paced_quiet_sweep")),
        ("paced_full_drift", dollars(figures, "paced_full_drift")),
        ("million_no_ops", per_million("storm")),
        ("million_deletions", per_million("deletions")),
        ("million_edits", per_million("edits")),
    ];
    for (line, dollars) in pipeline.into_iter().chain(others) {
        dollars.into_iter().for_each(|dollars| figures.amount(&format!("dollars_{line}"), dollars));
    }
}
