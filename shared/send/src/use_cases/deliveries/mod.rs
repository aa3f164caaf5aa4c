//! Deliveries: what happened to them, and sending them again.

pub(super) mod attempts;
pub(super) mod control;
pub(super) mod forwards;
pub(super) mod history;
pub(super) mod recoveries;
pub(super) mod search;

use serde::Deserialize;
use ulak_core::{
    Refusal, Resource, Timestamp,
    access::{Action, Actor},
    delivery::{Delivery, DeliveryStatus},
    endpoint::Endpoint,
    ids::{DeliveryId, EndpointName, EventId, EventType, Uid},
    subject::Subject,
    tenant::Tenant,
};
use ulak_store::{
    Count, Env, Page, PageRequest, Stored,
    access::Trail,
    jobs::{Jobs, Plan},
    outbound::{Backlogs, Cancellations, Deliveries, DeliveryInputs, DeliveryScope, Limiters, SendingSwitch},
    parts,
    selections::Selector,
};
use utoipa::IntoParams;

use super::{
    Redactor, Result, ShownDelivery,
    selection::{Criteria, SelectionReader, TypeList},
};
use crate::resendable::Resendable;

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeliveryFilter {
    /// `failed` is the list of what could not be delivered.
    #[param(inline)]
    pub status: Option<DeliveryStatus>,
    /// Its id or its `uid`.
    #[param(value_type = Option<String>)]
    pub endpoint_id: Option<EndpointName>,
    #[param(value_type = Option<String>)]
    pub event_id: Option<EventId>,
    #[param(value_type = Option<String>)]
    pub subject: Option<Subject>,
    #[serde(rename = "type")]
    #[param(value_type = Option<String>)]
    pub event_type: Option<EventType>,
    /// Types as in an endpoint's `event_types`, with commas between.
    #[param(value_type = Option<String>)]
    pub types: Option<TypeList>,
    #[param(value_type = Option<String>)]
    pub tag: Option<Subject>,
    /// Only events published at this time or later.
    pub since: Option<Timestamp>,
    /// Only events published at this time or earlier.
    pub until: Option<Timestamp>,
}

impl DeliveryFilter {
    fn criteria(&self) -> Criteria {
        let one_type = self.event_type.iter().filter_map(|name| name.as_str().parse().ok());
        let types = self.types.clone().map(|types| types.0).or(self.event_type.as_ref().map(|_| one_type.collect()));
        Criteria {
            tenant: None,
            endpoint: self.endpoint_id.clone(),
            types,
            subject: self.subject.clone(),
            tag: self.tag.clone(),
            since: self.since,
            until: self.until,
        }
    }
}

/// A status and a selection, as a query gives them.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SelectionFilter {
    #[param(inline)]
    status: Option<DeliveryStatus>,
    tenant: Option<String>,
    /// The endpoint's id, or its `uid` together with `tenant`.
    #[serde(alias = "endpoint_id")]
    #[param(value_type = Option<String>)]
    endpoint: Option<EndpointName>,
    /// Types as in an endpoint's `event_types`, with commas between.
    #[serde(alias = "type")]
    #[param(value_type = Option<String>)]
    types: Option<TypeList>,
    #[param(value_type = Option<String>)]
    subject: Option<Subject>,
    #[param(value_type = Option<String>)]
    tag: Option<Subject>,
    /// Only events published at this time or later.
    since: Option<Timestamp>,
    /// Only events published at this time or earlier.
    until: Option<Timestamp>,
}

pub struct Trouble {
    pub retrying: Count,
    pub held: Count,
    pub failed: Count,
}

impl Trouble {
    pub const MOST_COUNTED: usize = 100;
}

parts! {
    pub struct DeliveryService {
        env: Env,
        deliveries: Deliveries,
        trail: Trail,
        limiters: Limiters,
        switch: SendingSwitch,
        jobs: Jobs,
        selections: SelectionReader,
        selector: Selector,
        cancellations: Cancellations, backlogs: Backlogs, resendable: Resendable,
    }
}

/// Reading.
impl DeliveryService {
    pub async fn list(
        &self,
        actor: &Actor,
        tenant: &Tenant,
        filter: &DeliveryFilter,
        page: &PageRequest,
    ) -> Result<Page<ShownDelivery>> {
        actor.authorize(Action::ReadDelivery, Some(&tenant.uid))?;
        let selection = self.selections.read(Some(tenant), &filter.criteria()).await?;
        let found = match &filter.event_id {
            Some(event) => self.selector.deliveries_of_event(&selection, &tenant.uid, event, page).await?,
            None => self.selector.deliveries(&selection, filter.status.as_slice(), page).await?,
        };
        let fits = |delivery: &Stored<Delivery>| {
            filter.status.is_none_or(|status| status == delivery.status)
                && filter.event_type.as_ref().is_none_or(|wanted| *wanted == delivery.event_type)
        };
        self.show(actor, Some(&tenant.uid), found.filter(fits)).await
    }

    /// The deliveries of a selection, in all tenants unless it names one.
    pub async fn selected(
        &self,
        actor: &Actor,
        filter: SelectionFilter,
        page: &PageRequest,
    ) -> Result<Page<ShownDelivery>> {
        actor.authorize(Action::ReadDelivery, None)?;
        let SelectionFilter { status, tenant, endpoint, types, subject, tag, since, until } = filter;
        let criteria = Criteria { tenant, endpoint, types: types.map(|types| types.0), subject, tag, since, until };
        let selection = self.selections.read(None, &criteria).await?;
        self.show(actor, None, self.selector.deliveries(&selection, status.as_slice(), page).await?).await
    }

    /// Leaves out those that nobody can send again.
    pub async fn resendable(&self, page: Page<ShownDelivery>) -> Result<Page<ShownDelivery>> {
        Ok(self.resendable.among(page, |_| true).await?)
    }

    /// The failed deliveries of all tenants that can be sent again.
    pub async fn failed(&self, actor: &Actor, page: &PageRequest) -> Result<Page<ShownDelivery>> {
        actor.authorize(Action::ReadDelivery, None)?;
        let page = self.deliveries.list(DeliveryScope::AllTenants, Some(DeliveryStatus::Failed), page).await?;
        self.resendable(self.show(actor, None, page).await?).await
    }

    /// Those of all tenants that wait for a later attempt, soonest first. A page may be short.
    pub async fn retrying(&self, actor: &Actor, page: &PageRequest) -> Result<Page<ShownDelivery>> {
        actor.authorize(Action::ReadDelivery, None)?;
        let page = self.deliveries.waiting(DeliveryScope::AllTenants, page).await?;
        self.show(actor, None, page.filter(|delivery| delivery.is_retrying())).await
    }

    /// What is amiss with a tenant's deliveries, or with those to one of its endpoints.
    pub async fn trouble(&self, actor: &Actor, tenant: &Tenant, endpoint: Option<&Endpoint>) -> Result<Trouble> {
        actor.authorize(Action::ReadDelivery, Some(&tenant.uid))?;
        let scope =
            endpoint.map_or(DeliveryScope::Tenant(&tenant.uid), |it| DeliveryScope::Endpoint(&tenant.uid, &it.id));
        let counted = PageRequest::first(Trouble::MOST_COUNTED);
        let failed = |page| async move {
            let failed = self.deliveries.failed(scope, &page).await?;
            self.resendable.among(failed.filter(|delivery| delivery.status == DeliveryStatus::Failed), |_| true).await
        };
        let (mut waiting, failed, backlogs) = futures::try_join!(
            self.deliveries.waiting(scope, &counted),
            Page::gather(counted.clone(), failed),
            self.backlogs.list_of(Some(&tenant.uid), &counted),
        )?;
        let retrying = waiting.count_where(|delivery| delivery.is_retrying());
        // One that was held before its first attempt is listed only among all deliveries, which cost more to search.
        if !waiting.items.is_empty() || !backlogs.items.is_empty() {
            let pending = |page| async move { self.deliveries.list(scope, Some(DeliveryStatus::Pending), &page).await };
            waiting = Page::gather(counted, pending).await?;
        }
        Ok(Trouble { retrying, held: waiting.count_where(|delivery| delivery.hold.is_some()), failed: failed.count() })
    }

    pub async fn get(&self, actor: &Actor, tenant: &Tenant, id: &DeliveryId) -> Result<ShownDelivery> {
        actor.authorize(Action::ReadDelivery, Some(&tenant.uid))?;
        let redactor = Redactor::new(&self.trail, actor, Some(&tenant.uid)).await?;
        Ok(redactor.delivery(self.stored(tenant, id).await?.into_inner()))
    }

    /// Finds a delivery by its id alone, in any tenant.
    pub async fn find(&self, actor: &Actor, id: &DeliveryId) -> Result<Option<ShownDelivery>> {
        actor.authorize(Action::ReadDelivery, None)?;
        let redactor = Redactor::new(&self.trail, actor, None).await?;
        Ok(self.deliveries.get(&id.tenant(), id).await?.map(|delivery| redactor.delivery(delivery.into_inner())))
    }

    /// Puts each delivery's `error` in place of its mask, if the actor may see payloads.
    pub async fn reveal_errors(&self, actor: &Actor, deliveries: &mut [ShownDelivery]) -> Result<()> {
        for delivery in deliveries.iter_mut().filter(|delivery| delivery.error.is_some()) {
            let tenant = delivery.id.tenant();
            if let Some(permit) = self.trail.permit_if_allowed(actor, Action::RevealEvent, Some(&tenant)).await? {
                delivery.reveal_error(&permit);
            }
        }
        Ok(())
    }

    async fn stored(&self, tenant: &Tenant, id: &DeliveryId) -> Result<Stored<Delivery>> {
        Ok(self.deliveries.get(&tenant.uid, id).await?.ok_or(Resource::Delivery.not_found())?)
    }

    async fn show(
        &self,
        actor: &Actor,
        tenant: Option<&Uid>,
        page: Page<Stored<Delivery>>,
    ) -> Result<Page<ShownDelivery>> {
        let redactor = Redactor::new(&self.trail, actor, tenant).await?;
        Ok(page.map(|delivery| redactor.delivery(delivery.into_inner())))
    }
}

/// Sending again, and holding back.
impl DeliveryService {
    /// Adds one send, with a fresh retry schedule.
    pub async fn resend(&self, actor: &Actor, tenant: &Tenant, id: &DeliveryId) -> Result<ShownDelivery> {
        actor.authorize(Action::Resend, Some(&tenant.uid))?;
        let delivery = self.stored(tenant, id).await?;
        let last_cancellation = self.check_sendable(&delivery).await?;
        // A person is waiting for the result, so an open breaker lets a probe through at once.
        self.limiters.probe_now(&delivery.limiter()).await?;
        let now = self.env.now();
        let horizon = self.env.lease_horizon();
        let resend = |delivery: &mut Delivery| {
            delivery.spare(last_cancellation);
            delivery.resend(now, horizon);
            true
        };
        let delivery = self.deliveries.reopen(delivery, resend).await?.ok_or(Resource::Delivery.not_found())?;
        Ok(Redactor::new(&self.trail, actor, Some(&tenant.uid)).await?.delivery(delivery))
    }

    /// Sends a delivery now, and says whether anything changed. Unlike a resend, it leaves alone one that has arrived,
    /// unless `again` is set.
    pub async fn send_now(&self, actor: &Actor, tenant: &Tenant, id: &DeliveryId, again: bool) -> Result<bool> {
        actor.authorize(Action::Resend, Some(&tenant.uid))?;
        let delivery = self.stored(tenant, id).await?;
        let last_cancellation = self.check_sendable(&delivery).await?;
        self.limiters.probe_now(&delivery.limiter()).await?;
        let now = self.env.now();
        let horizon = self.env.lease_horizon();
        let send_now = |delivery: &mut Delivery| {
            delivery.send_now(again, now, horizon).then(|| delivery.spare(last_cancellation)).is_some()
        };
        Ok(self.deliveries.reopen(delivery, send_now).await?.is_some())
    }

    /// Refuses a delivery that cannot be sent. Gives the number of the latest cancellation, which a resend overrules.
    async fn check_sendable(&self, delivery: &Delivery) -> Result<u64> {
        let inputs = self.deliveries.inputs(delivery).await?;
        check_sendable(delivery, &inputs)?;
        let withdrawal = inputs.event.and_then(|event| event.withdrawn);
        Ok(self.cancellations.last_number().await?.max(withdrawal.unwrap_or_default()))
    }

    pub async fn is_paused(&self, actor: &Actor) -> Result<bool> {
        actor.authorize(Action::ReadStatus, None)?;
        Ok(self.switch.is_paused().await?)
    }

    /// How often sending has been paused or resumed.
    pub async fn switches(&self, actor: &Actor) -> Result<u64> {
        actor.authorize(Action::ReadStatus, None)?;
        Ok(self.switch.switches().await?)
    }

    /// Holds all tenants' deliveries back, or lets them go.
    pub async fn set_paused(&self, actor: &Actor, paused: bool) -> Result<()> {
        actor.authorize(Action::PauseSending, None)?;
        self.switch.set_paused(paused).await?;
        if !paused {
            self.jobs.start(Plan::Resume).await?;
        }
        Ok(())
    }
}

fn check_sendable(delivery: &Delivery, inputs: &DeliveryInputs) -> Result<(), Refusal> {
    if inputs.event.as_ref().is_none_or(|event| event.is_erased()) {
        return Err(Refusal::NothingToSend);
    }
    match &inputs.endpoint {
        Some(endpoint) => endpoint.require_active(),
        None if delivery.url.is_some() => Ok(()),
        None => Err(Refusal::EndpointDeleted),
    }
}
