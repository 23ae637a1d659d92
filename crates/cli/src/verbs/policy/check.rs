//! `stackmend policy check`.

use anyhow::Result;
use serde::Serialize;
use stackmend_core::{policy::Problem, text::count};

use super::changes::{self, Change};
use crate::{
    hub::HubArgs,
    policy::file::{FileArgs, PolicyFile},
    verbs::doctor::lacking_rights,
    view::output::{Output, Page, Refused},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Make no call to AWS, and so leave the names of OUs, sets and parameters unchecked
    #[arg(long)]
    offline: bool,
}

#[derive(Serialize)]
pub struct Check {
    file: String,
    valid: bool,
    offline: bool,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    /// How the file was understood.
    #[serde(skip)]
    reading: Vec<Change>,
}

pub async fn run(hub: &HubArgs, Args { file, offline }: Args) -> Result<Check> {
    let examine = async {
        let file = PolicyFile::read(file.path())?;
        if offline {
            return anyhow::Ok((file.unreviewed(), Vec::new()));
        }
        let engine = &hub.deployed_or_not().await?.engine;
        let proposal = file.propose(engine).await?;
        let mut warnings = file.warnings(&proposal);
        let line = 1 + file.source.lines().position(|it| it.contains("keep-data")).unwrap_or_default();
        let lacking = Box::pin(lacking_rights(engine, &proposal.policy)).await?;
        warnings.extend(lacking.map(|message| Problem { line, column: 1, message }));
        Ok((warnings, changes::between(None, &proposal.policy)))
    };
    let (problems, (warnings, reading)) = match examine.await {
        Ok(examined) => (Vec::new(), examined),
        Err(error) => (error.downcast::<Refused>()?.problems.iter().cloned().collect(), Default::default()),
    };
    let file = file.path().display().to_string();
    Ok(Check { file, valid: problems.is_empty(), offline, problems, warnings, reading })
}

impl Output for Check {
    fn write(&self, page: &mut Page) {
        let Self { file, valid, offline, problems, warnings, reading } = self;
        changes::write(page, reading);
        page.blank_line();
        problems.iter().for_each(|problem| page.line(format!("{file}: {problem}")));
        warnings.iter().for_each(|warning| page.warning(format!("{file}: warning: {warning}")));
        page.heading(match (valid, offline) {
            (false, _) => format!("{file} is refused: {} listed.", count(problems.len(), "problem")),
            (true, true) => format!("{file} is well formed. Its names were not checked against AWS."),
            (true, false) => format!("{file} is valid."),
        });
    }

    fn exit_code(&self) -> u8 {
        u8::from(!self.valid)
    }
}
