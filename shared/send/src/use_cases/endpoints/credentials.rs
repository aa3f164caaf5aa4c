//! An endpoint's hidden settings: custom headers, `variables`, `auth` and `tls`.
//!
//! Each value is shown as a mask, and giving the mask back keeps it. A value that is given again keeps its sealed form
//! too, so comparing two records tells whether anything changed.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use ulak_core::{
    Invalid,
    access::{Action, Actor},
    credentials::{Auth, Tls, take_userinfo},
    echo::MASK,
    edit::{self, Change},
    endpoint::Endpoint,
    ids::Uid,
    secrets::Sealed,
};
use ulak_signatures::Secret;
use ulak_store::{Env, Error, outbound::Credentials, parts};
use url::Url;
use utoipa::ToSchema;

use crate::{headers, use_cases::Result};

const MAX_CREDENTIAL_BYTES: usize = 2048;
const MAX_TOKEN_PARAMS: usize = 10;
const MAX_VARIABLES: usize = 20;
const MAX_PEM_BYTES: usize = 16 * 1024;

/// How Ulak authenticates to the subscriber's server. Responses mask each secret; send the mask back to keep the stored
/// value.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum AuthInput {
    Basic {
        #[schema(value_type = String)]
        username: SecretString,
        #[schema(value_type = String)]
        password: SecretString,
    },
    /// The client credentials grant.
    Oauth2 {
        token_url: String,
        client_id: String,
        #[schema(value_type = String)]
        client_secret: SecretString,
        scope: Option<String>,
        /// Up to 10 more fields of the token request, such as `audience` or `resource`. They are stored in clear.
        params: Option<BTreeMap<String, String>>,
    },
}

/// TLS settings, each as PEM of up to 16 KiB. Responses mask them; send the mask back to keep a stored value.
#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsInput {
    #[schema(value_type = Option<String>)]
    pub client_certificate: Option<SecretString>,
    #[schema(value_type = Option<String>)]
    pub client_key: Option<SecretString>,
    /// A private authority or the server's own certificate, trusted beside the public authorities.
    #[schema(value_type = Option<String>)]
    pub ca: Option<SecretString>,
}

#[derive(Clone)]
pub(super) struct HiddenChange {
    pub(super) headers: Change<BTreeMap<String, String>>,
    pub(super) variables: Change<BTreeMap<String, SecretString>>,
    pub(super) auth: Change<AuthInput>,
    pub(super) tls: Change<TlsInput>,
}

impl AuthInput {
    fn masked_fields(&self) -> Vec<&'static str> {
        let hidden = match self {
            Self::Basic { username, password } => vec![("auth.username", username), ("auth.password", password)],
            Self::Oauth2 { client_secret, .. } => vec![("auth.client_secret", client_secret)],
        };
        hidden.into_iter().filter(|(_, text)| is_mask(text)).map(|(field, _)| field).collect()
    }
}

fn is_mask(text: &SecretString) -> bool {
    text.expose_secret().trim() == MASK
}

/// Moves a URL's `user:password@` into `auth`, where it is sealed. What is no URL is left for its own check.
pub(super) fn move_userinfo(url: &mut Option<String>, auth: &mut Change<AuthInput>) -> Result<(), Invalid> {
    let Some(mut parsed) = url.as_deref().and_then(|url| Url::parse(url).ok()) else { return Ok(()) };
    let Some((username, password)) = take_userinfo(&mut parsed)? else { return Ok(()) };
    match auth {
        // Whoever sends back the endpoint that they have read sends its masks too.
        Change::To(Some(AuthInput::Basic { username, password })) if is_mask(username) && is_mask(password) => {}
        Change::To(Some(_)) => {
            return Err(Invalid::new("url", "must not hold a user name or password when other credentials are given")
                .coded("invalid-url-credentials"));
        }
        Change::To(None) | Change::Keep => {}
    }
    *url = Some(parsed.into());
    *auth = Change::To(Some(AuthInput::Basic { username: username.into(), password: password.into() }));
    Ok(())
}

/// A subscriber who could move hidden values to another origin could read them, at a server of their own.
pub(super) fn may_take_credentials(actor: &Actor, old: &Endpoint, url: &Url) -> bool {
    *url == old.url || url.origin() == old.url.origin() || actor.may(Action::MoveCredentials)
}

impl HiddenChange {
    /// The fields whose hidden values this change would take along to `url`, if `actor` may not do that.
    pub(super) fn to_enter_again(&self, actor: &Actor, old: &Endpoint, url: &Url) -> Vec<&'static str> {
        if may_take_credentials(actor, old, url) {
            return Vec::new();
        }
        let keeps_headers = match &self.headers {
            Change::Keep => old.headers.is_some(),
            Change::To(given) => given.iter().flatten().any(|(_, value)| value.trim() == MASK),
        };
        let kept_auth = match (&self.auth, &old.auth) {
            (Change::To(Some(given)), _) => given.masked_fields(),
            (Change::Keep, Some(Auth::Basic { .. })) => vec!["auth.username", "auth.password"],
            (Change::Keep, Some(Auth::Oauth2 { .. })) => vec!["auth.client_secret"],
            (Change::To(None), _) | (Change::Keep, None) => Vec::new(),
        };
        // `tls.ca` is never sent to the server, so it need not be entered again.
        let keeps_tls =
            |stored: fn(&Tls) -> &Option<Sealed>, given: fn(&TlsInput) -> &Option<SecretString>| match &self.tls {
                Change::Keep => old.tls.as_ref().is_some_and(|tls| stored(tls).is_some()),
                Change::To(tls) => tls.as_ref().and_then(|tls| given(tls).as_ref()).is_some_and(is_mask),
            };
        let keeps_certificate = keeps_tls(|tls| &tls.client_certificate, |tls| &tls.client_certificate);
        let keeps_key = keeps_tls(|tls| &tls.client_key, |tls| &tls.client_key);

        let mut fields = Vec::new();
        fields.extend(keeps_headers.then_some("headers"));
        fields.extend(kept_auth);
        fields.extend(keeps_certificate.then_some("tls.client_certificate"));
        fields.extend(keeps_key.then_some("tls.client_key"));
        fields
    }
}

parts! {
    pub(super) struct Sealer {
        env: Env,
        credentials: Credentials,
    }
}

impl Sealer {
    pub(super) async fn apply(&self, change: &HiddenChange, endpoint: &mut Endpoint) -> Result<()> {
        let tenant = &endpoint.tenant_uid.clone();
        if let Change::To(given) = &change.headers {
            self.set_headers(endpoint, given.clone().unwrap_or_default()).await?;
        }
        if let Change::To(given) = &change.variables {
            endpoint.variables = self.variables(endpoint, given.as_ref().unwrap_or(&BTreeMap::new())).await?;
        }
        match &change.auth {
            Change::To(Some(given)) => endpoint.auth = Some(self.auth(tenant, given, endpoint.auth.as_ref()).await?),
            Change::To(None) => endpoint.auth = None,
            Change::Keep => {}
        }
        if let Change::To(given) = &change.tls {
            let tls =
                self.tls(tenant, given.clone().unwrap_or_default(), endpoint.tls.clone().unwrap_or_default()).await?;
            endpoint.tls = Some(tls).filter(|tls| *tls != Tls::default());
        }
        Ok(())
    }

    /// Applies only what a view shows of `change`: which values there are, and not what they are.
    pub(super) async fn outline(&self, change: &HiddenChange, endpoint: &mut Endpoint) -> Result<()> {
        let stand_in = || Sealed(String::new());
        if let Change::To(given) = &change.headers {
            endpoint.header_names = given.iter().flatten().map(|(name, _)| name.clone()).collect();
        }
        if let Change::To(given) = &change.variables {
            endpoint.variables = given.iter().flatten().map(|(name, _)| (name.trim().into(), stand_in())).collect();
        }
        if let Change::To(given) = &change.auth {
            endpoint.auth = match given.clone() {
                None => None,
                Some(AuthInput::Basic { .. }) => Some(Auth::Basic { username: stand_in(), password: stand_in() }),
                Some(AuthInput::Oauth2 { token_url, client_id, scope, params, .. }) => {
                    let given = AuthInput::Oauth2 { token_url, client_id, client_secret: "-".into(), scope, params };
                    Some(self.auth(&endpoint.tenant_uid, &given, None).await?)
                }
            };
        }
        if let Change::To(given) = &change.tls {
            let TlsInput { client_certificate, client_key, ca } = given.clone().unwrap_or_default();
            let [client_certificate, client_key, ca] =
                [client_certificate, client_key, ca].map(|it| it.map(|_| stand_in()));
            endpoint.tls = Some(Tls { client_certificate, client_key, ca }).filter(|tls| *tls != Tls::default());
        }
        Ok(())
    }

    async fn set_headers(&self, endpoint: &mut Endpoint, mut given: BTreeMap<String, String>) -> Result<()> {
        let old = readable(self.credentials.open_headers(endpoint).await)?;
        // A header that gets a new value here can no longer be read back through Svix's API.
        endpoint
            .readable_headers
            .retain(|name| given.get(&name.to_ascii_lowercase()).is_some_and(|value| value == MASK));
        for (name, value) in given.iter_mut().filter(|(_, value)| *value == MASK) {
            let nothing =
                || Invalid::new("headers", format!("{name:?} has no value to keep")).coded("invalid-nothing-to-keep");
            *value = old.as_ref().and_then(|old| old.get(name)).cloned().ok_or_else(nothing)?;
        }
        let new = headers::check(given)?;
        if old.as_ref() != Some(&new) {
            endpoint.header_names = new.keys().cloned().collect();
            endpoint.headers = self.credentials.seal_headers(&endpoint.tenant_uid, &new).await?;
        }
        Ok(())
    }

    async fn variables(
        &self,
        endpoint: &Endpoint,
        given: &BTreeMap<String, SecretString>,
    ) -> Result<BTreeMap<String, Sealed>> {
        if given.len() > MAX_VARIABLES {
            return Err(Invalid::new("variables", format!("are over the limit of {MAX_VARIABLES}")).into());
        }
        let mut variables = BTreeMap::new();
        for (name, value) in given {
            let name = edit::text("variables", 100)(name.clone())?;
            if name.is_empty() || name.chars().any(char::is_control) || variables.contains_key(&name) {
                return Err(Invalid::new("variables", "must each have a printable name of its own").into());
            }
            let old = endpoint.variables.get(&name);
            let sealed = self.seal(&endpoint.tenant_uid, ("variables", MAX_CREDENTIAL_BYTES), value, old).await?;
            variables.insert(name, sealed);
        }
        Ok(variables)
    }

    async fn auth(&self, tenant: &Uid, given: &AuthInput, old: Option<&Auth>) -> Result<Auth> {
        let seal = async |field, text, old| self.seal(tenant, (field, MAX_CREDENTIAL_BYTES), text, old).await;
        match given {
            AuthInput::Basic { username, password } => {
                if username.expose_secret().contains(':') {
                    return Err(Invalid::new("auth.username", "must not hold a colon").coded("invalid-colon").into());
                }
                let old =
                    if let Some(Auth::Basic { username, password }) = old { Some((username, password)) } else { None };
                let (old_username, old_password) = old.unzip();
                let username = seal("auth.username", username, old_username).await?;
                Ok(Auth::Basic { username, password: seal("auth.password", password, old_password).await? })
            }
            AuthInput::Oauth2 { token_url, client_id, client_secret, scope, params } => {
                let token_url =
                    self.env.config.egress.check_url(token_url).map_err(|why| why.in_field("auth.token_url"))?;
                // The stored secret is kept only for the same `token_url`. Otherwise an edit could send it to any
                // server.
                let old = match old {
                    Some(Auth::Oauth2 { token_url: same, client_secret, .. }) if *same == token_url => {
                        Some(client_secret)
                    }
                    _ => None,
                };
                let client_id = Some(edit::text("auth.client_id", 512)(client_id.clone())?).filter(|id| !id.is_empty());
                let client_id = client_id
                    .ok_or_else(|| Invalid::new("auth.client_id", "must not be empty").coded("invalid-empty"))?;
                let scope =
                    scope.clone().map(edit::text("auth.scope", 1024)).transpose()?.filter(|scope| !scope.is_empty());
                Ok(Auth::Oauth2 {
                    token_url,
                    client_id,
                    client_secret: seal("auth.client_secret", client_secret, old).await?,
                    scope,
                    params: token_params(params.iter().flatten())?,
                })
            }
        }
    }

    async fn tls(&self, tenant: &Uid, given: TlsInput, old: Tls) -> Result<Tls> {
        let seal = async |field, text: Option<SecretString>, old: Option<Sealed>| match text {
            Some(text) => self.seal(tenant, (field, MAX_PEM_BYTES), &text, old.as_ref()).await.map(Some),
            None => Ok(None),
        };
        let tls = Tls {
            client_certificate: seal("tls.client_certificate", given.client_certificate, old.client_certificate)
                .await?,
            client_key: seal("tls.client_key", given.client_key, old.client_key).await?,
            ca: seal("tls.ca", given.ca, old.ca).await?,
        };
        self.credentials.open_tls(tenant, &tls).await?.check(self.env.now())?;
        Ok(tls)
    }

    async fn seal(
        &self,
        tenant: &Uid,
        (field, most): (&str, usize),
        text: &SecretString,
        old: Option<&Sealed>,
    ) -> Result<Sealed> {
        let text = Secret::new(&text.expose_secret().replace("\r\n", "\n"));
        if text.expose().len() > most {
            return Err(Invalid::new(field, format!("is over the limit of {most} bytes"))
                .coded("invalid-long")
                .with("most", most)
                .into());
        }
        if let Some(old) = old
            && let Some(known) = readable(self.credentials.open(tenant, old).await)?
            && [MASK, known.expose()].contains(&text.expose())
        {
            return Ok(old.clone());
        } else if text.expose() == MASK {
            return Err(Invalid::new(field, "has no value to keep; give it again")
                .coded("invalid-nothing-to-keep")
                .into());
        }
        Ok(self.credentials.seal(tenant, &text).await?)
    }
}

fn token_params<'a>(
    given: impl Iterator<Item = (&'a String, &'a String)>,
) -> Result<BTreeMap<String, String>, Invalid> {
    let refuse = |why: String| Err(Invalid::new("auth.params", why).grouped("invalid-params"));
    let mut params = BTreeMap::new();
    for (name, value) in given {
        let name = edit::text("auth.params", 100)(name.clone())?;
        let value = edit::text("auth.params", 1024)(value.clone())?;
        match name.to_ascii_lowercase().as_str() {
            "grant_type" | "client_id" | "client_secret" | "scope" => {
                return refuse(format!("must not have {name:?}, which Ulak sets from the other fields"));
            }
            "password" | "refresh_token" | "assertion" | "client_assertion" => {
                return refuse(format!("are stored in clear, so they must not have the credential {name:?}"));
            }
            _ if name.is_empty() || name.contains('=') => return refuse("must each have a name without `=`".into()),
            _ if name.chars().chain(value.chars()).any(char::is_control) => {
                return refuse("must not hold a line break or a control character".into());
            }
            _ if params.len() == MAX_TOKEN_PARAMS => {
                return refuse(format!("are over the limit of {MAX_TOKEN_PARAMS}"));
            }
            _ => params.insert(name, value),
        };
    }
    Ok(params)
}

/// `None` for what no key on the ring opens. That must not stand in the way of the edit that replaces it.
fn readable<T>(opened: Result<T, Error>) -> Result<Option<T>> {
    match opened {
        Err(Error::Unreadable { .. }) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}
