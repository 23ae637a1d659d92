//! The verbs, with their help and examples. Each verb's own options stand beside its code.

use clap::{Parser, Subcommand};

use crate::{
    hub::HubArgs,
    verbs::{approve, doctor, explain, forget, history, init, pause, plan, policy, preview, protect, run},
    view::output::Format,
};

fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}", lines.join("\n  "))
}

/// Keeps CloudFormation StackSet instances correct across an AWS Organization.
#[derive(Parser)]
#[command(name = "stackmend", version, after_help = examples(&[
    "stackmend plan --region eu-west-1    # needs only read access, and nothing deployed",
    "stackmend preview baseline --template next.yaml",
    "stackmend init                       # writes stackmend.yaml from what exists",
    "stackmend plan -f stackmend.yaml",
    "stackmend policy push",
]))]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
    #[command(flatten)]
    pub hub: HubArgs,
    /// How the result is shown. Markdown is for `preview` and `policy diff`, and CSV for `history`
    #[arg(long, global = true, default_value = "text", ignore_case = true, help_heading = "Global options")]
    pub output: Format,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Show what is wrong and what would be done. Only reads, and needs nothing deployed
    #[command(after_help = examples(&[
        "stackmend plan",
        "stackmend plan -f stackmend.yaml --detailed-exitcode",
        "stackmend plan --set baseline --ou /Workloads/Prod --depth stacks",
        "stackmend plan --stack 'compliance-*' --in-region eu-west-1",
        "stackmend plan --html health.html",
        "stackmend plan --move payments search --to /Sandbox",
    ]))]
    Plan(plan::Args),
    /// Show what a change to a set would do to each instance. Only reads, and needs nothing deployed
    #[command(after_help = examples(&[
        "stackmend preview baseline --template next.yaml",
        "stackmend preview baseline --parameter Retention=30 --ou /Workloads/Prod",
        "terraform show -json plan.out | stackmend preview --terraform - --output markdown --detailed-exitcode",
    ]))]
    Preview(preview::Args),
    /// Show why an instance should or should not exist, its parameters and its history
    #[command(after_help = examples(&["stackmend explain baseline 222222222222", "stackmend explain --stack CDKToolkit 222222222222"]))]
    Explain(explain::Args),
    /// Write a commented policy from the live organization
    #[command(after_help = examples(&["stackmend init", "stackmend init proposed.yaml"]))]
    Init(init::Args),
    /// Check, review, push, roll back or show the policy
    #[command(subcommand, after_help = examples(&["stackmend policy check", "stackmend policy push"]))]
    Policy(PolicyVerb),
    /// Start a reconcile and follow it to its end
    #[command(after_help = examples(&[
        "stackmend run",
        "stackmend run --account 222222222222 --depth drift --dry-run",
    ]))]
    Run(run::Args),
    /// Show the hub's policy, pauses, open findings, plans, operations and detached stacks
    #[command(after_help = examples(&["stackmend status", "stackmend status --output json"]))]
    Status,
    /// Show what was done, or would have been in auto mode, and why
    #[command(after_help = examples(&["stackmend history --since 7d --destructive", "stackmend history baseline payments", "stackmend history --ou /Workloads/Prod --since 2027-01-01 --until 2027-03-31 --output csv"]))]
    History(history::Args),
    /// List a plan's held repairs, ask, and let them run
    #[command(after_help = examples(&[
        "stackmend approve plan-0123456789abcdef",
        "stackmend approve plan-0123456789abcdef --keep-data",
        "stackmend approve plan-0123456789abcdef --dry-run",
        "stackmend approve plan-0123456789abcdef --account payments --set baseline --reason 'ticket 42'",
        "stackmend approve plan-0123456789abcdef --now --reason 'incident 42'",
    ]))]
    Approve(approve::ApproveArgs),
    /// Make a plan unusable. Its findings stay open
    #[command(after_help = examples(&["stackmend reject plan-0123456789abcdef --reason 'the move is being undone'"]))]
    Reject(approve::RejectArgs),
    /// Take kept resources or detached stacks out of the ledger. Nothing in AWS is changed
    #[command(after_help = examples(&[
        "stackmend forget audit-222222222222 --reason 'deleted by hand'",
        "stackmend forget --account payments --set baseline",
    ]))]
    Forget(forget::Args),
    /// Stop all writes, or some of them
    #[command(after_help = examples(&[
        "stackmend pause --stop --reason 'incident 42'",
        "stackmend pause --account 222222222222",
        "stackmend pause --ou /Workloads/Prod --set baseline --until 4h",
    ]))]
    Pause(pause::PauseArgs),
    /// Lift the general pause, or the one that was made with the same filters
    #[command(after_help = examples(&[
        "stackmend resume",
        "stackmend resume --account 222222222222",
        "stackmend resume --all",
    ]))]
    Resume(pause::ResumeArgs),
    /// List what stacks own and what removals kept, for a janitor to leave alone
    #[command(after_help = examples(&[
        "stackmend protect-list --ou /Sandbox > filters.yaml",
        "stackmend protect-list --in-region eu-west-1,us-east-1",
        "stackmend protect-list --format custodian > owned.json",
    ]))]
    ProtectList(protect::Args),
    /// Check the installation for what would fail in silence
    #[command(after_help = examples(&["stackmend doctor"]))]
    Doctor(doctor::Args),
    /// Put the events that intake gave up on back on its queue
    #[command(after_help = examples(&["stackmend redrive"]))]
    Redrive,
    /// Print a completion script for a shell
    #[command(after_help = examples(&["source <(stackmend completions bash)"]))]
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum PolicyVerb {
    /// List a policy's problems, each with its line
    #[command(after_help = examples(&["stackmend policy check", "stackmend policy check --offline team.yaml"]))]
    Check(policy::check::Args),
    /// Show what a push would create, update and delete. Only reads
    #[command(after_help = examples(&[
        "stackmend policy diff",
        "stackmend policy diff --output markdown --detailed-exitcode > comment.md",
        "terraform show -json plan.out | stackmend policy diff --terraform -",
    ]))]
    Diff(policy::diff::Args),
    /// Show what a policy would change, ask, store it and start a reconcile
    #[command(after_help = examples(&[
        "stackmend policy push",
        "stackmend policy push --yes --expect-version 7",
        "terraform show -json | stackmend policy push --terraform - --yes",
    ]))]
    Push(policy::push::Args),
    /// Show what going back to an earlier version would change, ask, and push it again
    #[command(after_help = examples(&["stackmend policy rollback", "stackmend policy rollback 6"]))]
    Rollback(policy::rollback::Args),
    /// Print the pushed policy
    #[command(after_help = examples(&["stackmend policy show > stackmend.yaml", "stackmend policy show 6"]))]
    Show(policy::show::Args),
    /// Print the policy's JSON Schema, for editors
    #[command(after_help = examples(&["stackmend policy schema > stackmend.schema.json"]))]
    Schema,
}
