//! `ulak event-types`.

use anyhow::Result;
use http::{Method, StatusCode};
use ulak_core::{
    ids::{EventType, TenantName},
    input::Input,
};
use ulak_send::use_cases::EventTypeInput;

use super::{Paging, export::Export, flags::Flags};
use crate::cli::{
    api::{Api, unless},
    apply::Import,
    error::failure,
    input::{Confirmation, RawFields, Unset},
    output::{Output, note},
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List the event types
    List {
        #[command(flatten)]
        whose: Whose,
        #[command(flatten)]
        paging: Paging,
    },
    /// Register the webhooks of an OpenAPI 3.1 document
    Import(Import),
    /// Print the types that are not hidden as an OpenAPI 3.1 document
    Export(Export),
    /// Show a version of an event type
    Get {
        #[command(flatten)]
        version: Version,
        #[command(flatten)]
        whose: Whose,
    },
    /// Register a version of an event type
    Create {
        #[command(flatten)]
        version: Version,
        #[command(flatten)]
        settings: Flags<EventTypeInput>,
    },
    /// Change a version of an event type
    Update {
        #[command(flatten)]
        version: Version,
        #[command(flatten)]
        settings: Flags<EventTypeInput>,
        #[command(flatten)]
        unset: Unset,
    },
    /// Remove a version of an event type
    Delete {
        #[command(flatten)]
        version: Version,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

#[derive(clap::Args, serde::Serialize)]
pub(in crate::cli) struct Whose {
    /// Pass '~ulak' for the types of Ulak's own events; all other tenants share one catalogue
    #[arg(long)]
    tenant: Option<TenantName>,
}

#[derive(clap::Args)]
pub(in crate::cli) struct Version {
    #[arg(value_name = "TYPE")]
    event_type: EventType,
    #[arg(default_value_t = 1)]
    version: u32,
}

impl Version {
    fn path(&self) -> String {
        format!("event-types/{}/{}", self.event_type, self.version)
    }
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::Import(import) => import.run(api, out).await,
            Self::Export(export) => export.run(api, out).await,
            Self::List { whose, paging } => {
                paging
                    .show(
                        api.get("event-types").query(whose),
                        out,
                        &["type", "version", "thin", "hidden", "deprecated", "description"],
                    )
                    .await
            }
            Self::Get { version, whose } => out.record(&api.get(&version.path()).query(whose).record().await?),
            Self::Create { version, settings } => {
                if unless(StatusCode::NOT_FOUND, api.get(&version.path()).bytes().await)?.is_some() {
                    return Err(failure("that version exists already", "change it with `ulak event-types update`"));
                }
                out.record(&api.call(Method::PUT, &version.path()).json(settings.read()?).record().await?)
            }
            Self::Update { version, settings, unset } => {
                let path = version.path();
                let change = unset.added_to(settings.read()?)?;
                // The API replaces a version whole, so the change is laid over what it has now.
                let mut fields: RawFields = api.get(&path).parse().await?;
                fields.retain(|name, _| EventTypeInput::names().any(|known| known == name));
                fields.extend(change);
                out.record(&api.call(Method::PUT, &path).json(fields).record().await?)
            }
            Self::Delete { version, confirmation } => {
                let name = format!("version {} of {}", version.version, version.event_type);
                confirmation.ask(&format!("remove {name}"))?;
                api.delete(&version.path()).await.map(|()| note(format!("Removed {name}.")))
            }
        }
    }
}
