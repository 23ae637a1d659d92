//! What is kept of a template between uses. Parsed, it takes about sixteen times the size of its text, and
//! most decisions need only its parameters and its digest.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};

use super::{Parameter, Template, TemplateError};
use crate::model::{Digest, TemplateBody};

/// The templates that stay parsed have at most this much text. Two of the largest fit, as an update needs.
const MOST_PARSED_BYTES: usize = 2_200_000;
const MOST_PARSED: usize = 500;

/// The latest first. It only saves time: parsing again gives the same.
static PARSED: Mutex<VecDeque<(TemplateBody, Arc<Template>)>> = Mutex::new(VecDeque::new());

fn parse(body: &TemplateBody) -> Result<Arc<Template>, TemplateError> {
    let parsed = || PARSED.lock().expect("nothing panics under this lock");
    let known = {
        let mut parsed = parsed();
        let known = parsed.iter().position(|(known, _)| known == body).and_then(|at| parsed.remove(at));
        let mut bytes = body.bytes();
        parsed.truncate(MOST_PARSED);
        parsed.retain(|(other, _)| {
            bytes += other.bytes();
            bytes <= MOST_PARSED_BYTES
        });
        known
    };
    let template = match known {
        Some((_, template)) => template,
        None => Arc::new(Template::parse(&body.text())?),
    };
    parsed().push_front((body.clone(), template.clone()));
    Ok(template)
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "TemplateBody", try_from = "TemplateBody")]
pub struct TemplateOutline {
    body: TemplateBody,
    digest: Digest,
    parameters: BTreeMap<String, Parameter>,
}

impl TemplateOutline {
    pub fn of(body: impl Into<TemplateBody>) -> Result<Self, TemplateError> {
        let body = body.into();
        let template = parse(&body)?;
        Ok(Self { body, digest: template.digest.clone(), parameters: template.parameters.clone() })
    }

    /// Not to be held while waiting for AWS.
    pub fn parsed(&self) -> Arc<Template> {
        parse(&self.body).expect("it has been parsed before")
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        self.body.text()
    }

    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    pub fn parameters(&self) -> &BTreeMap<String, Parameter> {
        &self.parameters
    }

    pub fn has_no_echo(&self) -> bool {
        self.parameters.values().any(|parameter| parameter.no_echo)
    }

    /// See [`Template::is_same`].
    pub fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest || self.parsed().is_same(&other.parsed())
    }
}

impl fmt::Debug for TemplateOutline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TemplateOutline({})", self.digest)
    }
}

impl From<TemplateOutline> for TemplateBody {
    fn from(outline: TemplateOutline) -> Self {
        outline.body
    }
}

impl TryFrom<TemplateBody> for TemplateOutline {
    type Error = TemplateError;

    fn try_from(body: TemplateBody) -> Result<Self, TemplateError> {
        Self::of(body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_that_others_have_crowded_out_is_parsed_again() {
        let outline = |id: &str| {
            let padding = "x".repeat(MOST_PARSED_BYTES / 2);
            TemplateOutline::of(format!(
                r#"{{"Description": "{padding}", "Resources": {{"{id}": {{"Type": "T"}}}}}}"#
            ))
        };
        let first = outline("First").unwrap();
        let held = Arc::downgrade(&first.parsed());
        let second = outline("Second").unwrap();
        assert_eq!(held.strong_count(), 0);
        assert_eq!(first.parsed().resources()[0].logical_id, "First");
        assert!(!first.is_same(&second));
    }
}
