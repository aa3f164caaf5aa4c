//! What became of the records that a job took.
//!
//! A job puts its mark on a record with the write that takes it, and the write that ends the record fills the outcome in.
//! So an outcome is as durable as the record, and a later job only adds a mark of its own.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::ids::JobId;

/// Keeps an item small, however many jobs take it.
const MOST_MARKS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobOutcome {
    Pending,
    Delivered,
    Failed,
    Cancelled,
    Skipped,
    Replayed,
    Unknown,
}

/// A job's records, counted by outcome. `delivered`, `pending`, `failed`, `cancelled` and `skipped` are always present,
/// and the other counts only if they are not 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Outcomes {
    pub delivered: u64,
    pub failed: u64,
    /// Not finished yet. Retries can continue long after the job is done.
    pub pending: u64,
    pub cancelled: u64,
    /// Selected but not sent, such as an event that the endpoint has already received.
    pub skipped: u64,
    /// Rows that are back in the outbox.
    #[serde(skip_serializing_if = "is_zero")]
    pub replayed: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub erased: u64,
    /// Refused requests that a recheck found genuine.
    #[serde(skip_serializing_if = "is_zero")]
    pub accepted: u64,
    /// Records that were erased since, were processed by an earlier release, or exceed what one request reads.
    #[serde(skip_serializing_if = "is_zero")]
    pub unknown: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Outcomes {
    pub fn count(&mut self, outcome: JobOutcome) {
        *match outcome {
            JobOutcome::Pending => &mut self.pending,
            JobOutcome::Delivered => &mut self.delivered,
            JobOutcome::Failed => &mut self.failed,
            JobOutcome::Cancelled => &mut self.cancelled,
            JobOutcome::Skipped => &mut self.skipped,
            JobOutcome::Replayed => &mut self.replayed,
            JobOutcome::Unknown => &mut self.unknown,
        } += 1;
    }

    pub fn total(&self) -> u64 {
        let Self { delivered, failed, pending, cancelled, skipped, replayed, erased, accepted, unknown } = self;
        delivered + failed + pending + cancelled + skipped + replayed + erased + accepted + unknown
    }
}

impl AddAssign for Outcomes {
    fn add_assign(&mut self, other: Self) {
        self.delivered += other.delivered;
        self.failed += other.failed;
        self.pending += other.pending;
        self.cancelled += other.cancelled;
        self.skipped += other.skipped;
        self.replayed += other.replayed;
        self.erased += other.erased;
        self.accepted += other.accepted;
        self.unknown += other.unknown;
    }
}

/// One step of one job. A step that is repeated keeps its number.
#[derive(Clone, Copy, Debug)]
pub struct JobStep<'a> {
    pub job: &'a JobId,
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct JobMark {
    job: JobId,
    /// The step that counts the record. `None` if a deliverer has acted for the job, which has yet to come by.
    step: Option<u32>,
    /// The hand-off of a received event that the job waits for. It is 0 for a delivery.
    round: u32,
    outcome: JobOutcome,
}

/// The latest jobs that took a record, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobMarks(Vec<JobMark>);

impl JobMarks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn of(&self, job: &JobId) -> Option<&JobMark> {
        self.0.iter().find(|mark| mark.job == *job)
    }

    pub fn has(&self, job: &JobId) -> bool {
        self.of(job).is_some()
    }

    /// Whether this step has taken the record, in an earlier try or in this one.
    pub fn has_step(&self, step: JobStep<'_>) -> bool {
        self.of(step.job).is_some_and(|mark| mark.step == Some(step.number))
    }

    /// Whether a deliverer has acted for the job, and no step counts the record yet.
    pub fn awaits_a_step_of(&self, job: &JobId) -> bool {
        self.of(job).is_some_and(|mark| mark.step.is_none())
    }

    /// Marks the record as pending for a job that has not taken it before.
    pub fn add(&mut self, job: &JobId, step: Option<u32>, round: u32) {
        if self.has(job) {
            return;
        }
        if self.0.len() == MOST_MARKS {
            self.0.remove(0);
        }
        self.0.push(JobMark { job: job.clone(), step, round, outcome: JobOutcome::Pending });
    }

    /// Lets this step count a record on which a deliverer has acted for its job. `false` if there is no such mark.
    pub fn adopt(&mut self, step: JobStep<'_>) -> bool {
        let mark = self.0.iter_mut().find(|mark| mark.job == *step.job && mark.step.is_none());
        mark.map(|mark| mark.step = Some(step.number)).is_some()
    }

    /// Gives this outcome to the jobs that wait for `round` or an earlier one.
    pub fn settle(&mut self, round: u32, outcome: JobOutcome) {
        for mark in self.0.iter_mut().filter(|mark| mark.outcome == JobOutcome::Pending && mark.round <= round) {
            mark.outcome = outcome;
        }
    }

    /// `None` if this step did not take the record after all.
    pub fn outcome_for(&self, step: JobStep<'_>) -> Option<JobOutcome> {
        match self.of(step.job) {
            Some(mark) => (mark.step == Some(step.number)).then_some(mark.outcome),
            None => (self.0.len() == MOST_MARKS).then_some(JobOutcome::Unknown),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_job_changes_no_earlier_outcome_and_pushes_only_the_oldest_out() {
        let jobs: Vec<_> = (0..=MOST_MARKS as u128).map(JobId::new).collect();
        let step = |index: usize, number| JobStep { job: &jobs[index], number };
        let mut marks = JobMarks::default();
        marks.add(&jobs[0], Some(7), 0);
        marks.settle(0, JobOutcome::Failed);
        marks.add(&jobs[1], Some(0), 0);
        assert_eq!(marks.outcome_for(step(1, 0)), Some(JobOutcome::Pending));
        marks.settle(0, JobOutcome::Delivered);

        let outcomes = [step(0, 7), step(0, 8), step(1, 0), step(2, 0)].map(|step| marks.outcome_for(step));
        assert_eq!(outcomes, [Some(JobOutcome::Failed), None, Some(JobOutcome::Delivered), None]);
        jobs.iter().for_each(|job| marks.add(job, Some(0), 0));
        assert_eq!(marks.outcome_for(step(0, 7)), Some(JobOutcome::Unknown));
        assert_eq!(marks.outcome_for(step(1, 0)), Some(JobOutcome::Delivered));
    }
}
