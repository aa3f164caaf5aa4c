//! Each target's own course within a hand-off.
//!
//! Most events go to one queue, and then the event's own fields say it all. Only others keep a state for each target.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Outcome, Reason, Received, Status};
use crate::{
    Timestamp,
    ids::{EventId, InboundId},
    route::Target,
};

/// An event's status for one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TargetState {
    /// A queue's URL, the ARN of a topic or a bus, or `tenant:<name>`.
    pub target: String,
    pub status: Status,
    pub reason: Option<Reason>,
    /// What went wrong in its last attempt.
    pub error: Option<String>,
    /// The `replay` number of this target's latest hand-off. A replay to other targets does not change it.
    pub replay: u32,
}

/// What one attempt did about one target.
#[derive(Clone, Debug)]
pub struct Handled {
    pub target: Target,
    pub outcome: Outcome,
    /// Whether a message went out, taken or not.
    pub was_sent: bool,
}

impl TargetState {
    fn after(target: String, outcome: &Outcome, replay: u32) -> Self {
        let status = outcome.status();
        let reason = outcome.reason();
        let error = outcome.error().map(Into::into);
        Self { target, status, reason, error, replay }
    }

    /// `None` while it is pending.
    fn ending(&self) -> Option<Outcome> {
        match (self.status, self.reason) {
            (Status::Processed, _) => Some(Outcome::HandedOn),
            (Status::Stale, _) => Some(Outcome::Stale),
            (Status::Ignored, Some(reason)) => Some(Outcome::Ignored(reason)),
            (Status::Failed, Some(reason)) => {
                Some(Outcome::FailedForGood { reason, error: self.error.clone().unwrap_or_default() })
            }
            _ => None,
        }
    }
}

impl Outcome {
    /// The outcome of an event with several targets: unfinished while any target is, and otherwise failed if any has failed.
    pub fn overall(outcomes: impl Iterator<Item = Self>) -> Self {
        let rank = |outcome: &Self| match outcome {
            Self::Retry { .. } => 0,
            Self::Failed { .. } | Self::FailedForGood { .. } => 1,
            Self::HandedOn => 2,
            Self::Stale => 3,
            Self::Ignored(_) => 4,
        };
        outcomes.min_by_key(rank).unwrap_or(Self::Ignored(Reason::NoRoute))
    }
}

/// How these targets ended, taken together. `None` while one is pending, or if there are none.
pub(super) fn ending_of(states: &[TargetState]) -> Option<Outcome> {
    let endings = states.iter().map(TargetState::ending).collect::<Option<Vec<_>>>()?;
    (!endings.is_empty()).then(|| Outcome::overall(endings.into_iter()))
}

/// The id that a tenant gets with one of an event's hand-offs.
pub fn forwarded_id(event: &InboundId, replay: u32) -> EventId {
    let id = if replay == 0 { event.to_string() } else { format!("{event}-{replay}") };
    id.parse().expect("it has only the characters of a name")
}

impl<P> Received<P> {
    /// Empty until an attempt has reached a target.
    pub fn targets(&self) -> Vec<TargetState> {
        let Self { status, reason, replay, .. } = *self;
        let only =
            |url: &String| TargetState { target: url.clone(), status, reason, error: self.error.clone(), replay };
        self.targets.iter().cloned().chain(self.queue_url.iter().map(only)).collect()
    }

    /// Whether the next attempt is to send to this target, if the routes lead there.
    pub fn is_owed_to(&self, target: &Target) -> bool {
        let address = target.address();
        match self.targets.iter().find(|state| state.target == address) {
            Some(state) => state.status == Status::Pending,
            None => !self.is_for_one_target,
        }
    }

    /// Records an attempt that was made for each target that was owed one. `false` if it changes nothing.
    pub fn record_targets(&mut self, handled: &[Handled], now: Timestamp, retention: Duration) -> bool {
        if let ([Handled { target: Target::Queue(url), outcome, was_sent }], []) = (handled, &self.targets[..]) {
            return self.record_attempt(outcome, was_sent.then_some(url), now, retention);
        }
        // An erasure cannot call back what was on its way, and the record must not say that it did.
        let is_late = self.work.is_none();
        if is_late && self.reason != Some(Reason::BodyErased) {
            return false;
        }
        // A pending target that this attempt left out is one that the routes no longer lead to.
        self.end_pending_targets(&Outcome::Ignored(Reason::NoRoute));
        let erased = Outcome::FailedForGood { reason: Reason::BodyErased, error: String::new() };
        let mut outcomes = Vec::new();
        for Handled { target, outcome, .. } in handled {
            let outcome = if is_late && *outcome != Outcome::HandedOn { &erased } else { outcome };
            self.set_state(TargetState::after(target.address(), outcome, self.replay));
            outcomes.push(outcome.clone());
            if let Target::Tenant(name) = target
                && !self.tenants.contains(name)
            {
                self.tenants.push(name.clone());
            }
        }
        self.queue_url = None;
        self.advance(&self.with_targets(outcomes), now, retention);
        true
    }

    /// What the event as a whole makes of an attempt's outcomes.
    pub(super) fn with_targets(&self, outcomes: Vec<Outcome>) -> Outcome {
        Outcome::overall(outcomes.into_iter().chain(self.targets.iter().filter_map(TargetState::ending)))
    }

    fn set_state(&mut self, new: TargetState) {
        match self.targets.iter_mut().find(|state| state.target == new.target) {
            Some(state) => *state = new,
            None => self.targets.push(new),
        }
    }

    pub(super) fn end_pending_targets(&mut self, outcome: &Outcome) {
        for state in self.targets.iter_mut().filter(|state| state.status == Status::Pending) {
            *state = TargetState::after(std::mem::take(&mut state.target), outcome, self.replay);
        }
    }

    /// Chooses whom the hand-off numbered `replay` is for: the one target that was asked for, those that a failed event
    /// has not reached, or else all.
    pub(super) fn reopen_targets(&mut self, replay: u32, only: Option<String>) {
        let open = |target| TargetState { target, status: Status::Pending, reason: None, error: None, replay };
        self.is_for_one_target = only.is_some();
        if only.is_some() {
            self.targets = self.targets();
        } else if self.status != Status::Failed {
            self.targets.clear();
        }
        self.targets.retain(|state| state.status != Status::Ignored);
        let failed = self.targets.iter().filter(|state| state.status == Status::Failed);
        for target in only.map_or_else(|| failed.map(|state| state.target.clone()).collect(), |only| vec![only]) {
            self.set_state(open(target));
        }
    }
}
