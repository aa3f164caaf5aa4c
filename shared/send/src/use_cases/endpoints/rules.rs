//! From an edit to the endpoint that it gives, checked as a whole.

use std::sync::Arc;

use ulak_core::{
    Invalid, Refusal, Warning,
    access::{Action, Actor},
    arn::Service,
    edit::{Change, DEFAULT_OVERLAP},
    endpoint::{Endpoint, all_types},
    ids::{EndpointId, TypePattern},
    secrets::SigningSecrets,
    tenant::Tenant,
};
use ulak_store::{
    Env, Error,
    outbound::{Credentials, Endpoints},
    parts,
    relay::{Bus, Relay, Role, insists_on_its_id},
};

use super::{
    credentials::{Sealer, may_take_credentials},
    input::{Edit, EndpointInput},
};
use crate::{
    schema::is_hidden,
    use_cases::{EventTypeService, Result, fields, secrets::rules::SigningRules, warnings},
};

parts! {
    pub(super) struct EndpointRules {
        env: Env,
        endpoints: Endpoints,
        credentials: Credentials,
        relay: Arc<dyn Relay>,
        sealer: Sealer,
        signing: SigningRules,
        event_types: EventTypeService,
    }
}

impl EndpointRules {
    /// Checks all that does not depend on the endpoint.
    pub(super) async fn read(&self, actor: &Actor, input: EndpointInput) -> Result<Edit> {
        let sets_script = matches!(input.transform, Change::To(_)) || input.extras.script.is_some();
        let sets_variables = matches!(input.variables, Change::To(_));
        if (sets_script || sets_variables) && !actor.may(Action::Script) {
            return Err(Refusal::Forbidden.into());
        }
        let edit = Edit::of(input, &self.env.config, self.env.now()).await?;
        if let Some((_, Some(role))) = &edit.address
            && !insists_on_its_id(&*self.relay, role).await.map_err(|why| Error::unavailable("AssumeRole", why))?
        {
            let why = "can be assumed without the external id; make its trust policy require the external id";
            return Err(Invalid::new("destination.role_arn", why).coded("invalid-role-open").into());
        }
        Ok(edit)
    }

    /// An endpoint with the defaults, for `edit` to be applied to.
    pub(super) async fn blank(&self, tenant: &Tenant, edit: &Edit) -> Result<Endpoint> {
        let (url, _) = edit.address.clone().ok_or_else(|| Invalid::new("url", "is required"))?;
        self.blank_at(tenant, url).await
    }

    pub(super) async fn blank_at(&self, tenant: &Tenant, url: url::Url) -> Result<Endpoint> {
        let secrets =
            self.credentials.seal_secret(&tenant.uid, &self.credentials.generate_secret(Default::default())).await?;
        let endpoint = Endpoint::new(EndpointId::generate(self.env.random()), tenant, url, secrets, self.env.now());
        Ok(Endpoint { settings: tenant.settings_for_endpoints(), ..endpoint })
    }

    pub(super) async fn edited(&self, actor: &Actor, tenant: &Tenant, old: &Endpoint, edit: &Edit) -> Result<Endpoint> {
        let mut new = self.with_plain_settings(tenant, old, edit);
        self.set_secret(tenant, &mut new, edit).await?;
        if let Some(script) = &edit.extras.script {
            script.apply(&mut new)?;
        }
        let mut hidden = edit.hidden.clone();
        if let Some(headers) = &edit.extras.headers {
            hidden.headers = Change::To(Some(headers.applied_to(old)?));
        }
        // A subscriber cannot give the team's variables again, and the script would go wrong without them.
        if !old.variables.is_empty() && !may_take_credentials(actor, old, &new.url) {
            let why = "can be moved to another host or port only by our team, since our script keeps secrets for it";
            return Err(Invalid::new("url", why).coded("invalid-script-moved").into());
        }
        if let Some(field) = hidden.to_enter_again(actor, old, &new.url).first() {
            let why = "is hidden, and is not passed on to another host or port; give it again, or clear it";
            return Err(Invalid::new(*field, why).coded("invalid-enter-again").into());
        }
        self.sealer.apply(&hidden, &mut new).await?;
        if let Some(headers) = &edit.extras.headers {
            new.readable_headers = headers.readable(&old.readable_headers);
        }

        check_fit(&new)?;
        if actor.is_subscriber() {
            self.refuse_hidden_types(tenant, old, &new).await?;
        }
        // A new endpoint passes this test too, since the blank one that it starts from has no role.
        if new.destination() != old.destination() {
            self.check_bus(tenant, &new).await?;
        }
        fields::check_header_names(&new, &tenant.profile(Some(&new), &self.env.config.defaults))?;
        self.signing.check(tenant, Some(&new)).await?;
        for name in new.given_names().filter(|name| !old.is_named(name)).collect::<Vec<_>>() {
            if self.endpoints.named(&tenant.uid, name).await?.is_some_and(|it| it.id != new.id) {
                return Err(Refusal::UidTaken.into());
            }
        }
        Ok(new)
    }

    /// Only the team subscribes an endpoint to a hidden type. A subscriber keeps those that the endpoint has.
    async fn refuse_hidden_types(&self, tenant: &Tenant, old: &Endpoint, new: &Endpoint) -> Result<()> {
        let added: Vec<_> = new.event_types.iter().filter(|pattern| !old.event_types.contains(pattern)).collect();
        if added.is_empty() {
            return Ok(());
        }
        let catalogue = self.event_types.all(Some(&tenant.id)).await?;
        for versions in catalogue.chunk_by(|a, b| a.event_type == b.event_type) {
            let names_hidden = |pattern: &TypePattern| match pattern.version() {
                _ if pattern.is_wildcard() || !pattern.matches(versions[0].event_type.as_str()) => false,
                Some(version) => is_hidden(versions, version),
                None => versions.iter().all(|entry| entry.notes.hidden),
            };
            if let Some(pattern) = added.iter().find(|pattern| names_hidden(pattern)) {
                return Err(Invalid::new("event_types", format!("`{pattern}` is not offered"))
                    .coded("invalid-type-hidden")
                    .with("type", pattern)
                    .into());
            }
        }
        Ok(())
    }

    /// The endpoint as its view would show it after `edit`. Its hidden values are stand-ins, so it must not be stored.
    pub(super) async fn outlined(&self, tenant: &Tenant, old: &Endpoint, edit: &Edit) -> Result<Endpoint> {
        let mut new = self.with_plain_settings(tenant, old, edit);
        if let Some(key_type) = edit.secret.key_type {
            new.secrets = SigningSecrets::new(old.secrets.current().clone(), key_type);
        }
        self.sealer.outline(&edit.hidden, &mut new).await?;
        Ok(new)
    }

    fn with_plain_settings(&self, tenant: &Tenant, old: &Endpoint, edit: &Edit) -> Endpoint {
        let mut new = old.clone();
        edit.apply(&mut new, self.env.now());
        new.settings.restore_cleared(&old.settings, &tenant.settings_for_endpoints());
        new
    }

    /// EventBridge takes events for a bus that does not exist. A role that cannot be assumed yet only gets a warning.
    async fn check_bus(&self, tenant: &Tenant, endpoint: &Endpoint) -> Result<()> {
        let Some((bus, role)) = endpoint.destination().filter(|(arn, _)| arn.service() == Service::Bus) else {
            return Ok(());
        };
        let role = Role { arn: role.clone(), external_id: tenant.external_id() };
        match self.relay.find_bus(&bus, Some(&role)).await {
            Ok(Bus::Missing) => Err(Invalid::new("destination.arn", "names an event bus that does not exist")
                .coded("invalid-no-bus")
                .into()),
            Ok(Bus::Hidden) => {
                let why = "must also allow events:DescribeEventBus, so that a deleted bus is noticed";
                Err(Invalid::new("destination.role_arn", why).coded("invalid-role-blind").into())
            }
            Ok(Bus::Exists) | Err(_) => Ok(()),
        }
    }

    async fn set_secret(&self, tenant: &Tenant, endpoint: &mut Endpoint, edit: &Edit) -> Result<()> {
        if !tenant.shared_secret {
            let new = match &edit.secret.secret {
                Some(secret) if edit.extras.rotates => {
                    Some(self.signing.rotated(&tenant.uid, &endpoint.secrets, secret, DEFAULT_OVERLAP).await?)
                }
                _ => self.signing.changed(&tenant.uid, Some(&endpoint.secrets), &edit.secret).await?,
            };
            endpoint.secrets = new.unwrap_or(endpoint.secrets.clone());
            return Ok(());
        }
        let field = match (&edit.secret.secret, edit.secret.key_type) {
            (Some(_), _) => "secret",
            (None, Some(wanted)) if wanted != tenant.key_type(None) => "key_type",
            _ => return Ok(()),
        };
        Err(Invalid::new(field, "cannot be set: this tenant's endpoints share the tenant's secret").into())
    }

    /// The endpoint is stored by now, so what cannot be looked up just gives no warning.
    pub(super) async fn warnings(&self, tenant: &Tenant, endpoint: &Endpoint) -> Vec<Warning> {
        let config = &self.env.config;
        let profile = tenant.profile(Some(endpoint), &self.env.config.defaults);
        let mut all = warnings::of_settings(config, &endpoint.settings, &profile, &endpoint.email);
        if endpoint.is_active() && tenant.running_pause(self.env.now()).is_some() {
            let why = "is active, but its deliveries are held while its tenant is paused";
            all.push(Warning::new("status", why).coded("tenant-is-paused"));
        }
        if endpoint.filter.is_some() || endpoint.event_types != all_types() {
            let catalogue = self.event_types.all(Some(&tenant.id)).await.unwrap_or_default();
            all.extend(warnings::of_types(&endpoint.event_types, &catalogue));
            all.extend(warnings::of_filter(endpoint, &catalogue));
        }
        if let Some(role) = &endpoint.role_arn
            && self.relay.can_assume(role, Some(&tenant.external_id())).await == Ok(false)
        {
            let account = config.account();
            let id = tenant.external_id();
            let why = format!("must trust the account {account} with the external id {id}, and does not yet");
            let warning = Warning::new("destination.role_arn", why).coded("warning-role");
            all.push(warning.with("account", account).with("id", id));
        }
        all
    }
}

/// Refuses settings that would be left out of every attempt.
fn check_fit(endpoint: &Endpoint) -> Result<(), Invalid> {
    let for_servers =
        [("headers", endpoint.headers.is_some()), ("auth", endpoint.auth.is_some()), ("tls", endpoint.tls.is_some())];
    match for_servers.iter().find(|(_, is_set)| *is_set) {
        Some((field, _)) if endpoint.role_arn.is_some() => {
            Err(Invalid::new(*field, "cannot go with a `destination`").coded("invalid-with-aws"))
        }
        _ if endpoint.auth.is_some() && endpoint.header_names.iter().any(|name| name == "authorization") => {
            Err(Invalid::new("auth", "cannot be combined with a custom Authorization header")
                .coded("invalid-two-authorizations"))
        }
        _ => Ok(()),
    }
}
