//! `ulak events`: those that a source received, and those that were published to a tenant.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use ulak_core::{
    Timestamp,
    event::Audience,
    ids::{EventId, InboundId, SourceName, TenantName},
};

use super::{Paging, bulk::Bulk, call_each};
use crate::cli::{
    api::Api,
    error::misuse,
    input::{self, Confirmation, given, word},
    output::{Output, note},
    record::{Record, plain},
};

const RECEIVED_COLUMNS: [&str; 6] = ["id", "received_at", "status", "reason", "type", "event_id"];
const TARGET_COLUMNS: [&str; 5] = ["target", "status", "reason", "replay", "error"];
const HAND_OFF_COLUMNS: [&str; 7] = ["replay", "status", "reason", "attempts", "finished_at", "queue_url", "error"];

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List a source's events, newest first, or a tenant's, oldest first
    List {
        #[command(flatten)]
        owner: Owner,
        #[command(flatten)]
        filter: Filter,
        /// Only the event that has this id at its provider
        #[arg(long, value_name = "ID", conflicts_with = "tenant")]
        event_id: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// List scheduled events, soonest first
    Scheduled {
        /// Only for this tenant
        #[arg(long, value_name = "NAME")]
        tenant: Option<TenantName>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an event; personal data in a received event is masked
    Get(Event),
    /// Print a received event's body, or a published event's data, byte for byte
    Body(Event),
    /// Hand received events to your app again: by id, or all that arrived since --since
    ///
    /// This command replays events that a source has stored. To post saved files, use `ulak replay`. To publish outbox
    /// rows, use `ulak set-aside replay`.
    #[command(group = clap::ArgGroup::new("which").args(["ids", "since"]).required(true))]
    Replay {
        /// The source that received the events
        #[arg(long, value_name = "NAME")]
        source: SourceName,
        #[arg(value_name = "ID", conflicts_with_all = ["Filter", "dry_run"])]
        ids: Vec<InboundId>,
        #[command(flatten)]
        filter: Filter,
        /// Replay only to this target: a queue's URL, an ARN or tenant:NAME
        #[arg(long)]
        target: Option<String>,
        #[command(flatten)]
        bulk: Bulk,
    },
    /// Erase an event's payload; Ulak keeps the id, to recognise duplicates
    Erase {
        #[command(flatten)]
        event: Event,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(in crate::cli) struct Owner {
    /// Events that this source received
    #[arg(long, value_name = "NAME")]
    source: Option<SourceName>,
    /// Events that were published to this tenant
    #[arg(long, value_name = "NAME")]
    tenant: Option<Audience>,
}

impl Owner {
    fn path(&self) -> String {
        match (&self.source, &self.tenant) {
            (Some(source), _) => format!("sources/{source}/events"),
            (None, Some(tenant)) => format!("tenants/{tenant}/events"),
            (None, None) => unreachable!("the parser requires one"),
        }
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Event {
    #[command(flatten)]
    owner: Owner,
    id: EventId,
}

impl Event {
    fn path(&self) -> String {
        format!("{}/{}", self.owner.path(), self.id)
    }
}

#[derive(clap::Args, Serialize)]
pub(in crate::cli) struct Filter {
    /// Only events of this type
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// Only received events that have this subject
    #[arg(long)]
    subject: Option<String>,
    /// Only events from this time or later
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
    /// Only events that were received at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    until: Option<Timestamp>,
    /// Only received events that have this status
    #[arg(long, ignore_case = true, value_parser = word(&["pending", "processed", "stale", "ignored", "held", "failed"]))]
    status: Option<String>,
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::List { owner, filter, event_id, paging } => {
                let columns: &[_] = match owner.source {
                    Some(_) => &RECEIVED_COLUMNS,
                    None if filter.until.is_none() && filter.status.is_none() && filter.subject.is_none() => {
                        &["id", "occurred_at", "type", "subject"]
                    }
                    None => {
                        return Err(misuse(
                            "--status, --subject and --until need --source",
                            "see `ulak deliveries list`",
                        ));
                    }
                };
                let list = api.get(&owner.path()).query(filter).query(json!({"event_id": event_id}));
                paging.show(list, out, columns).await
            }
            Self::Scheduled { tenant, paging } => {
                let owner = tenant.map(|tenant| format!("tenants/{tenant}/")).unwrap_or_default();
                paging.show(api.get(&(owner + "scheduled-events")), out, &["deliver_at", "tenant", "id", "type"]).await
            }
            Self::Get(event) => {
                let event = api.get(&event.path()).record().await?;
                out.either(&event, || {
                    let fields = event.fields().into_iter().filter(|(name, _)| name != "body_preview");
                    let is_table = |name: &str| ["targets", "hand_offs"].contains(&name);
                    let (tables, fields): (Vec<_>, Vec<_>) = fields.partition(|(name, _)| is_table(name));
                    out.rows(fields.into_iter().map(|(name, value)| [name, plain(value)]))?;
                    for (name, list) in tables.into_iter().filter(|(_, list)| list.get() != "[]") {
                        let columns: &[_] = if name == "targets" { &TARGET_COLUMNS } else { &HAND_OFF_COLUMNS };
                        out.line("")?;
                        out.table(&serde_json::from_str::<Vec<Record>>(list.get())?, columns)?;
                    }
                    out.line("")?;
                    event.text("body_preview").lines().try_for_each(|line| out.line(line))
                })
            }
            Self::Body(event) if event.owner.source.is_some() => {
                out.bytes(&api.get(&(event.path() + "/body")).bytes().await?)
            }
            Self::Body(event) => {
                #[derive(Deserialize)]
                struct Envelope {
                    data: Box<RawValue>,
                }
                out.bytes(api.get(&event.path()).parse::<Envelope>().await?.data.get().as_bytes())
            }
            Self::Replay { source, ids, filter, target, bulk } if ids.is_empty() => {
                let mut range = given(filter);
                range.extend(given(json!({"target": target})));
                let path = format!("sources/{source}/replay");
                bulk.run(api, out, &path, range, |count| format!("hand {} on again", count.events())).await
            }
            // A repeated request would get the next replay number, so the app could not tell it for a duplicate.
            Self::Replay { source, ids, target, .. } => {
                let body = given(json!({"target": target}));
                call_each(
                    out,
                    &ids,
                    |id| api.post(&format!("sources/{source}/events/{id}/replay")).json(&body).once(),
                    &RECEIVED_COLUMNS,
                )
                .await
            }
            Self::Erase { event, confirmation } => {
                confirmation.ask(&format!("erase the payload of {}", event.id))?;
                let payload = if event.owner.source.is_some() { "/body" } else { "/data" };
                api.delete(&(event.path() + payload))
                    .await
                    .map(|()| note(format!("Erased the payload of {}.", event.id)))
            }
        }
    }
}
