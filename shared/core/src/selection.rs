//! Which sent events a list, a count or an action is about. All three ask the same [`Selection`], so they agree.

use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    ids::{EndpointId, EventType, JobId, SubjectHash, TenantName, TypePattern, Uid},
};

/// An event must fit every part that is given. Both times are included, and are those of publishing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// `None` stands for all tenants.
    pub tenant: Option<(TenantName, Uid)>,
    pub endpoint: Option<EndpointId>,
    /// Empty for all types.
    pub types: Vec<TypePattern>,
    pub subject: Option<SubjectHash>,
    pub tag: Option<SubjectHash>,
    pub since: Timestamp,
    pub until: Timestamp,
}

/// What a selection asks about an event, apart from its tenant and its time.
pub struct Traits<'a> {
    pub event_type: &'a EventType,
    pub version: u32,
    pub subject: Option<SubjectHash>,
    pub tags: Vec<SubjectHash>,
}

impl Selection {
    pub const EVERYTHING: Self = Self {
        tenant: None,
        endpoint: None,
        types: Vec::new(),
        subject: None,
        tag: None,
        since: Timestamp::EPOCH,
        until: Timestamp::MAX,
    };

    pub fn tenant_uid(&self) -> Option<&Uid> {
        self.tenant.as_ref().map(|(_, uid)| uid)
    }

    pub fn has_tenant(&self, tenant: &Uid) -> bool {
        self.tenant_uid().is_none_or(|own| own == tenant)
    }

    /// `endpoint` is `None` for a `webhook_url`.
    pub fn has_endpoint(&self, endpoint: Option<&EndpointId>) -> bool {
        self.endpoint.is_none() || self.endpoint.as_ref() == endpoint
    }

    pub fn has_time(&self, published_at: Timestamp) -> bool {
        (self.since..=self.until).contains(&published_at)
    }

    /// Whether it takes some version of the type.
    pub fn has_type(&self, event_type: &EventType) -> bool {
        self.types.is_empty() || self.types.iter().any(|pattern| pattern.matches(event_type.as_str()))
    }

    pub fn has_traits(&self, event: &Traits<'_>) -> bool {
        let takes_type = |pattern: &TypePattern| pattern.admits(event.event_type, event.version);
        (self.types.is_empty() || self.types.iter().any(takes_type))
            && (self.subject.is_none() || self.subject == event.subject)
            && self.tag.as_ref().is_none_or(|tag| event.tags.contains(tag))
    }

    pub fn names_a_subject_or_tag(&self) -> bool {
        self.subject.is_some() || self.tag.is_some()
    }

    pub fn names_a_version(&self) -> bool {
        self.types.iter().any(|pattern| pattern.version().is_some())
    }

    /// Even the hash of a subject or a tag is private, because it can be guessed.
    pub fn forget_private_data(&mut self) {
        self.subject = None;
        self.tag = None;
    }
}

/// An order to send nothing more of a selection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cancellation {
    /// The job that carries it out.
    pub job: JobId,
    /// Each cancellation has a higher one than the last. It tells whether a resend was asked for before or after.
    pub number: u64,
    pub selection: Selection,
    pub made_at: Timestamp,
    /// How many pages its list of rows in the outbox has.
    pub row_pages: u32,
    /// Whether the outbox had more rows than its request could read.
    pub has_unread_rows: bool,
}

impl Cancellation {
    /// Whether it also takes its events out of the feed and out of backfills.
    pub fn withdraws(&self) -> bool {
        self.selection.endpoint.is_none()
    }
}

/// Why a delivery that has come to its sender must not be sent.
pub struct Stop {
    /// The number of the cancellation.
    pub number: u64,
    /// Its job, if that may not have come to the delivery yet.
    pub job: Option<JobId>,
}

/// The result of a dry run: how many records the request would affect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct DryRun {
    pub count: usize,
    /// `false` if the count stopped early, so that there may be more.
    pub complete: bool,
    /// Send the same request with this `until` to leave out whatever has come since the count.
    pub until: Timestamp,
    /// For a cancellation without `endpoint`: how many events it would withdraw, delivered or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<usize>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::hash_of;

    #[test]
    fn an_event_must_fit_every_part_that_is_given() {
        let event_type = "order.paid".parse().unwrap();
        let tags = Vec::from_iter(hash_of("cus_1"));
        let event = Traits { event_type: &event_type, version: 2, subject: hash_of("A-1"), tags };
        for (types, subject, tag, fits) in [
            (&[][..], "", "", true),
            (&["user.*", "order.*"], "A-1", "cus_1", true),
            (&["order.paid@2"], "", "", true),
            (&["order.paid@1"], "", "", false),
            (&["order.shipped"], "A-1", "", false),
            (&[], "cus_1", "", false),
            (&[], "", "A-1", false),
        ] {
            let types = types.iter().map(|pattern| pattern.parse().unwrap()).collect();
            let selection = Selection { types, subject: hash_of(subject), tag: hash_of(tag), ..Selection::EVERYTHING };
            assert_eq!(selection.has_traits(&event), fits, "{selection:?}");
        }
    }
}
