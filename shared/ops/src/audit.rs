//! Accounting for every accepted event and delivery.
//!
//! It walks each source's and tenant's own list and reads the records, so it also finds work that the due index, and
//! with it the sweeper, knows nothing about.

use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    ids::{SourceName, Uid},
    received::EventFilter,
};
use ulak_store::{
    Cursor, Env, Page, PageRequest, Result, Schedule, Wake,
    due::{OVERDUE_AFTER, is_overdue},
    inbound::{ReceivedEvents, Sources},
    outbound::{Deliveries, OutboxSightings, Sightings, Tenants},
    outbox::{Outbox, RowKey},
    parts,
    work::Task,
};

/// One call reads this many pages, which keeps it well inside a function's time.
const PAGES_A_CALL: usize = 10;
const PAGE: usize = 100;
const MOST_ROWS: usize = 5000;

/// Where an audit goes on: first through the sources, then through the tenants.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bookmark {
    Source { after: Option<SourceName>, within: Option<Cursor> },
    Tenant { after: Option<Cursor>, within: Option<(Uid, Cursor)> },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Account {
    pub finished: u64,
    /// Unfinished and on time.
    pub waiting: u64,
    /// Unfinished, and more than five minutes late.
    pub overdue: u64,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Overdue {
    pub id: String,
    /// Its source or tenant.
    pub owner: String,
    pub due_at: Timestamp,
    #[serde(skip)]
    wake: Wake,
}

/// The counts of one page of an audit. Add up all pages for the totals.
#[derive(Clone, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Audit {
    pub received: Account,
    pub deliveries: Account,
    /// How many unfinished deliveries are held because their endpoint or tenant is paused.
    pub deliveries_paused: u64,
    /// Rows that have not been dispatched yet.
    pub outbox_rows: usize,
    /// How many outbox rows have waited for more than five minutes.
    pub outbox_rows_overdue: usize,
    pub overdue_items: Vec<Overdue>,
}

impl Account {
    fn enter(&mut self, task: &impl Task, id: String, owner: &str, now: Timestamp) -> Option<Overdue> {
        match task.work() {
            None => self.finished += 1,
            Some(work) if !is_overdue(work.due, now) => self.waiting += 1,
            Some(work) => {
                self.overdue += 1;
                return Some(Overdue { id, owner: owner.into(), due_at: work.due, wake: task.wake() });
            }
        }
        None
    }
}

fn overdue_rows(seen: &Sightings, rows: &[RowKey], now: Timestamp) -> Vec<Overdue> {
    let overdue = |row: &RowKey| {
        let due_at = seen.first_seen(row).filter(|&at| is_overdue(at, now))?;
        Some(Overdue { id: row.id.clone(), owner: row.audience().into(), due_at, wake: row.wake() })
    };
    rows.iter().filter_map(overdue).collect()
}

parts! {
    pub(crate) struct Auditor {
        env: Env,
        schedule: Schedule,
        sources: Sources,
        received: ReceivedEvents,
        tenants: Tenants,
        deliveries: Deliveries,
        outbox: Outbox,
        sightings: OutboxSightings,
    }
}

impl Auditor {
    /// How much work is more than five minutes late. It is a lower bound when large.
    pub(crate) async fn count_overdue(&self) -> Result<usize> {
        let now = self.env.now();
        let (shards, seen) =
            futures::join!(self.schedule.due(Timestamp::EPOCH, now - OVERDUE_AFTER, PAGE), self.sightings.get());
        let work = shards.into_iter().map(|shard| Ok(shard?.len())).sum::<Result<usize>>()?;
        let seen = seen?;
        // Only a note of a late row is worth a look at the outbox.
        if !seen.oldest().is_some_and(|at| is_overdue(at, now)) {
            return Ok(work);
        }
        Ok(work + overdue_rows(&seen, &self.outbox.keys(MOST_ROWS).await?, now).len())
    }

    /// Audits the next part of what was accepted at `since` or later. With `repair` it wakes what is overdue.
    pub(crate) async fn audit(
        &self,
        since: Timestamp,
        from: Option<Bookmark>,
        repair: bool,
    ) -> Result<(Audit, Option<Bookmark>)> {
        let rows = if from.is_none() { self.outbox.keys(MOST_ROWS).await? } else { Vec::new() };
        let overdue_items = if rows.is_empty() {
            Vec::new()
        } else {
            overdue_rows(&self.sightings.get().await?, &rows, self.env.now())
        };
        let outbox_rows_overdue = overdue_items.len();
        let mut audit = Audit { outbox_rows: rows.len(), outbox_rows_overdue, overdue_items, ..Audit::default() };
        let mut next = from.or(Some(Bookmark::Source { after: None, within: None }));
        for _ in 0..PAGES_A_CALL {
            next = match next {
                Some(Bookmark::Source { after, within }) => self.source_page(&mut audit, since, after, within).await?,
                Some(Bookmark::Tenant { after, within }) => self.tenant_page(&mut audit, since, after, within).await?,
                None => break,
            };
        }
        if repair {
            let others = audit.overdue_items[outbox_rows_overdue..].iter().map(|item| item.wake.clone());
            let wakes = others.chain(rows.iter().map(RowKey::wake));
            self.schedule.try_wake(wakes.map(|wake| (wake, self.env.now())).collect()).await?;
        }
        Ok((audit, next))
    }

    async fn source_page(
        &self,
        audit: &mut Audit,
        since: Timestamp,
        after: Option<SourceName>,
        within: Option<Cursor>,
    ) -> Result<Option<Bookmark>> {
        let Some(source) = self.sources.list().await?.into_iter().find(|source| Some(&source.name) > after.as_ref())
        else {
            return Ok(Some(Bookmark::Tenant { after: None, within: None }));
        };
        let filter = EventFilter { since: Some(since), ..EventFilter::default() };
        let Page { items, next } =
            self.received.list(&source.uid, &filter, &PageRequest { limit: PAGE, cursor: within }).await?;
        for event in &items {
            audit.overdue_items.extend(audit.received.enter(
                event,
                event.id.to_string(),
                source.name.as_str(),
                self.env.now(),
            ));
        }
        Ok(Some(Bookmark::Source { after: if next.is_some() { after } else { Some(source.name) }, within: next }))
    }

    async fn tenant_page(
        &self,
        audit: &mut Audit,
        since: Timestamp,
        after: Option<Cursor>,
        within: Option<(Uid, Cursor)>,
    ) -> Result<Option<Bookmark>> {
        let tenants = self.tenants.list(&PageRequest { limit: 1, cursor: after.clone() }).await?;
        if let Some(tenant) = tenants.items.first() {
            // A tenant that was created since the last call may now stand first.
            let cursor = within.filter(|(uid, _)| *uid == tenant.uid).map(|(_, cursor)| cursor);
            let Page { items, next } =
                self.deliveries.since(&tenant.uid, since, &PageRequest { limit: PAGE, cursor }).await?;
            for delivery in &items {
                audit.deliveries_paused += u64::from(delivery.paused_since().is_some());
                audit.overdue_items.extend(audit.deliveries.enter(
                    delivery,
                    delivery.id.to_string(),
                    tenant.id.as_str(),
                    self.env.now(),
                ));
            }
            if let Some(next) = next {
                return Ok(Some(Bookmark::Tenant { after, within: Some((tenant.uid.clone(), next)) }));
            }
        }
        Ok(tenants.next.map(|after| Bookmark::Tenant { after: Some(after), within: None }))
    }
}
