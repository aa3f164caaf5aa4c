//! Actions on many records: choosing them, counting them, asking, and following the job.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ulak_core::{Timestamp, ids::TypePattern};

use super::jobs::Waiting;
use crate::cli::{
    api::Api,
    input::{self, Confirmation, given},
    output::{Output, note},
};

/// The parts of a selection that are the same for every command. Each command says itself whether it needs `--since`.
#[derive(clap::Args, Serialize)]
pub(in crate::cli) struct Selection {
    /// Only events of these types, such as order.paid or order.*
    #[arg(long = "type", alias = "types", value_name = "TYPE", value_delimiter = ',')]
    pub(super) types: Vec<TypePattern>,
    /// Only events about this subject
    #[arg(long)]
    subject: Option<String>,
    /// Only events with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only events published at this time or later
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
    /// Only events published at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    until: Option<Timestamp>,
}

/// The reply to a dry run.
#[derive(Deserialize)]
pub(super) struct Count {
    count: usize,
    complete: bool,
    until: Timestamp,
    withdrawn: Option<usize>,
}

impl Count {
    fn amount(&self, count: usize, [one, many]: [&str; 2]) -> String {
        let bound = if self.complete { "" } else { "at least " };
        format!("{bound}{count} {}", if count == 1 { one } else { many })
    }

    pub(super) fn deliveries(&self) -> String {
        self.amount(self.count, ["delivery", "deliveries"])
    }

    pub(super) fn events(&self) -> String {
        self.amount(self.count, ["event", "events"])
    }

    pub(super) fn rows(&self) -> String {
        self.amount(self.count, ["row", "rows"])
    }

    pub(super) fn cancellation(&self) -> String {
        let withdrawal =
            self.withdrawn.map(|count| format!(" and withdraw {}", self.amount(count, ["event", "events"])));
        format!("cancel {}{}", self.deliveries(), withdrawal.unwrap_or_default())
    }

    fn is_nothing(&self) -> bool {
        self.complete && self.count == 0 && self.withdrawn.unwrap_or_default() == 0
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Bulk {
    /// Only count the matching records, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    confirmation: Confirmation,
    #[command(flatten)]
    waiting: Waiting,
}

impl Bulk {
    /// Starts the job. A person at a terminal is first shown what `describe` makes of the count, and the job then takes
    /// nothing that has come since.
    pub(super) async fn run(
        self,
        api: &Api,
        out: &Output,
        path: &str,
        mut fields: Map<String, Value>,
        describe: impl Fn(&Count) -> String,
    ) -> Result<()> {
        if self.dry_run || self.confirmation.is_wanted() {
            let mut dry_run = fields.clone();
            dry_run.insert("dry_run".into(), true.into());
            let reply = api.post(path).json(dry_run).record().await?;
            if self.dry_run {
                return out.record(&reply);
            }
            let count: Count = reply.parse()?;
            if count.is_nothing() {
                note("Nothing matches, so nothing was changed.");
                return out.either(&reply, || Ok(()));
            }
            self.confirmation.ask(&describe(&count))?;
            fields.insert("until".into(), json!(count.until));
        }
        // A repeated request would start a second job, and a replay would then hand each event on twice.
        let job = api.post(path).json(fields).once().record().await?;
        self.waiting.follow(api, out, job).await
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Recovery {
    /// Only deliveries that failed at this time or later
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Timestamp,
    /// Only deliveries that failed before this time [default: now]
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    until: Option<Timestamp>,
    /// Also send the deliveries that are waiting for a retry
    #[arg(long)]
    retrying: bool,
    #[command(flatten)]
    bulk: Bulk,
}

impl Recovery {
    pub(super) async fn run(self, api: &Api, out: &Output, path: &str) -> Result<()> {
        let span = json!({"since": self.since, "until": self.until, "retrying": self.retrying.then_some(true)});
        self.bulk.run(api, out, path, given(span), |count| format!("send {} again", count.deliveries())).await
    }
}

#[derive(clap::Args)]
#[command(mut_arg("since", |since| since.required(true)))]
pub(in crate::cli) struct Backfill {
    #[command(flatten)]
    selection: Selection,
    /// Also send the events that the endpoint has already received
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    bulk: Bulk,
}

impl Backfill {
    pub(super) async fn run(self, api: &Api, out: &Output, path: &str) -> Result<()> {
        let mut fields = given(self.selection);
        fields.insert("again".into(), self.again.into());
        self.bulk.run(api, out, path, fields, |count| format!("send the endpoint {}", count.events())).await
    }
}
