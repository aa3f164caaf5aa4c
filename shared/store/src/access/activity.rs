//! The activity trail. An entry is written before its act and gets the act's result. Nothing else changes or deletes it.

use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    access::{Action, RequestSummary},
    ids::{TenantName, digest, matches, token},
    time::DAY,
};

use crate::{
    Env, Page, PageRequest, Result, Stored,
    table::{Entry, Index, Key, List, Order, Record, Table},
};

const KEPT_DAYS: u32 = 400;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Activity {
    pub id: String,
    pub at: Timestamp,
    /// A key's name, a portal link's `actor`, or an IAM identity's ARN.
    pub actor: String,
    /// The id of a key or feed token, or one of `stack_key`, `iam`, `portal` and `cloudformation`.
    pub credential: String,
    #[schema(example = "secret.reveal")]
    pub action: String,
    /// The request's path. Ulak appends the name of a record that the request creates, and a query such as
    /// `?paused=true` for a pause or a resume.
    pub target: String,
    pub method: String,
    pub tenant: Option<TenantName>,
    /// The caller's IP address.
    pub address: Option<String>,
    /// The HTTP status of the response. Null for a `GET`, and if the result was not recorded.
    pub status_code: Option<u16>,
}

#[derive(Clone, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ActivityFilter {
    #[param(value_type = Option<String>)]
    pub tenant: Option<TenantName>,
    /// An entry's `actor` or its `credential`.
    pub actor: Option<String>,
    /// Such as `endpoint.change`, or `endpoint.*` for a family.
    pub action: Option<String>,
    #[param(inline)]
    pub since: Option<Timestamp>,
    #[param(inline)]
    pub until: Option<Timestamp>,
}

fn all() -> List {
    List::in_table("activity")
}

fn of_tenant(tenant: &TenantName) -> List {
    List::new(Index::ByOwner, format!("activity#{tenant}"))
}

fn of_actor(index: Index, name: &str) -> List {
    List::new(index, format!("activity#{}", token(digest(&[&name.trim().to_lowercase()]), 25)))
}

impl Record for Activity {
    fn key(&self) -> Key {
        all().key(self.at, &self.id)
    }

    fn entries(&self) -> Vec<Entry> {
        let lists = [of_actor(Index::ByPart, &self.actor), of_actor(Index::ByState, &self.credential)];
        lists.into_iter().chain(self.tenant.as_ref().map(of_tenant)).map(|list| list.entry(self.at, &self.id)).collect()
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.at + KEPT_DAYS * DAY)
    }
}

#[derive(Clone)]
pub struct Activities {
    pub(crate) env: Env,
    pub(crate) table: Table,
}

impl Activities {
    pub fn new_id(&self) -> String {
        format!("act_{}", token(self.env.random(), 16))
    }

    pub(super) async fn add(&self, entry: &Activity) -> Result<()> {
        self.table.put(entry).await.map(drop)
    }

    pub async fn conclude(&self, request: &RequestSummary, status_code: u16) -> Result<()> {
        let update = self.table.update(all().key(request.at, &request.id));
        update.set("status_code", u64::from(status_code)).apply().await.map(drop)
    }

    /// Whether a tenant of this name may have been erased between two times. What the trail no longer holds may have been.
    pub async fn may_have_erased(&self, tenant: &TenantName, since: Timestamp, until: Timestamp) -> Result<bool> {
        if since + KEPT_DAYS * DAY < self.env.now() {
            return Ok(true);
        }
        let lists = [of_tenant(tenant).between(since, until)];
        let mut request = PageRequest::first(100);
        loop {
            let page = self.table.list::<Activity>(&lists, Order::NewestFirst, &request).await?;
            if page.items.iter().any(|entry| Some(entry.action.as_str()) == Action::EraseTenant.recorded_as()) {
                return Ok(true);
            }
            request.cursor = page.next;
            if request.cursor.is_none() {
                return Ok(false);
            }
        }
    }

    pub async fn list(&self, filter: &ActivityFilter, page: &PageRequest) -> Result<Page<Activity>> {
        let lists = match (&filter.actor, &filter.tenant) {
            (Some(name), _) => vec![of_actor(Index::ByPart, name), of_actor(Index::ByState, name)],
            (None, Some(tenant)) => vec![of_tenant(tenant)],
            (None, None) => vec![all()],
        };
        let since = filter.since.unwrap_or(Timestamp::EPOCH);
        let until = filter.until.unwrap_or(Timestamp::MAX);
        let lists = Vec::from_iter(lists.into_iter().map(|list| list.between(since, until)));
        let page = self.table.list::<Activity>(&lists, Order::NewestFirst, page).await?.map(Stored::into_inner);
        let action = filter.action.as_ref().map(|action| action.trim().to_lowercase());
        let page = page.filter(|entry| action.as_ref().is_none_or(|action| matches(action, &entry.action)));
        Ok(page.filter(|entry| filter.tenant.is_none() || entry.tenant == filter.tenant))
    }
}
