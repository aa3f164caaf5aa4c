//! The last 30 days' usage of all tenants, of one tenant or of one source.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use ulak_core::{
    ids::{SourceName, TenantName},
    usage::{Day, Usage},
};
use ulak_ops::Days;
use ulak_store::{PageRequest, usage::UsageRow};
use ulak_web::{app::Call, problem::Result};

use crate::pages::{Visit, ceiling, show};

const ROWS_A_READ: usize = 1000;
const MOST_READS: usize = 30;

#[derive(Clone, Copy, Default)]
struct DayTotal {
    usage: Usage,
    /// Whether its counts can still change.
    is_open: bool,
    is_lower_bound: bool,
}

#[derive(Default)]
struct Totals {
    days: BTreeMap<Day, DayTotal>,
    /// Whether there were more rows than one page reads.
    is_cut: bool,
}

impl Totals {
    fn add(&mut self, row: &UsageRow) {
        let total = self.days.entry(row.day).or_default();
        total.usage += row.usage;
        total.is_open |= !row.is_final;
        total.is_lower_bound |= !row.is_complete;
    }
}

/// The id of a count's label, and how to take it from a day's usage.
type Measure = (&'static str, fn(&Usage) -> u64);

const OF_SOURCES: [Measure; 1] = [("usage-received", |usage| usage.received)];
const OF_TENANTS: [Measure; 4] = [
    ("usage-published", |usage| usage.published),
    ("usage-delivered", |usage| usage.delivered),
    ("usage-failed", |usage| usage.failed),
    ("attempts", |usage| usage.attempts),
];

struct Figure {
    label: &'static str,
    total: u64,
    top: u64,
    bars: Vec<Bar>,
}

/// Its place and its height are percentages of the chart's size.
struct Bar {
    day: Day,
    count: u64,
    x: f64,
    height: f64,
}

#[derive(Template)]
#[template(path = "console/usage.html")]
struct UsagePage<'a> {
    visit: &'a Visit,
    days: Vec<Day>,
    totals: Totals,
    measures: &'static [Measure],
}

impl UsagePage<'_> {
    fn figures(&self) -> Vec<Figure> {
        self.measures.iter().map(|&measure| self.figure(measure)).collect()
    }

    fn figure(&self, (label, measure): Measure) -> Figure {
        let count_on = |day| self.totals.days.get(day).map_or(0, |total| measure(&total.usage));
        let top = ceiling(self.days.iter().map(count_on).max().unwrap_or(0));
        let bar = |(at, day)| {
            let count = count_on(day);
            let x = at as f64 * 100.0 / self.days.len() as f64;
            // The least height lets a quiet day show beside a busy one.
            Bar { day: *day, count, x, height: (count as f64 * 100.0 / top as f64).max(1.5) }
        };
        let bars: Vec<_> = self.days.iter().enumerate().map(bar).filter(|bar| bar.count > 0).collect();
        Figure { label, total: bars.iter().map(|bar| bar.count).sum(), top, bars }
    }

    fn counts(&self, total: &DayTotal) -> Vec<u64> {
        self.measures.iter().map(|(_, measure)| measure(&total.usage)).collect()
    }
}

async fn read(visit: &Visit, Call(app, actor): &Call, days: Days) -> Result<Totals> {
    let tenant: Option<TenantName> = visit.query.name("tenant")?;
    let source = match visit.query.name::<SourceName>("source")? {
        Some(name) => Some(app.sources.get(actor, &name).await?),
        None => None,
    };
    let mut totals = Totals::default();
    let mut request = PageRequest::first(ROWS_A_READ);
    for _ in 0..MOST_READS {
        let page = match &source {
            Some(source) => app.usage.of_source(actor, source, days, &request).await?,
            None => app.usage.of_tenants(actor, tenant.as_ref(), days, &request).await?,
        };
        page.items.iter().for_each(|row| totals.add(row));
        request.cursor = page.next;
        if request.cursor.is_none() {
            break;
        }
    }
    Ok(Totals { is_cut: request.cursor.is_some(), ..totals })
}

pub(super) async fn page(mut visit: Visit, call: Call) -> Result<Response> {
    let (first, today) = Days::default().bounds(Day::of(visit.now()));
    let (status, totals) = match Box::pin(read(&visit, &call, Days { since: Some(first), until: Some(today) })).await {
        Ok(totals) => (StatusCode::OK, totals),
        Err(problem) => (visit.refuse_unknown_names(problem)?, Totals::default()),
    };
    let measures = if visit.query.filled("source").is_some() { &OF_SOURCES[..] } else { &OF_TENANTS };
    let page = UsagePage { visit: &visit, days: first.through(today).collect(), totals, measures };
    Ok((status, show(page)?).into_response())
}
