//! Received events: what arrived, replaying it and erasing it.

use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    access::{Action, Exposure},
    ids::{InboundId, SourceName},
    received::{EventFilter, HandOff, Reason, Status, TargetState},
    selection::DryRun,
    subject::Subject,
};
use ulak_receive::use_cases::{Contents, ReplayRange};
use ulak_store::inbound::Received;
use ulak_web::{
    app::Call,
    download::download,
    extract::{Body, Listing},
    named::{OfReceived, OfSource},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::reply::{JobView, List, Reply, accepted, counted, started};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadReceived, routes!(list_received_events))
        .described(Action::ReadReceived, routes!(get_received_event))
        .described(Action::RevealReceived, routes!(get_received_body))
        .described(Action::EraseReceived, routes!(erase_received_body))
        .described(Action::ReplayReceived, routes!(replay_received_event))
        .described(Action::ReplayReceived, routes!(replay_received_range))
}

#[derive(Serialize, ToSchema)]
#[schema(as = ReceivedEvent)]
struct ReceivedView {
    id: InboundId,
    source: SourceName,
    /// The provider's id.
    event_id: String,
    #[serde(rename = "type")]
    event_type: Option<String>,
    status: Status,
    reason: Option<Reason>,
    /// What went wrong in the last attempt.
    error: Option<String>,
    attempt_count: u32,
    next_attempt_at: Option<Timestamp>,
    /// How many replays have been asked for.
    replay: u32,
    received_at: Timestamp,
    finished_at: Option<Timestamp>,
    /// Whether the reconciler fetched the event because its webhook never arrived.
    reconciled: bool,
    /// When a recheck found it genuine, if it was refused at first.
    rechecked_at: Option<Timestamp>,
    content_type: Option<String>,
    body_bytes: usize,
    erased: bool,
    /// The event's status for each target. It is empty until an attempt has reached a target.
    targets: Vec<TargetState>,
    /// The first and the 20 most recent, oldest first. The last is the current one.
    hand_offs: Vec<HandOff>,
}

impl From<Received> for ReceivedView {
    fn from(event: Received) -> Self {
        Self {
            next_attempt_at: event.next_attempt_at(),
            erased: event.is_erased(),
            hand_offs: event.hand_offs(),
            targets: event.targets(),
            id: event.id,
            source: event.source,
            event_id: event.event_id,
            event_type: event.event_type,
            status: event.status,
            reason: event.reason,
            error: event.error,
            attempt_count: event.attempts,
            replay: event.replays,
            received_at: event.received_at,
            finished_at: event.finished_at,
            reconciled: event.reconciled,
            rechecked_at: event.rechecked_at,
            content_type: event.content_type,
            body_bytes: event.body_bytes,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = ReceivedEventDetail)]
struct DetailView {
    #[serde(flatten)]
    event: ReceivedView,
    #[serde(flatten)]
    contents: Contents,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    NewestFirst,
    OldestFirst,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    status: Option<Status>,
    /// The provider's id.
    event_id: Option<String>,
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// What the source's `subject` or `order` finds in a body.
    #[param(value_type = Option<String>)]
    subject: Option<Subject>,
    /// Received at or after.
    since: Option<Timestamp>,
    /// Received at or before.
    until: Option<Timestamp>,
    #[param(inline)]
    order: Option<Direction>,
}

/// List a source's events
///
/// To follow new events, ask with `order=oldest_first` and a `since` a few seconds back, and skip the ids already seen.
#[utoipa::path(get, path = "/v1/sources/{name}/events", tag = "Received events", params(Filter),
    responses((status = 200, description = "A page", body = List<ReceivedView>)))]
async fn list_received_events(
    Call(app, actor): Call,
    OfSource(source): OfSource,
    Listing(page, filter): Listing<Filter>,
) -> Result<Json<List<ReceivedView>>> {
    let Filter { status, event_id, event_type, subject, since, until, order } = filter;
    let oldest_first = order == Some(Direction::OldestFirst);
    let indexing = subject.is_some() && app.subjects.is_indexing_source(&actor, &source).await?;
    let subject = subject.as_ref().map(Subject::hash);
    let filter = EventFilter { status, event_id, event_type, subject, since, until, oldest_first };
    Ok(List::so_far(app.received.list(&actor, &source, &filter, &page).await?.map(Into::into), indexing))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Showing {
    /// Gives the headers as they were stored.
    unmasked: Option<bool>,
}

/// Get an event, with its masked headers and body
#[utoipa::path(get, path = "/v1/sources/{name}/events/{id}", tag = "Received events", params(Showing),
    responses((status = 200, description = "The event", body = DetailView)))]
async fn get_received_event(
    Call(app, actor): Call,
    OfReceived(source, event): OfReceived,
    Listing(_page, showing): Listing<Showing>,
) -> Result<Json<DetailView>> {
    let exposure = if showing.unmasked == Some(true) { Exposure::Whole } else { Exposure::Masked };
    let contents = app.received.contents(&actor, &source, &event, exposure).await?;
    Ok(Json(DetailView { event: event.into(), contents }))
}

/// Get an event's raw bytes
#[utoipa::path(get, path = "/v1/sources/{name}/events/{id}/body", tag = "Received events",
    responses((status = 200, description = "The body as it arrived, inflated if it was gzip", content_type = "application/octet-stream")))]
async fn get_received_body(Call(app, actor): Call, OfReceived(_source, event): OfReceived) -> Result<Response> {
    Ok(download(&event.id, app.received.body(&actor, &event).await?))
}

/// Erase an event's body and headers
///
/// The id stays, so a duplicate is still known. A pending event fails. A job erases the copies that routes gave to tenants.
#[utoipa::path(delete, path = "/v1/sources/{name}/events/{id}/body", tag = "Received events",
    responses((status = 204, description = "It is erased")))]
async fn erase_received_body(Call(app, actor): Call, OfReceived(source, event): OfReceived) -> Result<StatusCode> {
    app.received.erase(&actor, &source, &event).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReplayInput {
    /// One of the source's targets, as `targets` names it.
    target: Option<String>,
}

/// Hand an event on again
///
/// Without `target`, the event goes to all its targets. A `failed` event skips the targets that already have it.
#[utoipa::path(post, path = "/v1/sources/{name}/events/{id}/replay", tag = "Received events", request_body = Option<ReplayInput>,
    responses((status = 202, description = "It is on its way", body = ReceivedView)))]
async fn replay_received_event(
    Call(app, actor): Call,
    OfReceived(source, event): OfReceived,
    Body(input): Body<ReplayInput>,
) -> Result<Reply<ReceivedView>> {
    Ok(accepted(app.received.replay(&actor, &source, &event, input.target.as_deref()).await?.into()))
}

/// Hand a range of events on again
#[utoipa::path(post, path = "/v1/sources/{name}/replay", tag = "Received events", request_body = ReplayRange, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn replay_received_range(
    Call(app, actor): Call,
    OfSource(source): OfSource,
    Body(range): Body<ReplayRange>,
) -> Result<Response> {
    if range.dry_run {
        return Ok(counted(app.received.count_range(&actor, &source, range).await?));
    }
    Ok(started(app.received.replay_range(&actor, &source, range).await?))
}
