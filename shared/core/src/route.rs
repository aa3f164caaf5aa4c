//! Which of a source's events go where.

use std::{
    cell::{Cell, LazyCell},
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};

use crate::{
    arn::Arn,
    filter::{self, Filter, Verdict},
    ids::{EventType, SourceName, TenantName, matches},
};

/// For one event.
pub const MAX_TARGETS: usize = 10;

/// Where some events go. At most one of the four targets is set, and with none it is the app's queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// The provider's types. A final `*` stands for any ending, and `*` alone also takes events without a type.
    #[serde(alias = "types")]
    pub event_types: Vec<String>,
    /// Over the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<Filter>,
    /// Whether later routes are still tried after this one has matched.
    #[serde(rename = "continue", default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
    #[serde(default, alias = "queue")]
    pub queue_url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic_arn: Option<Arn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event_bus_arn: Option<Arn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<TenantName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Queue(String),
    /// A topic or a bus.
    Aws(Arn),
    Tenant(TenantName),
}

const TENANT_PREFIX: &str = "tenant:";

impl Target {
    /// The tenant that an [`address`](Self::address) names, if it names one.
    pub fn tenant_at(address: &str) -> Option<TenantName> {
        address.strip_prefix(TENANT_PREFIX)?.parse().ok()
    }

    /// What its state and its order are kept under, and what people see.
    pub fn address(&self) -> String {
        match self {
            Self::Queue(url) => url.clone(),
            Self::Aws(arn) => arn.to_string(),
            Self::Tenant(name) => format!("{TENANT_PREFIX}{name}"),
        }
    }

    /// Whether a person who typed `text` means this one.
    pub fn is_called(&self, text: &str) -> bool {
        let text = text.trim().trim_end_matches('/');
        text == self.address() || matches!(self, Self::Tenant(name) if name.as_str() == text)
    }
}

impl Route {
    pub fn takes(&self, event_type: Option<&str>) -> bool {
        any_matches(&self.event_types, event_type.unwrap_or_default())
    }

    pub fn target(&self, app_queue: &str) -> Target {
        let aws = self.topic_arn.as_ref().or(self.event_bus_arn.as_ref()).cloned().map(Target::Aws);
        let other = aws.or_else(|| self.tenant.clone().map(Target::Tenant));
        other.unwrap_or_else(|| Target::Queue(self.queue_url.as_deref().unwrap_or(app_queue).into()))
    }

    /// Whether no event of the types in `pattern` gets past it to a route with this `filter`.
    fn stops(&self, pattern: &str, filter: Option<&Filter>) -> bool {
        let covers = |own: &String| own == pattern || (own.ends_with('*') && matches(own, pattern));
        !self.continues
            && (self.filter.is_none() || self.filter.as_ref() == filter)
            && self.event_types.iter().any(covers)
    }
}

/// The targets of one event, each once. With no routes, all events go to the app's queue.
pub fn targets_for(
    routes: &[Route],
    event_type: Option<&str>,
    passes: impl Fn(&Filter) -> bool,
    app_queue: &str,
) -> Vec<Target> {
    let mut targets = Vec::from_iter(routes.is_empty().then(|| Target::Queue(app_queue.into())));
    for route in routes.iter().filter(|route| route.takes(event_type) && route.filter.as_ref().is_none_or(&passes)) {
        let target = route.target(app_queue);
        if !targets.contains(&target) {
            targets.push(target);
        }
        if !route.continues {
            break;
        }
    }
    targets
}

/// [`targets_for`] an event, whose message is made and read at most once for all the filters.
///
/// `None` if the filter of a route that is tried runs out of steps. To take or to skip that route would be a guess.
pub fn judge_targets(
    routes: &[Route],
    event_type: Option<&str>,
    message: impl FnOnce() -> String,
    app_queue: &str,
) -> Option<Vec<Target>> {
    let verdicts = LazyCell::new(|| {
        let of_the_type = routes.iter().filter(|route| route.takes(event_type));
        let filters: Vec<_> = of_the_type.filter_map(|route| route.filter.as_ref()).collect();
        let verdicts = filter::judge(&filters, &message());
        BTreeMap::from_iter(filters.into_iter().zip(verdicts))
    });
    let is_known = Cell::new(true);
    let passes = |filter: &Filter| {
        if verdicts[filter] == Verdict::TooCostly {
            is_known.set(false);
        }
        verdicts[filter] == Verdict::Match
    };
    let targets = targets_for(routes, event_type, passes, app_queue);
    is_known.get().then_some(targets)
}

/// Every target that the routes name.
pub fn all_targets(routes: &[Route], app_queue: &str) -> Vec<Target> {
    let default = routes.is_empty().then(|| Target::Queue(app_queue.into()));
    routes.iter().map(|route| route.target(app_queue)).chain(default).collect()
}

/// The most targets that one event could have, if filters went its way.
pub fn most_targets(routes: &[Route], app_queue: &str) -> usize {
    let of_type = |event_type: &str| {
        let mut passed = BTreeSet::new();
        let mut most = 0;
        for route in routes.iter().filter(|route| route.takes(Some(event_type))) {
            let address = route.target(app_queue).address();
            most = most.max(passed.len() + usize::from(!passed.contains(&address)));
            if route.continues {
                passed.insert(address);
            } else if route.filter.is_none() {
                break;
            }
        }
        most
    };
    // Read as a type, a pattern is taken by the same routes as the types that it alone stands for.
    let patterns: BTreeSet<_> = routes.iter().flat_map(|route| &route.event_types).collect();
    patterns.into_iter().map(|pattern| of_type(pattern)).max().unwrap_or(1)
}

/// The positions of the routes whose every event is stopped by an earlier one.
pub fn unreachable(routes: &[Route]) -> Vec<usize> {
    let is_shadowed = |&at: &usize| {
        let Route { event_types, filter, .. } = &routes[at];
        event_types.iter().all(|pattern| routes[..at].iter().any(|earlier| earlier.stops(pattern, filter.as_ref())))
    };
    (0..routes.len()).filter(is_shadowed).collect()
}

/// The type under which a tenant gets a received event: `<source>.<type>`, within the rule for event types.
pub fn forwarded_type(source: &SourceName, event_type: Option<&str>) -> EventType {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_:-.".contains(c) { c } else { '_' };
    let whole = format!("{source}.{}", event_type.unwrap_or("event")).chars().map(allowed).collect::<String>();
    let mut text = whole.split('.').map(|part| if part.is_empty() { "_" } else { part }).collect::<Vec<_>>().join(".");
    text.truncate(128);
    text.trim_end_matches('.').parse().expect("every character and part is within the rule")
}

pub fn any_matches(patterns: &[String], event_type: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, event_type))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn route(pattern: &str, queue: &str, continues: bool, filtered: bool) -> Route {
        let filter = filtered.then(|| Filter::new(r#"{"type": ["x"]}"#).unwrap());
        Route {
            event_types: vec![pattern.into()],
            queue_url: Some(queue.into()),
            continues,
            filter,
            ..Route::default()
        }
    }

    #[test]
    fn routes_are_tried_until_one_without_continue_takes_the_event() {
        let routes = [
            route("invoice.*", "audit", true, false),
            route("invoice.paid", "large", false, true),
            route("invoice.paid", "audit", true, false),
            route("invoice.*", "rest", false, false),
        ];
        for (event_type, passes, queues) in [
            (Some("invoice.paid"), true, &["audit", "large"][..]),
            (Some("invoice.paid"), false, &["audit", "rest"]),
            (Some("other"), true, &[]),
            (None, true, &[]),
        ] {
            let targets = targets_for(&routes, event_type, |_| passes, "app");
            assert_eq!(targets.iter().map(Target::address).collect::<Vec<_>>(), queues);
        }
        assert_eq!(targets_for(&[], None, |_| false, "app"), [Target::Queue("app".into())]);
        assert_eq!((most_targets(&routes, "app"), unreachable(&routes)), (2, vec![]));
    }

    #[test]
    fn a_route_behind_a_wider_one_is_unreachable() {
        let routes = [("a.b", false), ("a.*", false), ("a.c*", true), ("*", true), ("b", true), ("b", false)];
        assert_eq!(unreachable(&routes.map(|(pattern, filtered)| route(pattern, "q", false, filtered))), [2, 4]);
    }

    #[test]
    fn a_forwarded_type_starts_with_its_source() {
        let of = |event_type| forwarded_type(&"shop".parse().unwrap(), event_type).to_string();
        assert_eq!(
            [of(Some("orders/create")), of(Some("a..b")), of(None)],
            ["shop.orders_create", "shop.a._.b", "shop.event"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_type_can_be_forwarded(source in "[a-z]{1,128}", event_type in "[a.é /]{0,140}") {
            prop_assert!(forwarded_type(&source.parse().unwrap(), Some(&event_type)).as_str().starts_with(&source));
        }

        #[test]
        fn no_event_passes_the_bound_or_reaches_an_unreachable_route(
            given in vec(("[ab]{0,2}\\*|[ab]{1,2}", any::<bool>(), any::<bool>()), 1..7),
            event_type in "[ab]{0,3}",
            passes: bool,
        ) {
            let numbered = given.iter().enumerate();
            let routes: Vec<_> = numbered.map(|(at, (pattern, on, filtered))| route(pattern, &at.to_string(), *on, *filtered)).collect();
            let targets = targets_for(&routes, Some(&event_type), |_| passes, "app");
            prop_assert!(targets.len() <= most_targets(&routes, "app"));
            prop_assert!(unreachable(&routes).iter().all(|at| !targets.contains(&Target::Queue(at.to_string()))));
        }
    }
}
