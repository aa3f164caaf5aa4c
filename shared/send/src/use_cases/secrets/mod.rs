//! Revealing and rotating signing secrets.

pub(super) mod rules;

use secrecy::SecretString;
use serde::Deserialize;
use ulak_core::{
    Refusal, Resource, Timestamp,
    access::{Action, Actor},
    edit::{self, Change},
    endpoint::Endpoint,
    ids::Uid,
    secrets::SigningSecrets,
    signing::KeyType,
    tenant::Tenant,
};
use ulak_signatures::{Secret, public_key};
use ulak_store::{
    Env, Stored,
    access::{Revealed, Trail},
    outbound::{Credentials, Endpoints, Tenants},
    parts,
};
use utoipa::ToSchema;

use self::rules::SigningRules;
use super::{Result, fields::SecretChange};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// Generated if left out.
    #[schema(value_type = Option<String>)]
    pub secret: Option<SecretString>,
    /// The type of the secret that Ulak generates. The default is the type of the old one.
    pub key_type: Option<KeyType>,
    /// How long the old secret also signs. The default is a day; 0 revokes all old secrets immediately.
    pub overlap_seconds: Option<u32>,
}

pub struct SigningSecret {
    /// A subscriber is given an Ed25519 key's public half in its place.
    pub secret: Secret,
    pub public_key: Option<String>,
    /// Until when an older secret signs too.
    pub overlap_until: Option<Timestamp>,
}

/// Whose secret is meant. It is the tenant's if there is no endpoint, or if the tenant's endpoints share that.
#[derive(Clone, Copy)]
pub struct SecretOwner<'a> {
    pub tenant: &'a Stored<Tenant>,
    pub endpoint: Option<&'a Endpoint>,
}

parts! {
    pub struct SecretService {
        env: Env,
        trail: Trail,
        tenants: Tenants,
        endpoints: Endpoints,
        credentials: Credentials,
        signing: SigningRules,
    }
}

impl SecretService {
    pub async fn reveal(
        &self,
        actor: &Actor,
        SecretOwner { tenant, endpoint }: SecretOwner<'_>,
    ) -> Result<Revealed<SigningSecret>> {
        actor.authorize(Action::RevealSecret, Some(&tenant.uid))?;
        self.open(actor, &tenant.uid, &self.credentials.secrets_for(tenant, endpoint).await?).await
    }

    pub async fn rotate(
        &self,
        actor: &Actor,
        owner: SecretOwner<'_>,
        rotation: Rotation,
    ) -> Result<Revealed<SigningSecret>> {
        self.rotate_if(actor, owner, rotation, |_| true).await
    }

    /// Rotates for a form, which may be sent twice. A second rotation would replace a secret that nobody has seen yet.
    pub async fn rotate_once(
        &self,
        actor: &Actor,
        owner: SecretOwner<'_>,
        rotation: Rotation,
    ) -> Result<Revealed<SigningSecret>> {
        let revokes = rotation.overlap_seconds == Some(0);
        self.rotate_if(actor, owner, rotation, |secrets| revokes || secrets.overlap(self.env.now()).is_none()).await
    }

    async fn rotate_if(
        &self,
        actor: &Actor,
        owner: SecretOwner<'_>,
        rotation: Rotation,
        may: impl Fn(&SigningSecrets) -> bool,
    ) -> Result<Revealed<SigningSecret>> {
        let overlap = edit::overlap(rotation.overlap_seconds)?;
        let wanted = rotation.key_type.map_or(Change::Keep, |key_type| Change::To(Some(key_type)));
        let SecretChange { secret, key_type } = SecretChange::of(rotation.secret.as_ref(), wanted)?;
        let key_type = key_type.unwrap_or(owner.tenant.key_type(owner.endpoint));
        // Each try of one keyed request generates the same secret, which is how a later try knows that it is done.
        let may_be_done = secret.is_none() && self.env.is_resuming();
        let secret = &secret.unwrap_or_else(|| self.credentials.generate_secret(key_type));
        let uid = &owner.tenant.uid;
        let may = &may;
        let rotate = |secrets: SigningSecrets| async move {
            if may_be_done && self.signing.knows(uid, &secrets, secret).await? {
                return Ok(secrets);
            }
            if !may(&secrets) {
                return Err(Refusal::RotationUnderWay.into());
            }
            self.signing.rotated(uid, &secrets, secret, overlap).await
        };
        self.change(actor, owner, rotate).await
    }

    /// Ends all overlaps early, which revokes their secrets.
    pub async fn activate(&self, actor: &Actor, owner: SecretOwner<'_>) -> Result<Revealed<SigningSecret>> {
        let activate =
            |secrets: SigningSecrets| async move { self.signing.activated(&owner.tenant.uid, &secrets).await };
        self.change(actor, owner, activate).await
    }

    /// Writes what `change` makes of the secrets as they are now, if every profile that uses them can sign with that.
    async fn change<F: Future<Output = Result<SigningSecrets>>>(
        &self,
        actor: &Actor,
        owner: SecretOwner<'_>,
        change: impl Fn(SigningSecrets) -> F,
    ) -> Result<Revealed<SigningSecret>> {
        let Tenant { id, uid, .. } = &**owner.tenant;
        actor.authorize(Action::RotateSecret, Some(uid))?;
        let save = || async {
            let tenant = self.tenants.reread(id, uid).await?.ok_or(Resource::Tenant.not_found())?;
            if let Some(known) = tenant.secret_holder(owner.endpoint) {
                let old = self.endpoints.get(uid, &known.id).await?.ok_or(Resource::Endpoint.not_found())?;
                let new = Endpoint { secrets: change(old.secrets.clone()).await?, ..Endpoint::clone(&old) };
                self.signing.check(&tenant, Some(&new)).await?;
                return Result::<_>::Ok(self.endpoints.save(&tenant, Some(&old), &new).await?.then_some(new.secrets));
            }
            let Some(secrets) = tenant.secrets.clone() else {
                return Ok(self.credentials.secrets_for(&tenant, None).await.map(|_| None)?);
            };
            let new = Tenant { secrets: Some(change(secrets).await?), ..Tenant::clone(&tenant) };
            self.signing.check_tenant(&new).await?;
            let written = self.tenants.replace(&tenant, &new).await?;
            Ok(new.secrets.filter(|_| written))
        };
        self.open(actor, uid, &self.env.until_written(save).await?).await
    }

    async fn open(&self, actor: &Actor, tenant: &Uid, secrets: &SigningSecrets) -> Result<Revealed<SigningSecret>> {
        let permit = self.trail.permit(actor, Action::RevealSecret, Some(tenant)).await?;
        let secret = self.credentials.open_secrets(tenant, secrets).await?.current;
        let public_key = public_key(&secret);
        let in_its_place =
            public_key.as_deref().filter(|_| actor.authorize(Action::RevealPrivateKey, Some(tenant)).is_err());
        Ok(permit.reveal(SigningSecret {
            secret: in_its_place.map_or(secret, Secret::new),
            public_key,
            overlap_until: secrets.overlap(self.env.now()),
        }))
    }
}
