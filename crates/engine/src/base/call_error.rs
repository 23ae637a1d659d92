//! A failed AWS call, sorted by what can be done about it.

use std::{error::Error, fmt};

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use stackmend_core::{
    model::{ErrorKind, ReadError},
    text::clip,
};

#[derive(Debug)]
pub struct CallError {
    pub action: &'static str,
    pub kind: ErrorKind,
    /// AWS is known not to have acted on the request.
    pub without_effect: bool,
    code: Option<String>,
    pub message: String,
    source: Option<Box<dyn Error + Send + Sync>>,
}

fn kind_of(code: &str, status: u16) -> ErrorKind {
    let has = |parts: &[&str]| parts.iter().any(|part| code.contains(part));
    if status == 429 || has(&["Throttl", "TooManyRequests", "RequestLimitExceeded", "ThroughputExceeded"]) {
        ErrorKind::Throttled
    } else if has(&[
        "ExpiredToken",
        "InvalidClientTokenId",
        "UnrecognizedClient",
        "Signature",
        "RegionDisabled",
    ]) {
        ErrorKind::Unauthenticated
    } else if has(&["OptInRequired", "SubscriptionRequired"]) {
        // A new account says so until it has been activated.
        ErrorKind::Unavailable
    } else if status == 403 || has(&["AccessDenied", "AuthorizationError", "Unauthorized"]) {
        ErrorKind::Denied
    } else if status >= 500 {
        ErrorKind::Unavailable
    } else {
        ErrorKind::Refused
    }
}

impl CallError {
    pub fn new<E: ProvideErrorMetadata + Error + Send + Sync + 'static>(
        action: &'static str,
        error: SdkError<E, HttpResponse>,
    ) -> Self {
        let causes =
            || std::iter::successors(Some(&error as &(dyn Error + 'static)), |cause| (*cause).source());
        let code = error.code().map(str::to_owned);
        let message = error
            .message()
            .map(str::to_owned)
            .or_else(|| causes().last().map(ToString::to_string))
            .unwrap_or_default();
        let status =
            error.raw_response().map(|response| response.status().as_u16()).filter(|status| *status >= 400);
        let (kind, without_effect) = match status {
            Some(status) => {
                let kind = kind_of(code.as_deref().unwrap_or_default(), status);
                (kind, status < 500 || kind != ErrorKind::Unavailable)
            }
            None if causes().any(|cause| cause.is::<CredentialsError>()) => {
                (ErrorKind::Unauthenticated, true)
            }
            None => (ErrorKind::Unavailable, false),
        };
        Self { action, kind, without_effect, code, message, source: Some(error.into()) }
    }

    /// The call was not made, because the rate budget could not be consulted.
    pub(crate) fn unsent(action: &'static str, cause: crate::Error) -> Self {
        let message = format!("the rate budget is out of reach: {cause}");
        Self {
            kind: ErrorKind::Unavailable,
            source: Some(cause.into()),
            ..Self::unusable_reply(action, message)
        }
    }

    /// AWS answered, and the answer cannot be used.
    pub fn unusable_reply(action: &'static str, message: String) -> Self {
        Self { action, kind: ErrorKind::Refused, without_effect: true, code: None, message, source: None }
    }

    pub fn transient(action: &'static str, message: String) -> Self {
        Self { kind: ErrorKind::Unavailable, ..Self::unusable_reply(action, message) }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    /// CloudFormation gives most refusals one code, and tells them apart by their text only.
    pub fn says(&self, text: &str) -> bool {
        self.kind == ErrorKind::Refused && self.message.contains(text)
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Unavailable)
    }

    /// For a write, whose error can quote a value. `redact` gets AWS's message whole, and none of our words.
    pub fn reason(&self, redact: impl Fn(&str) -> String) -> String {
        let (action, detail) = (self.action, redact(&self.message));
        match self.denied_permission() {
            Some(permission) if permission != action => format!(
                "{action} failed ({detail}). Grant the permission {permission}, and check that no SCP denies it"
            ),
            _ if self.kind == ErrorKind::Refused => format!("{action} was refused: {detail}"),
            _ => ReadError { detail, ..self.read_error() }.to_string(),
        }
    }

    /// The permission that IAM denied. One call can need several, such as `iam:PassRole`.
    pub fn denied_permission(&self) -> Option<&str> {
        let named = self.message.split_once("is not authorized to perform: ").and_then(|(_, rest)| {
            let name = rest.split_whitespace().next()?.trim_end_matches('.');
            let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            name.split_once(':').filter(|(service, action)| is_word(service) && is_word(action)).map(|_| name)
        });
        match self.kind {
            ErrorKind::Denied => named.or(Some(self.action)),
            ErrorKind::Refused => named,
            ErrorKind::Unauthenticated | ErrorKind::Throttled | ErrorKind::Unavailable => None,
        }
    }

    pub fn read_error(&self) -> ReadError {
        let code = self.code.as_ref().map_or(String::new(), |code| format!("{code}: "));
        ReadError {
            call: self.action.into(),
            kind: self.kind,
            detail: clip(&format!("{code}{}", self.message), 1_000),
        }
    }
}

impl From<CallError> for ReadError {
    fn from(error: CallError) -> Self {
        error.read_error()
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read_error().fmt(f)
    }
}

impl Error for CallError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_names_the_permission_that_is_missing_and_not_the_call() {
        let message = "User: hub is not authorized to perform: iam:PassRole on resource: admin".into();
        let refused = CallError::unusable_reply("cloudformation:UpdateStackSet", message);
        let error = CallError { kind: ErrorKind::Denied, ..refused };
        assert_eq!(error.denied_permission(), Some("iam:PassRole"));
        assert!(error.reason(|_| "<hidden>".into()).contains("Grant the permission iam:PassRole,"));
    }
}
