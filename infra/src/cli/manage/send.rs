//! `ulak send`.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use serde::Serialize;
use serde_json::value::RawValue;
use ulak_core::{
    Timestamp,
    event::{Audience, version_in},
    ids::{EventId, EventType},
};
use ulak_store::ports::{Clock, SystemClock};

use crate::cli::{
    api::Api,
    error::{ApiError, misuse},
    input,
    output::Output,
};

#[derive(clap::Args, Serialize)]
pub(in crate::cli) struct Send {
    /// The tenant, or '*' to broadcast
    #[serde(skip)]
    tenant: Audience,
    /// The event's type, such as order.shipped
    #[arg(value_name = "TYPE")]
    #[serde(rename = "type")]
    event_type: EventType,
    /// The event's data, which is sent byte for byte
    #[arg(value_name = "JSON")]
    #[serde(skip)]
    payload: String,
    /// The event's id; Ulak publishes each id only once [default: a new id]
    #[arg(long)]
    id: Option<EventId>,
    /// The version of the type's schema
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// When the event happened
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    occurred_at: Option<Timestamp>,
    /// The resource that the event is about
    #[arg(long)]
    subject: Option<String>,
    /// The event's sequence number within its subject
    #[arg(long, value_name = "N")]
    sequence: Option<u64>,
    /// The event's channels; an endpoint that has channels gets the event only if it has one of these
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    channels: Vec<String>,
    /// An extra URL that receives this event, in addition to the tenant's endpoints
    #[arg(long, value_name = "URL")]
    webhook_url: Option<String>,
    /// A tag by which you can find and erase the event; repeat the flag for up to five tags
    #[arg(long = "tag", alias = "tags", value_name = "TEXT")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// The data in another version, such as 2='{"total": 10}'; repeat it for several
    #[arg(long = "variant", value_name = "N=JSON", value_parser = variant)]
    #[serde(skip)]
    other_versions: Vec<(u32, String)>,
    /// Schedule the event for this time, or after a duration such as 2h; at most 30 days ahead
    #[arg(long, value_name = "TIME", value_parser = time_ahead)]
    deliver_at: Option<Timestamp>,
    /// The W3C trace context that the event joins
    #[arg(long, value_name = "CONTEXT")]
    traceparent: Option<String>,
}

fn variant(text: &str) -> Result<(u32, String), &'static str> {
    let parts = text.split_once('=').and_then(|(version, json)| Some((version_in(version.trim())?, json.into())));
    parts.ok_or("must be a version, an equals sign and the data, such as 2=@order.json")
}

fn time_ahead(text: &str) -> Result<Timestamp, &'static str> {
    let ahead = || input::span(text.trim().trim_start_matches("in ")).map(|span| SystemClock.now() + span);
    text.parse().or_else(|_| ahead()).map_err(|_| input::TIME_RULE)
}

impl Send {
    pub(in crate::cli) async fn run(mut self, api: &Api, out: &Output) -> Result<()> {
        #[derive(Serialize)]
        struct Event<'a> {
            #[serde(flatten)]
            attributes: &'a Send,
            data: Box<RawValue>,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            variants: BTreeMap<u32, Box<RawValue>>,
        }
        let mut variants = BTreeMap::new();
        for (version, json) in &self.other_versions {
            if variants.insert(*version, input::json(&format!("variant {version}"), json)?).is_some() {
                return Err(misuse(format!("variant {version} is given twice"), "give each version once"));
            }
        }
        // With the id chosen here, a request that is repeated still publishes once.
        let id = self.id.get_or_insert_with(|| EventId::generate(api.now(), rand::random())).clone();
        let event = Event { attributes: &self, data: input::json("the event's data", &self.payload)?, variants };
        if let Audience::Tenant(tenant) = &self.tenant {
            super::warn_if_unknown(api, tenant).await;
        }
        match api.post(&format!("tenants/{}/events", self.tenant)).json(event).record().await {
            Ok(published) => out.field(&published, "id"),
            Err(error) if ApiError::is_passing(&error) => {
                // A span would give the repeat another time, and so make it another event.
                let time = self.deliver_at.map(|at| format!(" --deliver-at {at}")).unwrap_or_default();
                Err(error).context(format!("it may not be published; repeat the command with `--id {id}{time}`"))
            }
            Err(error) => Err(error),
        }
    }
}
