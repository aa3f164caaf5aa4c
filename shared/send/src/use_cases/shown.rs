//! Records as use cases give them out: without the private data that the caller has no permit for.
//!
//! Each of these reads like its record. A use case that sends or writes reads the record itself again.

use std::ops::Deref;

use ulak_core::{
    Refusal, Timestamp,
    access::{Action, Actor},
    credentials::Auth,
    delivery::Delivery,
    echo::MASK,
    endpoint::Endpoint,
    ids::{Alias, Channel, EventId, EventType, ReceivedRef, Uid},
    redact,
    subject::Subject,
};
use ulak_store::{
    access::{Permit, Trail},
    outbound::{Attempt, SentEvent, SetAside},
};

use super::Result;

macro_rules! reads_like {
    ($($shown:ty => $record:ty,)*) => {$(
        impl Deref for $shown {
            type Target = $record;

            fn deref(&self) -> &$record {
                &self.redacted
            }
        }
    )*};
}

reads_like! {
    ShownEndpoint => Endpoint,
    ShownDelivery => Delivery,
    ShownAttempt => Attempt,
    ShownRow => SetAside,
}

#[derive(Clone)]
pub struct ShownEndpoint {
    /// Text, because what is left of a redacted URL is no URL.
    pub url: String,
    /// The `token_url` of its OAuth settings, redacted like `url`.
    pub token_url: Option<String>,
    redacted: Endpoint,
}

/// Its `error` is masked until it is revealed, since a script's message may quote the payload.
#[derive(Clone)]
pub struct ShownDelivery {
    redacted: Delivery,
    pub(super) private_error: Option<String>,
}

impl std::borrow::Borrow<Delivery> for ShownDelivery {
    fn borrow(&self) -> &Delivery {
        self
    }
}

impl ShownDelivery {
    pub(super) fn reveal_error(&mut self, _: &Permit) {
        self.redacted.error.clone_from(&self.private_error);
    }
}

/// It has its reply, and all of a URL that a script chose, only if the payload was asked for and permitted.
#[derive(Clone)]
pub struct ShownAttempt {
    redacted: Attempt,
}

/// Its `reason` lacks the details that quote the data, until it is revealed.
pub struct ShownRow {
    redacted: SetAside,
    private_reason: String,
}

impl From<SetAside> for ShownRow {
    fn from(mut row: SetAside) -> Self {
        let private_reason = std::mem::take(&mut row.reason);
        row.reason = redact::row_reason(&row.field, &private_reason).into();
        Self { redacted: row, private_reason }
    }
}

impl ShownRow {
    pub(super) fn has_private_reason(&self) -> bool {
        self.reason != self.private_reason
    }

    pub(super) fn reveal_reason(&mut self, _: &Permit) {
        self.redacted.reason.clone_from(&self.private_reason);
    }
}

/// An event without its data, its subject and its tags. A [`PayloadPermit`] opens the rest.
pub struct ShownEvent {
    pub id: EventId,
    /// The `eventId` of one of Svix's messages.
    pub alias: Option<Alias>,
    pub event_type: EventType,
    pub version: u32,
    pub occurred_at: String,
    pub sequence: u64,
    pub channels: Vec<Channel>,
    pub published_at: Timestamp,
    pub dispatched_at: Timestamp,
    pub deliver_at: Option<Timestamp>,
    /// It is scheduled, and its time has not come. `dispatched_at` is then the time when it was stored.
    pub is_waiting: bool,
    pub has_subject: bool,
    pub has_tags: bool,
    pub is_erased: bool,
    pub is_thin: bool,
    pub is_test: bool,
    pub is_broadcast: bool,
    /// The received event that it is a copy of.
    pub original: Option<ReceivedRef>,
    pub(super) record: SentEvent,
}

impl From<SentEvent> for ShownEvent {
    fn from(record: SentEvent) -> Self {
        let heading = record.heading.clone();
        Self {
            id: heading.id,
            alias: record.origin.as_ref().and_then(|origin| origin.event_id.clone()),
            event_type: heading.event_type,
            version: heading.version,
            occurred_at: heading.occurred_at,
            sequence: heading.sequence,
            channels: record.channels.clone(),
            published_at: record.published_at(),
            dispatched_at: record.position.at,
            deliver_at: record.deliver_at,
            is_waiting: record.is_waiting(),
            has_tags: !record.tags.is_empty(),
            has_subject: heading.subject.is_some(),
            is_erased: record.is_erased(),
            is_thin: record.thin,
            is_test: record.test,
            is_broadcast: record.broadcast,
            original: record.received.clone(),
            record,
        }
    }
}

impl ShownEvent {
    /// For a search, whose caller knows the tag already.
    pub fn has_tag(&self, tag: &Subject) -> bool {
        self.record.has_tag(&tag.hash())
    }
}

/// A permit for one tenant's payloads.
pub struct PayloadPermit {
    tenant: Uid,
    _permit: Permit,
}

impl PayloadPermit {
    pub(super) async fn obtain(trail: &Trail, actor: &Actor, tenant: &Uid) -> Result<Self> {
        Ok(Self { tenant: tenant.clone(), _permit: trail.permit(actor, Action::RevealEvent, Some(tenant)).await? })
    }

    pub fn open<'a>(&self, event: &'a ShownEvent) -> Result<&'a SentEvent, Refusal> {
        if event.record.tenant == self.tenant { Ok(&event.record) } else { Err(Refusal::Forbidden) }
    }
}

/// Takes out of records the addresses and scripts that one actor may not see.
pub struct Redactor {
    addresses: Option<Permit>,
    scripts: Option<Permit>,
}

impl Redactor {
    /// `tenant` owns the records. `None` stands for those of all tenants.
    pub async fn new(trail: &Trail, actor: &Actor, tenant: Option<&Uid>) -> Result<Self> {
        Ok(Self {
            addresses: trail.permit_if_allowed(actor, Action::SeeAddress, tenant).await?,
            scripts: trail.permit_if_allowed(actor, Action::Script, tenant).await?,
        })
    }

    pub fn address(&self, address: &str) -> String {
        if self.addresses.is_some() { address.into() } else { redact::address(address) }
    }

    pub(super) fn endpoint(&self, mut endpoint: Endpoint) -> ShownEndpoint {
        let redact_url = |url: &mut url::Url| {
            let shown = self.address(url.as_str());
            if self.addresses.is_none() {
                *url = redact::url(url);
            }
            shown
        };
        let url = redact_url(&mut endpoint.url);
        let token_url = match &mut endpoint.auth {
            Some(Auth::Oauth2 { token_url, .. }) => Some(redact_url(token_url)),
            _ => None,
        };
        if self.scripts.is_none() {
            for script in endpoint.transform.iter_mut().chain(&mut endpoint.disabled_transform) {
                *script = MASK.into();
            }
        }
        ShownEndpoint { url, token_url, redacted: endpoint }
    }

    pub(super) fn delivery(&self, mut delivery: Delivery) -> ShownDelivery {
        delivery.url = delivery.url.map(|url| self.address(&url));
        delivery.attempt = None;
        let private_error = delivery.error.take();
        delivery.error = private_error.as_ref().map(|_| MASK.into());
        ShownDelivery { redacted: delivery, private_error }
    }

    /// `show_payload` is given the attempt without what may quote the payload, and the stored one to take that from.
    pub(super) fn attempt(&self, stored: &Attempt, show_payload: impl FnOnce(&mut Attempt, &Attempt)) -> ShownAttempt {
        let mut attempt = stored.clone();
        attempt.erase_reply();
        let shown_url = |url| if stored.has_scripted_url { redact::address(url) } else { self.address(url) };
        attempt.url = stored.url.as_deref().map(shown_url);
        if self.addresses.is_none() {
            attempt.error = attempt.error.as_deref().map(redact::addresses_in);
        }
        show_payload(&mut attempt, stored);
        ShownAttempt { redacted: attempt }
    }
}
