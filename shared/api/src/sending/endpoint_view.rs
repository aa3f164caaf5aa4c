//! An endpoint as the API shows it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use ulak_core::{
    Timestamp,
    credentials::{Auth, Tls},
    echo::MASK,
    endpoint::{Endpoint, EndpointStatus},
    ids::{Channel, EndpointId, EndpointName, TypePattern},
    signing::KeyType,
    tenant::{Profile, Tenant},
};
use ulak_send::use_cases::{DestinationInput, ShownEndpoint};
use ulak_web::app::App;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Endpoint)]
pub(super) struct EndpointView {
    id: EndpointId,
    uid: Option<EndpointName>,
    /// `null` if it has a `destination`. A `viewer` sees only its origin, as `https://host/…`.
    url: Option<String>,
    destination: Option<DestinationInput>,
    description: Option<String>,
    metadata: BTreeMap<String, String>,
    status: EndpointStatus,
    /// When the pause ends automatically.
    paused_until: Option<Timestamp>,
    /// Why Ulak suspended it.
    status_reason: Option<String>,
    event_types: Vec<TypePattern>,
    channels: Vec<Channel>,
    #[schema(value_type = Option<Object>)]
    filter: Option<Box<RawValue>>,
    /// Masked for all but an `admin`.
    transform: Option<String>,
    /// The values are masked.
    variables: BTreeMap<String, String>,
    #[serde(flatten)]
    profile: Profile,
    /// The names of the inherited settings. Their fields show the inherited values.
    inherited: Vec<&'static str>,
    key_type: KeyType,
    /// The values are masked.
    headers: BTreeMap<String, String>,
    auth: Option<AuthView>,
    tls: Option<TlsView>,
    max_concurrency: u32,
    rate_limit: Option<u32>,
    broadcasts: bool,
    ordered: bool,
    email: Option<String>,
    /// The tool that created the endpoint: `apply`, or `stack/<stack>/<logical id>` for a template's resource.
    /// Otherwise null.
    made_by: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// The signing secret. Only the response to the creation has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) secret: Option<String>,
    /// The Ed25519 public key. Only the response to the creation has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) public_key: Option<String>,
    /// Present while the circuit breaker is open. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next_probe_at: Option<Timestamp>,
    /// Settings that are valid but probably a mistake. Only the response to a change has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
}

/// Credentials are masked.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[schema(as = Auth)]
enum AuthView {
    Basic {
        username: &'static str,
        password: &'static str,
    },
    Oauth2 {
        token_url: String,
        client_id: String,
        client_secret: &'static str,
        scope: Option<String>,
        params: BTreeMap<String, String>,
    },
}

/// The endpoint's TLS settings, with their values masked.
#[derive(Serialize, ToSchema)]
#[schema(as = Tls)]
struct TlsView {
    client_certificate: Option<&'static str>,
    client_key: Option<&'static str>,
    ca: Option<&'static str>,
}

impl AuthView {
    fn of(endpoint: &ShownEndpoint) -> Option<Self> {
        Some(match endpoint.auth.clone()? {
            Auth::Basic { .. } => Self::Basic { username: MASK, password: MASK },
            Auth::Oauth2 { client_id, scope, params, .. } => {
                Self::Oauth2 { token_url: endpoint.token_url.clone()?, client_id, client_secret: MASK, scope, params }
            }
        })
    }
}

impl From<Tls> for TlsView {
    fn from(tls: Tls) -> Self {
        let [client_certificate, client_key, ca] =
            [tls.client_certificate, tls.client_key, tls.ca].map(|it| it.map(|_| MASK));
        Self { client_certificate, client_key, ca }
    }
}

impl EndpointView {
    pub(super) fn of(app: &App, tenant: &Tenant, shown: ShownEndpoint) -> Self {
        let endpoint = Endpoint::clone(&shown);
        let destination = endpoint.destination().map(|(arn, role)| DestinationInput { arn, role_arn: role.clone() });
        Self {
            profile: tenant.profile(Some(&endpoint), &app.env.config.defaults),
            inherited: endpoint.settings.inherited(),
            key_type: tenant.key_type(Some(&endpoint)),
            paused_until: endpoint.pause().and_then(|pause| pause.until),
            id: endpoint.id,
            uid: endpoint.uid,
            url: destination.is_none().then(|| shown.url.clone()),
            destination,
            description: endpoint.description,
            metadata: endpoint.metadata,
            status: endpoint.status,
            status_reason: endpoint.status_reason,
            event_types: endpoint.event_types,
            channels: endpoint.channels,
            filter: endpoint.filter.map(|filter| filter.to_json()),
            transform: endpoint.transform,
            variables: endpoint.variables.keys().map(|name| (name.clone(), MASK.into())).collect(),
            headers: endpoint.header_names.into_iter().map(|name| (name, MASK.into())).collect(),
            auth: AuthView::of(&shown),
            tls: endpoint.tls.map(Into::into),
            max_concurrency: endpoint.max_concurrency,
            rate_limit: endpoint.rate_limit,
            broadcasts: endpoint.broadcasts,
            ordered: endpoint.ordered,
            email: endpoint.email,
            made_by: endpoint.made_by.as_ref().map(ToString::to_string),
            created_at: endpoint.created_at,
            updated_at: endpoint.updated_at,
            secret: None,
            public_key: None,
            next_probe_at: None,
            warnings: None,
        }
    }

    pub(super) async fn with_warnings(app: &App, tenant: &Tenant, endpoint: ShownEndpoint) -> Self {
        let warnings = app.endpoints.warnings(tenant, &endpoint).await;
        Self { warnings: Some(warnings.iter().map(ToString::to_string).collect()), ..Self::of(app, tenant, endpoint) }
    }
}
