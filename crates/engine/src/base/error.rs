//! Why a handler or a command could not go on.

use stackmend_core::{events::input::BadInput, policy::Problems, repair::Refusal};

use super::{CallError, UnreadableItem};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the input was refused, and nothing was changed. {0}")]
    Input(#[from] BadInput),
    #[error("the policy was refused, and nothing was changed.\n{0}")]
    Policy(#[from] Problems),
    #[error(transparent)]
    Aws(#[from] CallError),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(
        "the stored item {key} cannot be read ({problem}). If a newer stackmend wrote it, upgrade this one"
    )]
    Unreadable { key: String, problem: Box<dyn std::error::Error + Send + Sync> },
    #[error(transparent)]
    UnreadableItem(#[from] UnreadableItem),
    #[error(
        "policy version {found} was pushed in the meantime. Look at it with `stackmend policy show`, then push again"
    )]
    PolicyChanged { found: u64 },
    #[error(
        "the policy was refused, and nothing was changed. It uses these features, and the deployed hub does not say \
         that it understands them: {}. Upgrade the hub to this release, then try again",
        .0.join(", ")
    )]
    HubLacks(Vec<String>),
    #[error(
        "the policy was refused, and nothing was changed. It changes both the guards of {set} and what that set should \
         have, and not all of its instances could be read to note their present guards: {cause}. Or push the two \
         changes one after the other"
    )]
    GuardsUnrecorded { set: String, cause: String },
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Error {
    /// The Lambda error type. The state machine's Retry rules name these.
    pub fn category(&self) -> &'static str {
        use stackmend_core::model::ErrorKind;
        let of_call = |error: &CallError| match error.kind {
            ErrorKind::Denied => "Denied",
            ErrorKind::Throttled => "Throttled",
            ErrorKind::Unauthenticated | ErrorKind::Unavailable | ErrorKind::Refused => "Unavailable",
        };
        match self {
            Self::Input(_) | Self::Policy(_) | Self::HubLacks(_) | Self::GuardsUnrecorded { .. } => {
                "InvalidInput"
            }
            Self::Aws(error) | Self::Table(TableError::Call(error)) => of_call(error),
            Self::Table(TableError::Conflict) | Self::PolicyChanged { .. } => "Conflict",
            Self::Table(TableError::Invalid(_))
            | Self::Unreadable { .. }
            | Self::UnreadableItem(_)
            | Self::Refused(_) => "Unreadable",
        }
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Table(TableError::Conflict))
    }

    pub(crate) fn unreadable(
        key: impl ToString,
        problem: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self::Unreadable { key: key.to_string(), problem: problem.into() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("another run changed the same item at the same time. Try again")]
    Conflict,
    #[error("the table cannot take this: {0}. This is a bug; please report it")]
    Invalid(String),
    #[error(transparent)]
    Call(#[from] CallError),
}
