//! The records that the files do not name, and removing those of them that an earlier apply made.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use ulak_core::maker;

use super::{
    change::{Change, Kind, declaring_resource},
    inventory::{self, Listed},
};
use crate::cli::{
    api::{Api, unless},
    output::progress,
};

#[derive(Serialize)]
pub(super) struct Unnamed {
    pub(super) kind: Kind,
    pub(super) name: String,
    made_by: Value,
    #[serde(rename = "prunable")]
    pub(super) is_prunable: bool,
    #[serde(skip)]
    record: Listed,
}

impl Unnamed {
    pub(super) fn remark(&self) -> String {
        match declaring_resource(&self.record.view) {
            Some(resource) => format!("it belongs to the stack's resource {resource}"),
            None if self.is_prunable => "--prune would remove it".into(),
            None if self.made_by == maker::APPLY => "it stays while it has endpoints or tokens that others made".into(),
            None => "apply did not make it, so it stays".into(),
        }
    }
}

/// Endpoints come before their tenants, which is the order for removing them.
pub(super) async fn unnamed(api: &Api, changes: impl Iterator<Item = &Change>) -> Result<Vec<Unnamed>> {
    let mut named = BTreeSet::new();
    for change in changes {
        named.insert((change.kind, change.id.clone()));
        if let (Kind::Endpoint, Some((tenant, _))) = (change.kind, change.name.split_once('/')) {
            named.insert((Kind::Tenant, tenant.into()));
        }
    }
    let mut records = inventory::all(api).await?;
    records.sort_by_key(|record| std::cmp::Reverse(record.kind));

    // Erasing a tenant would take all its endpoints with it.
    let mut keep_endpoints = BTreeSet::new();
    let mut unnamed = Vec::new();
    for record in records {
        if named.contains(&(record.kind, record.id.clone())) {
            named.extend(record.tenant.map(|tenant| (Kind::Tenant, tenant)));
            continue;
        }
        let made_by = record.view["made_by"].clone();
        let mut is_prunable = made_by == maker::APPLY;
        if is_prunable && record.kind == Kind::Tenant {
            is_prunable = !keep_endpoints.contains(&record.id) && !has_tokens(api, &record).await?;
        }
        keep_endpoints.extend(record.tenant.clone().filter(|_| !is_prunable));
        unnamed.push(Unnamed { kind: record.kind, name: record.name.clone(), made_by, is_prunable, record });
    }
    Ok(unnamed)
}

async fn has_tokens(api: &Api, tenant: &Listed) -> Result<bool> {
    Ok(!api.get(&format!("{}/tokens", tenant.path)).all().await?.is_empty())
}

/// What a person is asked to confirm.
pub(super) fn consequence(api: &Api, removals: &[Unnamed]) -> String {
    let describe = |record: &Unnamed| match record.kind {
        Kind::Source | Kind::Tenant => format!("the {} {} with all its events", record.kind, record.name),
        Kind::Endpoint => format!("the endpoint {} with its pending deliveries", record.name),
        Kind::EventType => format!("the event type {}", record.name),
    };
    format!("remove {} from {}", Vec::from_iter(removals.iter().map(describe)).join(", "), api.name())
}

pub(super) async fn remove(api: &Api, removals: &[Unnamed]) -> Result<()> {
    let bar = progress("Removing", Some(removals.len()));
    for (done, Unnamed { record, .. }) in bar.wrap_iter(removals.iter().enumerate()) {
        let stopped =
            || format!("stopped after {done} of {} removals, at the {} {}", removals.len(), record.kind, record.name);
        remove_if_as_shown(api, record).await.with_context(stopped)?;
    }
    Ok(())
}

/// The question may have been open for a long time, so the record is read again.
async fn remove_if_as_shown(api: &Api, shown: &Listed) -> Result<()> {
    let Some(now) = unless(StatusCode::NOT_FOUND, api.get(&shown.path).parse::<Value>().await)? else { return Ok(()) };
    let is_same = ["created_at", "made_by"].iter().all(|field| now[field] == shown.view[field]);
    ensure!(is_same, "it has been recreated since it was listed");
    if shown.kind == Kind::Tenant {
        let is_bare = inventory::endpoints(api, &shown.id).await?.is_empty() && !has_tokens(api, shown).await?;
        ensure!(is_bare, "it has been given an endpoint or a token since it was listed");
    }
    unless(StatusCode::NOT_FOUND, api.delete(&shown.path).await).map(drop)
}
