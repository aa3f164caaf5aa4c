//! `ulak status`.

use anyhow::{Result, ensure};
use serde::Deserialize;
use ulak_ops::{Finding, FindingCode};

use super::{api::Api, output::Output, record::Record};

#[derive(clap::Args)]
pub(super) struct Status {
    /// Exit 1 if there is a problem or a warning
    #[arg(long)]
    check: bool,
}

#[derive(Deserialize)]
struct Reply {
    version: String,
    amiss: bool,
    findings: Vec<Record>,
    receiving: Totals,
    sending: Totals,
}

#[derive(Deserialize)]
struct Totals {
    succeeded: u64,
    failed: u64,
}

impl Totals {
    fn describe(&self, what: &str) -> String {
        format!("{what} in the last day (approximate): {} succeeded, {} failed", self.succeeded, self.failed)
    }
}

impl Status {
    pub(super) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let record = api.get("status").record().await?;
        let Reply { version, amiss, findings, receiving, sending } = record.parse()?;
        let mut rows = vec![
            ["Gateway".into(), format!("{}, version {version}", api.url())],
            ["Receiving".into(), receiving.describe("Hand-offs")],
            ["Sending".into(), sending.describe("Attempts")],
        ];
        rows.extend((!amiss).then(|| ["Health".into(), "Nothing needs attention".into()]));
        rows.extend(findings.iter().map(|finding| match finding.parse::<Finding>() {
            Ok(finding) => [format!("{:?}", finding.severity), describe(&finding)],
            // A later release may have findings that this command has no words for.
            Err(_) => [finding.text("severity"), finding.text("code")],
        }));
        out.either(&record, || out.rows(rows))?;
        ensure!(!(self.check && amiss), "something needs attention");
        Ok(())
    }
}

fn describe(finding: &Finding) -> String {
    fn text(value: Option<&impl ToString>) -> String {
        value.map(ToString::to_string).unwrap_or_default()
    }
    let count = format!("{}{}", text(finding.count.as_ref()), if finding.complete { "" } else { "+" });
    let source = text(finding.source.as_ref());
    let tenant = text(finding.tenant.as_ref());
    let at = text(finding.at.as_ref());
    let address = text(finding.address.as_ref());
    let target = match &finding.endpoint_id {
        Some(id) => format!("{id} of {tenant} at {address}. Deliveries waiting: {count}"),
        None => format!("a webhook_url of {tenant} at {address}"),
    };
    let events = format!("`ulak events list --source {source}");
    match finding.code {
        FindingCode::Overdue => format!("Work that is over five minutes late: {count}. Run `ulak audit`"),
        FindingCode::Undeliverable => {
            format!("Deliveries that failed permanently: {count}. See `ulak deliveries list --status failed`")
        }
        FindingCode::SetAside => format!("Outbox rows set aside: {count}. See `ulak set-aside list`"),
        FindingCode::JobsFailed => format!("Jobs that failed in the last day: {count}. See `ulak jobs list`"),
        FindingCode::SendingPaused => "All sending is paused until `ulak deliveries resume`".into(),
        FindingCode::BreakerOpen => format!("The circuit breaker is open for {target}"),
        FindingCode::Paused if finding.at.is_some() => format!("A pause until {at} holds {target}"),
        FindingCode::Paused => format!("A pause holds {target}"),
        FindingCode::Backlog => format!("There is a backlog for {target}"),
        FindingCode::Retrying => format!("Deliveries that wait for a retry: {count}"),
        FindingCode::Refusing => {
            format!(
                "Requests that {source} refused: {count}, the latest at {at}. See `ulak sources rejections {source}`"
            )
        }
        FindingCode::HandOffsFailed => {
            format!("Events of {source} that could not be handed on: {count}. See {events} --status failed`")
        }
        FindingCode::ForwardsFailing => {
            format!("Events of {source} that a tenant's endpoint has not taken: {count}. See `ulak deliveries list`")
        }
        FindingCode::HandOffsRetrying => {
            format!("Events of {source} that wait for another hand-off: {count}. See {events} --status pending`")
        }
        FindingCode::EventsHeld => format!("Events of {source} that are held: {count}. See {events} --status held`"),
        FindingCode::Silent => format!("The source {source} has been silent since {at}"),
        FindingCode::NoEndpoint => {
            format!("An event made the tenant {tenant}, which has no endpoint. Check that its name is spelt right")
        }
        FindingCode::Incomplete => {
            "There are more sources, endpoints or retries than this command checks. `ulak audit` checks all work".into()
        }
    }
}
