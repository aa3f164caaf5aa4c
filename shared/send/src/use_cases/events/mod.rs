//! Publishing, reading and erasing events.

pub(super) mod batch;
pub(super) mod messages;
pub(super) mod queue;
pub(super) mod row_replays;
pub(super) mod set_aside;

use serde::Deserialize;
use serde_json::value::RawValue;
use ulak_core::{
    Invalid, Refusal, Resource,
    access::{Action, Actor},
    edit::Rule,
    event::{Audience, Row},
    ids::{EventId, TenantName},
    tenant::Tenant,
    trace::TraceParent,
};
use ulak_store::{
    Cursor, Env, Failure, Page, PageRequest,
    access::{Revealed, Trail},
    outbound::{Cancellations, Catalogue, Deliveries, FEED_LAG, Feed, FeedPage, FeedQuery, SentEvent, SentEvents},
    outbox::Outbox,
    parts,
};
use utoipa::ToSchema;

use super::{PayloadPermit, Result, ShownEvent, TenantService};
use crate::{
    Dispatcher, Eraser,
    acceptance::{Acceptor, Candidate},
    schema,
    set_aside::RowKeeper,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventInput {
    /// The event's id, generated if omitted. Ulak publishes each id once per tenant, and refuses a used id with
    /// different content.
    pub id: Option<String>,
    /// Required in a batch. Otherwise, if given, it must be the tenant in the path.
    pub tenant: Option<String>,
    #[serde(rename = "type")]
    #[schema(example = "order.shipped")]
    pub event_type: String,
    /// The payload: JSON of up to 256 KiB, which Ulak sends byte for byte.
    #[schema(value_type = Value)]
    pub data: Box<RawValue>,
    pub version: Option<u64>,
    pub occurred_at: Option<String>,
    /// The person or thing that the event is about, such as an order number.
    pub subject: Option<String>,
    /// The event's position within its subject, below 2^53. If you omit it, Ulak assigns one. It is required if you
    /// numbered the subject's latest event yourself.
    pub sequence: Option<u64>,
    /// An extra URL that receives this event, in addition to the tenant's endpoints.
    pub webhook_url: Option<String>,
    /// Up to 10 channels. An endpoint that has channels gets the event only if it has one of these.
    pub channels: Option<Vec<String>>,
    /// Up to 5 tags by which you can find and erase the event. Subscribers do not get them.
    pub tags: Option<Vec<String>>,
    /// The data in up to 10 other versions, such as `{"2": {…}}`. They share the 256 KiB of `data`.
    #[schema(value_type = Option<Object>)]
    pub variants: Option<Box<RawValue>>,
    /// When to send the event, up to 30 days ahead. It goes to the endpoints that the tenant has at that time.
    pub deliver_at: Option<String>,
    /// The W3C trace context that the event joins, in place of the request's header. A malformed one is ignored.
    #[schema(value_type = Value, required = false)]
    pub traceparent: Option<serde_json::Value>,
}

impl EventInput {
    pub(super) fn into_row(self, tenant: String, default_id: EventId) -> Result<Row, Invalid> {
        if self.tenant.is_some_and(|given| given != tenant) {
            return Err(Invalid::new("tenant", "differs from the tenant in the path"));
        }
        Ok(Row {
            tenant,
            id: self.id.unwrap_or_else(|| default_id.to_string()),
            event_type: self.event_type,
            data: self.data.get().into(),
            version: self.version,
            occurred_at: self.occurred_at,
            subject: self.subject,
            sequence: self.sequence,
            webhook_url: self.webhook_url,
            channels: self.channels.unwrap_or_default(),
            tags: self.tags.unwrap_or_default(),
            variants: self.variants.map(|variants| variants.get().into()),
            deliver_at: self.deliver_at,
            traceparent: self
                .traceparent
                .as_ref()
                .and_then(|value| value.as_str()?.parse::<TraceParent>().ok())
                .map(Into::into),
        })
    }
}

parts! {
    pub struct EventService {
        env: Env,
        trail: Trail,
        events: SentEvents,
        deliveries: Deliveries,
        feed: Feed,
        cancellations: Cancellations,
        outbox: Outbox,
        catalogue: Catalogue,
        tenants: TenantService,
        acceptor: Acceptor,
        dispatcher: Dispatcher,
        keeper: RowKeeper,
        eraser: Eraser,
    }
}

impl EventService {
    /// Accepts the event, and gives its id. An event without one gets it from `idempotency_key`, so a
    /// repeated request is a repeated event, and nothing more has to be written.
    pub async fn publish(
        &self,
        actor: &Actor,
        audience: &Audience,
        input: EventInput,
        idempotency_key: Option<&str>,
    ) -> Result<EventId> {
        let tenant = audience.to_string();
        let now = self.env.now();
        let has_own_id = input.id.is_some();
        let mut row = input.into_row(tenant, EventId::generate(now, self.env.random()))?;
        row.traceparent = row.traceparent.or(actor.request.traceparent.map(Into::into));
        // Unlike a producer, the caller may leave the numbering of a subject to Ulak.
        let publication = Row { sequence: row.sequence.or(Some(0)), ..row.clone() }.check(now)?;
        if let Some(url) = &publication.webhook_url {
            self.env.config.egress.check_url(url).map_err(|why| Invalid::new("webhook_url", why))?;
        }
        schema::check(&self.catalogue, &publication).await??;

        let tenant = match audience {
            Audience::Tenant(name) => {
                let tenant = self.tenants.for_event(actor, name, &publication).await?;
                // `name` may be an alias.
                row.tenant = tenant.id.to_string();
                Some(tenant.uid.clone())
            }
            Audience::Everyone => actor.authorize(Action::Publish, None).map(|()| None)?,
        };
        let mut candidate = Candidate { row, publication, tenant, at: now };
        match idempotency_key {
            Some(key) if !has_own_id => self.publish_under_key(audience, &mut candidate, key).await?,
            Some(key) => {
                let made = self.made_by_key(&candidate, &candidate.row.tenant, key).await?;
                if made.is_some_and(|id| id != candidate.publication.heading.id) {
                    return Err(Invalid::from(Rule::IdempotencyKeyReused).into());
                }
                self.acceptor.accept(&candidate).await?;
            }
            None if has_own_id => self.acceptor.accept(&candidate).await?,
            None => self.acceptor.accept_new(&candidate).await?,
        }
        Ok(candidate.publication.heading.id)
    }

    /// Gives the event the id that belongs to the key, whichever of its names the tenant was called by.
    async fn publish_under_key(&self, called: &Audience, candidate: &mut Candidate, key: &str) -> Result<()> {
        let called = called.to_string();
        // Release 0.2 made the id from an alias too.
        let earlier =
            if called == candidate.row.tenant { None } else { self.made_by_key(candidate, &called, key).await? };
        let id = earlier.unwrap_or_else(|| EventId::for_key(&candidate.row.tenant, key));
        candidate.row.id = id.to_string();
        candidate.publication.heading.id = id;
        match self.acceptor.accept(candidate).await {
            Err(Failure::Refused(Refusal::Invalid(why))) if why.rule() == Some(Rule::IdReused) => {
                Err(Invalid::from(Rule::IdempotencyKeyReused).into())
            }
            outcome => outcome,
        }
    }

    /// The id that `key` gives under this name of the candidate's tenant, if an event has it.
    async fn made_by_key(&self, candidate: &Candidate, name: &str, key: &str) -> Result<Option<EventId>> {
        let id = EventId::for_key(name, key);
        Ok(self.acceptor.published(&candidate.row.tenant, &candidate.owner(), &id).await?.map(|_| id))
    }

    /// `tenant` is `None` if it has not been used yet. Its feed is then empty, not missing.
    pub async fn feed(&self, actor: &Actor, tenant: Option<&Tenant>, query: FeedQuery) -> Result<Revealed<FeedPage>> {
        let name = tenant.map(|tenant| &tenant.id);
        let tenant = tenant.map(|tenant| &tenant.uid);
        actor.authorize(Action::ReadFeed, tenant)?;
        let mut page = match tenant {
            Some(tenant) => {
                self.without_hidden(self.feed.read(tenant, &query).await?.ok_or(Refusal::CursorExpired)?).await?
            }
            None => {
                // Twice the lag, since the tenant may have been created after it was looked for.
                let cursor = query.page.cursor.unwrap_or(Cursor::at(self.env.now() - 2 * FEED_LAG));
                FeedPage { events: Vec::new(), cursor, more: false }
            }
        };
        if let Some(name) = name {
            page.events = self.cancellations.without_withdrawn(name, page.events).await?;
        }
        let action = if page.events.is_empty() { Action::ReadFeed } else { Action::RevealEvent };
        Ok(self.trail.permit(actor, action, tenant).await?.reveal(page))
    }

    async fn without_hidden(&self, mut page: FeedPage) -> Result<FeedPage> {
        for event in std::mem::take(&mut page.events) {
            if !self.is_hidden(&event).await? {
                page.events.push(event);
            }
        }
        Ok(page)
    }

    /// Whether its version was hidden when it was dispatched, or is now.
    async fn is_hidden(&self, event: &SentEvent) -> Result<bool> {
        let versions = self.catalogue.recent_versions(&event.heading.event_type).await?;
        Ok(event.hidden.contains(&event.heading.version) || schema::is_hidden(&versions, event.heading.version))
    }

    pub async fn get(&self, actor: &Actor, tenant: &Tenant, id: &EventId) -> Result<ShownEvent> {
        self.get_version(actor, tenant, id, None).await
    }

    /// The event in one of its versions, by default its own.
    pub async fn get_version(
        &self,
        actor: &Actor,
        tenant: &Tenant,
        id: &EventId,
        version: Option<u32>,
    ) -> Result<ShownEvent> {
        actor.authorize(Action::ReadEvent, Some(&tenant.uid))?;
        let event = self.events.get(&tenant.uid, id).await?.ok_or(Resource::Event.not_found())?.into_inner();
        // An erased event no longer knows its variants.
        let has_version = event.is_erased() || version.is_none_or(|version| event.versions().all().contains(&version));
        let mut event = event.into_variant(version);
        if !has_version || (actor.is_subscriber() && !self.is_for_subscribers(&event).await?) {
            return Err(Resource::Event.not_found().into());
        }
        if actor.is_subscriber() {
            event.keep_to_what_is_sent();
        }
        Ok(event.into())
    }

    /// A subscriber gets no event before its time, and a hidden version only if one of their endpoints is sent it.
    async fn is_for_subscribers(&self, event: &SentEvent) -> Result<bool> {
        if event.is_waiting() {
            return Ok(false);
        }
        if !self.is_hidden(event).await? {
            return Ok(true);
        }
        // A thin event is fetched while its first delivery is under way, and that may not be stored yet.
        if event.variant.is_none() && event.first.is_some() {
            return Ok(true);
        }
        let deliveries = self.deliveries.of_event(&event.tenant, &event.heading.id).await?;
        Ok(deliveries.iter().any(|delivery| delivery.variant == event.variant))
    }

    /// The scheduled events that are still to be sent, soonest first: one tenant's, or all with the broadcasts.
    pub async fn scheduled(
        &self,
        actor: &Actor,
        tenant: Option<&Tenant>,
        page: PageRequest,
    ) -> Result<Page<(Audience, ShownEvent)>> {
        let tenant = tenant.map(|tenant| &tenant.uid);
        actor.authorize(Action::ListScheduled, tenant)?;
        let read = |page| async move {
            let Page { items, next } = self.events.waiting(tenant, &page).await?;
            let to_be_sent = items.into_iter().filter(|event| !event.is_erased() && event.withdrawn.is_none());
            let items = to_be_sent.filter_map(|event| Some((event.scheduled_for()?, event.into()))).collect();
            Result::<_>::Ok(Page { items, next })
        };
        Page::gather(page, read).await
    }

    /// Records the reveal, and gives what opens the tenant's events.
    pub async fn permit_payloads(&self, actor: &Actor, tenant: &Tenant) -> Result<PayloadPermit> {
        PayloadPermit::obtain(&self.trail, actor, &tenant.uid).await
    }

    /// Tenants that have an event with this id: all of them, or a sample for a broadcast.
    pub async fn tenants_with(&self, actor: &Actor, id: &EventId) -> Result<Vec<TenantName>> {
        actor.authorize(Action::ReadEvent, None)?;
        Ok(self.events.tenants_with(id).await?)
    }

    /// Erases an event's data wherever it is. Its replies go with it, and its pending deliveries are cancelled.
    pub async fn erase(&self, actor: &Actor, audience: &Audience, id: &EventId) -> Result<()> {
        let tenant = match audience {
            Audience::Tenant(name) => self.tenants.find(actor, name).await?,
            Audience::Everyone => None,
        };
        actor.authorize(Action::EraseEvent, tenant.as_ref().map(|tenant| &tenant.uid))?;
        self.erase_unasked(audience, id).await
    }

    /// For a job, whose start was authorised.
    pub(crate) async fn erase_unasked(&self, audience: &Audience, id: &EventId) -> Result<()> {
        let tenant = match audience {
            Audience::Tenant(name) => self.tenants.own_name(name).await?.to_string(),
            Audience::Everyone => audience.to_string(),
        };
        // A row that is still in the outbox would bring the data back.
        for key in self.outbox.keys_with_id(id).await?.iter().filter(|key| key.audience() == tenant) {
            self.dispatcher.dispatch_row(key).await?;
        }
        let (owner, event) = self.keeper.look_up(&tenant, id.as_str()).await?;
        let found = self.eraser.erase_event(&tenant, id, owner, event).await?;
        if found { Ok(()) } else { Err(Resource::Event.not_found().into()) }
    }
}
