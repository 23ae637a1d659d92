//! A failed AWS call, sorted by what can be done about it.

use std::{error::Error, fmt};

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use stackmend_core::{
    facts::{Gap, Trouble},
    text::clip,
};

#[derive(Debug)]
pub struct CallError {
    pub action: &'static str,
    pub trouble: Trouble,
    /// AWS is known not to have acted on the request.
    pub without_effect: bool,
    code: Option<String>,
    pub message: String,
    source: Option<Box<dyn Error + Send + Sync>>,
}

fn trouble_of(code: &str, status: u16) -> Trouble {
    let has = |parts: &[&str]| parts.iter().any(|part| code.contains(part));
    if status == 429 || has(&["Throttl", "TooManyRequests", "RequestLimitExceeded", "ThroughputExceeded"]) {
        Trouble::Throttled
    } else if has(&[
        "ExpiredToken",
        "InvalidClientTokenId",
        "UnrecognizedClient",
        "Signature",
        "OptInRequired",
        "RegionDisabled",
    ]) {
        Trouble::Unauthenticated
    } else if status == 403 || has(&["AccessDenied", "AuthorizationError", "Unauthorized"]) {
        Trouble::Denied
    } else if status >= 500 {
        Trouble::Unavailable
    } else {
        Trouble::Refused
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
        let (trouble, without_effect) = match status {
            Some(status) => {
                let trouble = trouble_of(code.as_deref().unwrap_or_default(), status);
                (trouble, trouble != Trouble::Unavailable)
            }
            None if causes().any(|cause| cause.is::<CredentialsError>()) => (Trouble::Unauthenticated, true),
            None => (Trouble::Unavailable, false),
        };
        Self { action, trouble, without_effect, code, message, source: Some(error.into()) }
    }

    /// The call was not made, because the rate budget could not be consulted.
    pub(super) fn unsent(action: &'static str, cause: crate::Error) -> Self {
        let message = format!("the rate budget is out of reach: {cause}");
        Self { trouble: Trouble::Unavailable, source: Some(cause.into()), ..Self::strange(action, message) }
    }

    /// AWS answered, and the answer cannot be used.
    pub fn strange(action: &'static str, message: String) -> Self {
        Self { action, trouble: Trouble::Refused, without_effect: true, code: None, message, source: None }
    }

    pub fn passing(action: &'static str, message: String) -> Self {
        Self { trouble: Trouble::Unavailable, ..Self::strange(action, message) }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    /// CloudFormation gives most refusals one code, and tells them apart by their text only.
    pub fn says(&self, text: &str) -> bool {
        self.trouble == Trouble::Refused && self.message.contains(text)
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.trouble, Trouble::Throttled | Trouble::Unavailable)
    }

    /// For a write, whose error can quote a value. `redact` gets AWS's message whole, and none of our words.
    pub fn reason(&self, redact: impl Fn(&str) -> String) -> String {
        match self.trouble {
            Trouble::Refused => format!("{} was refused: {}", self.action, redact(&self.message)),
            _ => Gap { detail: redact(&self.message), ..self.gap() }.to_string(),
        }
    }

    pub fn gap(&self) -> Gap {
        let code = self.code.as_ref().map_or(String::new(), |code| format!("{code}: "));
        Gap {
            call: self.action.into(),
            trouble: self.trouble,
            detail: clip(&format!("{code}{}", self.message), 300),
        }
    }
}

impl From<CallError> for Gap {
    fn from(error: CallError) -> Self {
        error.gap()
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gap().fmt(f)
    }
}

impl Error for CallError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
