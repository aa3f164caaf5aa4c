//! `ulak listen`. It only reads: the events still go to the team's queue, and any number of people can listen.

use anyhow::Result;
use http::StatusCode;
use tokio::time::sleep;
use ulak_core::{
    Timestamp,
    ids::{InboundId, SourceName},
};
use url::Url;

use super::{
    app::{App, Form, Outcome, cannot_sign, signable},
    fixture::{Fixture, Source},
};
use crate::cli::{
    api::{Api, unless},
    error::report,
    follow::{Arrival, Follower, POLL, Patience},
    input,
    output::{Output, note},
};

#[derive(clap::Args)]
pub(in crate::cli) struct Listen {
    source: SourceName,
    /// Your app's address, such as http://localhost:3000/webhooks
    #[arg(long, value_name = "URL", value_parser = input::web_url)]
    to: Url,
    /// Start from this time instead of now
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
    /// Keep the original signatures, even if ULAK_SECRET is set
    #[arg(long)]
    as_recorded: bool,
    /// Post the SQS event that Lambda would give a consumer of your queue
    #[arg(long, conflicts_with = "as_recorded")]
    sqs: bool,
}

impl Listen {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let source = Source::fetch(api, &self.source).await?;
        let mut follower = Follower::new(self.since.unwrap_or_else(|| api.now()));
        let scheme = source.scheme()?;
        let (form, signing) = match input::variable("ULAK_SECRET").filter(|_| !self.as_recorded) {
            _ if self.sqs => (Form::Sqs, "as SQS events"),
            Some(secret) => {
                signable(scheme)?.check_secret(&secret).map_err(cannot_sign)?;
                (Form::Signed(secret), "signed with ULAK_SECRET")
            }
            None => (Form::Recorded, "with their original signatures"),
        };
        note(format!("Forwarding the events of {} to {}, {signing}. Press Ctrl-C to stop.", source.name, self.to));

        let app = App::new(self.to, form)?;
        let mut patience = Patience::default();
        while !out.is_closed() {
            for event in patience.bear(follower.look(api, &source.name).await)?.unwrap_or_default() {
                let Arrival { id, .. } = event.parse()?;
                if event.text("status") == "held" {
                    // A fresh signature would make a captured request look real.
                    note(format!(
                        "Skipped {id}: it is held, because its signed content was already received under another id."
                    ));
                } else if let Some(fixture) = fetch(api, &source, &id, &mut patience).await? {
                    match hand_over(&app, &fixture).await {
                        Ok(outcome) => outcome.show(out)?,
                        Err(error) => _ = report(&error.context(format!("skipped {id}"))),
                    }
                } else {
                    note(format!("Skipped {id}: its body was erased."));
                }
            }
            sleep(POLL).await;
        }
        Ok(())
    }
}

async fn fetch(api: &Api, source: &Source, id: &InboundId, patience: &mut Patience) -> Result<Option<Fixture>> {
    loop {
        match patience.bear(unless(StatusCode::NOT_FOUND, Fixture::fetch(api, source, id).await))? {
            Some(found) => return Ok(found.flatten()),
            None => sleep(POLL).await,
        }
    }
}

/// Waits for an app that is not running, so that restarting it loses nothing.
async fn hand_over(app: &App, fixture: &Fixture) -> Result<Outcome> {
    let mut outcome = app.post(fixture).await?;
    if let Some(why) = outcome.error.as_ref().filter(|_| outcome.is_down) {
        note(format!("warning: cannot connect to your app: {why}; events wait until it is up"));
    }
    while outcome.is_down {
        sleep(POLL).await;
        outcome = app.post(fixture).await?;
    }
    Ok(outcome)
}
