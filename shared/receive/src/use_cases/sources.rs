//! Sources and their secrets.

use std::sync::Arc;

use secrecy::SecretString;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use ulak_core::{
    Invalid, Refusal, Resource, Timestamp, Warning,
    access::{Action, Actor},
    edit::{self, Change, DEFAULT_OVERLAP},
    ids::SourceName,
    maker::Maker,
    sender::Proof,
};
use ulak_signatures::Secret;
use ulak_store::{
    Count, Env, Error, Page, PageRequest,
    access::Trail,
    inbound::{
        Bookmarks, NewSecret, Progress, Provider, ReceivedEvents, Rejection, Rejections, Replaced, Source, SourceEdits,
        SourceSecrets, Sources,
    },
    jobs::{Job, Jobs, Plan},
    outbound::Tenants,
    parts,
    relay::{Bus, Relay},
};
use utoipa::ToSchema;

use super::{Result, SourceInput, fields, proof_fields, routes, source_input::change_provider};
use crate::{secrets, window};

/// An edit that meets this many others in a row, or waits this often for a lock, is asked to come again.
const MAX_TRIES: usize = 50;

/// Below this length, a token that is the only credential earns a warning.
const SHORTEST_SAFE_TOKEN: usize = 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceRotation {
    #[schema(value_type = String)]
    pub secret: SecretString,
    /// How long the previous secret stays valid. The default is a day; 0 revokes all old secrets.
    pub overlap_seconds: Option<u32>,
}

/// What there is to say about a source beyond its record.
pub struct Description {
    /// It holds the token.
    pub url: String,
    pub public_url: Option<String>,
    /// The name or ARN under which Secrets Manager holds its secret.
    pub secret_id: String,
}

pub struct Preview {
    pub source: Source,
    /// Which of `secret`, `token` and `reconcile.credential` would change.
    pub changed_secrets: Vec<&'static str>,
}

parts! {
    pub struct SourceService {
        env: Env,
        trail: Trail,
        sources: Sources,
        edits: SourceEdits,
        secrets: SourceSecrets,
        bookmarks: Bookmarks,
        rejections: Rejections,
        received: ReceivedEvents,
        tenants: Tenants,
        jobs: Jobs,
        relay: Arc<dyn Relay>,
    }
}

/// Reading.
impl SourceService {
    /// By name.
    pub async fn list(&self, actor: &Actor) -> Result<Vec<Source>> {
        actor.authorize(Action::ReadSource, None)?;
        Ok(self.sources.list().await?)
    }

    pub async fn get(&self, actor: &Actor, name: &SourceName) -> Result<Arc<Source>> {
        actor.authorize(Action::ReadSource, None)?;
        Ok(self.sources.get(name).await?.ok_or(Resource::Source.not_found())?)
    }

    pub async fn describe(&self, actor: &Actor, source: &Source) -> Result<Description> {
        actor.authorize(Action::ReadSource, None)?;
        let token = match self.trail.permit_if_allowed(actor, Action::ReadSourceUrl, None).await? {
            Some(_) => self.secrets.token(source).await?,
            None => Secret::new(ulak_core::echo::MASK),
        };
        let url = source.url(&self.env.config.ingest_url, token.expose());
        Ok(Description { url, public_url: source.public_url(token.expose()), secret_id: self.secrets.id(source) })
    }

    /// `None` if it has no event.
    pub async fn last_received_at(&self, actor: &Actor, source: &Source) -> Result<Option<Timestamp>> {
        actor.authorize(Action::ReadSource, None)?;
        Ok(self.received.last_received_at(&source.uid).await?)
    }

    /// Warnings about settings that are valid but probably a mistake.
    pub async fn warnings(&self, actor: &Actor, source: &Source) -> Result<Vec<Warning>> {
        actor.authorize(Action::ReadSource, None)?;
        let mut warnings = routes::warnings(&source.settings.routes);
        if source.settings.closed {
            let why = "the source takes no events until this is set to false";
            warnings.push(Warning::new("closed", why).coded("source-closed"));
        }
        for (at, route) in source.settings.routes.iter().enumerate() {
            if let Some(name) = &route.tenant
                && self.tenants.get(name).await?.is_none()
            {
                let why = format!("there is no tenant {name} yet; give it an endpoint");
                let warning = Warning::new(format!("routes[{at}].tenant"), why);
                warnings.push(warning.coded("warning-no-tenant").with("tenant", name));
            }
        }
        if source.provider.proof() == Some(Proof::Token)
            && self.secrets.token(source).await?.expose().len() < SHORTEST_SAFE_TOKEN
        {
            let why = "it is this source's only credential, and is short enough to guess";
            warnings.push(Warning::new("token", why).coded("warning-short-token"));
        }
        if let Some(Err(invalid)) = source.settings.jwt.as_ref().map(proof_fields::names_sender) {
            let why = format!("{}. Until then every request is refused", invalid.reason);
            warnings.push(Warning::new(invalid.field, why).coded("invalid-no-claims"));
        }
        if matches!(&source.provider, Provider::Own(scheme) if scheme.takes_equal_bodies_for_one()) {
            let why = "without it, equal bodies count as one event; give `id` or `may_repeat`";
            warnings.push(Warning::new("scheme.id", why).coded("warning-no-id"));
        }
        Ok(warnings)
    }

    /// `None` for a source that is not reconciled.
    pub async fn progress(&self, actor: &Actor, source: &Source) -> Result<Option<Progress>> {
        actor.authorize(Action::ReadSource, None)?;
        let Some(setting) = &source.settings.reconcile else { return Ok(None) };
        Ok(Some(self.bookmarks.get(source, setting).await?))
    }

    /// How many refused requests are kept that no recheck has found genuine.
    pub async fn still_refused(&self, actor: &Actor, source: &Source) -> Result<Count> {
        actor.authorize(Action::ReadSource, None)?;
        Ok(self.rejections.still_kept(&source.uid, Timestamp::EPOCH).await?)
    }

    pub async fn rejections(&self, actor: &Actor, source: &Source, page: &PageRequest) -> Result<Page<Rejection>> {
        actor.authorize(Action::ReadSource, None)?;
        Ok(self.rejections.list(&source.uid, page).await?)
    }
}

/// Changing.
impl SourceService {
    pub async fn create(&self, actor: &Actor, input: SourceInput) -> Result<Source> {
        actor.authorize(Action::CreateSource, None)?;
        let name = input.name.clone().ok_or_else(|| Invalid::new("name", "is required").coded("invalid-empty"))?;
        let mut draft = self.draft(name, &input).await?;
        draft.made_by.clone_from(&actor.request.maker);
        let (source, secret) = self.edited(&draft, input).await?;
        // Each try of one keyed request draws the same uid.
        if self.env.is_resuming()
            && let Some(made) = self.sources.get(&source.name).await?.filter(|made| made.uid == source.uid)
        {
            return Ok(Source::clone(&made));
        }
        if self.edits.create(&source, secret.as_ref()).await? { Ok(source) } else { Err(Refusal::NameTaken.into()) }
    }

    pub async fn update(&self, actor: &Actor, source: &Source, input: SourceInput) -> Result<Source> {
        actor.authorize(Action::ChangeSource, None)?;
        let input = &input;
        self.write(source, |source: Source| async move { self.updated(&source, input.clone()).await }).await
    }

    async fn updated(&self, source: &Source, input: SourceInput) -> Result<(Source, Option<NewSecret>)> {
        let (next, secret) = self.edited(source, input).await?;
        // Setting the current secret again would change the overlap of the one before it.
        let secret = self.unless_current(&next, secret).await?;
        Ok((next, secret.map(|secret| NewSecret { secret, overlap: DEFAULT_OVERLAP })))
    }

    /// Closes a source whose resource is being removed. No setting is checked, since the stack may already have
    /// removed what the settings name.
    pub async fn abandon(&self, actor: &Actor, source: &Source) -> Result<()> {
        actor.authorize(Action::CloseSource, None)?;
        let closed = |mut source: Source| async move {
            let own = source.made_by.take().filter(|maker| actor.request.maker.as_ref() == Some(maker));
            let Some(Maker::Resource(resource)) = own else {
                return Err(Resource::Source.not_found().into());
            };
            source.made_by = Some(Maker::RemovedResource(resource));
            source.settings.closed = true;
            source.watched_since = None;
            Ok((source, None))
        };
        self.write(source, closed).await.map(drop)
    }

    /// Opens a source that was [abandoned](Self::abandon), for another resource. It keeps its URL and its events.
    pub async fn reopen(&self, actor: &Actor, abandoned: &Source, mut input: SourceInput) -> Result<Source> {
        actor.authorize(Action::CreateSource, None)?;
        if matches!(input.closed, Change::Keep) {
            input.closed = Change::To(Some(false));
        }
        let input = &input;
        let reopened = |mut source: Source| async move {
            // Another resource, or a person, may have been quicker.
            if source.made_by != abandoned.made_by || !source.settings.closed {
                return Err(Refusal::NameTaken.into());
            }
            source.made_by.clone_from(&actor.request.maker);
            self.updated(&source, input.clone()).await
        };
        self.write(abandoned, reopened).await
    }

    pub async fn rotate(&self, actor: &Actor, source: &Source, rotation: SourceRotation) -> Result<Source> {
        actor.authorize(Action::RotateSourceSecret, None)?;
        let secret = &fields::secret("secret", &rotation.secret)?;
        let overlap = edit::overlap(rotation.overlap_seconds)?;
        let rotated = |source: Source| async move {
            self.check_whole(&source, Some(secret), false).await?;
            Ok((source, Some(NewSecret { secret: secret.clone(), overlap })))
        };
        self.write(source, rotated).await
    }

    /// Starts a job that verifies the kept refused requests with today's settings, and makes events of those that pass.
    pub async fn recheck(&self, actor: &Actor, source: &Source) -> Result<Job> {
        actor.authorize(Action::RecheckRefused, None)?;
        let not_kept = Some(self.rejections.unkept(&source.uid).await?);
        Ok(self.jobs.start(Plan::Recheck { name: source.name.clone(), uid: source.uid.clone(), not_kept }).await?)
    }

    /// Its events and their bodies are erased, pending ones included.
    pub async fn delete(&self, actor: &Actor, source: &Source) -> Result<()> {
        actor.authorize(Action::DeleteSource, None)?;
        Ok(self.edits.delete(source).await?)
    }

    /// What creating the source would give, or changing it if it exists. Nothing is stored.
    pub async fn preview(&self, actor: &Actor, name: SourceName, input: SourceInput) -> Result<Preview> {
        actor.authorize(Action::ChangeSource, None)?;
        let before = self.stored_or_draft(name, &input).await?;
        let (after, secret) = self.edited(&before, input).await?;
        let mut changed_secrets = Vec::from_iter((after.token != before.token).then_some("token"));
        if let Some(secret) = self.unless_current(&after, secret).await? {
            self.secrets.check_new(&before, &secret, DEFAULT_OVERLAP).await?;
            changed_secrets.push("secret");
        }
        if let Some(new) = &after.settings.reconcile {
            let old = match &before.settings.reconcile {
                Some(old) => Some(self.secrets.open_credential(&before, old).await?),
                None => None,
            };
            let new = self.secrets.open_credential(&after, new).await?;
            changed_secrets.extend(differs(old, &new).then_some("reconcile.credential"));
        }
        Ok(Preview { source: after, changed_secrets })
    }

    /// A [preview](Self::preview) that ignores the input's secrets, so that it cannot confirm a guess at one.
    pub async fn compare(&self, actor: &Actor, name: SourceName, mut input: SourceInput) -> Result<Preview> {
        actor.authorize(Action::Compare, None)?;
        input.secret = None;
        input.token = None;
        if let Change::To(Some(reconcile)) = &mut input.reconcile {
            reconcile.credential = Some(ulak_core::echo::MASK.into());
        }
        let (source, _) = self.edited(&self.stored_or_draft(name, &input).await?, input).await?;
        Ok(Preview { source, changed_secrets: Vec::new() })
    }

    async fn stored_or_draft(&self, name: SourceName, input: &SourceInput) -> Result<Source> {
        if input.name.as_ref().is_some_and(|given| *given != name) {
            return Err(Invalid::new("name", "differs from the name in the path").into());
        }
        match self.sources.get(&name).await? {
            Some(source) => Ok(Source::clone(&source)),
            None => self.draft(name, input).await,
        }
    }

    async fn draft(&self, name: SourceName, input: &SourceInput) -> Result<Source> {
        let provider = fields::provider(input.provider.clone(), input.scheme.clone())?;
        let provider = provider
            .ok_or_else(|| Invalid::new("provider", "is required, unless `scheme` is given").coded("invalid-choice"))?;
        Ok(self.secrets.draft_source(name, provider, &self.env.unguessable()).await?)
    }

    /// The record to write, checked as a whole, and the secret that was given.
    async fn edited(&self, source: &Source, mut input: SourceInput) -> Result<(Source, Option<Secret>)> {
        if input.name.as_ref().is_some_and(|name| *name != source.name) {
            return Err(Invalid::new("name", "cannot be changed").into());
        }
        let mut next = source.clone();
        if let Some(provider) = fields::provider(input.provider.take(), input.scheme.take())? {
            change_provider(&mut next, &provider);
        }
        let secret = input.secret.take().map(|text| fields::secret("secret", &text)).transpose()?;
        let token = input.token.take().as_ref().map(fields::token).transpose()?;
        if let Some(token) = token.filter(|token| !source.has_token(token.expose())) {
            next.token = self.secrets.seal_token(&source.uid, token.expose()).await?;
        }
        let reconcile = std::mem::take(&mut input.reconcile);
        let token = self.secrets.token(&next).await?;
        input.apply(&self.env.config, &mut next, &token)?;
        let credential = match &reconcile {
            Change::To(Some(given)) if let Some(text) = &given.credential => {
                Some(self.secrets.seal_credential(source, &fields::secret("reconcile.credential", text)?).await?)
            }
            _ => None,
        };
        reconcile
            .checked(|given| given.check(&self.env.config, source, credential))?
            .apply(&mut next.settings.reconcile);
        let new = &next.settings;
        let old = &source.settings;
        let needs_reading =
            (&next.provider, &new.secret_arn, &new.secret_key) != (&source.provider, &old.secret_arn, &old.secret_key);
        if new.longest_silence() != old.longest_silence() {
            next.watched_since = new.longest_silence().map(|_| self.env.now());
        }
        if next.tolerance()? != source.tolerance()? {
            next.widening = window::widening(source, &next, self.env.config.retention, self.env.now())?;
        }
        self.check_whole(&next, secret.as_ref(), needs_reading).await?;
        self.check_new_buses(source, &next).await?;
        Ok((next, secret))
    }

    /// Only a bus that is known to be missing is refused. Each hand-off looks again.
    async fn check_new_buses(&self, old: &Source, new: &Source) -> Result<()> {
        for (at, route) in new.settings.routes.iter().enumerate() {
            if let Some(bus) = &route.event_bus_arn
                && old.settings.routes.iter().all(|known| known.event_bus_arn != route.event_bus_arn)
                && self.relay.find_bus(bus, None).await == Ok(Bus::Missing)
            {
                let why = "names an event bus that does not exist";
                return Err(Invalid::new(format!("routes[{at}].event_bus_arn"), why).coded("invalid-no-bus").into());
            }
        }
        Ok(())
    }

    async fn unless_current(&self, source: &Source, secret: Option<Secret>) -> Result<Option<Secret>> {
        let Some(secret) = secret else { return Ok(None) };
        Ok(differs(self.secrets.current(source).await?, &secret).then_some(secret))
    }

    /// Works an edit out from the source as it is, and again from the start if another edit was written first. So every
    /// rule holds for the record that is written, and no edit undoes another.
    async fn write<F>(&self, source: &Source, edited: impl Fn(Source) -> F) -> Result<Source>
    where
        F: Future<Output = Result<(Source, Option<NewSecret>)>>,
    {
        let mut read = source.clone();
        for _ in 0..MAX_TRIES {
            let (next, secret) = edited(read.clone()).await?;
            if let Some(NewSecret { secret, overlap }) = &secret {
                self.secrets.check_new(&read, secret, *overlap).await?;
            }
            match self.edits.replace(&read, &next, secret.as_ref()).await? {
                Replaced::Written(source) => return Ok(source),
                Replaced::Outdated(newer) => read = newer,
                Replaced::Gone => return Err(Resource::Source.not_found().into()),
            }
        }
        Err(Refusal::EditUnderWay.into())
    }

    /// The rules between fields. `read_stored` also checks the secret that Secrets Manager already holds.
    async fn check_whole(&self, source: &Source, secret: Option<&Secret>, read_stored: bool) -> Result<()> {
        fields::suit_provider(source, source.tolerance()?.is_some())?;
        let proof = source.provider.proof();
        let is_teams = source.settings.secret_arn.is_some();
        proof_fields::suit(proof, &source.settings)?;
        if let Some(proof) = proof.filter(|proof| !proof.needs_secret()) {
            let why = format!("has no effect, because the provider `{}` has no secret", proof.name());
            let given = secret.map(|_| "secret").or(is_teams.then_some("secret_arn"));
            return given.map_or(Ok(()), |field| Err(Invalid::new(field, why).coded("invalid-for-provider").into()));
        }
        let (field, secret) = match secret {
            Some(_) if is_teams => {
                let why = "cannot be set while the source has a `secret_arn`; change that secret in Secrets Manager";
                return Err(Invalid::new("secret", why).coded("secret-is-yours").into());
            }
            Some(secret) => ("secret", secret.clone()),
            None if !read_stored => return Ok(()),
            None => match self.secrets.current(source).await {
                Err(Error::Refused { .. }) if is_teams => {
                    return Err(Invalid::new("secret_arn", "cannot be read; add it to the stack's ExtraSecretArns")
                        .coded("invalid-secret-unreadable")
                        .into());
                }
                // A secret without a value yet is as good as none.
                stored => match stored? {
                    Some(stored) => (if is_teams { "secret_arn" } else { "secret" }, stored),
                    None => return Ok(()),
                },
            },
        };
        if is_teams && source.settings.secret_key.is_none() && secrets::pairs(&secret).is_some() {
            return Err(Invalid::new("secret_key", "is required, since `secret_arn` is a key/value secret")
                .coded("invalid-secret-key")
                .into());
        }
        let secret = secrets::inside(source, &secret)
            .map_err(|why| Invalid::new("secret_key", why).coded("invalid-secret-key"))?;
        let checked = match proof {
            Some(proof) => proof_fields::check_secret(proof, &secret),
            None => source.provider.scheme()?.check_secret(&secret).map_err(|why| why.to_string()),
        };
        Ok(checked.map_err(|why| Invalid::new(field, why).grouped("invalid-secret-form"))?)
    }
}

fn differs(old: Option<Secret>, new: &Secret) -> bool {
    old.is_none_or(|old| old.expose().as_bytes().ct_ne(new.expose().as_bytes()).into())
}
