//! The local cloud for people: `cargo xtask up` and `cargo xtask demo` end here.

mod demo;
mod release_check;
mod up;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Parser)]
enum Command {
    /// Break a simulated organization in four ways and watch the pipeline mend it
    Demo,
    /// Deploy what `sam build` made, and repair one fault with it
    ReleaseCheck,
    /// Run until interrupted, with the variables in target/local/env
    Up {
        /// Use this server for Organizations and CloudFormation in place of the simulator
        #[arg(long, value_name = "URL")]
        org_endpoint: Option<String>,
        /// Start with the tutorial's organization in place of an empty one
        #[arg(long, conflicts_with = "org_endpoint")]
        example: bool,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let command = Command::parse();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let stop = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hang_up.recv() => {} }
    };
    // Dropping the unfinished future stops the servers and removes their files.
    match command {
        Command::Demo => tokio::select! {
            result = demo::run() => result,
            () = stop => bail!("the demo was interrupted"),
        },
        Command::ReleaseCheck => tokio::select! {
            result = release_check::run() => result,
            () = stop => bail!("the check was interrupted"),
        },
        Command::Up { org_endpoint, example } => tokio::select! {
            result = up::run(org_endpoint, example) => result,
            () = stop => Ok(()),
        },
    }
}
