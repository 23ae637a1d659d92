//! A template's text. A large one is held compressed, because a run holds that of every set.

use std::{
    borrow::Cow,
    io::{Read, read_to_string},
    sync::Arc,
};

use flate2::{
    Compression,
    bufread::{DeflateDecoder, DeflateEncoder},
};
use serde::{Deserialize, Serialize, Serializer};

const LONGEST_PLAIN: usize = 64 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct TemplateBody(Held);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Held {
    Plain(Arc<str>),
    Compressed { data: Arc<[u8]>, bytes: usize },
}

impl TemplateBody {
    /// In S3. AWS says 1 MB.
    pub const LONGEST: usize = 1 << 20;
    /// CloudFormation takes a larger template only from S3.
    pub const LONGEST_IN_A_REQUEST: usize = 51_200;

    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Held::Plain(text) => Cow::Borrowed(text),
            Held::Compressed { data, .. } => {
                read_to_string(DeflateDecoder::new(&data[..])).expect("it was compressed from text").into()
            }
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.0 {
            Held::Plain(text) => text.len(),
            Held::Compressed { bytes, .. } => *bytes,
        }
    }
}

impl From<&str> for TemplateBody {
    fn from(text: &str) -> Self {
        if text.len() <= LONGEST_PLAIN {
            return Self(Held::Plain(text.into()));
        }
        let mut data = Vec::new();
        let mut encoder = DeflateEncoder::new(text.as_bytes(), Compression::fast());
        encoder.read_to_end(&mut data).expect("it reads from memory");
        Self(Held::Compressed { data: data.into(), bytes: text.len() })
    }
}

impl From<String> for TemplateBody {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// As its text, since stored digests are taken of that.
impl Serialize for TemplateBody {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Digest;

    #[test]
    fn a_body_of_any_size_is_read_stored_and_digested_as_its_text() {
        for lines in [0, 1, 100_000] {
            let text = "Description: Zürich\n".repeat(lines);
            let body = TemplateBody::from(text.as_str());
            assert_eq!((&*body.text(), body.bytes()), (text.as_str(), text.len()));
            assert_eq!(Digest::of(&body), Digest::of(&text));
            assert_eq!(serde_json::from_value::<TemplateBody>(text.into()).unwrap(), body);
        }
    }
}
