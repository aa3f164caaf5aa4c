//! What became of each hand-off of a received event.
//!
//! The latest is in the event's own fields. Earlier ones move to a list when a replay begins, so an event that is never
//! replayed pays nothing for them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Reason, Received, Status, TargetState, targets::ending_of};
use crate::Timestamp;

/// How many hand-offs are kept besides the first, so that an item stays small however often it is replayed.
const RECENT_KEPT: u32 = 20;

/// Beyond this, earlier hand-offs lose their targets, oldest first. Only very long addresses reach it.
const MAX_TARGET_BYTES: usize = 96 * 1024;

/// One hand-off of an event to its targets, including its retries. Fields that were not recorded are null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct HandOff {
    /// The message's `replay` number, which is 0 for the first hand-off.
    pub replay: u32,
    pub status: Option<Status>,
    pub reason: Option<Reason>,
    /// What went wrong in its last attempt.
    pub error: Option<String>,
    pub attempts: Option<u32>,
    pub finished_at: Option<Timestamp>,
    /// The queue that its last attempt was sent to, if it was sent.
    pub queue_url: Option<String>,
    /// The result for each target. It replaces `queue_url` unless the only target was a queue.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetState>,
}

/// The numbers of the hand-offs that are kept while `latest` is the current one.
fn kept(latest: u32) -> impl Iterator<Item = u32> {
    [0].into_iter().chain(latest.saturating_sub(RECENT_KEPT - 1).max(1)..=latest)
}

impl<P> Received<P> {
    /// The first and the 20 most recent, oldest first. The last may be under way.
    pub fn hand_offs(&self) -> Vec<HandOff> {
        let recorded = |replay| match self.earlier.iter().find(|earlier| earlier.replay == replay) {
            _ if replay == self.replay => self.current_hand_off(),
            Some(earlier) => earlier.clone(),
            None => HandOff { replay, ..HandOff::default() },
        };
        kept(self.replay).map(recorded).collect()
    }

    /// Every target that it is known to have been sent to.
    pub fn addresses(&self) -> BTreeSet<String> {
        let of = |it: HandOff| it.targets.into_iter().map(|state| state.target).chain(it.queue_url);
        self.hand_offs().into_iter().flat_map(of).collect()
    }

    pub(super) fn current_hand_off(&self) -> HandOff {
        let targets: Vec<_> = self.targets.iter().filter(|state| state.replay == self.replay).cloned().collect();
        // The event's own status also counts the targets that an earlier hand-off reached or failed at.
        let (status, reason, error) = match ending_of(&targets) {
            Some(own) => (own.status(), own.reason(), own.error().map(Into::into)),
            None => (self.status, self.reason, self.error.clone()),
        };
        HandOff {
            replay: self.replay,
            status: Some(status),
            reason,
            error,
            targets,
            attempts: Some(self.attempts),
            finished_at: self.finished_at,
            queue_url: self.queue_url.clone(),
        }
    }

    /// Moves the current hand-off to the list of earlier ones.
    pub(super) fn archive_hand_off(&mut self) {
        self.earlier.push(self.current_hand_off());
        let next = self.replay + 1;
        self.earlier.retain(|earlier| kept(next).any(|replay| replay == earlier.replay));
        let mut bytes = 0;
        for HandOff { targets, .. } in self.earlier.iter_mut().rev() {
            bytes += targets.iter().map(|it| it.target.len() + it.error.as_ref().map_or(0, String::len)).sum::<usize>();
            targets.retain(|_| bytes <= MAX_TARGET_BYTES);
        }
    }
}
