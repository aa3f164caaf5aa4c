//! Sessions under subscribers' roles.
//!
//! STS takes 600 calls a second from an account in a Region, and every instance needs its own session for each role.
//! So a session takes as few calls as it can, and lasts as long as it may.

use std::time::Duration;

use aws_credential_types::Credentials;
use aws_sdk_sts::error::ProvideErrorMetadata;
use aws_types::SdkConfig;
use ulak_core::{
    Timestamp,
    arn::RoleArn,
    time::{HOUR, MINUTE, SECOND},
};

use super::{Lazy, failure::failure};
use crate::{
    Error, Expiring, Result,
    relay::{NO_TENANTS_ID, NotRelayed, Role},
};

/// The longest that STS gives to a caller which is itself a role.
const SESSION: Duration = HOUR;

/// However much a subscriber's role allows, Ulak's session can only send. An encrypted queue, topic or bus needs its key.
const ONLY_SENDING: &str = concat!(
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Resource":"*","#,
    r#""Action":["sqs:SendMessage","sns:Publish","events:PutEvents","events:DescribeEventBus"]},"#,
    r#"{"Effect":"Allow","Resource":"*","Action":["kms:Decrypt","kms:GenerateDataKey*"],"#,
    r#""Condition":{"StringLike":{"kms:ViaService":["sqs.*","sns.*","events.*"]}}}]}"#,
);

pub(super) struct Sessions {
    sts: Lazy<aws_sdk_sts::Client>,
    answers: Expiring<Answer>,
}

/// What STS last said about a role.
#[derive(Clone)]
struct Answer {
    session: Result<Credentials, NotRelayed>,
    /// Earlier than the answer expires, so that a send which was prepared just before this needs no call.
    renew_at: Timestamp,
}

impl Sessions {
    pub(super) fn new(sdk: &SdkConfig) -> Self {
        Self { sts: Lazy::new(sdk, aws_sdk_sts::Client::new), answers: Expiring::default() }
    }

    /// Asks STS ahead of a send. It fails only if STS gave no verdict on the role.
    pub(super) async fn prepare(&self, role: &Role, now: Timestamp) -> Result<()> {
        self.answer(role, now, |answer| now < answer.renew_at).await.map(drop)
    }

    pub(super) async fn credentials(&self, role: &Role, now: Timestamp) -> Result<Credentials, NotRelayed> {
        self.answer(role, now, |_| true).await.map_err(no_answer)?.session
    }

    pub(super) async fn can_assume(&self, role: &RoleArn, external_id: Option<&str>) -> Result<bool, NotRelayed> {
        Ok(self.assume(role, external_id).await.map_err(no_answer)?.is_ok())
    }

    async fn answer(&self, role: &Role, now: Timestamp, is_usable: impl FnOnce(&Answer) -> bool) -> Result<Answer> {
        let ask = async {
            let session = self.start(role).await?;
            let (renew_after, expire_after) = match session {
                Ok(_) => (SESSION - 5 * MINUTE, SESSION - MINUTE),
                // A subscriber who has fixed their role should not have to wait.
                Err(_) => (5 * SECOND, 10 * SECOND),
            };
            Ok((Answer { session, renew_at: now + renew_after }, now + expire_after))
        };
        self.answers.get_or_fetch(&format!("{role:?}"), now, is_usable, ask).await
    }

    /// Ulak always names an external id, so one tenant could borrow another's role only if it took a wrong one.
    async fn start(&self, role: &Role) -> Result<Result<Credentials, NotRelayed>> {
        let session = self.assume(&role.arn, Some(&role.external_id)).await?;
        if session.is_ok() && self.assume(&role.arn, Some(NO_TENANTS_ID)).await?.is_ok() {
            return Ok(Err(refusal("the role can be assumed without the external id, so it is not used")));
        }
        Ok(session)
    }

    /// The outer error is Ulak's own trouble, such as its account's quota. The inner one is the subscriber's.
    async fn assume(&self, role: &RoleArn, external_id: Option<&str>) -> Result<Result<Credentials, NotRelayed>> {
        let request = (self.sts.get().assume_role().role_arn(role.as_str()).role_session_name("ulak"))
            .set_external_id(external_id.map(Into::into))
            .policy(ONLY_SENDING)
            .duration_seconds(SESSION.as_secs() as i32);
        match Box::pin(request.send()).await {
            Ok(reply) => {
                let given = reply.credentials.ok_or_else(|| Error::unavailable("AssumeRole", "no credentials came"))?;
                let token = Some(given.session_token);
                Ok(Ok(Credentials::new(given.access_key_id, given.secret_access_key, token, None, "role")))
            }
            Err(why) => match why.code().unwrap_or_default() {
                code if code.starts_with("AccessDenied") => {
                    Ok(Err(refusal("the role cannot be assumed with this account's external id")))
                }
                "RegionDisabledException" | "ValidationError" => Ok(Err(refusal(&failure(why).detail))),
                _ => Err(Error::unavailable("AssumeRole", failure(why))),
            },
        }
    }
}

fn refusal(why: &str) -> NotRelayed {
    NotRelayed { status: Some(403), detail: why.into() }
}

fn no_answer(error: Error) -> NotRelayed {
    NotRelayed { status: None, detail: error.to_string() }
}

#[cfg(test)]
mod tests {
    use std::{
        collections::HashMap,
        sync::{Arc, Mutex},
    };

    use aws_credential_types::provider::SharedCredentialsProvider;
    use aws_sdk_sts::config::retry::RetryConfig;
    use aws_smithy_runtime_api::client::{
        http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
        orchestrator::{HttpRequest, HttpResponse},
    };
    use aws_types::region::Region;

    use super::*;
    use crate::aws::sdk_defaults;

    const START: Timestamp = Timestamp::EPOCH;
    const OWN_ID: &str = "ulak-of-acme";

    /// Keeps each call's form, and answers with the error code that `refuse` gives for its external id.
    #[derive(Clone, Debug)]
    struct Sts {
        refuse: fn(&str) -> Option<&'static str>,
        calls: Arc<Mutex<Vec<HashMap<String, String>>>>,
    }

    impl HttpConnector for Sts {
        fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
            let form: HashMap<_, _> =
                url::form_urlencoded::parse(request.body().bytes().unwrap()).into_owned().collect();
            let (status, body) = match (self.refuse)(&form["ExternalId"]) {
                Some(code) => (400, format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>")),
                None => {
                    let credentials = "<Credentials><AccessKeyId>theirs</AccessKeyId></Credentials>";
                    let result = format!("<AssumeRoleResult>{credentials}</AssumeRoleResult>");
                    (200_u16, format!("<AssumeRoleResponse>{result}</AssumeRoleResponse>"))
                }
            };
            self.calls.lock().unwrap().push(form);
            HttpConnectorFuture::ready(Ok(HttpResponse::new(status.try_into().unwrap(), body.into())))
        }
    }

    fn sessions(refuse: fn(&str) -> Option<&'static str>) -> (Sessions, Sts) {
        let sts = Sts { refuse, calls: Arc::default() };
        let connector = SharedHttpConnector::new(sts.clone());
        let sdk = sdk_defaults(http_client_fn(move |_, _| connector.clone()))
            .region(Region::new("eu-west-1"))
            .retry_config(RetryConfig::disabled())
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new("ours", "ours", None, None, "test")));
        (Sessions::new(&sdk.build()), sts)
    }

    fn role() -> Role {
        Role { arn: "arn:aws:iam::210987654321:role/webhooks".parse().unwrap(), external_id: OWN_ID.into() }
    }

    fn insisting(external_id: &str) -> Option<&'static str> {
        (external_id != OWN_ID).then_some("AccessDenied")
    }

    #[tokio::test]
    async fn a_session_takes_two_calls_an_hour_and_none_between_preparing_and_sending() {
        let (sessions, sts) = sessions(insisting);
        let mut calls = Vec::new();
        for minute in [0, 30, 54, 55] {
            sessions.prepare(&role(), START + MINUTE * minute).await.unwrap();
            let session = sessions.credentials(&role(), START + MINUTE * (minute + 2)).await.unwrap();
            assert_eq!(session.access_key_id(), "theirs");
            calls.push(sts.calls.lock().unwrap().len());
        }
        assert_eq!(calls, [2, 2, 2, 4]);
    }

    #[tokio::test]
    async fn every_session_is_narrowed_to_sending() {
        let (sessions, sts) = sessions(insisting);
        sessions.prepare(&role(), START).await.unwrap();
        for call in sts.calls.lock().unwrap().iter() {
            let policy: serde_json::Value = serde_json::from_str(&call["Policy"]).unwrap();
            let sending = ["sqs:SendMessage", "sns:Publish", "events:PutEvents", "events:DescribeEventBus"];
            assert_eq!(policy["Statement"][0]["Action"], serde_json::json!(sending));
        }
    }

    #[tokio::test]
    async fn a_role_that_refuses_or_takes_any_id_is_the_subscribers_failure() {
        let verdicts: [fn(&str) -> Option<&'static str>; 3] =
            [|_| Some("AccessDenied"), |_| Some("RegionDisabledException"), |_| None];
        for refuse in verdicts {
            let (sessions, _) = sessions(refuse);
            sessions.prepare(&role(), START).await.unwrap();
            assert_eq!(sessions.credentials(&role(), START).await.unwrap_err().status, Some(403));
        }
    }

    #[tokio::test]
    async fn a_throttle_of_either_call_is_our_failure_and_may_pass() {
        let throttles: [fn(&str) -> Option<&'static str>; 2] =
            [|_| Some("Throttling"), |id| (id != OWN_ID).then_some("Throttling")];
        for refuse in throttles {
            let (sessions, _) = sessions(refuse);
            assert!(!sessions.prepare(&role(), START).await.unwrap_err().is_permanent());
        }
    }
}
