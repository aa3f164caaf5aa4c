//! `ulak tail`.

use std::collections::HashMap;

use anyhow::Result;
use http::StatusCode;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use ulak_core::{
    Timestamp,
    ids::{SourceName, TenantName},
};

use super::{
    api::{Api, unless},
    follow::{Follower, POLL, Patience},
    input,
    output::{Output, note, shortened},
    record::Record,
};

/// Each source and tenant costs requests every second, so more than this many are taken in turn.
const AT_A_TIME: usize = 10;

/// A tenant's newest deliveries are watched for changes.
const WATCHED_DELIVERIES: usize = 50;

#[derive(clap::Args)]
pub(super) struct Tail {
    /// Follow this source; without --source and --tenant, all sources and tenants are polled, ten at a time
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    source: Vec<SourceName>,
    /// Follow this tenant
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    tenant: Vec<TenantName>,
    /// Start from this time instead of now
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
}

struct Tailing<'a> {
    api: &'a Api,
    out: &'a Output,
    start: Timestamp,
    /// Where the next round goes on in the list of sources, and in that of tenants.
    places: HashMap<&'static str, Option<String>>,
    sources: HashMap<SourceName, Follower>,
    feeds: HashMap<TenantName, Option<String>>,
    /// The state in which each watched delivery was last seen.
    deliveries: HashMap<TenantName, HashMap<String, [String; 2]>>,
}

impl Tail {
    pub(super) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        // These fail at once for a wrong name or key, and tell the gateway's time.
        api.get("sending").bytes().await?;
        for source in &self.source {
            api.get(&format!("sources/{source}")).bytes().await?;
        }
        for tenant in &self.tenant {
            super::manage::warn_if_unknown(api, tenant).await;
        }
        let start = self.since.unwrap_or_else(|| api.now());
        let (places, sources, feeds, deliveries) = Default::default();
        let mut tailing = Tailing { api, out, start, places, sources, feeds, deliveries };
        let mut patience = Patience::default();
        note(format!("Following {} from {start}. Press Ctrl-C to stop.", api.url()));
        while !out.is_closed() {
            patience.bear(self.round(&mut tailing).await)?;
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn round(&self, tailing: &mut Tailing<'_>) -> Result<()> {
        let (sources, tenants) = match self.source.is_empty() && self.tenant.is_empty() {
            true => (tailing.next_of("sources", "name").await?, tailing.next_of("tenants", "id").await?),
            false => (self.source.clone(), self.tenant.clone()),
        };
        for source in sources {
            // It may have been deleted since it was listed.
            unless(StatusCode::NOT_FOUND, tailing.source(source).await)?;
        }
        for tenant in tenants {
            tailing.feed(&tenant).await?;
            tailing.deliveries(&tenant).await?;
        }
        Ok(())
    }
}

impl Tailing<'_> {
    async fn next_of<T: DeserializeOwned>(&mut self, list: &'static str, field: &str) -> Result<Vec<T>> {
        let page = self.api.get(list).list(AT_A_TIME, self.places.get(list).cloned().flatten()).await?;
        if self.places.insert(list, page.next_cursor.clone()).is_none() && page.next_cursor.is_some() {
            note(format!(
                "There are more than {AT_A_TIME} {list}, so they are polled in turn. Name some to see them sooner."
            ));
        }
        page.data.iter().map(|item| Ok(serde_json::from_value(item.text(field).into())?)).collect()
    }

    async fn source(&mut self, source: SourceName) -> Result<()> {
        let follower = self.sources.entry(source.clone()).or_insert_with(|| Follower::new(self.start));
        for event in follower.look(self.api, &source).await? {
            self.show("received", source.as_str(), &event, &["received_at", "type", "event_id", "id", "status"])?;
        }
        Ok(())
    }

    async fn feed(&mut self, tenant: &TenantName) -> Result<()> {
        let feed = self.api.get(&format!("tenants/{tenant}/events")).query(json!({"since": self.start}));
        let page = feed.list(usize::MAX, self.feeds.get(tenant).cloned().flatten()).await?;
        self.feeds.insert(tenant.clone(), page.next_cursor);
        page.data
            .iter()
            .try_for_each(|event| self.show("published", tenant.as_str(), event, &["occurred_at", "type", "id"]))
    }

    async fn deliveries(&mut self, tenant: &TenantName) -> Result<()> {
        let page = self.api.get(&format!("tenants/{tenant}/deliveries")).list(WATCHED_DELIVERIES, None).await?;
        let before = self.deliveries.remove(tenant).unwrap_or_default();
        let mut states = HashMap::new();
        for delivery in page.data.iter().rev() {
            let id = delivery.text("id");
            let state = ["status", "attempt_count"].map(|field| delivery.text(field));
            let is_recent = delivery.text("created_at").parse().is_ok_and(|at: Timestamp| at >= self.start);
            if before.get(&id).map_or(is_recent, |old| *old != state) && state != ["pending", "0"] {
                let fields = ["created_at", "event_type", "event_id", "id", "status", "last_status_code", "reason"];
                self.show("delivery", tenant.as_str(), delivery, &fields)?;
            }
            states.insert(id, state);
        }
        self.deliveries.insert(tenant.clone(), states);
        Ok(())
    }

    /// The first of `fields` is a time.
    fn show(&self, kind: &str, owner: &str, item: &Record, fields: &[&str]) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            kind: &'a str,
            owner: &'a str,
            item: &'a Record,
        }
        self.out.either(&Line { kind, owner, item }, || {
            let texts = fields[1..].iter().map(|field| shortened(item.text(field))).filter(|text| !text.is_empty());
            self.out.line(&format!(
                "{}  {kind:<9}  {owner}  {}",
                item.text(fields[0]),
                Vec::from_iter(texts).join("  ")
            ))
        })
    }
}
