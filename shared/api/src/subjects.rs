//! Finding and erasing by subject. A subject is free text, so it is never part of a path.

use axum::{Json, response::Response};
use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    access::Action,
    ids::{RowId, SourceName},
    subject::Subject,
};
use ulak_ops::{About, ErasureInput, ErasurePreview};
use ulak_send::use_cases::ShownRow;
use ulak_web::{
    app::Call,
    extract::{Body, Listing},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::reply::{JobView, List, counted, started};

pub(crate) fn routes() -> Routes {
    Routes::default()
        .described(Action::FindSubject, routes!(find_subject))
        .described(Action::EraseSubject, routes!(erase_subject))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Search {
    /// A subject or a tag. `tag` is another name for this parameter.
    #[serde(alias = "tag")]
    #[param(value_type = String)]
    subject: Subject,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Received,
    Sent,
}

#[derive(Serialize, ToSchema)]
#[schema(as = SubjectEvent)]
struct EventView {
    direction: Direction,
    /// The event's id, as used in the paths under its source or tenant.
    id: String,
    source: Option<SourceName>,
    /// `*` for the original of a broadcast.
    tenant: Option<String>,
    #[serde(rename = "type")]
    event_type: Option<String>,
    at: Timestamp,
    /// Whether its payload is gone.
    erased: bool,
}

impl From<About> for EventView {
    fn from(about: About) -> Self {
        match about {
            About::Received(event) => Self {
                direction: Direction::Received,
                id: event.id.to_string(),
                erased: event.is_erased(),
                source: Some(event.source),
                tenant: None,
                event_type: event.event_type,
                at: event.received_at,
            },
            About::Sent(event, audience) => Self {
                direction: Direction::Sent,
                id: event.id.to_string(),
                erased: event.is_erased,
                source: None,
                tenant: Some(audience.to_string()),
                event_type: Some(event.event_type.to_string()),
                at: event.published_at,
            },
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = SubjectRow)]
struct RowView {
    /// The row's id, as used in `/v1/set-aside/{id}`.
    id: RowId,
    tenant: String,
    event_id: String,
    at: Timestamp,
}

impl From<ShownRow> for RowView {
    fn from(row: ShownRow) -> Self {
        Self { id: row.id.clone(), tenant: row.tenant.clone(), event_id: row.event_id.clone(), at: row.at }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = SubjectSearch)]
struct SearchView {
    #[serde(flatten)]
    #[schema(inline)]
    events: List<EventView>,
    /// The newest 100 rows set aside that have the subject. Only the first page has them.
    set_aside: Vec<RowView>,
    /// The sources that were not searched, because they have no `subject` setting.
    sources_without_subject: Vec<SourceName>,
}

/// List a subject's events in both directions
#[utoipa::path(get, path = "/v1/subjects", tag = "Subjects", params(Search),
    responses((status = 200, description = "A page", body = SearchView)))]
async fn find_subject(Call(app, actor): Call, Listing(page, search): Listing<Search>) -> Result<Json<SearchView>> {
    let (events, indexing) = app.subjects.find(&actor, &search.subject, &page).await?;
    let beside = app.subjects.find_beside(&actor, &search.subject, &page).await?;
    Ok(Json(SearchView {
        events: List::so_far(events.map(Into::into), indexing).0,
        set_aside: beside.rows.into_iter().map(Into::into).collect(),
        sources_without_subject: beside.sources_without_subject,
    }))
}

/// Erase a subject, and the payloads of all its events
///
/// Ulak keeps the events' ids, so it still recognises duplicates. Pending deliveries and hand-offs are stopped.
#[utoipa::path(post, path = "/v1/erasures", tag = "Subjects", request_body = ErasureInput, responses(
    (status = 200, description = "The count of a dry run", body = ErasurePreview),
    (status = 202, description = "The job has started", body = JobView)))]
async fn erase_subject(Call(app, actor): Call, Body(input): Body<ErasureInput>) -> Result<Response> {
    if input.dry_run {
        return Ok(counted(app.subjects.preview_erasure(&actor, &input).await?));
    }
    Ok(started(app.subjects.erase(&actor, &input).await?))
}
