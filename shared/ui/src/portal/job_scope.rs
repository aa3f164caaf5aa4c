//! What a job works on, as its page names it.

use ulak_core::{Timestamp, ids::Uid, selection::Selection};
use ulak_store::{
    Count,
    jobs::{Job, Plan},
};
use ulak_web::{app::Call, problem::Result};

use crate::pages::{Visit, is_a_limit};

#[derive(Default)]
pub(super) struct JobScope {
    /// The id of each fact's label, and its value.
    pub(super) facts: Vec<(&'static str, String)>,
    pub(super) times: Vec<(&'static str, Timestamp)>,
    pub(super) source_page: Option<String>,
    /// Whether what it hands on has yet to be delivered by a tenant's endpoints.
    pub(super) leads_to_a_tenant: bool,
    /// For a recheck, the kept requests that have not passed, if there are any.
    pub(super) still_refused: Option<Count>,
}

impl JobScope {
    pub(super) async fn of(visit: &Visit, call: &Call, job: &Job) -> Result<Self> {
        let plan = &job.plan;
        let mut scope = Self::default();
        if let Some(selection) = plan.selection() {
            scope.add_selection(visit, call, selection).await?;
        }
        if let Some(uid) = plan.source() {
            scope.add_source(call, uid, matches!(plan, Plan::Recheck { .. })).await?;
        }
        match plan {
            Plan::Replay(replay) => {
                scope.facts.extend(replay.filter.event_type.clone().map(|name| ("type", name)));
                scope.facts.extend(replay.filter.event_id.clone().map(|id| ("providers-id", id)));
                scope.facts.extend(replay.target().map(|target| ("field-route-target", target.into())));
                scope.add_times("from", replay.filter.span());
            }
            Plan::ReplayRows(rows) => {
                scope.facts.extend(rows.tenant.clone().map(|name| ("tenant", name)));
                scope.add_times("from", (rows.since, rows.until));
            }
            Plan::EraseTenant { name, .. } => scope.facts.push(("tenant", name.to_string())),
            Plan::EraseSource { name, .. } => scope.facts.push(("source", name.to_string())),
            _ => {}
        }
        // A job keeps only the hash of a subject or a tag, so the page cannot say which one it was.
        scope.facts.extend(job.is_for_a_subject.then(|| ("job-subject", visit.t("job-subject-hint").to_string())));
        Ok(scope)
    }

    fn add_times(&mut self, start_label: &'static str, (since, until): (Timestamp, Timestamp)) {
        self.times.extend([(start_label, since), ("until", until)].into_iter().filter(|(_, at)| is_a_limit(at)));
    }

    async fn add_selection(&mut self, visit: &Visit, Call(app, actor): &Call, selection: &Selection) -> Result<()> {
        let Some((name, uid)) = &selection.tenant else {
            self.facts.push(("tenant", visit.t("all").to_string()));
            self.add_events(selection);
            return Ok(());
        };
        if visit.tenant.is_none() {
            self.facts.push(("tenant", name.to_string()));
        }
        let tenant = app.tenants.find(actor, name).await?.filter(|tenant| tenant.uid == *uid);
        let address = match (&selection.endpoint, tenant) {
            (None, _) => visit.t("all").to_string(),
            (Some(id), None) => id.to_string(),
            (Some(id), Some(tenant)) => {
                let endpoint = app.endpoints.list(actor, &tenant).await?.into_iter().find(|it| it.id == *id);
                endpoint.map_or_else(|| visit.t("deleted-endpoint").to_string(), |endpoint| endpoint.url)
            }
        };
        self.facts.push(("endpoint", address));
        self.add_events(selection);
        Ok(())
    }

    fn add_events(&mut self, selection: &Selection) {
        let types = Vec::from_iter(selection.types.iter().map(|pattern| pattern.as_str()));
        self.facts.extend((!types.is_empty()).then(|| ("event-types", types.join(", "))));
        self.add_times("published-from", (selection.since, selection.until));
    }

    async fn add_source(&mut self, Call(app, actor): &Call, uid: &Uid, is_recheck: bool) -> Result<()> {
        let Some(source) = app.sources.list(actor).await?.into_iter().find(|source| source.uid == *uid) else {
            return Ok(());
        };
        self.facts.push(("source", source.name.to_string()));
        self.source_page = Some(format!("/console/sources/{}", source.name));
        self.leads_to_a_tenant = source.routes_to_a_tenant();
        if is_recheck {
            self.still_refused = Some(app.sources.still_refused(actor, &source).await?).filter(|count| count.found > 0);
        }
        Ok(())
    }
}
