//! Tenants.

pub(super) mod applications;
pub(super) mod tokens;

use secrecy::SecretString;
use ulak_core::{
    Resource, Timestamp, Warning,
    access::{Action, Actor, Identity},
    delivery::pause::PauseEdit,
    edit::{self, Change, Changes},
    event::Publication,
    ids::{Alias, TenantName, Uid},
    input::Input,
    signing::KeyType,
    tenant::{Metadata, Settings, Tenant},
};
use ulak_store::{
    Env, Page, PageRequest, Stored,
    outbound::{Backlogs, Tenants},
    parts,
};

use super::{
    Result,
    fields::{self, SecretChange, UnseenChanges},
    secrets::rules::SigningRules,
    warnings,
};
use crate::{Eraser, backlog::BacklogKeeper};

ulak_core::input_with_profile! {
    /// A field that is left out keeps its value, and `null` clears it.
    pub struct TenantInput {
        /// The display name in the portal and the console.
        #[flag(Text("NAME"))]
        #[schema(value_type = Option<String>)]
        pub name: Change<String>,
        /// The email address for failure notices about endpoints that have no `email` of their own.
        #[flag(Text("ADDRESS"))]
        #[schema(value_type = Option<String>)]
        pub email: Change<String>,
        /// Replaces the tenant's secret at once. For an overlap, rotate it instead.
        #[schema(value_type = Option<String>)]
        pub secret: Option<SecretString>,
        /// Whether all the tenant's endpoints use the tenant's signing secret instead of their own.
        #[flag(Bool)]
        #[schema(value_type = Option<bool>)]
        pub shared_secret: Change<bool>,
        /// The type of the tenant's secret. Changing the type replaces the secret immediately.
        #[flag(Word)]
        #[schema(value_type = Option<KeyType>)]
        pub key_type: Change<KeyType>,
        /// The maximum number of requests per second to each endpoint that has no `rate_limit` of its own.
        #[flag(Number)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 10000)]
        pub rate_limit: Change<u32>,
        /// Your own keys and values, up to 4 KiB in total. An update replaces all existing metadata.
        #[flag(Pairs)]
        #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
        pub metadata: Change<Metadata>,
        /// While it is true, all the tenant's deliveries are held and use no attempts.
        #[schema(value_type = Option<bool>)]
        pub paused: Change<bool>,
        /// Pauses deliveries until this time, and then resumes them. With `null`, a pause lasts until someone ends it.
        #[schema(value_type = Option<Timestamp>)]
        pub paused_until: Change<Timestamp>,
    }
}

/// An input whose fields have each been checked.
struct Edit {
    /// The settings that need nothing but to be stored.
    plain: Changes<Tenant>,
    profile: Changes<Settings>,
    secret: SecretChange,
    pause: PauseEdit,
}

impl Edit {
    fn of(input: TenantInput, now: Timestamp) -> Result<Self> {
        let profile = input.profile_changes()?;
        let mut plain = Changes::<Tenant>::default();
        plain.set(input.name.checked(edit::text("name", 200))?, |it| &mut it.name);
        plain.set(input.email.checked(edit::email)?, |it| &mut it.email);
        plain.set_or(input.metadata.checked(fields::metadata)?, Metadata::new(), |it| &mut it.metadata);
        plain.set(input.rate_limit.checked(fields::rate_limit)?, |it| &mut it.rate_limit);
        plain.set_or(input.shared_secret, false, |it| &mut it.shared_secret);
        let paused = match input.paused {
            Change::Keep => None,
            Change::To(paused) => Some(paused.unwrap_or(false)),
        };
        Ok(Self {
            plain,
            profile,
            secret: SecretChange::of(input.secret.as_ref(), input.key_type)?,
            pause: PauseEdit::new(paused, input.paused_until, now)?,
        })
    }
}

/// What an operator may set.
const PAUSE_FIELDS: &[&str] = &["paused", "paused_until"];

/// Turkish has a dotted and a dotless i in each case, which count as one letter here.
fn fold_case(text: &str) -> String {
    text.replace(['İ', 'ı'], "i").to_lowercase()
}

parts! {
    pub struct TenantService {
        env: Env,
        tenants: Tenants,
        backlogs: Backlogs,
        keeper: BacklogKeeper,
        signing: SigningRules,
        eraser: Eraser,
    }
}

impl TenantService {
    /// `None` for a tenant that has not been used yet.
    pub async fn find(&self, actor: &Identity, name: &TenantName) -> Result<Option<Stored<Tenant>>> {
        let tenant = self.tenants.resolve(name.as_str()).await?;
        actor.authorize(Action::FindTenant, tenant.as_ref().map(|tenant| &tenant.uid))?;
        Ok(tenant)
    }

    pub async fn list(&self, actor: &Actor, page: &PageRequest) -> Result<Page<Tenant>> {
        actor.authorize(Action::ListTenants, None)?;
        Ok(self.tenants.list(page).await?)
    }

    /// Those with `text` in their name, their id or an alias, whatever the case of its letters.
    pub async fn search(&self, actor: &Actor, text: &str, page: PageRequest) -> Result<Page<Tenant>> {
        let text = &fold_case(text);
        let fits = |tenant: &Tenant| {
            let mut names = tenant
                .aliases()
                .into_iter()
                .map(Alias::as_str)
                .chain([tenant.id.as_str()])
                .chain(tenant.name.as_deref());
            names.any(|name| fold_case(name).contains(text))
        };
        Page::gather(page, |page| async move { Ok(self.list(actor, &page).await?.filter(fits)) }).await
    }

    /// The tenant that `action` is for. It exists from its first use.
    pub async fn get_or_create(&self, actor: &Actor, action: Action, name: &TenantName) -> Result<Stored<Tenant>> {
        let tenant = self.tenants.resolve(name.as_str()).await?;
        actor.authorize(action, tenant.as_ref().map(|tenant| &tenant.uid))?;
        Ok(if let Some(tenant) = tenant { tenant } else { self.tenants.create(name).await? })
    }

    /// The tenant that an event is published to.
    pub(super) async fn for_event(
        &self,
        actor: &Actor,
        name: &TenantName,
        event: &Publication,
    ) -> Result<Stored<Tenant>> {
        let tenant = self.tenants.resolve(name.as_str()).await?;
        actor.authorize(Action::Publish, tenant.as_ref().map(|tenant| &tenant.uid))?;
        Ok(if let Some(tenant) = tenant { tenant } else { self.tenants.create_for(name, event).await? })
    }

    /// `name` itself, unless that is an alias.
    pub async fn own_name(&self, name: &TenantName) -> Result<TenantName> {
        Ok(self.tenants.own_name(name.as_str()).await?.unwrap_or_else(|| name.clone()))
    }

    /// Reads a tenant again. A later tenant of its name is not found.
    pub(super) async fn reread(&self, tenant: &Tenant) -> Result<Stored<Tenant>> {
        Ok(self.tenants.reread(&tenant.id, &tenant.uid).await?.ok_or(Resource::Tenant.not_found())?)
    }

    /// Creates the tenant, if it has not been used yet.
    pub async fn save(&self, actor: &Actor, id: &TenantName, input: TenantInput) -> Result<Tenant> {
        let sets_only_pause = input.sets_only(PAUSE_FIELDS);
        let sets_breaker = matches!(input.breaker, Change::To(_));
        let edit = Edit::of(input, self.env.now())?;
        let known = match self.tenants.resolve(id.as_str()).await? {
            Some(tenant) if sets_only_pause => {
                actor.authorize(Action::ChangeTenant, Some(&tenant.uid)).map(|()| tenant)?
            }
            Some(tenant) => actor.authorize(Action::SaveTenant, Some(&tenant.uid)).map(|()| tenant)?,
            None => {
                actor.authorize(Action::SaveTenant, None)?;
                self.tenants.create_as(id, actor.request.maker.clone()).await?
            }
        };
        self.write(&known, &edit, sets_breaker).await
    }

    /// For a tenant that the caller has looked up. If that has been erased since, it is not created again.
    pub async fn update(&self, actor: &Actor, tenant: &Tenant, input: TenantInput) -> Result<Tenant> {
        let action = if input.sets_only(PAUSE_FIELDS) { Action::ChangeTenant } else { Action::SaveTenant };
        actor.authorize(action, Some(&tenant.uid))?;
        let sets_breaker = matches!(input.breaker, Change::To(_));
        self.write(tenant, &Edit::of(input, self.env.now())?, sets_breaker).await
    }

    async fn write(&self, known: &Tenant, edit: &Edit, sets_breaker: bool) -> Result<Tenant> {
        let save = || async {
            let old = self.reread(known).await?;
            let new = self.edited(&old, edit).await?;
            let endpoints = self.signing.check_tenant(&new).await?;
            Result::<_>::Ok(self.tenants.replace(&old, &new).await?.then_some((new, endpoints)))
        };
        let (tenant, endpoints) = self.env.until_written(save).await?;
        if !edit.pause.is_empty() {
            self.keeper.wake_tenant(&tenant.uid).await?;
        }
        if sets_breaker {
            for endpoint in &endpoints {
                self.backlogs.wake_now(&endpoint.limiter()).await?;
            }
        }
        Ok(tenant)
    }

    /// What [`save`](Self::save) would give, and whether its secret would change. Nothing is stored.
    pub async fn preview(&self, actor: &Actor, id: &TenantName, input: TenantInput) -> Result<(Tenant, UnseenChanges)> {
        let old = self.get_or_draft(actor, Action::SaveTenant, id).await?;
        let new = self.edited(&old, &Edit::of(input, self.env.now())?).await?;
        self.signing.check_tenant(&new).await?;
        let changed_secrets = (new.secrets != old.secrets).then_some("secret").into_iter().collect();
        let changed_choices = old.settings.differences(&new.settings);
        Ok((new, UnseenChanges { changed_secrets, changed_choices }))
    }

    /// A [preview](Self::preview) that ignores the input's secret, so that it cannot confirm a guess at it.
    pub async fn compare(&self, actor: &Actor, id: &TenantName, input: TenantInput) -> Result<(Tenant, UnseenChanges)> {
        let old = self.get_or_draft(actor, Action::Compare, id).await?;
        let new = self.edited(&old, &Edit::of(TenantInput { secret: None, ..input }, self.env.now())?).await?;
        let changed_choices = old.settings.differences(&new.settings);
        Ok((new, UnseenChanges { changed_secrets: Vec::new(), changed_choices }))
    }

    pub(super) async fn get_or_draft(&self, actor: &Actor, action: Action, name: &TenantName) -> Result<Tenant> {
        let tenant = self.tenants.resolve(name.as_str()).await?;
        actor.authorize(action, tenant.as_ref().map(|tenant| &tenant.uid))?;
        let draft = || Tenant::new(name.clone(), Uid::generate(self.env.random()), self.env.now());
        Ok(tenant.map_or_else(draft, Stored::into_inner))
    }

    async fn edited(&self, old: &Tenant, edit: &Edit) -> Result<Tenant> {
        let mut new = old.clone();
        edit.plain.apply(&mut new);
        edit.profile.apply(&mut new.settings);
        new.settings.restore_cleared(&old.settings, &old.default_settings());
        new.pause = edit.pause.applied_to(old.running_pause(self.env.now()));
        new.updated_at = Some(self.env.now());
        new.secrets = self.signing.changed(&old.uid, old.secrets.as_ref(), &edit.secret).await?.or(new.secrets);
        Ok(new)
    }

    /// Describes each setting that is valid and currently has no effect.
    pub fn warnings(&self, tenant: &Tenant) -> Vec<Warning> {
        warnings::of_settings(
            &self.env.config,
            &tenant.settings,
            &tenant.profile(None, &self.env.config.defaults),
            &tenant.email,
        )
    }

    /// Ends every link to its portal, and every session there.
    pub async fn end_portal_links(&self, actor: &Actor, tenant: &Tenant) -> Result<()> {
        actor.authorize(Action::EndPortalLinks, Some(&tenant.uid))?;
        let save = || async {
            let old = self.reread(tenant).await?;
            let new = Tenant { portal_generation: old.portal_generation + 1, ..Tenant::clone(&old) };
            Result::<_>::Ok(self.tenants.replace(&old, &new).await?.then_some(()))
        };
        self.env.until_written(save).await
    }

    /// Deletes a tenant with its endpoints, secrets and tokens, and starts a job that erases its events.
    pub async fn erase(&self, actor: &Actor, tenant: &Tenant) -> Result<()> {
        actor.authorize(Action::EraseTenant, Some(&tenant.uid))?;
        Ok(self.eraser.delete_tenant(tenant).await?)
    }
}
