//! Received events: what arrived, replaying it and erasing it.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use ulak_core::{
    Invalid, Refusal, Resource, Timestamp,
    access::{Action, Actor, Exposure},
    ids::InboundId,
    mask,
    received::{EventFilter, Status},
    route::all_targets,
    selection::DryRun,
    subject::Subject,
};
use ulak_store::{
    CountBudget, Env, Error, Page, PageRequest,
    access::{Revealed, Trail},
    inbound::{Bodies, Originals, Received, ReceivedEvents, Source, TenantCopies},
    jobs::{Job, Jobs, Plan, Replay, ReplayMode},
    parts,
};
use utoipa::ToSchema;

use super::Result;
use crate::content::{data_of, header_texts, query_texts};

/// The request's headers, query and body, prepared for display. They are empty if the event was erased or cannot be
/// read.
#[derive(Default, Serialize, ToSchema)]
pub struct Contents {
    /// The request's headers, without those that hold credentials. Repeated headers are joined by commas.
    pub headers: BTreeMap<String, String>,
    /// The parameters that the source names in `keep_query`.
    pub query: BTreeMap<String, String>,
    /// The body as masked JSON, truncated if it is long. Only JSON and forms have a preview. For a `viewer`, the whole
    /// preview and all header and query values are masked.
    pub body_preview: Option<String>,
}

/// Selects events by the time when they were received. `since` and `until` are inclusive.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRange {
    pub since: Timestamp,
    /// The default is now.
    pub until: Option<Timestamp>,
    /// Only events with this status. The default is every status except `held`.
    pub status: Option<Status>,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    #[schema(value_type = Option<String>)]
    pub subject: Option<Subject>,
    /// Replays only to this target, written as in an event's `targets`. The default is all targets, except those that a
    /// failed event has already reached.
    pub target: Option<String>,
    /// Only count what would be handed on.
    #[serde(default)]
    pub dry_run: bool,
}

parts! {
    pub struct ReceivedService {
        env: Env,
        received: ReceivedEvents,
        trail: Trail,
        bodies: Bodies,
        originals: Originals, copies: TenantCopies,
        jobs: Jobs,
    }
}

impl ReceivedService {
    pub async fn list(
        &self,
        actor: &Actor,
        source: &Source,
        filter: &EventFilter,
        page: &PageRequest,
    ) -> Result<Page<Received>> {
        actor.authorize(Action::ReadReceived, None)?;
        if filter.subject.is_some() {
            source.require_subjects("subject")?;
        }
        Ok(self.received.list(&source.uid, filter, page).await?)
    }

    pub async fn get(&self, actor: &Actor, source: &Source, id: &InboundId) -> Result<Received> {
        actor.authorize(Action::ReadReceived, None)?;
        Ok(self.received.get(&source.uid, id).await?.ok_or(Resource::Event.not_found())?)
    }

    /// By Ulak's id, or else by the provider's.
    pub async fn find(&self, actor: &Actor, source: &Source, id: &str) -> Result<Vec<Received>> {
        actor.authorize(Action::ReadReceived, None)?;
        if let Ok(own_id) = id.parse()
            && let Some(event) = self.received.get(&source.uid, &own_id).await?
        {
            return Ok(vec![event]);
        }
        let filter = EventFilter { event_id: Some(id.into()), ..EventFilter::default() };
        Ok(self.received.list(&source.uid, &filter, &PageRequest::first(2)).await?.items)
    }

    /// Narrows `filter` to what `text` names: an event by either of its ids, or else a subject.
    pub async fn narrow(&self, actor: &Actor, source: &Source, filter: EventFilter, text: &str) -> Result<EventFilter> {
        let event_id = self.find(actor, source, text).await?.pop().map(|event| event.event_id);
        Ok(match text.parse::<Subject>() {
            Ok(subject) if event_id.is_none() && source.settings.subject_pointer().is_some() => {
                EventFilter { subject: Some(subject.hash()), ..filter }
            }
            _ => EventFilter { event_id: event_id.or(Some(text.into())), ..filter },
        })
    }

    /// The preview is masked whatever the `exposure`; [`body`](Self::body) gives the body whole.
    pub async fn contents(
        &self,
        actor: &Actor,
        source: &Source,
        event: &Received,
        exposure: Exposure,
    ) -> Result<Contents> {
        actor.authorize(Action::ReadReceived, None)?;
        let permit = match exposure {
            Exposure::Nothing => None,
            Exposure::Masked if event.is_erased() => None,
            Exposure::Masked => self.trail.permit_if_allowed(actor, Action::PreviewReceived, None).await?,
            Exposure::Whole => Some(self.trail.permit(actor, Action::RevealReceived, None).await?),
        };
        let payload = match self.bodies.payload(event).await {
            Ok(Some(payload)) => payload,
            // The event must still open, since that is where a person learns why it failed.
            Ok(None) | Err(Error::Unreadable { .. }) => return Ok(Contents::default()),
            Err(error) => return Err(error.into()),
        };
        let json = data_of(&payload.body, event.content_type.as_deref());
        // The empty pointer stands for the whole body.
        let pointers = if permit.is_some() { source.masks() } else { vec![String::new()] };
        let show = |(name, text): (String, String)| {
            let text = match (&permit, exposure) {
                (None, _) => mask::MASKED.into(),
                (Some(_), Exposure::Whole) => text,
                (Some(_), _) => mask::header(&name, &text),
            };
            (name, text)
        };
        Ok(Contents {
            headers: header_texts(&payload.headers).into_iter().map(show).collect(),
            query: query_texts(&payload.query).into_iter().map(show).collect(),
            body_preview: json.map(|json| mask::preview(&json, &pointers)),
        })
    }

    /// The body as it arrived, inflated if it was gzip.
    pub async fn body(&self, actor: &Actor, event: &Received) -> Result<Revealed<Bytes>> {
        let permit = self.trail.permit(actor, Action::RevealReceived, None).await?;
        Ok(permit.reveal(self.bodies.payload(event).await?.ok_or(Refusal::PayloadErased)?.body))
    }

    /// Erases the body and the headers, and tenants' copies. The id stays, and a pending event fails.
    pub async fn erase(&self, actor: &Actor, source: &Source, event: &Received) -> Result<()> {
        actor.authorize(Action::EraseReceived, None)?;
        self.received.erase_payload(&event.source_uid, &event.id).await?;
        let Some(mut event) = self.received.get(&event.source_uid, &event.id).await? else { return Ok(()) };
        // An attempt that is under way has not recorded its tenants yet.
        event.tenants.extend(source.settings.routes.iter().filter_map(|route| route.tenant.clone()));
        event.tenants.sort();
        event.tenants.dedup();
        Ok(self.originals.erase_copies(&event).await?)
    }

    /// To the one `target`, or else to all: of a failed event, to all that have not had it.
    pub async fn replay(
        &self,
        actor: &Actor,
        source: &Source,
        event: &Received,
        target: Option<&str>,
    ) -> Result<Received> {
        actor.authorize(Action::ReplayReceived, None)?;
        let target = self.address_of(source, target)?;
        let replayed = self.received.replay_to(&event.source_uid, &event.id, target.as_deref()).await?;
        Ok(replayed.ok_or(Refusal::PayloadErased)?)
    }

    /// Brings a pending event's next attempt forward, and adds none. `false` if it has ended.
    pub async fn hasten(&self, actor: &Actor, event: &Received) -> Result<bool> {
        actor.authorize(Action::ReplayReceived, None)?;
        Ok(self.received.hasten(&event.source_uid, &event.id).await?)
    }

    /// How many events [`replay_once`](Self::replay_once) would hand on.
    pub async fn count_replays(&self, actor: &Actor, source: &Source, filter: EventFilter) -> Result<DryRun> {
        actor.authorize(Action::ReadReceived, None)?;
        self.count(&self.plan(source, ReplayMode::Once, filter).await?).await
    }

    /// Starts a job that replays what a search has found. What is still pending goes now, and not twice.
    pub async fn replay_once(&self, actor: &Actor, source: &Source, filter: EventFilter) -> Result<Job> {
        actor.authorize(Action::ReplayReceived, None)?;
        Ok(self.jobs.start(Plan::Replay(self.plan(source, ReplayMode::Once, filter).await?)).await?)
    }

    async fn count(&self, plan: &Replay) -> Result<DryRun> {
        let read = |page| async move {
            let page = self.received.list(&plan.source, &plan.filter, &page).await?;
            self.copies.taken_by(plan, page).await
        };
        Ok(CountBudget::new(&self.env).count(read).await?.up_to(plan.filter.span().1))
    }

    async fn plan(&self, source: &Source, mode: ReplayMode, filter: EventFilter) -> Result<Replay> {
        let (since, until) = filter.span();
        if until < since {
            return Err(Invalid::new("until", "must not be before `since`").into());
        } else if filter.event_type.as_ref().is_some_and(|text| text.len() > 256) {
            return Err(Invalid::new("type", "is over the limit of 256 bytes")
                .coded("invalid-long")
                .with("most", 256)
                .into());
        } else if filter.subject.is_some() {
            source.require_subjects("subject")?;
        }
        // A range that reached into the future would chase the events that arrive while the job runs.
        let until = Some(self.env.end_of_range(filter.until).await);
        Ok(Replay { mode, source: source.uid.clone(), filter: EventFilter { until, oldest_first: true, ..filter } })
    }

    fn address_of(&self, source: &Source, typed: Option<&str>) -> Result<Option<String>, Invalid> {
        let Some(typed) = typed else { return Ok(None) };
        let targets = all_targets(&source.settings.routes, &self.env.config.app_queue);
        let target = targets.iter().find(|target| target.is_called(typed));
        let rule = || {
            Invalid::new("target", "must be a queue's URL, an ARN or tenant:<name> that the source's routes lead to")
        };
        Ok(Some(target.ok_or_else(rule)?.address()))
    }

    /// How many events [`replay_range`](Self::replay_range) would hand on.
    pub async fn count_range(&self, actor: &Actor, source: &Source, range: ReplayRange) -> Result<DryRun> {
        actor.authorize(Action::ReadReceived, None)?;
        self.count(&self.plan_range(source, range).await?).await
    }

    pub async fn replay_range(&self, actor: &Actor, source: &Source, range: ReplayRange) -> Result<Job> {
        actor.authorize(Action::ReplayReceived, None)?;
        Ok(self.jobs.start(Plan::Replay(self.plan_range(source, range).await?)).await?)
    }

    async fn plan_range(&self, source: &Source, range: ReplayRange) -> Result<Replay> {
        let ReplayRange { since, until, status, event_type, subject, target, .. } = range;
        let subject = subject.as_ref().map(Subject::hash);
        let filter = EventFilter { status, event_type, subject, since: Some(since), until, ..EventFilter::default() };
        let target = self.address_of(source, target.as_deref())?;
        let mode = target.map_or(ReplayMode::AllTargets, |target| ReplayMode::OneTarget { target });
        self.plan(source, mode, filter).await
    }
}
