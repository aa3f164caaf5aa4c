//! The catalogue of event types.

pub(super) mod whole_types;

use serde::Serialize;
use serde_json::value::RawValue;
use ulak_core::{
    Invalid, Refusal, Resource,
    access::{Action, Actor},
    edit,
    ids::{EventType, TenantName},
    maker::Maker,
};
use ulak_store::{
    Env,
    outbound::{Catalogue, EventTypeVersion, TypeNotes},
    parts,
};

use super::Result;
use crate::{
    own_events,
    schema::{MAX_EXAMPLE_BYTES, MAX_SCHEMA_BYTES, compile, conform},
};

pub const MAX_DESCRIPTION_CHARS: usize = 2000;

ulak_core::input! {
    #[derive(Serialize)]
    pub struct EventTypeInput {
        /// The description that subscribers see in the portal.
        #[flag(Text("TEXT"))]
        pub description: Option<String>,
        /// Whether deliveries omit `data`. If one version is thin, all versions of the type are.
        #[flag(Bool)]
        pub thin: Option<bool>,
        /// Hides this version from the portal, feeds and wildcard subscriptions. An endpoint that subscribes to the
        /// type by name still gets it.
        #[flag(Bool)]
        pub hidden: Option<bool>,
        /// Marks this version as deprecated for subscribers. Ulak still delivers it.
        #[flag(Bool)]
        pub deprecated: Option<bool>,
        /// A JSON Schema of up to 256 KiB that `data` must match.
        #[flag(Json)]
        #[schema(value_type = Option<Value>)]
        pub schema: Option<Box<RawValue>>,
        /// The `data` of test events, up to 64 KiB.
        #[flag(Json)]
        #[schema(value_type = Option<Value>)]
        pub example: Option<Box<RawValue>>,
    }
}

impl EventTypeInput {
    /// The version as the catalogue would keep it. `ulak apply` calls this too, to find faults before it changes anything.
    pub fn checked(self) -> Result<Self, Invalid> {
        let description = self.description.map(edit::text("description", MAX_DESCRIPTION_CHARS)).transpose()?;
        let schema = bounded("schema", self.schema.clone(), MAX_SCHEMA_BYTES)?;
        let example = bounded("example", self.example.clone(), MAX_EXAMPLE_BYTES)?;
        if let Some((schema, example)) = schema.as_deref().map(compile).transpose()?.zip(example) {
            conform(&schema, "example", &example)?;
        }
        let [thin, hidden, deprecated] = [self.thin, self.hidden, self.deprecated].map(|flag| flag.or(Some(false)));
        Ok(Self { description, thin, hidden, deprecated, ..self })
    }
}

fn bounded(field: &str, json: Option<Box<RawValue>>, max_bytes: usize) -> Result<Option<String>, Invalid> {
    match json.as_deref().map(RawValue::get) {
        Some(json) if json.len() > max_bytes => {
            Err(Invalid::new(field, format!("is over the limit of {} KiB", max_bytes / 1024)))
        }
        json => Ok(json.map(str::to_owned)),
    }
}

/// Hiding or deprecating a type from Svix's API must not start to enforce a schema that has only described its data.
fn only_changes_flags(
    old: &EventTypeVersion,
    new: &EventTypeVersion,
    (hidden, deprecated): (Option<bool>, Option<bool>),
) -> bool {
    let changes_flag = hidden == Some(!old.notes.hidden) || deprecated == Some(!old.notes.deprecated);
    changes_flag && old.schema == new.schema
}

/// For a subscriber, a hidden version does not exist.
fn visible_to(actor: &Actor, mut versions: Vec<EventTypeVersion>) -> Vec<EventTypeVersion> {
    versions.retain(|entry| !(entry.notes.hidden && actor.is_subscriber()));
    versions
}

parts! {
    pub struct EventTypeService {
        env: Env,
        catalogue: Catalogue,
    }
}

impl EventTypeService {
    /// Every version of every type, by name and then version. All tenants have one catalogue, except `~ulak`.
    pub async fn list(&self, actor: &Actor, tenant: Option<&TenantName>) -> Result<Vec<EventTypeVersion>> {
        actor.authorize(Action::ReadEventTypes, None)?;
        Ok(visible_to(actor, self.all(tenant).await?))
    }

    pub(super) async fn all(&self, tenant: Option<&TenantName>) -> Result<Vec<EventTypeVersion>> {
        if tenant.is_some_and(TenantName::is_own) {
            Ok(own_events::catalogue())
        } else {
            Ok(self.catalogue.all().await?)
        }
    }

    /// Oldest first.
    pub async fn versions(
        &self,
        actor: &Actor,
        tenant: Option<&TenantName>,
        event_type: &EventType,
    ) -> Result<Vec<EventTypeVersion>> {
        actor.authorize(Action::ReadEventTypes, None)?;
        Ok(visible_to(actor, self.of_type(tenant, event_type).await?))
    }

    pub(super) async fn of_type(
        &self,
        tenant: Option<&TenantName>,
        event_type: &EventType,
    ) -> Result<Vec<EventTypeVersion>> {
        if tenant.is_some_and(TenantName::is_own) {
            return Ok(own_events::catalogue().into_iter().filter(|entry| entry.event_type == *event_type).collect());
        }
        Ok(self.catalogue.versions(event_type).await?)
    }

    pub async fn get(
        &self,
        actor: &Actor,
        tenant: Option<&TenantName>,
        event_type: &EventType,
        version: u32,
    ) -> Result<EventTypeVersion> {
        let versions = self.versions(actor, tenant, event_type).await?;
        Ok(versions.into_iter().find(|entry| entry.version == version).ok_or(Resource::EventType.not_found())?)
    }

    /// Registers a version, or replaces all that is said about it.
    pub async fn save(
        &self,
        actor: &Actor,
        event_type: EventType,
        version: u32,
        input: EventTypeInput,
    ) -> Result<EventTypeVersion> {
        actor.authorize(Action::ChangeEventType, None)?;
        let stated_flags = (input.hidden, input.deprecated);
        let input = input.checked()?;
        let created_at = self.env.now();
        let given = EventTypeVersion {
            event_type,
            version,
            description: input.description,
            schema: input.schema.map(|json| json.get().into()),
            example: input.example.map(|json| json.get().into()),
            thin: input.thin.unwrap_or_default(),
            created_at,
            notes: TypeNotes {
                hidden: input.hidden.unwrap_or_default(),
                deprecated: input.deprecated.unwrap_or_default(),
                ..TypeNotes::default()
            },
            made_by: actor.request.maker.clone(),
        };
        let save = || async {
            let old = self.catalogue.get(&given.event_type, version).await?;
            let mut new = given.clone();
            if let Some(old) = &old {
                // A template's resource replaces only the version that it made.
                if matches!(new.made_by, Some(Maker::Resource(_))) && old.made_by != new.made_by {
                    return Err(Refusal::TypeExists.into());
                }
                new.created_at = old.created_at;
                new.made_by.clone_from(&old.made_by);
                if only_changes_flags(old, &new, stated_flags) {
                    new.notes.advisory = old.notes.advisory;
                    new.notes.archived = old.notes.archived;
                }
            }
            Ok(self.catalogue.save(old.as_ref(), &new).await?.then_some(new))
        };
        self.env.until_written(save).await
    }

    pub async fn delete(&self, actor: &Actor, event_type: &EventType, version: u32) -> Result<()> {
        actor.authorize(Action::ChangeEventType, None)?;
        Ok(self.catalogue.delete(&self.get(actor, None, event_type, version).await?).await?)
    }
}
