//! Events that wait for their `deliver_at`.

use axum::Json;
use serde::Serialize;
use ulak_core::{
    Timestamp,
    access::Action,
    event::Audience,
    ids::{EventId, EventType},
};
use ulak_send::use_cases::ShownEvent;
use ulak_web::{app::Call, extract::Listing, named::OfTenant, problem::Result, routing::Routes};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::reply::List;

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ListScheduled, routes!(list_scheduled_events))
        .described(Action::ListScheduled, routes!(list_tenants_scheduled_events))
}

#[derive(Serialize, ToSchema)]
#[schema(as = ScheduledEvent)]
struct ScheduledView {
    id: EventId,
    /// `*` for a broadcast.
    tenant: String,
    #[serde(rename = "type")]
    event_type: EventType,
    published_at: Timestamp,
    deliver_at: Option<Timestamp>,
}

impl From<(Audience, ShownEvent)> for ScheduledView {
    fn from((audience, event): (Audience, ShownEvent)) -> Self {
        let ShownEvent { id, event_type, published_at, deliver_at, .. } = event;
        Self { id, tenant: audience.to_string(), event_type, published_at, deliver_at }
    }
}

/// List all scheduled events
///
/// Lists the events that are waiting for their `deliver_at`, soonest first.
#[utoipa::path(get, path = "/v1/scheduled-events", tag = "Events",
    responses((status = 200, description = "A page", body = List<ScheduledView>)))]
async fn list_scheduled_events(Call(app, actor): Call, Listing(page, _): Listing) -> Result<Json<List<ScheduledView>>> {
    Ok(List::of(app.events.scheduled(&actor, None, page).await?.map(Into::into)))
}

/// List a tenant's scheduled events
///
/// Lists the events that are waiting for their `deliver_at`, soonest first. Broadcasts appear only in `GET
/// /v1/scheduled-events`.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/scheduled-events", tag = "Events",
    responses((status = 200, description = "A page", body = List<ScheduledView>)))]
async fn list_tenants_scheduled_events(
    Call(app, actor): Call,
    OfTenant(tenant): OfTenant,
    Listing(page, _): Listing,
) -> Result<Json<List<ScheduledView>>> {
    Ok(List::of(app.events.scheduled(&actor, Some(&tenant), page).await?.map(Into::into)))
}
