//! A sample of refused requests. Anyone can cause a refusal, so both the writes and the items are bounded.
//!
//! Each reason has a limit and a ring of slots of its own. A flood of one kind therefore hides no other.

use std::{net::IpAddr, time::Duration};

use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    ids::Uid,
    time::{DAY, MINUTE},
    token_bucket::TokenBucket,
    usage::Day,
};

use crate::{
    Count, Env, Page, PageRequest, Result,
    cache::Cache,
    table::{Key, Order, Record, Span, Table},
};

const SLOTS: u8 = 10;
/// A kept request is read whole, also to count it.
const MOST_KEPT_READ: usize = 25;
const BURST: u32 = 5;
const REFILL: Duration = MINUTE;
const KEPT_DAYS: u32 = 7;
pub(super) const KEPT: Duration = DAY.saturating_mul(KEPT_DAYS);

/// Each request that is not kept is counted with a write of its own, up to this burst and then ten a second. In a
/// flood beyond that, an instance adds those that it passed over to its next write.
const COUNT_BURST: u32 = 1000;
const COUNT_REFILL: Duration = Duration::from_millis(100);

/// A refused request. The record has its header names, but no header values and no body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Rejection {
    pub at: Timestamp,
    pub status_code: u16,
    /// A stable name, such as `signature_wrong`.
    pub reason: String,
    pub detail: String,
    #[schema(value_type = Option<String>)]
    pub source_ip: Option<IpAddr>,
    pub header_names: Vec<String>,
    pub body_bytes: usize,
    /// How many requests this entry represents, including earlier ones that were not sampled.
    pub count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct SampledRefusal {
    source: Uid,
    number: u8,
    rejection: Rejection,
}

pub(super) fn partition(source: &Uid) -> String {
    format!("refusals#{source}")
}

pub(super) fn kept_partition(source: &Uid) -> String {
    format!("kept#{source}")
}

/// Counts the requests that were kept whole on the day of `at`.
pub(super) fn kept_count(source: &Uid, at: Timestamp) -> Key {
    Key::new(partition(source), format!("kept#{}", at.to_utc().date_naive()))
}

/// Counts the refused requests that were not kept on the day of `at`.
fn unkept_count(source: &Uid, at: Timestamp) -> Key {
    Key::new(partition(source), format!("kept#{}#not", at.to_utc().date_naive()))
}

#[derive(Deserialize)]
struct DayCount {
    taken: u64,
}

/// What a source has refused since the start of yesterday, in UTC, and no recheck has taken since.
#[derive(Clone, Copy, Debug)]
pub struct Refused {
    pub at_least: usize,
    /// The latest in the sample.
    pub at: Timestamp,
}

impl Record for SampledRefusal {
    fn key(&self) -> Key {
        Key::new(partition(&self.source), format!("slot#{}#{}", self.rejection.reason, self.number))
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.rejection.at + KEPT)
    }
}

/// One source's requests that were not kept.
#[derive(Clone, Default)]
struct Unkept {
    writes: TokenBucket,
    unwritten: u64,
}

impl Unkept {
    /// Counts one, and gives the number to write now, if any.
    fn add(&mut self, now: Timestamp) -> Option<u64> {
        self.unwritten += 1;
        self.writes.take(COUNT_BURST, COUNT_REFILL, now).then(|| std::mem::take(&mut self.unwritten))
    }
}

/// One source's refusals for one reason.
#[derive(Clone)]
struct Sample {
    writes: TokenBucket,
    unrecorded: u64,
    slot: u8,
}

impl Sample {
    /// The slot to write and the refusals that it stands for, or `None` to leave this one out.
    fn take(&mut self, now: Timestamp) -> Option<(u8, u64)> {
        self.unrecorded += 1;
        self.writes.take(BURST, REFILL, now).then(|| {
            self.slot = (self.slot + 1) % SLOTS;
            (self.slot, std::mem::take(&mut self.unrecorded))
        })
    }
}

#[derive(Clone)]
pub struct Rejections {
    env: Env,
    table: Table,
    /// By source and reason.
    samples: Cache<(Uid, String), Option<Sample>>,
    unkept: Cache<Uid, Unkept>,
}

impl Rejections {
    pub(crate) fn of(env: Env, table: Table) -> Self {
        Self { env, table, samples: Cache::new(KEPT), unkept: Cache::new(KEPT) }
    }

    /// Records a refusal if it is in the sample, and says whether it was.
    pub async fn sample(&self, source: &Uid, rejection: Rejection) -> bool {
        let fresh = || Sample { writes: TokenBucket::default(), unrecorded: 0, slot: self.env.random() as u8 % SLOTS };
        let key = (source.clone(), rejection.reason.clone());
        let taken =
            self.samples.update(key, rejection.at, |sample| sample.get_or_insert_with(fresh).take(rejection.at));
        let Some((number, count)) = taken else { return false };
        let slot = SampledRefusal { source: source.clone(), number, rejection: Rejection { count, ..rejection } };
        if let Err(error) = self.table.put(&slot).await {
            tracing::warn!(%error, "a refusal was not recorded");
        }
        true
    }

    /// Counts a refused request that no recheck will be able to bring back.
    pub async fn count_unkept(&self, source: &Uid) -> Result<()> {
        let now = self.env.now();
        let Some(count) = self.unkept.update(source.clone(), now, |unkept| unkept.add(now)) else { return Ok(()) };
        let update = self.table.update(unkept_count(source, now)).add("taken", count);
        let written = update.set("ttl", (now + KEPT + DAY).secs()).apply().await;
        if written.is_err() {
            self.unkept.update(source.clone(), now, |unkept| unkept.unwritten += count);
        }
        written.map(drop)
    }

    /// How many were not kept on the days that a recheck reaches. After a flood it is a lower bound.
    pub async fn unkept(&self, source: &Uid) -> Result<u64> {
        let now = self.env.now();
        let days: Vec<_> = (0..=KEPT_DAYS).map(|days_ago| unkept_count(source, now - days_ago * DAY)).collect();
        self.sum(&days).await
    }

    async fn sum(&self, days: &[Key]) -> Result<u64> {
        Ok(self.table.get_all::<DayCount>(days).await?.iter().map(|day| day.taken).sum())
    }

    pub async fn of_late(&self, source: &Uid) -> Result<Option<Refused>> {
        let days = [self.env.now() - DAY, self.env.now()];
        let sample = self.list(source, &PageRequest::first(usize::MAX)).await?;
        let sample = sample.filter(|it| it.at.to_utc().date_naive() >= days[0].to_utc().date_naive()).items;
        let Some(latest) = sample.first() else { return Ok(None) };
        // The sample learns of a burst's tail only with a later refusal.
        let kept = self.sum(&days.map(|day| kept_count(source, day))).await?;
        let unkept = self.sum(&days.map(|day| unkept_count(source, day))).await?;
        let refused = (kept + unkept).max(sample.iter().map(|it| it.count).sum());
        // A recheck deletes each request that passes, and that one is refused no longer.
        let still_kept = self.still_kept(source, Day::of(days[0]).start()).await?;
        let passed = if still_kept.more { 0 } else { kept.saturating_sub(still_kept.found as u64) };
        let at_least = (refused - passed) as usize;
        Ok((at_least > 0).then_some(Refused { at_least, at: latest.at }))
    }

    /// How many of the requests that were kept since this time no recheck has found genuine.
    pub async fn still_kept(&self, source: &Uid, since: Timestamp) -> Result<Count> {
        let span = Span::times(since.max(self.env.now() - KEPT), Timestamp::MAX);
        let (items, more) =
            self.table.query(None, &kept_partition(source), &span, Order::NewestFirst, MOST_KEPT_READ).await?;
        Ok(Count { found: items.len(), more })
    }

    pub async fn list(&self, source: &Uid, page: &PageRequest) -> Result<Page<Rejection>> {
        let slots = self.table.range::<SampledRefusal>(&partition(source), &Span::prefix("slot#"), usize::MAX).await?;
        Ok(Page::of_all(slots, page, |slot| (slot.rejection.at, slot.key().sk)).map(|slot| slot.into_inner().rejection))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_buys_a_burst_and_then_one_write_a_minute() {
        let mut sample = Sample { writes: TokenBucket::default(), unrecorded: 0, slot: 8 };
        let start = Timestamp::from_secs(1_000_000);
        let taken: Vec<_> = (0..1000).filter_map(|_| sample.take(start)).collect();
        assert_eq!(taken, [(9, 1), (0, 1), (1, 1), (2, 1), (3, 1)]);
        assert_eq!([sample.take(start + MINUTE), sample.take(start + MINUTE)], [Some((4, 996)), None]);
    }

    #[test]
    fn requests_that_a_flood_passed_over_are_in_the_next_count() {
        let mut unkept = Unkept::default();
        let start = Timestamp::from_secs(1_000_000);
        assert_eq!((0..1500).filter_map(|_| unkept.add(start)).collect::<Vec<_>>(), [1; 1000]);
        assert_eq!(unkept.add(start + COUNT_REFILL), Some(501));
    }
}
