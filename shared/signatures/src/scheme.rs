//! How a provider signs, as data. `docs/reference/schemes.md` describes every field.

use serde::{Deserialize, Serialize};

use crate::crypto::{Algorithm, Encoding};
use crate::template::{Conditions, Input, Placeholder, Template};

const USUAL_CREDENTIALS: [&str; 5] =
    ["authorization", "proxy-authorization", "cookie", "x-api-key", "x-amz-security-token"];

/// How one provider signs its webhooks, names their events and wants to be answered.
///
/// Presets and users' own schemes have this one serde form:
///
/// ```
/// let scheme: ulak_signatures::Scheme = serde_json::from_str(r#"{
///     "signatures": [{"from": "{header:X-Signature}", "signed": "{body}"}],
///     "id": ["{json:/id}"]
/// }"#).unwrap();
/// assert!(scheme.validate().is_ok());
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) about: Option<About>,
    /// Any one of these authenticates a request.
    pub(crate) signatures: Vec<Rule>,
    /// The names of the secret's parts after the key. A final `?` marks one that may be left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) secret_parts: Vec<String>,
    /// A pointer to the array whose items are the events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) batch: Option<String>,
    /// The field of a URL-encoded form that holds the JSON which `batch` points into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) batch_field: Option<String>,
    /// Whether a body without the array may be the items themselves, one after another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) batch_lines: bool,
    /// A pointer to an array inside each item. An item becomes one event for each of that array's members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) split: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) id: Vec<Template>,
    /// What `id` was before it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) former_id: Vec<Template>,
    /// Raised whenever a preset gives some event another id, so that sources know to look for the former one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) id_version: u32,
    /// An event that meets one of these holds no id and no time, so a later real event may have the same bytes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) may_repeat: Vec<Conditions>,
    #[serde(default, rename = "type", skip_serializing_if = "Vec::is_empty")]
    pub(crate) event_type: Vec<Template>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) order: Option<Order>,
    /// Pointers into one event, to personal data that a field's name does not give away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) mask: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) handshakes: Vec<Answer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replies: Vec<Answer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stale_status: Option<u16>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) empty_401: bool,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Scheme {
    /// Grows with each release in which some of this provider's events get another id than before.
    pub fn id_version(&self) -> u32 {
        self.id_version
    }

    /// Whether every event is known by its hash alone, so that equal bodies count as one event.
    pub fn takes_equal_bodies_for_one(&self) -> bool {
        self.id.is_empty() && self.may_repeat.is_empty()
    }

    /// Whether the provider wants a 401 to have no body.
    pub fn wants_empty_401(&self) -> bool {
        self.empty_401
    }

    /// Where this provider's events keep their order, for a source that does not say.
    pub fn default_order(&self) -> Option<&Order> {
        self.order.as_ref()
    }

    /// JSON pointers to what a view of this provider's events should hide, where `*` is any one step.
    ///
    /// They lead into an event as the app gets it: one item of a batch, or a form's fields as a flat object.
    pub fn mask(&self) -> &[String] {
        &self.mask
    }

    /// How many seconds a signed time may be from the clock. `None` if the provider signs no time.
    pub fn tolerance(&self) -> Option<u32> {
        self.signatures.iter().filter_map(|rule| Some(rule.timestamp.as_ref()?.tolerance)).max()
    }

    /// A copy of the scheme with another tolerance, from 1 to [`MAX_TOLERANCE_SECONDS`](crate::MAX_TOLERANCE_SECONDS).
    #[must_use]
    pub fn with_tolerance(&self, seconds: u32) -> Self {
        let mut scheme = self.clone();
        for timestamp in scheme.signatures.iter_mut().filter_map(|rule| rule.timestamp.as_mut()) {
            timestamp.tolerance = seconds;
        }
        scheme
    }

    /// Whether verifying needs [`Request::url`](crate::Request::url).
    pub fn signs_url(&self) -> bool {
        self.signatures.iter().any(Rule::signs_url)
    }

    /// The headers, in lower case, that carry a credential and must never be stored or logged.
    pub fn credential_headers(&self) -> impl Iterator<Item = &str> {
        let tokens = self.signatures.iter().filter(|rule| rule.algorithm == Algorithm::Token).map(|rule| &rule.from);
        let tokens = tokens.chain(self.handshakes.iter().filter_map(|handshake| handshake.token.as_ref()));
        let own = tokens.flat_map(|token| &token.sources).filter_map(|source| match source {
            Input::Header(name) => Some(name.as_str()),
            _ => None,
        });
        own.chain(USUAL_CREDENTIALS)
    }
}

/// JSON pointers to what orders a provider's events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// The resource that an event is about.
    pub subject: String,
    /// A number or time that grows with each event of the subject.
    pub sequence: String,
}

/// What the manual says of a preset. Verification reads none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct About {
    /// What the provider calls the secret.
    pub secret: String,
    /// Where the provider describes its scheme: a URL, or a package or repository and a file in it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// The kind of outside test vector that confirms the scheme, if any does.
    pub vector: String,
    /// Whether two real events can have one id.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub shared_id: String,
    pub note: String,
}

/// One way to sign a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub when: Conditions,
    #[serde(default)]
    pub algorithm: Algorithm,
    #[serde(default)]
    pub key: KeyForm,
    /// Where the signatures are. All of its sources are read, not only the first.
    pub from: Placeholder,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    #[serde(default)]
    pub encoding: Encoding,
    /// What stands between entries when Ulak signs. Reading takes any of the usual separators.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    #[serde(default, skip_serializing_if = "Template::is_empty")]
    pub signed: Template,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
    #[serde(default)]
    pub url: UrlForm,
    /// A signed value that must equal the body's hex SHA-256.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_sha256: Option<Placeholder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KeyForm {
    pub encoding: KeyEncoding,
    /// Removed before decoding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prefix_optional: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyEncoding {
    #[default]
    Text,
    Hex,
    Base64,
}

impl Rule {
    pub fn signs_url(&self) -> bool {
        self.signed.sources().any(|source| *source == Input::Url)
    }

    pub fn covers_body(&self) -> bool {
        self.signed.always_has(&Input::Body) || self.body_sha256.is_some()
    }

    /// Whether each item of a batch has a signature of its own.
    pub fn is_per_item(&self) -> bool {
        self.from.sources.iter().any(|source| matches!(source, Input::Item(_)))
    }

    /// Whether a change to this value would break the signature.
    pub fn covers(&self, value: &Placeholder) -> bool {
        let covered = |source: &Input| match source {
            Input::Hash => true,
            Input::Query(_) => self.signed.always_has(&Input::Url),
            Input::Form(_) | Input::Item(_) if self.signed.always_has(&Input::SortedForm) => true,
            Input::Has(_) => self.covers_body(),
            _ => source.is_content() && self.covers_body(),
        };
        let is_timestamp = self.timestamp.as_ref().is_some_and(|timestamp| timestamp.from.sources == value.sources);
        self.signed.placeholders().any(|signed| signed.sources == value.sources)
            || (is_timestamp && self.signed.always_has(&Input::Timestamp))
            || value.sources.iter().all(covered)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Timestamp {
    pub from: Placeholder,
    #[serde(default)]
    pub unit: Unit,
    /// Seconds either way, inclusive.
    #[serde(default = "default_tolerance")]
    pub tolerance: u32,
}

fn default_tolerance() -> u32 {
    300
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    #[default]
    Seconds,
    Milliseconds,
    Rfc3339,
}

/// How the provider spells the URL that it signs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum UrlForm {
    #[default]
    Exact,
    /// With or without a port.
    AnyPort,
    /// With or without a port, and with the query in any usual encoding.
    AnyEncoding,
    /// With the escapes of `:/?@!$'()*,;` decoded.
    Decoded,
}

/// A handshake, or the reply to an event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Answer {
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub when: Conditions,
    /// For a handshake that the provider does not sign.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsigned: bool,
    /// A value that must equal the secret's `verify_token`, or its key if it has no such part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Placeholder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Template::is_empty")]
    pub body: Template,
}
