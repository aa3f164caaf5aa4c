//! Sources, their secrets and their refusals.

use axum::{Json, extract::RawQuery, http::StatusCode};
use serde::Serialize;
use ulak_core::{
    Timestamp,
    access::{Action, Actor},
    ids::SourceName,
    sender::Jwt,
};
use ulak_receive::{
    MAX_BODY_BYTES,
    use_cases::{Description, OrderSchema, Preview, RouteSpec, SourceInput, SourceRotation},
};
use ulak_signatures::{Order, Scheme};
use ulak_store::{
    Page,
    inbound::{Gap, Progress, Provider, Reconcile, Rejection, Source},
};
use ulak_web::{
    app::{App, Call},
    extract::{self, Body, Listing},
    named::OfSource,
    problem::Result,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    preview::Depth,
    reply::{JobView, List, Reply, accepted, created},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadSource, routes!(list_sources))
        .described(Action::CreateSource, routes!(create_source))
        .described(Action::ReadSource, routes!(get_source))
        .described(Action::ChangeSource, routes!(patch_source))
        .described(Action::DeleteSource, routes!(delete_source))
        .described(Action::RotateSourceSecret, routes!(rotate_source_secret))
        .described(Action::Compare, routes!(preview_source))
        .described(Action::ReadSource, routes!(list_rejections))
        .described(Action::RecheckRefused, routes!(recheck_rejections))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Source)]
struct SourceView {
    name: SourceName,
    /// Give this to the provider.
    url: String,
    provider: Option<String>,
    #[schema(value_type = Option<Object>)]
    scheme: Option<Box<Scheme>>,
    secret_arn: Option<String>,
    secret_key: Option<String>,
    /// The name or ARN under which Secrets Manager holds its secret.
    secret_id: String,
    header_name: Option<String>,
    jwt: Option<Jwt>,
    topic_arns: Vec<String>,
    mask: Vec<String>,
    order: Option<OrderSchema>,
    subject: Option<String>,
    routes: Vec<RouteSpec>,
    keep_query: Vec<String>,
    keep_refused: u32,
    expect_every_seconds: Option<u32>,
    allowed_ips: Vec<String>,
    rate_limit: Option<u32>,
    max_body_bytes: usize,
    /// How far a signed timestamp may be from Ulak's clock, or null for the provider's default.
    tolerance_seconds: Option<u32>,
    public_url: Option<String>,
    reconcile: Option<ReconcileView>,
    closed: bool,
    /// The tool that created the source: `apply`, `stack/<stack>/<logical id>` for a template's resource, or
    /// `removed/<stack>/<logical id>` after that resource was removed. Otherwise null.
    made_by: Option<String>,
    created_at: Timestamp,
    /// When the newest stored event arrived, or null if there is none.
    last_received_at: Option<Timestamp>,
    /// In the response to a change: settings that are valid but probably a mistake, each as `field: text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Reconcile)]
struct ReconcileView {
    url: String,
    since: Timestamp,
    types: Vec<String>,
    last_run_at: Option<Timestamp>,
    /// What went wrong in the last run.
    last_error: Option<String>,
    /// Everything that the provider had listed by this time has been compared.
    read_until: Option<Timestamp>,
    last_gap: Option<Gap>,
    /// How many missing events have been brought in.
    recovered: u64,
}

async fn view(app: &App, actor: &Actor, source: &Source) -> Result<SourceView> {
    let Description { url, public_url, secret_id } = app.sources.describe(actor, source).await?;
    let progress = app.sources.progress(actor, source).await?;
    let settings = source.settings.clone();
    let reconcile = settings.reconcile.zip(progress).map(|(Reconcile { url, since, types, .. }, progress)| {
        let Progress { ran_at: last_run_at, error: last_error, read_until, last_gap, recovered, .. } = progress;
        ReconcileView { url, since, types, last_run_at, last_error, read_until, last_gap, recovered }
    });
    let (provider, scheme) = match source.provider.clone() {
        Provider::Preset(name) => (Some(name), None),
        Provider::Own(scheme) => (None, Some(scheme)),
    };
    Ok(SourceView {
        name: source.name.clone(),
        url,
        provider,
        scheme,
        secret_arn: settings.secret_arn,
        secret_key: settings.secret_key,
        secret_id,
        header_name: settings.header_name,
        jwt: settings.jwt,
        topic_arns: settings.topic_arns,
        mask: settings.mask,
        order: settings.order.map(|Order { subject, sequence }| OrderSchema { subject, sequence }),
        subject: settings.subject,
        routes: settings.routes.into_iter().map(Into::into).collect(),
        keep_query: settings.keep_query,
        keep_refused: source.settings.refused_a_day(),
        expect_every_seconds: settings.expect_every_seconds,
        allowed_ips: settings.allowed_ips.iter().map(ToString::to_string).collect(),
        rate_limit: settings.rate_limit,
        max_body_bytes: settings.max_body_bytes.unwrap_or(MAX_BODY_BYTES),
        tolerance_seconds: settings.tolerance_seconds,
        public_url,
        reconcile,
        closed: settings.closed,
        made_by: source.made_by.as_ref().map(ToString::to_string),
        created_at: source.created_at,
        last_received_at: app.sources.last_received_at(actor, source).await?,
        warnings: None,
    })
}

async fn view_with_warnings(app: &App, actor: &Actor, source: &Source) -> Result<SourceView> {
    let warnings = Some(app.sources.warnings(actor, source).await?.iter().map(ToString::to_string).collect());
    Ok(SourceView { warnings, ..view(app, actor, source).await? })
}

/// List the sources
#[utoipa::path(get, path = "/v1/sources", tag = "Sources", responses((status = 200, description = "A page", body = List<SourceView>)))]
async fn list_sources(Call(app, actor): Call, Listing(page, _): Listing) -> Result<Json<List<SourceView>>> {
    let Page { items, next } =
        Page::of_all(app.sources.list(&actor).await?, &page, |source| (source.created_at, source.uid.to_string()));
    let views: Vec<_> = items.iter().map(|source| view(&app, &actor, source)).collect();
    Ok(List::of(Page { items: futures::future::try_join_all(views).await?, next }))
}

/// Add a source
#[utoipa::path(post, path = "/v1/sources", tag = "Sources", request_body = SourceInput,
    responses((status = 201, description = "The source, with its URL", body = SourceView)))]
async fn create_source(Call(app, actor): Call, Body(input): Body<SourceInput>) -> Result<Reply<SourceView>> {
    view_with_warnings(&app, &actor, &app.sources.create(&actor, input).await?).await.map(created)
}

/// Get a source
#[utoipa::path(get, path = "/v1/sources/{name}", tag = "Sources", responses((status = 200, description = "The source", body = SourceView)))]
async fn get_source(Call(app, actor): Call, OfSource(source): OfSource) -> Result<Json<SourceView>> {
    view(&app, &actor, &source).await.map(Json)
}

/// Change a source
#[utoipa::path(patch, path = "/v1/sources/{name}", tag = "Sources", request_body = SourceInput,
    responses((status = 200, description = "The source", body = SourceView)))]
async fn patch_source(
    Call(app, actor): Call,
    OfSource(source): OfSource,
    Body(input): Body<SourceInput>,
) -> Result<Json<SourceView>> {
    view_with_warnings(&app, &actor, &app.sources.update(&actor, &source, input).await?).await.map(Json)
}

/// Delete a source
///
/// Its events and their bodies are erased, pending ones included.
#[utoipa::path(delete, path = "/v1/sources/{name}", tag = "Sources", responses((status = 204, description = "Deleted")))]
async fn delete_source(Call(app, actor): Call, OfSource(source): OfSource) -> Result<StatusCode> {
    app.sources.delete(&actor, &source).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Set or rotate a source's secret
#[utoipa::path(post, path = "/v1/sources/{name}/secret/rotate", tag = "Sources", request_body = SourceRotation,
    responses((status = 200, description = "The source", body = SourceView)))]
async fn rotate_source_secret(
    Call(app, actor): Call,
    OfSource(source): OfSource,
    Body(rotation): Body<SourceRotation>,
) -> Result<Json<SourceView>> {
    view_with_warnings(&app, &actor, &app.sources.rotate(&actor, &source, rotation).await?).await.map(Json)
}

#[derive(Serialize, ToSchema)]
#[schema(as = SourcePreview)]
struct PreviewView {
    /// The URL of a new source is only an example, unless `token` was given.
    source: SourceView,
    /// Those of `secret`, `token` and `reconcile.credential` that would change.
    changed_secrets: Vec<&'static str>,
}

/// Check a new or changed source without storing it
///
/// Validates the body as a new source, or as an update if the source exists.
#[utoipa::path(post, path = "/v1/sources/{name}/preview", tag = "Sources", params(Depth), request_body = SourceInput,
    responses((status = 200, description = "The source as it would be", body = PreviewView)))]
async fn preview_source(
    Call(app, actor): Call,
    route: extract::Route,
    RawQuery(query): RawQuery,
    Body(input): Body<SourceInput>,
) -> Result<Json<PreviewView>> {
    let Depth { without_secrets } = extract::parse_query(&query.unwrap_or_default(), &[])?;
    let name = route.name("name")?;
    let Preview { source, changed_secrets } = match without_secrets {
        true => app.sources.compare(&actor, name, input).await?,
        false => app.sources.preview(&actor, name, input).await?,
    };
    Ok(Json(PreviewView { source: view_with_warnings(&app, &actor, &source).await?, changed_secrets }))
}

/// List a sample of the last week's refused requests
#[utoipa::path(get, path = "/v1/sources/{name}/rejections", tag = "Sources",
    responses((status = 200, description = "A page", body = List<Rejection>)))]
async fn list_rejections(
    Call(app, actor): Call,
    OfSource(source): OfSource,
    Listing(page, _): Listing,
) -> Result<Json<List<Rejection>>> {
    Ok(List::of(app.sources.rejections(&actor, &source, &page).await?))
}

/// Verify the kept refused requests again
///
/// Ulak verifies each request with the current settings and its original arrival time. Those that pass become events.
#[utoipa::path(post, path = "/v1/sources/{name}/rejections/recheck", tag = "Sources",
    responses((status = 202, description = "The job has started", body = JobView)))]
async fn recheck_rejections(Call(app, actor): Call, OfSource(source): OfSource) -> Result<Reply<JobView>> {
    Ok(accepted(app.sources.recheck(&actor, &source).await?.into()))
}
