//! Telling people that deliveries fail.
//!
//! A notice is a job whose id is made from its subject matter. While that job is remembered no second one can start,
//! so an outage sends one mail and not a thousand.

use ulak_core::{
    Invalid, Timestamp,
    delivery::{Delivery, Reason},
    endpoint::Endpoint,
    event::ID_REUSED,
    ids::{JobId, RowId, digest},
    own_event::{About, OwnEvent},
    redact,
    tenant::Tenant,
    time::{DAY, HOUR},
};
use ulak_store::{
    Env, Error, Result,
    jobs::{Jobs, Notice, Plan},
    outbox::RowKey,
    parts,
};
use url::Url;

use crate::{OwnEvents, target::Target};

parts! {
    pub(crate) struct Notices {
        env: Env,
        jobs: Jobs,
        own_events: OwnEvents,
    }
}

impl Notices {
    pub(crate) async fn delivery_failed(&self, target: &Target, delivery: &Delivery, reason: Reason) -> Result<()> {
        self.publish_failure(delivery, reason).await?;
        let (subject, cause) = match reason {
            Reason::TransformFailed => return self.script_failed(delivery).await,
            Reason::RetriesExhausted | Reason::BreakerOpen => {
                ("Webhook deliveries are failing", "The address did not accept it before its retries ran out.")
            }
            Reason::PausedTooLong => {
                ("Paused webhook deliveries have failed", "It was paused for as long as a delivery can be held.")
            }
            Reason::ForbiddenUrl => ("A webhook address is not allowed", "The address is not a public HTTPS URL."),
            _ => (
                "A webhook endpoint is refusing deliveries",
                "The address answered with a redirect or a client error, which is not retried.",
            ),
        };
        let days = self.env.config.retention.as_secs() / DAY.as_secs();
        let text = format!(
            "Event {} ({}) could not be delivered. {cause}\n\n\
             Further failures of this kind in the next 24 hours get no message of their own. \
             Every failed delivery is listed with its attempts and can be sent again for {days} days.",
            delivery.event_id, delivery.event_type,
        );
        let about = failure(delivery, reason);
        self.about_target(&target.tenant, target.endpoint.as_deref(), delivery, about, subject, &text).await
    }

    pub(crate) async fn delivery_expiring(
        &self,
        target: &Target,
        delivery: &Delivery,
        fails_at: Timestamp,
    ) -> Result<()> {
        let paused = if target.tenant.running_pause(self.env.now()).is_some() { "account" } else { "endpoint" };
        let text = format!(
            "The {paused} is paused, and its deliveries are being held. Unless it is resumed first, event {} ({}) \
             will fail at {fails_at}, and later events after it.\n\n\
             Resuming sends all that is held. Further deliveries get no message of their own for 24 hours.",
            delivery.event_id, delivery.event_type,
        );
        let fields = ids_of(delivery).into_iter().chain([("fails_at", fails_at.to_string())]);
        let about = About::new(OwnEvent::DeliveryExpiring, fields);
        let subject = "Paused webhook deliveries will soon fail";
        self.about_target(&target.tenant, target.endpoint.as_deref(), delivery, about, subject, &text).await
    }

    /// Notices are sparing, but programs get one event for each failure.
    pub(crate) async fn publish_failure(&self, delivery: &Delivery, reason: Reason) -> Result<()> {
        if !delivery.arrived {
            let round = delivery.work.as_ref().map(|work| work.due.to_string()).unwrap_or_default();
            self.own_events.publish(&failure(delivery, reason), &[delivery.id.as_str(), &round]).await?;
        }
        Ok(())
    }

    async fn script_failed(&self, delivery: &Delivery) -> Result<()> {
        let text =
            "Its endpoint's transform threw or passed a limit; the delivery's `error` has the message. Fix the script.";
        self.to_the_team(delivery, Reason::TransformFailed, "A transformation is failing", text).await
    }

    pub(crate) async fn delivery_impossible(&self, delivery: &Delivery, reason: Reason, error: &Error) -> Result<()> {
        self.publish_failure(delivery, reason).await?;
        let text = format!(
            "{}\n\nIf a secret or a header cannot be read, restore the key ring or set the value again.",
            error.summary()
        );
        self.to_the_team(delivery, reason, "Ulak cannot send a delivery", &text).await
    }

    /// For the team alone, since the fault is not the subscriber's.
    async fn to_the_team(&self, delivery: &Delivery, reason: Reason, subject: &str, cause: &str) -> Result<()> {
        let text = format!(
            "Delivery {} of the tenant {} failed without a request: {cause} Then recover what was missed.\n\n\
             Further ones to the same target get no message of their own for 24 hours.\n",
            delivery.id, delivery.tenant,
        );
        let id = JobId::new(digest(&[subject, delivery.id.tenant().as_str(), delivery.id.target().as_str()]));
        let notice = Notice { subject: subject.into(), text, email: None, about: Some(failure(delivery, reason)) };
        self.jobs.start_once(id, Plan::Notify(notice), DAY).await.map(drop)
    }

    pub(crate) async fn suspended(&self, tenant: &Tenant, endpoint: &Endpoint, delivery: &Delivery) -> Result<()> {
        let why = endpoint.status_reason.as_deref().unwrap_or_default();
        let text = format!(
            "The endpoint is suspended and gets no more deliveries. {why}\n\n\
             Once it works again, make it active and recover what it missed."
        );
        let about = About::new(OwnEvent::EndpointSuspended, ids_of(delivery));
        self.about_target(tenant, Some(endpoint), delivery, about, "A webhook endpoint was suspended", &text).await
    }

    async fn about_target(
        &self,
        tenant: &Tenant,
        endpoint: Option<&Endpoint>,
        delivery: &Delivery,
        about: About,
        subject: &str,
        text: &str,
    ) -> Result<()> {
        let target_id = delivery.id.target();
        let url = endpoint
            .map(|endpoint| endpoint.url.clone())
            .or_else(|| Url::parse(delivery.url.as_ref()?).ok().filter(Url::has_host));
        // The rest of a URL may hold a token.
        let host = url.as_ref().map(|url| url.host_str().unwrap_or(url.as_str())).unwrap_or_default();
        let name = endpoint.map_or("the event's webhook_url", |endpoint| endpoint.id.as_str());
        let notice = Notice {
            subject: subject.into(),
            text: format!(
                "{text}\n\nAccount: {}\nEndpoint: {name}\nHost: {host}\nDelivery: {}\n",
                tenant.id, delivery.id
            ),
            email: endpoint.and_then(|endpoint| endpoint.email.clone()).or_else(|| tenant.email.clone()),
            about: Some(about),
        };
        // A failure after someone has edited the endpoint is news again.
        let edited = endpoint.map(|endpoint| endpoint.updated_at.to_string()).unwrap_or_default();
        let id = JobId::new(digest(&[subject, tenant.uid.as_str(), target_id.as_str(), &edited]));
        self.jobs.start_once(id, Plan::Notify(notice), DAY).await.map(drop)
    }

    pub(crate) async fn row_set_aside(&self, key: &RowKey, id: &RowId, why: &Invalid) -> Result<()> {
        let subject = "An outbox row was set aside";
        let kind = if why.reason == ID_REUSED { ID_REUSED } else { &why.field };
        let text = format!(
            "A row could not be published: {:?}.\n\nIt is kept, with any others, under GET /v1/set-aside and in the \
             console. Rows with an error in the same field get no message of their own for an hour.\n",
            Invalid::new(&why.field, redact::row_reason(&why.field, &why.reason)).to_string()
        );
        let ids =
            [("tenant", key.tenant.as_str()), ("event_id", &key.id), ("row_id", id.as_str()), ("field", &why.field)];
        let about = Some(About::new(OwnEvent::RowSetAside, ids.map(|(name, text)| (name, text.to_owned()))));
        let notice = Notice { subject: subject.into(), text, email: None, about };
        self.jobs.start_once(JobId::new(digest(&[subject, kind])), Plan::Notify(notice), HOUR).await.map(drop)
    }
}

fn ids_of(delivery: &Delivery) -> Vec<(&'static str, String)> {
    let mut ids = vec![
        ("tenant", delivery.tenant.to_string()),
        ("delivery_id", delivery.id.to_string()),
        ("event_id", delivery.event_id.to_string()),
        ("event_type", delivery.event_type.to_string()),
    ];
    ids.extend(delivery.endpoint_id().map(|id| ("endpoint_id", id.to_string())));
    ids
}

fn failure(delivery: &Delivery, reason: Reason) -> About {
    let reason = serde_json::json!(reason).as_str().unwrap_or_default().to_owned();
    About::new(OwnEvent::DeliveryFailed, ids_of(delivery).into_iter().chain([("reason", reason)]))
}
