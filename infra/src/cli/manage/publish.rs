//! `ulak publish`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use ulak_core::{
    ids::{EventId, token},
    json,
};
use ulak_send::use_cases::MAX_BATCH_EVENTS;

use crate::cli::{
    api::Api,
    error::{ApiError, failure, misuse},
    input::{self, RawFields},
    output::{Output, note, progress},
};

/// The API's 1 MiB, less room for the brackets and commas.
const MAX_BATCH_BYTES: usize = 1023 * 1024;

const RETRY_WAITS_MS: [u64; 4] = [500, 1000, 2000, 4000];

const FORMS: &str = r#"give one event a line, a JSON array of events, or {"events": […]}"#;

#[derive(clap::Args)]
pub(in crate::cli) struct Publish {
    /// JSON Lines or a JSON array of events, each with its tenant; - reads standard input
    file: PathBuf,
    /// Derive missing event ids from this key, so that a second run with the same key publishes nothing twice [default:
    /// a new key]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Results {
    results: Vec<EventResult>,
}

#[derive(Serialize, Deserialize)]
struct EventResult {
    status: u16,
    id: Option<String>,
    code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl EventResult {
    fn is_stored(&self) -> bool {
        self.status < 300
    }

    fn is_worth_a_retry(&self) -> bool {
        self.status >= 500
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch<E> {
    events: Vec<E>,
}

impl Publish {
    pub(in crate::cli) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let text = input::read_text(&self.file)?;
        let key = self.idempotency_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        let new_key = token(rand::random(), 16);
        let (events, has_new_ids) = with_ids(events_in(&text)?, key.unwrap_or(&new_key))?;
        let mut again = "run the command again".to_owned();
        if has_new_ids && key.is_none() {
            let flag = format!("`--idempotency-key {new_key}`");
            // It is said now, since a run that is killed says nothing more.
            note(format!("Some events have no id. If you repeat this run, pass {flag}, or they are published twice."));
            again += &format!(" with {flag}");
        }
        let bar = progress("Publishing", Some(events.len()));
        let mut results = Vec::new();
        let mut interruption = None;
        for batch in batches(&events) {
            match publish(api, batch).await {
                Ok(answered) => results.extend(answered),
                Err(error) => interruption = Some(error),
            }
            bar.set_position(results.len() as u64);
            // To go on would number a subject's later events before the one that is missing.
            if interruption.is_some() || results.iter().any(EventResult::is_worth_a_retry) {
                break;
            }
        }
        drop(bar);

        let results = Results { results };
        out.either(&results, || show_failures(&results.results, out))?;
        let count = |wanted: fn(&EventResult) -> bool| results.results.iter().filter(|result| wanted(result)).count();
        let stored = count(EventResult::is_stored);
        let refused = results.results.len() - stored - count(EventResult::is_worth_a_retry);
        let unknown = events.len() - stored - refused;
        let summary = format!("{stored} of {} events are stored", events.len());
        let hint = format!("{again}; what is stored already is not sent twice");
        match interruption {
            Some(error) if !ApiError::is_passing(&error) => Err(error).context(summary),
            Some(error) => Err(failure(format!("{summary}, and {unknown} may not be: {error:#}"), hint)),
            None if unknown > 0 => Err(failure(format!("{summary}, and {unknown} may not be"), hint)),
            None if refused > 0 => {
                Err(failure(format!("{summary}, and {refused} refused"), format!("correct those in place, and {hint}")))
            }
            None => {
                note(format!("{summary}."));
                Ok(())
            }
        }
    }
}

fn events_in(text: &str) -> Result<Vec<&RawValue>> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().collect::<Result<Vec<_>, _>>();
    let values = values.map_err(|why| misuse(format!("the file is not JSON: {why}; nothing was published"), FORMS))?;
    let mut events = Vec::new();
    for value in values {
        let list = serde_json::from_str::<Vec<&RawValue>>(value.get());
        let list = list.or_else(|_| serde_json::from_str(value.get()).map(|Batch { events }| events));
        events.extend(list.unwrap_or_else(|_| vec![value]));
    }
    if events.is_empty() { Err(misuse("the file has no events", FORMS)) } else { Ok(events) }
}

/// Gives each event an id, so that sending it again is safe. Also says whether any had none.
fn with_ids(events: Vec<&RawValue>, key: &str) -> Result<(Vec<Box<RawValue>>, bool)> {
    let mut has_new_ids = false;
    let mut named = Vec::new();
    for (position, event) in events.into_iter().enumerate() {
        let fields = json::parse_wrapper::<RawFields>(event.get().as_bytes()).ok();
        let event = match fields.filter(|fields| fields.get("id").is_none_or(|id| id.get() == "null")) {
            Some(mut fields) => {
                let id = EventId::for_key(&format!("#{position}"), key);
                has_new_ids = true;
                fields.insert("id".into(), to_raw_value(&id)?);
                to_raw_value(&fields)?
            }
            // The API says what is wrong with one that is no object.
            None => event.to_owned(),
        };
        if event.get().len() > MAX_BATCH_BYTES {
            let message = format!("event {} is over the limit of 1 MiB; nothing was published", position + 1);
            return Err(misuse(message, "an event's data may be 256 KiB"));
        }
        named.push(event);
    }
    Ok((named, has_new_ids))
}

/// Splits the events by the API's limits on their number and their size.
fn batches(mut events: &[Box<RawValue>]) -> impl Iterator<Item = &[Box<RawValue>]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = events.iter().take(MAX_BATCH_EVENTS).take_while(|event| {
            bytes += event.get().len();
            bytes <= MAX_BATCH_BYTES
        });
        let count = fitting.count();
        events.split_off(..count).filter(|batch| !batch.is_empty())
    })
}

/// Sends the events that met a fault again, a few times.
async fn publish(api: &Api, batch: &[Box<RawValue>]) -> Result<Vec<EventResult>> {
    let mut results = send(api, batch.iter().map(AsRef::as_ref).collect()).await?;
    for wait in RETRY_WAITS_MS {
        let open: Vec<_> = (0..batch.len()).filter(|&position| results[position].is_worth_a_retry()).collect();
        if open.is_empty() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(wait)).await;
        let again = send(api, open.iter().map(|&position| &*batch[position]).collect()).await?;
        open.into_iter().zip(again).for_each(|(position, result)| results[position] = result);
    }
    Ok(results)
}

async fn send(api: &Api, events: Vec<&RawValue>) -> Result<Vec<EventResult>> {
    let count = events.len();
    let Results { results } = api.post("events").json(Batch { events }).parse().await?;
    anyhow::ensure!(results.len() == count, "the API gave {} results for {count} events", results.len());
    Ok(results)
}

fn show_failures(results: &[EventResult], out: &Output) -> Result<()> {
    let failed = results.iter().enumerate().filter(|(_, result)| !result.is_stored());
    let row = |(position, result): (usize, &EventResult)| {
        let [id, code, detail] = [&result.id, &result.code, &result.detail].map(|it| it.clone().unwrap_or_default());
        [(position + 1).to_string(), id, code, detail]
    };
    let rows: Vec<_> = failed.map(row).collect();
    if rows.is_empty() {
        return Ok(());
    }
    out.rows([["EVENT", "ID", "CODE", "DETAIL"].map(String::from)].into_iter().chain(rows))
}
