//! Reads the facts that diagnosis turns out to need.

use stackmend_core::{
    diagnose::{Assessment, InstanceCase},
    facts::{Facts, Probe},
    model::ReadError,
};

use crate::{Engine, Error};

/// A read that fails is kept in `facts` as its error, and so holds up only what depends on it.
pub async fn fetch(engine: &Engine, probe: Probe, facts: &mut Facts) -> Result<(), Error> {
    let aws = &engine.aws;
    match probe {
        Probe::Overrides(set, place) => {
            let read = aws.overrides(&set, &place).await.map_err(ReadError::from);
            facts.overrides.insert((set, place), read);
        }
        Probe::Stack(place, id) => {
            let read = aws.stack(&place, &id).await.map_err(ReadError::from);
            facts.stacks.insert(id, read);
        }
        Probe::Template(place, id) => {
            let read = aws.template(&place, &id).await.map_err(ReadError::from);
            facts.templates.insert(id, read);
        }
        Probe::Resources(place, id) => {
            let read = aws.resources(&place, &id).await.map_err(ReadError::from);
            facts.resources.insert(id, read);
        }
        Probe::ResourceStates(place, id) => {
            let read = aws.resource_states(&place, &id).await.map_err(ReadError::from);
            facts.resource_states.insert(id, read);
        }
        Probe::ResourcesOfDeleted(place, id) => {
            let read = aws.states_with_deleted(&place, &id).await.map_err(ReadError::from);
            facts.resources_of_deleted.insert(id, read);
        }
        Probe::Ledger(account) => {
            let read = Box::pin(engine.store.ledger_of(&account)).await?;
            facts.ledgers.insert(account, read);
        }
        Probe::UpdateFailures(place, id) => {
            let read = Box::pin(aws.update_failures(&place, &id)).await.map_err(ReadError::from);
            facts.update_failures.insert(id, read);
        }
        Probe::Policy(place, holder) => {
            let read = Box::pin(aws.policy(&place, &holder)).await.map_err(ReadError::from);
            facts.policies.insert((place.account, holder), read);
        }
        Probe::Drift(place, id) => {
            let read = aws.drift(&place, &id).await.map_err(ReadError::from);
            facts.drift.insert(id, read);
        }
        Probe::LiveProperties(place, id, resource) => {
            let read = Box::pin(aws.live_properties(&place, &id, &resource)).await.map_err(ReadError::from);
            facts.live_properties.insert((id, resource.logical_id), read);
        }
        Probe::Importers(place, export) => {
            let read = aws.importers(&place, &export).await.map_err(ReadError::from);
            facts.importers.insert((place, export), read);
        }
        Probe::WaitingChangeSets(place, id) => {
            let read = aws.waiting_change_sets(&place, &id).await.map_err(ReadError::from);
            facts.waiting_change_sets.insert(id, read);
        }
        Probe::InstancesIn(account) => {
            let read = Box::pin(aws.instances_in(&account)).await.map_err(ReadError::from);
            facts.instances_in.insert(account, read);
        }
        Probe::OutputConsumers(search) => {
            let read = Box::pin(aws.output_consumers(&search)).await.map_err(ReadError::from);
            facts.output_consumers.insert(search.account, read);
        }
        Probe::SentOverrides(set, place) => {
            let sent = engine.store.whole_history(&set.id, &place).await?.map(|history| {
                let findings = history.iter().map(|entry| &entry.finding);
                let here =
                    findings.filter(|it| it.key.owner == set.id && it.key.place.as_ref() == Some(&place));
                here.filter_map(|finding| finding.action.as_ref()?.owned().cloned()).collect()
            });
            facts.sent_overrides.insert((set, place), sent);
        }
        Probe::RoleUsers(account, role) => {
            let read = Box::pin(aws.role_users(&account, &role)).await.map_err(ReadError::from);
            facts.role_users.insert((account, role), read);
        }
        Probe::RolesOfOthers(place) => {
            let read = Box::pin(aws.roles_of_others(&place)).await.map_err(ReadError::from);
            facts.roles_of_others.insert(place.account, read);
        }
        Probe::Regions(account) => {
            let read = Box::pin(aws.enabled_regions(&account)).await.map_err(ReadError::from);
            facts.regions.insert(account, read);
        }
        Probe::StacksWithServiceRole(place) => {
            let read = Box::pin(aws.stacks_with_service_role(&place)).await.map_err(ReadError::from);
            facts.stacks_with_service_role.insert(place, read);
        }
        Probe::AuditEvents(subject) => {
            let audit_events = engine.store.audit_events(&subject).await?;
            facts.audit_events.insert(subject, audit_events);
        }
    }
    Ok(())
}

pub async fn assess(
    engine: &Engine,
    case: &InstanceCase<'_>,
    facts: &mut Facts,
) -> Result<Assessment, Error> {
    loop {
        match case.assess(facts) {
            Ok(assessment) => return Ok(assessment),
            Err(Probe::Template(_, id)) if let Some(template) = case.known_template(&id, facts) => {
                facts.templates.insert(id, Ok(template.clone()));
            }
            Err(probe) => Box::pin(fetch(engine, probe, facts)).await?,
        }
    }
}
