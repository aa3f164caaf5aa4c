//! What people type, pipe in and keep in files.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow};
use serde::Serialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};
use ulak_core::{
    Timestamp,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use ulak_signatures::Secret;
use ulak_store::ports::{Clock, SystemClock};
use url::{Host, Url};

use super::{
    error::{failure, misuse},
    output::note,
};

pub(super) const ROLES: [&str; 4] = ["publisher", "viewer", "operator", "admin"];

/// A UTF-8 file without its byte order mark. `-` is standard input.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let text = if path == "-" { io::read_to_string(io::stdin()) } else { fs::read_to_string(path) };
    match text {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
        Err(why) if why.kind() == io::ErrorKind::InvalidData => {
            Err(failure(format!("{} is not UTF-8", path.display()), "save it as UTF-8"))
        }
        Err(why) => Err(why).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Text as typed, from `@FILE`, or from standard input for `-`.
pub(super) fn text(argument: &str) -> Result<String> {
    let file = argument.strip_prefix('@').or(Some(argument).filter(|&text| text == "-"));
    file.map_or_else(|| Ok(argument.into()), |file| read_text(file.as_ref()))
}

/// JSON that is given as [`text`] is. Its bytes are kept.
pub(super) fn json(what: &str, argument: &str) -> Result<Box<RawValue>> {
    serde_json::from_str(&text(argument)?)
        .map_err(|why| misuse(format!("{what} is not JSON: {why}"), "quote it for your shell, or name a file as @FILE"))
}

/// An environment variable, unless it is blank.
pub(super) fn variable(name: &str) -> Option<Secret> {
    std::env::var(name).ok().map(|text| Secret::new(&text)).filter(|value| !value.expose().is_empty())
}

/// The secret in a variable. A secret may have been pasted where its name belongs, so only a usual name is repeated.
pub(super) fn secret_in(name: &str) -> Result<Secret> {
    let name = name.trim();
    let is_usual = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.split('_').all(|word| word.len() <= 20 && word.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9')));
    variable(name).ok_or_else(|| match is_usual {
        true => anyhow!("the environment variable {name} is not set"),
        false => anyhow!("no environment variable has that name; give the variable's name, not its value"),
    })
}

pub(super) fn secret_for(flag: &str, name: &str) -> Result<Secret> {
    secret_in(name)
        .map_err(|why| misuse(format!("{flag}: {why}"), "export the variable, and give its name without `$`"))
}

// There is no flag for the secret itself: arguments show in `ps` and stay in the shell's history.
#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct SecretOptions {
    /// Read the secret from this environment variable
    #[arg(long, value_name = "VARIABLE")]
    secret_env: Option<String>,
    /// Read the secret from standard input
    #[arg(long)]
    secret_stdin: bool,
}

impl SecretOptions {
    /// The text, for the request that is about to carry it.
    pub(super) fn read(&self) -> Result<Option<String>> {
        let secret = match &self.secret_env {
            Some(name) => secret_for("--secret-env", name)?,
            None if self.secret_stdin => {
                if io::stdin().is_terminal() {
                    note("Paste the secret, then press Enter and Ctrl-D.");
                }
                Secret::new(&read_text("-".as_ref())?)
            }
            None => return Ok(None),
        };
        Ok(Some(secret.expose().into()))
    }
}

#[derive(clap::Args)]
pub(super) struct Confirmation {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Confirmation {
    /// Whether a person is there who has not said yes already.
    pub(super) fn is_wanted(&self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }

    pub(super) fn ask(&self, action: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        } else if !io::stdin().is_terminal() {
            return Err(misuse(format!("this would {action}, which cannot be undone"), "pass --yes to go ahead"));
        }
        note(format!("This will {action}. Go ahead? [y/N]"));
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        anyhow::ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
        Ok(())
    }
}

/// The fields of a request, without the flags that were not given.
pub(super) fn given(fields: impl Serialize) -> Map<String, Value> {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(fields) else { return Map::new() };
    fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    fields
}

/// Fields whose JSON stays as it was written.
pub(super) type RawFields = BTreeMap<String, Box<RawValue>>;

/// `written`, and those of `others` that it does not have.
pub(super) fn with(written: RawFields, others: Map<String, Value>) -> RawFields {
    let others = others.into_iter().map(|(name, value)| (name, to_raw_value(&value).expect("a value is JSON")));
    others.chain(written).collect()
}

#[derive(clap::Args)]
pub(super) struct Unset {
    /// Reset these fields to their defaults, such as rate_limit
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    unset: Vec<String>,
}

impl Unset {
    /// The change with `null` for each field that is to be cleared.
    pub(super) fn added_to(&self, mut change: RawFields) -> Result<RawFields> {
        for field in &self.unset {
            let name = field.trim().to_lowercase().replace('-', "_");
            if change.insert(name, RawValue::NULL.to_owned()).is_some_and(|old| old.get() != "null") {
                return Err(misuse(format!("{field} is both set and unset"), "leave one of the two out"));
            }
        }
        if change.is_empty() {
            Err(misuse("there is nothing to change", "--help lists the settings"))
        } else {
            Ok(change)
        }
    }
}

/// `90s`, `2h`, `1h30m` or `3 days`.
pub(super) fn span(text: &str) -> Result<Duration, &'static str> {
    const RULE: &str = "must be a span such as 90s, 15m, 2h or 7d";
    let squeezed: String = text.split_whitespace().collect();
    let mut rest = squeezed.as_str();
    let mut total = Duration::ZERO;
    while rest != "0" || total > Duration::ZERO {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).ok_or(RULE)?);
        let (name, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let unit = match name.to_ascii_lowercase().as_str() {
            "m" if name == "M" => return Err("has an M, which could be months; write m for minutes, or d for days"),
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            _ => return Err(RULE),
        };
        rest = after;
        total = total.saturating_add(unit.saturating_mul(count.parse().map_err(|_| RULE)?));
        if rest.is_empty() {
            break;
        }
    }
    Ok(total)
}

pub(super) const TIME_RULE: &str =
    "must be a span such as 15m, 2h or 7d, or a time with a zone such as 2026-01-31T09:30:00Z";

/// An instant, or a span back from now.
pub(super) fn time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || span(text.trim().trim_end_matches("ago")).map(|span| SystemClock.now() - span);
    text.parse().or_else(|_| ago()).map_err(|_| TIME_RULE)
}

pub(super) fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL that starts with http:// or https://")
}

pub(super) fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// One of the API's words, such as a status, in any letter case.
pub(super) fn word(choices: &'static [&'static str]) -> impl clap::builder::TypedValueParser<Value = String> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(choices).map(|word| word.to_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn spans_are_read_as_people_write_them() {
        for (text, seconds) in [("0", 0), ("90s", 90), ("2H", 7200), ("1h30m", 5400), (" 3 days\n", 259_200)] {
            assert_eq!(span(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "5", "h", "1.5h", "-2h", "1M", "1h30", "2026-01-31", "99999999999d"] {
            assert!(span(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_is_an_instant_or_a_span_back() {
        assert_eq!(time("2026-01-31 12:30:00+03:00").unwrap().to_string(), "2026-01-31T09:30:00.000Z");
        let before = SystemClock.now();
        let found = time("2 hours ago").unwrap();
        let after = SystemClock.now();
        assert!((before..=after).contains(&(found + 2 * HOUR)));
        assert!(time("2026-01-31T09:30:00").is_err());
    }

    #[test]
    fn a_secret_given_for_a_name_is_not_repeated() {
        for pasted in ["whsec_abc123", "44782DEF547AAA06C910C43932B1EB0C71FC68D9D0C057550C48EC2ACF6BA056", "a=b\0"] {
            assert!(!secret_in(pasted).unwrap_err().to_string().contains(pasted));
        }
        assert!(secret_in("NO_SUCH_SECRET").unwrap_err().to_string().contains("NO_SUCH_SECRET"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_parts_of_a_span_add_up(days: u16, minutes: u16, noise in "[0-9smhdwé .-]{0,12}") {
            prop_assert_eq!(span(&format!("{days}d {minutes}m")), Ok(DAY * days.into() + MINUTE * minutes.into()));
            prop_assert_eq!(span(&noise), span(&format!(" {noise}\r\n")));
        }
    }
}
