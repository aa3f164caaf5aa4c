//! Routes about the stack as a whole.

use axum::Json;
use serde::{Deserialize, Serialize};
use ulak_core::{Resource, access::Action, time::DAY};
use ulak_ops::{Finding, FindingCode};
use ulak_store::counts::{Direction, Hours, Tally};
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route},
    problem::Result,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::reply::{JobView, List};

pub(crate) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadStatus, routes!(get_status))
        .described(Action::ReadStatus, routes!(get_sending))
        .described(Action::PauseSending, routes!(put_sending))
        .described(Action::ReadStatus, routes!(list_jobs))
        .described(Action::ReadStatus, routes!(get_job))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Sending {
    /// While it is true, deliveries are held back and use no attempts.
    paused: bool,
}

#[derive(Serialize, ToSchema)]
struct Totals {
    succeeded: u64,
    failed: u64,
}

impl From<Hours> for Totals {
    fn from(hours: Hours) -> Self {
        let mut sum = Tally::default();
        hours.into_values().for_each(|tally| sum += tally);
        Self { succeeded: sum.succeeded, failed: sum.failed }
    }
}

#[derive(Serialize, ToSchema)]
struct Status {
    version: &'static str,
    /// Whether all sending is paused.
    paused: bool,
    /// Whether any finding is a problem or a warning.
    amiss: bool,
    /// All that the console's overview shows, the worst first.
    findings: Vec<Finding>,
    /// Work that is more than five minutes late. It is a lower bound when large.
    overdue: usize,
    /// Hand-offs to the app in the last day. The counts are approximate, because an outage can lose some.
    receiving: Totals,
    /// Delivery attempts in the last day. The counts are approximate, because an outage can lose some.
    sending: Totals,
}

/// Get the health of both directions
#[utoipa::path(get, path = "/v1/status", tag = "Operations", responses((status = 200, description = "The status", body = Status)))]
async fn get_status(Call(app, actor): Call) -> Result<Json<Status>> {
    let since = app.env.now() - DAY;
    let (health, receiving, sending) = futures::try_join!(
        Box::pin(app.health.of_stack(&actor)),
        app.status.counts(&actor, Direction::Receiving, since),
        app.status.counts(&actor, Direction::Sending, since)
    )?;
    Ok(Json(Status {
        version: env!("CARGO_PKG_VERSION"),
        paused: health.find(FindingCode::SendingPaused).is_some(),
        overdue: health.find(FindingCode::Overdue).map_or(0, |finding| finding.amount().found),
        amiss: health.is_amiss(),
        findings: health.findings,
        receiving: receiving.into(),
        sending: sending.into(),
    }))
}

/// See whether sending is paused
#[utoipa::path(get, path = "/v1/sending", tag = "Operations", responses((status = 200, description = "Whether sending is paused", body = Sending)))]
async fn get_sending(Call(app, actor): Call) -> Result<Json<Sending>> {
    Ok(Json(Sending { paused: app.deliveries.is_paused(&actor).await? }))
}

/// Pause or resume sending for all tenants
#[utoipa::path(put, path = "/v1/sending", tag = "Operations", request_body = Sending,
    responses((status = 200, description = "Whether sending is paused", body = Sending)))]
async fn put_sending(Call(app, actor): Call, Body(sending): Body<Sending>) -> Result<Json<Sending>> {
    app.deliveries.set_paused(&actor, sending.paused).await?;
    Ok(Json(sending))
}

/// List the jobs that people have started
#[utoipa::path(get, path = "/v1/jobs", tag = "Operations", responses((status = 200, description = "A page", body = List<JobView>)))]
async fn list_jobs(Call(app, actor): Call, Listing(page, _): Listing) -> Result<Json<List<JobView>>> {
    Ok(List::of(app.status.reports(&actor, &page).await?.map(Into::into)))
}

/// Get a job's progress and outcomes
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "Operations", responses((status = 200, description = "The job", body = JobView)))]
async fn get_job(Call(app, actor): Call, route: Route) -> Result<Json<JobView>> {
    Ok(Json(app.status.report(&actor, &route.id(Resource::Job)?).await?.into()))
}
