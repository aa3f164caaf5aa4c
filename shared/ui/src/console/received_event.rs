//! One received event: what became of it and of its tenants' copies, and handing it on again.

use askama::Template;
use axum::{http::Method, response::Response};
use ulak_core::{
    delivery::DeliveryStatus,
    received::{CopyStatus, HandOff, Reason, Status, TargetState},
    route::Target,
};
use ulak_receive::use_cases::Contents;
use ulak_send::use_cases::ShownDelivery;
use ulak_store::inbound::{Received, TenantCopy};
use ulak_web::{app::Call, download, named::OfReceived, problem::Result};

use crate::pages::{Badge, Code, Tone, Visit, show};

fn explain(reason: &Reason) -> &'static str {
    match reason {
        Reason::Overtaken => "ended-overtaken",
        Reason::NoRoute => "ended-no-route",
        Reason::SourceDeleted => "ended-source-deleted",
        Reason::SignatureReused => "ended-reused",
        Reason::RetriesExhausted => "ended-exhausted",
        Reason::BodyErased => "ended-erased",
        Reason::QueueRefused => "ended-refused",
        Reason::BodyUnreadable => "ended-unreadable",
        Reason::FilterTooCostly => "ended-filter-too-costly",
    }
}

#[derive(Template)]
#[template(path = "console/received.html")]
struct EventPage<'a> {
    visit: &'a Visit,
    event: &'a Received,
    hand_offs: Vec<HandOff>,
    targets: Vec<TargetState>,
    contents: &'a Contents,
    /// `None` if it cannot be masked, and has not been revealed.
    body: Option<Code>,
    revealed: bool,
    copies: Vec<TenantCopy<ShownDelivery>>,
}

impl EventPage<'_> {
    fn worst_copy(&self) -> Option<CopyStatus> {
        self.copies.iter().map(|copy| copy.status).min()
    }

    fn is_under_way(&self) -> bool {
        self.event.status == Status::Pending || self.copies.iter().any(TenantCopy::is_under_way)
    }

    fn has_failed_deliveries(&self) -> bool {
        self.copies.iter().flat_map(|copy| &copy.deliveries).any(|delivery| delivery.status == DeliveryStatus::Failed)
    }

    /// Not green for a tenant, since the hand-off does not say whether its endpoints got the event.
    fn badge_in_story(&self, state: &TargetState) -> Badge {
        if state.status == Status::Processed && Target::tenant_at(&state.target).is_some() {
            return Badge::new(self.visit, (Tone::Quiet, "job-handed-on"));
        }
        Badge::received(self.visit, &state.status)
    }

    fn badge_of(&self, state: &TargetState) -> Badge {
        let tenant = Target::tenant_at(&state.target);
        let copy = self.copies.iter().find(|copy| Some(&copy.tenant) == tenant.as_ref());
        Badge::forwarded(self.visit, &state.status, &copy.map(|copy| copy.status))
    }
}

pub(super) async fn event(
    mut visit: Visit,
    Call(app, actor): Call,
    method: Method,
    OfReceived(source, event): OfReceived,
) -> Result<Response> {
    let revealed = method == Method::POST;
    let contents =
        app.received.contents(&actor, &source.masking_its_subject(), &event, visit.exposure(&method)).await?;
    let body = if revealed && !event.is_erased() {
        Some(Code::source(&String::from_utf8_lossy(&app.received.body(&actor, &event).await?)))
    } else {
        contents.body_preview.as_deref().map(Code::source)
    };
    let copies = app.forwards.copies(&actor, &event).await?;
    let is_changing = event.status == Status::Pending || copies.iter().any(|copy| copy.status == CopyStatus::Pending);
    let statuses = Vec::from_iter(copies.iter().map(|copy| copy.status));
    visit.live = (is_changing && !revealed).then(|| format!("{} {} {statuses:?}", event.replay, event.attempts));
    let hand_offs = event.hand_offs();
    let targets = event.targets();
    show(EventPage { visit: &visit, event: &event, hand_offs, targets, contents: &contents, body, revealed, copies })
}

/// With `now` it sends only what has not arrived. A replay waits for a tenant's copy that is still on its way.
pub(super) async fn replay(
    visit: Visit,
    Call(app, actor): Call,
    OfReceived(source, event): OfReceived,
) -> Result<Response> {
    let path = format!("/sources/{}/events/{}", source.name, event.id);
    let target = visit.form.filled("target");
    if visit.form.has("now", "true") {
        let is_hastened = app.received.hasten(&actor, &event).await?;
        let has_copies_to_send = app.forwards.send_now(&actor, &event).await?;
        return Ok(visit.done(&path, if is_hastened || has_copies_to_send { "done-replayed" } else { "done-ended" }));
    }
    let reaches_a_tenant = target.is_none_or(|target| Target::tenant_at(target).is_some());
    if reaches_a_tenant && app.forwards.is_under_way(&actor, &event).await? {
        return Ok(visit.done(&path, "done-not-twice"));
    }
    app.received.replay(&actor, &source, &event, target).await?;
    Ok(visit.done(&path, "done-replayed"))
}

pub(super) async fn download(Call(app, actor): Call, OfReceived(_, event): OfReceived) -> Result<Response> {
    Ok(download::download(&event.id, app.received.body(&actor, &event).await?))
}
