//! Who may do what. Every route and every use case asks here, whichever API or page it belongs to.

use std::sync::{Arc, atomic::AtomicBool};

use serde::{Deserialize, Serialize};

use crate::{
    Refusal, Timestamp,
    ids::{TenantName, Uid},
    maker::Maker,
    trace::TraceParent,
};

/// What a key may do. A `viewer` reads, an `operator` also sees payloads and resends, and an `admin` may do everything.
/// Only a `publisher` and an `admin` can publish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Publisher,
    Viewer,
    Operator,
    Admin,
}

/// Who is calling, once they have proved it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// What the activity trail calls them.
    pub name: String,
    /// What they proved it with: the id of a key or a token, `stack_key`, `iam` or `portal`.
    pub credential: String,
    pub rights: Rights,
}

/// An identity that is making a request. Every use case takes one.
#[derive(Clone, Debug)]
pub struct Actor {
    pub identity: Identity,
    pub request: Arc<RequestSummary>,
}

impl std::ops::Deref for Actor {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.identity
    }
}

/// What the activity trail says about a request. It has no query and no body, because those may hold private data.
#[derive(Debug)]
pub struct RequestSummary {
    /// The id of the request's entry. A request has one entry at most, however much it changes or reveals.
    pub id: String,
    pub at: Timestamp,
    pub method: String,
    pub target: String,
    /// As the request names it, which may be by an alias.
    pub tenant: Option<String>,
    pub address: Option<String>,
    /// The tool that sent it, which the records that it creates then name.
    pub maker: Option<Maker>,
    /// The trace that an event joins if it names none itself.
    pub traceparent: Option<TraceParent>,
    pub is_recorded: AtomicBool,
}

/// One life of a tenant. A later tenant of the same name has another uid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TenantLife {
    pub name: TenantName,
    pub uid: Uid,
}

/// How much of a payload a caller asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Nothing,
    /// Without what looks like credentials or personal data.
    Masked,
    Whole,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rights {
    /// Of those who run the stack. Without `tenants` they reach all of it.
    Team { role: Role, tenants: Option<Vec<TenantLife>> },
    /// Of someone who acts for one life of one tenant.
    Subscriber { tenant: Uid, read_only: bool },
}

/// Which subscribers may do a thing, within their own tenant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subscribers {
    Never,
    Reading,
    Managing,
}

macro_rules! actions {
    ($($(#[$doc:meta])* $action:ident: $role:ident, $subscribers:ident $(, $recorded_as:literal)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($(#[$doc])* $action,)*
        }

        impl Action {
            fn rule(self) -> (Role, Subscribers, &'static [&'static str]) {
                match self {
                    $(Self::$action => (Role::$role, Subscribers::$subscribers, &[$($recorded_as)?]),)*
                }
            }
        }
    };
}

// The least role, which subscribers, and the name in the activity trail of what is recorded there.
actions! {
    // Sending
    /// Turning a name into a tenant, which publishing needs too.
    FindTenant: Publisher, Reading;
    ReadTenant: Viewer, Never;
    ListTenants: Viewer, Never;
    /// Any edit of a tenant. By itself it allows only pausing and resuming.
    ChangeTenant: Operator, Never, "tenant.save";
    SaveTenant: Admin, Never, "tenant.save";
    /// Svix's API can give a tenant any free name, so this belongs to the whole stack.
    SaveApplication: Admin, Never, "tenant.save";
    EraseTenant: Admin, Never, "tenant.erase";
    ReadEndpoint: Viewer, Reading;
    /// Seeing what follows the origin in an endpoint's URL or a `webhook_url`. For Slack, that is the credential.
    SeeAddress: Operator, Reading;
    CreateEndpoint: Admin, Managing, "endpoint.create";
    /// Any edit of an endpoint. By itself it allows only pausing and resuming.
    ChangeEndpoint: Operator, Managing, "endpoint.change";
    ConfigureEndpoint: Admin, Managing, "endpoint.change";
    DeleteEndpoint: Admin, Managing, "endpoint.delete";
    SendTest: Operator, Managing, "endpoint.test";
    /// Changing an endpoint's origin while keeping its hidden settings.
    MoveCredentials: Admin, Never;
    /// Writing, reading or trying an endpoint's script.
    Script: Admin, Never;
    RevealSecret: Admin, Managing, "secret.reveal";
    /// Seeing an Ed25519 signing key. Its point is that a subscriber needs only the public one.
    RevealPrivateKey: Admin, Never;
    RotateSecret: Admin, Managing, "secret.rotate";
    Publish: Publisher, Never;
    /// Handing in a batch. Each event in it names its tenant, and needs `Publish` there.
    PublishBatch: Publisher, Never;
    ReadEvent: Viewer, Reading;
    ListScheduled: Viewer, Never;
    /// Polling is no reveal until it finds something.
    ReadFeed: Operator, Reading;
    /// Seeing an event's data, or a reply to it, with masks.
    PreviewEvent: Operator, Reading, "event.preview";
    RevealEvent: Operator, Reading, "event.reveal";
    EraseEvent: Admin, Never, "event.erase";
    ReadDelivery: Viewer, Reading;
    Resend: Operator, Managing, "delivery.resend";
    Recover: Operator, Managing, "delivery.recover";
    Backfill: Operator, Managing, "endpoint.backfill";
    /// Any cancellation. By itself it allows only those for one endpoint or one delivery.
    Cancel: Operator, Managing, "delivery.cancel";
    /// Cancelling events for all their endpoints, and taking them out of the feed.
    Withdraw: Operator, Never, "delivery.cancel";
    PauseSending: Operator, Never, "sending.switch";
    ReadEventTypes: Viewer, Reading;
    ChangeEventType: Admin, Never, "event_type.change";
    ReadRow: Viewer, Never;
    RevealRow: Operator, Never, "row.reveal";
    ReplayRow: Operator, Never, "row.replay";
    ReplayRows: Operator, Never, "row.replay";
    DiscardRow: Admin, Never, "row.discard";
    ListTokens: Viewer, Reading;
    ManageTokens: Admin, Managing, "token.change";
    LinkToPortal: Admin, Never, "portal.link";
    EndPortalLinks: Admin, Never, "portal.end_links";
    // Receiving
    ReadSource: Viewer, Never;
    ReadSourceUrl: Admin, Never;
    CreateSource: Admin, Never, "source.create";
    ChangeSource: Admin, Never, "source.change";
    CloseSource: Admin, Never, "source.close";
    DeleteSource: Admin, Never, "source.delete";
    RotateSourceSecret: Admin, Never, "source.rotate_secret";
    ReadReceived: Viewer, Never;
    /// Seeing a received body and its headers, with masks.
    PreviewReceived: Operator, Never, "received.preview";
    RevealReceived: Operator, Never, "received.reveal";
    ReplayReceived: Operator, Never, "received.replay";
    RecheckRefused: Operator, Never, "refusals.recheck";
    EraseReceived: Admin, Never, "received.erase";
    // The stack
    /// Opening a page that shows no record, or leaving.
    Browse: Viewer, Reading;
    /// Checking a change without making it.
    Preview: Admin, Never;
    /// Any preview of settings. By itself it allows only one that looks at no secret and runs no script.
    Compare: Operator, Never;
    ReadStatus: Viewer, Never;
    ReadUsage: Viewer, Never;
    Repair: Operator, Never, "audit.repair";
    LinkToConsole: Viewer, Never, "console.link";
    ListKeys: Admin, Never;
    CreateKey: Admin, Never, "key.create";
    DeleteKey: Admin, Never, "key.delete";
    ReadActivity: Viewer, Never;
    FindSubject: Viewer, Never;
    EraseSubject: Admin, Never, "subject.erase";
}

impl Action {
    /// Its name in the activity trail, if it changes or reveals something.
    pub fn recorded_as(self) -> Option<&'static str> {
        self.rule().2.first().copied()
    }
}

impl Identity {
    pub fn may(&self, action: Action) -> bool {
        let (least, subscribers, _) = action.rule();
        let publishes = matches!(action, Action::Publish | Action::PublishBatch);
        match self.rights {
            Rights::Team { role: Role::Viewer | Role::Operator, .. } if publishes => false,
            Rights::Team { role, .. } => role >= least,
            Rights::Subscriber { read_only: true, .. } => subscribers == Subscribers::Reading,
            Rights::Subscriber { .. } => subscribers != Subscribers::Never,
        }
    }

    pub fn is_subscriber(&self) -> bool {
        matches!(self.rights, Rights::Subscriber { .. })
    }

    pub fn is_limited_to_tenants(&self) -> bool {
        matches!(self.rights, Rights::Team { tenants: Some(_), .. })
    }

    /// `tenant` owns what is acted on. `None` stands for the whole stack, or for a tenant that does not exist yet.
    pub fn authorize(&self, action: Action, tenant: Option<&Uid>) -> Result<(), Refusal> {
        let reaches = match &self.rights {
            Rights::Subscriber { tenant: own, .. } => tenant == Some(own) || action == Action::ReadEventTypes,
            Rights::Team { tenants: Some(_), .. } if action == Action::SaveApplication => false,
            Rights::Team { .. } if action == Action::PublishBatch => true,
            Rights::Team { tenants: Some(own), .. } => own.iter().any(|life| Some(&life.uid) == tenant),
            Rights::Team { tenants: None, .. } => true,
        };
        if reaches && self.may(action) { Ok(()) } else { Err(Refusal::Forbidden) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn actor(rights: Rights) -> Identity {
        Identity { name: "a".into(), credential: "b".into(), rights }
    }

    #[test]
    fn a_subscriber_reaches_its_own_tenant_and_the_catalogue() {
        let own = Uid::generate(1);
        let other = Uid::generate(2);
        for (action, tenant, expected) in [
            (Action::Resend, Some(&own), [true, false]),
            (Action::ReadDelivery, Some(&own), [true, true]),
            (Action::Resend, Some(&other), [false, false]),
            (Action::Recover, None, [false, false]),
            (Action::Publish, Some(&own), [false, false]),
            (Action::ReadEventTypes, None, [true, true]),
            (Action::ChangeEventType, None, [false, false]),
        ] {
            let subscriber = |read_only| actor(Rights::Subscriber { tenant: own.clone(), read_only });
            assert_eq!(
                [false, true].map(|it| subscriber(it).authorize(action, tenant).is_ok()),
                expected,
                "{action:?}"
            );
        }
    }

    #[test]
    fn a_key_with_tenants_reaches_those_and_nothing_of_the_whole_stack() {
        let [own, other] = [1, 2].map(Uid::generate);
        let life = TenantLife { name: "own".parse().unwrap(), uid: own.clone() };
        let key = actor(Rights::Team { role: Role::Admin, tenants: Some(vec![life]) });
        assert_eq!(
            [Some(&own), Some(&other), None].map(|it| key.authorize(Action::Publish, it).is_ok()),
            [true, false, false]
        );
        assert!(key.authorize(Action::SaveApplication, Some(&own)).is_err());
    }
}
