//! One event each way, through a source and a tenant that exist only for this. Neither reaches the team's app.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use ulak_core::{ids::token, time::SECOND};
use ulak_signatures::{Outgoing, Secret, Signing, sign};
use url::Url;

use super::{Outcome, Report};
use crate::cli::{
    api::{Api, client_for, unless},
    error::cause,
    record::Record,
};

const POLL: Duration = Duration::from_millis(100);
const SEE_THE_LOG: &str = "fix any other failed check, then look for errors in the stack's log group";

struct Trip<'a> {
    api: &'a Api,
    /// Of both the source and the tenant.
    name: String,
    secret: Secret,
    patience: Duration,
}

pub(super) async fn run(api: &Api, endpoint: Option<Url>, patience: Duration, report: &mut Report<'_>) -> Result<()> {
    let secret = Secret::new(&format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 24]>())));
    let trip = Trip { api, name: format!("ulak-doctor-{}", token(rand::random(), 8)), secret, patience };
    let broken = |why: anyhow::Error| Outcome::fault(format!("{why:#}"), SEE_THE_LOG);
    let both_ways = async {
        match trip.add_source().await {
            Ok(url) => {
                report.add("receiving", trip.receive(&url).await.unwrap_or_else(broken))?;
                report.add("sending", trip.send(endpoint.unwrap_or(url)).await.unwrap_or_else(broken))
            }
            Err(why) => report.add("api", broken(why.context("a test source could not be added"))),
        }
    };
    let outcome = tokio::select! {
        outcome = both_ways => outcome,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    for path in ["sources", "tenants"] {
        if let Err(why) = unless(StatusCode::NOT_FOUND, api.delete(&format!("{path}/{}", trip.name)).await) {
            report
                .add("clean-up", Outcome::warning(format!("{why:#}"), format!("ulak {path} delete {}", trip.name)))?;
        }
    }
    outcome
}

impl Trip<'_> {
    async fn add_source(&self) -> Result<Url> {
        self.api.call(Method::PUT, &format!("tenants/{}", self.name)).json(json!({})).record().await?;
        let routes = json!([{"event_types": ["doctor.received"], "tenant": self.name}]);
        let source =
            json!({"name": self.name, "provider": "standard", "secret": self.secret.expose(), "routes": routes});
        Ok(self.api.post("sources").json(source).record().await?.text("url").parse()?)
    }

    /// The first entry of a list, once it `has_ended` or else when the time is up.
    async fn watch(&self, list: &str, has_ended: fn(&Record) -> bool) -> Result<Option<Record>> {
        let deadline = Instant::now() + self.patience;
        loop {
            let entry = self.api.get(list).list(1, None).await?.data.pop();
            if entry.as_ref().is_some_and(has_ended) || Instant::now() > deadline {
                return Ok(entry);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn receive(&self, url: &Url) -> Result<Outcome> {
        let body = r#"{"type":"doctor.received"}"#;
        let timestamp = self.api.now().secs();
        let event =
            Outgoing { event_id: "received", event_type: "", delivery_id: "", timestamp, body: body.as_bytes() };
        let request =
            client_for(url).timeout(35 * SECOND).build()?.post(url.clone()).header("content-type", "application/json");
        let signed = sign(Signing::Standard, "", &event, &self.secret, None)?.into_iter();
        let start = Instant::now();
        let reply =
            match signed.fold(request.body(body), |request, (name, value)| request.header(name, value)).send().await {
                Ok(reply) => reply,
                Err(why) => {
                    let detail = format!("the ingest URL did not respond: {}", cause(why.without_url()));
                    return Ok(Outcome::fault(detail, "check the DNS record of IngestDomain"));
                }
            };
        let status = reply.status();
        let answered = start.elapsed().as_millis();
        let text = reply.text().await?;
        if text.contains("origin_secret_wrong") {
            let fix = "have a provider send a test event through the distribution";
            return Ok(Outcome::warning("the receiver runs, but takes requests only through your CloudFront", fix));
        } else if !status.is_success() {
            let fix = "see ReceiverErrorsAlarm and ReceiverCrashesAlarm in docs/reference/operate.md; \
                       check Architecture against the build";
            return Ok(Outcome::fault(format!("the receiver answered {status}: {text}"), fix));
        }
        let list = format!("sources/{}/events?event_id=received", self.name);
        let event = self.watch(&list, |event| event.text("status") != "pending").await?.context("it was not stored")?;
        Ok(match event.text("status").as_str() {
            "processed" => {
                Outcome::ok(format!("answered in {answered} ms, handed on within {} ms", start.elapsed().as_millis()))
            }
            status => {
                Outcome::fault(format!("the event was stored, but is {status}. {}", event.text("error")), SEE_THE_LOG)
            }
        })
    }

    async fn send(&self, url: Url) -> Result<Outcome> {
        if self.api.get("sending").parse::<Value>().await?["paused"] == true {
            return Ok(Outcome::fault("sending is paused for all tenants", "ulak deliveries resume"));
        }
        let endpoint = json!({
            "url": url, "event_types": ["doctor.sent"], "signing": "standard", "secret": self.secret.expose(),
            // Only a failure that is final mails anyone.
            "retry": {"waits": [3600], "retry_4xx": true},
        });
        self.api.post(&format!("tenants/{}/endpoints", self.name)).json(endpoint).once().bytes().await?;
        let event = json!({"id": "sent", "type": "doctor.sent", "data": {"type": "doctor.sent"}});
        let start = Instant::now();
        self.api.post(&format!("tenants/{}/events", self.name)).json(event).bytes().await?;
        let list = format!("tenants/{}/deliveries?event_id=sent", self.name);
        let has_ended = |it: &Record| it.text("status") != "pending" || it.text("attempt_count") != "0";
        let Some(delivery) = self.watch(&list, has_ended).await? else {
            return Ok(Outcome::fault("the dispatcher did not take the event from the outbox", SEE_THE_LOG));
        };
        if delivery.text("status") == "delivered" {
            return Ok(Outcome::ok(format!("published and delivered within {} ms", start.elapsed().as_millis())));
        }
        let attempts = format!("tenants/{}/deliveries/{}/attempts", self.name, delivery.text("id"));
        Ok(match self.api.get(&attempts).all().await?.pop() {
            None => Outcome::fault(format!("the deliverer made no attempt. {}", delivery.text("reason")), SEE_THE_LOG),
            Some(attempt) => Outcome::fault(
                format!("the attempt ended with {}{}", attempt.text("status_code"), attempt.text("error")),
                "check the deliverer's route to the internet, such as a NAT gateway; \
                 behind CloudFront, pass --endpoint-url",
            ),
        })
    }
}
