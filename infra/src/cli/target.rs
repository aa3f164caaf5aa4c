//! Finding the gateway that a command speaks to.

use std::path::{Path, PathBuf};

use anyhow::Result;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use serde::Deserialize;
use ulak_signatures::Secret;
use url::Url;

use super::{
    error::{cause, failure, misuse},
    input::{self, is_local},
    output::note,
    signer::Signer,
};

const CHOICES: &str = "start `ulak dev`, or name a gateway with --data, --stack, or ULAK_URL and ULAK_API_KEY";

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub(super) struct TargetOptions {
    /// Use the `ulak dev` that runs on this folder [default: .ulak, unless ULAK_URL is set]
    #[arg(long, global = true, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// Use this deployed stack, found through your AWS credentials
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) stack: Option<String>,
    /// The stack's AWS Region
    #[arg(long, global = true)]
    region: Option<String>,
    /// The AWS profile that reaches the stack
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// Call the API in this role with your AWS credentials instead of an API key
    #[arg(long, global = true, ignore_case = true, value_parser = input::word(&input::ROLES))]
    role: Option<String>,
}

pub(super) struct Target {
    pub(super) url: Url,
    pub(super) credential: Credential,
    /// What to try if it does not answer, or does not take the key.
    pub(super) hint: String,
    pub(super) stack: Option<Box<Stack>>,
}

/// A deployed stack as CloudFormation describes it, and the credentials that reached it.
pub(super) struct Stack {
    pub(super) name: String,
    pub(super) sdk: SdkConfig,
    described: Vec<aws_sdk_cloudformation::types::Stack>,
}

impl Stack {
    pub(super) fn output(&self, key: &str) -> Result<&str> {
        let mut outputs = self.described.iter().flat_map(|stack| stack.outputs());
        outputs.find(|output| output.output_key() == Some(key)).and_then(|output| output.output_value()).ok_or_else(
            || {
                let hint = "wait for its deployment to finish; if Ulak is nested in it, name the nested stack";
                failure(format!("the stack {} has no {key} output", self.name), hint)
            },
        )
    }

    /// Empty if it has none.
    pub(super) fn parameter(&self, key: &str) -> &str {
        let mut parameters = self.described.iter().flat_map(|stack| stack.parameters());
        parameters.find(|it| it.parameter_key() == Some(key)).and_then(|it| it.parameter_value()).unwrap_or_default()
    }
}

pub(super) enum Credential {
    Key(Secret),
    Iam { role: String, signer: Box<Signer> },
}

impl TargetOptions {
    pub(super) async fn find(self) -> Result<Target> {
        // The parser sees no conflict between a flag before the subcommand and one after it.
        match (self.data, self.stack) {
            (Some(_), Some(_)) => Err(misuse("--data and --stack name two gateways", "leave one of them out")),
            (None, Some(stack)) => of_stack(stack.trim(), self.region, self.profile, self.role).await,
            _ if self.role.is_some() => Err(misuse("--role goes through a stack's IAM authorizer", "add --stack NAME")),
            _ if self.region.is_some() || self.profile.is_some() => {
                Err(misuse("--region and --profile say where a stack is", "add --stack NAME"))
            }
            (Some(folder), None) => of_dev(&folder),
            (None, None) => match (input::variable("ULAK_URL"), input::variable("ULAK_API_KEY")) {
                (Some(url), Some(key)) => of_environment(url.expose(), key),
                (Some(_), None) => Err(misuse("ULAK_URL is set, but ULAK_API_KEY is not", "set both, or neither")),
                (None, _) => of_dev(Path::new(".ulak")),
            },
        }
    }
}

fn of_environment(url: &str, key: Secret) -> Result<Target> {
    let hint = "check ULAK_URL and ULAK_API_KEY against the stack's ApiUrl and ApiKeySecretArn outputs, \
                or unset both to use `ulak dev`";
    let url = input::web_url(url).map_err(|why| misuse(format!("ULAK_URL {why}"), hint))?;
    if url.scheme() == "http" && !is_local(&url) {
        note("warning: ULAK_URL is plain HTTP, so the API key travels in clear");
    }
    Ok(Target { url, credential: Credential::Key(key), hint: hint.into(), stack: None })
}

fn of_dev(folder: &Path) -> Result<Target> {
    #[derive(Deserialize)]
    struct Addresses {
        api_url: Url,
        api_key: String,
    }
    let read = || anyhow::Ok(serde_json::from_str(&input::read_text(&folder.join("dev.json"))?)?);
    let Addresses { api_url, api_key } =
        read().map_err(|why| failure(format!("no `ulak dev` runs on {}: {why:#}", folder.display()), CHOICES))?;
    let hint = format!("`ulak dev --data {}` may have stopped; start it again", folder.display());
    Ok(Target { url: api_url, credential: Credential::Key(Secret::new(&api_key)), hint, stack: None })
}

async fn of_stack(name: &str, region: Option<String>, profile: Option<String>, role: Option<String>) -> Result<Target> {
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(ulak_store::aws::https_client());
    if let Some(region) = region {
        loader = loader.region(Region::new(region));
    }
    if let Some(profile) = profile {
        loader = loader.profile_name(profile);
    }
    let sdk = loader.load().await;
    let region = sdk.region().ok_or_else(|| misuse("no AWS Region is set", "pass --region, or set AWS_REGION"))?;

    let found = aws_sdk_cloudformation::Client::new(&sdk).describe_stacks().stack_name(name).send().await;
    let found = found.map_err(|why| {
        let hint = "check the name, --region and --profile, and that you may call cloudformation:DescribeStacks";
        failure(format!("cannot read the stack {name} in {region}: {}", aws_reason(why)), hint)
    })?;
    let stack = Box::new(Stack { name: name.into(), sdk: sdk.clone(), described: found.stacks.unwrap_or_default() });
    let url = stack.output("ApiUrl")?.parse()?;
    if let Some(role) = role {
        let hint = format!("your credentials need the policy that the stack {name} outputs for the role {role}");
        return Ok(Target {
            url,
            credential: Credential::Iam { role, signer: Signer::new(sdk).into() },
            hint,
            stack: Some(stack),
        });
    }
    let arn = stack.output("ApiKeySecretArn")?;

    let secret = aws_sdk_secretsmanager::Client::new(&sdk).get_secret_value().secret_id(arn).send().await;
    let secret = secret.map_err(|why| {
        let hint = format!("your credentials need secretsmanager:GetSecretValue on {arn}; or pass --role");
        failure(format!("cannot read the API key: {}", aws_reason(why)), hint)
    })?;
    let hint = format!("check that the stack {name} is deployed, and that its ApiUrl resolves");
    Ok(Target {
        url,
        credential: Credential::Key(Secret::new(secret.secret_string().unwrap_or_default())),
        hint,
        stack: Some(stack),
    })
}

/// The service's own words if it answered, and otherwise why it could not be asked.
pub(super) fn aws_reason(error: impl ProvideErrorMetadata + Into<anyhow::Error>) -> String {
    error.message().map(str::to_owned).unwrap_or_else(|| cause(error))
}
