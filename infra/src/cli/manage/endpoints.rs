//! `ulak endpoints`.

use std::time::{Duration, Instant};

use anyhow::Result;
use http::Method;
use serde::Serialize;
use serde_json::json;
use ulak_core::ids::{EndpointName, EventType, TenantName};

use super::{
    Paging,
    bulk::{Backfill, Recovery},
    endpoint_settings::{Settings, Shaping},
    jobs::Waiting,
    pausing::PauseEnd,
    signing::{self, SigningRotation},
};
use crate::cli::{
    api::Api,
    error::failure,
    input::{self, Confirmation, Unset, given},
    output::{Output, note, progress},
};

const TEST_PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List a tenant's endpoints
    List {
        tenant: TenantName,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an endpoint
    Get(Endpoint),
    /// Add an endpoint, and show it with its secret
    Create {
        tenant: TenantName,
        /// A URL, or the ARN of a queue, topic or bus
        url: String,
        #[command(flatten)]
        settings: Box<Settings>,
    },
    /// Change an endpoint
    Update {
        #[command(flatten)]
        endpoint: Endpoint,
        /// The new URL or ARN
        #[arg(long)]
        url: Option<String>,
        #[command(flatten)]
        settings: Box<Settings>,
        #[command(flatten)]
        unset: Unset,
    },
    /// Delete an endpoint and cancel its pending deliveries
    Delete {
        #[command(flatten)]
        endpoint: Endpoint,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Hold an endpoint's deliveries until you resume it, without using their attempts
    Pause {
        #[command(flatten)]
        endpoint: Endpoint,
        #[command(flatten)]
        end: PauseEnd,
    },
    /// Stop sending to an endpoint; its deliveries fail, and you can recover them after you resume it
    Disable(Endpoint),
    /// Activate a paused, disabled or suspended endpoint, and send its held deliveries
    Resume(Endpoint),
    /// Send a test event and show the response; exit 1 unless it is a 2xx
    Test {
        #[command(flatten)]
        endpoint: Endpoint,
        /// Send the example of this event type
        #[arg(long = "type", value_name = "TYPE")]
        event_type: Option<EventType>,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Show the request that an endpoint would get for an event, without sending it
    Preview {
        #[command(flatten)]
        endpoint: Endpoint,
        #[command(flatten)]
        trial: Trial,
    },
    /// Resend an endpoint's failed deliveries
    Recover {
        #[command(flatten)]
        endpoint: Endpoint,
        #[command(flatten)]
        recovery: Recovery,
    },
    /// Send an endpoint the stored events that match its current settings and that it has not received
    Backfill {
        #[command(flatten)]
        endpoint: Endpoint,
        #[command(flatten)]
        backfill: Backfill,
    },
    /// Print an endpoint's signing secret
    Secret(Endpoint),
    /// Rotate an endpoint's secret, and print the new one
    Rotate {
        #[command(flatten)]
        endpoint: Endpoint,
        #[command(flatten)]
        rotation: SigningRotation,
    },
    /// Finish a rotation, so that only the new secret signs
    Activate(Endpoint),
}

#[derive(clap::Args)]
pub(in crate::cli) struct Endpoint {
    tenant: TenantName,
    /// The endpoint's id or uid
    id: EndpointName,
}

#[derive(clap::Args)]
pub(in crate::cli) struct Trial {
    /// The event's type
    #[arg(value_name = "TYPE")]
    event_type: EventType,
    /// The event's data
    #[arg(value_name = "JSON")]
    payload: String,
    /// The version of the type's schema
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// The event's channels
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    channels: Vec<String>,
    #[command(flatten)]
    shaping: Shaping,
}

impl Trial {
    async fn run(self, api: &Api, out: &Output, endpoint: &Endpoint) -> Result<()> {
        let mut body = self.shaping.read()?;
        body.insert("data".into(), input::json("the event's data", &self.payload)?);
        let event = json!({"type": self.event_type, "version": self.version, "channels": self.channels});
        let preview = api.post(&(endpoint.path() + "/preview")).json(input::with(body, given(event))).record().await?;
        out.record(&preview)?;
        match preview.text("error").as_str() {
            "" => Ok(()),
            _ => Err(failure("the script failed", "this event's delivery would fail")),
        }
    }
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::List { tenant, paging } => {
                super::warn_if_unknown(api, &tenant).await;
                let list = api.get(&format!("tenants/{tenant}/endpoints"));
                paging.show(list, out, &["id", "uid", "status", "event_types", "url"]).await
            }
            Self::Get(endpoint) => out.record(&api.get(&endpoint.path()).record().await?),
            Self::Create { tenant, url, settings } => {
                let call = api.post(&format!("tenants/{tenant}/endpoints")).json(settings.body(Some(url))?);
                super::warn_if_unknown(api, &tenant).await;
                out.saved(&call.once().record().await?)
            }
            Self::Update { endpoint, url, settings, unset } => {
                endpoint.change(api, out, unset.added_to(settings.body(url)?)?).await
            }
            Self::Delete { endpoint, confirmation } => {
                confirmation.ask(&format!("delete {} and cancel its pending deliveries", endpoint.id))?;
                api.delete(&endpoint.path()).await.map(|()| note(format!("Deleted {}.", endpoint.id)))
            }
            Self::Pause { endpoint, end } => {
                endpoint.change(api, out, json!({"status": "paused", "paused_until": end.until})).await?;
                end.explain(&format!("ulak endpoints resume {} {}", endpoint.tenant, endpoint.id));
                Ok(())
            }
            Self::Disable(endpoint) => {
                endpoint.change(api, out, json!({"status": "disabled"})).await?;
                note(
                    "Its deliveries now fail unsent, and can be recovered later. `ulak endpoints pause` holds them instead.",
                );
                Ok(())
            }
            Self::Resume(endpoint) => {
                endpoint.change(api, out, json!({"status": "active"})).await?;
                let Endpoint { tenant, id } = endpoint;
                note(format!(
                    "To send what failed meanwhile too, run `ulak endpoints recover {tenant} {id} --since TIME`."
                ));
                Ok(())
            }
            Self::Test { endpoint, event_type, waiting } => endpoint.test(api, out, event_type, waiting).await,
            Self::Preview { endpoint, trial } => trial.run(api, out, &endpoint).await,
            Self::Recover { endpoint, recovery } => recovery.run(api, out, &(endpoint.path() + "/recover")).await,
            Self::Backfill { endpoint, backfill } => backfill.run(api, out, &(endpoint.path() + "/backfill")).await,
            Self::Secret(endpoint) => signing::reveal(api, out, &endpoint.path()).await,
            Self::Rotate { endpoint, rotation } => rotation.run(api, out, &endpoint.path()).await,
            Self::Activate(endpoint) => signing::activate(api, &endpoint.path()).await,
        }
    }
}

impl Endpoint {
    fn path(&self) -> String {
        format!("tenants/{}/endpoints/{}", self.tenant, self.id)
    }

    async fn change(&self, api: &Api, out: &Output, change: impl Serialize) -> Result<()> {
        out.saved(&api.call(Method::PATCH, &self.path()).json(change).record().await?)
    }

    async fn test(&self, api: &Api, out: &Output, event_type: Option<EventType>, waiting: Waiting) -> Result<()> {
        let sent = api.post(&(self.path() + "/test")).json(given(json!({"type": event_type}))).record().await?;
        if waiting.no_wait {
            return out.record(&sent);
        }
        let tenant = &self.tenant;
        let id = sent.text("delivery_id");
        let started = Instant::now();
        let path = format!("tenants/{tenant}/deliveries/{id}");
        let hint = format!("see `ulak deliveries get {tenant} {id}`");
        let spinner = progress("Seconds without an answer", None);
        while started.elapsed() < TEST_PATIENCE {
            let delivery = api.get(&path).record().await?;
            if let Some(attempt) = api.get(&format!("{path}/attempts")).all().await?.first() {
                drop(spinner);
                out.record(attempt)?;
                let is_taken = attempt.text("status_code").starts_with('2');
                return if is_taken {
                    Ok(())
                } else {
                    Err(failure("the endpoint did not accept the test event", hint))
                };
            } else if delivery.text("status") != "pending" {
                return Err(failure(format!("the test event was not sent: {}", delivery.text("reason")), hint));
            }
            spinner.set_position(started.elapsed().as_secs());
            tokio::time::sleep(super::jobs::POLL).await;
        }
        Err(failure("the test event is still held back", hint))
    }
}
