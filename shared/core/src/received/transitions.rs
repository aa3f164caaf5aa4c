//! All that can happen to a received event. A transition that returns `false` has changed nothing.

use std::time::Duration;

use super::{Reason, Received, Status};
use crate::{
    Timestamp,
    ids::{JobId, SubjectHash},
    job_outcome::{JobOutcome, JobStep},
    time::Pace,
    work::Work,
};

/// Seconds between attempts: eight of them, over nearly four hours.
const WAITS: [u64; 7] = [5, 30, 120, 600, 1800, 3600, 7200];

const MAX_ERROR_BYTES: usize = 300;

/// What came of one attempt to hand an event on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    HandedOn,
    Stale,
    Ignored(Reason),
    Retry {
        error: String,
        wait: Duration,
    },
    /// The last attempt failed too.
    Failed {
        error: String,
    },
    /// A fault that no retry would fix.
    FailedForGood {
        reason: Reason,
        error: String,
    },
}

impl Outcome {
    /// For a fault that may pass, after `attempts` earlier ones. The caller draws `chance` from `0.0..1.0`.
    pub fn of_failure(error: String, attempts: u32, chance: f64, pace: Pace) -> Self {
        let Some(&seconds) = WAITS.get(attempts as usize) else { return Self::Failed { error } };
        Self::Retry { error, wait: pace.scale(Duration::from_secs(seconds).mul_f64(0.9 + 0.2 * chance)) }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::HandedOn => Status::Processed,
            Self::Stale => Status::Stale,
            Self::Ignored(_) => Status::Ignored,
            Self::Retry { .. } => Status::Pending,
            Self::Failed { .. } | Self::FailedForGood { .. } => Status::Failed,
        }
    }

    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Retry { error, .. } | Self::Failed { error } | Self::FailedForGood { error, .. } => {
                Some(&error[..error.floor_char_boundary(MAX_ERROR_BYTES)]).filter(|error| !error.is_empty())
            }
            _ => None,
        }
    }

    pub(super) fn reason(&self) -> Option<Reason> {
        match self {
            Self::HandedOn | Self::Retry { .. } => None,
            Self::Stale => Some(Reason::Overtaken),
            Self::Ignored(reason) | Self::FailedForGood { reason, .. } => Some(*reason),
            Self::Failed { .. } => Some(Reason::RetriesExhausted),
        }
    }
}

impl<P> Received<P> {
    /// Records an attempt that had one outcome for all its targets.
    /// `false` if the event has ended meanwhile, and this attempt changes nothing about how.
    pub fn record_attempt(
        &mut self,
        outcome: &Outcome,
        sent_to: Option<&str>,
        now: Timestamp,
        retention: Duration,
    ) -> bool {
        // An erasure cannot call back a message that was on its way, and the record must not say that it did.
        let outran_erasure = self.reason == Some(Reason::BodyErased) && *outcome == Outcome::HandedOn;
        if self.work.is_none() && !outran_erasure {
            return false;
        }
        self.queue_url = sent_to.map(Into::into);
        self.end_pending_targets(outcome);
        self.advance(&self.with_targets(vec![outcome.clone()]), now, retention);
        true
    }

    pub(super) fn advance(&mut self, outcome: &Outcome, now: Timestamp, retention: Duration) {
        self.attempts += 1;
        self.error = outcome.error().map(Into::into);
        if let Outcome::Retry { wait, .. } = outcome {
            self.work = Some(Work::at(now + *wait, now));
            return;
        }
        self.end(outcome.status(), outcome.reason(), now, retention);
        if self.replay < self.replays && !self.is_erased() {
            self.begin_next_replay(now);
        }
    }

    /// Keeps it without handing it on, because its signed bytes had already come under another id.
    pub fn hold(&mut self, now: Timestamp, retention: Duration) {
        self.end(Status::Held, Some(Reason::SignatureReused), now, retention);
    }

    /// Hands it on once more, after any hand-off that is under way: to the target with this address, or without one to all.
    /// A `job` does so only once.
    pub fn ask_for_replay(&mut self, target: Option<&str>, job: Option<&JobId>, now: Timestamp) -> bool {
        if self.is_erased() || (job.is_some() && self.replayed_by.as_ref() == job) {
            return false;
        }
        self.replays += 1;
        self.replays_for.extend(target.map(|target| (self.replays, target.into())));
        self.replayed_by = job.cloned().or(self.replayed_by.take());
        match self.work {
            Some(_) => self.work = Some(Work::at(now, now)),
            None => self.begin_next_replay(now),
        }
        true
    }

    /// Makes the next attempt of a pending event due now. Unlike a replay, it adds no hand-off.
    pub fn hasten(&mut self, now: Timestamp) -> bool {
        self.work.as_mut().map(|work| *work = Work::at(now, now)).is_some()
    }

    /// Replays it for a job, which does so once however often it comes by. With `only_once`, a pending event is brought
    /// forward instead.
    pub fn replay_in(&mut self, step: JobStep<'_>, target: Option<&str>, only_once: bool, now: Timestamp) -> bool {
        if self.jobs.has(step.job) {
            return false;
        }
        let round = if only_once && self.hasten(now) {
            self.replay
        } else if self.ask_for_replay(target, Some(step.job), now) {
            self.replays
        } else {
            return false;
        };
        self.jobs.add(step.job, Some(step.number), round);
        true
    }

    /// Drops the payload. An unfinished event fails.
    pub fn erase(&mut self, now: Timestamp, retention: Duration) -> bool {
        let had_payload = self.packed.take().is_some();
        if had_payload && self.work.is_some() {
            self.end_pending_targets(&Outcome::FailedForGood { reason: Reason::BodyErased, error: String::new() });
            self.end(Status::Failed, Some(Reason::BodyErased), now, retention);
        }
        had_payload
    }

    /// Notes the subject that was found in its body, unless that has been erased since it was read.
    pub fn learn_subject(&mut self, subject: &SubjectHash) -> bool {
        !self.is_erased() && self.subject.replace(subject.clone()).as_ref() != Some(subject)
    }

    fn end(&mut self, status: Status, reason: Option<Reason>, now: Timestamp, retention: Duration) {
        self.status = status;
        self.reason = reason;
        self.work = None;
        self.finished_at = Some(now);
        self.expires_at = Some(now + retention);
        self.tell_jobs();
    }

    /// Gives the end of the current hand-off to the jobs that asked for it.
    fn tell_jobs(&mut self) {
        let outcome = match self.current_hand_off().status {
            Some(Status::Processed) => JobOutcome::Delivered,
            Some(Status::Failed) => JobOutcome::Failed,
            _ => JobOutcome::Skipped,
        };
        self.jobs.settle(self.replay, outcome);
        // The replays that were still to come will never be made.
        if self.is_erased() {
            self.jobs.settle(u32::MAX, JobOutcome::Failed);
        }
    }

    fn begin_next_replay(&mut self, now: Timestamp) {
        self.archive_hand_off();
        let next = self.replay + 1;
        let only = self.replays_for.extract_if(.., |(replay, _)| *replay <= next).last().map(|(_, target)| target);
        self.reopen_targets(next, only);
        self.queue_url = None;
        self.status = Status::Pending;
        self.reason = None;
        self.error = None;
        self.work = Some(Work::at(now, now));
        self.replay += 1;
        self.attempts = 0;
        self.finished_at = None;
        self.expires_at = None;
    }
}
