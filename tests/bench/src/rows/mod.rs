//! The pieces of work that are measured. Each checks that its work was done, and panics if not.

mod aws_pace;
mod contention;
pub mod events;
pub mod first_hour;
pub mod moves;
pub mod plain_stacks;
pub mod sweeps;

use std::time::Instant;

use clap::ValueEnum;
use stackmend_beds::BedKind;

use crate::figures::Figures;
use crate::reference::{REFERENCE_ACCOUNTS, Reference};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Profile {
    /// Calls and costs, with operations of a minute
    #[default]
    Quick,
    /// Large organizations, at AWS's own pace
    Aws,
}

/// In the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Row {
    Move,
    FullSweep,
    QuietSweep,
    StacksSweep,
    DriftSweep,
    Storm,
    Deletions,
    Edits,
    Latency,
    Contention,
    MoveWithGrace,
    Reorganization,
    PlainStacks,
    FirstHour,
    Memory,
    MemoryWithoutRoles,
    MemoryWithLargeTemplates,
    TerraformState,
    Preview,
    PacedStacksSweep,
    PacedDriftSweep,
    TimeUntilRight,
}

impl Row {
    /// The others make calls for every stack, or have their target at the reference size.
    pub fn is_default(self, profile: Profile, accounts: usize) -> bool {
        match self {
            Self::PacedStacksSweep | Self::PacedDriftSweep | Self::TimeUntilRight => profile == Profile::Aws,
            _ if profile == Profile::Aws => matches!(self, Self::Memory | Self::MemoryWithoutRoles),
            Self::Move | Self::FullSweep | Self::QuietSweep | Self::Memory | Self::Preview => true,
            Self::MemoryWithLargeTemplates | Self::TerraformState => accounts == REFERENCE_ACCOUNTS,
            _ => accounts <= REFERENCE_ACCOUNTS,
        }
    }
}

pub fn measure(accounts: usize, rows: &[Row]) -> Figures {
    BedKind::Fast.run(async {
        let (mut shared, mut figures) = (None, Figures::default());
        for row in rows {
            let (figures, stopwatch) = (&mut figures, Instant::now());
            match row {
                Row::Reorganization => moves::many(accounts, figures).await,
                Row::Memory => crate::memory::measure(accounts, figures).await,
                Row::MemoryWithoutRoles => crate::memory::without_roles(accounts, figures).await,
                Row::MemoryWithLargeTemplates => crate::memory::large_templates::measure(figures).await,
                Row::TerraformState => crate::terraform_state::measure(figures),
                Row::Preview => {
                    crate::memory::preview::measure(accounts, accounts <= REFERENCE_ACCOUNTS, figures).await
                }
                Row::PlainStacks => plain_stacks::measure(accounts, 10_000, figures).await,
                Row::PacedStacksSweep => aws_pace::sweeps::stacks(accounts, figures).await,
                Row::PacedDriftSweep => aws_pace::sweeps::drift(accounts, figures).await,
                Row::TimeUntilRight => aws_pace::until_right::measure(accounts, figures).await,
                Row::FirstHour => first_hour::measure(accounts, figures).await,
                _ => on_shared_bed(*row, accounts, &mut shared, figures).await,
            }
            eprintln!("{accounts} accounts: {row:?} took {:.0?}", stopwatch.elapsed());
        }
        crate::bill::add(&mut figures);
        figures
    })
}

/// Pushing the policy lists every instance, so the rows that can share one bed do.
async fn on_shared_bed(row: Row, accounts: usize, shared: &mut Option<Reference>, figures: &mut Figures) {
    let reference = match shared {
        Some(reference) => reference,
        None => shared.insert(Reference::start(accounts).await),
    };
    match row {
        Row::Move => moves::one(reference, figures).await,
        Row::FullSweep => sweeps::full(reference, figures).await,
        Row::QuietSweep => sweeps::quiet(reference, figures).await,
        Row::StacksSweep => sweeps::stacks(reference, figures).await,
        Row::DriftSweep => sweeps::drift(reference, figures).await,
        Row::Storm => events::storm(reference, figures).await,
        Row::Deletions => events::deletions(reference, figures, 10_000).await,
        Row::Edits => events::edits(reference, figures, 10_000).await,
        Row::Latency => events::latency(reference, figures).await,
        Row::Contention => contention::measure(reference, figures).await,
        Row::MoveWithGrace => moves::one_with_grace(reference, figures).await,
        _ => unreachable!("{row:?} has a bed of its own"),
    }
    let usage = reference.bed.usage();
    figures.amount("longest_invocation_seconds", usage.longest_invocation.as_secs_f64());
    figures.count("largest_payload_bytes", usage.largest_payload);
    figures.count("longest_history_events", usage.longest_history);
}
