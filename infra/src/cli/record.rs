//! The API's objects, kept as the text that came, so that key order and big numbers survive.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Record(Box<RawValue>);

impl Record {
    /// In the order in which they came.
    pub(super) fn fields(&self) -> Vec<(String, &RawValue)> {
        let mut fields = Vec::from_iter(self.members());
        fields.sort_by_key(|(_, value)| value.get().as_ptr());
        fields
    }

    fn members(&self) -> BTreeMap<String, &RawValue> {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }

    /// A field as a person reads it. It is empty if the field is absent or null.
    pub(super) fn text(&self, field: &str) -> String {
        self.members().get(field).map(|value| plain(value)).unwrap_or_default()
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.0.get()).context("the API's response has an unexpected format")
    }
}

/// Strings without their quotes, lists of them with commas, and anything else as JSON on one line.
pub(super) fn plain(value: &RawValue) -> String {
    let json = value.get();
    let text = serde_json::from_str::<Option<String>>(json).map(Option::unwrap_or_default);
    let list = || serde_json::from_str::<Vec<String>>(json).map(|items| items.join(", "));
    text.or_else(|_| list()).unwrap_or_else(|_| one_line(json))
}

/// In JSON these characters can only stand between tokens.
pub(super) fn one_line(json: &str) -> String {
    json.replace(['\r', '\n', '\t'], " ")
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Page {
    pub(super) data: Vec<Record>,
    pub(super) next_cursor: Option<String>,
    /// Only a feed has it, because its cursor never ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) has_more: Option<bool>,
    /// Only a search by subject has it, while earlier events are being indexed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) indexing: Option<bool>,
    /// Only a search by subject in both directions has this and the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) set_aside: Option<Vec<Record>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sources_without_subject: Option<Vec<String>>,
}

impl Page {
    /// The cursor, if there is more to read now.
    pub(super) fn more(&self) -> Option<&str> {
        self.next_cursor.as_deref().filter(|_| self.has_more != Some(false))
    }
}
