//! Typed access to a request's parameters, whichever protocol carried them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Pairs;
use crate::error::{ApiError, ApiResult, require};

#[derive(Clone, Copy)]
pub(crate) struct Input<'a>(&'a Value);

impl<'a> Input<'a> {
    pub fn new(params: &'a Value) -> Self {
        Self(params)
    }

    pub fn raw(self) -> &'a Value {
        self.0
    }

    pub fn has(self, name: &str) -> bool {
        !self.0[name].is_null()
    }

    pub fn nested(self, name: &str) -> Self {
        Self(&self.0[name])
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0[name].as_str()
    }

    pub fn required(self, name: &str) -> ApiResult<&'a str> {
        self.text(name).ok_or_else(|| ApiError::validation(format!("{name} must be specified")))
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.0[name].as_bool().or_else(|| self.text(name).map(|text| text == "true"))
    }

    pub fn number(self, name: &str) -> ApiResult<Option<usize>> {
        if !self.has(name) {
            return Ok(None);
        }
        let number =
            self.0[name].as_u64().map(|number| number as usize).or_else(|| self.text(name)?.parse().ok());
        number.map(Some).ok_or_else(|| ApiError::validation(format!("{name} must be a whole number")))
    }

    pub fn items(self, name: &str) -> impl Iterator<Item = Input<'a>> + use<'a> {
        self.0[name].as_array().into_iter().flatten().map(Input)
    }

    pub fn texts(self, name: &str) -> Vec<String> {
        self.items(name).filter_map(|item| item.0.as_str()).map(String::from).collect()
    }

    /// None when the field is omitted, which is not the same as an empty list.
    pub fn tags(self) -> ApiResult<Option<Pairs>> {
        let tags =
            self.items("Tags").map(|tag| Ok((tag.required("Key")?.into(), tag.required("Value")?.into())));
        let tags: Pairs = tags.collect::<ApiResult<_>>()?;
        require(tags.len() <= 50, "At most 50 tags can be specified")?;
        require(
            !tags.keys().any(|key| key.starts_with("aws:")),
            "aws: prefixed tag key names are not allowed",
        )?;
        Ok(self.has("Tags").then_some(tags))
    }

    /// A list of parameters, in which None stands for `UsePreviousValue`.
    pub fn parameters(self, name: &str) -> ApiResult<Option<BTreeMap<String, Option<String>>>> {
        let mut parameters = BTreeMap::new();
        for parameter in self.items(name) {
            let (key, value) = (parameter.required("ParameterKey")?, parameter.text("ParameterValue"));
            let previous = parameter.flag("UsePreviousValue") == Some(true);
            let message =
                format!("Invalid input for parameter key {key}. Give either a value or UsePreviousValue");
            require(previous != value.is_some(), message)?;
            parameters.insert(key.to_string(), value.map(String::from));
        }
        Ok(self.has(name).then_some(parameters))
    }
}
