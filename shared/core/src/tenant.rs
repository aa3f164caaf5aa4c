//! The team's customers, and the settings that their endpoints inherit.

mod profile;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::profile::{Profile, Settings};
use crate::{
    Timestamp,
    application_names::Names,
    delivery::pause::Pause,
    ids::{TenantName, Uid},
    maker::Maker,
    secrets::SigningSecrets,
};

/// The team's own notes on a tenant or an endpoint.
pub type Metadata = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tenant {
    pub id: TenantName,
    pub uid: Uid,
    /// Present once Svix's API has made or edited it.
    pub application: Option<Names>,
    /// What people call it.
    pub name: Option<String>,
    pub email: Option<String>,
    pub settings: Settings,
    /// The rate limit of each endpoint that has none of its own.
    pub rate_limit: Option<u32>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
    /// Its endpoints sign with its secret instead of their own.
    pub shared_secret: bool,
    /// It may be over; [`Self::running_pause`] tells.
    pub pause: Option<Pause>,
    /// Made when first needed, so that dispatching needs no key.
    pub secrets: Option<SigningSecrets>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_by: Option<Maker>,
    /// It came into being because an event named it, which is what a mistyped name does too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub made_by_event: bool,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
    /// Counts its edits. An endpoint is written only under the edition that it was checked against.
    #[serde(default)]
    pub edition: u64,
    /// Counts the times that its portal links were ended. A link or a session counts only in its own generation.
    #[serde(default)]
    pub portal_generation: u64,
    /// All its events were listed by subject as they were stored. `false` for one that release 0.1 made.
    #[serde(default)]
    pub lists_subjects: bool,
}

impl Tenant {
    pub fn new(id: TenantName, uid: Uid, created_at: Timestamp) -> Self {
        Self {
            id,
            uid,
            application: None,
            rate_limit: None,
            updated_at: None,
            name: None,
            email: None,
            settings: Settings::default(),
            metadata: Metadata::new(),
            shared_secret: false,
            pause: None,
            secrets: None,
            made_by: None,
            made_by_event: false,
            created_at,
            edition: 0,
            portal_generation: 0,
            lists_subjects: true,
        }
    }

    pub fn running_pause(&self, now: Timestamp) -> Option<Pause> {
        self.pause.filter(|pause| !pause.is_over(now))
    }

    /// What its roles must ask of whoever assumes them. Nobody chooses it, so no other tenant can have it.
    pub fn external_id(&self) -> String {
        format!("ulak-{}", self.uid)
    }
}
