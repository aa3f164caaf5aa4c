//! `ulak deliveries`.

use anyhow::Result;
use http::Method;
use serde_json::json;
use ulak_core::ids::{DeliveryId, EndpointName, EventId, TenantName};

use super::{
    Paging,
    bulk::{Bulk, Count, Recovery, Selection},
    call_each,
};
use crate::cli::{
    api::Api,
    input::{given, word},
    output::Output,
};

const COLUMNS: [&str; 6] = ["id", "event_id", "status", "attempt_count", "last_status_code", "next_attempt_at"];
const CANCEL_COLUMNS: [&str; 4] = ["id", "event_id", "status", "reason"];
const ATTEMPT_COLUMNS: [&str; 7] = ["number", "at", "url", "status_code", "duration_ms", "error", "response_body"];

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List a tenant's deliveries, or those of all tenants
    List {
        tenant: Option<TenantName>,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a delivery and its attempts
    Get { tenant: TenantName, id: DeliveryId },
    /// List a delivery's attempts
    Attempts {
        tenant: TenantName,
        id: DeliveryId,
        #[command(flatten)]
        paging: Paging,
    },
    /// Print the bytes that an attempt sent
    Body { tenant: TenantName, id: DeliveryId, number: u32 },
    /// Send deliveries again
    Resend {
        tenant: TenantName,
        #[arg(required = true, value_name = "ID")]
        ids: Vec<DeliveryId>,
    },
    /// Cancel deliveries by their ids, or all pending and failed deliveries of events published since --since
    ///
    /// Without --endpoint, the selected events are also withdrawn from the feed and from backfills.
    #[command(group = clap::ArgGroup::new("which").args(["ids", "since"]).required(true))]
    Cancel {
        tenant: Option<TenantName>,
        #[arg(value_name = "ID", conflicts_with_all = ["Selection", "endpoint", "dry_run"])]
        ids: Vec<DeliveryId>,
        /// Only deliveries to this endpoint
        #[arg(long, value_name = "ID")]
        endpoint: Option<EndpointName>,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        bulk: Bulk,
    },
    /// Resend the failed deliveries of all tenants
    Recover(Recovery),
    /// Hold the deliveries of all tenants, without using their attempts
    Pause,
    /// Resume sending for all tenants
    Resume,
}

#[derive(clap::Args)]
pub(in crate::cli) struct Filter {
    /// Only deliveries with this status
    #[arg(long, ignore_case = true, value_parser = word(&["pending", "delivered", "failed", "cancelled"]))]
    status: Option<String>,
    /// Only deliveries to the endpoint with this id or uid
    #[arg(long, alias = "endpoint", value_name = "ID")]
    endpoint_id: Option<EndpointName>,
    /// Only deliveries of this event
    #[arg(long, alias = "event", value_name = "ID", requires = "tenant")]
    event_id: Option<EventId>,
    #[command(flatten)]
    selection: Selection,
}

impl Filter {
    fn query(self) -> serde_json::Map<String, serde_json::Value> {
        let types = Vec::from_iter(self.selection.types.iter().map(ToString::to_string)).join(",");
        let mut query = given(self.selection);
        query.entry("types").and_modify(|list| *list = types.into());
        query.extend(given(json!({"status": self.status, "endpoint_id": self.endpoint_id, "event_id": self.event_id})));
        query
    }
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::List { tenant: Some(tenant), filter, paging } => {
                super::warn_if_unknown(api, &tenant).await;
                paging.show(api.get(&format!("tenants/{tenant}/deliveries")).query(filter.query()), out, &COLUMNS).await
            }
            Self::List { tenant: None, filter, paging } => {
                let columns = [&["tenant"], &COLUMNS[..]].concat();
                paging.show(api.get("deliveries").query(filter.query()), out, &columns).await
            }
            Self::Get { tenant, id } => {
                let path = format!("tenants/{tenant}/deliveries/{id}");
                out.record(&api.get(&path).record().await?)?;
                if out.json {
                    return Ok(());
                }
                out.line("")?;
                out.table(&api.get(&format!("{path}/attempts")).all().await?, &ATTEMPT_COLUMNS)
            }
            Self::Attempts { tenant, id, paging } => {
                paging.show(api.get(&format!("tenants/{tenant}/deliveries/{id}/attempts")), out, &ATTEMPT_COLUMNS).await
            }
            Self::Body { tenant, id, number } => {
                out.bytes(&api.get(&format!("tenants/{tenant}/deliveries/{id}/attempts/{number}/body")).bytes().await?)
            }
            Self::Resend { tenant, ids } => {
                call_each(out, &ids, |id| api.post(&format!("tenants/{tenant}/deliveries/{id}/resend")), &COLUMNS).await
            }
            Self::Cancel { tenant: Some(tenant), ids, .. } if !ids.is_empty() => {
                call_each(
                    out,
                    &ids,
                    |id| api.post(&format!("tenants/{tenant}/deliveries/{id}/cancel")),
                    &CANCEL_COLUMNS,
                )
                .await
            }
            Self::Cancel { tenant, endpoint, selection, bulk, .. } => {
                let path = tenant.map_or("cancellations".into(), |tenant| format!("tenants/{tenant}/cancellations"));
                let mut fields = given(selection);
                fields.extend(given(json!({"endpoint": endpoint})));
                bulk.run(api, out, &path, fields, Count::cancellation).await
            }
            Self::Recover(recovery) => recovery.run(api, out, "recover").await,
            Self::Pause | Self::Resume => {
                let switch = json!({"paused": matches!(self, Self::Pause)});
                out.record(&api.call(Method::PUT, "sending").json(switch).record().await?)
            }
        }
    }
}
