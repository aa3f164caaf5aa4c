//! The rule by which a limiter lets requests in.

use std::time::Duration;

use super::slots::SlotCounts;
use crate::{Timestamp, time::SECOND};

/// Under a rate limit a request may book its start this far ahead and wait for it, which keeps requests evenly spaced.
pub(super) const BOOKING: Duration = SECOND;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_concurrency: u32,
    /// The maximum number of requests per second.
    pub rate_limit: Option<u32>,
    pub breaker: bool,
}

impl Limits {
    pub(super) fn spacing_micros(self) -> Option<u64> {
        self.rate_limit.map(|rate| 1_000_000u64.div_ceil(rate.max(1).into()))
    }
}

/// What must hold for some requests to be let in together. The store makes it the condition of its write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// At most this many other requests are open.
    pub most_open: SlotCounts,
    pub probe: Probe,
    pub booking: Option<Booking>,
}

/// What an open breaker means for the requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// The breaker is turned off, and holds nothing back.
    NotNeeded,
    /// The one request may go as the probe, if that is due by this time and no other request is open.
    DueBy(Timestamp),
    /// Several requests cannot be a probe, so the breaker must be closed.
    NotPossible,
}

/// The requests take the first free start from `first` to `last`, and together use up `length`. All are in µs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Booking {
    pub first: u64,
    pub last: u64,
    pub length: u64,
}

impl Terms {
    /// The terms for `count` requests, at a limiter that was last seen with `open` slots. `None` if even an idle
    /// limiter has no room for so many.
    pub fn new(limits: Limits, count: u32, open: SlotCounts, now: Timestamp) -> Option<Self> {
        let most_open = open.split(limits.max_concurrency.checked_sub(count)?, limits.max_concurrency);
        let probe = match (limits.breaker, count) {
            (false, _) => Probe::NotNeeded,
            (true, 1) => Probe::DueBy(now),
            (true, _) => Probe::NotPossible,
        };
        let booking = limits.spacing_micros().map(|spacing| {
            let length = spacing * u64::from(count);
            let last = ((now + BOOKING).micros() + spacing).saturating_sub(length);
            Booking { first: now.micros(), last, length }
        });
        booking.is_none_or(|booking| booking.first <= booking.last).then_some(Self { most_open, probe, booking })
    }

    /// Whether a limiter in this state meets them. `next_start` is its first start that is not booked, in µs.
    pub(super) fn are_met(self, open: SlotCounts, probe_at: Option<Timestamp>, next_start: u64) -> bool {
        let passes_breaker = match (self.probe, probe_at) {
            (Probe::NotNeeded, _) | (_, None) => true,
            (Probe::DueBy(now), Some(probe_at)) => probe_at <= now && open == SlotCounts::default(),
            (Probe::NotPossible, Some(_)) => false,
        };
        open.fit_into(self.most_open) && passes_breaker && self.booking.is_none_or(|booking| next_start <= booking.last)
    }
}
