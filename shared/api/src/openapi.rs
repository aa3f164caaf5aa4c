//! The OpenAPI document: what the routes say about themselves, plus what holds for all of them.

use serde_json::{Value, json};
use ulak_web::{extract::MAX_LIMIT, problem::Problem, problem_code::ProblemCode};
use utoipa::PartialSchema;

use crate::rest;

pub fn document() -> Value {
    let mut document = serde_json::to_value(rest::routes().into_openapi()).expect("an OpenAPI document is JSON");
    document["info"] = json!({
        "title": "Ulak",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "The management API of the Ulak webhook gateway. Errors are RFC 9457 problems.",
        "license": {"name": "MIT", "identifier": "MIT"},
    });
    document["security"] = json!([{"api_key": []}]);
    let components = &mut document["components"];
    components["securitySchemes"] = json!({"api_key": {"type": "http", "scheme": "bearer"}});
    components["schemas"]["Problem"] = json!(Problem::schema());
    components["schemas"]["ProblemCode"] = json!(ProblemCode::schema());
    components["responses"]["Problem"] = json!({
        "description": "What went wrong. Invalid input is 422 and names its field.",
        "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
    });
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            complete(method, path, operation);
        }
    }
    document
}

fn complete(method: &str, path: &str, operation: &mut Value) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = names.map(path_parameter).collect();
    parameters.extend(
        operation["parameters"].as_array().into_iter().flatten().filter(|given| given["in"] != "path").cloned(),
    );
    let reply = operation.pointer("/responses/200/content/application~1json/schema/$ref").and_then(Value::as_str);
    if reply.is_some_and(|schema| schema.contains("/List_") || schema.ends_with("/Feed")) {
        parameters.extend([
            json!({"name": "limit", "in": "query", "schema": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT}}),
            json!({"name": "cursor", "in": "query", "schema": {"type": "string"}}),
        ]);
    }
    if method == "post" {
        let description = "Makes the request safe to repeat. For a day, a request with the same key and path \
                           returns the first response and has no further effect.";
        let schema = json!({"type": "string", "maxLength": 256});
        parameters
            .push(json!({"name": "Idempotency-Key", "in": "header", "description": description, "schema": schema}));
    }
    operation["parameters"] = parameters.into();
    for class in ["4XX", "5XX"] {
        operation["responses"][class] = json!({"$ref": "#/components/responses/Problem"});
    }
}

fn path_parameter(name: &str) -> Value {
    let schema = match name {
        "version" | "number" => json!({"type": "integer", "minimum": 1, "maximum": u32::MAX}),
        "type" => json!({"type": "string", "pattern": "^[A-Za-z0-9_:-]+(\\.[A-Za-z0-9_:-]+)*$", "maxLength": 128}),
        "tenant" => json!({"type": "string", "pattern": "^([A-Za-z0-9_:-]{1,128}|~ulak)$"}),
        "id" => json!({"type": "string", "pattern": "^[A-Za-z0-9_.:-]{1,256}$"}),
        _ => json!({"type": "string", "pattern": "^[A-Za-z0-9_:-]{1,128}$"}),
    };
    json!({"name": name, "in": "path", "required": true, "schema": schema})
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    fn properties(schemas: &Value, schema: &Value) -> Vec<String> {
        if let Some((_, name)) = schema["$ref"].as_str().and_then(|pointer| pointer.rsplit_once('/')) {
            return properties(schemas, &schemas[name]);
        }
        let own = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone());
        let parts = schema["allOf"].as_array().into_iter().flatten();
        own.chain(parts.flat_map(|part| properties(schemas, part))).collect()
    }

    /// `ulak apply` finds what to change by comparing views, so it would miss a setting that no view has.
    #[test]
    fn every_setting_but_a_secret_is_shown() {
        let schemas = &super::document()["components"]["schemas"];
        for (input, view, secrets) in [
            ("EndpointInput", "Endpoint", &[][..]),
            ("TenantInput", "Tenant", &["secret"]),
            ("SourceInput", "Source", &["secret", "token"]),
            ("EventTypeInput", "EventTypeVersion", &[]),
        ] {
            let shown = properties(schemas, &schemas[view]);
            let mut not_shown = properties(schemas, &schemas[input]);
            assert!(!not_shown.is_empty(), "{input}");
            not_shown.retain(|name| !shown.contains(name));
            assert_eq!(not_shown, secrets, "{view}");
        }
    }

    #[test]
    fn the_committed_document_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");
        let current = format!("{:#}\n", super::document());
        if std::env::var_os("ULAK_UPDATE_DOCS").is_some() {
            std::fs::write(path, &current).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        assert!(committed == current, "docs/openapi.json is stale: run `ULAK_UPDATE_DOCS=1 cargo test --workspace`");
    }
}
