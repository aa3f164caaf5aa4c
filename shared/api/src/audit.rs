//! The audit, a part at a time.

use axum::{Json, extract::RawQuery};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use ulak_core::{Timestamp, access::Action};
use ulak_ops::{Audit, Bookmark};
use ulak_web::{
    app::Call,
    extract::{Body, parse_query},
    problem::{Problem, Result},
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

const CURSOR_VERSION: &str = "a1";

pub(crate) fn routes() -> Routes {
    Routes::default().described(Action::ReadStatus, routes!(get_audit)).described(Action::Repair, routes!(repair))
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AuditInput {
    /// Skips events that were accepted before this time.
    #[param(inline)]
    since: Option<Timestamp>,
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct AuditPart {
    #[serde(flatten)]
    audit: Audit,
    /// The cursor of the next page. Read every page, and add up the counts.
    #[schema(required)]
    next_cursor: Option<String>,
}

async fn run(Call(app, actor): Call, input: AuditInput, repair: bool) -> Result<Json<AuditPart>> {
    let decode = |cursor: &str| {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor.strip_prefix(CURSOR_VERSION)?).ok()?).ok()
    };
    let from =
        input.cursor.map(|cursor| decode(&cursor).ok_or_else(|| Problem::invalid("cursor", "is not from an audit")));
    let (audit, next) =
        app.status.audit(&actor, input.since.unwrap_or(Timestamp::EPOCH), from.transpose()?, repair).await?;
    let encode = |next: Bookmark| BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(next).to_string());
    Ok(Json(AuditPart { audit, next_cursor: next.map(|next| format!("{CURSOR_VERSION}{}", encode(next))) }))
}

/// Audit accepted events and deliveries
#[utoipa::path(get, path = "/v1/audit", tag = "Operations", params(AuditInput),
    responses((status = 200, description = "One part of the audit", body = AuditPart)))]
async fn get_audit(call: Call, RawQuery(query): RawQuery) -> Result<Json<AuditPart>> {
    run(call, parse_query(query.as_deref().unwrap_or_default(), &[])?, false).await
}

/// Audit, and queue overdue work again
#[utoipa::path(post, path = "/v1/audit/repair", tag = "Operations", request_body = Option<AuditInput>,
    responses((status = 200, description = "One part of the audit, as it was before the repair", body = AuditPart)))]
async fn repair(call: Call, Body(input): Body<AuditInput>) -> Result<Json<AuditPart>> {
    run(call, input, true).await
}
