//! `ulak sources`.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json, value::to_raw_value};
use ulak_core::{ids::SourceName, sender::Proof};
use ulak_receive::use_cases::SourceInput;

use super::{Paging, flags::Flags, jobs::Waiting, signing::Rotation};
use crate::cli::{
    api::Api,
    error::misuse,
    input::{self, Confirmation, RawFields, SecretOptions, Unset, given},
    output::{Output, note},
    record::Record,
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// List the sources and their URLs
    List(Paging),
    /// Show a source
    Get { source: SourceName },
    /// Add a source
    #[command(group = clap::ArgGroup::new("kind").args(["provider", "scheme"]).required(true))]
    Create {
        source: SourceName,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change a source
    Update {
        source: SourceName,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        unset: Unset,
    },
    /// Delete a source and erase its events
    Delete {
        source: SourceName,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Set or rotate a source's secret
    Rotate {
        source: SourceName,
        #[command(flatten)]
        rotation: Rotation,
    },
    /// List recent refused requests and their reasons
    Rejections {
        source: SourceName,
        #[command(flatten)]
        paging: Paging,
    },
    /// Verify refused requests again with the current settings, and accept those that pass
    Recheck {
        source: SourceName,
        #[command(flatten)]
        waiting: Waiting,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("own_secret").arg("secret_arn").conflicts_with("SecretOptions"))]
pub(in crate::cli) struct Settings {
    #[command(flatten)]
    flags: Flags<SourceInput>,
    #[command(flatten)]
    secret: SecretOptions,
    /// Read the token, which is the last part of the URL, from this environment variable
    #[arg(long, value_name = "VARIABLE")]
    token_env: Option<String>,
}

impl Settings {
    fn body(self) -> Result<RawFields> {
        let token = self.token_env.as_ref().map(|name| input::secret_for("--token-env", name)).transpose()?;
        let secrets = json!({"secret": self.secret.read()?, "token": token.as_ref().map(|token| token.expose())});
        Ok(input::with(self.flags.read()?, given(secrets)))
    }
}

impl Command {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::List(paging) => {
                paging.show(api.get("sources"), out, &["name", "provider", "last_received_at", "url"]).await
            }
            Self::Get { source } => out.record(&api.get(&format!("sources/{source}")).record().await?),
            Self::Create { source, settings } => {
                let mut body = settings.body()?;
                body.insert("name".into(), to_raw_value(&source)?);
                let saved = api.post("sources").json(&body).record().await?;
                show_saved(out, &saved)?;
                let needs_secret = Proof::named(&saved.text("provider")).is_none_or(Proof::needs_secret);
                if needs_secret && !body.contains_key("secret") && !body.contains_key("secret_arn") {
                    note(format!(
                        "Give the URL to the provider, then run `ulak sources rotate {source} --secret-stdin`."
                    ));
                }
                Ok(())
            }
            Self::Update { source, settings, unset } => {
                let change = unset.added_to(settings.body()?)?;
                show_saved(out, &api.call(Method::PATCH, &format!("sources/{source}")).json(change).record().await?)
            }
            Self::Delete { source, confirmation } => {
                confirmation.ask(&format!("delete the source {source} and erase its events"))?;
                api.delete(&format!("sources/{source}")).await.map(|()| note(format!("Deleted {source}.")))
            }
            Self::Rotate { source, rotation } => {
                let body = rotation.body()?;
                if !body.contains_key("secret") {
                    return Err(misuse(
                        "a source's secret comes from its provider",
                        "pass --secret-env or --secret-stdin",
                    ));
                }
                let record = api.post(&format!("sources/{source}/secret/rotate")).json(body).record().await?;
                note(format!("{source} has the new secret."));
                note(format!(
                    "If requests were refused before this secret was set, run `ulak sources recheck {source}`."
                ));
                out.either(&record, || Ok(()))
            }
            Self::Rejections { source, paging } => {
                let columns = ["at", "status_code", "reason", "count", "source_ip", "detail"];
                paging.show(api.get(&format!("sources/{source}/rejections")), out, &columns).await
            }
            Self::Recheck { source, waiting } => {
                let job = api.post(&format!("sources/{source}/rejections/recheck")).record().await?;
                waiting.follow(api, out, job).await
            }
        }
    }
}

fn show_saved(out: &Output, source: &Record) -> Result<()> {
    out.record(source)?;
    let warnings = source.parse::<Value>()?["warnings"].take();
    warnings.as_array().into_iter().flatten().flat_map(Value::as_str).for_each(|text| note(format!("warning: {text}")));
    Ok(())
}
