//! Languages, frames, lagging indexes and mail: what a local browser does not meet.

use axum::body::Body;
use http::Request;
use serde_json::json;
use tower::ServiceExt;
use ulak_api::Caller;
use ulak_signatures::Secret;
use ulak_store::ports::Stage;
use ulak_tests::{DAY, HOUR, MINUTE, SECOND, World};

use super::{ORIGIN, Visitor, assert_says, link, rows};

#[tokio::test(start_paused = true)]
async fn every_page_is_in_the_language_of_the_link_or_else_of_the_browser() {
    let world = World::new().await;
    world.subscribers.script("https://", [404, 503]);
    world.endpoint("acme", json!({"url": "https://acme.example"})).await;
    world.publish("acme", "e1").await;
    world.publish("acme", "e2").await;
    world.put_row(json!({"tenant": "acme", "id": "bad", "type": "a", "data": "{"})).await;
    world.provide(&world.source("shop").await, "e1", "{}").await.expect(200);
    world.settle().await;

    // A text that is missing, or lacks an argument, panics in a test build.
    for (path, page) in
        (Visitor { language: "tr-TR,en;q=0.5", ..Visitor::of_console(&world).await }).crawl("/console").await
    {
        assert!(page.text().contains(r#"<html lang="tr">"#) && !page.text().contains("Sign out"), "{path}");
    }
    let made = world.post("/v1/tenants/acme/portal-link", json!({"locale": "TR_tr"})).await.expect(200);
    let portal = Visitor::following(&world, made["url"].as_str().unwrap().strip_prefix(ORIGIN).unwrap()).await;
    assert_says(&portal.read("/portal/acme").await, &["1 teslimat başarısız oldu"]);
    let refused = portal.post("/portal/acme/endpoints/new", &[("url", "ftp://x")]).await.text();
    assert_says(&refused, &["ile başlamalı"]);
    world.advance(2 * DAY).await;
    let ended = portal.get(made["url"].as_str().unwrap().strip_prefix(ORIGIN).unwrap()).await;
    assert!(ended.status == 401 && ended.text().contains(r#"<html lang="tr">"#));
    world.post("/v1/tenants/acme/portal-link", json!({"locale": "de"})).await.expect(422);
}

#[tokio::test(start_paused = true)]
async fn pages_follow_the_logos_secret_and_open_without_it() {
    let world = World::with(|config| config.logo_secret = "logo".into()).await;
    let secrets = &world.context.ports.secrets;
    let console = Visitor::of_console(&world).await;
    assert!(!console.read("/console").await.contains("<img"));

    secrets.create("logo", &"1".repeat(32), &Secret::new("data:image/png,first")).await.unwrap();
    world.advance(MINUTE).await;
    assert!(console.read("/console").await.contains(r#"<img src="data:image/png,first""#));

    secrets.put("logo", &"2".repeat(32), &Secret::new("data:image/png,second"), Stage::Current).await.unwrap();
    world.advance(MINUTE).await;
    assert!(console.read("/console").await.contains(r#"<img src="data:image/png,second""#));
}

#[tokio::test(start_paused = true)]
async fn only_the_portal_is_framed_and_only_by_the_sites_that_are_named() {
    let world = World::with(|config| config.frame_ancestors = vec!["https://app.example".parse().unwrap()]).await;
    let in_frame = async |path: &str, cookie: &str| {
        let request = Request::get(path).header("sec-fetch-dest", "iframe").header("cookie", cookie);
        world.request(request.body("".into()).unwrap()).await
    };

    let entered = in_frame(&link(&world, "/v1/tenants/acme/portal-link").await, "").await;

    let cookie = entered.header("set-cookie");
    let check = entered.header("location");
    let flags = Vec::from_iter(cookie.split("; "));
    assert!("HttpOnly; SameSite=None; Secure; Partitioned".split("; ").all(|flag| flags.contains(&flag)), "{cookie}");
    assert_eq!(in_frame(check, cookie).await.header("location"), "/portal/acme");
    assert_says(&in_frame(check, "").await.text(), &["Open it in a tab", r#"target="_blank""#]);
    for (path, ancestors, deny) in [("/portal/acme", "https://app.example", ""), ("/console", "'none'", "DENY")] {
        let page = in_frame(path, cookie).await;
        assert!(page.header("content-security-policy").ends_with(&format!("frame-ancestors {ancestors}")));
        assert_eq!(page.header("x-frame-options"), deny);
    }
}

#[tokio::test(start_paused = true)]
async fn no_address_among_the_pages_gives_json() {
    let world = World::new().await;
    let portal = Visitor::of_portal(&world, "acme").await;
    for path in
        ["/portal", "/portal/acme/nowhere", "/portal/acme/sign-out", "/portal/n%20a", "/portal/acme/deliveries/x"]
    {
        let page = portal.get(path).await;
        assert!(page.status >= 400 && page.header("content-type").starts_with("text/html"), "{path}: {}", page.text());
    }
    assert_eq!(portal.get("/portal/acme/").await.header("location"), "/portal/acme");
}

#[tokio::test(start_paused = true)]
async fn what_was_just_saved_shows_although_no_index_has_it_yet() {
    let world = World::new().await;
    let portal = Visitor::of_portal(&world, "acme").await;
    let console = Visitor::of_console(&world).await;
    let save = async |visitor: &Visitor<'_>, path: &str, fields| {
        let next = visitor.post(path, fields).await.header("location").to_owned();
        world.empty_the_indexes();
        visitor.read(&next).await
    };

    assert_says(&save(&portal, "/portal/acme/endpoints/new", &[("url", "https://acme.example")]).await, &["Active"]);
    let endpoint = rows(&portal.read("/portal/acme").await).remove(0);
    assert_says(&save(&portal, &format!("{endpoint}/test"), &[]).await, &["Pending"]);
    assert_says(&save(&portal, "/portal/acme/undeliverable", &[]).await, &["Recovery", "Running"]);
    assert_says(
        &save(&console, "/console/new-source", &[("name", "shop"), ("provider", "token")]).await,
        &["/in/shop/"],
    );
    assert_eq!(rows(&console.read("/console/sources").await), ["/console/sources/shop"]);
    assert_eq!(rows(&console.read("/console/tenants?q=acme").await), ["/console/tenants/acme"]);
}

#[tokio::test(start_paused = true)]
async fn the_address_that_a_subscriber_gave_gets_one_mail_whose_ids_the_search_finds() {
    let world = World::new().await;
    let portal = Visitor::of_portal(&world, "acme").await;
    let form = [("url", "https://acme.example/secret-path"), ("email", " ops@acme.example ")];
    portal.post("/portal/acme/endpoints/new", &form).await;
    world.subscribers.script("https://", [404]);
    world.publish("acme", "e1").await;
    world.publish("acme", "e2").await;
    world.advance(HOUR).await;

    let [mail] = &world.mail()[..] else { panic!("{:?}", world.mail()) };
    assert!(mail.to == "ops@acme.example" && !mail.text.contains("secret-path"), "{mail:?}");
    for (label, count) in [("Delivery: ", 1), ("Endpoint: ", 2)] {
        let id = mail.text.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        assert_eq!(rows(&portal.read(&format!("/portal/acme/undeliverable?q={id}")).await).len(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn an_erasure_reaches_an_event_that_no_index_has_yet() {
    let world = World::new().await;
    let console = Visitor::of_console(&world).await;
    let event = json!({"id": "e1", "type": "a", "subject": "cus_42", "data": "private"});
    world.post("/v1/tenants/acme/events", event).await.expect(202);
    world.settle().await;
    let indexed = world.items();
    world.empty_the_indexes();

    let question = console.read("/console/erasure?subject=cus_42&confirm=true").await;
    let job = console.submit(&question, "/console/erasure", &[]).await.header("location").to_owned();
    world.advance(10 * SECOND).await;
    assert_eq!(world.places_with("private").len(), 1);
    assert_says(&console.read(&job).await, &["badge waiting", "searches once more"]);

    world.let_the_indexes_catch_up(&indexed);
    world.advance(HOUR).await;
    assert_says(&console.read(&job).await, &["badge good"]);
    assert_eq!(world.places_with("private").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_iam_identity_signs_in_with_its_role_and_for_an_hour() {
    let world = World::new().await;
    let arn = "arn:aws:sts::123456789012:assumed-role/on-call/session";
    let caller = Caller { address: None, iam_arn: Some(arn.into()) };
    let request = Request::post("/iam/operator/v1/console-link").extension(caller).body("{}".into()).unwrap();
    let url = world.request(request).await.expect(200)["url"].take();
    let console = Visitor::following(&world, url.as_str().unwrap().strip_prefix(ORIGIN).unwrap()).await;

    assert_eq!(console.post("/console/sending", &[("paused", "true")]).await.status, 303);
    assert_eq!(console.get("/console/keys").await.status, 403);
    let [entry] = world.list("/v1/activity?action=sending.*").await.try_into().unwrap();
    assert_eq!(
        json!([entry["actor"], entry["target"], entry["status_code"]]),
        json!([arn, "/console/sending?paused=true", 303])
    );
    world.advance(HOUR).await;
    assert_eq!(console.get("/console").await.status, 401);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_is_deleted_at_one_instance_ends_at_another() {
    let world = World::new().await;
    let key = world.post("/v1/keys", json!({"name": "deploys", "role": "admin"})).await.expect(201);
    let other = world.another_api();
    let status_at_the_other = async || {
        let request =
            Request::get("/v1/tenants").header("authorization", format!("Bearer {}", key["key"].as_str().unwrap()));
        other.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap().status()
    };
    assert_eq!(status_at_the_other().await, 200);

    let console = Visitor::of_console(&world).await;
    let path = format!("/console/keys/{}/delete", key["id"].as_str().unwrap());
    let question = console.read(&path).await;
    assert_says(&question, &["Delete the key “deploys”?"]);
    assert_eq!(world.list("/v1/keys").await.len(), 1);
    console.submit(&question, &path, &[]).await;

    world.advance(2 * SECOND).await;
    assert_eq!(status_at_the_other().await, 401);
}
