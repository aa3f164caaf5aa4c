//! What an erasure would reach, counted before anyone confirms it.

use serde::Serialize;
use ulak_core::{
    Timestamp,
    ids::SourceName,
    subject::{Reach, Subject},
};
use ulak_send::SentSubjects;
use ulak_store::{
    Count, Env, Error, Page, PageRequest, Result,
    inbound::Sources,
    parts,
    subjects::{SubjectEvent, Subjects},
};
use utoipa::ToSchema;

use super::backfill::Backfill;

/// A count stops here, and says that it is not complete.
const MOST_COUNTED: usize = 1000;

#[derive(Debug, Serialize, ToSchema)]
pub struct ErasurePreview {
    /// The events and rows together. Kept refused requests are erased too, and are not counted.
    pub count: usize,
    /// `false` if there may be more: the count has stopped, earlier events are still being indexed, or a row is on its
    /// way out of the outbox. Leave `until` out of the erasure then.
    pub complete: bool,
    /// Send the erasure with this `until` to erase only what was counted.
    pub until: Timestamp,
    pub events: usize,
    pub rows_set_aside: usize,
    pub rows_in_outbox: usize,
    /// The sources that have no `subject` setting. They were not searched, and the erasure will skip them.
    pub sources_without_subject: Vec<SourceName>,
}

parts! {
    pub(super) struct Previewer {
        env: Env,
        subjects: Subjects,
        sources: Sources,
        sent: SentSubjects,
        backfill: Backfill,
    }
}

impl Previewer {
    pub(super) async fn preview(&self, subject: &Subject, reach: &Reach) -> Result<ErasurePreview> {
        // The outbox comes first. A row that leaves it meanwhile is then counted twice, and never missed.
        let rows_in_outbox = self.sent.waiting_rows(subject, reach).await?.len();
        let until = reach.counted_until.unwrap_or(Timestamp::MAX).min(self.env.now());
        let reach = &Reach { counted_until: Some(until), ..reach.clone() };
        let events = self.count_events(subject, reach).await?;
        let rows = self.count_rows(subject, reach).await?;
        let is_indexing = self.is_indexing(reach).await?;
        Ok(ErasurePreview {
            count: events.found + rows.found + rows_in_outbox,
            complete: !events.more && !rows.more && !is_indexing && rows_in_outbox == 0,
            until,
            events: events.found,
            rows_set_aside: rows.found,
            rows_in_outbox,
            sources_without_subject: self.sources_without_subject(reach).await?,
        })
    }

    pub(super) async fn sources_without_subject(&self, reach: &Reach) -> Result<Vec<SourceName>> {
        let mut sources = self.sources.list().await?;
        sources.retain(|source| reach.has_source(&source.uid) && source.settings.subject_pointer().is_none());
        Ok(sources.into_iter().map(|source| source.name).collect())
    }

    async fn count_events(&self, subject: &Subject, reach: &Reach) -> Result<Count> {
        // Whose a damaged event is cannot be told, and the erasure will stop at it.
        let is_reached = |event: &SubjectEvent| event.holder().is_none_or(|holder| reach.covers(holder));
        let read = |page| async move {
            let events = self.subjects.events(&subject.hash(), reach.only_tenant(), &page).await?;
            Ok::<_, Error>(events.filter(is_reached).map(drop))
        };
        Ok(Page::gather(PageRequest::first(MOST_COUNTED), read).await?.count())
    }

    async fn count_rows(&self, subject: &Subject, reach: &Reach) -> Result<Count> {
        let read = |page| async move { self.sent.rows_set_aside(subject, reach, &page).await };
        Ok(Page::gather(PageRequest::first(MOST_COUNTED), read).await?.count())
    }

    async fn is_indexing(&self, reach: &Reach) -> Result<bool> {
        let of_sources = self.backfill.of_sources(|source| reach.has_source(source)).await?;
        let of_sending = self.backfill.of_sent_events().await?;
        Ok(!of_sources.is_empty() || of_sending.is_some())
    }
}
