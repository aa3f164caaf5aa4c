//! `ulak tokens`.

use anyhow::Result;
use ulak_core::ids::{TenantName, TokenId};

use super::Paging;
use crate::cli::{
    api::Api,
    output::{Output, note},
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List a tenant's tokens
    List {
        tenant: TenantName,
        #[command(flatten)]
        paging: Paging,
    },
    /// Create a token and print it; it cannot be shown again
    Create { tenant: TenantName },
    /// Revoke a token
    Delete { tenant: TenantName, id: TokenId },
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let path = |tenant| format!("tenants/{tenant}/tokens");
        match self {
            Self::List { tenant, paging } => paging.show(api.get(&path(tenant)), out, &["id", "created_at"]).await,
            Self::Create { tenant } => out.record(&api.post(&path(tenant)).once().record().await?),
            Self::Delete { tenant, id } => {
                api.delete(&format!("{}/{id}", path(tenant))).await.map(|()| note(format!("Revoked {id}.")))
            }
        }
    }
}
