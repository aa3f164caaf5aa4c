//! A source's settings: how each is given, checked and applied.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ulak_core::{
    Invalid, Timestamp,
    edit::{Change, number, text},
    ids::SourceName,
    secrets::Sealed,
    sender::Jwt,
};
use ulak_signatures::{MAX_TOLERANCE_SECONDS, Order, Scheme, Secret, preset};
use ulak_store::{
    Config,
    inbound::{Provider, Reconcile, Source},
};
use utoipa::ToSchema;

use super::{RouteSpec, fields, proof_fields, routes};
use crate::content::MAX_BODY_BYTES;

ulak_core::input! {
    /// A new source needs `name`, and `provider` or `scheme`. A field that is left out keeps its value, and `null` clears it.
    #[derive(Clone)]
    pub struct SourceInput {
        pub name: Option<SourceName>,
        /// The provider: a preset such as `stripe`, or one of `token`, `basic`, `header`, `jwt`, `aws-sns` and
        /// `paypal`.
        #[flag(Text("NAME"))]
        #[schema(example = "stripe")]
        pub provider: Option<String>,
        /// Your own signature scheme, for a provider that has no preset.
        #[flag(Json)]
        #[schema(value_type = Option<Object>)]
        pub scheme: Option<Scheme>,
        /// The provider's signing secret. The previous secret stays valid for a day; for a different overlap, rotate
        /// instead.
        #[schema(value_type = Option<String>)]
        pub secret: Option<SecretString>,
        /// The ARN of your own Secrets Manager secret, to use instead of `secret`.
        #[flag(Text("ARN"))]
        #[schema(value_type = Option<String>)]
        pub secret_arn: Change<String>,
        /// The key that holds the secret, if `secret_arn` is a key/value secret.
        #[flag(Text("KEY"))]
        #[schema(value_type = Option<String>)]
        pub secret_key: Change<String>,
        /// For the provider `header`: the header whose value must be the secret.
        #[flag(Text("NAME"))]
        #[schema(value_type = Option<String>)]
        pub header_name: Change<String>,
        /// For the provider `jwt`: `{"jwks_url": "…", "issuer": "…", "audience": "…"}`.
        #[flag(Json)]
        #[schema(value_type = Option<Jwt>)]
        pub jwt: Change<Jwt>,
        /// For the provider `aws-sns`: the topics whose subscriptions and messages the source accepts.
        #[flag(List("ARN"))]
        #[schema(value_type = Option<Vec<String>>)]
        pub topic_arns: Change<Vec<String>>,
        /// The last part of the URL. Generated if left out.
        #[schema(value_type = Option<String>)]
        pub token: Option<SecretString>,
        /// JSON pointers to the fields that previews hide. `*` matches any one key or index.
        #[flag(List("POINTER"))]
        #[schema(value_type = Option<Vec<String>>)]
        pub mask: Change<Vec<String>>,
        /// JSON pointers to the subject and sequence number by which Ulak detects outdated events, such as `{"subject":
        /// "/order", "sequence": "/version"}`.
        #[flag(Json)]
        #[schema(value_type = Option<OrderSchema>)]
        pub order: Change<Order>,
        /// A JSON pointer to the body's subject, by which you can find and erase events. It does not affect their
        /// order.
        #[flag(Text("POINTER"))]
        #[schema(value_type = Option<String>)]
        pub subject: Change<String>,
        /// Where events go, such as `[{"event_types": ["invoice.*"], "queue_url": "…"}]`. If a source has routes, it
        /// ignores events that match none of them.
        #[flag(Json)]
        #[schema(value_type = Option<Vec<RouteSpec>>)]
        pub routes: Change<Vec<RouteSpec>>,
        /// The IP addresses and CIDR ranges from which the source accepts requests. The default is any address.
        #[flag(List("CIDR"))]
        #[schema(value_type = Option<Vec<String>>)]
        pub allowed_ips: Change<Vec<String>>,
        /// The maximum number of requests per second.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000)]
        pub rate_limit: Change<u32>,
        /// The size of the largest body that the source accepts.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 4194304)]
        pub max_body_bytes: Change<u32>,
        /// How far a signed timestamp may be from Ulak's clock. The default depends on the provider.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 604800)]
        pub tolerance_seconds: Change<u32>,
        /// The URL that the provider signs, if it is not the source's own.
        #[flag(Text("URL"))]
        #[schema(value_type = Option<String>)]
        pub public_url: Change<String>,
        #[schema(value_type = Option<ReconcileInput>)]
        pub reconcile: Change<ReconcileInput>,
        /// The query parameters that Ulak stores and passes to your app in the message's `query`.
        #[flag(List("NAME"))]
        #[schema(value_type = Option<Vec<String>>)]
        pub keep_query: Change<Vec<String>>,
        /// How many refused requests are kept each day, for a recheck. The default is 10,000, and at most 1 GiB is kept.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, maximum = 10000)]
        pub keep_refused: Change<u32>,
        /// Ulak sends a notice if the source receives no event for this many seconds.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 60, maximum = 31622400)]
        pub expect_every_seconds: Change<u32>,
        /// Closes the source: its URL returns 404 and reconciliation stops. Stored events are kept, and are still
        /// handed on.
        #[flag(Bool)]
        #[schema(value_type = Option<bool>)]
        pub closed: Change<bool>,
    }
}

/// JSON pointers to the subject and the sequence number in a source's events.
#[derive(Serialize, ToSchema)]
#[schema(as = Order)]
pub struct OrderSchema {
    pub subject: String,
    pub sequence: String,
}

/// Where the provider lists its events, so that those which never arrived can be fetched.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReconcileInput {
    pub url: String,
    /// The bearer token for `url`. It is never returned, and an update may omit it if `url` is unchanged.
    #[schema(value_type = Option<String>)]
    pub credential: Option<SecretString>,
    /// Older events are not fetched. The default is when the source was created.
    pub since: Option<Timestamp>,
    /// The event types to fetch. The default is all.
    pub types: Option<Vec<String>>,
}

impl ReconcileInput {
    /// `credential` is its own, sealed.
    pub(super) fn check(
        self,
        config: &Config,
        source: &Source,
        credential: Option<Sealed>,
    ) -> Result<Reconcile, Invalid> {
        let url = config.egress.check_url(&self.url).map_err(|why| Invalid::new("reconcile.url", why))?;
        let kept = source.settings.reconcile.as_ref().filter(|current| current.url == url.as_str());
        let credential = credential.or(kept.map(|current| current.credential.clone()));
        let credential = credential.ok_or_else(|| Invalid::new("reconcile.credential", "is required"))?;
        let since = self.since.or(kept.map(|current| current.since)).unwrap_or(source.created_at);
        let types = fields::types("reconcile.types", self.types.unwrap_or_default())?;
        Ok(Reconcile { url: url.into(), credential, since, types })
    }
}

impl SourceInput {
    /// Checks and applies all settings that are stored in clear. `token` is the source's.
    pub(super) fn apply(self, config: &Config, source: &mut Source, token: &Secret) -> Result<(), Invalid> {
        let without_token = |(url, _): (String, _)| source.without_token(&url, token.expose());
        let public_url = self.public_url.checked(|url| fields::web_url("public_url", &url).map(without_token))?;
        let body_limit = |bytes| number("max_body_bytes", 1..=MAX_BODY_BYTES as u32)(bytes).map(|bytes| bytes as usize);
        let tolerance = number("tolerance_seconds", 1..=MAX_TOLERANCE_SECONDS);

        let settings = &mut source.settings;
        self.secret_arn.checked(|arn| fields::secret_arn(config, arn))?.apply(&mut settings.secret_arn);
        self.secret_key.checked(text("secret_key", 256))?.apply(&mut settings.secret_key);
        self.header_name
            .checked(|name| proof_fields::header_name("header_name", &name))?
            .apply(&mut settings.header_name);
        self.jwt.checked(|jwt| proof_fields::jwt(config, jwt))?.apply(&mut settings.jwt);
        self.topic_arns.checked(proof_fields::topic_arns)?.apply_or(&mut settings.topic_arns, Vec::new());
        self.subject.checked(|text| fields::pointer("subject", &text).map(|()| text))?.apply(&mut settings.subject);
        self.keep_query.checked(fields::keep_query)?.apply_or(&mut settings.keep_query, Vec::new());
        self.keep_refused.checked(number("keep_refused", 0..=10_000))?.apply(&mut settings.keep_refused);
        let silence = number("expect_every_seconds", 60..=366 * 86_400);
        self.expect_every_seconds.checked(silence)?.apply(&mut settings.expect_every_seconds);
        self.mask.checked(fields::mask)?.apply_or(&mut settings.mask, Vec::new());
        self.order.checked(fields::order)?.apply(&mut settings.order);
        self.routes.checked(|given| routes::check(config, given))?.apply_or(&mut settings.routes, Vec::new());
        self.allowed_ips.checked(fields::allowed_ips)?.apply_or(&mut settings.allowed_ips, Vec::new());
        // One item counts a source's requests, and DynamoDB writes an item at most this often.
        self.rate_limit.checked(number("rate_limit", 1..=1000))?.apply(&mut settings.rate_limit);
        self.max_body_bytes.checked(body_limit)?.apply(&mut settings.max_body_bytes);
        self.tolerance_seconds.checked(tolerance)?.apply(&mut settings.tolerance_seconds);
        self.closed.apply_or(&mut settings.closed, false);
        public_url.apply(&mut settings.public_url);
        Ok(())
    }
}

/// The `order` to send for a source that is written down whole. Left out, it is the provider's. `false` turns that
/// off, since neither TOML nor CloudFormation has a `null`.
pub fn declared_order(source: &Value) -> Value {
    match &source["order"] {
        Value::Bool(false) => Value::Null,
        Value::Null => {
            let own = Scheme::deserialize(&source["scheme"]).ok();
            json!(source["provider"].as_str().and_then(preset).or(own.as_ref()).and_then(Scheme::default_order))
        }
        order => order.clone(),
    }
}

/// An order that came with the old provider goes with it, and so do the settings that only it had.
pub(super) fn change_provider(source: &mut Source, provider: &Provider) {
    let default_order = |provider: &Provider| provider.scheme().ok()?.default_order().cloned();
    if source.settings.order == default_order(&source.provider) {
        source.settings.order = default_order(provider);
    }
    if source.provider != *provider {
        // The old scheme may have given the ids that the new one calls former.
        source.provider = provider.clone();
        source.former_ids_until = None;
        (source.settings.header_name, source.settings.jwt, source.settings.topic_arns) = Default::default();
    }
}
