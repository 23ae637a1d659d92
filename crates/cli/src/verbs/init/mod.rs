//! `stackmend init`.

mod entry;
mod yaml_text;

use std::{collections::BTreeSet, fs::File, io::Write, path::PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde::Serialize;
use stackmend_core::{
    model::{Depth, Scope},
    policy::{self, is_extra_region},
    text::{count, list},
};
use stackmend_engine::observe::Context;

use self::entry::Entry;
use crate::{
    examination,
    hub::HubArgs,
    other_regions::OtherRegions,
    policy::file::{DEFAULT_PATH, REVIEW},
    terraform::State,
    view::{
        output::{Output, Page, note},
        terminal::Progress,
    },
};

const PREAMBLE: &str = "\
# It describes what exists, faults included. Settle each comment marked REVIEW, and remove it.
# Then: `stackmend plan -f FILE`, and `stackmend policy push FILE`.
# Parameter overrides are not copied. `stackmend plan --depth stacks` shows those that hide a set's value.
version: 1

# Nothing is removed or rebuilt here without approval.
# protected: {ous: [/Security]}

defaults:
  mode: report  # report writes nothing, approve asks first, auto repairs. Each set can have its own.
";

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the policy. An existing file is never replaced
    #[arg(value_name = "FILE", default_value = DEFAULT_PATH)]
    path: PathBuf,
    /// Take retained stacks and region orders from this output of `terraform show -json`; - is standard input
    #[arg(long, value_name = "STATE")]
    terraform: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Init {
    file: String,
    stack_sets: usize,
    to_review: usize,
    other_regions: OtherRegions,
}

pub async fn run(hub: &HubArgs, Args { path, terraform }: Args) -> Result<Init> {
    let file = path.display().to_string();
    ensure!(!path.exists(), "{file} exists already. Name another file: stackmend init FILE");
    let state = terraform.as_deref().map(State::read).transpose()?;
    let engine = &hub.organization().await?.engine;
    let context = Context::load(engine).await?;
    let (survey, names) =
        examination::inventory(engine, &context, Scope::everything(Depth::Instances)).await?;
    if let Some(read_error) = examination::first_read_error(&survey) {
        bail!("no policy is written from a partial read: {read_error}");
    }

    let (theirs, ours): (Vec<_>, Vec<_>) =
        survey.observed.iter().partition(|observed| observed.read.set.set.id.belongs_to_control_tower());
    let (mut lines, mut regions) = (Vec::new(), BTreeSet::new());
    for observed in &ours {
        let (set, instances) = (&observed.read.set, &observed.listing.instances(|_| true)?);
        let id = &set.set.id;
        let named: Vec<_> = survey.sets.iter().filter(|other| other.id.name() == id.name()).collect();
        let has_twin = named.len() > 1;
        let declared = state.as_ref().and_then(|state| state.sets.get(id.name()));
        let mut entry = Entry {
            set,
            instances,
            names: &names,
            management_account: &context.management_account,
            last_region_order: Vec::new(),
            in_terraform: declared.filter(|declared| declared.pick(&named) == Some(&set.set)),
        };
        if entry.regions().len() > 1 {
            let order = engine.aws.last_region_order(&set.set, &observed.read.operations).await;
            entry.last_region_order = order.context("no policy is written from a partial read")?;
        }
        lines.push(format!(
            "\n  {}:",
            yaml_text::scalar(&if has_twin { id.to_string() } else { id.name().into() })
        ));
        let busy = observed
            .read
            .is_busy()
            .then(|| format!("{REVIEW} an operation was running, so this may be halfway."));
        lines.extend(busy.into_iter().chain(entry.lines()).map(|line| format!("    {line}")));
        regions.extend(entry.regions());
    }

    let settings = &engine.settings;
    let mut text = format!(
        "# Written by `stackmend init` from account {}, {}.\n{PREAMBLE}",
        settings.account, settings.region
    );
    regions.retain(is_extra_region);
    if !regions.is_empty() {
        text += &format!("\nextra_regions: {}\n", entry::flow_list(&regions));
    }
    if !theirs.is_empty() {
        let names = list(theirs.iter().map(|observed| observed.read.set.set.id.name()));
        text += &format!("\n# Control Tower's sets are only reported on, and need no entry: {names}.\n");
    }
    if !lines.is_empty() {
        text += &format!("\nstack_sets:{}\n", lines.join("\n"));
    }
    let written = File::create_new(&path).and_then(|mut created| created.write_all(text.as_bytes()));
    written.with_context(|| format!("{file} cannot be written"))?;
    if let Err(problems) = policy::read(&text) {
        note(format!("warning: {file} has to be corrected before it can be used: {problems}"));
    }
    let progress = Progress::new(engine, "Looking for StackSets in other regions");
    Ok(Init {
        file,
        stack_sets: ours.len(),
        to_review: text.lines().filter(|line| line.contains(REVIEW)).count(),
        other_regions: progress.during(OtherRegions::read(engine, &context.management_account)).await,
    })
}

impl Output for Init {
    fn write(&self, page: &mut Page) {
        let Self { file, stack_sets, to_review, other_regions } = self;
        page.line(format!("Wrote {file}, with {} in report mode.", count(*stack_sets, "StackSet")));
        if *to_review > 0 {
            page.warning(format!(
                "Look for REVIEW, on {}: what was inferred may be an old fault.",
                count(*to_review, "line")
            ));
        }
        if let Some(sentences) = other_regions.sentences() {
            page.warning(sentences);
        }
        page.line(format!("Next: stackmend plan -f {file}"));
    }
}
