//! Values that may outgrow an item: compressed, and cut into chunks that are never changed.

use std::{
    io::{BufReader, BufWriter},
    marker::PhantomData,
};

use base64::{Engine as _, prelude::BASE64_STANDARD, read::DecoderReader};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Record, Store, Stored,
    decoding::{decode, malformed},
};
use crate::{Error, table::Key};

const CHUNK_BYTES: usize = 300_000;
const INLINE_BYTES: usize = 2_000;

/// JSON, gzipped, in base64.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Packed<T>(String, #[serde(skip)] PhantomData<fn() -> T>);

impl<T: Serialize + DeserializeOwned> Packed<T> {
    pub fn of(value: &T) -> Self {
        let mut zipped = Vec::new();
        let writer = BufWriter::new(GzEncoder::new(&mut zipped, Compression::fast()));
        serde_json::to_writer(writer, value).expect("stored values have string keys only");
        Self(BASE64_STANDARD.encode(zipped), PhantomData)
    }

    pub fn unpack(&self) -> Result<T, Error> {
        let json = GzDecoder::new(DecoderReader::new(self.0.as_bytes(), &BASE64_STANDARD));
        serde_json::from_reader(BufReader::new(json)).map_err(|problem| Error::unreadable("blob", problem))
    }
}

/// Stands in an item for a value of any size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", bound = "")]
pub enum Blob<T> {
    Inline(Packed<T>),
    Chunks { id: String, count: usize },
}

impl<T> Blob<T> {
    /// For a value whose type the store does not know.
    pub(crate) fn cast<U>(&self) -> Blob<U> {
        match self {
            Self::Inline(packed) => Blob::Inline(Packed(packed.0.clone(), PhantomData)),
            Self::Chunks { id, count } => Blob::Chunks { id: id.clone(), count: *count },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Chunk {
    data: String,
}

impl Record for Chunk {}

fn sort_key(index: usize) -> String {
    format!("{index:05}")
}

impl Store {
    /// `kept_for` must outlast the item that will hold the blob.
    pub async fn pack<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
        kept_for: Option<SignedDuration>,
    ) -> Result<Blob<T>, Error> {
        self.save_packed(Packed::of(value), kept_for).await
    }

    pub async fn save_packed<T>(
        &self,
        packed: Packed<T>,
        kept_for: Option<SignedDuration>,
    ) -> Result<Blob<T>, Error> {
        if packed.0.len() <= INLINE_BYTES {
            return Ok(Blob::Inline(packed));
        }
        let id = format!("blob#{:032x}", self.host.random());
        let count = packed.0.len().div_ceil(CHUNK_BYTES);
        for index in 0..count {
            let data =
                packed.0[index * CHUNK_BYTES..packed.0.len().min((index + 1) * CHUNK_BYTES)].to_owned();
            let chunk = Stored::new(Key::new(&id, sort_key(index)), Chunk { data });
            self.write_all([self.put_for(&chunk, kept_for)]).await?;
        }
        Ok(Blob::Chunks { id, count })
    }

    /// None if its chunks have expired.
    pub async fn unpack_if_kept<T: Serialize + DeserializeOwned>(
        &self,
        blob: &Blob<T>,
    ) -> Result<Option<T>, Error> {
        self.packed_if_kept(blob).await?.map(|packed| packed.unpack()).transpose()
    }

    pub async fn packed_if_kept<T>(&self, blob: &Blob<T>) -> Result<Option<Packed<T>>, Error> {
        match blob {
            Blob::Inline(packed) => Ok(Some(Packed(packed.0.clone(), PhantomData))),
            Blob::Chunks { id, count } => {
                let (mut chunks, mut unreadable) = (Vec::new(), None);
                self.each_item(id, None, |item| {
                    // Any other item of the partition is no part of the value.
                    if chunks.len() < *count && item.key.sk == sort_key(chunks.len()) {
                        match decode::<Chunk>(item) {
                            Ok(chunk) => chunks.push(chunk.value.data),
                            Err(item) => unreadable = Some(item),
                        }
                    }
                })
                .await?;
                if let Some(item) = unreadable {
                    return Err(Error::unreadable(item.name(), "it is not as stackmend wrote it"));
                }
                let whole = chunks.len() == *count;
                Ok(whole.then(|| Packed(chunks.into_iter().collect(), PhantomData)))
            }
        }
    }

    /// None if it has expired or cannot be read.
    pub async fn unpack_cache<T: Serialize + DeserializeOwned>(
        &self,
        blob: &Blob<T>,
    ) -> Result<Option<T>, Error> {
        match self.unpack_if_kept(blob).await {
            Err(Error::Unreadable { .. }) => Ok(None),
            other => other,
        }
    }

    /// For a blob of the item `owner`, which is what people are told about if the blob cannot be read.
    pub async fn unpack_part_if_kept<T: Serialize + DeserializeOwned>(
        &self,
        owner: &Key,
        blob: &Blob<T>,
    ) -> Result<Option<T>, Error> {
        match self.unpack_if_kept(blob).await {
            Err(Error::Unreadable { .. }) => Err(self.damaged(owner, blob)),
            other => other,
        }
    }

    pub async fn unpack_part_of<T: Serialize + DeserializeOwned>(
        &self,
        owner: &Key,
        blob: &Blob<T>,
    ) -> Result<T, Error> {
        self.unpack_part_if_kept(owner, blob).await?.ok_or_else(|| self.damaged(owner, blob))
    }

    fn damaged<T>(&self, owner: &Key, blob: &Blob<T>) -> Error {
        let reason = match blob {
            Blob::Inline(_) => "a compressed value in it is damaged".into(),
            Blob::Chunks { id, .. } => {
                format!("the part of it in the partition {id} is damaged or incomplete")
            }
        };
        self.noted(malformed(owner, &reason)).into()
    }

    pub async fn unpack<T: Serialize + DeserializeOwned>(&self, blob: &Blob<T>) -> Result<T, Error> {
        self.unpack_if_kept(blob)
            .await?
            .ok_or_else(|| Error::unreadable("blob", "some of its chunks are gone"))
    }
}
