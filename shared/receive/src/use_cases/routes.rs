//! A source's routes: how they are given and shown, checked, and warned of.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulak_core::{
    Invalid, Warning,
    arn::{Arn, Service},
    filter::Filter,
    ids::TenantName,
    route::{self, MAX_TARGETS, Route},
};
use ulak_store::Config;
use utoipa::ToSchema;

use super::fields;
use crate::message::FIELDS;

/// Where some events go: to the one target that it names, or else to the app's queue. Routes are tried in order.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Route)]
pub struct RouteSpec {
    /// The provider's types. A final `*` stands for any ending. The default is all, also events without a type.
    #[serde(alias = "types", default = "all_types")]
    pub event_types: Vec<String>,
    /// An EventBridge event pattern of up to 4 KiB that the message must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Box<RawValue>>,
    /// Whether later routes are still tried after this one has matched.
    #[serde(rename = "continue", default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
    /// A standard or FIFO queue in the stack's Region.
    #[serde(alias = "queue")]
    pub queue_url: Option<String>,
    /// An SNS topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_arn: Option<String>,
    /// An EventBridge bus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_bus_arn: Option<String>,
    /// The tenant whose endpoints get it, as an event of the type `<source>.<type>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<TenantName>,
}

fn all_types() -> Vec<String> {
    vec!["*".into()]
}

impl From<Route> for RouteSpec {
    fn from(route: Route) -> Self {
        Self {
            event_types: route.event_types,
            filter: route.filter.as_ref().map(Filter::to_json),
            continues: route.continues,
            queue_url: route.queue_url,
            topic_arn: route.topic_arn.map(|arn| arn.to_string()),
            event_bus_arn: route.event_bus_arn.map(|arn| arn.to_string()),
            tenant: route.tenant,
        }
    }
}

impl RouteSpec {
    fn check(self, config: &Config, at: usize) -> Result<Route, Invalid> {
        let field = |name| format!("routes[{at}].{name}");
        let named =
            [self.queue_url.is_some(), self.topic_arn.is_some(), self.event_bus_arn.is_some(), self.tenant.is_some()];
        if named.into_iter().filter(|&is_named| is_named).count() > 1 {
            let why = "may name only one target; for several, give each a route with `continue`";
            return Err(Invalid::new(format!("routes[{at}]"), why));
        } else if self.event_types.is_empty() {
            return Err(Invalid::new(field("event_types"), r#"must not be empty; ["*"] is all"#));
        } else if self.tenant.as_ref().is_some_and(|name| name.as_str().starts_with('~')) {
            return Err(Invalid::new(field("tenant"), "is reserved for Ulak's own events").coded("invalid-name"));
        }
        let arn = |text: Option<String>, name, service, example| {
            let parse = |text: String| text.parse::<Arn>().ok().filter(|arn| arn.service() == service);
            let rule = || {
                Invalid::new(field(name), format!("must be an ARN such as arn:aws:{example}")).coded("invalid-target")
            };
            text.map(|text| parse(text).ok_or_else(rule)).transpose()
        };
        let filter = self.filter.map(|json| {
            Filter::new(json.get()).map_err(|why| Invalid::new(field("filter"), why).grouped("invalid-filter"))
        });
        Ok(Route {
            event_types: fields::types(&field("event_types"), self.event_types)?,
            filter: filter.transpose()?,
            continues: self.continues,
            queue_url: self.queue_url.map(|url| queue_url(&field("queue_url"), config, &url)).transpose()?,
            topic_arn: arn(self.topic_arn, "topic_arn", Service::Topic, "sns:eu-west-1:123456789012:orders")?,
            event_bus_arn: arn(
                self.event_bus_arn,
                "event_bus_arn",
                Service::Bus,
                "events:eu-west-1:123456789012:event-bus/orders",
            )?,
            tenant: self.tenant,
        })
    }
}

fn queue_url(field: &str, config: &Config, text: &str) -> Result<String, Invalid> {
    let rule = || {
        Invalid::new(field, "must be a queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders")
            .coded("invalid-target")
    };
    let (text, url) = fields::web_url(field, text.trim().trim_end_matches('/')).map_err(|_| rule())?;
    if [&config.inbox_queue, &config.delivery_queue, &config.job_queue].contains(&&text) {
        return Err(Invalid::new(field, "is one of Ulak's own queues").coded("invalid-own-queue"));
    }
    if let ["sqs" | "sqs-fips", region, "amazonaws" | "api", ..] | [region, "queue", "amazonaws", ..] =
        url.host_str().unwrap_or_default().split('.').collect::<Vec<_>>()[..]
    {
        fields::same_region(field, config, region)?;
    }
    // Any other URL is a server's, which SQS would refuse only once an event had come.
    let is_a_queues = matches!(url.path().rsplit('/').collect::<Vec<_>>()[..], [_name, account, ..] if account.parse::<u64>().is_ok());
    (is_a_queues && url.query().is_none() && url.fragment().is_none()).then_some(text).ok_or_else(rule)
}

pub(super) fn check(config: &Config, given: Vec<RouteSpec>) -> Result<Vec<Route>, Invalid> {
    let routes = given.into_iter().enumerate().map(|(at, route)| route.check(config, at));
    let routes: Vec<_> = fields::bounded("routes", routes.collect::<Result<_, _>>()?)?;
    match route::most_targets(&routes, &config.app_queue) {
        most if most > MAX_TARGETS => Err(Invalid::new(
            "routes",
            format!("could send one event to {most} targets, and the limit is {MAX_TARGETS}"),
        )
        .coded("invalid-many-targets")
        .with("most", MAX_TARGETS)),
        _ => Ok(routes),
    }
}

/// Warnings about routes that no event will take.
pub(super) fn warnings(routes: &[Route]) -> Vec<Warning> {
    let shadowed = route::unreachable(routes).into_iter().map(|at| {
        let why = "no event can reach it, because an earlier route takes them all; give that one `continue`";
        Warning::new(format!("routes[{at}]"), why).coded("warning-unreachable").with("number", at + 1)
    });
    let misspelt = routes.iter().enumerate().filter_map(|(at, route)| {
        let mut names = route.filter.as_ref()?.paths().into_iter().filter_map(|path| path.into_iter().next());
        let name = names.find(|name| !FIELDS.contains(&name.as_str()))?;
        let why = format!("the message has no field `{name}`; the provider's body is under `data`");
        Some(Warning::new(format!("routes[{at}].filter"), why).coded("warning-unknown-field").with("path", name))
    });
    shadowed.chain(misspelt).collect()
}
