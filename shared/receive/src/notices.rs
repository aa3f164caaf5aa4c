//! What the team is told about sources and their events. Each kind has a limit for each source.

use ulak_core::{
    Timestamp,
    ids::{JobId, digest},
    own_event::{About, OwnEvent},
    time::{DAY, HOUR},
};
use ulak_store::{
    Result,
    inbound::{Received, Source},
    jobs::{Jobs, Notice, Plan},
    parts,
};

use crate::error::ReceiveError;

parts! {
    pub(crate) struct Notices {
        jobs: Jobs,
    }
}

impl Notices {
    pub(crate) async fn failed(&self, event: &Received, error: &str) -> Result<()> {
        let Received { id, source, .. } = event;
        let text = format!(
            "Event {id} from the source {source} could not be handed on, and is now `failed`: {error}\n\n\
             Further failures in the next hour are not announced. Once the cause is fixed, send them all again with \
             POST /v1/sources/{source}/replay and the status `failed`."
        );
        self.announce(OwnEvent::InboundFailed, event, format!("Events from {source} are not reaching your queue"), text)
            .await
    }

    pub(crate) async fn held(&self, event: &Received) -> Result<()> {
        let Received { id, source, .. } = event;
        let text = format!(
            "Event {id} from the source {source} is `held`: its signed bytes had already come under another id. It is \
             either a captured request sent again, or a real event with the same content.\n\n\
             Further ones in the next hour are not announced. GET /v1/sources/{source}/events?status=held lists them all, \
             and POST /v1/sources/{source}/events/{id}/replay hands this one on."
        );
        self.announce(OwnEvent::InboundHeld, event, format!("An event from {source} is held"), text).await
    }

    /// Announces that a source refuses requests, at most once a day.
    pub(crate) async fn refusing(&self, source: &Source, refusal: &ReceiveError) -> Result<()> {
        let name = &source.name;
        let reason = refusal.code();
        let text = format!(
            "The source {name} has refused a request that had its whole URL: {refusal} (`{reason}`).\n\n\
             GET /v1/sources/{name}/rejections has a sample. The first {} refused requests of each day, up to 1 GiB, are \
             kept for a week. If a secret or a setting is wrong, fix it, and \
             POST /v1/sources/{name}/rejections/recheck makes events of those that are genuine.\n\nFurther refusals in the next 24 hours are not announced.",
            source.settings.refused_a_day(),
        );
        let about =
            Some(About::new(OwnEvent::SourceRefusing, [("source", name.to_string()), ("reason", reason.into())]));
        let notice = Notice { subject: format!("The source {name} is refusing requests"), text, email: None, about };
        self.jobs
            .start_once(JobId::of_receiver(digest(&["refusing", source.uid.as_str()])), Plan::Notify(notice), DAY)
            .await
            .map(drop)
    }

    /// Announces the silence that began at `since`, once.
    pub(crate) async fn silent(
        &self,
        source: &Source,
        since: Timestamp,
        last_received_at: Option<Timestamp>,
    ) -> Result<()> {
        let name = &source.name;
        let text = format!(
            "The source {name} expects an event every {} seconds, and has had none since {since}.\n\n\
             Check that the provider has not disabled the webhook, and see GET /v1/sources/{name}/rejections. There is no \
             further notice until an event has come.",
            source.settings.expect_every_seconds.unwrap_or_default(),
        );
        let ids = [("source", name.to_string())]
            .into_iter()
            .chain(last_received_at.map(|at| ("last_received_at", at.into())));
        let about = Some(About::new(OwnEvent::SourceSilent, ids));
        let notice = Notice { subject: format!("The source {name} has fallen silent"), text, email: None, about };
        let job = JobId::new(digest(&["silent", source.uid.as_str(), &since.to_string()]));
        self.jobs.start_once(job, Plan::Notify(notice), DAY).await.map(drop)
    }

    /// Starts a notice about an event, at most once an hour for each kind and source.
    async fn announce(&self, kind: OwnEvent, event: &Received, subject: String, text: String) -> Result<()> {
        let job = JobId::of_receiver(digest(&[kind.event_type().as_str(), event.source_uid.as_str()]));
        let ids =
            [("source", event.source.to_string()), ("id", event.id.to_string()), ("event_id", event.event_id.clone())];
        let notice = Notice { subject, text, email: None, about: Some(About::new(kind, ids)) };
        self.jobs.start_once(job, Plan::Notify(notice), HOUR).await.map(drop)
    }
}
