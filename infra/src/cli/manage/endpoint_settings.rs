//! The flags that set up an endpoint.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json, value::to_raw_value};
use ulak_send::use_cases::EndpointInput;

use super::flags::Flags;
use crate::cli::{
    error::misuse,
    input::{self, RawFields, SecretOptions, given},
};

// The flags that are written here read files or the environment, or make one field out of several.
#[derive(clap::Args)]
pub(in crate::cli) struct Settings {
    #[command(flatten)]
    flags: Flags<EndpointInput>,
    #[command(flatten)]
    shaping: Shaping,
    #[command(flatten)]
    secret: SecretOptions,
    /// Send this header, with its value read from this environment variable; replaces all existing custom headers
    #[arg(long, value_name = "HEADER=VARIABLE")]
    header_env: Vec<String>,
    /// Set the script's webhook.env.NAME from this environment variable; replaces all existing variables
    #[arg(long, value_name = "NAME=VARIABLE")]
    variable_env: Vec<String>,
    #[command(flatten)]
    credentials: Credentials,
    /// The subscriber's role, if the address is an ARN
    #[arg(long, value_name = "ARN", requires = "url")]
    role_arn: Option<String>,
}

impl Settings {
    pub(super) fn body(self, address: Option<String>) -> Result<RawFields> {
        let mut body = given(match (address, &self.role_arn) {
            (Some(arn), Some(role_arn)) => json!({"destination": {"arn": arn, "role_arn": role_arn}}),
            (Some(arn), None) if arn.trim().starts_with("arn:") => {
                return Err(misuse("a queue, topic or bus needs a role", "name the subscriber's with --role-arn"));
            }
            (url, _) => json!({"url": url}),
        });
        let auth = self.credentials.auth()?;
        let tls = self.credentials.tls()?;
        let headers = from_environment("--header-env", &self.header_env, "Authorization=SHOP_TOKEN")?;
        let variables = from_environment("--variable-env", &self.variable_env, "API_KEY=SHOP_KEY")?;
        let secret = self.secret.read()?;
        body.extend(given(
            json!({"secret": secret, "headers": headers, "variables": variables, "auth": auth, "tls": tls}),
        ));
        let mut body = input::with(self.flags.read()?, body);
        body.extend(self.shaping.read()?);
        Ok(body)
    }
}

/// Reads each `NAME=VARIABLE` that `flag` was given. `None` if there are none.
fn from_environment(flag: &str, pairs: &[String], example: &str) -> Result<Option<Map<String, Value>>> {
    let read = |pair: &String| {
        let rule = || misuse(format!("{flag} takes a name, = and a variable"), format!("for example: {example}"));
        let (name, variable) = pair.split_once('=').ok_or_else(rule)?;
        Ok((name.trim().into(), input::secret_for(flag, variable)?.expose().into()))
    };
    let values: Map<_, _> = pairs.iter().map(read).collect::<Result<_>>()?;
    Ok(Some(values).filter(|values| !values.is_empty()))
}

#[derive(clap::Args)]
pub(super) struct Shaping {
    /// An EventBridge event pattern that an event's envelope must match
    #[arg(long, value_name = "JSON")]
    filter: Option<String>,
    /// JavaScript that defines `function handler(webhook)`, or @FILE
    #[arg(long, value_name = "SCRIPT")]
    transform: Option<String>,
}

impl Shaping {
    pub(super) fn read(&self) -> Result<RawFields> {
        let mut fields = RawFields::new();
        if let Some(filter) = &self.filter {
            fields.insert("filter".into(), input::json("--filter", filter)?);
        }
        if let Some(script) = &self.transform {
            fields.insert("transform".into(), to_raw_value(&input::text(script)?)?);
        }
        Ok(fields)
    }
}

#[derive(clap::Args)]
struct Credentials {
    /// Basic auth: the user's name
    #[arg(long, value_name = "NAME", requires = "password_env", conflicts_with = "token_url")]
    username: Option<String>,
    /// Basic auth: read the password from this environment variable
    #[arg(long, value_name = "VARIABLE", requires = "username")]
    password_env: Option<String>,
    /// OAuth 2: the token URL
    #[arg(long, value_name = "URL", requires_all = ["client_id", "client_secret_env"])]
    token_url: Option<String>,
    /// OAuth 2: the client's id
    #[arg(long, value_name = "ID", requires = "token_url")]
    client_id: Option<String>,
    /// OAuth 2: read the client secret from this environment variable
    #[arg(long, value_name = "VARIABLE", requires = "token_url")]
    client_secret_env: Option<String>,
    /// OAuth 2: the scope to ask for
    #[arg(long, requires = "token_url")]
    scope: Option<String>,
    /// OAuth 2: an extra field of the token request, such as audience=https://api.example.com
    #[arg(long, value_name = "NAME=VALUE", requires = "token_url", value_parser = name_and_value)]
    token_param: Vec<(String, String)>,
    /// Mutual TLS: the client certificate, in PEM; giving any TLS flag replaces all existing TLS settings
    #[arg(long, value_name = "FILE", requires = "client_key")]
    client_certificate: Option<PathBuf>,
    /// Mutual TLS: the certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "client_certificate")]
    client_key: Option<PathBuf>,
    /// A private certificate authority to trust, or the server's self-signed certificate, in PEM
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Credentials {
    fn auth(&self) -> Result<Value> {
        let Self { username, token_url, client_id, scope, .. } = self;
        Ok(if let Some(variable) = &self.password_env {
            let password = input::secret_for("--password-env", variable)?;
            json!({"type": "basic", "username": username, "password": password.expose()})
        } else if let Some(variable) = &self.client_secret_env {
            let secret = input::secret_for("--client-secret-env", variable)?;
            json!({
                "type": "oauth2",
                "token_url": token_url,
                "client_id": client_id,
                "client_secret": secret.expose(),
                "scope": scope,
                "params": BTreeMap::from_iter(self.token_param.clone()),
            })
        } else {
            Value::Null
        })
    }

    fn tls(&self) -> Result<Option<Map<String, Value>>> {
        let read = |path: &Option<PathBuf>| path.as_deref().map(input::read_text).transpose();
        let certificate = read(&self.client_certificate)?;
        let key = read(&self.client_key)?;
        let ca = read(&self.ca)?;
        let tls = given(json!({"client_certificate": certificate, "client_key": key, "ca": ca}));
        Ok(Some(tls).filter(|tls| !tls.is_empty()))
    }
}
