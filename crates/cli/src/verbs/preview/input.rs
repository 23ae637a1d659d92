//! The change to preview, from files, options or a Terraform plan.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use stackmend_core::{
    model::{Scope, SetName, SetRef, TemplateBody},
    preview::{Proposed, SetChange, Verdict},
    template::{Template, read_parameter_file},
};

use crate::terraform::{PlannedAction, PlannedChange, State};

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// The new template, in JSON or YAML; - is standard input. With --terraform, the file at the set's template_url
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// A new value. It can be repeated, and goes before --parameters. Other parameters keep the set's values
    #[arg(long = "parameter", value_name = "KEY=VALUE", num_args = 1.., conflicts_with = "terraform")]
    pairs: Vec<String>,
    /// New values, in the AWS CLI's list form or as a plain map
    #[arg(long, value_name = "FILE", conflicts_with = "terraform")]
    parameters: Option<PathBuf>,
    /// Take the changes from this output of `terraform show -json PLAN`; - is standard input
    #[arg(long, value_name = "JSON")]
    terraform: Option<PathBuf>,
}

impl ChangeArgs {
    /// `--parameter` takes several values, and so also a set's name that follows them.
    pub fn take_set(&mut self) -> Option<SetName> {
        let name = self.pairs.last()?.parse().ok().filter(|_| self.pairs.len() > 1)?;
        self.pairs.pop().map(|_| name)
    }

    /// Before any call to AWS. `sets` are those that are named.
    pub fn read(self, sets: &[SetName]) -> Result<(SetChange, Option<Vec<PlannedChange>>)> {
        let mut change = SetChange::default();
        if let Some(path) = &self.template {
            ensure!(sets.len() == 1, "--template is for one StackSet, so name just one");
            let template = text_of(path).and_then(|body| Ok(Template::validate(&body)?));
            change.template =
                Proposed::New(template.with_context(|| format!("{} cannot be used", path.display()))?);
        }
        let mut values = BTreeMap::new();
        if let Some(path) = &self.parameters {
            let read = text_of(path).and_then(|text| Ok(read_parameter_file(&text)?));
            values = read.with_context(|| format!("{} cannot be used", path.display()))?;
        }
        let mut typed = BTreeMap::new();
        for pair in &self.pairs {
            // The message repeats nothing, since what was typed may be a secret.
            let Some((key, value)) = pair.split_once('=').filter(|(key, _)| *key != "ParameterKey") else {
                bail!("--parameter takes KEY=VALUE, as in Level=two");
            };
            let earlier = typed.insert(key.to_owned(), value.to_owned());
            ensure!(earlier.is_none_or(|it| it == value), "--parameter gives {key} two different values");
        }
        values.extend(typed);
        change.values = Proposed::New(values.into_iter().map(|(key, value)| (key, Some(value))).collect());
        let plan = self.terraform.as_deref().map(State::read_plan).transpose()?;
        ensure!(plan.is_some() || !sets.is_empty(), "name the StackSet, or give a plan with --terraform");
        let has_body = |it: &PlannedChange| {
            sets.iter().any(|name| name.as_str() == it.set_name)
                && matches!(
                    &it.action,
                    PlannedAction::Update { change: SetChange { template: Proposed::New(_), .. }, .. }
                )
        };
        ensure!(
            self.template.is_none() || !plan.iter().flatten().any(has_body),
            "the plan has the set's template_body, which is what Terraform deploys. Leave out --template"
        );
        Ok((change, plan))
    }
}

fn text_of(path: &Path) -> Result<String> {
    let path = path.to_str().and_then(|it| it.strip_prefix("file://")).map_or(path, Path::new);
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    DecodeReaderBytes::new(input).take(TemplateBody::LONGEST as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= TemplateBody::LONGEST, "it is larger than CloudFormation's limit of 1 MB");
    String::from_utf8(bytes).context("it is not UTF-8. Save it as UTF-8")
}

pub enum Planned {
    Update(SetRef, SetChange),
    NotJudged(Verdict, String),
}

/// None for a set that the filters leave out. `given` may have the file of a `template_url`.
pub fn of_plan(planned: PlannedChange, sets: &[SetRef], scope: &Scope, given: &SetChange) -> Option<Planned> {
    let PlannedChange { address, set_name, declared, action } = planned;
    let is_named = |set: &&SetRef| set.id.name() == set_name;
    if scope.sets.as_ref().is_some_and(|named| !named.iter().any(|set| is_named(&set))) {
        return None;
    }
    let see_diff = "`stackmend policy diff --terraform` shows what follows from that.";
    let (verdict, sentence) = match action {
        PlannedAction::Update { mut change, .. } => match declared
            .pick(&Vec::from_iter(sets.iter().filter(is_named)))
        {
            Some(set) => {
                if let Proposed::New(_) = given.template {
                    change.template = given.template.clone();
                }
                return Some(Planned::Update(set.clone(), change));
            }
            None => (
                Verdict::Unread,
                format!("{address} is not a set of this account and region. Check --profile and --region."),
            ),
        },
        PlannedAction::Invalid(problem) => {
            (Verdict::Fails, format!("The template_body of {address} cannot be used: {problem}."))
        }
        PlannedAction::Deferred => (
            Verdict::CannotBeJudged,
            format!("Terraform has put off planning {address}. Preview the next plan too."),
        ),
        PlannedAction::Create => {
            (Verdict::Changes, format!("The plan creates {address}, so there is no stack to compare with."))
        }
        PlannedAction::Delete => (
            Verdict::CannotBeJudged,
            format!("The plan deletes or replaces {address}, which may delete stacks. {see_diff}"),
        ),
        PlannedAction::ChangeInstances => (
            Verdict::CannotBeJudged,
            format!("The plan changes the overrides or targets of {address}. {see_diff}"),
        ),
    };
    Some(Planned::NotJudged(verdict, sentence))
}
