//! Shapes that many routes reply with.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use ulak_core::{Timestamp, ids::JobId, job_outcome::Outcomes};
use ulak_store::{Cursor, Page, jobs::Job, outcomes::JobReport};
use utoipa::ToSchema;

/// A reply with a status other than 200.
pub(crate) type Reply<T> = (StatusCode, Json<T>);

pub(crate) fn created<T>(body: T) -> Reply<T> {
    (StatusCode::CREATED, Json(body))
}

pub(crate) fn accepted<T>(body: T) -> Reply<T> {
    (StatusCode::ACCEPTED, Json(body))
}

/// The answer to a dry run.
pub(crate) fn counted(count: impl Serialize) -> Response {
    Json(count).into_response()
}

/// The answer to the same request without `dry_run`.
pub(crate) fn started(job: Job) -> Response {
    accepted(JobView::from(job)).into_response()
}

/// One page, newest first. A filtered page may be short and still have a cursor.
#[derive(Serialize, ToSchema)]
pub(crate) struct List<T> {
    data: Vec<T>,
    #[schema(required)]
    next_cursor: Option<Cursor>,
    /// Only in a search by subject: earlier events are still being indexed, so some may be missing. Ask again soon.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    indexing: bool,
}

impl<T> List<T> {
    pub(crate) fn of(page: Page<T>) -> Json<Self> {
        Self::so_far(page, false)
    }

    pub(crate) fn so_far(page: Page<T>, indexing: bool) -> Json<Self> {
        Json(Self { data: page.items, next_cursor: page.next, indexing })
    }

    pub(crate) fn empty() -> Json<Self> {
        Self::of(Page::empty())
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum JobStatus {
    Running,
    Done,
    Failed,
}

/// A background job. `GET /v1/jobs/{id}` returns its progress.
#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub(crate) struct JobView {
    id: JobId,
    /// A name for people, such as `recovery`. Its text may change.
    kind: &'static str,
    status: JobStatus,
    /// How many records the job has processed so far.
    handled: u64,
    outcomes: Outcomes,
    /// For a cancellation without `endpoint`: how many events it has withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    withdrawn: Option<u64>,
    /// For a recheck: at least this many refused requests of the last week were not kept, so it cannot bring them back.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_kept: Option<u64>,
    created_at: Timestamp,
    finished_at: Option<Timestamp>,
    /// Why it failed.
    error: Option<String>,
}

impl From<Job> for JobView {
    fn from(job: Job) -> Self {
        JobReport::unread(job).into()
    }
}

impl From<JobReport> for JobView {
    fn from(JobReport { job, outcomes, withdrawn }: JobReport) -> Self {
        let Job { id, plan, handled, created_at, finished_at, error, .. } = job;
        let status = match (finished_at, &error) {
            (None, _) => JobStatus::Running,
            (Some(_), None) => JobStatus::Done,
            (Some(_), Some(_)) => JobStatus::Failed,
        };
        let not_kept = plan.not_kept();
        Self { id, kind: plan.kind(), status, handled, outcomes, withdrawn, not_kept, created_at, finished_at, error }
    }
}
