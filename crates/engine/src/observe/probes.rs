//! Reads the facts that diagnosis turns out to need.

use std::sync::Arc;

use stackmend_core::{
    diagnose::{Assessment, Case},
    facts::{Facts, Gap, Probe},
};

use crate::{Engine, Error};

/// A read that fails becomes a gap in `facts`, and so holds up only what depends on it.
pub async fn fetch(engine: &Engine, probe: Probe, facts: &mut Facts) -> Result<(), Error> {
    let aws = &engine.aws;
    match probe {
        Probe::Overrides(set, place) => {
            let read = aws.overrides(&set, &place).await.map_err(Gap::from);
            facts.overrides.insert((set, place), read);
        }
        Probe::Stack(place, id) => {
            let read = aws.stack(&place, &id).await.map_err(Gap::from);
            facts.stacks.insert(id, read);
        }
        Probe::Template(place, id) => {
            let read = aws.template(&place, &id).await.map(Arc::new).map_err(Gap::from);
            facts.templates.insert(id, read);
        }
        Probe::Resources(place, id) => {
            let read = aws.resources(&place, &id).await.map_err(Gap::from);
            facts.resources.insert(id, read);
        }
        Probe::Drift(place, id) => {
            let read = aws.drift(&place, &id).await.map_err(Gap::from);
            facts.drift.insert(id, read);
        }
        Probe::Importers(place, export) => {
            let read = aws.importers(&place, &export).await.map_err(Gap::from);
            facts.importers.insert((place, export), read);
        }
        Probe::Clues(subject) => {
            let clues = engine.store.clues(&subject).await?;
            facts.clues.insert(subject, clues);
        }
    }
    Ok(())
}

pub async fn assess(engine: &Engine, case: &Case<'_>, facts: &mut Facts) -> Result<Assessment, Error> {
    loop {
        match case.assess(facts) {
            Ok(assessment) => return Ok(assessment),
            Err(probe) => Box::pin(fetch(engine, probe, facts)).await?,
        }
    }
}
