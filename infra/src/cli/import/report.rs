//! What an import did, and what it could not do.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use http::StatusCode;
use serde::Serialize;
use serde_json::json;

use crate::cli::{
    error::{ApiError, failure},
    output::Output,
};

/// One record may be damaged. More faults than this are an outage, and to go on would only list every record.
const MAX_SERVER_FAULTS: usize = 2;

/// A record, as a person would look for it.
#[derive(Clone, Serialize)]
pub(super) struct Subject {
    pub(super) kind: &'static str,
    pub(super) name: String,
}

#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    subject: Subject,
    action: &'static str,
    /// Names only, since a value may be a secret.
    fields: Vec<String>,
}

#[derive(Serialize)]
struct Problem {
    #[serde(flatten)]
    subject: Subject,
    detail: String,
}

pub(super) struct Report<'a> {
    out: &'a Output,
    dry_run: bool,
    changes: RefCell<Vec<Change>>,
    problems: RefCell<Vec<Problem>>,
    unchanged: Cell<usize>,
    server_faults: Cell<usize>,
}

impl<'a> Report<'a> {
    pub(super) fn new(out: &'a Output, dry_run: bool) -> Self {
        let (changes, problems, unchanged, server_faults) = Default::default();
        Self { out, dry_run, changes, problems, unchanged, server_faults }
    }

    pub(super) fn copied(&self, subject: &Subject, is_new: bool, fields: Vec<String>) -> Result<()> {
        let Subject { kind, name } = subject;
        let (action, line, fields) = match is_new {
            true => ("create", format!("+ {kind} {name}"), Vec::new()),
            false if fields.is_empty() => {
                self.unchanged.update(|count| count + 1);
                return Ok(());
            }
            false => ("update", format!("~ {kind} {name}: {}", fields.join(", ")), fields),
        };
        self.changes.borrow_mut().push(Change { subject: subject.clone(), action, fields });
        if self.out.json { Ok(()) } else { self.out.line(&line) }
    }

    pub(super) fn problem(&self, subject: &Subject, detail: impl Into<String>) {
        self.problems.borrow_mut().push(Problem { subject: subject.clone(), detail: detail.into() });
    }

    /// Lists a refusal that is about this one record, as `what` it means. Any other ends the run.
    pub(super) fn bear<T>(&self, subject: &Subject, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        let Err(error) = outcome else { return outcome.map(Some) };
        match error.downcast_ref::<ApiError>().and_then(|refusal| refusal.status) {
            None | Some(StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS) => return Err(error),
            Some(status) if status.is_server_error() && self.server_faults.get() == MAX_SERVER_FAULTS => {
                return Err(error);
            }
            Some(status) => self.server_faults.update(|count| count + usize::from(status.is_server_error())),
        }
        self.problem(subject, format!("{what}: {error}"));
        Ok(None)
    }

    pub(super) fn conclude(self, outcome: Result<()>) -> Result<()> {
        let changes = self.changes.take();
        let problems = self.problems.take();
        let unchanged = self.unchanged.get();
        let dry_run = self.dry_run;
        let finished = outcome.is_ok();
        let changed = changes.len();
        let all = json!({"dry_run": dry_run, "finished": finished, "changes": changes, "unchanged": unchanged, "problems": problems});
        self.out.either(&all, || {
            for Problem { subject: Subject { kind, name }, detail } in &problems {
                self.out.line(&format!("! {kind} {name}: {detail}"))?;
            }
            match changed {
                _ if !finished => Ok(()),
                0 => self.out.line("No changes."),
                _ if dry_run => {
                    self.out.line(&format!("{changed} to change, {unchanged} unchanged. This was a dry run."))
                }
                _ => self.out.line(&format!("{changed} changed, {unchanged} unchanged.")),
            }
        })?;
        match outcome {
            Err(error) if changed > 0 && !dry_run => {
                Err(error.context(format!("stopped after {changed} changes; run it again to finish")))
            }
            Ok(()) if !problems.is_empty() => Err(failure(
                format!("not everything could be copied: {} left for you", problems.len()),
                "fix what is listed, and run the import again",
            )),
            outcome => outcome,
        }
    }
}
