//! Ranges of one partition, and lists that are spread over many.
//!
//! A page of a list costs one query a shard and one batch read, however much is stored.

use std::str::FromStr;

use aws_sdk_dynamodb::types::AttributeValue;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use ulak_core::Timestamp;

use super::{Entry, Index, Item, Key, SHARDS, Stored, Table, shard, text};
use crate::{Error, Result, pool::pooled};

/// Sorts after every character that keys are made of.
const LAST: char = '~';

// A cursor holds a sort key and no owner, so it gives its bearer no further access.
/// An opaque position in a list. Pass it as `cursor` to get the next page.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor(pub(crate) String);

#[derive(Debug, thiserror::Error)]
#[error("is not a cursor from this list")]
pub struct BadCursor;

impl Cursor {
    /// The place just before everything listed at `time` or later.
    pub fn at(time: Timestamp) -> Self {
        Self(time.into())
    }

    /// The place just after everything listed at `time` or earlier.
    pub(crate) fn after(time: Timestamp) -> Self {
        Self(format!("{time}#{LAST}"))
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.0.split('#').next()?.parse().ok()
    }
}

impl FromStr for Cursor {
    type Err = BadCursor;
    fn from_str(text: &str) -> Result<Self, BadCursor> {
        let bytes = text.strip_prefix("c1").and_then(|rest| BASE64_URL_SAFE_NO_PAD.decode(rest).ok());
        let key = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).filter(|key| key.len() <= 512);
        key.map(Self).filter(|cursor| cursor.time().is_some()).ok_or(BadCursor)
    }
}

impl TryFrom<String> for Cursor {
    type Error = BadCursor;
    fn try_from(text: String) -> Result<Self, BadCursor> {
        text.parse()
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "c1{}", BASE64_URL_SAFE_NO_PAD.encode(&self.0))
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

#[derive(Clone, Debug)]
pub struct PageRequest {
    pub limit: usize,
    pub cursor: Option<Cursor>,
}

impl PageRequest {
    pub fn first(limit: usize) -> Self {
        Self { limit, cursor: None }
    }
}

#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }

    pub fn filter(mut self, keep: impl FnMut(&T) -> bool) -> Self {
        self.items.retain(keep);
        self
    }

    /// A page of records that were read whole, newest first. `place` gives each one's time and id.
    pub fn of_all(mut items: Vec<T>, request: &PageRequest, place: impl Fn(&T) -> (Timestamp, String)) -> Self {
        let cursor = |item: &T| {
            let (time, id) = place(item);
            Cursor(format!("{time}#{id}"))
        };
        items.retain(|item| request.cursor.as_ref().is_none_or(|after| cursor(item) < *after));
        items.sort_by_cached_key(|item| std::cmp::Reverse(cursor(item)));
        let more = items.len() > request.limit;
        items.truncate(request.limit);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    NewestFirst,
    OldestFirst,
}

/// The sort keys from `from` to `to`, both included.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) from: String,
    pub(crate) to: String,
}

impl Span {
    pub(crate) fn prefix(prefix: impl Into<String>) -> Self {
        let from = prefix.into();
        Self { to: format!("{from}{LAST}"), from }
    }

    pub(crate) fn all() -> Self {
        Self { from: "!".into(), to: LAST.into() }
    }

    /// Keys that start with a time from `from` to `to`.
    pub(crate) fn times(from: Timestamp, to: Timestamp) -> Self {
        Self { from: from.into(), to: format!("{to}{LAST}") }
    }
}

/// Records in the order of a time, spread over [`SHARDS`] partitions of an index or of the table itself.
#[derive(Clone, Debug)]
pub(crate) struct List {
    pub(super) index: Option<Index>,
    name: String,
    span: Span,
}

impl List {
    pub(crate) fn new(index: Index, name: impl Into<String>) -> Self {
        Self { index: Some(index), ..Self::in_table(name) }
    }

    pub(crate) fn in_table(name: impl Into<String>) -> Self {
        Self { index: None, name: name.into(), span: Span::times(Timestamp::EPOCH, Timestamp::MAX) }
    }

    pub(crate) fn between(self, from: Timestamp, to: Timestamp) -> Self {
        Self { span: Span::times(from, to), ..self }
    }

    pub(crate) fn partition(&self, shard: u8) -> String {
        format!("{}#{shard:x}", self.name)
    }

    pub(crate) fn key(&self, time: Timestamp, id: &str) -> Key {
        Key::new(self.partition(shard(id)), format!("{time}#{id}"))
    }

    pub(crate) fn entry(&self, time: Timestamp, id: &str) -> Entry {
        let Key { pk, sk } = self.key(time, id);
        Entry { index: self.index.expect("only a list in an index has entries"), partition: pk, sort: sk }
    }
}

impl Table {
    /// Up to `limit` items of one partition, and whether there may be more. The table is read consistently.
    pub(crate) async fn query(
        &self,
        index: Option<Index>,
        partition: &str,
        span: &Span,
        order: Order,
        limit: usize,
    ) -> Result<(Vec<Item>, bool)> {
        let mut items = Vec::new();
        let mut start = None;
        // DynamoDB refuses a range that runs backwards.
        if span.from > span.to {
            return Ok((items, false));
        }
        let (partition_name, sort_name) = index.map_or(("pk".into(), "sk".into()), Index::attributes);
        loop {
            let request = (self.client.query().table_name(self.name()))
                .set_index_name(index.map(|index| format!("ix{}", index as u8)))
                .consistent_read(index.is_none())
                .key_condition_expression(format!("{partition_name} = :key AND {sort_name} BETWEEN :low AND :high"))
                .expression_attribute_values(":key", AttributeValue::S(partition.into()))
                .expression_attribute_values(":low", AttributeValue::S(span.from.clone()))
                .expression_attribute_values(":high", AttributeValue::S(span.to.clone()))
                .scan_index_forward(order == Order::OldestFirst)
                .limit((limit - items.len()).min(10_000) as i32)
                .set_exclusive_start_key(start);
            let reply = request.send().await.map_err(|why| Error::unavailable("Query", why))?;
            items.extend(reply.items.unwrap_or_default());
            start = reply.last_evaluated_key;
            if start.is_none() || items.len() >= limit {
                return Ok((items, start.is_some()));
            }
        }
    }

    /// The first `limit` live records of one partition of the table.
    pub(crate) async fn range<T: DeserializeOwned>(
        &self,
        pk: &str,
        span: &Span,
        limit: usize,
    ) -> Result<Vec<Stored<T>>> {
        let name = format!("query {:?}", (pk, &span.from, &span.to, limit));
        let table = self.clone();
        let pk = pk.to_owned();
        let span = span.clone();
        let query = async move |asked: Vec<()>| {
            Ok(vec![table.query(None, &pk, &span, Order::OldestFirst, limit).await?.0; asked.len()])
        };
        let items = pooled(name, (), query).await?;
        items.into_iter().filter_map(|item| self.decode_live(Some(item)).transpose()).collect()
    }

    /// Deletes a range of one partition.
    pub(crate) async fn delete_range(&self, pk: &str, span: &Span) -> Result<()> {
        loop {
            let (items, more) = self.query(None, pk, span, Order::OldestFirst, 25).await?;
            let keys = items.iter().map(Key::of).collect::<Result<Vec<_>>>()?;
            try_join_all(keys.iter().map(|key| self.delete(key)).collect::<Vec<_>>()).await?;
            if !more {
                return Ok(());
            }
        }
    }

    /// The next items of several lists merged into one. Those of an index hold keys only.
    pub(crate) async fn merge(&self, lists: &[List], order: Order, request: &PageRequest) -> Result<Page<Item>> {
        // Shards are filled evenly, so each holds a small part of a page. One more, as the cursor's own item comes back.
        let each = request.limit.min(request.limit / 4 + 6) + 2;
        self.merge_shards(lists, order, request, each).await
    }

    /// Merges as [`merge`](Self::merge) does, reading `each` items of every shard.
    pub(crate) async fn merge_shards(
        &self,
        lists: &[List],
        order: Order,
        request: &PageRequest,
        each: usize,
    ) -> Result<Page<Item>> {
        let after = request.cursor.as_ref().map(|cursor| &cursor.0);
        let shards = lists.iter().flat_map(|list| (0..SHARDS).map(move |shard| (list, shard)));
        let reads: Vec<_> = shards.map(|(list, shard)| self.read_shard(list, shard, after, order, each)).collect();
        let shards = try_join_all(reads).await?;

        let in_order = |a: &String, b: &String| if order == Order::OldestFirst { a.cmp(b) } else { b.cmp(a) };
        // Past the end of a shard that was cut short, that shard may hold items that we have not seen.
        let ends = shards.iter().filter(|(_, more)| *more).filter_map(|(items, _)| items.last());
        let horizon = ends.map(|(sort, _)| sort.clone()).min_by(in_order);
        let mut merged: Vec<_> = shards.into_iter().flat_map(|(items, _)| items).collect();
        merged
            .retain(|(sort, _)| Some(sort) != after && horizon.as_ref().is_none_or(|end| in_order(sort, end).is_le()));
        merged.sort_by(|a, b| in_order(&a.0, &b.0));
        merged.dedup_by(|a, b| a.0 == b.0);

        let more = horizon.is_some() || merged.len() > request.limit;
        merged.truncate(request.limit);
        let next = merged.last().filter(|_| more).map(|(sort, _)| Cursor(sort.clone()));
        Ok(Page { items: merged.into_iter().map(|(_, item)| item).collect(), next })
    }

    /// The time of a list's newest entry.
    pub(crate) async fn latest(&self, list: &List) -> Result<Option<Timestamp>> {
        let reads: Vec<_> =
            (0..SHARDS).map(|shard| self.read_shard(list, shard, None, Order::NewestFirst, 1)).collect();
        let newest = try_join_all(reads).await?.into_iter().flat_map(|(items, _)| items);
        Ok(newest.filter_map(|(sort, _)| Cursor(sort).time()).max())
    }

    async fn read_shard(
        &self,
        list: &List,
        shard: u8,
        after: Option<&String>,
        order: Order,
        limit: usize,
    ) -> Result<(Vec<(String, Item)>, bool)> {
        let mut span = list.span.clone();
        match (after, order) {
            (Some(after), Order::OldestFirst) => span.from = span.from.max(after.clone()),
            (Some(after), Order::NewestFirst) => span.to = span.to.min(after.clone()),
            (None, _) => {}
        }
        let sort_name = list.index.map_or("sk".into(), |index| index.attributes().1);
        let (items, more) = self.query(list.index, &list.partition(shard), &span, order, limit).await?;
        let items = items.into_iter().map(|item| Ok((text(&item, &sort_name)?.to_owned(), item)));
        Ok((items.collect::<Result<_>>()?, more))
    }

    /// A page of records. An index only hints at them; each is then read from the table as it is now.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        lists: &[List],
        order: Order,
        request: &PageRequest,
    ) -> Result<Page<Stored<T>>> {
        let Page { items, next } = self.merge(lists, order, request).await?;
        let keys = items.iter().map(Key::of).collect::<Result<Vec<_>>>()?;
        Ok(Page { items: self.get_all(&keys).await?, next })
    }
}
