//! `cargo xtask`: installs the pinned tools and launches the checks and the local cloud.

mod checks;
mod resource_types;
mod shell;
mod tools;

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;

use shell::{cargo, run};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run every check and test
    Test {
        /// Skip the checks, and run only the tests whose names contain one of these
        filters: Vec<String>,
    },
    /// Break a simulated organization in four ways and watch the pipeline mend it
    Demo,
    /// Count calls and costs in simulated organizations of three sizes
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Play seeded random histories with faults, and check the invariants
    #[command(disable_help_flag = true)]
    Soak {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Probe an endpoint for the AWS behaviour that stackmend relies on
    #[command(disable_help_flag = true)]
    Conformance {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Regenerate the facts about resource types from the schemas in the pinned cfn-lint
    ResourceTypes {
        /// Write nothing, and fail if the file is out of date
        #[arg(long)]
        check: bool,
    },
    /// Run the real `sam build` and `sam deploy` against the local cloud, and repair one fault
    ReleaseCheck,
    /// Leave the local cloud running, with its variables in target/local/env
    Up {
        /// Use this server for Organizations and CloudFormation in place of the simulator
        #[arg(long, value_name = "URL")]
        org_endpoint: Option<String>,
        /// Start with the tutorial's organization in place of an empty one
        #[arg(long, conflicts_with = "org_endpoint")]
        example: bool,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    std::env::set_current_dir(shell::workspace_root())?;
    match task {
        Task::Test { filters } => test(&filters),
        Task::Demo => local_cloud(&["demo"]),
        Task::Bench { arguments } => build_and_run("bench", &["--bin=stackmend"], &arguments),
        Task::Soak { arguments } => build_and_run("soak", &[], &arguments),
        Task::Conformance { arguments } => conformance(&arguments),
        Task::ResourceTypes { check: true } => resource_types::check(),
        Task::ResourceTypes { check: false } => resource_types::refresh(),
        Task::ReleaseCheck => release_check(),
        Task::Up { org_endpoint, example } => up(org_endpoint.as_deref(), example),
    }
}

fn test(filters: &[String]) -> Result<()> {
    // `cargo test` alone would not build the Lambda binaries that the deployed scenarios run.
    std::thread::scope(|scope| {
        let scanner = scope.spawn(|| filters.is_empty().then(tools::checkov).transpose());
        install_and_build(&["--all-targets"])?;
        scanner.join().expect("the installer does not panic")
    })?;

    let mut tests = cargo(&["test", "--workspace", "--no-fail-fast", "--"]);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        // Deployed scenarios mostly wait on rate limits, so more of them fit than there are cores.
        let cores = std::thread::available_parallelism()?.get();
        tests.env("RUST_TEST_THREADS", (3 * cores).to_string());
    }
    // The checks use the cores that the waiting tests leave idle.
    std::thread::scope(|scope| {
        let checks = scope.spawn(|| if filters.is_empty() { checks::all() } else { Ok(()) });
        let tested = run(tests.args(filters));
        checks.join().expect("the checks do not panic").and(tested)
    })
}

fn build_and_run(binary: &str, also: &[&str], arguments: &[String]) -> Result<()> {
    run(cargo(&["build", "--release", "--workspace", "--bin", binary]).args(also))?;
    run(Command::new(shell::target_dir()?.join("release").join(binary)).args(arguments))
}

/// Replaces this process, so that an interrupted run cleans up before the prompt returns.
fn conformance(arguments: &[String]) -> Result<()> {
    run(&mut cargo(&["build", "--workspace", "--bin", "conformance"]))?;
    Err(Command::new(shell::target_dir()?.join("debug/conformance")).args(arguments).exec().into())
}

fn release_check() -> Result<()> {
    install_and_build(&["--bin=local-cloud"])?;
    let sam = tools::python_environment("sam", "crates/xtask/tools/sam.txt")?;
    let others = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([sam.clone()].into_iter().chain(std::env::split_paths(&others)))?;
    run(Command::new(sam.join("sam")).arg("build").env("PATH", &path).env("SAM_CLI_TELEMETRY", "0"))?;
    let local_cloud = shell::target_dir()?.join("debug/local-cloud");
    Err(Command::new(local_cloud).arg("release-check").env("PATH", path).exec().into())
}

fn up(org_endpoint: Option<&str>, has_example: bool) -> Result<()> {
    // Scripts wait for this file, so one left by a killed cloud must go before the build starts.
    let variables = shell::target_dir()?.join("local/env");
    if variables.exists() {
        std::fs::remove_file(variables)?;
    }
    match org_endpoint {
        Some(url) => local_cloud(&["up", "--org-endpoint", url]),
        None if has_example => local_cloud(&["up", "--example"]),
        None => local_cloud(&["up"]),
    }
}

/// Replaces this process, so that signals reach the owner of the servers.
fn local_cloud(arguments: &[&str]) -> Result<()> {
    install_and_build(&[
        "--bin=local-cloud",
        "--bin=stackmend",
        "--bin=intake",
        "--bin=plan",
        "--bin=repair",
        "--bin=notify",
    ])?;
    let binary = shell::target_dir()?.join("debug/local-cloud");
    Err(Command::new(&binary).args(arguments).exec())
        .with_context(|| format!("cannot start {}", binary.display()))
}

/// Builds the whole workspace, since each narrower selection would compile the SDK again.
fn install_and_build(targets: &[&str]) -> Result<()> {
    std::thread::scope(|scope| {
        let install = scope.spawn(tools::install);
        run(cargo(&["build", "--workspace"]).args(targets))?;
        install.join().expect("the installer does not panic")
    })
}
