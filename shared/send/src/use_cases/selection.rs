//! A selection as people give it.

use serde::Deserialize;
use ulak_core::{
    Invalid, Resource, Timestamp,
    ids::{Alias, BadId, EndpointName, TenantName, TypePattern},
    selection::Selection,
    subject::Subject,
    tenant::Tenant,
};
use ulak_store::{
    outbound::{Endpoints, Tenants},
    parts,
};
use utoipa::ToSchema;

use super::Result;

const MOST_TYPES: usize = 20;

/// A selection whose names have not been looked up yet.
#[derive(Clone, Default)]
pub struct Criteria {
    pub tenant: Option<String>,
    pub endpoint: Option<EndpointName>,
    pub types: Option<Vec<TypePattern>>,
    pub subject: Option<Subject>,
    pub tag: Option<Subject>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// Types as a query gives them, with commas between.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct TypeList(pub Vec<TypePattern>);

impl TryFrom<String> for TypeList {
    type Error = BadId;

    fn try_from(text: String) -> Result<Self, BadId> {
        text.split(',').map(|pattern| pattern.trim().parse()).collect::<Result<_, BadId>>().map(Self)
    }
}

/// Declares the body of an action on a selection, with the action's own switches.
macro_rules! action_input {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $switch:ident,)* }) => {
        #[derive(Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$about])*
        pub struct $name {
            /// Only this tenant's events.
            pub tenant: Option<String>,
            /// Only deliveries to this endpoint. Give its id, or its `uid` together with `tenant`.
            #[schema(value_type = Option<String>)]
            pub endpoint: Option<EndpointName>,
            /// Only these types, written as in an endpoint's `event_types`.
            pub types: Option<Vec<TypePattern>>,
            #[schema(value_type = Option<String>)]
            pub subject: Option<Subject>,
            #[schema(value_type = Option<String>)]
            pub tag: Option<Subject>,
            /// Only events published at this time or later.
            pub since: Timestamp,
            /// Only events published at this time or earlier. The default is now.
            pub until: Option<Timestamp>,
            $($(#[$doc])* #[serde(default)] pub $switch: bool,)*
        }

        impl $name {
            pub fn criteria(&self) -> Criteria {
                Criteria {
                    tenant: self.tenant.clone(),
                    endpoint: self.endpoint.clone(),
                    types: self.types.clone(),
                    subject: self.subject.clone(),
                    tag: self.tag.clone(),
                    since: Some(self.since),
                    until: self.until,
                }
            }
        }
    };
}

action_input! {
    #[schema(as = Cancellation)]
    CancellationInput {
        /// Only count what would be cancelled.
        dry_run,
    }
}

action_input! {
    #[schema(as = Backfill)]
    BackfillInput {
        /// Also sends the events that the endpoint has already received.
        again,
        /// Only count what would be sent.
        dry_run,
    }
}

parts! {
    pub(super) struct SelectionReader {
        tenants: Tenants,
        endpoints: Endpoints,
    }
}

impl SelectionReader {
    /// `owner` is the tenant that the request is about in any case. Whatever is blank or empty is refused, because to pass
    /// over it would widen the selection.
    pub(super) async fn read(&self, owner: Option<&Tenant>, criteria: &Criteria) -> Result<Selection> {
        let mut tenant = owner.map(|tenant| (tenant.id.clone(), tenant.uid.clone()));
        if let Some(name) = criteria.tenant.as_deref().map(str::trim) {
            if name.parse::<TenantName>().is_err() {
                name.parse::<Alias>().map_err(|why| Invalid::new("tenant", why).coded("invalid-name"))?;
            }
            let named = self.tenants.resolve(name).await?.map(|tenant| (tenant.id.clone(), tenant.uid.clone()));
            if tenant.is_some() && tenant != named {
                return Err(Invalid::new("tenant", "differs from the tenant in the path").into());
            }
            tenant = Some(named.ok_or(Resource::Tenant.not_found())?);
        }
        let endpoint = match (&criteria.endpoint, &tenant) {
            (None, _) => None,
            // The id of a deleted endpoint still leads to its deliveries.
            (Some(name), _) if name.id().is_some() => name.id(),
            (Some(name), Some((_, uid))) => {
                Some(self.endpoints.named(uid, name).await?.ok_or(Resource::Endpoint.not_found())?.id.clone())
            }
            (Some(_), None) => return Err(Invalid::new("endpoint", "must be an id, unless `tenant` is given").into()),
        };
        if criteria.types.as_ref().is_some_and(|types| !(1..=MOST_TYPES).contains(&types.len())) {
            return Err(Invalid::new("types", format!("must have from 1 to {MOST_TYPES} entries"))
                .coded("invalid-many")
                .with("most", MOST_TYPES)
                .into());
        }
        Ok(Selection {
            tenant,
            endpoint,
            types: criteria.types.clone().unwrap_or_default(),
            subject: criteria.subject.as_ref().map(Subject::hash),
            tag: criteria.tag.as_ref().map(Subject::hash),
            since: criteria.since.unwrap_or(Timestamp::EPOCH),
            until: criteria.until.unwrap_or(Timestamp::MAX),
        })
    }

    /// As [`read`](Self::read), but it refuses what would make an action do nothing by mistake.
    pub(super) async fn read_for_action(&self, owner: Option<&Tenant>, criteria: &Criteria) -> Result<Selection> {
        let selection = self.read(owner, criteria).await?;
        if selection.until < selection.since {
            return Err(Invalid::new("until", "must not be before `since`").into());
        }
        if let Some((tenant, id)) = selection.tenant_uid().zip(selection.endpoint.as_ref()) {
            self.endpoints.get(tenant, id).await?.ok_or(Resource::Endpoint.not_found())?;
        }
        Ok(selection)
    }
}
