//! Where a provider lists its events, and how far that list has been read.

use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    ids::{Uid, digest, token},
    route::any_matches,
};

use crate::{key_ring::Sealed, table::Key};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reconcile {
    pub url: String,
    pub credential: Sealed,
    /// Older events are never fetched.
    pub since: Timestamp,
    /// With none, every type is fetched.
    pub types: Vec<String>,
}

impl Reconcile {
    pub fn takes(&self, event_type: &str) -> bool {
        self.types.is_empty() || any_matches(&self.types, event_type)
    }

    /// Changes when the list does. A new credential reads on where the old one stopped.
    pub(super) fn list(&self) -> String {
        token(digest(&[&self.url, &self.since.to_string(), &self.types.join("\n")]), 16)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The reader's own note of where to go on.
    pub cursor: Option<String>,
    /// Everything that was listed by this time has been compared.
    pub read_until: Option<Timestamp>,
    /// When the pass through the list began, if it has taken more than a page and is not over.
    pub pass_began: Option<Timestamp>,
    /// The provider has asked for no calls before this.
    pub not_before: Option<Timestamp>,
    pub ran_at: Option<Timestamp>,
    /// What went wrong in the last run.
    pub error: Option<String>,
    /// How many runs in a row have failed.
    pub failures: u32,
    pub last_gap: Option<Gap>,
    /// How many missing events have been brought in.
    pub recovered: u64,
}

/// Events that can never be fetched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Gap {
    /// When it was noticed.
    pub at: Timestamp,
    /// Which events are missing, and why.
    pub detail: String,
}

pub(super) fn key(source: &Uid) -> Key {
    Key::new(format!("source#{source}"), "reconcile")
}
