//! Everyday work on the API's resources, and the flags that they share.

pub(super) mod access;
mod bulk;
pub(super) mod deliveries;
mod endpoint_settings;
pub(super) mod endpoints;
pub(super) mod event_types;
pub(super) mod events;
mod export;
mod flags;
pub(super) mod jobs;
mod pausing;
pub(super) mod publish;
pub(super) mod send;
pub(super) mod set_aside;
mod signing;
pub(super) mod sources;
pub(super) mod subjects;
pub(super) mod tenants;
pub(super) mod tokens;

use std::{fmt::Display, num::NonZeroUsize};

use anyhow::{Result, ensure};
use http::StatusCode;
use ulak_core::ids::TenantName;

use super::{
    api::{Api, Call, unless},
    error::report,
    output::{Output, note, progress},
    record::Page,
};

#[derive(clap::Args)]
pub(super) struct Paging {
    /// Take at most this many
    #[arg(long, default_value = "50", value_name = "N")]
    limit: NonZeroUsize,
    /// Take them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on from the next_cursor of an earlier --json reply
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
}

impl Paging {
    pub(super) async fn read(self, list: Call<'_>) -> Result<Page> {
        list.list(if self.all { usize::MAX } else { self.limit.get() }, self.cursor).await
    }

    async fn show(self, list: Call<'_>, out: &Output, columns: &[&str]) -> Result<()> {
        out.page(&self.read(list).await?, columns)
    }
}

/// A tenant exists from its first use, so a mistyped name is no error. A key that may not ask gets no hint.
pub(super) async fn warn_if_unknown(api: &Api, tenant: &TenantName) {
    if let Ok(None) = unless(StatusCode::NOT_FOUND, api.get(&format!("tenants/{tenant}")).once().bytes().await) {
        note(format!(
            "warning: the tenant {tenant} has not been used before; if that is a typo, see `ulak tenants list`"
        ));
    }
}

/// Prints a short-lived link.
pub(super) async fn link(call: Call<'_>, out: &Output) -> Result<()> {
    let link = call.record().await?;
    out.field(&link, "url")?;
    note(format!("Whoever has the link can use it until {}.", link.text("expires_at")));
    Ok(())
}

/// Makes a call for each id, and lists the replies. One that fails does not stop the rest.
async fn call_each<'a, T: Display>(
    out: &Output,
    ids: &[T],
    call: impl Fn(&T) -> Call<'a>,
    columns: &[&str],
) -> Result<()> {
    let bar = progress("Asking", Some(ids.len()));
    let mut done = Page::default();
    for id in bar.wrap_iter(ids.iter()) {
        match call(id).record().await {
            Ok(record) => done.data.push(record),
            Err(error) if ids.len() == 1 => return Err(error),
            Err(error) => _ = bar.suspend(|| report(&error.context(id.to_string()))),
        }
    }
    drop(bar);
    out.page(&done, columns)?;
    ensure!(done.data.len() == ids.len(), "{} of {} failed", ids.len() - done.data.len(), ids.len());
    Ok(())
}
