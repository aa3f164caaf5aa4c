//! The copies of received events that routes have given to tenants, with their deliveries.

use std::borrow::Borrow;

use futures::{StreamExt, TryStreamExt, stream};
use ulak_core::{
    delivery::Delivery,
    ids::{EventId, TenantName},
    received::{CopyStatus, Status, forwarded_id},
    route::Target,
    time::MINUTE,
};

use super::Received;
use crate::{
    Env, Page, Result, Stored,
    jobs::{Replay, ReplayMode},
    outbound::{Deliveries, SentEvents, Tenants},
};

const EVENTS_AT_ONCE: usize = 25;

/// The latest copy of one event that one tenant was given. `D` is the form of its deliveries.
pub struct TenantCopy<D = Delivery> {
    pub tenant: TenantName,
    pub event_id: EventId,
    pub status: CopyStatus,
    pub deliveries: Vec<D>,
}

impl<D: Borrow<Delivery>> TenantCopy<D> {
    /// Whether the copy or one of its deliveries will still be attempted, even if another delivery has failed.
    pub fn is_under_way(&self) -> bool {
        let mut statuses = self.deliveries.iter().map(|delivery| CopyStatus::of(delivery.borrow()));
        self.status.is_under_way() || statuses.any(CopyStatus::is_under_way)
    }
}

crate::parts! {
    pub struct TenantCopies {
        env: Env,
        tenants: Tenants,
        events: SentEvents,
        deliveries: Deliveries,
    }
}

impl TenantCopies {
    /// It reads nothing for an event that went to no tenant.
    pub async fn of(&self, event: &Received) -> Result<Vec<TenantCopy>> {
        let mut copies = Vec::new();
        for state in event.targets().into_iter().filter(|state| state.status == Status::Processed) {
            if let Some(tenant) = Target::tenant_at(&state.target) {
                copies.push(self.read(event, tenant, forwarded_id(&event.id, state.replay)).await?);
            }
        }
        Ok(copies)
    }

    pub async fn of_each(&self, page: Page<Received>) -> Result<Page<(Received, Vec<TenantCopy>)>> {
        let reads: Vec<_> = page.items.iter().map(|event| self.of(event)).collect();
        let copies: Vec<_> = stream::iter(reads).buffered(EVENTS_AT_ONCE).try_collect().await?;
        Ok(Page { items: page.items.into_iter().zip(copies).collect(), next: page.next })
    }

    /// The events that a replay takes. One that must send nothing twice leaves out those of which a copy is under way.
    pub async fn taken_by(&self, plan: &Replay, page: Page<Received>) -> Result<Page<Received>> {
        let page = page.filter(|event| plan.takes(event));
        if plan.mode != ReplayMode::Once {
            return Ok(page);
        }
        let page = self.of_each(page).await?;
        Ok(page.filter(|(_, copies)| !copies.iter().any(TenantCopy::is_under_way)).map(|(event, _)| event))
    }

    async fn read(&self, original: &Received, tenant: TenantName, event_id: EventId) -> Result<TenantCopy> {
        let mut copy = TenantCopy { tenant, event_id, status: CopyStatus::Missing, deliveries: Vec::new() };
        let Some(owner) = self.tenants.get(&copy.tenant).await? else { return Ok(copy) };
        // The first delivery is written last. Whether all exist must therefore be asked before they are read.
        let is_dispatched = match self.events.get(&owner.uid, &copy.event_id).await? {
            Some(event) => self.events.is_dispatched(&event).await?,
            None if original.finished_at.is_some_and(|at| at + 5 * MINUTE < self.env.now()) => return Ok(copy),
            // Its row is still in the outbox.
            None => false,
        };
        let deliveries = self.deliveries.of_event(&owner.uid, &copy.event_id).await?;
        copy.deliveries = deliveries.into_iter().map(Stored::into_inner).collect();
        let statuses = copy.deliveries.iter().map(CopyStatus::of);
        copy.status =
            statuses.chain((!is_dispatched).then_some(CopyStatus::Pending)).min().unwrap_or(CopyStatus::NotTaken);
        Ok(copy)
    }
}
