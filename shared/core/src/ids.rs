//! Names and ids. Each is a type of its own that can only come from parsing or generation.

use sha2::{Digest, Sha256};
use ulid::Ulid;

use crate::Timestamp;

/// Text that breaks the rule of its id type. The message is the rule.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be {0}")]
pub struct BadId(&'static str);

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident, $rule:expr, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadId;
            fn try_from(text: String) -> Result<Self, BadId> {
                let check: fn(&str) -> bool = $check;
                if check(&text) { Ok(Self(text)) } else { Err(BadId($rule)) }
            }
        }

        impl std::str::FromStr for $name {
            type Err = BadId;
            fn from_str(text: &str) -> Result<Self, BadId> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

const OWN_TENANT: &str = "~ulak";

const NAME_RULE: &str = "1 to 128 of A-Z a-z 0-9 _ : -";

fn is_name(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_:-".contains(&b))
}

/// Dots alone would be a step in a URL's path.
fn is_dotted_name(text: &str, most: usize) -> bool {
    let is_allowed = |b: u8| b.is_ascii_alphanumeric() || b"_.:-".contains(&b);
    text.len() <= most && text.bytes().all(is_allowed) && text.contains(|c| c != '.')
}

fn is_type(text: &str) -> bool {
    text.len() <= 128 && text.split('.').all(is_name)
}

fn is_token(text: &str, prefix: &str, length: usize) -> bool {
    let is_digit = |b: u8| b.is_ascii_digit() || b.is_ascii_lowercase();
    text.strip_prefix(prefix).is_some_and(|rest| rest.len() == length && rest.bytes().all(is_digit))
}

/// The lowest `length` base-32 digits of `bits`, at most 25.
pub fn token(bits: u128, length: usize) -> String {
    Ulid::from(bits).to_string()[26 - length..].to_ascii_lowercase()
}

/// 128 bits of a hash in which the boundaries between `parts` count.
pub fn digest(parts: &[&str]) -> u128 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    u128::from_be_bytes(*hash.finalize().first_chunk().expect("SHA-256 has 32 bytes"))
}

text_id!(
    /// Your name for one of your customers.
    TenantName, NAME_RULE, |text| is_name(text) || text == OWN_TENANT
);
text_id!(
    /// Your name for one provider account.
    SourceName, NAME_RULE, is_name
);
text_id!(
    /// The id of a published event, unique within its tenant.
    EventId, NAME_RULE, is_name
);
text_id!(
    /// `resource.action`, such as `order.shipped`.
    EventType, "up to 128 of A-Z a-z 0-9 _ : - with dots between the parts, such as order.shipped", is_type
);
text_id!(
    /// An event type, a family such as `order.*`, or `*`. Append `@2` to pin version 2.
    TypePattern,
    "an event type such as order.shipped or order.shipped@2, a family such as order.*, or *",
    |text| {
        let (types, version) = text.split_once('@').unwrap_or((text, "1"));
        let is_version = version.parse::<u32>().is_ok() && !version.starts_with(['0', '+']);
        is_version && (types == "*" || is_type(types.strip_suffix(".*").unwrap_or(types)))
    }
);
text_id!(
    /// A name, such as a project or a store, that selects which of a tenant's endpoints get an event.
    Channel, "1 to 128 of A-Z a-z 0-9 _ . : -", |text| is_dotted_name(text, 128)
);
text_id!(
    /// A further name of a tenant or an event, in the wider alphabet of Svix's API.
    Alias, "1 to 256 of A-Z a-z 0-9 _ . : -", |text| is_dotted_name(text, 256)
);
text_id!(
    /// An endpoint's id, or its `uid`.
    EndpointName, "1 to 256 of A-Z a-z 0-9 _ . : -", |text| is_dotted_name(text, 256)
);
text_id!(
    /// One life of a tenant or source. Records hang on it, so a reused name inherits nothing.
    Uid, "a uid", |text| is_token(text, "", 14)
);
text_id!(
    /// An endpoint's id, which starts with `ep_`.
    EndpointId, "an endpoint id, which starts with ep_", |text| is_token(text, "ep_", 16)
);
text_id!(
    /// Where a delivery goes: an endpoint, or the host of a `webhook_url`.
    TargetId, "a target id", |text| is_token(text, "ep_", 16) || is_token(text, "url_", 16)
);
text_id!(
    // The id contains the delivery's key, so reading a delivery by its id needs no index.
    /// A delivery's id, which starts with `dlv_`.
    DeliveryId,
    "a delivery id, which starts with dlv_",
    |text| text.get(..38).is_some_and(|head| is_token(head, "dlv_", 34))
        && text[38..].strip_prefix('_').is_some_and(|target| target.parse::<TargetId>().is_ok())
);
text_id!(
    // The id is also the partition key of the event's item.
    /// Ulak's id for a received event, which starts with `in_`.
    InboundId, "a received event's id, which starts with in_", |text| is_token(text, "in_", 25)
);
text_id!(
    /// A job's id, which starts with `job_`.
    JobId, "a job id, which starts with job_", |text| is_token(text, "job_", 25)
);
text_id!(
    /// A feed token's id, which starts with `tok_`.
    TokenId, "a token id, which starts with tok_", |text| is_token(text, "tok_", 16)
);
text_id!(
    /// An API key's id, which starts with `key_`.
    KeyId, "a key id, which starts with key_", |text| is_token(text, "key_", 16)
);
text_id!(
    /// The id of a row that was set aside, which starts with `row_`.
    RowId, "a row id, which starts with row_", |text| is_token(text, "row_", 25) || is_token(text, "row_", 33)
);
text_id!(
    /// Stands for a subject in keys, where one of any length must fit and none may show.
    SubjectHash, "a subject's hash", |text| is_token(text, "", 20)
);

impl SubjectHash {
    pub(crate) fn new(subject: &str) -> Self {
        Self(token(digest(&["subject", subject]), 20))
    }
}

impl TenantName {
    /// The tenant that gets Ulak's own events.
    pub fn own() -> Self {
        Self(OWN_TENANT.into())
    }

    pub fn is_own(&self) -> bool {
        self.0 == OWN_TENANT
    }
}

impl EventId {
    pub fn generate(now: Timestamp, random: u128) -> Self {
        Self(format!("evt_{}", Ulid::from_parts(now.millis().unsigned_abs(), random)))
    }

    /// The one id of all requests that carry this idempotency key.
    pub fn for_key(tenant: &str, key: &str) -> Self {
        Self(format!("evt_{}", Ulid::from(digest(&["idempotency key", tenant, key]))))
    }

    /// A short stand-in for the id in keys.
    pub fn hash(&self) -> String {
        token(digest(&[&self.0]), 20)
    }
}

/// A final `*` in a pattern stands for any ending.
pub fn matches(pattern: &str, event_type: &str) -> bool {
    pattern.strip_suffix('*').map_or(event_type == pattern, |start| event_type.starts_with(start))
}

impl TypePattern {
    /// Whether it takes some version of the type.
    pub fn matches(&self, event_type: &str) -> bool {
        matches(self.0.split('@').next().unwrap_or_default(), event_type)
    }

    /// Whether it stands for a family or for all, and does not name one type.
    pub fn is_wildcard(&self) -> bool {
        self.0.contains('*')
    }

    pub fn admits(&self, event_type: &EventType, version: u32) -> bool {
        self.matches(event_type.as_str()) && self.version().is_none_or(|fixed| fixed == version)
    }

    /// Whether a subscription with it gets this version. No wildcard takes one that is hidden.
    pub fn takes(&self, event_type: &EventType, version: u32, is_hidden: bool) -> bool {
        self.admits(event_type, version) && !(is_hidden && self.is_wildcard())
    }

    pub fn version(&self) -> Option<u32> {
        self.0.split_once('@')?.1.parse().ok()
    }
}

impl From<&EndpointId> for EndpointName {
    fn from(id: &EndpointId) -> Self {
        Self(id.0.clone())
    }
}

impl EndpointName {
    /// `None` for a `uid`, which never has the form of an id.
    pub fn id(&self) -> Option<EndpointId> {
        self.0.parse().ok()
    }
}

impl Uid {
    pub fn generate(random: u128) -> Self {
        Self(token(random, 14))
    }
}

impl EndpointId {
    pub fn generate(random: u128) -> Self {
        Self(format!("ep_{}", token(random, 16)))
    }
}

/// Names the limiter in front of one tenant's target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimiterId {
    pub tenant: Uid,
    pub target: TargetId,
}

impl TargetId {
    pub fn of_host(tenant: &Uid, host: &str) -> Self {
        Self(format!("url_{}", token(digest(&[&tenant.0, host]), 16)))
    }

    pub fn endpoint(&self) -> Option<EndpointId> {
        self.0.parse().ok()
    }
}

impl From<&EndpointId> for TargetId {
    fn from(endpoint: &EndpointId) -> Self {
        Self(endpoint.0.clone())
    }
}

impl DeliveryId {
    pub fn new(tenant: &Uid, event: &EventId, target: &TargetId) -> Self {
        Self(format!("dlv_{}{tenant}_{target}", event.hash()))
    }

    /// The [`EventId::hash`] of its event.
    pub fn event_hash(&self) -> &str {
        &self.0[4..24]
    }

    pub fn tenant(&self) -> Uid {
        Uid(self.0[24..38].to_owned())
    }

    pub fn target(&self) -> TargetId {
        TargetId(self.0[39..].to_owned())
    }
}

impl InboundId {
    pub fn new(source: &Uid, provider_id: &str) -> Self {
        Self(format!("in_{}", token(digest(&[&source.0, provider_id]), 25)))
    }
}

impl JobId {
    const OWNER_DIGITS: usize = 5;

    /// From random bits, or from a [`digest`] for a job that must exist only once.
    pub fn new(bits: u128) -> Self {
        Self(format!("job_{}", token(bits, 25)))
    }

    /// The id of a job that the receiver may start. Its role lets it write no other ids, and [`token`] has no `i`.
    pub fn of_receiver(bits: u128) -> Self {
        Self(format!("job_in{}", token(bits, 23)))
    }

    /// The id of the job that dispatches a scheduled event. It starts alike for all events of one owner.
    pub fn of_scheduled(owner: &Uid, bits: u128) -> Self {
        Self(format!(
            "job_is{}{}",
            token(digest(&[owner.as_str()]), Self::OWNER_DIGITS),
            token(bits, 23 - Self::OWNER_DIGITS)
        ))
    }

    /// The part of the id that stands for the owner, if the job dispatches a scheduled event.
    pub fn scheduled_owner(&self) -> Option<&str> {
        self.0.strip_prefix("job_is")?.get(..Self::OWNER_DIGITS)
    }

    pub fn is_receivers(&self) -> bool {
        self.0.starts_with("job_in")
    }
}

impl KeyId {
    pub fn generate(random: u128) -> Self {
        Self(format!("key_{}", token(random, 16)))
    }
}

impl TokenId {
    pub fn generate(random: u128) -> Self {
        Self(format!("tok_{}", token(random, 16)))
    }
}

impl RowId {
    /// Takes plain text, since a row may have been set aside for its very key.
    pub fn new(tenant: &str, id: &str) -> Self {
        Self(format!("row_{}", token(digest(&[tenant, id]), 25)))
    }

    /// For a further row with the same key and other content, of which `content` is a [`digest`].
    pub fn further(&self, content: u128) -> Self {
        Self(format!("{}{}", self.parts().0, token(content, 8)))
    }

    /// What all rows with one key share, and what tells a further one apart.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_at(29)
    }
}

/// A received event, as a record of sending points at it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ReceivedRef {
    pub source: Uid,
    pub id: InboundId,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_follow_the_rule() {
        assert!("Acme_eu:1-a".parse::<TenantName>().is_ok());
        assert!("a".repeat(128).parse::<TenantName>().is_ok());
        for bad in ["", "*", "a b", "a#b", "a.b", "é", &"a".repeat(129)] {
            assert_eq!(bad.parse::<TenantName>(), Err(BadId(NAME_RULE)), "{bad}");
        }
    }

    #[test]
    fn a_family_ends_at_its_dot() {
        let family: TypePattern = "order.*".parse().unwrap();
        assert!(family.matches("order.shipped") && family.matches("order.item.added"));
        assert!(!family.matches("orders.shipped") && !family.matches("order"));
        assert!("order*".parse::<TypePattern>().is_err() && "*.shipped".parse::<TypePattern>().is_err());
    }

    #[test]
    fn digests_keep_parts_apart() {
        assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_delivery_id_gives_back_its_parts(tenant: u128, endpoint: u128, event in "[A-Za-z0-9_:-]{1,128}") {
            let tenant = Uid::generate(tenant);
            let event = event.parse::<EventId>().unwrap();
            let target = TargetId::from(&EndpointId::generate(endpoint));
            let id: DeliveryId = DeliveryId::new(&tenant, &event, &target).as_str().parse().unwrap();
            prop_assert_eq!((id.tenant(), id.target(), id.event_hash().to_owned()), (tenant, target, event.hash()));
        }

        #[test]
        fn other_text_is_no_delivery_id(text in "dlv_[a-z0-9é]{30,36}\\PC{0,12}") {
            prop_assert!(text.parse::<DeliveryId>().is_err());
        }
    }
}
