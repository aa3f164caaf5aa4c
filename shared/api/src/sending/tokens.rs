//! Tokens for a tenant's feed.

use axum::{Json, http::StatusCode};
use serde::Serialize;
use ulak_core::{Resource, Timestamp, access::Action, ids::TokenId};
use ulak_store::Page;
use ulak_web::{
    app::Call,
    extract::{Listing, Route},
    named::{MaybeTenant, OfTenant},
    problem::Result,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::reply::{List, Reply, created};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ListTokens, routes!(list_tokens))
        .described(Action::ManageTokens, routes!(create_token))
        .described(Action::ManageTokens, routes!(delete_token))
}

#[derive(Serialize, ToSchema)]
struct Token {
    id: TokenId,
    created_at: Timestamp,
    /// The token itself. Only the response to the creation has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

/// List a tenant's tokens
#[utoipa::path(get, path = "/v1/tenants/{tenant}/tokens", tag = "Tenants", responses((status = 200, description = "A page", body = List<Token>)))]
async fn list_tokens(
    Call(app, actor): Call,
    MaybeTenant(tenant): MaybeTenant,
    Listing(page, _): Listing,
) -> Result<Json<List<Token>>> {
    let Some(tenant) = tenant else { return Ok(List::empty()) };
    let tokens = app.tokens.list(&actor, &tenant).await?;
    let page = Page::of_all(tokens, &page, |token| (token.created_at, token.id.to_string()));
    Ok(List::of(page.map(|token| Token { id: token.id, created_at: token.created_at, token: None })))
}

/// Create a token that reads a tenant's feed
#[utoipa::path(post, path = "/v1/tenants/{tenant}/tokens", tag = "Tenants", responses((status = 201, description = "The token", body = Token)))]
async fn create_token(Call(app, actor): Call, route: Route) -> Result<Reply<Token>> {
    let tenant = app.tenants.get_or_create(&actor, Action::ManageTokens, &route.name("tenant")?).await?;
    let (token, secret) = app.tokens.issue(&actor, &tenant).await?;
    Ok(created(Token { id: token.id, created_at: token.created_at, token: Some(secret.expose().into()) }))
}

/// Revoke a token
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/tokens/{id}", tag = "Tenants", responses((status = 204, description = "It is revoked")))]
async fn delete_token(Call(app, actor): Call, OfTenant(tenant): OfTenant, route: Route) -> Result<StatusCode> {
    app.tokens.revoke(&actor, &tenant, &route.id(Resource::Token)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
