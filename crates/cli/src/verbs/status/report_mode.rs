//! What `auto` would have done of late, where the mode was `report`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::SignedDuration;
use serde::Serialize;
use stackmend_core::{template::Effect, text::count};
use stackmend_engine::Engine;

use crate::view::{names::OwnerFields, output::Page};

const DAYS: i64 = 30;

#[derive(Clone, Copy, Default, Serialize)]
struct Sum {
    /// Those that would have run with nobody asked.
    repairs: usize,
    /// Those of them that would have deleted a stack or a resource, or might have.
    deletions: usize,
    /// Those that would have waited for a person.
    held: usize,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    owner: OwnerFields,
    #[serde(flatten)]
    sum: Sum,
}

#[derive(Serialize)]
pub struct ReportMode {
    days: i64,
    #[serde(flatten)]
    total: Sum,
    by_set: Vec<Row>,
}

impl ReportMode {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let history =
            engine.store.history_since(engine.now() - SignedDuration::from_hours(DAYS * 24)).await?;
        let (mut total, mut by_set) = (Sum::default(), BTreeMap::<_, Sum>::new());
        for finding in history.into_iter().filter(|entry| entry.in_report_mode).map(|entry| entry.finding) {
            let runs = finding.holds.is_empty();
            let mut effects = finding.impact.resources.iter().map(|it| it.effect);
            let deletes = finding.deletes_stack() || effects.any(|it| it.is_loss() && it != Effect::Shrink);
            for sum in [&mut total, by_set.entry(OwnerFields(finding.key.owner)).or_default()] {
                sum.repairs += usize::from(runs);
                sum.deletions += usize::from(runs && deletes);
                sum.held += usize::from(!runs);
            }
        }
        Ok(Self {
            days: DAYS,
            total,
            by_set: by_set.into_iter().map(|(owner, sum)| Row { owner, sum }).collect(),
        })
    }

    pub fn write(&self, page: &mut Page) {
        if self.by_set.is_empty() {
            return;
        }
        let Sum { repairs, deletions, held } = self.total;
        page.heading(format!(
            "In report mode in the last {DAYS} days, auto mode would have made {}, {} among them, and held {held} more.",
            count(repairs, "repair"),
            count(deletions, "deletion"),
        ));
        let row = |Row { owner, sum }: &Row| {
            [owner.0.label(), sum.repairs.to_string(), sum.deletions.to_string(), sum.held.to_string()]
        };
        page.table(["set", "repairs", "deletions", "held"], self.by_set.iter().map(row));
        page.line("  For each of them: stackmend history --reported --since 30d");
    }
}
