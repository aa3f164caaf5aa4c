//! The operations of Svix's API that Ulak serves, each with its route and the action that it stands for.

use futures::future::BoxFuture;
use http::{Method, StatusCode};
use ulak_core::access::Action;

use crate::{
    Error, Reply, Result, applications, attempts, call::Call, deliveries, endpoint_parts, endpoints, event_types,
    messages, portal, tasks,
};

pub const PREFIX: &str = "/api/v1";

/// The routes that need no key.
pub const HEALTH_ROUTES: [&str; 2] = ["/health", "/health/ping"];

#[derive(Clone)]
pub struct Operation {
    pub method: Method,
    /// What follows [`PREFIX`].
    pub route: &'static str,
    pub action: Action,
    handler: for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<Reply>>,
}

impl Operation {
    pub async fn answer(&self, call: &Call<'_>) -> Reply {
        (self.handler)(call).await.unwrap_or_else(Reply::from)
    }
}

/// A handler's arguments are the route's parameters of those names.
macro_rules! operations {
    ($($method:ident $route:literal, $action:ident => $($handler:ident)::+($($parameter:ident),*);)*) => {
        pub fn operations() -> Vec<Operation> {
            vec![$(Operation {
                method: Method::$method,
                route: $route,
                action: Action::$action,
                handler: |call| Box::pin($($handler)::+(call, $(call.parameter(stringify!($parameter))),*)),
            }),*]
        }
    };
}

operations! {
    GET "/app", ListTenants => applications::list();
    POST "/app", SaveApplication => applications::create();
    GET "/app/{tenant}", ReadTenant => applications::get(tenant);
    PUT "/app/{tenant}", SaveApplication => applications::put(tenant);
    PATCH "/app/{tenant}", SaveApplication => applications::patch(tenant);
    DELETE "/app/{tenant}", EraseTenant => applications::delete(tenant);

    GET "/app/{tenant}/attempt/endpoint/{id}", ReadDelivery => attempts::of_endpoint(tenant, id);
    GET "/app/{tenant}/attempt/msg/{id}", ReadDelivery => attempts::of_message(tenant, id);

    GET "/app/{tenant}/endpoint", ReadEndpoint => endpoints::list(tenant);
    POST "/app/{tenant}/endpoint", CreateEndpoint => endpoints::create(tenant);
    GET "/app/{tenant}/endpoint/{id}", ReadEndpoint => endpoints::get(tenant, id);
    PUT "/app/{tenant}/endpoint/{id}", ConfigureEndpoint => endpoints::put(tenant, id);
    PATCH "/app/{tenant}/endpoint/{id}", ChangeEndpoint => endpoints::patch(tenant, id);
    DELETE "/app/{tenant}/endpoint/{id}", DeleteEndpoint => endpoints::delete(tenant, id);
    GET "/app/{tenant}/endpoint/{id}/secret", RevealSecret => endpoint_parts::secret(tenant, id);
    POST "/app/{tenant}/endpoint/{id}/secret/rotate", RotateSecret => endpoint_parts::rotate(tenant, id);
    GET "/app/{tenant}/endpoint/{id}/headers", RevealSecret => endpoint_parts::headers(tenant, id);
    PUT "/app/{tenant}/endpoint/{id}/headers", ConfigureEndpoint => endpoint_parts::put_headers(tenant, id);
    PATCH "/app/{tenant}/endpoint/{id}/headers", ConfigureEndpoint => endpoint_parts::patch_headers(tenant, id);
    GET "/app/{tenant}/endpoint/{id}/transformation", Script => endpoint_parts::transformation(tenant, id);
    PATCH "/app/{tenant}/endpoint/{id}/transformation", ConfigureEndpoint => endpoint_parts::patch_transformation(tenant, id);
    GET "/app/{tenant}/endpoint/{id}/msg", ReadDelivery => deliveries::of_endpoint(tenant, id);
    GET "/app/{tenant}/endpoint/{id}/stats", ReadDelivery => deliveries::stats(tenant, id);
    POST "/app/{tenant}/endpoint/{id}/recover", Recover => tasks::recover(tenant, id);
    POST "/app/{tenant}/endpoint/{id}/replay-missing", Backfill => tasks::replay_missing(tenant, id);
    POST "/app/{tenant}/endpoint/{id}/bulk-replay", Backfill => tasks::bulk_replay(tenant, id);
    POST "/app/{tenant}/endpoint/{id}/cancel-msgs", Cancel => tasks::cancel(tenant, id);
    POST "/app/{tenant}/endpoint/{id}/send-example", SendTest => messages::send_example(tenant, id);

    GET "/app/{tenant}/msg", ReadEvent => messages::list(tenant);
    POST "/app/{tenant}/msg", Publish => messages::create(tenant);
    GET "/app/{tenant}/msg/{id}", ReadEvent => messages::get(tenant, id);
    DELETE "/app/{tenant}/msg/{id}/content", EraseEvent => messages::erase(tenant, id);
    GET "/app/{tenant}/msg/{id}/endpoint", ReadDelivery => deliveries::of_message(tenant, id);
    POST "/app/{tenant}/msg/{id}/endpoint/{endpoint}/resend", Resend => deliveries::resend(tenant, id, endpoint);
    GET "/app/{tenant}/msg/{id}/attempt/{attempt}", ReadDelivery => attempts::get(tenant, id, attempt);
    DELETE "/app/{tenant}/msg/{id}/attempt/{attempt}/content", EraseEvent => attempts::erase(tenant, id, attempt);

    GET "/event-type", ReadEventTypes => event_types::list();
    POST "/event-type", ChangeEventType => event_types::create();
    GET "/event-type/{event_type}", ReadEventTypes => event_types::get(event_type);
    PUT "/event-type/{event_type}", ChangeEventType => event_types::put(event_type);
    PATCH "/event-type/{event_type}", ChangeEventType => event_types::patch(event_type);
    DELETE "/event-type/{event_type}", ChangeEventType => event_types::delete(event_type);

    POST "/auth/app-portal-access/{tenant}", LinkToPortal => portal::access(tenant);
    POST "/auth/app/{tenant}/expire-all", EndPortalLinks => portal::expire_all(tenant);
    POST "/auth/logout", Browse => portal::log_out();
}

/// Not 501, which the SDKs would try again.
pub fn not_served() -> Error {
    let detail = "Ulak does not serve this operation of Svix's API. docs/reference/svix.md lists those that it does.";
    Error::new(StatusCode::NOT_FOUND, detail)
}
