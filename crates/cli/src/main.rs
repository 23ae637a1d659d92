//! The `stackmend` command. Each verb returns one value, which is shown as text or JSON.

mod args;
mod examination;
mod filters;
mod findings;
mod hub;
mod names;
mod output;
mod plan;
mod policy;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::args::{Cli, PolicyVerb, Verb};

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
    match verb {
        Verb::Plan(args) => output.show(&plan::run(&hub, args).await?),
        Verb::Policy(PolicyVerb::Push(args)) => output.show(&policy::push::run(&hub, args).await?),
    }
}
