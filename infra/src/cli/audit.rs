//! `ulak audit`.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ulak_core::Timestamp;

use super::{
    api::Api,
    error::failure,
    input,
    output::{Output, note, progress},
    record::Record,
};

/// The table is cut after this many rows. `--json` prints them all.
const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(super) struct Audit {
    /// Skip events that were accepted before this time
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
    /// Queue overdue work again; nothing is sent twice
    #[arg(long)]
    repair: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Account {
    finished: u64,
    waiting: u64,
    overdue: u64,
}

impl Account {
    fn add(&mut self, other: Self) {
        self.finished += other.finished;
        self.waiting += other.waiting;
        self.overdue += other.overdue;
    }

    fn counts(self) -> [u64; 3] {
        [self.finished, self.waiting, self.overdue]
    }
}

#[derive(Deserialize)]
struct Part {
    received: Account,
    deliveries: Account,
    #[serde(default)]
    deliveries_paused: u64,
    outbox_rows: u64,
    #[serde(default)]
    outbox_rows_overdue: u64,
    overdue_items: Vec<Record>,
    next_cursor: Option<String>,
}

#[derive(Default, Serialize)]
struct Report {
    overdue: u64,
    received: Account,
    deliveries: Account,
    deliveries_paused: u64,
    outbox_rows: u64,
    outbox_rows_overdue: u64,
    repaired: bool,
    overdue_items: Vec<Record>,
}

impl Audit {
    pub(super) async fn run(self, api: &Api, out: &Output) -> Result<()> {
        let report = self.gather(api).await?;
        out.either(&report, || report.show(out))?;
        let hint = match self.repair {
            true => "they have been queued again; run `ulak audit` in a minute to see that they finished",
            false => "`ulak audit --repair` queues them again",
        };
        if report.overdue == 0 { Ok(()) } else { Err(failure(format!("{} overdue", report.overdue), hint)) }
    }

    async fn gather(&self, api: &Api) -> Result<Report> {
        let mut report = Report { repaired: self.repair, ..Report::default() };
        let mut cursor = None;
        let counter = progress("Audited", None);
        loop {
            let place = input::given(json!({"since": self.since, "cursor": cursor}));
            let call = if self.repair { api.post("audit/repair").json(place) } else { api.get("audit").query(place) };
            let part: Part = call.parse().await?;
            counter.inc([part.received, part.deliveries].into_iter().flat_map(Account::counts).sum());
            report.overdue += part.received.overdue + part.deliveries.overdue + part.outbox_rows_overdue;
            report.received.add(part.received);
            report.deliveries.add(part.deliveries);
            report.deliveries_paused += part.deliveries_paused;
            report.outbox_rows += part.outbox_rows;
            report.outbox_rows_overdue += part.outbox_rows_overdue;
            report.overdue_items.extend(part.overdue_items);
            cursor = part.next_cursor;
            if cursor.is_none() {
                return Ok(report);
            }
        }
    }
}

/// Does what `ulak audit --repair` does, but does not count overdue work as a failure.
pub(super) async fn wake_overdue(api: &Api, out: &Output) -> Result<()> {
    let report = Audit { since: None, repair: true }.gather(api).await?;
    out.either(&report, || report.show(out))?;
    note("The overdue work has been queued again. Run `ulak audit` in a minute to see that it finished.");
    Ok(())
}

impl Report {
    fn show(&self, out: &Output) -> Result<()> {
        let row = |name: &str, account: Account| {
            [name.to_owned()].into_iter().chain(account.counts().map(|count| count.to_string())).collect()
        };
        out.rows([
            Vec::from(["KIND", "FINISHED", "WAITING", "OVERDUE"].map(String::from)),
            row("received", self.received),
            row("deliveries", self.deliveries),
            vec![
                "outbox rows".into(),
                String::new(),
                (self.outbox_rows - self.outbox_rows_overdue).to_string(),
                self.outbox_rows_overdue.to_string(),
            ],
        ])?;
        if self.deliveries_paused > 0 {
            note(format!("A pause holds {} of the deliveries; `ulak status` says where.", self.deliveries_paused));
        }
        if !self.overdue_items.is_empty() {
            out.line("")?;
            out.table(&self.overdue_items[..self.overdue_items.len().min(MOST_SHOWN)], &["id", "owner", "due_at"])?;
        }
        if self.overdue_items.len() > MOST_SHOWN {
            note("--json lists the rest.");
        }
        Ok(())
    }
}
