//! Trying a request against a source's secrets.

use serde_json::{Map, Value};
use ulak_signatures::{Secret, VerifyError};
use ulak_store::{
    inbound::{Source, SourceSecrets},
    secret_cache::Match,
};

use crate::error::ReceiveError;

#[derive(Clone, Copy)]
pub(crate) enum SecretLookup<'a> {
    Cached(&'a SourceSecrets),
    /// Read just now. A recheck meets many forgeries in a row, which would use up the cache's allowance of reads.
    Fresh(&'a [Secret]),
}

/// The secret itself, or what a key/value secret holds under the source's `secret_key`.
pub(crate) fn inside(source: &Source, stored: &Secret) -> Result<Secret, String> {
    let Some(key) = &source.settings.secret_key else { return Ok(stored.clone()) };
    let value = pairs(stored).and_then(|pairs| pairs.get(key)?.as_str().map(Secret::new));
    let missing = || "the secret has no text under the key that `secret_key` names".into();
    value.filter(|value| !value.expose().is_empty()).ok_or_else(missing)
}

/// `None` unless it is a key/value secret.
pub(crate) fn pairs(stored: &Secret) -> Option<Map<String, Value>> {
    serde_json::from_str(stored.expose()).ok()
}

impl SecretLookup<'_> {
    /// The verdict of `check` under the first secret that suits. [`ReceiveError::NoSecret`] if there is none at all.
    pub(crate) async fn verify<T>(
        self,
        source: &Source,
        check: impl Fn(&Secret) -> Result<T, VerifyError>,
    ) -> Result<T, ReceiveError> {
        let mut miss = None;
        // Only what another secret could fix counts as a miss, and so only that can cause a read of the secret.
        let attempt =
            |stored: &Secret| match inside(source, stored).map_err(VerifyError::Unusable).and_then(|it| check(&it)) {
                Err(refusal @ (VerifyError::Wrong | VerifyError::Unusable(_))) => {
                    miss = miss.take().filter(|_| refusal != VerifyError::Wrong).or(Some(refusal));
                    None
                }
                verdict => Some(verdict),
            };
        let found = match self {
            Self::Cached(secrets) => secrets.try_with(source, attempt).await?,
            Self::Fresh([]) => Match::Unset,
            Self::Fresh(secrets) => secrets.iter().find_map(attempt).map_or(Match::Wrong, Match::Found),
        };
        match found {
            Match::Found(verdict) => Ok(verdict?),
            Match::Wrong => Err(miss.unwrap_or(VerifyError::Wrong).into()),
            Match::Unsure => Err(ReceiveError::Unsure),
            Match::Unset => Err(ReceiveError::NoSecret),
        }
    }

    pub(crate) async fn any(self, source: &Source, is_right: impl Fn(&Secret) -> bool) -> Result<(), ReceiveError> {
        let is_usable_and_right = |secret: &Secret| !secret.expose().is_empty() && is_right(secret);
        self.verify(source, |secret| is_usable_and_right(secret).then_some(()).ok_or(VerifyError::Wrong)).await
    }
}
