//! What pausing an endpoint and pausing a tenant share.

use ulak_core::Timestamp;
use ulak_store::ports::{Clock, SystemClock};

use crate::cli::{input::span, output::note};

#[derive(clap::Args)]
pub(in crate::cli) struct PauseEnd {
    /// Resume automatically at this time, or after a duration such as 2h
    #[arg(long, value_name = "TIME", value_parser = time_ahead)]
    pub(super) until: Option<Timestamp>,
}

impl PauseEnd {
    /// Says what the pause does. `resume` is the command that ends it.
    pub(super) fn explain(&self, resume: &str) {
        match self.until {
            Some(until) => note(format!("Its deliveries are held until {until}, or until `{resume}`.")),
            None => note(format!("Its deliveries are held until `{resume}`.")),
        }
    }
}

/// An instant, or a span ahead of now.
fn time_ahead(text: &str) -> Result<Timestamp, &'static str> {
    let rule = "must be a span such as 15m, 2h or 7d, or a time with a zone such as 2026-01-31T09:30:00Z";
    text.parse().or_else(|_| span(text).map(|span| SystemClock.now() + span)).map_err(|_| rule)
}
