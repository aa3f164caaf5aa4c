//! An endpoint's settings: how each is given, checked and applied.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::value::RawValue;
use ulak_core::{
    Invalid, Timestamp,
    access::Actor,
    arn::{Arn, RoleArn},
    delivery::pause::PauseEdit,
    edit::{self, Change, Changes},
    endpoint::{DEFAULT_MAX_CONCURRENCY, Endpoint, EndpointStatus, all_types},
    endpoint_edit::{HeaderEdit, ScriptEdit},
    event::check_channels,
    filter::Filter,
    ids::{EndpointName, TypePattern},
    input::Input,
    signing::KeyType,
    tenant::{Metadata, Settings},
};
use ulak_store::{Config, Error};
use url::Url;
use utoipa::ToSchema;

use super::credentials::{AuthInput, HiddenChange, TlsInput, move_userinfo};
use crate::{
    headers,
    use_cases::{
        Result,
        fields::{self, SecretChange},
    },
};

const MAX_EVENT_TYPES: usize = 200;
const MAX_SCRIPT_BYTES: usize = 32 * 1024;

/// A subscriber's SQS queue, SNS topic or EventBridge bus.
#[derive(Deserialize, serde::Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Destination)]
pub struct DestinationInput {
    #[schema(value_type = String)]
    pub arn: Arn,
    /// The role that Ulak assumes to send. Its trust policy must require the tenant's `external_id`.
    #[schema(value_type = String)]
    pub role_arn: RoleArn,
}

ulak_core::input_with_profile! {
    /// A new endpoint needs `url` or `destination`. A field that is left out keeps its value, and `null` restores its default.
    pub struct EndpointInput {
        /// The endpoint's URL. Ulak moves a `user:password@` out of it, into `auth` of the type `basic`.
        #[schema(example = "https://example.com/webhooks")]
        pub url: Option<String>,
        pub destination: Option<DestinationInput>,
        /// Your own name for the endpoint. It must be unique within the tenant, and you can use it in place of the id.
        #[flag(Text("NAME"))]
        #[schema(value_type = Option<String>)]
        pub uid: Change<EndpointName>,
        /// A description of the endpoint.
        #[flag(Text("TEXT"))]
        #[schema(value_type = Option<String>)]
        pub description: Change<String>,
        /// The event types that the endpoint gets. `order.*` matches a family, and `order.shipped@2` pins a version.
        /// The default is all types.
        #[flag(List("TYPE"))]
        #[schema(value_type = Option<Vec<TypePattern>>)]
        pub event_types: Change<Vec<TypePattern>>,
        /// Up to 10 channels. An endpoint that has channels gets only the events that have one of them.
        #[flag(List("NAME"))]
        #[schema(value_type = Option<Vec<String>>)]
        pub channels: Change<Vec<String>>,
        /// An EventBridge event pattern of up to 4 KiB that an event's envelope must match.
        #[schema(value_type = Option<Object>)]
        pub filter: Change<Box<RawValue>>,
        /// JavaScript that defines `function handler(webhook)`, up to 32 KiB.
        #[schema(value_type = Option<String>)]
        pub transform: Change<String>,
        /// Up to 20 values that the script reads as `webhook.env`. Responses mask them; send the mask back to keep a
        /// stored value.
        #[schema(value_type = Option<BTreeMap<String, String>>)]
        pub variables: Change<BTreeMap<String, SecretString>>,
        #[schema(value_type = Option<AuthInput>)]
        pub auth: Change<AuthInput>,
        #[schema(value_type = Option<TlsInput>)]
        pub tls: Change<TlsInput>,
        /// The type of the signing secret. Changing the type replaces the secret immediately; to keep the old secret
        /// for a while, rotate instead.
        #[flag(Word)]
        #[schema(value_type = Option<KeyType>)]
        pub key_type: Change<KeyType>,
        /// The signing secret, generated if omitted. A new value revokes the old one immediately; to keep the old one
        /// for a while, rotate instead.
        #[schema(value_type = Option<String>)]
        pub secret: Option<SecretString>,
        /// Custom headers for every request. Responses mask the values; send the mask back to keep a stored value.
        #[schema(value_type = Option<BTreeMap<String, String>>)]
        pub headers: Change<BTreeMap<String, String>>,
        /// The maximum number of concurrent requests.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000)]
        pub max_concurrency: Change<u32>,
        /// The maximum number of requests per second.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 10000)]
        pub rate_limit: Change<u32>,
        /// Whether the endpoint gets broadcasts, the events that are published to the tenant `*`.
        #[flag(Bool)]
        #[schema(value_type = Option<bool>)]
        pub broadcasts: Change<bool>,
        /// Whether the events of one subject are sent one at a time, in the order of their `sequence`.
        #[flag(Bool)]
        #[schema(value_type = Option<bool>)]
        pub ordered: Change<bool>,
        /// The email address for failure notices.
        #[flag(Text("ADDRESS"))]
        #[schema(value_type = Option<String>)]
        pub email: Change<String>,
        /// Your own keys and values, up to 4 KiB in total. An update replaces all existing metadata.
        #[flag(Pairs)]
        #[schema(value_type = Option<BTreeMap<String, String>>)]
        pub metadata: Change<Metadata>,
        pub status: Option<EndpointStatus>,
        /// Pauses deliveries until this time, and then resumes them. With `null`, a pause lasts until someone ends it.
        #[schema(value_type = Option<Timestamp>)]
        pub paused_until: Change<Timestamp>,
    }
    skipped {
        pub extras: EndpointExtras,
    }
}

impl EndpointInput {
    /// The fields that `actor` has to give again or clear, because this edit moves `old` to another origin. A refusal
    /// names only the first, and a form shows them all.
    pub fn fields_to_enter_again(mut self, actor: &Actor, old: &Endpoint) -> Result<Vec<&'static str>, Invalid> {
        move_userinfo(&mut self.url, &mut self.auth)?;
        let address = self.url.or(self.destination.map(|destination| destination.arn.as_str().into()));
        let Some(url) = address.and_then(|address| address.parse().ok()) else { return Ok(Vec::new()) };
        let hidden = HiddenChange { headers: self.headers, variables: self.variables, auth: self.auth, tls: self.tls };
        Ok(hidden.to_enter_again(actor, old, &url))
    }

    /// Whether it only pauses, resumes or disables, which takes fewer rights than any other edit.
    pub(super) fn sets_only_status(&self) -> bool {
        self.sets_only(&["status", "paused_until"])
            && matches!(
                self.extras,
                EndpointExtras { alias: None, headers: None, script: None, keeps_pause: _, rotates: _ }
            )
    }
}

/// What only Svix's API or a template's resource can say.
#[derive(Clone, Default)]
pub struct EndpointExtras {
    pub(super) alias: Option<EndpointName>,
    pub headers: Option<HeaderEdit>,
    pub script: Option<ScriptEdit>,
    /// Its `disabled: false` ends no pause, since Svix has none and so a caller cannot have seen one.
    pub keeps_pause: bool,
    /// A new `secret` leaves the old one signing for a day, and does not revoke it. A stack can then roll back to it.
    pub rotates: bool,
}

fn event_types(types: Vec<TypePattern>) -> Result<Vec<TypePattern>, Invalid> {
    match types.len() {
        1..=MAX_EVENT_TYPES => Ok(types),
        // An empty list could mean all as well as none.
        _ => Err(Invalid::new("event_types", format!(r#"must list 1 to {MAX_EVENT_TYPES} types; ["*"] is all"#))
            .coded("invalid-many")
            .with("most", MAX_EVENT_TYPES)),
    }
}

fn uid(name: EndpointName) -> Result<EndpointName, Invalid> {
    if name.id().is_some() { Err(Invalid::new("uid", "must not have the form of an endpoint's id")) } else { Ok(name) }
}

pub(super) fn filter(given: Change<Box<RawValue>>) -> Result<Change<Filter>, Invalid> {
    given.checked(|json| Filter::new(json.get()).map_err(|why| Invalid::new("filter", why).grouped("invalid-filter")))
}

/// A script as it is stored, whichever editor saved it.
pub(super) fn script_text(source: &str) -> Result<String, Invalid> {
    if source.len() > MAX_SCRIPT_BYTES {
        return Err(Invalid::new("transform", "is over the limit of 32 KiB"));
    }
    Ok(source.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(super) async fn transform(given: Change<String>) -> Result<Change<String>> {
    let Change::To(Some(source)) = given else { return Ok(given) };
    let source = script_text(&source)?;
    match ulak_script::check(&source).await.map_err(|why| Error::unavailable("checking a script", why))? {
        Some(why) => Err(Invalid::new("transform", why).into()),
        None => Ok(Change::To(Some(source))),
    }
}

fn address(
    config: &Config,
    url: Option<String>,
    destination: Option<DestinationInput>,
) -> Result<Option<Address>, Invalid> {
    Ok(match (url, destination) {
        (None, None) => None,
        (Some(_), Some(_)) => return Err(Invalid::new("destination", "cannot be given together with `url`")),
        (Some(url), None) => Some((config.egress.check_url(&url).map_err(|why| why.in_field("url"))?, None)),
        (None, Some(DestinationInput { arn, role_arn })) => {
            config
                .check_role(&role_arn)
                .map_err(|why| Invalid::new("destination.role_arn", why).grouped("invalid-role"))?;
            Some((arn.as_str().parse().map_err(|why| Invalid::new("destination.arn", why))?, Some(role_arn)))
        }
    })
}

/// A URL, or an ARN with its role.
type Address = (Url, Option<RoleArn>);

/// An input whose fields are each sound. Whether they fit together depends on the record that they are applied to.
pub(super) struct Edit {
    /// The settings that need nothing but to be stored.
    plain: Changes<Endpoint>,
    profile: Changes<Settings>,
    pub(super) address: Option<Address>,
    pub(super) uid: Change<EndpointName>,
    transform: Change<String>,
    pub(super) secret: SecretChange,
    pub(super) hidden: HiddenChange,
    pub(super) status: Option<EndpointStatus>,
    pause: PauseEdit,
    pub(super) extras: EndpointExtras,
}

impl Edit {
    pub(super) async fn of(mut input: EndpointInput, config: &Config, now: Timestamp) -> Result<Self> {
        move_userinfo(&mut input.url, &mut input.auth)?;
        if let Some(script) = &mut input.extras.script {
            script.code = transform(std::mem::take(&mut script.code)).await?;
        }
        let profile = input.profile_changes()?;
        let address = address(config, input.url, input.destination)?;
        let uid = input.uid.checked(uid)?;

        let mut plain = Changes::<Endpoint>::default();
        plain.set(input.description.checked(edit::text("description", 500))?, |it| &mut it.description);
        plain.set_or(input.metadata.checked(fields::metadata)?, Metadata::new(), |it| &mut it.metadata);
        plain.set_or(input.event_types.checked(event_types)?, all_types(), |it| &mut it.event_types);
        plain.set_or(input.channels.checked(check_channels)?, Vec::new(), |it| &mut it.channels);
        plain.set(filter(input.filter)?, |it| &mut it.filter);
        plain.set(input.email.checked(edit::email)?, |it| &mut it.email);
        let max_concurrency = input.max_concurrency.checked(edit::number("max_concurrency", 1..=1000))?;
        plain.set_or(max_concurrency, DEFAULT_MAX_CONCURRENCY, |it| &mut it.max_concurrency);
        plain.set(input.rate_limit.checked(fields::rate_limit)?, |it| &mut it.rate_limit);
        plain.set_or(input.broadcasts, false, |it| &mut it.broadcasts);
        plain.set_or(input.ordered, false, |it| &mut it.ordered);

        let is_paused = input.status.map(|status| status == EndpointStatus::Paused);
        Ok(Self {
            plain,
            profile,
            address,
            uid,
            secret: SecretChange::of(input.secret.as_ref(), input.key_type)?,
            hidden: HiddenChange {
                headers: input.headers.checked(headers::check)?,
                variables: input.variables,
                auth: input.auth,
                tls: input.tls,
            },
            transform: transform(input.transform).await?,
            status: input.status,
            pause: PauseEdit::new(is_paused, input.paused_until, now)?,
            extras: input.extras,
        })
    }

    /// Applies all that is stored in clear. The secret and the hidden settings have to be sealed.
    pub(super) fn apply(&self, endpoint: &mut Endpoint, now: Timestamp) {
        self.plain.apply(endpoint);
        self.profile.apply(&mut endpoint.settings);
        if let Some(address) = &self.address {
            (endpoint.url, endpoint.role_arn) = address.clone();
        }
        self.uid.clone().apply(&mut endpoint.uid);
        self.transform.clone().apply(&mut endpoint.transform);
        endpoint.disabled_transform.take_if(|_| matches!(self.transform, Change::To(_)));
        endpoint.alias = self.extras.alias.clone().or(endpoint.alias.take());
        if !self.extras.keeps_pause || endpoint.is_disabled_for_svix() {
            endpoint.edit_status(self.status, &self.pause);
        }
        endpoint.updated_at = now;
    }
}
