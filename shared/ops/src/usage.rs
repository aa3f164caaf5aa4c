//! The job that counts a day, and reading what has been counted.

use std::time::Duration;

use futures::future::try_join_all;
use ulak_core::{
    Invalid,
    access::{Action, Actor},
    ids::TenantName,
    time::{DAY, HOUR, MINUTE},
    usage::Day,
};
use ulak_store::{
    Env, Failure, Page, PageRequest, Result, Schedule,
    inbound::{Source, Sources},
    jobs::{Job, Jobs, Plan, SETTLED, Stage, Step, no_such_stage},
    outbound::{OutboxSightings, Tenants},
    parts,
    subjects::NestedCursor,
    usage::{Calendar, Owner, OwnerKind, UsageCounter, UsageQuery, UsageReader, UsageRow},
};

const OWNERS_A_STEP: usize = 10;
/// Work that is stuck for longer has raised an alarm, and must not keep a day from being counted.
const LONGEST_WAIT: Duration = HOUR.saturating_mul(12);
const JOBS_LOOKED_AT: usize = 100;
const DEFAULT_DAYS: u32 = 30;

parts! {
    pub(crate) struct DayCounter {
        env: Env,
        schedule: Schedule,
        sightings: OutboxSightings,
        tenants: Tenants,
        sources: Sources,
        jobs: Jobs,
        counter: UsageCounter,
        calendar: Calendar,
    }
}

impl DayCounter {
    pub(crate) async fn step(&self, job: &Job, stage: Stage, day: Day) -> Result<Step> {
        let may_wait = self.env.now() < day.end() + LONGEST_WAIT;
        let later = Step::again(self.env.now() + MINUTE);
        match stage {
            Stage::Outbox if may_wait && self.is_still_dispatched(day).await? => Ok(later),
            Stage::Outbox => Ok(Step::done(0)),
            Stage::Tenants => {
                let tenants = self.tenants.names(&job.page_of(OWNERS_A_STEP)).await?;
                self.count(day, tenants.map(|(name, uid)| Owner::tenant(&name, &uid))).await
            }
            Stage::Sources => {
                let place = NestedCursor::of(job.place.cursor.as_ref());
                let sources = self.sources.list_after(place.last_name(), OWNERS_A_STEP).await?;
                let last = sources.get(OWNERS_A_STEP - 1);
                let next = last.map(|source| NestedCursor::place_of(source.name.as_str()));
                let items = sources.iter().map(|source| Owner::source(&source.name, &source.uid)).collect();
                self.count(day, Page { items, next }).await
            }
            Stage::AwaitJobs if may_wait && self.is_a_tenant_being_erased().await? => Ok(later),
            Stage::AwaitJobs => self.calendar.close(day).await.map(|()| Step::done(0)),
            _ => Err(no_such_stage()),
        }
    }

    /// A dispatch that a fault has held up goes on to write records under the time when it began.
    async fn is_still_dispatched(&self, day: Day) -> Result<bool> {
        let cutoff = day.end() + SETTLED;
        let has_old_row = self.sightings.get().await?.oldest().is_some_and(|seen| seen <= cutoff);
        Ok(has_old_row || self.schedule.oldest_due(cutoff).await?.is_some())
    }

    /// A deleted tenant is in no list, so its erasure counts it.
    async fn is_a_tenant_being_erased(&self) -> Result<bool> {
        let is_uncounted = |job: &Job| {
            let has_counted = !matches!(self.jobs.stage(job), Ok(Stage::SetAsideRows | Stage::Usage));
            matches!(job.plan, Plan::EraseTenant { .. }) && job.finished_at.is_none() && !has_counted
        };
        Ok(self.jobs.list(&PageRequest::first(JOBS_LOOKED_AT)).await?.items.iter().any(is_uncounted))
    }

    /// Stays with these owners until each is counted to its end.
    async fn count(&self, day: Day, owners: Page<Owner>) -> Result<Step> {
        let counts: Vec<_> = owners.items.iter().map(|owner| self.counter.count_on(owner, day)).collect();
        let are_done = try_join_all(counts).await?.into_iter().all(|is_done| is_done);
        Ok(if are_done { Step::paged(owners.items.len(), owners.next) } else { Step::again(self.env.now()) })
    }
}

/// The first and the last day of a listing. The default is the 30 days up to today.
#[derive(Clone, Copy, Default)]
pub struct Days {
    pub since: Option<Day>,
    pub until: Option<Day>,
}

impl Days {
    /// The first and the last day, with the defaults filled in.
    pub fn bounds(self, today: Day) -> (Day, Day) {
        let until = self.until.unwrap_or(today);
        let since = self.since.unwrap_or(Day::of(until.start() - DAY * (DEFAULT_DAYS - 1)));
        (since, until)
    }
}

parts! {
    pub struct UsageService {
        env: Env,
        reader: UsageReader,
        tenants: Tenants,
    }
}

impl UsageService {
    /// A tenant that has been erased keeps its usage, under its name.
    pub async fn of_tenants(
        &self,
        actor: &Actor,
        tenant: Option<&TenantName>,
        days: Days,
        page: &PageRequest,
    ) -> Result<Page<UsageRow>, Failure> {
        actor.authorize(Action::ReadUsage, None)?;
        let only = match tenant {
            Some(name) => Some(match self.tenants.resolve(name.as_str()).await? {
                Some(tenant) => (tenant.id.to_string(), Some(Owner::tenant(&tenant.id, &tenant.uid))),
                None => (name.to_string(), None),
            }),
            None => None,
        };
        self.list(OwnerKind::Tenant, only, days, page).await
    }

    pub async fn of_source(
        &self,
        actor: &Actor,
        source: &Source,
        days: Days,
        page: &PageRequest,
    ) -> Result<Page<UsageRow>, Failure> {
        actor.authorize(Action::ReadUsage, None)?;
        let only = (source.name.to_string(), Some(Owner::source(&source.name, &source.uid)));
        self.list(OwnerKind::Source, Some(only), days, page).await
    }

    async fn list(
        &self,
        kind: OwnerKind,
        only: Option<(String, Option<Owner>)>,
        days: Days,
        page: &PageRequest,
    ) -> Result<Page<UsageRow>, Failure> {
        if days.since.zip(days.until).is_some_and(|(since, until)| until < since) {
            return Err(Invalid::new("until", "must not be before `since`").into());
        }
        let (since, until) = days.bounds(Day::of(self.env.now()));
        Ok(Box::pin(self.reader.list(&UsageQuery { kind, only, since, until }, page)).await?)
    }
}
