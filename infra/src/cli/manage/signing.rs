//! Showing and rotating secrets.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::cli::{
    api::Api,
    input::{self, SecretOptions, word},
    output::{Output, note},
    record::Record,
};

const KEY_TYPES: [&str; 2] = ["hmac", "ed25519"];

#[derive(clap::Args)]
pub(in crate::cli) struct Rotation {
    #[command(flatten)]
    secret: SecretOptions,
    /// How long the old secret stays valid; 0 revokes it immediately [default: 1d]
    #[arg(long, value_name = "SPAN", value_parser = input::span)]
    overlap: Option<Duration>,
}

impl Rotation {
    pub(super) fn body(&self) -> Result<Map<String, Value>> {
        let overlap = self.overlap.map(|overlap| overlap.as_secs());
        Ok(input::given(json!({"secret": self.secret.read()?, "overlap_seconds": overlap})))
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct SigningRotation {
    #[command(flatten)]
    rotation: Rotation,
    /// The type of the new secret [default: that of the old one]
    #[arg(long, ignore_case = true, value_parser = word(&KEY_TYPES))]
    key_type: Option<String>,
}

impl SigningRotation {
    /// `holder` is the path of a tenant or an endpoint.
    pub(super) async fn run(self, api: &Api, out: &Output, holder: &str) -> Result<()> {
        let mut body = self.rotation.body()?;
        body.extend(input::given(json!({"key_type": self.key_type})));
        // A second try would generate a second secret.
        let reply = api.post(&format!("{holder}/secret/rotate")).json(body).once().record().await?;
        show(out, &reply)?;
        note(match reply.text("overlap_until").as_str() {
            "" => "The old secret no longer signs.".into(),
            until => format!("The old secret signs too until {until}."),
        });
        Ok(())
    }
}

pub(super) async fn reveal(api: &Api, out: &Output, holder: &str) -> Result<()> {
    show(out, &api.get(&format!("{holder}/secret")).record().await?)
}

fn show(out: &Output, reply: &Record) -> Result<()> {
    out.field(reply, "secret")?;
    let public_key = reply.text("public_key");
    if !public_key.is_empty() {
        note(format!("The subscriber needs only the public key: {public_key}"));
    }
    Ok(())
}

pub(super) async fn activate(api: &Api, holder: &str) -> Result<()> {
    api.post(&format!("{holder}/secret/activate")).bytes().await?;
    note("The old secret no longer signs.");
    Ok(())
}
