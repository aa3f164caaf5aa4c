//! Finds out why a request does not verify, by undoing the usual mistakes one at a time.

use std::time::SystemTime;

use crate::crypto::{Algorithm, Encoding, decode_base64_key};
use crate::request::View;
use crate::respell::{line_endings, serialisations};
use crate::scheme::{KeyEncoding, KeyForm, Rule};
use crate::template::Input;
use crate::url::toggle_port;
use crate::{Request, Scheme, Secret, VerifyError, preset, preset_names};

/// A refusal with its likely cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    /// What a receiver would say.
    pub refusal: VerifyError,
    /// What to do about it.
    pub cause: Cause,
}

/// Why a request does not verify. A cause that says "matches" was proved by verifying the fixed request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Only the time is wrong.
    #[error("clock skew, or an old request: the signature matches, but its timestamp is too far from the clock")]
    ClockSkew,
    /// Holds the change that fixes the body.
    #[error("a changed line ending: the signature matches the body {0}")]
    LineEnding(&'static str),
    /// Holds the spelling that was signed.
    #[error("re-serialised JSON: the signature matches the same value written {0}; verify the raw bytes")]
    Reserialised(String),
    /// Holds the reading of the secret that was used.
    #[error("the key's encoding: the signature matches with the secret {0}")]
    KeyEncoding(&'static str),
    /// The secret cannot be decoded at all.
    #[error("the key's encoding: this is not a secret of this provider, or only a part of one")]
    KeyForm,
    /// Holds how the signature was made.
    #[error("the signature's form: it matches as {0}, which this scheme does not use")]
    SignatureForm(&'static str),
    /// Holds the preset under which the request verifies.
    #[error("another provider's scheme: the signature matches as `{0}`")]
    OtherProvider(&'static str),
    /// Holds the presets whose signature headers the request has.
    #[error("another provider's scheme: the request has the signature header of `{}`", .0.join("` or `"))]
    OtherHeaders(Vec<&'static str>),
    /// Holds the URL that was signed.
    #[error("another URL: the signature matches {0}")]
    OtherUrl(String),
    /// The request is not whole.
    #[error("the request was not copied whole, or a proxy changed it")]
    Incomplete,
    /// The scheme fails [`Scheme::validate`].
    #[error("a mistake in the scheme")]
    Scheme,
    /// Nothing that was tried matches.
    #[error("a wrong secret{}, or content that changed after it was signed", if *signs_url { ", another URL" } else { "" })]
    Unknown {
        /// Whether the URL is a suspect too.
        signs_url: bool,
    },
}

impl Scheme {
    /// Verifies a request's signature and time and, if they fail, looks for the cause.
    ///
    /// This verifies hundreds of variants: it is for a person's tools, never for requests from the network.
    pub fn diagnose(&self, request: &Request, secret: &Secret, now: SystemTime) -> Result<(), Diagnosis> {
        self.usable().map_err(|refusal| Diagnosis { refusal, cause: Cause::Scheme })?;
        let trial = Trial { scheme: self, request: *request, secret, now };
        let Err(refusal) = trial.run() else { return Ok(()) };
        let cause = match refusal {
            VerifyError::Stale { .. } => Cause::ClockSkew,
            _ => trial.proved_cause().unwrap_or_else(|| trial.guess(&refusal)),
        };
        Err(Diagnosis { refusal, cause })
    }
}

#[derive(Clone, Copy)]
struct Trial<'t> {
    scheme: &'t Scheme,
    request: Request<'t>,
    secret: &'t Secret,
    now: SystemTime,
}

impl Trial<'_> {
    fn run(&self) -> Result<(), VerifyError> {
        self.scheme.authenticate(&View::new(&self.request), &[self.scheme.keys(self.secret)], self.now).map(drop)
    }

    fn matches(&self) -> bool {
        matches!(self.run(), Ok(()) | Err(VerifyError::Stale { .. }))
    }

    fn matches_body(&self, body: &[u8]) -> bool {
        Trial { request: Request { body, ..self.request }, ..*self }.matches()
    }

    fn matches_rules(&self, change: impl Fn(&mut Rule)) -> bool {
        let mut scheme = self.scheme.clone();
        scheme.signatures.iter_mut().for_each(change);
        Trial { scheme: &scheme, ..*self }.matches()
    }

    fn proved_cause(&self) -> Option<Cause> {
        let provider = || presets().find(|(_, scheme)| Trial { scheme, ..*self }.matches());
        (provider().map(|(name, _)| Cause::OtherProvider(name)))
            .or_else(|| self.key_encoding().map(Cause::KeyEncoding))
            .or_else(|| self.signature_form().map(Cause::SignatureForm))
            .or_else(|| self.other_url().map(Cause::OtherUrl))
            .or_else(|| self.changed_body())
    }

    fn changed_body(&self) -> Option<Cause> {
        let body = self.request.body;
        let ending = line_endings(body).into_iter().find(|(_, body)| self.matches_body(body));
        ending.map(|(change, _)| Cause::LineEnding(change)).or_else(|| {
            serialisations(body).find(|(_, body)| self.matches_body(body)).map(|(style, _)| Cause::Reserialised(style))
        })
    }

    fn key_encoding(&self) -> Option<&'static str> {
        let text = self.secret.expose();
        let bare = text.strip_prefix("whsec_").unwrap_or(text);
        let unquoted = Secret::new(text.trim_matches(['"', '\'']));
        if (Trial { secret: &unquoted, ..*self }).matches() {
            return Some("without the quotes around it");
        }
        // Every reading is spelt in hex, so that no byte of it is trimmed.
        let readings = [
            ("taken as text, not decoded", Some(text.into())),
            ("taken as text without its `whsec_`", Some(bare.into())),
            ("taken as text with `whsec_` before it", Some(format!("whsec_{text}").into())),
            ("taken as text with a line break after it", Some(format!("{text}\n").into())),
            ("decoded from base64", decode_base64_key(bare)),
            ("decoded from hex", hex::decode(bare).ok()),
        ];
        let matches = |key: &Vec<u8>| {
            let trial = Trial { secret: &Secret::new(&hex::encode(key)), ..*self };
            trial.matches_rules(|rule| rule.key = KeyForm { encoding: KeyEncoding::Hex, ..KeyForm::default() })
        };
        readings.into_iter().find(|(_, key)| key.as_ref().is_some_and(matches)).map(|(reading, _)| reading)
    }

    fn signature_form(&self) -> Option<&'static str> {
        let forms: [(_, fn(&mut Rule)); 6] = [
            ("hex", |rule| rule.encoding = Encoding::Hex),
            ("base64", |rule| rule.encoding = Encoding::Base64),
            ("HMAC-SHA1", |rule| rule.algorithm = Algorithm::HmacSha1),
            ("HMAC-SHA256", |rule| rule.algorithm = Algorithm::HmacSha256),
            ("HMAC-SHA512", |rule| rule.algorithm = Algorithm::HmacSha512),
            ("a bare value without a prefix", |rule| rule.prefix.clear()),
        ];
        forms.into_iter().find(|(_, change)| self.matches_rules(change)).map(|(form, _)| form)
    }

    fn other_url(&self) -> Option<String> {
        let matches = |url: &String| Trial { request: Request { url, query: "", ..self.request }, ..*self }.matches();
        self.scheme.signs_url().then(|| similar_urls(&self.request).into_iter().find(matches)).flatten()
    }

    fn guess(&self, refusal: &VerifyError) -> Cause {
        let is_sent = |source: &Input| matches!(source, Input::Header(name) if self.request.headers.contains_key(name));
        let has_header = |scheme: &Scheme| scheme.signatures.iter().flat_map(|rule| &rule.from.sources).any(is_sent);
        let others: Vec<_> = presets().filter(|(_, scheme)| has_header(scheme)).map(|(name, _)| name).collect();
        match refusal {
            VerifyError::Wrong => Cause::Unknown { signs_url: self.scheme.signs_url() },
            _ if !has_header(self.scheme) && !others.is_empty() => Cause::OtherHeaders(others),
            VerifyError::Unusable(_) => Cause::KeyForm,
            _ => Cause::Incomplete,
        }
    }
}

/// Presets that copy Standard Webhooks come last, so that a request is named after the original.
fn presets() -> impl Iterator<Item = (&'static str, &'static Scheme)> {
    const COPIES: [&str; 4] = ["clerk", "gitlab", "openai", "resend"];
    let names = preset_names().filter(|name| !COPIES.contains(name)).chain(COPIES);
    names.filter_map(|name| Some((name, preset(name)?)))
}

/// What proxies, frameworks and people make of a URL, in every combination.
fn similar_urls(request: &Request) -> Vec<String> {
    let (base, query) = request.split_url();
    let changes: [fn(&str) -> Option<String>; 4] = [
        |url| Some(url.strip_suffix('/').map_or_else(|| format!("{url}/"), String::from)),
        |url| {
            Some(if url.starts_with("https:") {
                url.replacen("https", "http", 1)
            } else {
                url.replacen("http", "https", 1)
            })
        },
        |url| {
            Some(if url.contains("://www.") {
                url.replacen("://www.", "://", 1)
            } else {
                url.replacen("://", "://www.", 1)
            })
        },
        toggle_port,
    ];
    let mut bases = vec![base.to_owned()];
    for change in changes {
        bases.extend(bases.iter().filter_map(|url| change(url)).collect::<Vec<_>>());
    }
    let mut pairs: Vec<_> = query.split('&').collect();
    let reversed = pairs.iter().rev().copied().collect::<Vec<_>>().join("&");
    pairs.sort_unstable();
    let spaces = [query.replace("%20", "+"), query.replace('+', "%20")];
    let mut queries: Vec<_> = [query.into(), pairs.join("&"), reversed].into_iter().chain(spaces).collect();
    queries.push(String::new());
    queries.dedup();
    let join = |base: &String, query: &String| if query.is_empty() { base.clone() } else { format!("{base}?{query}") };
    bases.iter().flat_map(|base| queries.iter().map(move |query| join(base, query))).collect()
}
