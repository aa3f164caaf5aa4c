//! Work too long for one request. A job saves its place after every step, so it resumes after any timeout.
//!
//! Its [`Plan`] says what to do, and has a list of stages. The worker claims the job, runs one [`Step`] of the current
//! [`Stage`], and hands the result to [`Jobs::finish_step`], which alone decides when and where the job goes on.

mod plan;
mod stages;
mod step;

use std::time::Duration;

pub use plan::{Backfill, Folder, Notice, Plan, Recover, RecoverScope, Replay, ReplayMode, ReplayRows};
use serde::{Deserialize, Serialize};
use stages::Stages;
pub use stages::{INDEX_LAG, Place, SETTLED, caches_renewed, no_such_stage};
pub use step::{Next, Stage, Step, count_true};
use ulak_core::{Timestamp, ids::JobId, job_outcome::JobStep};

use crate::{
    Env, Error, Page, PageRequest, Result, Schedule, Stored, Wake,
    table::{Created, Entry, Index, Key, List, Order, Record, Table},
    work::{Claimed, Task, Work},
};

/// How many records most steps take.
const PAGE: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub plan: Plan,
    /// Whether its plan was limited to a subject or a tag. The plan itself forgets that when the job ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_a_subject: bool,
    pub created_at: Timestamp,
    pub place: Place,
    /// How many records the job has processed so far.
    pub handled: u64,
    /// How many steps it has finished.
    #[serde(default)]
    steps: u32,
    pub finished_at: Option<Timestamp>,
    /// The permanent fault that ended it early.
    pub error: Option<String>,
    /// How long it is remembered once finished. Until then its id cannot start another.
    keep_seconds: u64,
    work: Option<Work>,
}

impl Job {
    /// Its next step.
    pub fn step(&self) -> JobStep<'_> {
        JobStep { job: &self.id, number: self.steps }
    }

    /// The page that its next step works on.
    pub fn page(&self) -> PageRequest {
        self.page_of(PAGE)
    }

    /// The page that its next step works on, with at most `limit` records.
    pub fn page_of(&self, limit: usize) -> PageRequest {
        PageRequest { limit, cursor: self.place.cursor.clone() }
    }

    fn end(&mut self, error: Option<String>, now: Timestamp) {
        self.finished_at = Some(now);
        self.error = error;
        self.plan.forget_private_data();
    }
}

fn key(id: &JobId) -> Key {
    Key::new(id.as_str(), "job")
}

fn list() -> List {
    List::new(Index::ByOwner, "jobs")
}

impl Record for Job {
    fn key(&self) -> Key {
        key(&self.id)
    }

    fn entries(&self) -> Vec<Entry> {
        let listed = self.plan.is_listed().then(|| list().entry(self.created_at, self.id.as_str()));
        self.due_entry().into_iter().chain(listed).collect()
    }

    fn expires_at(&self) -> Option<Timestamp> {
        self.finished_at.map(|at| at + Duration::from_secs(self.keep_seconds))
    }
}

impl Task for Job {
    fn work(&self) -> Option<&Work> {
        self.work.as_ref()
    }

    fn work_mut(&mut self) -> &mut Option<Work> {
        &mut self.work
    }

    fn wake(&self) -> Wake {
        Wake::Job { id: self.id.clone() }
    }
}

#[derive(Clone)]
pub struct Jobs {
    pub(crate) env: Env,
    pub(crate) table: Table,
    pub(crate) schedule: Schedule,
}

impl Jobs {
    pub async fn start(&self, plan: Plan) -> Result<Job> {
        // A job that a person asks for is started once, however many tries their request takes.
        let random = if plan.is_listed() { self.env.repeatable_random(plan.kind()) } else { self.env.random() };
        self.start_once(JobId::new(random), plan, self.env.config.retention).await
    }

    /// Starts a job unless one with this id is running, or finished less than `keep` ago.
    pub async fn start_once(&self, id: JobId, plan: Plan, keep: Duration) -> Result<Job> {
        self.start_at(id, plan, self.env.now(), keep).await
    }

    /// Starts a job as [`start_once`](Self::start_once) does, with its first step at `due`.
    pub async fn start_at(&self, id: JobId, plan: Plan, due: Timestamp, keep: Duration) -> Result<Job> {
        let now = self.env.now();
        let stages = Stages::of(&plan, now, &self.env.config);
        let place = stages.first();
        let work = Some(Work::at(due.max(stages.first_start()), now));
        let keep_seconds = keep.as_secs();
        let job = Job {
            id,
            is_for_a_subject: plan.selects_a_subject(),
            plan,
            created_at: now,
            place,
            handled: 0,
            steps: 0,
            finished_at: None,
            error: None,
            keep_seconds,
            work,
        };
        let created = self.table.create(job).await?;
        if let Created::New(job) = &created {
            self.schedule.wake(job.wake_up().into_iter().collect()).await;
        }
        Ok(created.either().into_inner())
    }

    pub async fn get(&self, id: &JobId) -> Result<Option<Job>> {
        Ok(self.table.get(&key(id)).await?.map(Stored::into_inner))
    }

    /// The jobs that people asked for, newest first.
    pub async fn list(&self, page: &PageRequest) -> Result<Page<Job>> {
        Ok(self.table.list(&[list()], Order::NewestFirst, page).await?.map(Stored::into_inner))
    }

    pub async fn claim(&self, id: &JobId) -> Result<Option<Claimed<Job>>> {
        self.schedule.claim(key(id)).await
    }

    /// The stage that a job's next step belongs to.
    pub fn stage(&self, job: &Job) -> Result<Stage> {
        Stages::of(&job.plan, job.created_at, &self.env.config).at(&job.place)
    }

    /// The stages that a job with this plan would go through.
    pub fn stages_of(&self, plan: &Plan) -> Vec<Stage> {
        Stages::of(plan, self.env.now(), &self.env.config).needed()
    }

    /// Saves a step, and queues the next one or ends the job.
    pub async fn finish_step(&self, job: Claimed<Job>, step: Step) -> Result<()> {
        let now = self.env.now();
        let next = Stages::of(&job.plan, job.created_at, &self.env.config).after(&job.place, step.next, now)?;
        let save = |job: &mut Job| {
            job.handled += step.handled as u64;
            job.steps = job.steps.saturating_add(1);
            match &next {
                Some((place, due)) => {
                    job.place = place.clone();
                    job.work = Some(Work::at(*due, now));
                }
                None => job.end(None, now),
            }
        };
        self.schedule.finish(job, save).await.map(drop)
    }

    /// Ends a job that can never finish.
    pub async fn fail(&self, job: Claimed<Job>, error: &Error) -> Result<()> {
        let now = self.env.now();
        self.schedule.finish(job, |job| job.end(Some(error.summary()), now)).await.map(drop)
    }
}
