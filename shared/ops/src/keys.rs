//! API keys with roles.

use futures::future::try_join_all;
use serde::Deserialize;
use ulak_core::{
    Invalid, Resource, Timestamp,
    access::{Action, Actor, Identity, Rights, Role, TenantLife},
    edit,
    ids::{KeyId, TenantName, Uid},
};
use ulak_send::use_cases::TenantService;
use ulak_signatures::Secret;
use ulak_store::{
    Env, Failure,
    access::{Activities, ApiKey, ApiKeys, Revealed, Trail},
    outbound::Tenants,
    parts,
};
use utoipa::ToSchema;

const MAX_KEYS: usize = 1000;
const MAX_TENANTS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyInput {
    /// The key's name, which the activity trail shows as the actor.
    pub name: String,
    pub role: Role,
    /// Limits the key to these tenants. Such a key has no access to stack-wide routes, or to a later tenant with the
    /// same name.
    #[schema(min_items = 1, max_items = 100)]
    pub tenants: Option<Vec<TenantName>>,
    pub expires_at: Option<Timestamp>,
}

impl KeyInput {
    pub fn check(self, now: Timestamp) -> Result<Self, Invalid> {
        let name = edit::text("name", 100)(self.name)?;
        if name.is_empty() {
            Err(Invalid::new("name", "must not be empty").coded("invalid-empty"))
        } else if self.tenants.as_ref().is_some_and(|tenants| !(1..=MAX_TENANTS).contains(&tenants.len())) {
            Err(Invalid::new("tenants", format!("must list 1 to {MAX_TENANTS}; leave it out for the whole stack"))
                .coded("invalid-many")
                .with("most", MAX_TENANTS))
        } else if self.expires_at.is_some_and(|end| end <= now) {
            Err(Invalid::new("expires_at", "must be in the future"))
        } else {
            Ok(Self { name, ..self })
        }
    }
}

parts! {
    pub struct KeyService {
        env: Env,
        keys: ApiKeys,
        activities: Activities,
        trail: Trail,
        tenants: Tenants,
        tenant_service: TenantService,
    }
}

impl KeyService {
    /// Who presents `offered`, if it is a key that still works.
    pub async fn authenticate(&self, offered: &Secret) -> Result<Option<Identity>, Failure> {
        let Some(id) = ApiKey::id_of(offered) else { return Ok(None) };
        self.identity_of(self.keys.get(&id).await?.filter(|key| key.is(offered))).await
    }

    /// Who has the key that began a session or made a link, if that key still works.
    pub async fn holder(&self, id: &KeyId) -> Result<Option<Identity>, Failure> {
        self.identity_of(self.keys.get(id).await?).await
    }

    async fn identity_of(&self, key: Option<ApiKey>) -> Result<Option<Identity>, Failure> {
        let key = match key.filter(|key| key.expires_at.is_none_or(|end| self.env.now() < end)) {
            Some(key) if key.lacks_lives() => {
                let searches: Vec<_> = key.tenants.iter().flatten().map(|name| self.life_meant(&key, name)).collect();
                self.keys.set_lives(&key.id, try_join_all(searches).await?).await?
            }
            key => key,
        };
        Ok(key.map(|key| Identity {
            credential: key.id.to_string(),
            rights: Rights::Team { role: key.role, tenants: key.lives() },
            name: key.name,
        }))
    }

    /// A key of release 0.2 has only names, and may be older than its tenant. It means the present tenant unless the
    /// trail shows that an earlier one was erased. In that case it gets a uid that no tenant has.
    async fn life_meant(&self, key: &ApiKey, name: &TenantName) -> Result<Uid, Failure> {
        let present = self.tenants.resolve(name.as_str()).await?;
        let is_alias_now = present.as_ref().is_some_and(|tenant| tenant.id != *name);
        let began_at = present.as_ref().map_or(self.env.now(), |tenant| tenant.created_at);
        let is_younger = present.is_none() || began_at > key.created_at;
        if is_alias_now || (is_younger && self.activities.may_have_erased(name, key.created_at, began_at).await?) {
            return Ok(Uid::generate(self.env.random()));
        }
        Ok(match present {
            Some(tenant) => tenant.uid.clone(),
            None => self.tenants.create(name).await?.uid.clone(),
        })
    }

    pub async fn list(&self, actor: &Actor) -> Result<Vec<ApiKey>, Failure> {
        actor.authorize(Action::ListKeys, None)?;
        Ok(self.keys.all().await?)
    }

    /// The key itself is given this once.
    pub async fn issue(&self, actor: &Actor, input: KeyInput) -> Result<(ApiKey, Revealed<Secret>), Failure> {
        let permit = self.trail.permit(actor, Action::CreateKey, None).await?;
        let KeyInput { name, role, tenants, expires_at } = input.check(self.env.now())?;
        if self.keys.all().await?.len() >= MAX_KEYS {
            return Err(Invalid::new("name", format!("would be one more than the limit of {MAX_KEYS} keys"))
                .coded("invalid-many")
                .with("most", MAX_KEYS)
                .into());
        }
        let lives = match &tenants {
            Some(names) => {
                Some(try_join_all(Vec::from_iter(names.iter().map(|name| self.life_of(actor, name)))).await?)
            }
            None => None,
        };
        let (key, secret) = self.keys.issue(name, role, lives, expires_at).await?;
        Ok((key, permit.reveal(secret)))
    }

    /// A tenant exists from its first use, and being named in a key is a use.
    async fn life_of(&self, actor: &Actor, name: &TenantName) -> Result<TenantLife, Failure> {
        let tenant = self.tenant_service.get_or_create(actor, Action::CreateKey, name).await?;
        Ok(TenantLife { name: tenant.id.clone(), uid: tenant.uid.clone() })
    }

    pub async fn delete(&self, actor: &Actor, id: &KeyId) -> Result<(), Failure> {
        actor.authorize(Action::DeleteKey, None)?;
        let key = self.keys.get(id).await?.ok_or(Resource::Key.not_found())?;
        Ok(self.keys.revoke(key).await?)
    }
}
