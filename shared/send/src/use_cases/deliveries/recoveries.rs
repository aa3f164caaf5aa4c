//! Sending again all that was missed: how much that is, starting it, and what came of it.

use serde::Deserialize;
use ulak_core::{
    Invalid, Resource, Timestamp,
    access::{Action, Actor},
    endpoint::Endpoint,
    ids::{JobId, Uid},
    selection::{DryRun, Selection},
    tenant::Tenant,
};
use ulak_store::{
    Count, Env,
    jobs::{Job, Jobs, Plan, Recover, RecoverScope},
    outcomes::{JobOutcomes, JobReport, MOST_READ_FOR_A_JOB},
    parts,
};
use utoipa::ToSchema;

use crate::{
    recovery::Recovery,
    use_cases::{
        Result,
        selection::{Criteria, SelectionReader},
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Since)]
pub struct RecoveryInput {
    /// Deliveries that failed at this time or later.
    pub since: Timestamp,
    /// Deliveries that failed at this time or earlier. The default is now.
    pub until: Option<Timestamp>,
    /// Also makes an extra attempt now for each delivery that is waiting for a retry and was created before `until`.
    #[serde(default)]
    pub retrying: bool,
    /// Only count what would be sent.
    #[serde(default)]
    pub dry_run: bool,
    /// Narrows it by type and by the time of publishing, as a page's list does.
    #[serde(skip)]
    pub events: Criteria,
}

impl RecoveryInput {
    pub fn since(since: Timestamp) -> Self {
        Self { since, until: None, retrying: false, dry_run: false, events: Criteria::default() }
    }
}

#[derive(Clone, Copy)]
pub enum RecoveryScope<'a> {
    AllTenants,
    /// Its active endpoints, and its `webhook_url` deliveries.
    Tenant(&'a Tenant),
    WebhookUrls(&'a Tenant),
    Endpoint(&'a Endpoint),
}

impl RecoveryScope<'_> {
    fn tenant(&self) -> Option<&Uid> {
        match self {
            Self::AllTenants => None,
            Self::Tenant(tenant) | Self::WebhookUrls(tenant) => Some(&tenant.uid),
            Self::Endpoint(endpoint) => Some(&endpoint.tenant_uid),
        }
    }

    fn plan(
        self,
        RecoveryInput { since, until, retrying, .. }: RecoveryInput,
        mut selection: Selection,
    ) -> Result<Recover> {
        if until.is_some_and(|until| until < since) {
            return Err(Invalid::new("until", "must not be before `since`").into());
        }
        let scope = match self {
            Self::AllTenants => RecoverScope::Endpoint { endpoint: None },
            Self::Tenant(tenant) => RecoverScope::Tenant { tenant: tenant.uid.clone(), urls_only: false },
            Self::WebhookUrls(tenant) => RecoverScope::Tenant { tenant: tenant.uid.clone(), urls_only: true },
            Self::Endpoint(endpoint) => {
                endpoint.require_active()?;
                RecoverScope::Endpoint { endpoint: Some((endpoint.tenant_uid.clone(), endpoint.id.clone())) }
            }
        };
        selection.tenant = match self {
            Self::AllTenants => None,
            Self::Tenant(tenant) | Self::WebhookUrls(tenant) => Some((tenant.id.clone(), tenant.uid.clone())),
            Self::Endpoint(endpoint) => {
                selection.endpoint = Some(endpoint.id.clone());
                Some((endpoint.tenant.clone(), endpoint.tenant_uid.clone()))
            }
        };
        Ok(Recover { scope, since, until, retrying, selection: Some(selection) })
    }
}

/// What a recovery would send, if it were given this `until`.
pub struct RecoveryCount {
    pub failed: Count,
    /// Those that it would bring forward.
    pub retrying: Count,
    pub until: Timestamp,
}

impl RecoveryCount {
    pub fn total(&self) -> Count {
        Count { found: self.failed.found + self.retrying.found, more: self.failed.more || self.retrying.more }
    }

    pub fn dry_run(&self) -> DryRun {
        self.total().up_to(self.until)
    }
}

parts! {
    pub struct RecoveryService {
        env: Env,
        recovery: Recovery, selections: SelectionReader,
        outcomes: JobOutcomes,
        jobs: Jobs,
    }
}

impl RecoveryService {
    async fn plan(&self, scope: RecoveryScope<'_>, input: RecoveryInput) -> Result<Recover> {
        let selection = self.selections.read_for_action(None, &input.events).await?;
        scope.plan(input, selection)
    }

    /// What [`start`](Self::start) would send.
    pub async fn count(&self, actor: &Actor, scope: RecoveryScope<'_>, input: RecoveryInput) -> Result<RecoveryCount> {
        actor.authorize(Action::ReadDelivery, scope.tenant())?;
        let mut plan = self.plan(scope, input).await?;
        let until = self.env.end_of_range(plan.until).await;
        plan.until = Some(until);
        let failures = self.recovery.failures(&plan, self.env.now()).await?;
        let (failed, retrying) = self.recovery.count(&failures).await?;
        Ok(RecoveryCount { failed, retrying, until })
    }

    pub async fn start(&self, actor: &Actor, scope: RecoveryScope<'_>, input: RecoveryInput) -> Result<Job> {
        actor.authorize(Action::Recover, scope.tenant())?;
        let plan = self.plan(scope, input).await?;
        if let RecoveryScope::Endpoint(endpoint) = scope {
            self.recovery.probe_backlog(&endpoint.limiter()).await?;
        }
        Ok(self.jobs.start(Plan::Recover(plan)).await?)
    }

    /// Brings forward all that waits for a later attempt, and leaves alone what has failed.
    pub async fn retry_now(&self, actor: &Actor, endpoint: &Endpoint) -> Result<Job> {
        let input = RecoveryInput { retrying: true, ..RecoveryInput::since(Timestamp::MAX) };
        self.start(actor, RecoveryScope::Endpoint(endpoint), input).await
    }

    /// A recovery, a backfill or a cancellation within this tenant.
    pub async fn get(&self, actor: &Actor, tenant: &Tenant, id: &JobId) -> Result<JobReport> {
        actor.authorize(Action::ReadDelivery, Some(&tenant.uid))?;
        let is_own = |job: &Job| job.plan.tenant() == Some(&tenant.uid);
        let job = self.jobs.get(id).await?.filter(is_own).ok_or(Resource::Job.not_found())?;
        Ok(self.outcomes.report(job, MOST_READ_FOR_A_JOB).await?)
    }
}
