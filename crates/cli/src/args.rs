//! The verbs, with their help and examples. Each verb's own options stand beside its code.

use clap::{Parser, Subcommand};

use crate::{hub::HubArgs, output::Format, plan, policy};

/// Keeps CloudFormation StackSet instances correct across an AWS Organization.
#[derive(Parser)]
#[command(name = "stackmend", version)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
    #[command(flatten)]
    pub hub: HubArgs,
    /// How the result is shown
    #[arg(long, global = true, default_value = "text", ignore_case = true, help_heading = "Global options")]
    pub output: Format,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Show what is wrong and what would be done about it. Only reads, and needs nothing deployed
    Plan(plan::Args),
    /// Check, push or show the policy
    #[command(subcommand)]
    Policy(PolicyVerb),
}

#[derive(Subcommand)]
pub enum PolicyVerb {
    /// Show what a policy would change, ask, store it and start a reconcile
    Push(policy::push::Args),
}
