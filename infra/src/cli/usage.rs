//! `ulak usage`.

use anyhow::Result;
use serde_json::json;
use ulak_core::{
    ids::{SourceName, TenantName},
    usage::Day,
};

use super::{
    api::Api,
    input,
    output::{Output, note},
    record::Record,
};

const SENT_COLUMNS: [&str; 9] =
    ["day", "tenant", "type", "published", "unsubscribed", "delivered", "failed", "attempts", "final"];
const RECEIVED_COLUMNS: [&str; 4] = ["day", "type", "received", "final"];

#[derive(clap::Args)]
pub(super) struct Usage {
    /// The first day in UTC, such as 2026-01-01, or a span back from now such as 7d [default: 29 days before --until]
    #[arg(long, value_name = "DAY", value_parser = day)]
    since: Option<Day>,
    /// The last day in UTC [default: today]
    #[arg(long, value_name = "DAY", value_parser = day)]
    until: Option<Day>,
    /// Count only the events that were sent to this tenant
    #[arg(long, value_name = "NAME")]
    tenant: Option<TenantName>,
    /// Count the events that this source received instead of sent events
    #[arg(long, value_name = "NAME", conflicts_with = "tenant")]
    source: Option<SourceName>,
    /// Print CSV instead of a table
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn day(text: &str) -> Result<Day, &'static str> {
    let from_span = || input::time(text).map(Day::of);
    text.parse().or_else(|_| from_span()).map_err(|_| "must be a day such as 2026-01-31, or a span such as 7d")
}

impl Usage {
    pub(super) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let (path, columns) = match &self.source {
            Some(source) => (format!("sources/{source}/usage"), &RECEIVED_COLUMNS[..]),
            None => ("usage".into(), &SENT_COLUMNS[..]),
        };
        let query = json!({"since": self.since, "until": self.until, "tenant": self.tenant});
        let page = api.get(&path).query(query).list(usize::MAX, None).await?;
        if self.csv {
            out.bytes(&csv(&page.data, columns)?)?
        } else {
            out.page(&page, columns)?
        }
        if let Some(row) = page.data.iter().find(|row| row.text("complete") == "false") {
            note(format!("warning: not all records of {} were read, so some counts are too low.", row.text("day")));
        }
        Ok(())
    }
}

fn csv(rows: &[Record], columns: &[&str]) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns)?;
    for row in rows {
        writer.write_record(columns.iter().map(|column| as_text(row.text(column))))?;
    }
    Ok(writer.into_inner()?)
}

/// A spreadsheet runs a cell that starts like a formula, and a sender chooses its events' types.
fn as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['\t', '\r', '\n']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell }
}
