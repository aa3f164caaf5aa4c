//! Finding the gateway, and what every command does with its answers.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::{
    Json, Router,
    extract::Query,
    routing::{get, post},
};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{against, assert_has, closed_port, command, run, serve};
use crate::support::Dev;

/// CloudFormation and Secrets Manager, with one stack named `ulak`.
async fn aws(dev: &Dev) -> String {
    let url = dev.address("api_url").to_owned();
    let key = dev.address("api_key").to_owned();
    serve(Router::new().fallback(async move |headers: HeaderMap, body: String| {
        assert_has(headers["authorization"].to_str().unwrap(), &["Credential=test/", "/eu-west-1/"]);
        if headers.contains_key("x-amz-target") {
            assert_eq!(body, r#"{"SecretId":"arn:key"}"#);
            return (StatusCode::OK, json!({"SecretString": key}).to_string());
        } else if !body.ends_with("StackName=ulak") {
            let error = "<Error><Code>ValidationError</Code><Message>Stack does not exist</Message></Error>";
            return (StatusCode::BAD_REQUEST, format!("<ErrorResponse>{error}</ErrorResponse>"));
        }
        let outputs = [("ApiKeySecretArn", "arn:key"), ("ApiUrl", &url)].map(|(key, value)| {
            format!("<member><OutputKey>{key}</OutputKey><OutputValue>{value}</OutputValue></member>")
        });
        let stacks = format!("<Stacks><member><Outputs>{}</Outputs></member></Stacks>", outputs.concat());
        let result = format!("<DescribeStacksResult>{stacks}</DescribeStacksResult>");
        (StatusCode::OK, format!("<DescribeStacksResponse>{result}</DescribeStacksResponse>"))
    }))
    .await
}

#[tokio::test]
async fn the_target_comes_from_a_folder_a_stack_or_the_environment() {
    let dev = Dev::start(&[]).await;
    let elsewhere = TempDir::new().unwrap();
    let (_port, nowhere) = closed_port();
    let aws = aws(&dev).await;
    let url = dev.address("api_url");
    let data = dev.data().display().to_string();
    let with_aws = |line: &str| {
        let mut command = against(&nowhere, line);
        command.env("HOME", elsewhere.path()).env("AWS_ENDPOINT_URL", &aws).env("AWS_REGION", "eu-west-1");
        command.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
        command
    };
    for line in [
        &format!("--data {data} status"),
        &format!("status --data {data}"),
        "--stack ulak status",
        "status --stack ulak",
    ] {
        assert_has(&run(&mut with_aws(line), 0).await.out(), &[url, "Health"]);
    }
    let pasted = format!(" {}\r\n", dev.address("api_key"));
    let status = run(against(&format!("{url}/"), "--json status").env("ULAK_API_KEY", pasted), 0).await;
    assert_eq!(status.json()["overdue"], 0);

    assert_has(&run(&mut with_aws("status --stack typo"), 1).await.err(), &["Stack does not exist", "--region"]);
    assert_has(&run(&mut with_aws("status"), 1).await.err(), &["no answer from", "hint: check ULAK_URL"]);
    assert_has(&run(&mut against(url, "status"), 1).await.err(), &["API key is wrong", "ULAK_API_KEY"]);
    assert_has(&run(command("status").current_dir(&elsewhere), 1).await.err(), &["hint: start `ulak dev`"]);
    run(&mut with_aws(&format!("--data {data} status --stack ulak")), 2).await;
    run(command("status").env("ULAK_URL", url), 2).await;
}

#[tokio::test]
async fn a_busy_gateway_is_asked_again_unless_that_could_act_twice() {
    let ids = Arc::new(std::sync::Mutex::new(Vec::new()));
    let published = ids.clone();
    let created = Arc::new(AtomicUsize::new(0));
    let publish = async move |Json(event): Json<Value>| {
        let mut ids = published.lock().unwrap();
        ids.push(event["id"].clone());
        (StatusCode::from_u16([429, 503, 202][ids.len() - 1]).unwrap(), Json(json!({"id": event["id"]})))
    };
    let counter = created.clone();
    let create = async move || (StatusCode::SERVICE_UNAVAILABLE, counter.fetch_add(1, Relaxed).to_string());
    let routes = Router::new().route("/v1/tenants/a/events", post(publish));
    let url = serve(routes.route("/v1/tenants/a/endpoints", post(create))).await;

    let id = run(&mut against(&url, "send a order.paid {}"), 0).await.out();
    assert_eq!(*ids.lock().unwrap(), [id.trim(); 3]);
    let refused = run(&mut against(&url, &format!("endpoints create a {url}")), 1).await;
    assert_has(&refused.err(), &["503", "may have taken effect"]);
    assert_eq!(created.load(Relaxed), 1);
}

#[tokio::test]
async fn an_audit_adds_its_parts_up_and_fails_if_any_is_overdue() {
    fn part(place: HashMap<String, String>) -> Json<Value> {
        assert_eq!(place["since"], "2026-01-31T09:30:00.000Z");
        let (overdue, next) = if place.contains_key("cursor") { (0, None) } else { (1, Some("more")) };
        let account = json!({"finished": 5, "waiting": 2, "overdue": overdue});
        let items =
            vec![json!({"id": "in_late", "owner": "billing", "due_at": "2026-01-31T09:31:00.000Z"}); 2 * overdue];
        Json(
            json!({"received": account, "deliveries": account, "outbox_rows": 3, "overdue_items": items, "next_cursor": next}),
        )
    }
    let reading = serve(Router::new().route("/v1/audit", get(async |Query(place)| part(place)))).await;
    let repairing = serve(Router::new().route("/v1/audit/repair", post(async |Json(place)| part(place)))).await;
    let line = "audit --since 2026-01-31T12:30:00+03:00";

    for (url, flags) in [(&reading, "--json"), (&repairing, "--json --repair")] {
        let report = run(&mut against(url, &format!("{line} {flags}")), 1).await.json();
        assert_eq!((&report["overdue"], &report["outbox_rows"]), (&json!(2), &json!(6)));
        assert_eq!(report["deliveries"], json!({"finished": 10, "waiting": 4, "overdue": 1}));
    }
    let table = run(&mut against(&reading, line), 1).await;
    assert_has(&(table.out() + &table.err()), &["in_late", "2 overdue", "--repair"]);
    run(&mut against(&reading, "audit --since 2026-01-31T09:30:00"), 2).await;
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    for line in ["completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(line).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{line}");
    }
    assert_has(&run(&mut command("completions zsh"), 0).await.out(), &["#compdef ulak", "set-aside"]);
}
