//! `ulak apply`: plan every entry, show the difference, and only then change anything.

mod change;
mod entry;
mod event_type;
mod file;
mod import;
mod inventory;
mod openapi;
mod plan;
mod prune;
mod pull;
mod source;
mod subscriber;
mod values;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use serde_json::Value;
use ulak_core::{maker, redact};

use self::{
    change::{Action, Change, Kind, fault_of},
    entry::Entry,
    file::File,
    plan::Plan,
    values::Secrets,
};
pub(super) use self::{import::Import, pull::pull};
use super::{
    api::Api,
    error::failure,
    input::Confirmation,
    output::{Output, note, progress},
};

#[derive(clap::Args)]
pub(super) struct Apply {
    /// The TOML files; if several define the same record, the fields of the later file win
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Check the files and show the difference, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Only compare, and exit 1 on a difference; needs no secrets, works for an operator, and lists records that are
    /// not in the files
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,
    /// Also remove records that an earlier apply created and that are no longer in the files
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    confirmation: Confirmation,
}

impl Apply {
    pub(super) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let files = self.files.iter().map(|path| File::read(path)).collect::<Result<Vec<_>>>()?;
        let entries = entry::merged(&files)?;
        note(format!("Gateway: {}", api.name()));
        let secrets = if self.check { Secrets::Ignored } else { Secrets::Read };
        let changes = plan_all(api, secrets, &entries).await?;
        let mut unnamed = Vec::new();
        if self.check || self.prune {
            unnamed = prune::unnamed(api, changes.iter().map(|(_, change)| change)).await?;
        }
        let mut plan = Plan::of(changes);
        (plan.removals, plan.unnamed) = unnamed.into_iter().partition(|record| self.prune && record.is_prunable);
        plan.show(out)?;

        if self.dry_run {
            return plan.report(api, out, Some("This was a dry run."));
        } else if self.check {
            plan.report(api, out, Some("Secrets were not compared."))?;
            let differs = || failure("the gateway differs from the files", "apply them, or correct them");
            return if plan.count() == 0 { Ok(()) } else { Err(differs()) };
        }
        if !plan.removals.is_empty() {
            self.confirmation.ask(&prune::consequence(api, &plan.removals))?;
        }
        let marked = |method, path: &str| api.call(method, path).header(maker::HEADER, maker::APPLY);
        plan.carry_out(marked, |entry, message| entry.blame("", message)).await?;
        prune::remove(api, &plan.removals).await?;
        plan.report(api, out, None)?;
        if plan.changes().any(|change| change.action == Action::Create && change.kind == Kind::Source) {
            note("`ulak sources list` shows the URLs to give to providers.");
        }
        Ok(())
    }
}

/// Each entry with its change, unless any entry is at fault. Then every such entry is reported.
async fn plan_all<'a>(api: &Api, secrets: Secrets, entries: &'a [Entry<'a>]) -> Result<Vec<(&'a Entry<'a>, Change)>> {
    let mut seen = BTreeSet::new();
    let mut changes = Vec::new();
    let bar = progress("Checking", Some(entries.len()));
    for entry in bar.wrap_iter(entries.iter()) {
        let (field, message) = match fault_of(plan_one(api, secrets, entry).await)? {
            Ok(change) if seen.insert((change.kind, change.id.clone())) => {
                changes.push((entry, change));
                continue;
            }
            Ok(change) => (String::new(), format!("the {} {} is named twice", change.kind, change.name)),
            Err(fault) => fault,
        };
        bar.suspend(|| note(format!("error: {}", entry.blame(&field, &message))));
    }
    if changes.len() < entries.len() {
        return Err(failure("nothing was changed", "correct the lines above, and apply again"));
    }
    Ok(changes)
}

async fn plan_one(api: &Api, secrets: Secrets, entry: &Entry<'_>) -> Result<Change> {
    let fields = entry.filled_in(secrets)?;
    let mut change = match entry.kind {
        Kind::Source => source::plan(api, secrets, fields).await?,
        Kind::EventType => event_type::plan(api, fields).await?,
        Kind::Tenant => subscriber::plan_tenant(api, secrets, fields).await?,
        Kind::Endpoint => subscriber::plan_endpoint(api, secrets, fields).await?,
    };
    for difference in &mut change.fields {
        if change.action == Action::Create {
            // A new entry was compared with the defaults, which are not shown as values that it had.
            difference.from = Value::Null;
        }
        // A URL that is kept out of the file may be a credential, as Slack's is, and must stay out of CI logs too.
        if ["url", "public_url"].contains(&difference.field.as_str()) && entry.is_from_variable(&difference.field) {
            for value in [&mut difference.from, &mut difference.to] {
                *value = value.as_str().map(redact::address).into();
            }
        }
    }
    Ok(change)
}
