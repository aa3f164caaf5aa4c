//! The rules for fields that tenants and endpoints share.

use secrecy::{ExposeSecret, SecretString};
use ulak_core::{
    Invalid,
    edit::{self, Change},
    endpoint::Endpoint,
    signing::KeyType,
    tenant::{Metadata, Profile},
};
use ulak_signatures::Secret;
use utoipa::ToSchema;

const MAX_SECRET_BYTES: usize = 512;
const MAX_METADATA_BYTES: usize = 4096;

pub(super) fn secret(text: &SecretString) -> Result<Secret, Invalid> {
    let secret = Secret::new(text.expose_secret());
    match secret.expose().len() {
        1..=MAX_SECRET_BYTES => Ok(secret),
        _ => Err(Invalid::new("secret", format!("must have 1 to {MAX_SECRET_BYTES} bytes"))),
    }
}

/// What an edit says about a signing secret.
#[derive(Clone)]
pub(super) struct SecretChange {
    pub(super) secret: Option<Secret>,
    pub(super) key_type: Option<KeyType>,
}

impl SecretChange {
    pub(super) fn of(given: Option<&SecretString>, key_type: Change<KeyType>) -> Result<Self, Invalid> {
        let secret = given.map(secret).transpose()?;
        let key_type = match key_type {
            Change::To(None) => secret.is_none().then(KeyType::default),
            Change::To(key_type) => key_type,
            Change::Keep => None,
        };
        match secret.as_ref().map(KeyType::of).zip(key_type) {
            Some((found, wanted)) if found != wanted => {
                Err(Invalid::new("secret", "must be a whsk_… signing key if `key_type` is ed25519, and only then"))
            }
            _ => Ok(Self { secret, key_type }),
        }
    }
}

pub(super) fn rate_limit(per_second: u32) -> Result<u32, Invalid> {
    edit::number("rate_limit", 1..=10_000)(per_second)
}

pub(super) fn metadata(given: Metadata) -> Result<Metadata, Invalid> {
    if given.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>() > MAX_METADATA_BYTES {
        Err(Invalid::new("metadata", "is over the limit of 4 KiB"))
    } else if given.contains_key("") {
        Err(Invalid::new("metadata", "must not have an empty name"))
    } else {
        Ok(given)
    }
}

/// A profile can turn a custom header into a signature header, which would replace it.
pub(super) fn check_header_names(endpoint: &Endpoint, profile: &Profile) -> Result<(), Invalid> {
    match endpoint.header_names.iter().find(|name| profile.signing.reserves(&profile.header_prefix, name)) {
        Some(name) => Err(Invalid::new("headers", format!("{name:?} of {} is set by Ulak itself", endpoint.id))
            .grouped("invalid-header")
            .with("name", name)),
        None => Ok(()),
    }
}

/// Changes that are not visible in the previewed record.
#[derive(serde::Serialize, ToSchema)]
pub struct UnseenChanges {
    /// Those of `secret`, `headers`, `variables`, `auth` and `tls` that would change. With `without_secrets`, it is
    /// `transform` if that would change.
    pub changed_secrets: Vec<&'static str>,
    /// The settings whose own value would be set, changed or cleared, even if the effective value stays the same.
    pub changed_choices: Vec<&'static str>,
}
