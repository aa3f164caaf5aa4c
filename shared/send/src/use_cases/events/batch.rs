//! Publishing many events in one call. Each is published as if alone, and has an outcome of its own.

use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;
use ulak_core::{
    Invalid,
    access::{Action, Actor},
    event::Audience,
    ids::EventId,
    json,
};
use ulak_store::{Error, Failure, batch::within};
use utoipa::ToSchema;

use super::{EventInput, EventService};
use crate::use_cases::Result;

pub const MAX_BATCH_EVENTS: usize = 100;

/// API Gateway waits for 30 seconds. What is not stored by this time is reported as such, so the rest is not in doubt.
const TIME_FOR_A_BATCH: Duration = Duration::from_secs(20);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchInput {
    /// The events to publish. Each must have a `tenant`.
    // They stay text, so that a malformed one is refused alone.
    #[schema(value_type = Vec<EventInput>, min_items = 1, max_items = 100)]
    events: Vec<Box<RawValue>>,
}

impl BatchInput {
    pub(crate) fn into_events(self) -> Result<Vec<Box<RawValue>>, Invalid> {
        match self.events.len() {
            1..=MAX_BATCH_EVENTS => Ok(self.events),
            _ => Err(Invalid::new("events", format!("must have from 1 to {MAX_BATCH_EVENTS} events"))),
        }
    }
}

/// What became of one event of a batch.
pub struct EventOutcome {
    /// `None` if the event was refused, and gave no valid id.
    pub id: Option<EventId>,
    pub result: Result<()>,
}

/// An event that says itself whom it is for, and has an id.
pub(crate) struct Addressed {
    pub(crate) audience: Audience,
    pub(crate) input: EventInput,
}

impl Addressed {
    pub(crate) fn new(mut input: EventInput, default_id: &EventId) -> Result<Self, Invalid> {
        let tenant = input.tenant.as_deref().ok_or_else(|| Invalid::new("tenant", "is required"))?;
        let audience = tenant.parse().map_err(|why| Invalid::new("tenant", why))?;
        input.id.get_or_insert_with(|| default_id.to_string());
        Ok(Self { audience, input })
    }

    pub(crate) fn subject(&self) -> Option<&str> {
        self.input.subject.as_deref().filter(|subject| !subject.is_empty())
    }

    /// Whether the order of the two matters: Ulak numbers a subject's events as they come, and an id is the first's.
    fn follows(&self, earlier: &Self) -> bool {
        let shares_subject = self.subject().is_some() && self.subject() == earlier.subject();
        self.audience == earlier.audience && (shares_subject || self.input.id == earlier.input.id)
    }
}

/// An event that is yet to be published.
struct Waiting {
    position: usize,
    event: Addressed,
    /// The positions of the earlier events that it follows.
    after: Vec<usize>,
}

impl EventService {
    /// Gives one outcome for each event, in their order.
    pub async fn publish_batch(&self, actor: &Actor, batch: BatchInput) -> Result<Vec<EventOutcome>> {
        actor.authorize(Action::PublishBatch, None)?;
        let events = batch.into_events()?;
        let deadline = Instant::now() + TIME_FOR_A_BATCH;
        let new_id = |_| EventId::generate(self.env.repeatable_now(), self.env.repeatable_random("event"));
        let default_ids: Vec<_> = events.iter().map(new_id).collect();

        let mut results: Vec<Option<Result<()>>> = events.iter().map(|_| None).collect();
        let mut waiting = Vec::<Waiting>::new();
        for (position, (text, default_id)) in events.iter().zip(&default_ids).enumerate() {
            match json::parse_object(text.get().as_bytes()).and_then(|input| Addressed::new(input, default_id)) {
                Ok(event) => {
                    let followed = waiting.iter().filter(|earlier| event.follows(&earlier.event));
                    let after = followed.map(|earlier| earlier.position).collect();
                    waiting.push(Waiting { position, event, after });
                }
                Err(why) => results[position] = Some(Err(why.into())),
            }
        }
        while !waiting.is_empty() {
            let ready = waiting.extract_if(.., |one| one.after.iter().all(|&earlier| results[earlier].is_some()));
            let mut turns = Vec::new();
            for Waiting { position, event, after } in ready {
                let is_held = after.iter().any(|&earlier| matches!(results[earlier], Some(Err(Failure::Fault(_)))));
                turns.push(async move { (position, self.publish_in_turn(actor, event, is_held, deadline).await) });
            }
            for (position, result) in join_all(turns).await {
                results[position] = Some(result);
            }
        }

        let outcome = |((text, default_id), result): ((Box<RawValue>, EventId), Option<Result<()>>)| {
            let result = result.expect("each event has had its turn");
            let may_be_stored = !matches!(result, Err(Failure::Refused(_)));
            EventOutcome { id: given_id(&text).or(may_be_stored.then_some(default_id)), result }
        };
        Ok(events.into_iter().zip(default_ids).zip(results).map(outcome).collect())
    }

    /// An event `is_held` if one that it follows has met a fault. It would otherwise overtake that one's next try.
    async fn publish_in_turn(&self, actor: &Actor, event: Addressed, is_held: bool, deadline: Instant) -> Result<()> {
        let time_left = deadline.duration_since(Instant::now());
        if is_held {
            return Err(Error::unavailable("publishing", "an earlier event with its subject or id has failed").into());
        }
        within(time_left, async { Ok(Box::pin(self.publish_addressed(actor, event)).await) }).await?
    }

    pub(crate) async fn publish_addressed(
        &self,
        actor: &Actor,
        Addressed { audience, input }: Addressed,
    ) -> Result<()> {
        // The gate saw no tenant. Asking first keeps a key from learning anything about an event that is not its own.
        match &audience {
            Audience::Tenant(name) if actor.is_limited_to_tenants() => _ = self.tenants.find(actor, name).await?,
            _ => actor.authorize(Action::Publish, None)?,
        }
        self.publish(actor, &audience, input, None).await.map(drop)
    }
}

fn given_id(event: &RawValue) -> Option<EventId> {
    #[derive(Deserialize)]
    struct Named {
        id: EventId,
    }
    json::parse_wrapper(event.get().as_bytes()).ok().map(|Named { id }| id)
}
