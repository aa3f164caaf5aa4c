//! Senders that no signature scheme describes, and what a source needs to know of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How a request shows where it comes from. Each is a value of a source's `provider`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The URL is the only credential.
    Token,
    Basic,
    Header,
    Jwt,
    AwsSns,
    Paypal,
}

impl Proof {
    pub const ALL: [Self; 6] = [Self::Token, Self::Basic, Self::Header, Self::Jwt, Self::AwsSns, Self::Paypal];

    pub fn name(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::Basic => "basic",
            Self::Header => "header",
            Self::Jwt => "jwt",
            Self::AwsSns => "aws-sns",
            Self::Paypal => "paypal",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|proof| proof.name().eq_ignore_ascii_case(name.trim()))
    }

    /// PayPal's is the id of the webhook.
    pub fn needs_secret(self) -> bool {
        matches!(self, Self::Basic | Self::Header | Self::Paypal)
    }

    /// How many seconds a signed time may be from the clock. SNS retries for an hour and PayPal for three days.
    pub fn tolerance(self) -> Option<u32> {
        match self {
            Self::AwsSns => Some(86_400),
            Self::Paypal => Some(4 * 86_400),
            _ => None,
        }
    }
}

/// The tokens that a `jwt` source accepts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Jwt {
    /// Where the issuer publishes its keys.
    pub jwks_url: String,
    pub issuer: String,
    pub audience: String,
    /// The header that carries the token. The default is `Authorization`.
    #[serde(default)]
    pub header: Option<String>,
    /// Further claims that a token must have, each with its string, number or boolean. Where anyone can get a token
    /// from the issuer, as at Google, one of them must name the sender.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub claims: BTreeMap<String, serde_json::Value>,
}

const MICROSOFT_CLAIMS: &[&str] = &["tid", "oid", "sub", "appid", "azp"];

/// Issuers at which anyone can get a token, each with the claims that tell one of its users from all others.
/// An issuer is written without its scheme and version.
const OPEN_ISSUERS: &[(&str, &[&str])] = &[
    ("accounts.google.com", &["email", "sub", "azp", "hd"]),
    (
        "token.actions.githubusercontent.com",
        &[
            "repository",
            "repository_id",
            "repository_owner",
            "repository_owner_id",
            "sub",
            "workflow_ref",
            "enterprise",
            "enterprise_id",
            "actor",
            "actor_id",
        ],
    ),
    ("login.microsoftonline.com/common", MICROSOFT_CLAIMS),
    ("login.microsoftonline.com/organizations", MICROSOFT_CLAIMS),
    ("login.microsoftonline.com/consumers", MICROSOFT_CLAIMS),
    ("login.microsoftonline.com/{tenantid}", MICROSOFT_CLAIMS),
    ("sts.windows.net/common", MICROSOFT_CLAIMS),
    ("sts.windows.net/{tenantid}", MICROSOFT_CLAIMS),
    // The one tenant of all personal accounts, so its `tid` names nobody.
    ("login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad", &["oid", "sub"]),
    ("gitlab.com", &["project_path", "project_id", "namespace_path", "namespace_id", "sub", "user_id"]),
    ("agent.buildkite.com", &["organization_slug", "organization_id", "pipeline_id", "sub"]),
    (
        "app.terraform.io",
        &["terraform_organization_name", "terraform_organization_id", "terraform_workspace_id", "sub"],
    ),
    ("oidc.vercel.com", &["owner", "owner_id", "project_id", "sub"]),
    ("appleid.apple.com", &["sub", "email"]),
];

impl Jwt {
    /// The claims of which this needs one and has none, because its issuer signs for anyone.
    pub fn missing_claims(&self) -> Option<&'static [&'static str]> {
        let issuer = self.issuer.to_ascii_lowercase();
        let issuer = issuer.trim_start_matches("https://").trim_end_matches('/').trim_end_matches("/v2.0");
        let (_, naming) = OPEN_ISSUERS.iter().find(|(open, _)| *open == issuer)?;
        let names_sender = naming.iter().any(|claim| self.claims.contains_key(*claim));
        (!names_sender).then_some(naming)
    }

    pub fn header(&self) -> &str {
        self.header.as_deref().unwrap_or("authorization")
    }
}
