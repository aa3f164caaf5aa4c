//! `ulak import`: copying another service's records.
//!
//! Ulak speaks Svix's API, so one client reads both sides and writes only what differs. Each write stands by itself,
//! and so a run that stops anywhere is finished by the next.

mod credentials;
mod endpoint;
mod flagged;
mod native;
mod report;
mod server;
mod svix;

use anyhow::Result;
use url::Url;

use self::{report::Report, server::Server, svix::Copier};
use super::{
    api::Api,
    error::misuse,
    input,
    output::Output,
    target::{Credential, TargetOptions},
};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Copy applications, endpoints and event types from Svix; exit 1 if something could not be copied
    Svix {
        /// Svix's API, such as https://api.eu.svix.com or your own server
        #[arg(long, value_parser = input::web_url)]
        url: Url,
        /// The environment variable that holds Svix's token
        #[arg(long, value_name = "VARIABLE")]
        token_env: String,
        /// Show what would be copied, but change nothing
        #[arg(long)]
        dry_run: bool,
        /// Do not ask Svix for OAuth and mutual TLS settings; use this only if no endpoint has them
        #[arg(long)]
        no_oauth_or_mtls: bool,
    },
}

impl Command {
    pub(super) async fn run(self, target: TargetOptions, out: &Output) -> Result<()> {
        let Self::Svix { url, token_env, dry_run, no_oauth_or_mtls } = self;
        let token = input::secret_for("--token-env", &token_env)?;
        let svix = Server::new("Svix", &url, &token, "check --url, and the token in the variable of --token-env")?;
        let target = target.find().await?;
        let Credential::Key(key) = &target.credential else {
            return Err(misuse("the import goes through Svix's API, which takes only keys", "leave --role out"));
        };
        let key = key.clone();
        let hint = target.hint.clone();
        let api = Api::new(target)?;
        let ulak = Server::new("Ulak", &api.url().parse()?, &key, &hint)?;
        if svix.is_same_as(&ulak) {
            return Err(misuse("--url is the Ulak that would be copied to", "give it the address of Svix"));
        }
        let report = Report::new(out, dry_run);
        let outcome = Copier { svix, ulak, api, report: &report, dry_run, no_oauth_or_mtls }.copy_all().await;
        report.conclude(outcome)
    }
}
