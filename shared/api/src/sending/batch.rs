//! Publishing a batch of events.

use axum::{Extension, Json, extract::Request};
use serde::Serialize;
use ulak_core::{access::Action, ids::EventId, json};
use ulak_send::use_cases::{BatchInput, EventOutcome};
use ulak_web::{
    app::Call,
    extract,
    problem::{Problem, Result},
    problem_code::ProblemCode,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::idempotency::Unfinished;

pub(super) fn routes() -> Routes {
    Routes::default().described(Action::PublishBatch, routes!(publish_batch))
}

#[derive(Serialize, ToSchema)]
struct BatchResults {
    /// One result for each event, in the order of the request.
    results: Vec<BatchResult>,
}

#[derive(Serialize, ToSchema)]
struct BatchResult {
    /// The HTTP status for this event. 202 means stored and 4xx means refused. After a 5xx, send the event again with
    /// this `id`.
    status: u16,
    /// The event's id, or null if the event was refused and had no valid id.
    #[schema(required)]
    id: Option<EventId>,
    /// The error code, or null if the event is stored.
    #[schema(required)]
    code: Option<ProblemCode>,
    /// A message for people. Its text may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// The invalid field.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl From<EventOutcome> for BatchResult {
    fn from(EventOutcome { id, result }: EventOutcome) -> Self {
        match result.map_err(Problem::from) {
            Ok(()) => Self { status: 202, id, code: None, detail: None, field: None },
            Err(Problem { status, code, detail, field, .. }) => {
                Self { status, id, code: Some(code), detail: Some(detail), field }
            }
        }
    }
}

/// Publish a batch of events
///
/// Each event succeeds or fails by itself, so read every result. A key that is limited to tenants may call it too.
#[utoipa::path(post, path = "/v1/events", tag = "Events", request_body = BatchInput,
    responses((status = 200, description = "What became of each event", body = BatchResults)))]
async fn publish_batch(
    Call(app, actor): Call,
    request: Request,
) -> Result<(Option<Extension<Unfinished>>, Json<BatchResults>)> {
    let batch: BatchInput = json::parse_wrapper(&extract::bytes(request).await?)?;
    let outcomes = app.events.publish_batch(&actor, batch).await?;
    let results: Vec<_> = outcomes.into_iter().map(BatchResult::from).collect();
    let is_unfinished = results.iter().any(|result| result.status >= 500);
    Ok((is_unfinished.then_some(Extension(Unfinished)), Json(BatchResults { results })))
}
