//! `ulak listen`, `ulak export` and `ulak replay`.

use std::{fs, time::SystemTime};

use axum::{Router, routing::post};
use http::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;
use ulak_signatures::{Request, Secret, preset};

use super::{assert_has, beside, closed_port, command, json, run, start};
use crate::support::{Dev, Received, Server, eventually};

/// The developer's secret, which is not the source's.
const LOCAL_SECRET: &str = "whsec_dGhlIGRldmVsb3BlcidzIG93biBzZWNyZXQ=";

fn is_well_signed(provider: &str, request: &Received) -> bool {
    let request = Request::post(&request.headers, &request.body);
    preset(provider).unwrap().verify(&request, &[Secret::new(LOCAL_SECRET)], SystemTime::now()).is_ok()
}

#[tokio::test]
async fn listen_forwards_each_new_event_once_with_its_bytes_and_a_fresh_signature() {
    let dev = Dev::start(&[]).await;
    let server = Server::start().await;
    let path = dev.source("shop").await;
    dev.provide(&path, "earlier", "{}").send().await.unwrap().error_for_status().unwrap();
    let listen = |to| beside(&dev, &format!("listen shop --to {}/{to}", server.url));
    let signing = start(listen("signed").env("ULAK_SECRET", LOCAL_SECRET));
    let plain = start(&mut listen("500"));
    signing.until_it_says("Forwarding").await;
    plain.until_it_says("Forwarding").await;

    let bodies = Vec::from_iter((0..12).map(|n| format!("{{ \"z\": 1.{n}0,\r\n\"a\": \"\\u00e9é\" }}")));
    for (batch, bodies) in bodies.chunks(6).enumerate() {
        for (n, body) in bodies.iter().enumerate() {
            dev.provide(&path, &format!("e{batch}-{n}."), body).send().await.unwrap().error_for_status().unwrap();
        }
        for n in 0..bodies.len() {
            signing.until_it_says(&format!("200  e{batch}-{n}.")).await;
            plain.until_it_says(&format!("500  e{batch}-{n}.")).await;
        }
    }
    for (to, is_signed) in [("/signed", true), ("/500", false)] {
        let requests = server.requests(to);
        assert_eq!(requests.len(), bodies.len());
        assert!(bodies.iter().all(|body| requests.iter().any(|request| request.body == body)));
        assert!(requests.iter().all(|request| is_well_signed("standard", request) == is_signed));
        assert_eq!(requests[0].header("content-type"), "application/json");
    }
}

#[tokio::test]
async fn listen_waits_for_an_app_that_is_down() {
    let dev = Dev::start(&[]).await;
    let (port, url) = closed_port();
    dev.provide(&dev.source("shop").await, "e1", "{}").send().await.unwrap().error_for_status().unwrap();
    let listening = start(&mut beside(&dev, &format!("listen shop --since 1h --to {url}")));
    listening.until_it_says("cannot connect to your app").await;
    let app = axum::serve(port.listen(8).unwrap(), Router::new().route("/", post(async || ())));
    tokio::spawn(app.into_future());
    listening.until_it_says("200  e1").await;
}

#[tokio::test]
async fn exported_events_replay_byte_for_byte_from_safe_file_names() {
    let dev = Dev::start(&[]).await;
    let server = Server::start().await;
    let source =
        dev.call("POST", "/v1/sources", json!({"name": "code", "provider": "github", "secret": "hush"}), 201).await;
    let bodies: [&[u8]; 3] = ["\u{feff}{ \"a\":\r\n\"\u{9b}\u{202e}\" }".as_bytes(), b"\xff\x00\xfe", b""];
    for (n, body) in bodies.iter().enumerate() {
        let headers = [("x-github-delivery", format!("../{n}")), ("x-github-event", "../../etc/-x y".into())];
        let headers: HeaderMap =
            headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let signed =
            preset("github").unwrap().sign(&Request::post(&headers, body), &Secret::new("hush"), SystemTime::now());
        let request = dev.http.post(source["url"].as_str().unwrap()).headers(signed.unwrap().headers);
        request.body(body.to_vec()).send().await.unwrap().error_for_status().unwrap();
    }
    let mut files = Value::Null;
    eventually("all are exported", async || {
        files = json(&dev, "export code").await["files"].take();
        files.as_array().unwrap().len() == 3
    })
    .await;
    for file in files.as_array().unwrap() {
        let name = file.as_str().unwrap().strip_prefix("fixtures/").unwrap().strip_suffix(".json").unwrap();
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
    }

    let replay = |to| beside(&dev, &format!("replay fixtures --to {}/{to}", server.url));
    assert_has(&run(&mut replay("ok"), 2).await.err(), &["ULAK_SECRET"]);
    run(replay("ok").env("ULAK_SECRET", format!("{LOCAL_SECRET}\n")), 0).await;
    let requests = server.requests("/ok");
    assert_eq!(requests.len(), 3);
    assert!(bodies.iter().all(|body| requests.iter().any(|request| request.body == body)));
    assert!(requests.iter().all(|request| is_well_signed("github", request)));
    assert_has(&run(replay("401").arg("--as-recorded"), 1).await.err(), &["did not accept 3 of 3"]);
}

#[tokio::test]
async fn an_old_fixture_is_dated_afresh_and_a_bad_one_stops_the_run() {
    let server = Server::start().await;
    let folder = TempDir::new().unwrap();
    let fixture = json!({
        "version": 1, "provider": "Stripe", "body": "{\"id\": \"evt_1\"}\n",
        "headers": {"Stripe-Signature": "t=1,v1=00", "Content-Length": "3", "Host": "example.com"},
    });
    let mut replay = command(&format!("replay . --to {}/ok", server.url));
    replay.current_dir(&folder).env("ULAK_SECRET", LOCAL_SECRET);
    fs::write(folder.path().join("a.json"), format!("\u{feff}{fixture:#}").replace('\n', "\r\n")).unwrap();
    run(&mut replay, 0).await;
    let request = &server.requests("/ok")[0];
    assert!(request.body == fixture["body"].as_str().unwrap() && is_well_signed("stripe", request));

    for (text, reason) in [
        (&br#"{"version": 2, "new": true}"#[..], "has version 2"),
        (br#"{"id": "evt_1"}"#, "is not a fixture"),
        (br#"{"version": 1, "provider": "stripe"}"#, "either `body` or `body_base64`"),
        (br#"{"version": 1, "provider": "strip", "body": ""}"#, "no provider `strip`"),
        (b"\xff\xfe{\0}\0", "save it as UTF-8"),
    ] {
        fs::write(folder.path().join("b.json"), text).unwrap();
        assert_has(&run(&mut replay, 1).await.err(), &["b.json", reason]);
    }
    assert_eq!(server.requests("/ok").len(), 1);
}
