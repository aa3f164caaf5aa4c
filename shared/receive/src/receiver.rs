//! The receiver: address and size, signature, timestamp, conditional put, wake-up, reply.

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use percent_encoding::percent_decode_str;
use ulak_core::ids::SourceName;
use ulak_signatures::{Reply, Scheme};
use ulak_store::{
    Env,
    inbound::{Incoming, KeptRequests, Rejection, Rejections, Source, SourceSecrets, Sources},
    metrics::Metric,
    parts,
};

use crate::{
    admission::Admission,
    cloudfront,
    content::MAX_BODY_BYTES,
    error::{ReceiveError, respond},
    notices::Notices,
    proof::cloud_events,
    secrets::SecretLookup,
};

parts! {
    pub struct Receiver {
        env: Env,
        sources: Sources,
        source_secrets: SourceSecrets,
        rejections: Rejections,
        kept: KeptRequests,
        admission: Admission,
        notices: Notices,
    }
}

impl Receiver {
    /// Answers one request to the ingest API. A 2xx means that its events are stored.
    pub async fn receive(&self, mut request: Incoming) -> Response<Bytes> {
        let hashes = &self.env.config.origin_secret_hashes;
        let bypassed_cloudfront = !hashes.is_empty() && !cloudfront::has_passed(&mut request.headers, hashes);
        if !hashes.is_empty() && !bypassed_cloudfront {
            request.source_ip = cloudfront::viewer_address(&request.headers);
        }
        let address = read_path(&request.path);
        let mut source = None;
        let answer = match &address {
            Some((name, token)) if bypassed_cloudfront => {
                // Where the sender knows the URL, the source's refusals show why its events stay away.
                source = self.sources.get(name).await.ok().flatten().filter(|source| source.has_token(token));
                Err(ReceiveError::Origin)
            }
            Some((name, token)) => self.answer(name, token, &request, &mut source).await,
            None => Err(ReceiveError::UnknownSource),
        };
        match answer {
            Ok(reply) => {
                let mut response = respond(reply.status, &reply.content_type, reply.body);
                if let Some(asker) = cloud_events::asker(&request) {
                    let rate_limit = source.and_then(|source| source.settings.rate_limit);
                    response.headers_mut().extend(cloud_events::consent(asker, rate_limit));
                }
                response
            }
            Err(refusal) => {
                let token = address.as_ref().map_or("", |(_, token)| token);
                Box::pin(self.report(&request, source.as_deref(), token, &refusal)).await;
                let wants_empty = source.is_some_and(|it| it.provider.scheme().is_ok_and(Scheme::wants_empty_401));
                match refusal.status() {
                    401 if wants_empty => respond(401, "text/plain", String::new()),
                    _ => refusal.response(),
                }
            }
        }
    }

    /// The reply to a request that the host could not see through, such as one that ran out of time.
    pub fn unavailable(&self, error: ulak_store::Error) -> Response<Bytes> {
        self.env.metrics.count(Metric::ReceiverErrors);
        tracing::error!(%error, "a request could not be stored");
        ReceiveError::Outage(error).response()
    }

    /// Admits the request under the cached source, and if that refuses it, under the stored one. Leaves the source in `found`.
    async fn answer(
        &self,
        name: &SourceName,
        token: &str,
        request: &Incoming,
        found: &mut Option<Arc<Source>>,
    ) -> Result<Reply, ReceiveError> {
        let mut refused = None;
        if let Some(cached) = self.sources.cached(name) {
            *found = Some(cached.clone());
            match self.admit(&cached, token, request).await {
                // The source may have changed since it was cached, and a provider may never retry a refusal.
                Err(refusal) if !matches!(refusal, ReceiveError::Outage(_)) => refused = Some((cached, refusal)),
                outcome => return outcome,
            }
        }
        *found = self.sources.get(name).await?;
        let source = found.as_ref().ok_or(ReceiveError::UnknownSource)?;
        match refused {
            Some((cached, refusal)) if cached == *source => Err(refusal),
            _ => self.admit(source, token, request).await,
        }
    }

    async fn admit(&self, source: &Source, token: &str, request: &Incoming) -> Result<Reply, ReceiveError> {
        if !source.has_token(token) {
            return Err(ReceiveError::WrongToken);
        } else if source.settings.closed {
            return Err(ReceiveError::Closed);
        }
        let secrets = SecretLookup::Cached(&self.source_secrets);
        self.admission.admit(source, token, request, secrets, None).await
    }

    /// A failure here is only logged: the reply does not depend on it.
    async fn report(&self, request: &Incoming, source: Option<&Source>, token: &str, refusal: &ReceiveError) {
        let name = source.map(|source| source.name.as_str());
        let status_code = refusal.status();
        let reason = refusal.code();
        if let ReceiveError::Outage(error) = refusal {
            self.env.metrics.count(Metric::ReceiverErrors);
            return tracing::error!(source = name, %error, "a request could not be stored");
        }
        self.env.metrics.count(Metric::Refused);
        tracing::info!(source = name, status_code, reason, "refused");
        let Some(source) = source else { return };
        if refusal.may_cost_events() {
            self.keep_or_count(source, token, request, refusal).await;
        }
        let names = request.headers.keys().map(|name| name.as_str()).filter(|name| name.len() <= 64);
        let rejection = Rejection {
            at: self.env.now(),
            status_code,
            reason: reason.into(),
            detail: refusal.to_string(),
            source_ip: request.source_ip,
            header_names: names.take(30).map(Into::into).collect(),
            body_bytes: request.body.len(),
            count: 1,
        };
        // Only a sampled refusal raises the notice, so that a flood causes no more calls. A wrong token raises none.
        if self.rejections.sample(&source.uid, rejection).await
            && !matches!(refusal, ReceiveError::WrongToken)
            && let Err(error) = self.notices.refusing(source, refusal).await
        {
            tracing::warn!(source = name, %error, "a refusal was not announced");
        }
    }

    async fn keep_or_count(&self, source: &Source, token: &str, request: &Incoming, refusal: &ReceiveError) {
        let name = source.name.as_str();
        if refusal.is_fixable(MAX_BODY_BYTES) {
            match self.kept.keep(source, token, request).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => tracing::warn!(source = name, %error, "a refused request was not kept"),
            }
        }
        if let Err(error) = self.rejections.count_unkept(&source.uid).await {
            tracing::warn!(source = name, %error, "a refused request was not counted");
        }
    }
}

fn read_path(path: &str) -> Option<(SourceName, String)> {
    let (name, token) = path.strip_prefix("/in/")?.trim_end_matches('/').split_once('/')?;
    let decode = |text| percent_decode_str(text).decode_utf8().ok();
    Some((decode(name)?.parse().ok()?, decode(token)?.into_owned()))
}
