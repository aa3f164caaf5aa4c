//! Refused requests, kept whole so that they can be verified again once a setting is fixed.
//!
//! The first ones of each day are kept, so a flood pushes nothing out, and a process that has met the day's limit does
//! not ask again. A request may hold credentials, and the receiver cannot read the key ring. So each is sealed under
//! the token in its URL, which rests beside it as the source's record has it: sealed under the ring.

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Method};
use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    ids::{Uid, token},
    secrets::Sealed,
    time::DAY,
};
use ulak_signatures::Secret;

use super::{
    BlobExpiry, Source,
    bodies::{head, unpack},
    refusals::{self, KEPT, kept_partition as partition},
    secrets::token_purpose,
};
use crate::{
    Cursor, Env, Error, Packed, Page, Result, Stored,
    cache::Cache,
    jobs::Folder,
    key_ring::{Vault, key_from, open_bytes, seal_bytes},
    ports::Blobs,
    table::{Key, Order, Record, Span, Table},
};

/// A larger request goes to the bucket, which then costs less than the table.
const MAX_INLINE_BYTES: usize = 16 * 1024;

/// Once a source's requests of one day have had this many bytes, no more are kept.
const MAX_BYTES_A_DAY: u64 = 1 << 30;

/// A request as it arrived.
#[derive(Clone)]
pub struct Incoming {
    pub method: Method,
    /// API Gateway decodes it, and `ulak dev` does not. It is empty in a request that was kept.
    pub path: String,
    /// Not decoded, and without its `?`.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub source_ip: Option<IpAddr>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    source: Uid,
    pub id: String,
    pub at: Timestamp,
    source_ip: Option<IpAddr>,
    token: Sealed,
    /// Empty if it is in the bucket.
    #[serde(with = "serde_bytes")]
    sealed: Vec<u8>,
    blob: Option<String>,
}

impl Record for Kept {
    fn key(&self) -> Key {
        Key::new(partition(&self.source), format!("{}#{}", self.at, self.id))
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.at + KEPT)
    }
}

impl Kept {
    fn purpose(&self) -> String {
        format!("refused request {} {}", self.source, self.id)
    }

    fn secret(&self, token: &str) -> String {
        format!("{} {token}", self.purpose())
    }
}

/// The day and the limit under which each source was last found full.
pub(crate) type FullDays = Cache<Uid, (String, u32)>;

#[derive(Clone)]
pub struct KeptRequests {
    pub(crate) env: Env,
    pub(crate) table: Table,
    pub(crate) expiry: BlobExpiry,
    pub(crate) vault: Vault,
    pub(crate) blobs: Arc<dyn Blobs>,
    pub(crate) full_days: FullDays,
}

impl KeptRequests {
    /// Keeps a request that came with the source's `url_token`. `false` if the day's limit has been reached.
    pub async fn keep(&self, source: &Source, url_token: &str, request: &Incoming) -> Result<bool> {
        let at = self.env.now();
        let headers = request.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        let bytes = headers.sum::<usize>() + request.query.len() + request.body.len();
        if !self.count_against_limit(source, at, bytes as u64).await? {
            return Ok(false);
        }
        let id = token(self.env.random(), 25);
        let token = source.token.sealed.clone();
        let source = source.uid.clone();
        let source_ip = request.source_ip;
        let mut kept = Kept { source, id, at, source_ip, token, sealed: Vec::new(), blob: None };
        let line = serde_json::json!([request.method.as_str(), request.query]).to_string() + "\n";
        let packed = Packed::new(&[&head(&request.headers), line.as_bytes(), &request.body].concat());
        let sealed = seal_bytes(&key_from(&kept.secret(url_token)), &kept.purpose(), packed.0, self.env.random());
        if sealed.len() <= MAX_INLINE_BYTES {
            kept.sealed = sealed;
        } else {
            let key = self.expiry.new_key(Folder::Refused, &format!("{}/{}", kept.source, kept.id)).await?;
            self.blobs.put(&key, sealed.into()).await?;
            kept.blob = Some(key);
        }
        self.table.put(&kept).await.map(|()| true)
    }

    async fn count_against_limit(&self, source: &Source, now: Timestamp, bytes: u64) -> Result<bool> {
        let limit = source.settings.refused_a_day();
        let today = (now.to_utc().date_naive().to_string(), limit);
        if limit == 0 || self.full_days.peek(&source.uid, now).as_ref() == Some(&today) {
            return Ok(false);
        }
        let count = self
            .table
            .update(refusals::kept_count(&source.uid, now))
            .add("taken", 1)
            .add("bytes", bytes)
            .set("ttl", (now + 2 * DAY).secs());
        let has_room = "(attribute_not_exists(#taken) OR #taken < :limit) \
                        AND (attribute_not_exists(#bytes) OR #bytes < :max_bytes)";
        let taken = count.only_if(has_room).value("limit", limit).value("max_bytes", MAX_BYTES_A_DAY).apply().await?;
        if !taken {
            self.full_days.update(source.uid.clone(), now, |full| *full = today);
        }
        Ok(taken)
    }

    /// The kept requests after `cursor` that came by `until`, oldest first.
    pub async fn page(
        &self,
        source: &Uid,
        until: Timestamp,
        cursor: Option<&Cursor>,
        limit: usize,
    ) -> Result<Page<Kept>> {
        let mut span = Span::times(self.env.now() - KEPT, until);
        span.from = span.from.max(cursor.map(|cursor| format!("{}!", cursor.0)).unwrap_or_default());
        let (items, more) = self.table.query(None, &partition(source), &span, Order::OldestFirst, limit).await?;
        let next = items.last().filter(|_| more).map(Key::of).transpose()?.map(|key| Cursor(key.sk));
        let live = items.into_iter().filter_map(|item| self.table.decode_live(Some(item)).transpose());
        Ok(Page { items: live.map(|kept| kept.map(Stored::into_inner)).collect::<Result<_>>()?, next })
    }

    /// The request and the token that it came with. `None` if another recheck has just finished with it.
    pub async fn open(&self, kept: &Kept) -> Result<Option<(Incoming, Secret)>> {
        let sealed = match &kept.blob {
            Some(key) => self.blobs.get(key).await?.map(Vec::from),
            None => Some(kept.sealed.clone()),
        };
        let Some(sealed) = sealed else { return Ok(None) };
        let token = self.vault.open(&token_purpose(&kept.source), &kept.token).await?;
        let damaged = || Error::unreadable("a refused request", "it is damaged");
        let packed =
            open_bytes(&key_from(&kept.secret(token.expose())), &kept.purpose(), sealed).ok_or_else(damaged)?;
        let payload = unpack(&Packed(packed))?;
        let end = payload.body.iter().position(|&byte| byte == b'\n').ok_or_else(damaged)?;
        let (method, query): (String, String) = serde_json::from_slice(&payload.body[..end]).map_err(|_| damaged())?;
        let method = method.parse().map_err(|_| damaged())?;
        let body = payload.body.slice(end + 1..);
        let request =
            Incoming { method, path: String::new(), query, headers: payload.headers, body, source_ip: kept.source_ip };
        Ok(Some((request, token)))
    }

    pub async fn delete(&self, kept: &Kept) -> Result<()> {
        if let Some(key) = &kept.blob {
            self.blobs.delete(key).await?;
        }
        self.table.delete(&kept.key()).await
    }
}
