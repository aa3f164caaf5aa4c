//! The job queue's consumer. It runs one step of a job for each message, and the step queues the next.

use std::{sync::Arc, time::Duration};

use ulak_core::{
    ids::{JobId, digest},
    own_event::{About, OwnEvent},
    time::HOUR,
};
use ulak_receive::{Recheck, Upkeep};
use ulak_send::{
    Alerts, Backfiller, Broadcaster, Canceller, Dispatcher, Eraser, Forwarded, OwnEvents, Recovery, ScheduledEvents,
    use_cases::RowReplayService,
};
use ulak_store::{
    Env, Error, Result, Wake, batch,
    inbound::BlobExpiry,
    jobs::{Job, Jobs, Notice, Plan, Stage, Step},
    outbox::RowKey,
    parts,
    ports::Mailer,
};

use crate::{
    subjects::{Backfill, SubjectEraser},
    usage::DayCounter,
};

parts! {
    pub struct Worker {
        env: Env,
        jobs: Jobs,
        mailer: Arc<dyn Mailer>,
        dispatcher: Dispatcher,
        broadcaster: Broadcaster,
        scheduled: ScheduledEvents,
        recovery: Recovery,
        canceller: Canceller,
        backfiller: Backfiller,
        row_replays: RowReplayService,
        eraser: Eraser,
        forwarded: Forwarded,
        subject_eraser: SubjectEraser,
        backfill: Backfill,
        upkeep: Upkeep,
        expiry: BlobExpiry,
        recheck: Recheck,
        own_events: OwnEvents,
        alerts: Alerts,
        day_counter: DayCounter,
    }
}

/// The receiver faces the internet, so whoever breaks into it must not get the worker to erase, send or mail.
fn is_open_to_receiver(plan: &Plan) -> bool {
    matches!(plan, Plan::ExpireHour { .. } | Plan::ExpireBlob { .. } | Plan::Notify(Notice { email: None, .. }))
}

impl Worker {
    /// Handles a batch from the job queue, and gives the positions of the messages that must come again.
    pub async fn work(&self, bodies: &[String], time_left: Duration) -> Vec<usize> {
        batch::handle(bodies, time_left, |wake| self.handle(wake)).await
    }

    async fn handle(&self, wake: Wake) -> Result<()> {
        match wake {
            Wake::Job { id } => self.run_step(&id).await,
            // Release 0.1 sent these here.
            Wake::OutboxRow { tenant, id } => self.dispatcher.dispatch_row(&RowKey::from_wake(&tenant, &id)?).await,
            other => Err(batch::misrouted(&other)),
        }
    }

    async fn run_step(&self, id: &JobId) -> Result<()> {
        let Some(job) = self.jobs.claim(id).await? else { return Ok(()) };
        match Box::pin(self.step(&job)).await {
            Err(error) if error.is_permanent() => {
                tracing::error!(%error, job_id = %job.id, "a job has failed");
                self.report_failure(&job, &error).await?;
                self.jobs.fail(job, &error).await
            }
            step => self.jobs.finish_step(job, step?).await,
        }
    }

    async fn step(&self, job: &Job) -> Result<Step> {
        if job.id.is_receivers() && !is_open_to_receiver(&job.plan) {
            return Err(Error::refused("the job", "the receiver may not start one of this kind"));
        }
        let stage = self.jobs.stage(job)?;
        match &job.plan {
            _ if stage == Stage::Skipped => Ok(Step::done(0)),
            Plan::Recover(plan) => Box::pin(self.recovery.recover_step(job, stage, plan)).await,
            Plan::Cancel { tenant, endpoint } => Box::pin(self.recovery.cancel_step(job, tenant, endpoint)).await,
            Plan::Cancellation(cancellation) => Box::pin(self.canceller.step(job, stage, cancellation)).await,
            Plan::EndCancellation { of } => Box::pin(self.canceller.ending_step(job, stage, of)).await,
            Plan::Backfill(plan) => Box::pin(self.backfiller.step(job, plan)).await,
            Plan::ReplayRows(plan) => Box::pin(self.row_replays.step(job, plan)).await,
            Plan::Resume => Box::pin(self.recovery.resume_step(job)).await,
            Plan::Broadcast { event } => Box::pin(self.broadcaster.step(job, stage, event)).await,
            Plan::BroadcastTo { event, name, uid } => Box::pin(self.broadcaster.tenant_step(event, name, uid)).await,
            Plan::DispatchScheduled { owner, event } => Box::pin(self.scheduled.step(owner, event)).await,
            Plan::EraseRemains { tenant, uid, event } => {
                Box::pin(self.eraser.remains_step(job, tenant, uid.as_ref(), event)).await
            }
            Plan::EraseReplies { tenant, event } => self.eraser.replies_step(tenant, event).await,
            Plan::EraseRowParts { row } => self.eraser.row_parts_step(job, row).await,
            Plan::EraseBroadcast { event } => Box::pin(self.eraser.broadcast_step(job, event)).await,
            Plan::EraseUndispatched { name, uid, events } => {
                Box::pin(self.eraser.undispatched_step(name, uid, events)).await
            }
            Plan::EraseTenant { name, uid } => Box::pin(self.eraser.tenant_step(job, stage, name, uid)).await,
            Plan::EraseForwarded { event, tenants, .. } => Box::pin(self.forwarded.step(stage, event, tenants)).await,
            Plan::EraseSubject { subject, reach } => {
                Box::pin(self.subject_eraser.step(job, stage, subject.as_ref(), reach)).await
            }
            Plan::ListSentSubjects => Box::pin(self.backfill.sending_step(job, stage)).await,
            Plan::ListReceivedSubjects { name, uid, edition } => {
                Box::pin(self.backfill.source_step(job, stage, name, uid, *edition)).await
            }
            Plan::Replay(plan) => Box::pin(self.upkeep.replay_step(job, plan)).await,
            Plan::Recheck { name, uid, .. } => Box::pin(self.recheck.step(job, stage, name, uid)).await,
            Plan::WatchSilence { name, uid, since } => {
                Box::pin(self.upkeep.watch_step(job, stage, name, uid, *since)).await
            }
            Plan::WatchFailing { tenant, endpoint } => Box::pin(self.alerts.watch_step(tenant, endpoint)).await,
            Plan::CountDay { day } => Box::pin(self.day_counter.step(job, stage, *day)).await,
            Plan::EraseSource { name, uid } => Box::pin(self.upkeep.erase_source_step(job, name, uid)).await,
            Plan::ExpireHour { folder, hour } => self.expiry.hour_step(job, *folder, *hour).await,
            Plan::ExpireBlobs { keys } => self.expiry.keys_step(job, keys).await,
            Plan::ExpireBlob { key } => self.expiry.keys_step(job, std::slice::from_ref(key)).await,
            Plan::Notify(notice) => Box::pin(self.notify(job, stage, notice)).await,
        }
    }

    /// Tells the team that a job has failed, at most once an hour for each kind of job.
    async fn report_failure(&self, job: &Job, error: &Error) -> Result<()> {
        let (kind, consequence) = match &job.plan {
            // The topic itself has refused, so only the log can tell.
            Plan::Notify(_) if !matches!(self.jobs.stage(job), Ok(Stage::Mail)) => return Ok(()),
            Plan::Notify(_) => ("mail to a subscriber", "Check that SES is sending and has verified MailFrom.".into()),
            Plan::BroadcastTo { event, name, .. } => ("broadcast", format!("The tenant {name} has not got {event}.")),
            Plan::DispatchScheduled { event, .. } => (job.plan.kind(), format!("The event {event} is not sent.")),
            plan => (plan.kind(), "Its remaining work was not done.".into()),
        };
        let text = format!(
            "Job {} failed with a permanent error: {}\n\n{consequence}\n\n\
             Further failures of this kind get no message of their own for an hour.\n",
            job.id,
            error.summary(),
        );
        let about = Some(About::new(OwnEvent::JobFailed, [("job_id", job.id.to_string()), ("job_kind", kind.into())]));
        let notice = Notice { subject: format!("A job has failed: {kind}"), text, email: None, about };
        self.jobs.start_once(JobId::new(digest(&["job failed", kind])), Plan::Notify(notice), HOUR).await.map(drop)
    }

    /// The topic and the mail are separate stages, so an outage of one does not repeat the other.
    async fn notify(&self, job: &Job, stage: Stage, notice: &Notice) -> Result<Step> {
        let mail = self.env.config.mail_from.as_ref().zip(notice.email.as_ref());
        if let (Stage::Mail, Some((from, to))) = (stage, mail) {
            let subject = format!("{}: {}", self.env.config.branding.product_name, notice.subject);
            self.mailer.mail(from, to, &subject, &notice.text).await?;
        } else if let Err(error) = self.announce(job, notice).await {
            // The subscriber's mail goes even if the team's topic refuses for good.
            if !error.is_permanent() || mail.is_none() {
                return Err(error);
            }
            tracing::error!(%error, job_id = %job.id, "the topic refused a notice");
        }
        Ok(Step::done(1))
    }

    /// Publishes the own event before it tells the topic: a repeated step publishes no second event, but would tell twice.
    async fn announce(&self, job: &Job, notice: &Notice) -> Result<()> {
        if let Some(about) = &notice.about {
            self.own_events.publish_notice(job, about).await?;
        }
        let attributes = notice.about.as_ref().map(About::attributes).unwrap_or_default();
        self.mailer.announce_with(&notice.short_subject(), &notice.text, &attributes).await
    }
}
