//! Targets and overrides taken from Terraform. They are stored in the policy's text, as its `terraform` key, so that the
//! text alone gives the policy again.

mod attribute;
mod document;
mod overrides;
mod plan;
mod removal;
mod section;
mod state;
mod targets;

use anyhow::Result;
pub use plan::{PlannedAction, PlannedChange};
pub use section::Sectioned;
use serde_json::{Value, json};
use stackmend_core::{
    model::{SetRef, StackSet},
    template::TemplateOutline,
    text::list,
};
use stackmend_engine::{Engine, aws::AccountListing};
pub use state::{DeclaredSet, State};

use self::section::Entries;
use crate::{
    policy::{file::PolicyFile, pushed::Pushed},
    view::terminal::Progress,
};

/// Gives `file` the section that follows from the pushed one and `state`. Returns what to tell the user.
pub async fn overlay(
    engine: &Engine,
    file: &mut PolicyFile,
    pushed: Option<&Pushed>,
    state: Option<&State>,
) -> Result<Vec<String>> {
    let own = Sectioned::of(&file.source);
    let earlier = pushed.and_then(|pushed| Sectioned::of(&pushed.source).entries);
    if state.is_none() && (own.entries.is_some() || earlier.is_none()) {
        return Ok(Vec::new());
    }
    let mut entries = earlier.or(own.entries).unwrap_or_default();
    let progress = Progress::new(engine, "Matching Terraform's sets");
    let sets =
        progress.during(async { engine.aws.sets(&engine.aws.management_account().await?).await }).await?;

    let mut notices = Vec::new();
    entries.retain(|key, _| {
        let exists = sets.iter().any(|set| set.id.name() == key || set.id.is_set_with_id(key));
        notices.extend((!exists).then(|| {
            format!("{key} no longer exists, so its targets and overrides from Terraform are dropped.")
        }));
        exists
    });
    match state {
        Some(state) => notices.extend(progress.during(take(engine, state, &sets, &mut entries)).await?),
        None if entries.is_empty() => {}
        None => {
            notices.push(format!("The targets of {} stay as Terraform last gave them.", list(entries.keys())))
        }
    }
    file.source = section::join(&own.rest, &entries);
    Ok(notices)
}

async fn take(engine: &Engine, state: &State, sets: &[SetRef], entries: &mut Entries) -> Result<Vec<String>> {
    let account_listing = engine.aws.account_listing().await?;
    let absent =
        entries.keys().filter(|key| !state.sets.contains_key(key.split(':').next().unwrap_or_default()));
    let mut notices: Vec<_> = absent
        .map(|key| format!("{key} is not in this Terraform state, so its targets stay as they were."))
        .collect();
    if state.sets.is_empty() {
        notices.push("The Terraform state holds no StackSet.".into());
    }
    for (name, declared) in &state.sets {
        let named: Vec<_> = sets.iter().filter(|set| set.id.name() == name).collect();
        let found = match declared.pick(&named) {
            Some(set) => engine.aws.set(set).await?,
            None => None,
        };
        let Some(set) = found else {
            notices.push(format!(
                "Terraform's {name} is not a set of this account and region, and is left out."
            ));
            continue;
        };
        let key = if named.len() > 1 { set.set.id.to_string() } else { name.clone() };
        if declared.deployments.is_empty() && !entries.contains_key(&key) {
            notices.push(format!(
                "Terraform has no instances of {name}, so its targets stay as the policy has them."
            ));
            continue;
        }
        let earlier = entries.get(&key).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let (entry, remarks) = entry(declared, &set, &account_listing, &earlier);
        notices.extend(remarks.iter().map(|remark| format!("{name}: {remark}.")));
        entries.insert(key, section::line(&entry));
    }
    Ok(notices)
}

/// With what to tell the user, each completing "SET: ".
fn entry(
    declared: &DeclaredSet,
    set: &StackSet,
    listing: &AccountListing,
    earlier: &Value,
) -> (Value, Vec<String>) {
    let (mut entry, mut remarks) = (json!({}), Vec::new());
    let placed = targets::reaches(declared, listing).and_then(|reaches| {
        entry = targets::entry(declared, &reaches, set.service_managed, listing)?;
        Ok(reaches)
    });
    match &placed {
        Err(reason) => remarks.push(format!("{reason}. Its scope is only reported: no instance is created or removed")),
        Ok(_) if declared.deployments.iter().any(|deployment| deployment.intersects()) => remarks.push(
            "its INTERSECTION filter is kept by excluding the other accounts that are in its OUs now. One that joins \
             them later is in scope until the next push"
                .into(),
        ),
        Ok(_) => {}
    }
    let rules = match (placed, TemplateOutline::of(set.template_body.clone())) {
        (Ok(reaches), Ok(template)) => {
            let (rules, gaps) = overrides::rules(&reaches, template.parameters(), listing);
            remarks.extend(gaps);
            rules
        }
        (placed, _) => {
            let rule = overrides::all_hidden(declared, &earlier["parameters"]);
            let why = if placed.is_ok() { "which parameters are NoEcho" } else { "where they apply" };
            remarks.extend(
                rule.iter()
                    .map(|_| format!("its overrides are left to Terraform, since it is not known {why}")),
            );
            Vec::from_iter(rule)
        }
    };
    if !rules.is_empty() {
        entry["parameters"] = rules.into();
    }
    remarks.extend(removal::add_to(&mut entry, declared, earlier).map(String::from));
    (entry, remarks)
}
