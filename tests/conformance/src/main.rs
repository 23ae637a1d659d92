//! Probes an endpoint for the AWS behaviour that stackmend relies on. See docs/assumptions.md.

mod lab;
mod probes;
mod report;
mod target;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use lab::Lab;
use probes::Probe;
use report::Report;

/// Probes for the AWS behaviour that stackmend relies on. By default, on a simulator of its own.
#[derive(Parser)]
#[command(bin_name = "cargo xtask conformance")]
struct Arguments {
    /// Run only the probes whose names contain one of these
    filters: Vec<String>,
    #[command(flatten)]
    target: target::Choice,
    /// Run only the probes that need neither StackSets nor an organization
    #[arg(long)]
    plain_stacks: bool,
    /// Where several answers are safe, accept only the one that the simulator gives by default
    #[arg(long)]
    strict: bool,
    /// Probe nothing, and remove what a killed run with this prefix left
    #[arg(long, value_name = "PREFIX", value_parser = lab::parse_prefix, conflicts_with = "filters")]
    clean_up: Option<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run(arguments: Arguments) -> Result<bool> {
    let chosen = probes::chosen(arguments.plain_stacks, &arguments.filters)?;
    let prefix = arguments.clean_up.clone().unwrap_or_else(lab::random_prefix);
    let target = arguments.target.open(prefix, arguments.plain_stacks).await?;
    let mut report = Report::new(arguments.strict);
    let outcome = match arguments.clean_up {
        Some(_) => clean_up(&target.lab).await,
        None => probe_each(&target.lab, &chosen, &mut report).await,
    };
    outcome.and(target.close().await)?;
    if arguments.clean_up.is_some() {
        println!("Nothing of that run is left.");
    } else {
        if arguments.filters.is_empty() && !arguments.plain_stacks {
            report::print_unprobed();
        }
        println!("{report}");
    }
    Ok(report.passed())
}

async fn probe_each(lab: &Lab, chosen: &[&Probe], report: &mut Report) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    println!("Everything that this run creates is named {}-*\n", lab.prefix);
    for probe in chosen {
        let seen = tokio::select! {
            biased;
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
            seen = (probe.run)(lab) => Some(seen),
        };
        // Printing can panic on a closed pipe, so it waits until nothing is left behind.
        let cleaned = clean_up(lab).await;
        if let Some(seen) = &seen {
            report.add(probe, seen);
        }
        cleaned?;
        ensure!(seen.is_some(), "interrupted; what the run made has been removed");
    }
    Ok(())
}

async fn clean_up(lab: &Lab) -> Result<()> {
    let advice = format!("something is left; remove the cause, and run again with --clean-up {}", lab.prefix);
    lab.clean_up().await.context(advice)
}
