//! Following a job to the end of what it started.

use askama::Template;
use axum::response::Response;
use ulak_core::{Resource, job_outcome::Outcomes};
use ulak_store::{
    jobs::{Job, Plan, SETTLED},
    outcomes::JobReport,
};
use ulak_web::{app::Call, extract::Route, named::OfTenant, problem::Result};

use super::job_scope::JobScope;
use crate::pages::{Badge, Tone, Visit, job_kind, show};

#[derive(Template)]
#[template(path = "portal/job.html")]
pub(crate) struct JobPage<'a> {
    visit: &'a Visit,
    job: &'a Job,
    outcomes: Outcomes,
    withdrawn: Option<u64>,
    scope: JobScope,
}

impl JobPage<'_> {
    pub(crate) async fn show(mut visit: Visit, call: &Call, report: JobReport) -> Result<Response> {
        let JobReport { job, outcomes, withdrawn } = report;
        let scope = JobScope::of(&visit, call, &job).await?;
        let is_changing = job.finished_at.is_none() || outcomes.pending > 0;
        visit.live = is_changing.then(|| {
            format!("{:?}", (job.handled, job.finished_at, outcomes.delivered, outcomes.pending, outcomes.failed))
        });
        show(JobPage { visit: &visit, job: &job, outcomes, withdrawn, scope })
    }

    /// A job is shown as running while what it sent is on its way, even if the job itself is done.
    fn badge(&self) -> Badge {
        match self.visit.live {
            _ if self.job.error.is_some() => Badge::job(self.visit, self.job),
            Some(_) => Badge::new(self.visit, (Tone::Waiting, "running")),
            None if self.outcomes.failed > 0 => Badge::new(self.visit, (Tone::Warning, self.failed_label())),
            None if self.awaits_its_last_look() => Badge::new(self.visit, (Tone::Waiting, "finished")),
            None if self.has_all_arrived() => Badge::new(self.visit, (Tone::Good, "finished")),
            None if self.scope.still_refused.is_some() => Badge::new(self.visit, (Tone::Warning, "job-incomplete")),
            None => Badge::job(self.visit, self.job),
        }
    }

    fn failed_label(&self) -> &'static str {
        if matches!(self.job.plan, Plan::Recover(_) | Plan::ReplayRows(_)) {
            "job-failed-again"
        } else {
            "job-not-sent"
        }
    }

    /// Whether it sends things, so that it matters how many have arrived even if none has.
    fn sends(&self) -> bool {
        matches!(self.job.plan, Plan::Recover(_) | Plan::Replay(_) | Plan::Backfill(_))
    }

    /// An erasure of a subject looks once more, for events that the index did not have yet.
    fn awaits_its_last_look(&self) -> bool {
        let is_recent = self.job.finished_at.is_some_and(|at| self.visit.now() < at + SETTLED);
        is_recent && matches!(&self.job.plan, Plan::EraseSubject { reach, .. } if !reach.is_last_look())
    }

    fn is_a_replay(&self) -> bool {
        matches!(self.job.plan, Plan::Replay(_))
    }

    /// The address of the list that shows why its records have failed.
    fn failures(&self) -> Option<String> {
        match self.job.plan {
            Plan::Recover(_) | Plan::Backfill(_) => Some(format!("{}/undeliverable", self.visit.home())),
            Plan::ReplayRows(_) => Some("/console/set-aside".into()),
            Plan::Replay(_) => self.scope.source_page.as_ref().map(|page| format!("{page}?status=failed")),
            _ => None,
        }
    }

    /// The outcomes that are shown only if they are not 0, with the ids of their texts. Each has a hint that says why.
    fn others(&self) -> Vec<(&'static str, u64)> {
        let Outcomes { cancelled, skipped, replayed, unknown, .. } = self.outcomes;
        let all = [
            ("job-cancelled", cancelled),
            ("job-withdrawn", self.withdrawn.unwrap_or_default()),
            ("job-replayed", replayed),
            ("job-skipped", skipped),
            ("job-unknown", unknown),
        ];
        all.into_iter().filter(|&(_, count)| count > 0).collect()
    }

    fn has_all_arrived(&self) -> bool {
        let is_done = self.job.finished_at.is_some() && self.job.error.is_none();
        // A backfill skips what the endpoint has had.
        let had = if matches!(self.job.plan, Plan::Backfill(_)) { self.outcomes.skipped } else { 0 };
        let has_all = self.outcomes.delivered > 0 && self.outcomes.delivered + had == self.outcomes.total();
        is_done && self.sends() && has_all && !self.scope.leads_to_a_tenant
    }

    fn progress(&self) -> u64 {
        if self.sends() { self.outcomes.delivered } else { self.job.handled }
    }

    /// How many the person was told there would be.
    fn expected(&self) -> u64 {
        let told = self.visit.query.get("expected").parse().ok().filter(|_| self.job.finished_at.is_none());
        self.job.handled.max(told.unwrap_or(0))
    }
}

pub(super) async fn progress(visit: Visit, call: Call, OfTenant(tenant): OfTenant, route: Route) -> Result<Response> {
    let report = call.0.recoveries.get(&call.1, &tenant, &route.id(Resource::Job)?).await?;
    JobPage::show(visit, &call, report).await
}
