//! Attributes of Terraform resources. Any provider may give a name any shape, so what does not fit is skipped, and
//! never held in memory.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};
use stackmend_core::{model::is_mask, policy::LONGEST_PARAMETER_VALUE};

/// No name, id or URL in AWS is longer.
const LONGEST_TEXT: usize = 5_120;
/// CloudFormation's limit for a template.
const MOST_PARAMETERS: usize = 200;

/// A string or a list of them, kept in one string, since a list of account ids would take four times its JSON.
/// Terraform writes an attribute that is not set as null, "" or [].
#[derive(Default, PartialEq)]
pub struct Texts(Box<str>);

impl Texts {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('\0')
    }

    pub fn first(&self) -> Option<&str> {
        self.iter().next()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }
}

/// The shapes of JSON that a type takes. Any other gives its default.
pub trait Shapes<'de>: Default {
    fn of_bool(_: bool) -> Self {
        Self::default()
    }

    fn of_text(_: &str) -> Self {
        Self::default()
    }

    fn of_list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Self::default())
    }

    fn of_object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(object).map(|_| Self::default())
    }
}

impl Shapes<'_> for bool {
    fn of_bool(value: bool) -> Self {
        value
    }
}

impl<'de> Shapes<'de> for Texts {
    /// A text that is cut short, or has lost a NUL, is still no id, and is refused where it is used.
    fn of_text(text: &str) -> Self {
        let text = text[..text.floor_char_boundary(LONGEST_TEXT)].replace('\0', "?");
        Self(if text.is_empty() { text } else { text + "\0" }.into())
    }

    fn of_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut all = String::new();
        while let Some(Attribute(Self(texts))) = list.next_element()? {
            all.push_str(&texts);
        }
        Ok(Self(all.into()))
    }
}

/// Whether a `true` is anywhere in it, which is how a plan marks what is known only after the apply.
#[derive(Default)]
pub struct AnyTrue(pub bool);

impl<'de> Shapes<'de> for AnyTrue {
    fn of_bool(value: bool) -> Self {
        Self(value)
    }

    fn of_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut any = false;
        while let Some(Attribute(Self(found))) = list.next_element()? {
            any |= found;
        }
        Ok(Self(any))
    }

    fn of_object<A: MapAccess<'de>>(mut object: A) -> Result<Self, A::Error> {
        let mut any = false;
        while let Some((IgnoredAny, Attribute(Self(found)))) = object.next_entry()? {
            any |= found;
        }
        Ok(Self(any))
    }
}

/// `parameter_overrides`, each as `Key=value`, or as `Key` where the value must not be taken.
#[derive(Default)]
pub struct Overrides(Texts);

impl Overrides {
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|pair| pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value))))
    }

    pub fn without_values_of(&self, sensitive: &MarkedKeys) -> Self {
        let pairs = self.iter().map(|(key, value)| pair(key, value.filter(|_| !sensitive.covers(key))));
        Self(Texts(pairs.collect()))
    }
}

fn pair(key: &str, value: Option<&str>) -> String {
    value.map_or_else(|| format!("{key}\0"), |value| format!("{key}={value}\0"))
}

/// The entries of an object whose keys can be those of parameters.
fn by_parameter<'de, T: Shapes<'de>, A: MapAccess<'de>>(mut object: A) -> Result<Vec<(String, T)>, A::Error> {
    let mut entries = Vec::new();
    while let Some((Attribute::<Texts>(key), Attribute(value))) = object.next_entry()? {
        let key = key.first().filter(|key| key.bytes().all(|b| b.is_ascii_alphanumeric()));
        entries.extend(key.filter(|_| entries.len() < MOST_PARAMETERS).map(|key| (key.to_owned(), value)));
    }
    Ok(entries)
}

impl<'de> Shapes<'de> for Overrides {
    fn of_object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        let entries = by_parameter::<ParameterValue, _>(object)?;
        Ok(Self(Texts(entries.iter().map(|(key, value)| pair(key, value.0.as_deref())).collect())))
    }
}

#[derive(Default)]
struct ParameterValue(Option<String>);

impl Shapes<'_> for ParameterValue {
    /// The provider reads overrides back from AWS, which masks a NoEcho value.
    fn of_text(text: &str) -> Self {
        let is_value = text.len() <= LONGEST_PARAMETER_VALUE && !text.contains('\0') && !is_mask(text.trim());
        Self(is_value.then(|| text.into()))
    }
}

/// Terraform marks a whole map as sensitive or as unknown, or some of its keys.
#[derive(Default)]
pub struct MarkedKeys {
    pub is_whole: bool,
    keys: Vec<(String, bool)>,
}

impl MarkedKeys {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().filter(|(_, is_marked)| *is_marked).map(|(key, _)| key.as_str())
    }

    fn covers(&self, key: &str) -> bool {
        self.is_whole || self.keys().any(|marked| marked == key)
    }
}

impl<'de> Shapes<'de> for MarkedKeys {
    fn of_bool(is_whole: bool) -> Self {
        Self { is_whole, keys: Vec::new() }
    }

    fn of_object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        Ok(Self { is_whole: false, keys: by_parameter(object)? })
    }
}

/// An object, or the first of a list of them, which is how Terraform writes a nested block.
#[derive(Default)]
pub struct Block<T>(pub T);

impl<'de, T: Deserialize<'de> + Default> Shapes<'de> for Block<T> {
    fn of_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let Some(Attribute(first)) = list.next_element()? else { return Ok(Self::default()) };
        IgnoredAny.visit_seq(list).map(|_| first)
    }

    fn of_object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(object)).map(Self)
    }
}

#[derive(Default, PartialEq)]
pub struct Attribute<T>(pub T);

impl<'de, T: Shapes<'de>> Deserialize<'de> for Attribute<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape(PhantomData)).map(Self)
    }
}

struct AnyShape<T>(PhantomData<T>);

impl<'de, T: Shapes<'de>> Visitor<'de> for AnyShape<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<T, E> {
        Ok(T::of_bool(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        Ok(T::of_text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::of_list(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<T, A::Error> {
        T::of_object(object)
    }
}
