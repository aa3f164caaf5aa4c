//! Generates the tables of `docs/reference/providers.md` from the presets, and fails when the page is stale.

use std::path::Path;

use crate::crypto::Algorithm;
use crate::scheme::Rule;
use crate::template::{Input, Placeholder, Template};
use crate::{Scheme, preset, preset_names};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/providers.md");

/// The distinct answers for a scheme's rules.
fn per_rule(scheme: &Scheme, between: &str, describe: impl Fn(&Rule) -> String) -> String {
    let mut answers: Vec<_> = scheme.signatures.iter().map(describe).collect();
    answers.dedup();
    answers.join(between)
}

fn algorithm(rule: &Rule) -> String {
    String::from(match rule.algorithm {
        Algorithm::HmacSha256 => "HMAC-SHA256",
        Algorithm::HmacSha1 => "HMAC-SHA1",
        Algorithm::HmacSha512 => "HMAC-SHA512",
        Algorithm::Ed25519 => "Ed25519",
        Algorithm::EcdsaP256 => "ECDSA P-256",
        Algorithm::Token => "token",
    })
}

/// A value by the name under which the provider's documentation knows it.
fn name(value: &Placeholder) -> Option<String> {
    match value.sources.first()? {
        Input::Body => Some("body".into()),
        Input::Method => Some("method".into()),
        Input::Url => Some("URL".into()),
        Input::SortedForm => Some("whole form".into()),
        Input::Timestamp => Some("time".into()),
        Input::Hash => Some("hash".into()),
        Input::Header(name) => Some(format!("header `{name}`")),
        Input::Form(path) | Input::Query(path) | Input::Json(path) | Input::Item(path) => Some(format!(
            "`{}`",
            path.replace("/NotificationRequestItem", "").trim_start_matches('/').replace('/', ".")
        )),
        Input::FormJson(field, path) => Some(format!("`{field}{}`", path.replace('/', "."))),
        Input::Secret(_) | Input::Entry(_) | Input::Has(_) | Input::Mac(_) => None,
    }
}

fn names(template: &Template, between: &str) -> String {
    template.placeholders().filter_map(name).collect::<Vec<_>>().join(between)
}

fn covers(rule: &Rule) -> String {
    let signed = names(&rule.signed, ", ");
    match rule.algorithm {
        Algorithm::Token => "**nothing**".into(),
        _ if rule.body_sha256.is_some() => format!("{signed}, body's hash"),
        _ if rule.covers_body() || rule.signed.always_has(&Input::SortedForm) => signed,
        _ => format!("**only** {signed}"),
    }
}

/// What the templates read, in the order in which they are tried.
fn choices(scheme: &Scheme, templates: &[Template]) -> String {
    let describe = |template: &Template| {
        let is_signed = scheme.signatures.iter().any(|rule| template.placeholders().all(|value| rule.covers(value)));
        format!("{}{}", names(template, " + "), if is_signed { "" } else { " (unsigned)" })
    };
    templates.iter().map(describe).collect::<Vec<_>>().join(", else ")
}

fn id(scheme: &Scheme) -> String {
    let ids = if scheme.id.is_empty() { "hash".into() } else { choices(scheme, &scheme.id) };
    if scheme.batch.is_some() { format!("per item: {ids}") } else { ids }
}

fn table(header: &str, row: impl Fn(&Scheme) -> Vec<String>) -> String {
    let rows = preset_names().map(|name| format!("| `{name}` | {} |\n", row(preset(name).unwrap()).join(" | ")));
    format!("{header}\n|{}\n{}", "---|".repeat(header.matches('|').count() - 1), rows.collect::<String>())
}

fn signatures() -> String {
    table("| Provider | Algorithm | Signature covers | Window | Outside vector | Source |", |scheme| {
        let dated = per_rule(scheme, "; or ", window);
        let about = scheme.about.clone().unwrap();
        let or_none = |text: String| if text.is_empty() { "**none**".into() } else { text };
        let algorithm = per_rule(scheme, " or ", algorithm);
        let covers = per_rule(scheme, "; or ", covers);
        vec![algorithm, covers, dated, or_none(about.vector), or_none(linked(&about.source))]
    })
}

/// A URL becomes a link that shows only its host.
fn linked(source: &str) -> String {
    let host = source.strip_prefix("https://").and_then(|rest| rest.split('/').next());
    host.map_or(source.into(), |host| format!("[{}]({source})", host.trim_start_matches("www.")))
}

fn window(rule: &Rule) -> String {
    match rule.timestamp.as_ref().map(|timestamp| timestamp.tolerance) {
        None => "**undated**".into(),
        Some(seconds) if seconds % 3600 == 0 => format!("{} h", seconds / 3600),
        Some(seconds) if seconds % 60 == 0 => format!("{} min", seconds / 60),
        Some(seconds) => format!("{seconds} s"),
    }
}

fn ids() -> String {
    table("| Provider | Event id | Can two real events share it? | Type |", |scheme| {
        let answer = scheme.about.clone().unwrap().shared_id;
        assert!(!answer.is_empty(), "every preset answers this in `about.shared_id`");
        vec![id(scheme), answer, choices(scheme, &scheme.event_type)]
    })
}

fn secrets() -> String {
    table("| Provider | Secret | Its form | Notes |", |scheme| {
        let about = scheme.about.clone().unwrap();
        vec![about.secret, scheme.describe_secret(), about.note]
    })
}

fn masks() -> String {
    let row = |name| {
        let mut fields = Vec::new();
        for field in preset(name)?.mask().iter().filter_map(|pointer| pointer.rsplit('/').next()) {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        (!fields.is_empty()).then(|| format!("| `{name}` | `{}` |\n", fields.join("`, `")))
    };
    format!("| Provider | Masked fields |\n|---|---|\n{}", preset_names().filter_map(row).collect::<String>())
}

#[test]
fn the_tables_are_current() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let tables = [("signatures", signatures()), ("ids", ids()), ("secrets", secrets()), ("masks", masks())];
    let fresh = tables.iter().fold(page.clone(), |page, (name, table)| {
        let marker = format!("<!-- generated: {name} -->\n");
        let (before, rest) = page.split_once(&marker).unwrap();
        format!("{before}{marker}{table}{}", &rest[rest.find("<!-- end -->").unwrap()..])
    });
    if std::env::var_os("ULAK_UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/reference/providers.md is stale: run `ULAK_UPDATE_DOCS=1 cargo test --workspace`");
    }
}

#[test]
fn the_example_schemes_are_valid() {
    let page = std::fs::read_to_string(Path::new(PAGE).with_file_name("schemes.md")).unwrap();
    let examples: Vec<_> = page.split("```json").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let source: serde_json::Value = serde_json::from_str(example).unwrap();
        serde_json::from_value::<Scheme>(source["scheme"].clone()).unwrap().validate().unwrap();
    }
}

#[test]
fn every_preset_with_a_public_description_cites_it() {
    let is_uncited = |name: &&str| preset(name).unwrap().about.as_ref().unwrap().source.is_empty();
    assert_eq!(preset_names().filter(is_uncited).collect::<Vec<_>>(), ["gti"]);
}
