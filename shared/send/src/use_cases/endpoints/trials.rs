//! Trying an endpoint out: with a test event, or with a preview that sends nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulak_core::{
    access::{Action, Actor},
    echo::MASK,
    edit::Change,
    endpoint::Endpoint,
    event::{Audience, Publication, Row, TEST_PREFIX},
    ids::{EventId, EventType},
    tenant::Tenant,
};
use ulak_store::{
    Env,
    access::Trail,
    outbound::{EventTypeVersion, Feed, SentEvents},
    parts,
};
use utoipa::ToSchema;

use super::input;
use crate::use_cases::{EventInput, EventTypeService, Redactor, Result, ShownDelivery};
use crate::{
    destination::{Content, JSON, Run, Scripts, Withheld},
    fan_out::{FanOut, takers},
    schema::{Approval, is_thin},
};

/// The test event to send. The default is the first subscribed type that has an example, or else `webhook.test`.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestInput {
    #[serde(rename = "type", alias = "event_type")]
    pub event_type: Option<EventType>,
    /// The type's version. The default is the version that the endpoint has pinned, or else the newest.
    pub version: Option<u32>,
}

/// An event to preview. You can also give the event's fields at the top level instead of in `event`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewInput {
    pub event: EventInput,
    /// Replaces the endpoint's own setting for this preview. `null` previews without it.
    #[schema(value_type = Option<Object>)]
    #[serde(default)]
    pub filter: Change<Box<RawValue>>,
    /// Replaces the endpoint's own setting for this preview. `null` previews without it.
    #[schema(value_type = Option<String>)]
    #[serde(default)]
    pub transform: Change<String>,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = DeliveryPreview)]
pub struct Preview {
    /// Whether the event matches the endpoint's types, channels and filter.
    pub matches: bool,
    /// `null` if no request would be made.
    pub method: Option<String>,
    /// `null` if no request would be made.
    pub url: Option<String>,
    /// The exact body that would be sent, with the endpoint's variables masked, or `null` if no request would be sent.
    pub body: Option<String>,
    /// The script's headers, and the endpoint's custom headers with masked values. Signature headers are not included.
    pub headers: BTreeMap<String, String>,
    /// Whether the script set `cancel`.
    pub cancelled: bool,
    /// Why the script failed.
    pub error: Option<String>,
    /// The first 100 lines that the script wrote to `console`.
    pub logs: Vec<String>,
}

impl Preview {
    fn show(&mut self, endpoint: &Endpoint, content: &Content) {
        if endpoint.destination().is_none() {
            self.method = Some(content.method.to_string());
            self.url = content.masked_url().or_else(|| Some(endpoint.url.to_string()));
        }
        self.body = Some(content.masked(&String::from_utf8_lossy(&content.body)));
        self.headers.extend(content.event_headers.clone());
        self.headers.extend(endpoint.header_names.iter().map(|name| (name.clone(), MASK.into())));
        self.headers.extend(content.headers.iter().map(|(name, value)| (name.clone(), content.masked(value))));
        if let Some(content_type) = content.content_type.as_ref().filter(|content_type| *content_type != JSON) {
            self.headers.insert("content-type".into(), content_type.clone());
        }
    }
}

parts! {
    pub struct TrialService {
        env: Env,
        event_types: EventTypeService,
        events: SentEvents,
        feed: Feed,
        fan_out: FanOut,
        scripts: Scripts,
        trail: Trail,
    }
}

impl TrialService {
    pub async fn send_test(&self, actor: &Actor, endpoint: &Endpoint, input: TestInput) -> Result<ShownDelivery> {
        actor.authorize(Action::SendTest, Some(&endpoint.tenant_uid))?;
        let tenant = Some(&endpoint.tenant);
        // The example of a hidden version goes only where its events go.
        let is_offered = |entry: &EventTypeVersion| {
            !entry.notes.hidden || endpoint.event_types.iter().any(|pattern| entry.is_taken_by(pattern))
        };
        let event_type = input.event_type;
        let event_type = match event_type {
            Some(event_type) => event_type,
            None => {
                let mut catalogue = self.event_types.all(tenant).await?.into_iter().filter(is_offered);
                let entry = catalogue.find(|entry| entry.example.is_some() && endpoint.wants(&entry.event_type));
                entry.map_or_else(|| "webhook.test".parse().expect("it is a type"), |entry| entry.event_type)
            }
        };
        let own = endpoint.event_types.iter().filter(|pattern| pattern.matches(event_type.as_str()));
        let version = input.version.or_else(|| own.filter_map(|pattern| pattern.version()).max());
        let versions = self.event_types.of_type(tenant, &event_type).await?;
        let asked_for = versions.iter().filter(|entry| version.is_none_or(|version| version == entry.version));
        let entry =
            asked_for.filter(|entry| is_offered(entry)).max_by_key(|entry| (entry.example.is_some(), entry.version));
        let id = EventId::generate(self.env.repeatable_now(), self.env.repeatable_random("test event"));
        let row = Row {
            id: id.as_str().replacen("evt_", TEST_PREFIX, 1),
            event_type: event_type.to_string(),
            data: entry.and_then(|entry| entry.example.clone()).unwrap_or_else(|| r#"{"test":true}"#.into()),
            version: version.or(entry.map(|entry| entry.version)).map(u64::from),
            ..Row::default()
        };
        let delivery = self.fan_out.give_test(endpoint, self.for_endpoint(endpoint, row)?, is_thin(&versions)).await?;
        Ok(Redactor::new(&self.trail, actor, Some(&endpoint.tenant_uid)).await?.delivery(delivery))
    }

    pub async fn preview(
        &self,
        actor: &Actor,
        tenant: &Tenant,
        endpoint: &Endpoint,
        input: PreviewInput,
    ) -> Result<Preview> {
        actor.authorize(Action::Script, Some(&tenant.uid))?;
        let mut endpoint = endpoint.clone();
        let now = self.env.now();
        input::filter(input.filter)?.apply(&mut endpoint.filter);
        input::transform(input.transform).await?.apply(&mut endpoint.transform);
        let row = input.event.into_row(tenant.id.to_string(), EventId::generate(now, self.env.random()))?;
        let event = self.for_endpoint(&endpoint, Row { sequence: row.sequence.or(Some(now.micros())), ..row })?;
        let versions = self.event_types.of_type(Some(&tenant.id), &event.heading.event_type).await?;
        let mut event = self.events.draft(tenant.uid.clone(), event, false, self.feed.position());
        Approval::of(&versions, event.versions().all()).apply_to(&mut event);
        let Some((_, version)) = takers(&event, [&endpoint])?.pop() else { return Ok(Preview::default()) };
        let event = event.in_version(version);
        let profile = tenant.profile(Some(&endpoint), &self.env.config.defaults);
        let content = Content::of_event(&event, event.data()?.unwrap_or_default(), profile.body);
        let Run { content, logs } = self.scripts.run(Some(&endpoint), &event.heading, &profile, content).await?;
        let mut preview = Preview { matches: true, logs, ..Preview::default() };
        match content {
            Ok(content) => preview.show(&endpoint, &content),
            Err(Withheld::Cancelled) => preview.cancelled = true,
            Err(Withheld::Failed(why)) => preview.error = Some(why),
        }
        Ok(preview)
    }

    /// Checks a test event as a published one is checked, except that its tenant may be `~ulak`.
    fn for_endpoint(&self, endpoint: &Endpoint, row: Row) -> Result<Publication> {
        let checked = Row { tenant: "any".into(), ..row }.check(self.env.now())?;
        Ok(Publication { audience: Audience::Tenant(endpoint.tenant.clone()), ..checked })
    }
}
