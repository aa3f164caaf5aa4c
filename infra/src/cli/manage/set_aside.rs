//! `ulak set-aside`.

use anyhow::Result;
use serde_json::json;
use ulak_core::ids::RowId;

use super::{Paging, bulk::Bulk, call_each};
use crate::cli::{
    api::Api,
    input::{Confirmation, given},
    output::{Output, note},
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List the rows and why they were set aside
    List {
        /// Only for this tenant
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a row as it was written
    Get { id: RowId },
    /// Publish rows again, after you have fixed the schema that refused them
    ///
    /// This command replays outbox rows. To hand received events to your app again, use `ulak events replay`. To post
    /// saved files, use `ulak replay`.
    #[command(group = clap::ArgGroup::new("which").args(["ids", "all", "tenant"]).required(true))]
    Replay {
        #[arg(value_name = "ID", conflicts_with = "dry_run")]
        ids: Vec<RowId>,
        /// All rows
        #[arg(long)]
        all: bool,
        /// All of this tenant's rows
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
        #[command(flatten)]
        bulk: Bulk,
    },
    /// Erase a row
    Delete {
        id: RowId,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let columns = ["id", "at", "tenant", "event_id", "field", "reason"];
        match self {
            Self::List { tenant, paging } => {
                paging.show(api.get("set-aside").query(json!({"tenant": tenant})), out, &columns).await
            }
            Self::Get { id } => out.record(&api.get(&format!("set-aside/{id}")).record().await?),
            Self::Replay { ids, tenant, bulk, .. } if ids.is_empty() => {
                let fields = given(json!({"tenant": tenant}));
                bulk.run(api, out, "set-aside/replay", fields, |count| format!("try to publish {}", count.rows())).await
            }
            Self::Replay { ids, .. } => {
                call_each(out, &ids, |id| api.post(&format!("set-aside/{id}/replay")), &["id", "tenant", "event_id"])
                    .await
            }
            Self::Delete { id, confirmation } => {
                confirmation.ask(&format!("erase {id}"))?;
                api.delete(&format!("set-aside/{id}")).await.map(|()| note(format!("Erased {id}.")))
            }
        }
    }
}
