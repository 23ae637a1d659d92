//! What needs a person at a terminal: progress, and questions.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use stackmend_core::text::count;
use stackmend_engine::Engine;

const REDRAW: Duration = Duration::from_millis(120);

/// Drawn on stderr, and only if that is a terminal. It is cleared when dropped.
pub struct Progress {
    bar: ProgressBar,
    engine: Engine,
}

impl Progress {
    pub fn new(engine: &Engine, doing: &'static str) -> Self {
        let bar = ProgressBar::no_length().with_prefix(doing).with_finish(ProgressFinish::AndClear);
        bar.set_style(style("{spinner} {prefix} ({elapsed}) {wide_msg}"));
        Self { bar, engine: engine.clone() }
    }

    pub fn set(&self, doing: &'static str, done: usize, of: usize) {
        self.bar.set_style(style("{spinner} {prefix} [{bar:24}] {pos}/{len} ({elapsed}) {wide_msg}"));
        self.bar.set_prefix(doing);
        self.bar.set_length(of as u64);
        self.bar.set_position(done as u64);
    }

    pub fn while_hidden(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            if let Ok(result) = tokio::time::timeout(REDRAW, &mut work).await {
                return result;
            }
            let calls: u64 = self.engine.aws.calls().values().sum();
            if calls > 0 {
                self.bar.set_message(count(calls as usize, "AWS call"));
            }
            self.bar.tick();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed").progress_chars("=> ")
}

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(long, short)]
    pub yes: bool,
}

impl Consent {
    pub fn ask(&self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "there is no terminal to ask on, so nothing was changed. Pass --yes to go ahead"
        );
        eprint!("\n{question} [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).context("the answer cannot be read")?;
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "declined; nothing was changed"
        );
        Ok(())
    }
}
