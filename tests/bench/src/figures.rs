//! The named figures of one size.

use serde_json::{Map, Value};

use crate::tally::{Consumption, Tally};

#[derive(Default)]
pub struct Figures(pub Map<String, Value>);

impl Figures {
    pub fn count(&mut self, name: &str, count: usize) {
        self.0.insert(name.into(), count.into());
    }

    pub fn amount(&mut self, name: &str, amount: f64) {
        self.0.insert(name.into(), ((amount * 1000.0).round() / 1000.0).into());
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).and_then(Value::as_f64)
    }

    /// Also adds to the count of throttled requests, which spans all rows.
    pub fn calls(&mut self, work: &str, tally: &Tally) {
        self.count(&format!("{work}_calls"), tally.calls.len());
        self.0.insert(format!("{work}_calls_by_api"), tally.by_api().into_iter().collect());
        self.amount(&format!("{work}_seconds"), tally.seconds());
        let earlier = self.0.get("throttled").and_then(Value::as_u64).unwrap_or_default();
        self.count("throttled", earlier as usize + tally.throttled());
    }

    pub fn consumption(&mut self, work: &str, used: Consumption) {
        self.count(&format!("{work}_transitions"), used.transitions);
        self.count(&format!("{work}_invocations"), used.invocations);
        self.amount(&format!("{work}_lambda_seconds"), used.lambda_seconds);
        self.count(&format!("{work}_read_units"), used.read_units);
        self.count(&format!("{work}_write_units"), used.write_units);
    }
}
