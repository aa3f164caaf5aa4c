//! The rules for a source's fields.

use std::net::IpAddr;

use ipnet::IpNet;
use secrecy::{ExposeSecret, SecretString};
use ulak_core::{Invalid, egress::MAX_URL_BYTES, mask::is_credential, sender::Proof};
use ulak_signatures::{Order, Scheme, Secret, is_pointer, preset, preset_names};
use ulak_store::{
    Config,
    inbound::{Provider, Source},
};
use url::Url;

use crate::reconcile::providers as reconciled_providers;

/// What Secrets Manager holds.
const MAX_SECRET_BYTES: usize = 64 * 1024;

/// The receiver reads a source whole, so its larger fields are bounded.
const MAX_FIELD_BYTES: usize = 32 * 1024;

/// Refuses a setting that could take no effect under the source's provider.
pub(super) fn suit_provider(source: &Source, signs_time: bool) -> Result<(), Invalid> {
    let settings = &source.settings;
    let is_listed = source.provider.preset_name().is_some_and(|name| reconciled_providers().contains(&name));
    if settings.reconcile.is_some() && !is_listed {
        Err(Invalid::new("reconcile", format!("is for these providers only: {}", reconciled_providers().join(", ")))
            .coded("invalid-for-provider"))
    } else if settings.tolerance_seconds.is_some() && !signs_time {
        Err(Invalid::new("tolerance_seconds", "has no effect, because this provider does not sign a timestamp")
            .coded("invalid-for-provider"))
    } else if settings.secret_key.is_some() && settings.secret_arn.is_none() {
        Err(Invalid::new("secret_key", "needs `secret_arn`, the secret that has this key")
            .coded("invalid-key-without-arn"))
    } else {
        Ok(())
    }
}

/// A client calls its own Region, so a queue or a secret elsewhere would only fail later.
pub(super) fn same_region(field: &str, config: &Config, region: &str) -> Result<(), Invalid> {
    match config.region() {
        own if own == region || ["", "local"].contains(&own) => Ok(()),
        own => Err(Invalid::new(field, format!("is in {region}, and must be in the stack's Region, {own}"))
            .coded("invalid-region")
            .with("region", own)),
    }
}

pub(super) fn keep_query(given: Vec<String>) -> Result<Vec<String>, Invalid> {
    let names: Vec<String> = given.iter().map(|name| name.trim().into()).collect();
    for (at, name) in names.iter().enumerate() {
        let refuse = |why| Err(Invalid::new(format!("keep_query[{at}]"), why).grouped("invalid-query-name"));
        if name.is_empty() || name.contains(['*', '&', '=', '?']) {
            return refuse("must be the name of one parameter, such as shop");
        } else if is_credential(name) || name.eq_ignore_ascii_case("key") {
            return refuse("looks like the name of a credential, and those are never stored");
        }
    }
    bounded("keep_query", names)
}

pub(super) fn bounded<T: serde::Serialize>(field: &str, value: T) -> Result<T, Invalid> {
    let fits = serde_json::to_vec(&value).is_ok_and(|json| json.len() <= MAX_FIELD_BYTES);
    if fits {
        Ok(value)
    } else {
        Err(Invalid::new(field, "is over the limit of 32 KiB").coded("invalid-long").with("most", MAX_FIELD_BYTES))
    }
}

pub(super) fn provider(name: Option<String>, scheme: Option<Scheme>) -> Result<Option<Provider>, Invalid> {
    match (name, scheme) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => Err(Invalid::new("scheme", "cannot be given together with `provider`")),
        (Some(name), None) if preset(&name).is_some() || Proof::named(&name).is_some() => {
            Ok(Some(Provider::Preset(name.trim().to_ascii_lowercase())))
        }
        (Some(_), None) => {
            let names: Vec<_> = preset_names().chain(Proof::ALL.map(Proof::name)).collect();
            Err(Invalid::new("provider", format!("must be one of {}", names.join(", "))).coded("invalid-choice"))
        }
        (None, Some(scheme)) => {
            scheme.validate().map_err(|why| Invalid::new(format!("scheme.{}", why.field), why.message))?;
            Ok(Some(Provider::Own(bounded("scheme", scheme)?.into())))
        }
    }
}

pub(super) fn secret(field: &str, text: &SecretString) -> Result<Secret, Invalid> {
    let secret = Secret::new(text.expose_secret());
    match secret.expose().len() {
        1..=MAX_SECRET_BYTES => Ok(secret),
        _ => Err(Invalid::new(field, "must not be empty or over the limit of 64 KiB").coded("invalid-secret-size")),
    }
}

pub(super) fn secret_arn(config: &Config, text: String) -> Result<String, Invalid> {
    let arn = text.trim();
    let is_plain = arn.len() <= MAX_URL_BYTES && arn.bytes().all(|byte| byte.is_ascii_graphic());
    match arn.splitn(7, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "secretsmanager", region, _, "secret", name] if is_plain && !name.is_empty() => {
            same_region("secret_arn", config, region).map(|()| arn.into())
        }
        _ => Err(Invalid::new("secret_arn", "must be the ARN of a Secrets Manager secret").coded("invalid-secret-arn")),
    }
}

pub(super) fn token(text: &SecretString) -> Result<Secret, Invalid> {
    let token = Secret::new(text.expose_secret());
    let is_valid = (1..=128).contains(&token.expose().len())
        && token.expose().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_valid { Ok(token) } else { Err(Invalid::new("token", "must be 1 to 128 of A-Z a-z 0-9 _ -")) }
}

pub(super) fn pointer(field: &str, text: &str) -> Result<(), Invalid> {
    let rule =
        || Invalid::new(field, "must be a JSON pointer of up to 512 bytes, such as /data/id").coded("invalid-pointer");
    (is_pointer(text) && text.len() <= 512).then_some(()).ok_or_else(rule)
}

pub(super) fn mask(pointers: Vec<String>) -> Result<Vec<String>, Invalid> {
    pointers.iter().enumerate().try_for_each(|(at, text)| pointer(&format!("mask[{at}]"), text))?;
    bounded("mask", pointers)
}

pub(super) fn order(order: Order) -> Result<Order, Invalid> {
    pointer("order.subject", &order.subject)?;
    pointer("order.sequence", &order.sequence).map(|()| order)
}

/// A provider's types, of which only the last character may be a `*`.
pub(super) fn types(field: &str, given: Vec<String>) -> Result<Vec<String>, Invalid> {
    let types: Vec<String> = given.iter().map(|text| text.trim().into()).collect();
    let is_valid = |text: &String| !text.is_empty() && !text.strip_suffix('*').unwrap_or(text).contains('*');
    if !types.iter().all(is_valid) {
        return Err(Invalid::new(field, "must hold types such as invoice.paid, or prefixes such as invoice.*")
            .coded("invalid-types"));
    }
    bounded(field, types)
}

/// The text is kept as it is, because a provider signs the very spelling that it was given.
pub(super) fn web_url(field: &str, text: &str) -> Result<(String, Url), Invalid> {
    let text = text.trim();
    let is_plain = text.len() <= MAX_URL_BYTES && !text.contains(|c: char| c.is_whitespace() || c.is_control());
    let url = Url::parse(text).ok().filter(|url| is_plain && ["http", "https"].contains(&url.scheme()));
    let rule = || Invalid::new(field, format!("must be an http or https URL of up to {MAX_URL_BYTES} bytes"));
    url.map(|url| (text.into(), url)).ok_or_else(rule)
}

pub(super) fn allowed_ips(given: Vec<String>) -> Result<Vec<IpNet>, Invalid> {
    let parse = |(at, text): (usize, &String)| {
        let address = || text.trim().parse().map(|address: IpAddr| address.to_canonical().into());
        let rule = |_| {
            Invalid::new(format!("allowed_ips[{at}]"), "must be an address, or a range such as 192.0.2.0/24")
                .coded("invalid-ip")
        };
        text.trim().parse().or_else(|_| address()).map_err(rule)
    };
    bounded("allowed_ips", given.iter().enumerate().map(parse).collect::<Result<_, _>>()?)
}
