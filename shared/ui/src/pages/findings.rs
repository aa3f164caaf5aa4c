//! What is amiss, each with the page where it can be seen and fixed.

use askama::{Template, filters::HtmlSafe};
use ulak_store::Count;

use super::{Text, Visit};

/// From the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    Bad,
    Warning,
    Waiting,
    Quiet,
    Good,
}

impl Tone {
    /// The CSS class, and the icon as an SVG path on a 12 by 12 grid.
    pub(super) fn look(&self) -> (&'static str, &'static str) {
        match self {
            Self::Good => ("good", "M2.5 6.5 5 9l4.5-5.5"),
            Self::Bad => ("bad", "m3 3 6 6M9 3 3 9"),
            Self::Waiting => ("waiting", "M6 3.8V6l1.5 1M6 1.5a4.5 4.5 0 1 0 .01 0"),
            Self::Warning => ("warning", "M6 2v5m0 2.7v.1"),
            Self::Quiet => ("quiet", "M3 6h6"),
        }
    }
}

#[derive(Template)]
#[template(path = "parts/findings.html")]
pub(crate) struct Findings<'a> {
    visit: &'a Visit,
    /// The worst first, each with its link.
    found: Vec<(Tone, Text, String)>,
}

impl HtmlSafe for Findings<'_> {}

impl<'a> Findings<'a> {
    pub(crate) fn new(visit: &'a Visit) -> Self {
        Self { visit, found: Vec::new() }
    }

    pub(crate) fn add(&mut self, tone: Tone, text: Text, href: impl Into<String>) {
        self.found.insert(self.found.partition_point(|(other, ..)| *other <= tone), (tone, text, href.into()));
    }

    /// Adds the text with its count, unless that is none.
    pub(crate) fn count(&mut self, tone: Tone, count: Count, text: Text, href: impl Into<String>) {
        if count.found > 0 {
            self.add(tone, text.n(count), href);
        }
    }
}
