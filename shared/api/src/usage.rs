//! Usage by day.

use axum::Json;
use serde::{Deserialize, Serialize};
use ulak_core::{
    access::Action,
    ids::TenantName,
    usage::{Day, Usage},
};
use ulak_ops::Days;
use ulak_store::usage::UsageRow;
use ulak_web::{app::Call, extract::Listing, named::OfSource, problem::Result, routing::Routes};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::reply::List;

pub(crate) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadUsage, routes!(list_usage))
        .described(Action::ReadUsage, routes!(list_source_usage))
}

/// The day and event type that a row of usage counts.
#[derive(Serialize, ToSchema)]
struct Heading {
    day: Day,
    /// Null for events without a type, and for the types past the 500th of the day.
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// Whether the counts are exact and will not change. A day becomes final shortly after it ends.
    #[serde(rename = "final")]
    is_final: bool,
    /// `false` if some of the day's records were not read, so that the counts are lower bounds.
    complete: bool,
}

impl From<UsageRow> for Heading {
    fn from(row: UsageRow) -> Self {
        Self { day: row.day, event_type: row.event_type, is_final: row.is_final, complete: row.is_complete }
    }
}

#[derive(Serialize, ToSchema)]
struct TenantUsage {
    tenant: String,
    #[serde(flatten)]
    #[schema(inline)]
    heading: Heading,
    /// Events that were published that day. Test events are never counted.
    published: u64,
    /// Published events that matched no endpoint.
    unsubscribed: u64,
    /// Deliveries that arrived for the first time that day, whenever their event was published.
    delivered: u64,
    /// Deliveries that failed permanently that day.
    failed: u64,
    /// Attempts that were made that day.
    attempts: u64,
}

impl From<UsageRow> for TenantUsage {
    fn from(row: UsageRow) -> Self {
        let Usage { published, unsubscribed, delivered, failed, attempts, .. } = row.usage;
        Self { tenant: row.owner.clone(), heading: row.into(), published, unsubscribed, delivered, failed, attempts }
    }
}

#[derive(Serialize, ToSchema)]
struct SourceUsage {
    #[serde(flatten)]
    #[schema(inline)]
    heading: Heading,
    /// Events that were stored that day. Duplicates are not among them.
    received: u64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct TenantQuery {
    /// The first day. The default is 29 days before `until`.
    #[param(inline)]
    since: Option<Day>,
    /// The last day. The default is today.
    #[param(inline)]
    until: Option<Day>,
    #[param(value_type = Option<String>)]
    tenant: Option<TenantName>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SourceQuery {
    /// The first day. The default is 29 days before `until`.
    #[param(inline)]
    since: Option<Day>,
    /// The last day. The default is today.
    #[param(inline)]
    until: Option<Day>,
}

/// List what was sent, by UTC day, tenant and type
///
/// The oldest day comes first.
#[utoipa::path(get, path = "/v1/usage", tag = "Usage", params(TenantQuery),
    responses((status = 200, description = "A page", body = List<TenantUsage>)))]
async fn list_usage(
    Call(app, actor): Call,
    Listing(page, TenantQuery { since, until, tenant }): Listing<TenantQuery>,
) -> Result<Json<List<TenantUsage>>> {
    let rows = app.usage.of_tenants(&actor, tenant.as_ref(), Days { since, until }, &page).await?;
    Ok(List::of(rows.map(Into::into)))
}

/// List what a source received, by UTC day and type
///
/// The oldest day comes first.
#[utoipa::path(get, path = "/v1/sources/{name}/usage", tag = "Usage", params(SourceQuery),
    responses((status = 200, description = "A page", body = List<SourceUsage>)))]
async fn list_source_usage(
    Call(app, actor): Call,
    OfSource(source): OfSource,
    Listing(page, SourceQuery { since, until }): Listing<SourceQuery>,
) -> Result<Json<List<SourceUsage>>> {
    let rows = app.usage.of_source(&actor, &source, Days { since, until }, &page).await?;
    Ok(List::of(rows.map(|row| SourceUsage { received: row.usage.received, heading: row.into() })))
}
