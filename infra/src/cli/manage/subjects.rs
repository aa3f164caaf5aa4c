//! `ulak subjects`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use ulak_core::{
    Timestamp,
    ids::{SourceName, TenantName},
};

use super::{Paging, jobs::Waiting};
use crate::cli::{
    api::Api,
    input::{Confirmation, given},
    output::{Output, note},
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List the events of a subject or a tag in both directions, newest first
    Find {
        subject: String,
        #[command(flatten)]
        paging: Paging,
    },
    /// Erase a subject or a tag, and the payloads of all its events
    Erase {
        subject: String,
        /// Only events that were published to this tenant
        #[arg(long, value_name = "NAME")]
        tenant: Option<TenantName>,
        /// Only events that this source received
        #[arg(long, value_name = "NAME")]
        source: Option<SourceName>,
        /// Only count what would be erased
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        confirmation: Confirmation,
        #[command(flatten)]
        waiting: Waiting,
    },
}

/// The reply to a dry run.
#[derive(Deserialize)]
struct Preview {
    complete: bool,
    until: Timestamp,
    events: usize,
    rows_set_aside: usize,
    rows_in_outbox: usize,
    sources_without_subject: Vec<String>,
}

impl Preview {
    fn action(&self, subject: &str) -> String {
        let bound = if self.complete { "" } else { "at least " };
        let events = counted(self.events + self.rows_in_outbox, "event");
        let rows = counted(self.rows_set_aside, "row");
        format!("erase {subject:?}, with the payloads of {bound}{events} and {rows} set aside")
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn warn_of_unsearched(sources: &[String]) {
    if !sources.is_empty() {
        let names = sources.join(", ");
        note(format!("warning: these sources have no subject, and were not searched: {names}"));
    }
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::Find { subject, paging } => find(api, out, &subject, paging).await,
            Self::Erase { subject, tenant, source, dry_run, confirmation, waiting } => {
                let request = |mut fields: serde_json::Value| {
                    fields["subject"] = json!(subject);
                    fields["tenant"] = json!(tenant);
                    fields["source"] = json!(source);
                    api.post("erasures").json(given(fields))
                };
                let count = request(json!({"dry_run": true})).record().await?;
                let preview: Preview = count.parse()?;
                warn_of_unsearched(&preview.sources_without_subject);
                if dry_run {
                    return out.record(&count);
                }
                confirmation.ask(&preview.action(&subject))?;
                let job = request(json!({"until": preview.complete.then_some(preview.until)})).record().await?;
                waiting.follow(api, out, job).await
            }
        }
    }
}

async fn find(api: &Api, out: &Output, subject: &str, paging: Paging) -> Result<()> {
    let page = paging.read(api.get("subjects").query(json!({"subject": subject}))).await?;
    let rows = page.set_aside.as_deref().filter(|rows| !rows.is_empty() && !out.json);
    // An empty list would say that nothing was found.
    if rows.is_none() || !page.data.is_empty() {
        out.page(&page, &["at", "direction", "source", "tenant", "id", "type", "erased"])?;
    }
    if let Some(rows) = rows {
        note("Rows set aside:");
        out.table(rows, &["at", "tenant", "event_id", "id"])?;
    }
    warn_of_unsearched(page.sources_without_subject.as_deref().unwrap_or_default());
    Ok(())
}
