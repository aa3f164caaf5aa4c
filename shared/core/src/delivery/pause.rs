//! Pausing an endpoint or a tenant: when the pause ends, and how long it may hold a delivery.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Invalid, Timestamp, edit::Change, time::DAY};

/// How long before a held delivery fails its owners are told.
const WARNING: Duration = DAY.saturating_mul(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// Without it, the pause lasts until someone resumes.
    pub until: Option<Timestamp>,
}

impl Pause {
    pub fn is_over(self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    /// Of several pauses that hold one delivery, the one that ends last.
    pub fn longest(pauses: impl IntoIterator<Item = Self>) -> Option<Self> {
        pauses.into_iter().max_by_key(|pause| pause.until.unwrap_or(Timestamp::MAX))
    }
}

/// What an edit says about pausing.
#[derive(Clone, Debug)]
pub struct PauseEdit {
    paused: Option<bool>,
    until: Change<Timestamp>,
}

impl PauseEdit {
    pub fn new(paused: Option<bool>, until: Change<Timestamp>, now: Timestamp) -> Result<Self, Invalid> {
        match until {
            Change::To(Some(_)) if paused == Some(false) => {
                Err(Invalid::new("paused_until", "cannot be combined with a setting that ends the pause"))
            }
            Change::To(Some(until)) if until <= now => {
                Err(Invalid::new("paused_until", "must be in the future").coded("invalid-past"))
            }
            _ => Ok(Self { paused, until }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paused.is_none() && matches!(self.until, Change::Keep)
    }

    /// `running` is the pause that is in force, if one is. A time that is given alone starts a pause.
    pub fn applied_to(&self, running: Option<Pause>) -> Option<Pause> {
        let gives_an_end = matches!(self.until, Change::To(Some(_)));
        let is_paused = self.paused.unwrap_or(gives_an_end || running.is_some());
        let mut pause = running.unwrap_or_default();
        self.until.clone().apply(&mut pause.until);
        is_paused.then_some(pause)
    }
}

/// What is due for a delivery that a pause holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhilePaused {
    Wait { warn_at: Timestamp },
    Warn { fails_at: Timestamp },
    Fail,
}

impl WhilePaused {
    /// A retention of under six days gets its warning half way, so that a short pause never raises one.
    pub fn at(now: Timestamp, held_since: Timestamp, retention: Duration) -> Self {
        let fails_at = held_since + retention;
        let warn_at = fails_at - WARNING.min(retention / 2);
        if now < warn_at {
            Self::Wait { warn_at }
        } else if now < fails_at {
            Self::Warn { fails_at }
        } else {
            Self::Fail
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: u32) -> Timestamp {
        Timestamp::EPOCH + DAY * number
    }

    #[test]
    fn an_edit_changes_only_what_it_names() {
        let open_ended = Some(Pause { until: None });
        let until = |number| Some(Pause { until: Some(day(number)) });
        for (running, paused, end, expected) in [
            (None, None, Change::Keep, None),
            (None, None, Change::To(None), None),
            (None, None, Change::To(Some(day(2))), until(2)),
            (None, Some(true), Change::Keep, open_ended),
            (until(2), None, Change::Keep, until(2)),
            (until(2), Some(true), Change::Keep, until(2)),
            (until(2), None, Change::To(None), open_ended),
            (until(2), None, Change::To(Some(day(1))), until(1)),
            (until(2), Some(false), Change::Keep, None),
            (open_ended, Some(false), Change::To(None), None),
        ] {
            let edit = PauseEdit::new(paused, end, day(0)).unwrap();
            assert_eq!(edit.applied_to(running), expected, "{running:?} {edit:?}");
        }
    }

    #[test]
    fn the_warning_comes_three_days_before_the_failure_or_half_way() {
        for (now, retention, expected) in [
            (26, 30, WhilePaused::Wait { warn_at: day(27) }),
            (27, 30, WhilePaused::Warn { fails_at: day(30) }),
            (30, 30, WhilePaused::Fail),
            (0, 2, WhilePaused::Wait { warn_at: day(1) }),
        ] {
            assert_eq!(WhilePaused::at(day(now), day(0), DAY * retention), expected);
        }
    }
}
