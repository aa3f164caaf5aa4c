//! The catalogue of event types.

use axum::{Json, extract::RawQuery, http::StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulak_core::{
    Timestamp,
    access::Action,
    event::check_version,
    ids::{EventType, TenantName},
};
use ulak_send::use_cases::EventTypeInput;
use ulak_store::{
    Page,
    outbound::{EventTypeVersion, TypeNotes},
};
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route, parse_query},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::reply::List;

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadEventTypes, routes!(list_event_types))
        .described(Action::ReadEventTypes, routes!(get_event_type))
        .described(Action::ChangeEventType, routes!(put_event_type))
        .described(Action::ChangeEventType, routes!(delete_event_type))
}

#[derive(Serialize, ToSchema)]
#[schema(as = EventTypeVersion)]
struct EventTypeView {
    #[serde(rename = "type")]
    event_type: EventType,
    version: u32,
    description: Option<String>,
    thin: bool,
    hidden: bool,
    deprecated: bool,
    /// Present if the version was archived through Svix's API.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    archived: bool,
    created_at: Timestamp,
    /// The tool that created the version: `apply`, or `stack/<stack>/<logical id>` for a template's resource.
    /// Otherwise null.
    made_by: Option<String>,
    /// The JSON Schema of `data`. Lists omit this field and `example`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    schema: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    example: Option<Box<RawValue>>,
}

impl From<EventTypeVersion> for EventTypeView {
    fn from(
        EventTypeVersion { event_type, version, description, schema, example, thin, created_at, notes, made_by }: EventTypeVersion,
    ) -> Self {
        let [schema, example] = [schema, example].map(|json| RawValue::from_string(json?).ok());
        let TypeNotes { hidden, deprecated, archived, .. } = notes;
        let made_by = made_by.as_ref().map(ToString::to_string);
        Self {
            event_type,
            version,
            description,
            thin,
            hidden,
            deprecated,
            archived,
            created_at,
            made_by,
            schema,
            example,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Whose {
    /// `~ulak` gives the types of Ulak's own events. All other tenants share one catalogue.
    #[param(value_type = Option<String>)]
    tenant: Option<TenantName>,
}

fn named(route: &Route) -> Result<(EventType, u32)> {
    Ok((route.name("type")?, check_version(route.name("version")?)?))
}

/// List event types
#[utoipa::path(get, path = "/v1/event-types", tag = "Event types", params(Whose),
    responses((status = 200, description = "A page", body = List<EventTypeView>)))]
async fn list_event_types(
    Call(app, actor): Call,
    Listing(page, Whose { tenant }): Listing<Whose>,
) -> Result<Json<List<EventTypeView>>> {
    let place = |entry: &EventTypeVersion| (entry.created_at, format!("{}#{}", entry.event_type, entry.version));
    let page = Page::of_all(app.event_types.list(&actor, tenant.as_ref()).await?, &page, place);
    Ok(List::of(page.map(|entry| EventTypeVersion { schema: None, example: None, ..entry }.into())))
}

/// Get a version of an event type
#[utoipa::path(get, path = "/v1/event-types/{type}/{version}", tag = "Event types", params(Whose),
    responses((status = 200, description = "The version", body = EventTypeView)))]
async fn get_event_type(
    Call(app, actor): Call,
    route: Route,
    RawQuery(query): RawQuery,
) -> Result<Json<EventTypeView>> {
    let (event_type, version) = named(&route)?;
    let Whose { tenant } = parse_query(&query.unwrap_or_default(), &[])?;
    Ok(Json(app.event_types.get(&actor, tenant.as_ref(), &event_type, version).await?.into()))
}

/// Register or replace a version of an event type
#[utoipa::path(put, path = "/v1/event-types/{type}/{version}", tag = "Event types", request_body = EventTypeInput,
    responses((status = 200, description = "The version", body = EventTypeView)))]
async fn put_event_type(
    Call(app, actor): Call,
    route: Route,
    Body(input): Body<EventTypeInput>,
) -> Result<Json<EventTypeView>> {
    let (event_type, version) = named(&route)?;
    Ok(Json(app.event_types.save(&actor, event_type, version, input).await?.into()))
}

/// Remove a version of an event type
#[utoipa::path(delete, path = "/v1/event-types/{type}/{version}", tag = "Event types", responses((status = 204, description = "Deleted")))]
async fn delete_event_type(Call(app, actor): Call, route: Route) -> Result<StatusCode> {
    let (event_type, version) = named(&route)?;
    app.event_types.delete(&actor, &event_type, version).await?;
    Ok(StatusCode::NO_CONTENT)
}
