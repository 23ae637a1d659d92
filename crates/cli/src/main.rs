//! The `stackmend` command. Each verb returns one value, which is shown as text or JSON.

mod accounts;
mod args;
mod examination;
mod execution;
mod filters;
mod folders;
mod hub;
mod other_regions;
mod policy;
mod subject;
mod terraform;
mod times;
mod verbs;
mod view;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};

use crate::{
    args::{Cli, PolicyVerb, Verb},
    verbs::{approve, doctor, explain, forget, history, init, pause, plan, protect, redrive, run, status},
    view::output::{self, Format},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // clap would exit with 2, which here means that there are findings.
        Err(usage) => {
            let failed = usage.print().is_err() || usage.use_stderr();
            return ExitCode::from(u8::from(failed));
        }
    };
    Box::pin(dispatch(cli)).await.unwrap_or_else(|error| {
        output::report_error(&error);
        ExitCode::FAILURE
    })
}

async fn dispatch(Cli { verb, hub, output }: Cli) -> Result<ExitCode> {
    let hub = &hub;
    ensure!(
        output != Format::Markdown || matches!(verb, Verb::Preview(_) | Verb::Policy(PolicyVerb::Diff(_))),
        "--output markdown is for `stackmend preview` and `stackmend policy diff` only"
    );
    ensure!(
        output != Format::Csv || matches!(verb, Verb::History(_)),
        "--output csv is for `stackmend history` only"
    );
    match verb {
        Verb::Plan(args) => match args.to.clone() {
            Some(to) => output.show(&plan::what_if::run(hub, args, to).await?),
            None => output.show(&plan::run(hub, args).await?),
        },
        Verb::Preview(args) => output.show(&verbs::preview::run(hub, args).await?),
        Verb::Explain(args) => output.show(&explain::run(hub, args).await?),
        Verb::Init(args) => output.show(&init::run(hub, args).await?),
        Verb::Policy(PolicyVerb::Check(args)) => output.show(&verbs::policy::check::run(hub, args).await?),
        Verb::Policy(PolicyVerb::Diff(args)) => output.show(&verbs::policy::diff::run(hub, args).await?),
        Verb::Policy(PolicyVerb::Rollback(args)) => {
            output.show(&verbs::policy::rollback::run(hub, args).await?)
        }
        Verb::Policy(PolicyVerb::Push(args)) => output.show(&verbs::policy::push::run(hub, args).await?),
        Verb::Policy(PolicyVerb::Show(args)) => output.show(&verbs::policy::show::run(hub, args).await?),
        Verb::Policy(PolicyVerb::Schema) => {
            output::print(&format!("{:#}\n", stackmend_core::policy::json_schema()))
        }
        Verb::Run(args) => output.show(&run::run(hub, args).await?),
        Verb::Status => output.show(&status::run(hub).await?),
        Verb::History(args) => output.show(&history::run(hub, args).await?),
        Verb::Approve(args) if args.dry_run => output.show(&approve::show(hub, args).await?),
        Verb::Approve(args) => output.show(&approve::approve(hub, args).await?),
        Verb::Reject(args) => output.show(&approve::reject(hub, args).await?),
        Verb::Forget(args) => output.show(&forget::run(hub, args).await?),
        Verb::Pause(args) => output.show(&pause::pause(hub, args).await?),
        Verb::Resume(args) => output.show(&pause::resume(hub, args).await?),
        Verb::ProtectList(args) => output.show(&protect::run(hub, args, output).await?),
        Verb::Doctor(args) => output.show(&doctor::run(hub, args).await?),
        Verb::Redrive => output.show(&redrive::run(hub).await?),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stackmend", &mut script);
            output::print(&String::from_utf8(script)?)
        }
    }
}
