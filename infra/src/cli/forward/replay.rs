//! `ulak replay`. It needs no gateway.

use std::{fs, path::PathBuf};

use anyhow::{Context as _, Result};
use url::Url;

use super::{
    app::{App, Form},
    fixture::Fixture,
};
use crate::cli::{
    error::{failure, misuse},
    input,
    output::{Output, progress},
};

#[derive(clap::Args)]
pub(in crate::cli) struct Replay {
    /// Fixtures, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Your app's address, such as http://localhost:3000/webhooks
    #[arg(long, value_name = "URL", value_parser = input::web_url)]
    to: Url,
    /// Keep the original signatures, which may be too old for your app
    #[arg(long)]
    as_recorded: bool,
    /// Post the SQS event that Lambda would give a consumer of your queue
    #[arg(long, conflicts_with = "as_recorded")]
    sqs: bool,
}

impl Replay {
    pub(in crate::cli) async fn run(self, out: &Output) -> Result<()> {
        let form = match input::variable("ULAK_SECRET") {
            _ if self.sqs => Form::Sqs,
            _ if self.as_recorded => Form::Recorded,
            Some(secret) => Form::Signed(secret),
            None => {
                let hint = "set it to the secret that your app verifies with, or pass --as-recorded";
                return Err(misuse("ULAK_SECRET is not set", hint));
            }
        };
        let app = App::new(self.to, form)?;
        let mut fixtures = Vec::new();
        // A bad file stops the run before anything is posted.
        for path in self.files.into_iter().map(files_of).collect::<Result<Vec<_>>>()?.concat() {
            let fixture = Fixture::read(&path)?;
            app.request(&fixture).map(drop).with_context(|| path.display().to_string())?;
            fixtures.push(fixture);
        }

        let bar = progress("Replaying", Some(fixtures.len()));
        let mut refused = 0;
        for fixture in bar.wrap_iter(fixtures.iter()) {
            let outcome = app.post(fixture).await?;
            if let Some(why) = outcome.error.as_ref().filter(|_| outcome.is_down) {
                return Err(failure(format!("cannot connect to your app: {why}"), "start it, or correct --to"));
            }
            bar.suspend(|| outcome.show(out))?;
            refused += usize::from(!outcome.is_taken());
        }
        let hint = match self.sqs {
            true => "see your handler's log",
            false => "if the status is 400 or 401, check that ULAK_SECRET is the secret that the server verifies with",
        };
        match refused {
            0 => Ok(()),
            _ => Err(failure(format!("the server did not accept {refused} of {} requests", fixtures.len()), hint)),
        }
    }
}

/// The file itself, or a folder's JSON files by name.
fn files_of(path: PathBuf) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let entries = fs::read_dir(&path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", path.display()))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")));
    files.retain(|file| file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    files.sort();
    if files.is_empty() {
        return Err(failure(format!("{} holds no fixtures", path.display()), "save some with `ulak export SOURCE`"));
    }
    Ok(files)
}
