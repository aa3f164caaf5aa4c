//! Received events whose route leads to a tenant: whether they have reached its endpoints.

use ulak_core::{
    Resource,
    access::{Action, Actor},
    delivery::DeliveryStatus,
    received::{CopyStatus, EventFilter},
};
use ulak_store::{
    Page, PageRequest,
    access::Trail,
    inbound::{Received, ReceivedEvents, Source, TenantCopies, TenantCopy},
    outbound::Tenants,
    parts,
};

use super::DeliveryService;
use crate::use_cases::{Redactor, Result, ShownDelivery};

/// A received event, with the worst status among its tenants' copies if it has any.
pub type WithCopyStatus = (Received, Option<CopyStatus>);

parts! {
    pub struct ForwardService {
        trail: Trail,
        received: ReceivedEvents,
        copies: TenantCopies,
        tenants: Tenants,
        sending: DeliveryService,
    }
}

impl ForwardService {
    pub async fn copies(&self, actor: &Actor, event: &Received) -> Result<Vec<TenantCopy<ShownDelivery>>> {
        actor.authorize(Action::ReadDelivery, None)?;
        let redactor = Redactor::new(&self.trail, actor, None).await?;
        let show = |TenantCopy { tenant, event_id, status, deliveries }: TenantCopy| {
            let deliveries = deliveries.into_iter().map(|delivery| redactor.delivery(delivery)).collect();
            TenantCopy { tenant, event_id, status, deliveries }
        };
        Ok(self.copies.of(event).await?.into_iter().map(show).collect())
    }

    pub async fn with_statuses(&self, actor: &Actor, page: Page<Received>) -> Result<Page<WithCopyStatus>> {
        actor.authorize(Action::ReadDelivery, None)?;
        let page = self.copies.of_each(page).await?;
        Ok(page.map(|(event, copies)| (event, copies.iter().map(|copy| copy.status).min())))
    }

    /// Those of one page of a source's newest events whose copies are amiss.
    pub async fn failing(&self, actor: &Actor, source: &Source, page: PageRequest) -> Result<Page<WithCopyStatus>> {
        actor.authorize(Action::ReadReceived, None)?;
        if !source.routes_to_a_tenant() {
            return Ok(Page::empty());
        }
        let events = self.received.list(&source.uid, &EventFilter::default(), &page).await?;
        Ok(self.with_statuses(actor, events).await?.filter(|(_, status)| status.is_some_and(CopyStatus::is_amiss)))
    }

    /// Sends now the deliveries of an event's copies that are pending or have failed. `false` if all copies are at rest
    /// and have none, so that only a replay can send the event again.
    pub async fn send_now(&self, actor: &Actor, event: &Received) -> Result<bool> {
        actor.authorize(Action::Resend, None)?;
        let mut is_open = false;
        for copy in self.copies.of(event).await? {
            is_open |= copy.is_under_way();
            let unfinished = [DeliveryStatus::Pending, DeliveryStatus::Failed];
            for delivery in copy.deliveries.iter().filter(|delivery| unfinished.contains(&delivery.status)) {
                let tenant = self.tenants.get(&copy.tenant).await?.ok_or(Resource::Tenant.not_found())?;
                self.sending.send_now(actor, &tenant, &delivery.id, false).await?;
                is_open = true;
            }
        }
        Ok(is_open)
    }

    /// Whether a replay would add a second send beside one that is on its way.
    pub async fn is_under_way(&self, actor: &Actor, event: &Received) -> Result<bool> {
        actor.authorize(Action::ReadDelivery, None)?;
        Ok(self.copies.of(event).await?.iter().any(TenantCopy::is_under_way))
    }
}
