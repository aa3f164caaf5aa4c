//! `ulak jobs`, and waiting for the jobs that other commands start.

use std::time::Duration;

use anyhow::{Context as _, Result};
use ulak_core::ids::JobId;

use super::Paging;
use crate::cli::{
    api::Api,
    error::failure,
    output::{Output, note, progress},
    record::Record,
};

pub(super) const POLL: Duration = Duration::from_millis(400);

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List the jobs that people have started
    List(Paging),
    /// Show a job's progress and outcomes
    Get { id: JobId },
    /// Wait until a job is done
    Wait { id: JobId },
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let (id, no_wait) = match self {
            Self::List(paging) => return list(api, out, paging).await,
            Self::Get { id } => (id, true),
            Self::Wait { id } => (id, false),
        };
        let job = api.get(&format!("jobs/{id}")).record().await?;
        Waiting { no_wait }.follow(api, out, job).await
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Waiting {
    /// Return without waiting for the result
    #[arg(long)]
    pub(super) no_wait: bool,
}

impl Waiting {
    pub(super) async fn follow(self, api: &Api, out: &Output, mut job: Record) -> Result<()> {
        if !self.no_wait && job.text("status") == "running" {
            let id = job.text("id");
            note(format!("Waiting for {id}, which goes on even if you press Ctrl-C."));
            let counter = progress("Handled", None);
            while job.text("status") == "running" {
                tokio::time::sleep(POLL).await;
                let now = api.get(&format!("jobs/{id}")).record().await;
                job = now.with_context(|| {
                    format!("cannot read the job's progress; run `ulak jobs wait {id}` to follow it again")
                })?;
                counter.set_position(job.text("handled").parse()?);
            }
        }
        show(out, &job)?;
        if let Ok(count @ 1..) = job.text("not_kept").parse::<u64>() {
            note(format!("warning: refused requests of the last week that were not kept: at least {count}."));
            note("A recheck cannot bring those back. Ask the provider to send them again.");
        }
        if !self.no_wait && job.text("status") == "failed" {
            return Err(failure(
                format!("the job failed: {}", job.text("error")),
                "fix the cause, then start the job again",
            ));
        }
        Ok(())
    }
}

/// Those of a job's outcomes that are not 0, such as `3 delivered, 1 failed`.
fn outcomes(job: &Record) -> String {
    let Ok(counts) = serde_json::from_str::<Record>(&job.text("outcomes")) else { return String::new() };
    let counts = counts.fields().into_iter().filter(|(_, count)| count.get() != "0");
    counts.map(|(outcome, count)| format!("{} {outcome}", count.get())).collect::<Vec<_>>().join(", ")
}

fn cell(job: &Record, field: &str) -> String {
    if field == "outcomes" { outcomes(job) } else { job.text(field) }
}

async fn list(api: &Api, out: &Output, paging: Paging) -> Result<()> {
    let page = paging.read(api.get("jobs")).await?;
    out.page_with(&page, &["id", "kind", "status", "handled", "outcomes", "created_at"], cell)
}

fn show(out: &Output, job: &Record) -> Result<()> {
    out.either(job, || out.rows(job.fields().into_iter().map(|(name, _)| [name.clone(), cell(job, &name)])))?;
    if let Some(count @ 1..) = job.parse::<serde_json::Value>()?["outcomes"]["pending"].as_u64() {
        note(format!("Still on their way: {count}. `ulak jobs get {}` shows their outcomes.", job.text("id")));
    }
    Ok(())
}
