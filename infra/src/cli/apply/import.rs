//! `ulak event-types import`: an OpenAPI document's webhooks, planned and applied like a file's event types.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use http::StatusCode;
use serde_json::{Value, json};
use ulak_core::{Invalid, input::Input};
use ulak_send::use_cases::{EventTypeInput, MAX_DESCRIPTION_CHARS};

use super::{
    change::{Action, Change, fault_of},
    event_type,
    openapi::{Document, Webhook},
    plan::Plan,
};
use crate::cli::{
    api::{Api, unless},
    error::failure,
    input::given,
    output::{Output, note, progress},
};

/// In the difference that a person reads, a longer value is shown by its size.
const MAX_SHOWN_BYTES: usize = 2048;

#[derive(clap::Args)]
pub(in crate::cli) struct Import {
    /// JSON or YAML
    file: PathBuf,
    /// The version to register, unless the document comes from `ulak event-types export` and has versions
    #[arg(long, default_value_t = 1, value_name = "N")]
    version: u32,
    /// Import only the `data` property of each body, for a document that describes whole envelopes
    #[arg(long)]
    envelope: bool,
    /// Check the document and show the difference, but change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let blame = |place: &str, message: &str| format!("{}, {place}: {message}", self.file.display());
        let mut document = Document::read(&self.file, self.envelope)?;
        let names = document.names();
        let mut changes = Vec::new();
        let mut types = BTreeSet::new();
        let bar = progress("Checking", Some(names.len()));
        for name in bar.wrap_iter(names.iter()) {
            let place = format!("webhooks.{name}");
            let mut warnings = Vec::new();
            let outcome = match document.webhook(name) {
                Ok(webhook) if types.insert((webhook.event_type.clone(), webhook.version)) => {
                    self.plan(api, webhook, &mut warnings).await
                }
                Ok(webhook) => {
                    Err(Invalid::new("name", format!("another webhook is {} too", webhook.event_type)).into())
                }
                Err(invalid) => Err(invalid.into()),
            };
            for warning in warnings {
                bar.suspend(|| note(format!("warning: {}", blame(&place, &warning))));
            }
            match fault_of(outcome)? {
                Ok(change) => changes.push((place, shown(change, out))),
                Err((_, message)) => bar.suspend(|| note(format!("error: {}", blame(&place, &message)))),
            }
        }
        bar.finish_and_clear();

        let skipped = names.len() - changes.len();
        let plan = Plan::of(changes);
        plan.show(out)?;
        if !self.dry_run {
            plan.carry_out(|method, path| api.call(method, path), |place, message| blame(place, message)).await?;
        }
        plan.report(api, out, self.dry_run.then_some("This was a dry run."))?;
        if skipped > 0 {
            let message = format!("{skipped} of {} webhooks cannot be imported", names.len());
            return Err(failure(message, "correct the lines above, and import again"));
        }
        Ok(())
    }

    async fn plan(&self, api: &Api, webhook: Webhook, warnings: &mut Vec<String>) -> Result<Change> {
        let Webhook { event_type, mut description, schema, examples, .. } = webhook;
        let version = webhook.version.unwrap_or(self.version);
        warnings.extend(webhook.warnings);
        if let Some(text) = &mut description
            && let Some((end, _)) = text.trim_end().char_indices().nth(MAX_DESCRIPTION_CHARS)
        {
            text.truncate(end);
            warnings.push(format!("its description is cut to {MAX_DESCRIPTION_CHARS} characters"));
        }

        // A setting that OpenAPI has no word for stays. Dropping `thin` would send data that the team holds back.
        let path = format!("event-types/{event_type}/{version}");
        let old: Value = unless(StatusCode::NOT_FOUND, api.get(&path).parse().await)?.unwrap_or_default();
        let mut fields = Value::from_iter(EventTypeInput::names().map(|name| (name, old[name].clone())));
        fields["type"] = json!(event_type);
        fields["version"] = json!(version);
        for (name, flag) in [("thin", webhook.thin), ("deprecated", webhook.deprecated)] {
            if let Some(flag) = flag {
                fields[name] = flag.into();
            }
        }
        fields["description"] = json!(description);
        fields["schema"] = json!(schema);
        for example in examples {
            fields["example"] = example.into();
            match event_type::plan(api, given(&fields)).await {
                Err(error) if error.downcast_ref::<Invalid>().is_some_and(|invalid| invalid.field == "example") => {
                    warnings.push(format!("{error}; it is left out"));
                }
                outcome => return outcome,
            }
        }
        fields["example"] = Value::Null;
        event_type::plan(api, given(&fields)).await
    }
}

fn shown(mut change: Change, out: &Output) -> Change {
    for difference in &mut change.fields {
        if change.action == Action::Create {
            // A new entry was compared with the defaults, which are not shown as values that it had.
            difference.from = Value::Null;
        }
        for value in [&mut difference.from, &mut difference.to] {
            let bytes = value.to_string().len();
            if bytes > MAX_SHOWN_BYTES && !out.json {
                *value = format!("({} KiB)", bytes.div_ceil(1024)).into();
            }
        }
    }
    change
}
