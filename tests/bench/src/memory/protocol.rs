//! What a function's process and the benchmark say to each other, as lines of JSON.

use std::io::BufRead;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stackmend_engine::table::{Item, Key, Write};

#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub function: String,
    pub payload: Value,
    pub now: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Aws { headers: Vec<(String, String)>, body: String },
    Get(PlainKey),
    Query { pk: String, after: Option<String> },
    Transact(Vec<PlainWrite>),
    Finish { result: Result<Value, String>, peak_bytes: usize },
}

type PlainKey = (String, String);

#[derive(Serialize, Deserialize)]
pub struct PlainItem(PlainKey, u64, Option<i64>, Map<String, Value>);

#[derive(Serialize, Deserialize)]
pub enum PlainWrite {
    Put(PlainItem),
    Delete(PlainKey, u64),
}

impl From<Item> for PlainItem {
    fn from(Item { key, revision, expires, body }: Item) -> Self {
        Self((key.pk, key.sk), revision, expires, body)
    }
}

impl From<PlainItem> for Item {
    fn from(PlainItem((pk, sk), revision, expires, body): PlainItem) -> Self {
        Self { key: Key { pk, sk }, revision, expires, body }
    }
}

impl From<Write> for PlainWrite {
    fn from(write: Write) -> Self {
        match write {
            Write::Put(item) => Self::Put(item.into()),
            Write::Delete(key, revision) => Self::Delete((key.pk, key.sk), revision),
        }
    }
}

impl From<PlainWrite> for Write {
    fn from(write: PlainWrite) -> Self {
        match write {
            PlainWrite::Put(item) => Self::Put(item.into()),
            PlainWrite::Delete((pk, sk), revision) => Self::Delete(Key { pk, sk }, revision),
        }
    }
}

pub fn send(mut pipe: impl std::io::Write, message: &impl Serialize) {
    let mut line = serde_json::to_vec(message).expect("messages have string keys only");
    line.push(b'\n');
    pipe.write_all(&line).and_then(|()| pipe.flush()).expect("the other process is listening");
}

/// None once the other process has closed the pipe.
pub fn receive<T: DeserializeOwned>(mut pipe: impl BufRead) -> Option<T> {
    let mut line = String::new();
    pipe.read_line(&mut line).expect("the pipe can be read");
    (!line.is_empty()).then(|| serde_json::from_str(&line).expect("the message is the expected one"))
}
