//! The use cases of subjects.

use serde::Deserialize;
use ulak_core::{
    Invalid, Resource, Timestamp,
    access::{Action, Actor},
    event::Audience,
    ids::{Alias, SourceName},
    subject::{Reach, Subject},
    tenant::Tenant,
};
use ulak_send::use_cases::{ShownEvent, ShownRow};
use ulak_store::{
    Failure, Page, PageRequest, Stored,
    inbound::{Received, Source, Sources},
    jobs::Job,
    outbound::Tenants,
    parts,
    subjects::{SubjectEvent, Subjects},
};
use utoipa::ToSchema;

use super::{
    backfill::Backfill,
    erasure::SubjectEraser,
    preview::{ErasurePreview, Previewer},
};

/// The most rows set aside that a search shows.
const ROWS_SHOWN: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Erasure)]
pub struct ErasureInput {
    /// A subject or a tag. `tag` is another name for this field.
    #[serde(alias = "tag")]
    #[schema(example = "A-1042")]
    pub subject: String,
    /// Only events that were published to this tenant. If you also give `source`, the events of both are erased.
    pub tenant: Option<String>,
    /// Only what this source received, and the copies that its routes gave to tenants.
    pub source: Option<String>,
    /// Only events from this time or earlier. Use the `until` of a dry run.
    pub until: Option<Timestamp>,
    /// Only count what would be erased.
    #[serde(default)]
    pub dry_run: bool,
}

/// What a search by subject has to say beside its events.
#[derive(Default)]
pub struct BesideEvents {
    /// The newest rows set aside that have the subject. Only the first page of a search has them.
    pub rows: Vec<ShownRow>,
    /// These were not searched.
    pub sources_without_subject: Vec<SourceName>,
}

/// An event that has the subject.
pub enum About {
    Received(Box<Received>),
    Sent(Box<ShownEvent>, Audience),
}

parts! {
    pub struct SubjectService {
        subjects: Subjects,
        tenants: Tenants,
        sources: Sources,
        backfill: Backfill,
        previewer: Previewer,
        eraser: SubjectEraser,
    }
}

/// Each search gives, beside its page, whether earlier events are still being listed, so that some may be missing.
impl SubjectService {
    /// In both directions, newest first.
    pub async fn find(
        &self,
        actor: &Actor,
        subject: &Subject,
        page: &PageRequest,
    ) -> Result<(Page<About>, bool), Failure> {
        actor.authorize(Action::FindSubject, None)?;
        let sent = self.backfill.of_sent_events().await?;
        let received = self.backfill.of_sources(|_| true).await?;
        let Page { items, next } = self.subjects.events(&subject.hash(), None, page).await?;
        let mut found = Vec::new();
        for event in items {
            found.extend(match event {
                SubjectEvent::Received(event) => Some(About::Received(event.into_inner().into())),
                SubjectEvent::Sent(event, audience) => {
                    audience.map(|to| About::Sent(Box::new(event.into_inner().into()), to))
                }
                SubjectEvent::Damaged(error) => return Err(error.into()),
            });
        }
        Ok((Page { items: found, next }, sent.is_some() || !received.is_empty()))
    }

    /// Whether a tenant's earlier events are still being listed by subject, so that a search may miss some.
    pub async fn is_indexing_tenant(&self, actor: &Actor, tenant: &Tenant) -> Result<bool, Failure> {
        actor.authorize(Action::ReadDelivery, Some(&tenant.uid))?;
        Ok(!tenant.lists_subjects && self.backfill.of_sending().await?.is_some())
    }

    /// Whether a source's earlier events are still being listed by subject, so that a search may miss some.
    pub async fn is_indexing_source(&self, actor: &Actor, source: &Source) -> Result<bool, Failure> {
        actor.authorize(Action::ReadReceived, None)?;
        Ok(self.backfill.of_source(source).await?.is_some())
    }
}

impl SubjectService {
    /// For the page of a search that [`find`](Self::find) gives.
    pub async fn find_beside(
        &self,
        actor: &Actor,
        subject: &Subject,
        page: &PageRequest,
    ) -> Result<BesideEvents, Failure> {
        actor.authorize(Action::FindSubject, None)?;
        let rows = match page.cursor {
            None => self.subjects.rows(&subject.hash(), &PageRequest::first(ROWS_SHOWN)).await?.map(Into::into).items,
            Some(_) => Vec::new(),
        };
        let sources_without_subject = self.previewer.sources_without_subject(&Reach::default()).await?;
        Ok(BesideEvents { rows, sources_without_subject })
    }

    /// Counts what [`erase`](Self::erase) would reach.
    pub async fn preview_erasure(&self, actor: &Actor, input: &ErasureInput) -> Result<ErasurePreview, Failure> {
        actor.authorize(Action::FindSubject, None)?;
        let (subject, reach) = self.check(input).await?;
        Ok(Box::pin(self.previewer.preview(&subject, &reach)).await?)
    }

    /// Starts the job that erases the payloads of a subject's events, and the subject itself.
    pub async fn erase(&self, actor: &Actor, input: &ErasureInput) -> Result<Job, Failure> {
        actor.authorize(Action::EraseSubject, None)?;
        let (subject, reach) = self.check(input).await?;
        Ok(self.eraser.start(&subject, reach).await?)
    }

    async fn check(&self, input: &ErasureInput) -> Result<(Subject, Reach), Failure> {
        let subject: Subject =
            input.subject.parse().map_err(|why| Invalid::new("subject", why).grouped("invalid-name"))?;
        let mut reach = Reach { counted_until: input.until, ..Reach::default() };
        // A blank name is refused like any other bad one: to pass over it would widen the erasure.
        if let Some(name) = &input.tenant {
            let name: Alias = name.trim().parse().map_err(|why| Invalid::new("tenant", why).grouped("invalid-name"))?;
            let tenant = self.tenants.resolve(name.as_str()).await?.ok_or(Resource::Tenant.not_found())?;
            let Tenant { id, uid, .. } = Stored::into_inner(tenant);
            reach.tenant = Some((id, uid));
        }
        if let Some(name) = &input.source {
            let name = name.trim().parse().map_err(|why| Invalid::new("source", why).grouped("invalid-name"))?;
            let source = self.sources.get(&name).await?.ok_or(Resource::Source.not_found())?;
            source.require_subjects("source")?;
            reach.source = Some(source.uid.clone());
        }
        Ok((subject, reach))
    }
}
