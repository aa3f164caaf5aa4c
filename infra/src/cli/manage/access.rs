//! `ulak keys` and `ulak activity`.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use ulak_core::{
    Timestamp,
    ids::{KeyId, TenantName},
};

use super::Paging;
use crate::cli::{
    api::Api,
    input::{self, Confirmation, given, word},
    output::{Output, note},
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Keys {
    /// List the keys, apart from the stack's own
    List(Paging),
    /// Create a key and print it; it cannot be shown again
    Create {
        /// The key's name, which the activity trail shows as the actor
        name: String,
        #[arg(id = "key_role", value_name = "ROLE", ignore_case = true, value_parser = word(&input::ROLES))]
        role: String,
        /// Limit the key to these tenants
        #[arg(long, value_name = "TENANT", value_delimiter = ',')]
        tenants: Vec<TenantName>,
        /// How long the key is valid [default: until it is deleted]
        #[arg(long, value_name = "SPAN", value_parser = input::span)]
        expires_in: Option<Duration>,
    },
    /// Delete a key, and revoke its console sessions and portal links
    Delete {
        id: KeyId,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl Keys {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::List(paging) => {
                paging.show(api.get("keys"), out, &["id", "name", "role", "tenants", "expires_at"]).await
            }
            Self::Create { name, role, tenants, expires_in } => {
                let expires_at = expires_in.map(|span| api.now() + span);
                let key = given(json!({"name": name, "role": role, "tenants": tenants, "expires_at": expires_at}));
                let made = api.post("keys").json(key).once().record().await?;
                out.field(&made, "key")?;
                note(format!("Its id is {}. The key is not shown again.", made.text("id")));
                Ok(())
            }
            Self::Delete { id, confirmation } => {
                confirmation.ask(&format!("delete {id}"))?;
                api.delete(&format!("keys/{id}")).await.map(|()| note(format!("Deleted {id}.")))
            }
        }
    }
}

#[derive(clap::Args, Serialize)]
pub(in crate::cli) struct Activity {
    /// Only entries about this tenant
    #[arg(long)]
    tenant: Option<TenantName>,
    /// Only entries of this actor, or of the key with this id
    #[arg(long)]
    actor: Option<String>,
    /// Only this action, such as endpoint.change, or a family such as 'endpoint.*'
    #[arg(long)]
    action: Option<String>,
    /// From this time on
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    until: Option<Timestamp>,
    #[command(flatten)]
    #[serde(skip)]
    paging: Paging,
}

impl Activity {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let list = api.get("activity").query(&self);
        self.paging.show(list, out, &["at", "actor", "action", "target", "status_code", "address"]).await
    }
}
