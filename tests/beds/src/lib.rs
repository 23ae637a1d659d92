//! Two test beds behind one interface, [`Bed`], so that a scenario is written once.
//!
//! The [`fast`] bed runs the real handlers in one process on a paused clock. The [`deployed`] bed
//! runs the real template and binaries on ministack. Both stand on the simulated organization.

mod bed;
pub mod deployed;
pub mod example;
pub mod fast;
mod hub;
pub mod infra;
mod limits;
mod records;

pub use bed::{Bed, BedKind, Options};
pub use hub::{Hub, NAME};
pub use records::{Execution, Failure, Function, Machine, Message, Outcome, OutcomeEvent, Topic, Trace};

/// Makes the tests `NAME::fast` and `NAME::deployed` of each `async fn NAME(kind: BedKind)`.
#[macro_export]
macro_rules! on_both_beds {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn fast() {
                $crate::BedKind::Fast.run(super::$scenario($crate::BedKind::Fast));
            }

            #[test]
            fn deployed() {
                $crate::BedKind::Deployed.run(super::$scenario($crate::BedKind::Deployed));
            }
        }
    )+};
}
