//! Planning a tenant or an endpoint. The gateway previews each, as it previews a source.

use std::path::PathBuf;

use anyhow::Result;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::to_raw_value};
use ulak_core::{
    Invalid,
    declared::{forget_past_pause, reset_the_rest, take, take_required},
    echo::MASK,
    ids::{EndpointId, EndpointName, TenantName},
    input::Input,
};
use ulak_send::use_cases::{EndpointInput, TenantInput};
use ulak_store::ports::{Clock, SystemClock};

use super::{
    change::{Action, Change, Difference, Kind, differences, ignoring_empty, require_undeclared},
    event_type::json_field,
    file::text_of,
    values::Secrets,
};
use crate::cli::{
    api::{Api, unless},
    input::{self, RawFields},
};

#[derive(Deserialize)]
struct Preview {
    #[serde(alias = "tenant", alias = "endpoint")]
    after: Value,
    changed_secrets: Vec<String>,
    changed_choices: Vec<String>,
}

pub(super) async fn plan_tenant(api: &Api, secrets: Secrets, mut fields: Map<String, Value>) -> Result<Change> {
    let name: TenantName = take_required(&mut fields, "id")?;
    let body = with_defaults::<TenantInput>(RawFields::new(), fields);
    let path = format!("tenants/{name}");
    let preview = secrets.preview(api, &format!("{path}/preview")).json(&body).parse().await?;
    let old: Option<Value> = unless(StatusCode::NOT_FOUND, api.get(&path).parse().await)?;
    let id = id_of(old.as_ref()).unwrap_or_else(|| name.to_string());
    let (action, fields) = compare(old, preview, &body);
    let request = (Method::PUT, path, to_raw_value(&body)?);
    Ok(Change { action, kind: Kind::Tenant, name: name.to_string(), id, fields, request })
}

pub(super) async fn plan_endpoint(api: &Api, secrets: Secrets, mut fields: Map<String, Value>) -> Result<Change> {
    let tenant: TenantName = take_required(&mut fields, "tenant")?;
    let given_id = take::<EndpointId>(&mut fields, "id")?.as_ref().map(EndpointName::from);
    let uid: Option<EndpointName> = take(&mut fields, "uid")?;
    let name = given_id.clone().or(uid.clone());
    let name = name.ok_or_else(|| Invalid::new("uid", "is required, so that the next apply can find the endpoint"))?;
    fields.insert("uid".into(), json!(uid));

    let all = format!("tenants/{tenant}/endpoints");
    let own = format!("{all}/{name}");
    let old: Option<Value> = unless(StatusCode::NOT_FOUND, api.get(&own).parse().await)?;
    if given_id.is_some() && old.is_none() {
        return Err(
            Invalid::new("id", "names no endpoint of this gateway; to have one made, give `uid` instead").into()
        );
    }
    old.iter().try_for_each(|old| require_undeclared("uid", old))?;
    let body = endpoint_body(fields, old.as_ref())?;
    let preview = secrets.preview(api, &format!("tenants/{tenant}/endpoint-preview")).query(json!({"id": given_id}));
    let preview = preview.json(&body).parse().await?;

    let name = format!("{tenant}/{name}");
    let id = id_of(old.as_ref()).unwrap_or_else(|| name.clone());
    let (action, fields) = compare(old, preview, &body);
    let (method, path) = if action == Action::Update { (Method::PATCH, own) } else { (Method::POST, all) };
    Ok(Change { action, kind: Kind::Endpoint, name, id, fields, request: (method, path, to_raw_value(&body)?) })
}

fn id_of(record: Option<&Value>) -> Option<String> {
    record?["id"].as_str().map(Into::into)
}

fn endpoint_body(mut fields: Map<String, Value>, old: Option<&Value>) -> Result<RawFields, Invalid> {
    if !fields.contains_key("url") && !fields.contains_key("destination") {
        return Err(Invalid::new("url", "is required, unless `destination` is given"));
    }
    if let Some(path) = take::<PathBuf>(&mut fields, "transform_file")?
        && fields.insert("transform".into(), text_of("transform_file", &path)?.into()).is_some()
    {
        return Err(Invalid::new("transform_file", "cannot be given together with `transform`"));
    }
    // An operator's pull has the mask in place of a script.
    let keeps_script = fields.get("transform").is_some_and(|script| script == MASK);
    let filter = json_field(&mut fields, "filter")?.map(|filter| ("filter".into(), filter));
    let mut body = with_defaults::<EndpointInput>(filter.into_iter().collect(), fields);
    if keeps_script {
        if old.is_none_or(|old| old["transform"].is_null()) {
            return Err(Invalid::new("transform", "has no script to keep; give the script"));
        }
        body.remove("transform");
    }
    Ok(body)
}

fn with_defaults<T: Input>(written: RawFields, mut fields: Map<String, Value>) -> RawFields {
    forget_past_pause(&mut fields, SystemClock.now());
    reset_the_rest::<T>(&mut fields);
    input::with(written, fields)
}

fn compare(old: Option<Value>, preview: Preview, body: &RawFields) -> (Action, Vec<Difference>) {
    // Of a new one, only what the file says is worth showing.
    let shown = body.iter().filter(|&(name, value)| name != "secret" && (old.is_some() || value.get() != "null"));
    let names = shown.map(|(name, _)| name);
    let action = if old.is_some() { Action::Update } else { Action::Create };
    let mut fields = ignoring_empty(differences(old.as_ref().unwrap_or(&Value::Null), &preview.after, names));
    let secrets = preview.changed_secrets.into_iter().map(|field| (field, "(new)".into()));
    let choices = preview.changed_choices.into_iter().map(|field| {
        let chosen = body.get(&field).is_some_and(|value| value.get() != "null");
        let to = if chosen { preview.after[&field].clone() } else { "(inherited)".into() };
        (field, to)
    });
    for (field, to) in secrets.chain(choices) {
        if fields.iter().all(|difference| difference.field != field) {
            fields.push(Difference { field, from: Value::Null, to });
        }
    }
    (action, fields)
}
