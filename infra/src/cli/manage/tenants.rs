//! `ulak tenants`.

use anyhow::Result;
use http::Method;
use serde::Serialize;
use serde_json::json;
use ulak_core::ids::TenantName;
use ulak_send::use_cases::TenantInput;

use super::{
    Paging,
    bulk::Recovery,
    flags::Flags,
    pausing::PauseEnd,
    signing::{self, SigningRotation},
};
use crate::cli::{
    api::Api,
    input::{self, Confirmation, RawFields, SecretOptions, Unset, given},
    output::{Output, note},
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List the tenants
    List(Paging),
    /// Show a tenant
    Get { tenant: TenantName },
    /// Add a tenant; its first endpoint or event also creates it
    Create {
        tenant: TenantName,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change a tenant and the defaults of its endpoints
    Update {
        tenant: TenantName,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        unset: Unset,
    },
    /// Erase a tenant with its endpoints and events
    Delete {
        tenant: TenantName,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Hold all of a tenant's deliveries until you resume it, without using their attempts
    Pause {
        tenant: TenantName,
        #[command(flatten)]
        end: PauseEnd,
    },
    /// Resume a tenant, and send its held deliveries
    Resume { tenant: TenantName },
    /// Print a short-lived link to the tenant's portal
    #[command(alias = "portal-link")]
    Portal {
        tenant: TenantName,
        /// The user's name, as the activity trail records it for this link
        #[arg(long)]
        actor: Option<String>,
        /// Allow no changes and show no secrets
        #[arg(long)]
        read_only: bool,
        /// The language of its pages, en or tr [default: the browser's]
        #[arg(long)]
        locale: Option<String>,
    },
    /// Resend a tenant's failed deliveries to its active endpoints and webhook_url addresses
    Recover {
        tenant: TenantName,
        #[command(flatten)]
        recovery: Recovery,
    },
    /// Revoke all of a tenant's portal links and sessions
    EndPortalLinks { tenant: TenantName },
    /// Print the tenant's signing secret
    Secret { tenant: TenantName },
    /// Rotate the tenant's secret, and print the new one
    Rotate {
        tenant: TenantName,
        #[command(flatten)]
        rotation: SigningRotation,
    },
    /// Finish a rotation, so that only the new secret signs
    Activate { tenant: TenantName },
}

#[derive(clap::Args)]
pub(in crate::cli) struct Settings {
    #[command(flatten)]
    flags: Flags<TenantInput>,
    #[command(flatten)]
    secret: SecretOptions,
}

impl Settings {
    fn body(self) -> Result<RawFields> {
        Ok(input::with(self.flags.read()?, given(json!({"secret": self.secret.read()?}))))
    }
}

async fn change(api: &Api, out: &Output, path: &str, fields: impl Serialize) -> Result<()> {
    // A mistyped name must not become a tenant.
    api.get(path).bytes().await?;
    out.saved(&api.call(Method::PUT, path).json(fields).record().await?)
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let path = |tenant| format!("tenants/{tenant}");
        match self {
            Self::List(paging) => {
                paging.show(api.get("tenants"), out, &["id", "name", "email", "paused", "created_at"]).await
            }
            Self::Get { tenant } => out.record(&api.get(&path(tenant)).record().await?),
            Self::Create { tenant, settings } => {
                out.saved(&api.call(Method::PUT, &path(tenant)).json(settings.body()?).record().await?)
            }
            Self::Update { tenant, settings, unset } => {
                change(api, out, &path(tenant), unset.added_to(settings.body()?)?).await
            }
            Self::Pause { tenant, end } => {
                change(api, out, &path(tenant.clone()), json!({"paused": true, "paused_until": end.until})).await?;
                end.explain(&format!("ulak tenants resume {tenant}"));
                Ok(())
            }
            Self::Resume { tenant } => change(api, out, &path(tenant), json!({"paused": false})).await,
            Self::Delete { tenant, confirmation } => {
                confirmation.ask(&format!("erase the tenant {tenant} with its endpoints and events"))?;
                api.delete(&path(tenant.clone())).await.map(|()| note(format!("Erased {tenant}.")))
            }
            Self::Portal { tenant, actor, read_only, locale } => {
                super::warn_if_unknown(api, &tenant).await;
                let guest = given(json!({"actor": actor, "read_only": read_only.then_some(true), "locale": locale}));
                super::link(api.post(&(path(tenant) + "/portal-link")).json(guest), out).await
            }
            Self::Recover { tenant, recovery } => recovery.run(api, out, &(path(tenant) + "/recover")).await,
            Self::EndPortalLinks { tenant } => {
                api.delete(&(path(tenant) + "/portal-links")).await.map(|()| note("Ended."))
            }
            Self::Secret { tenant } => signing::reveal(api, out, &path(tenant)).await,
            Self::Rotate { tenant, rotation } => rotation.run(api, out, &path(tenant)).await,
            Self::Activate { tenant } => signing::activate(api, &path(tenant)).await,
        }
    }
}
