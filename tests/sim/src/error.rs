//! The errors that AWS puts on the wire.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiError {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

pub(crate) type ApiResult<T = serde_json::Value> = Result<T, ApiError>;

impl ApiError {
    pub(crate) fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub(crate) fn client(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(400, code, message)
    }

    pub(crate) fn validation(message: impl Into<String>) -> Self {
        Self::client("ValidationError", message)
    }

    pub(crate) fn unknown_action(api: &str) -> Self {
        Self::client("InvalidAction", format!("The simulator does not serve {api}"))
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for ApiError {}

/// Refuses the request with a `ValidationError` unless the condition holds.
pub(crate) fn require(condition: bool, message: impl Into<String>) -> ApiResult<()> {
    if condition { Ok(()) } else { Err(ApiError::validation(message)) }
}
