//! What each kind of job is to do. Plans are stored, so a variant's name and its fields keep their spelling.

use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    delivery::{Delivery, DeliveryStatus},
    ids::{Channel, EndpointId, EventId, InboundId, JobId, RowId, SourceName, TenantName, Uid},
    own_event::About,
    received::{EventFilter, Received, TargetState},
    secrets::Sealed,
    selection::{Cancellation, Selection},
    subject::Reach,
    usage::Day,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Plan {
    /// Gives each tenant its copy of a broadcast.
    Broadcast { event: EventId },
    /// Gives a broadcast to one tenant for which `Broadcast` failed, so that the other tenants need not wait.
    BroadcastTo { event: EventId, name: TenantName, uid: Uid },
    /// Dispatches a scheduled event. It is due at the event's `deliver_at`.
    DispatchScheduled { owner: Uid, event: EventId },
    /// Erases what work in flight has stored since an event's data was erased. `uid` is `None` if there is no tenant.
    EraseRemains { tenant: String, uid: Option<Uid>, event: EventId },
    /// Deletes the events of an erased tenant whose rows were dropped in mid-dispatch.
    EraseUndispatched { name: TenantName, uid: Uid, events: Vec<EventId> },
    /// Erases the data of each tenant's copy of a broadcast.
    EraseBroadcast { event: EventId },
    /// Deletes a deleted tenant's events, deliveries and rows set aside.
    EraseTenant { name: TenantName, uid: Uid },
    /// Cancels what was waiting for an endpoint that has been deleted.
    Cancel { tenant: Uid, endpoint: EndpointId },
    /// Cancels a selection's deliveries, and withdraws its events unless it is for one endpoint.
    Cancellation(Cancellation),
    /// Ends the standing cancellation that the job `of` carries out.
    EndCancellation { of: JobId },
    /// Sends an endpoint the stored events that it has not had.
    Backfill(Backfill),
    /// Puts rows that were set aside back into the outbox.
    ReplayRows(ReplayRows),
    /// Wakes every target with deliveries held back, once sending is no longer paused.
    Resume,
    /// Tells the team, and then the subscriber if the notice has an address.
    Notify(Notice),
    /// Verifies a source's kept refused requests again. `not_kept` is how many had been refused and not kept when it
    /// began, or `None` in a job of release 0.2.
    Recheck { name: SourceName, uid: Uid, not_kept: Option<u64> },
    /// Announces when a source falls silent. It ends once the source's `watched_since` is no longer `since`.
    WatchSilence { name: SourceName, uid: Uid, since: Timestamp },
    /// Raises `endpoint.failing` if the endpoint's failures have lasted for its `alert_after_seconds`.
    WatchFailing { tenant: Uid, endpoint: EndpointId },
    /// Counts the usage of a day that has ended, and writes its history.
    CountDay { day: Day },
    /// Erases these tenants' copies of a received event, from its first hand-off to the one numbered `replay`.
    EraseForwarded { event: InboundId, tenants: Vec<TenantName>, replay: u32 },
    /// Deletes a deleted source's events, bodies and kept requests.
    EraseSource { name: SourceName, uid: Uid },
    /// Deletes the objects that were written to a folder of the bucket in one hour, unless an event needs them.
    ExpireHour { folder: Folder, hour: Timestamp },
    /// Looks again at objects that their events still needed when an earlier job came by.
    ExpireBlobs { keys: Vec<String> },
    /// Deletes one object unless an event needs it. Releases 0.1 and 0.2 started this for every object.
    ExpireBlob { key: String },
    /// Erases what is about one subject, which is `None` once the job has ended.
    EraseSubject { subject: Option<Sealed>, reach: Reach },
    /// Erases the replies that work in flight has stored since an event was erased with its subject.
    EraseReplies { tenant: Uid, event: EventId },
    /// Erases the parts of a row set aside whose writes timed out, and landed after the row was erased.
    EraseRowParts { row: RowId },
    /// Lists by subject what release 0.1 sent or set aside.
    ListSentSubjects,
    /// Lists a source's events by subject. `edition` tells which of the source's subject pointers it is for.
    ListReceivedSubjects { name: SourceName, uid: Uid, edition: u32 },
    #[serde(untagged)]
    Recover(Recover),
    #[serde(untagged)]
    Replay(Replay),
}

impl Plan {
    /// Its name in the API and in notices. The pages find its translation by this name.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Recover(_) => "recovery",
            Self::Broadcast { .. } | Self::BroadcastTo { .. } => "broadcast",
            Self::DispatchScheduled { .. } => "dispatch of a scheduled event",
            Self::EraseRemains { .. }
            | Self::EraseRowParts { .. }
            | Self::EraseBroadcast { .. }
            | Self::EraseForwarded { .. } => "erasure of an event",
            Self::EraseTenant { .. } | Self::EraseUndispatched { .. } => "erasure of a tenant",
            Self::EraseSource { .. } => "erasure of a source",
            Self::EraseSubject { .. } | Self::EraseReplies { .. } => "erasure of a subject",
            Self::ListSentSubjects | Self::ListReceivedSubjects { .. } => "indexing by subject",
            Self::Cancel { .. } => "deletion of an endpoint",
            Self::Cancellation(_) | Self::EndCancellation { .. } => "cancellation",
            Self::Backfill(_) => "backfill",
            Self::ReplayRows(_) => "replay of rows",
            Self::Resume => "resumption of sending",
            Self::Notify(_) => "notice",
            Self::Replay(_) => "replay",
            Self::Recheck { .. } => "recheck",
            Self::WatchSilence { .. } => "watch for silence",
            Self::WatchFailing { .. } => "watch of a failing endpoint",
            Self::CountDay { .. } => "count of a day's usage",
            Self::ExpireHour { .. } | Self::ExpireBlobs { .. } | Self::ExpireBlob { .. } => "expiry of a body",
        }
    }

    /// For a recheck, how many refused requests it cannot bring back.
    pub fn not_kept(&self) -> Option<u64> {
        if let Self::Recheck { not_kept, .. } = self { *not_kept } else { None }
    }

    /// Whether a person asked for it, and may want to follow it.
    pub fn is_listed(&self) -> bool {
        let erases = matches!(self, Self::EraseSubject { .. } | Self::EraseTenant { .. } | Self::EraseSource { .. });
        erases || self.has_outcomes() || matches!(self, Self::Recheck { .. })
    }

    /// Whether its steps note the records that they take.
    pub fn has_outcomes(&self) -> bool {
        let sends = matches!(self, Self::Recover(_) | Self::Replay(_) | Self::Backfill(_) | Self::ReplayRows(_));
        sends || matches!(self, Self::Cancellation(_))
    }

    /// The tenant whose deliveries it sends or cancels, if it keeps to one.
    pub fn tenant(&self) -> Option<&Uid> {
        match self {
            Self::Recover(recover) => recover.tenant(),
            Self::Backfill(Backfill { selection, .. }) | Self::Cancellation(Cancellation { selection, .. }) => {
                selection.tenant_uid()
            }
            _ => None,
        }
    }

    /// The source whose events or refused requests it hands on.
    pub fn source(&self) -> Option<&Uid> {
        match self {
            Self::Replay(Replay { source: uid, .. }) | Self::Recheck { uid, .. } => Some(uid),
            _ => None,
        }
    }

    pub fn selection(&self) -> Option<&Selection> {
        match self {
            Self::Recover(recover) => recover.selection.as_ref(),
            Self::Backfill(Backfill { selection, .. }) | Self::Cancellation(Cancellation { selection, .. }) => {
                Some(selection)
            }
            _ => None,
        }
    }

    /// Whether it takes only the events of one subject or tag.
    pub(super) fn selects_a_subject(&self) -> bool {
        match self {
            Self::Replay(replay) => replay.filter.subject.is_some(),
            _ => self.selection().is_some_and(Selection::names_a_subject_or_tag),
        }
    }

    /// Erasures do not look at finished jobs, so a job forgets what is private as it ends.
    pub(super) fn forget_private_data(&mut self) {
        match self {
            Self::EraseSubject { subject, .. } => *subject = None,
            Self::Backfill(Backfill { selection, .. }) | Self::Cancellation(Cancellation { selection, .. }) => {
                selection.forget_private_data();
            }
            Self::Replay(replay) => replay.filter.subject = None,
            Self::Notify(notice) => {
                notice.text.clear();
                notice.email = None;
                notice.about = None;
            }
            _ => {}
        }
    }
}

/// A part of the bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Folder {
    Bodies,
    /// Kept refused requests.
    Refused,
}

/// Sends again the deliveries that failed from `since` to `until`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recover {
    #[serde(flatten)]
    pub scope: RecoverScope,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    /// Also brings forward what is waiting for a later attempt.
    #[serde(default)]
    pub retrying: bool,
    /// Only the deliveries of these events. `None` in a job of release 0.2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
}

impl Recover {
    /// The tenant that it keeps to. `None` if it is for all tenants.
    pub fn tenant(&self) -> Option<&Uid> {
        match &self.scope {
            RecoverScope::Endpoint { endpoint } => endpoint.as_ref().map(|(tenant, _)| tenant),
            RecoverScope::Tenant { tenant, .. } => Some(tenant),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum RecoverScope {
    /// One endpoint, or with `None` all tenants.
    #[serde(rename = "recover")]
    Endpoint { endpoint: Option<(Uid, EndpointId)> },
    /// One tenant's active endpoints and its `webhook_url` deliveries, or only the latter.
    #[serde(rename = "recover_tenant")]
    Tenant { tenant: Uid, urls_only: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backfill {
    /// It names a tenant and an endpoint.
    pub selection: Selection,
    /// Also sends what the endpoint has had.
    pub again: bool,
    /// Only the events on this channel.
    pub channel: Option<Channel>,
    /// Only the events whose delivery to the endpoint has this status.
    pub only: Option<DeliveryStatus>,
    /// The number of the latest cancellation when it was asked for. A later one stops it.
    pub last_cancellation: u64,
}

impl Backfill {
    pub fn has_channel_of(&self, channels: &[Channel]) -> bool {
        self.channel.as_ref().is_none_or(|channel| channels.contains(channel))
    }

    pub fn sends_again(&self, delivery: &Delivery, began_at: Timestamp) -> bool {
        delivery.is_missing(self.again, began_at) && self.only.is_none_or(|status| status == delivery.status)
    }
}

/// The rows that were set aside from `since` to `until`: one tenant's, or all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplayRows {
    pub tenant: Option<String>,
    pub since: Timestamp,
    pub until: Timestamp,
}

/// Hands a range of a source's events on again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    #[serde(flatten)]
    pub mode: ReplayMode,
    pub source: Uid,
    pub filter: EventFilter,
}

impl Replay {
    pub fn target(&self) -> Option<&str> {
        if let ReplayMode::OneTarget { target } = &self.mode { Some(target) } else { None }
    }

    /// Whether it hands on an event that its filter admits.
    pub fn takes<P>(&self, event: &Received<P>) -> bool {
        // An event may have the wanted status only because of another target.
        let has_other_status = |state: &TargetState| {
            Some(&*state.target) == self.target() && self.filter.status.is_some_and(|it| it != state.status)
        };
        self.filter.replays(event) && !event.targets().iter().any(has_other_status)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum ReplayMode {
    #[serde(rename = "replay")]
    AllTargets,
    #[serde(rename = "replay_to")]
    OneTarget { target: String },
    /// To all targets, but an event that is still pending is only brought forward, so that it does not go twice.
    #[serde(rename = "replay_once")]
    Once,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub subject: String,
    pub text: String,
    /// The subscriber's address. The team's topic gets every notice.
    pub email: Option<String>,
    /// `None` in a notice of release 0.1.
    pub about: Option<About>,
}

impl Notice {
    /// The subject as SNS takes it: printable ASCII, and under 100 characters.
    pub fn short_subject(&self) -> String {
        let plain = self.subject.chars().map(|c| if c.is_ascii_graphic() { c } else { ' ' }).collect::<String>();
        match plain.trim() {
            plain if plain.len() < 100 => plain.into(),
            plain => format!("{}...{}", &plain[..48], &plain[plain.len() - 48..]),
        }
    }
}
