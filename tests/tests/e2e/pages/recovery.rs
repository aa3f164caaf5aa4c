//! How do I get it back?

use serde_json::json;
use ulak_tests::{DAY, HOUR, MINUTE, SECOND, World};

use super::{Visitor, assert_says, quoted, rows};

/// The ids that a server took, in order.
fn taken(world: &World, prefix: &str) -> Vec<String> {
    let good = world.subscribers.requests_to(prefix).into_iter().filter(|sent| sent.status == Some(200));
    let mut ids = Vec::from_iter(good.map(|sent| sent.header("webhook-id").to_owned()));
    ids.sort();
    ids
}

#[tokio::test(start_paused = true)]
async fn a_recovery_sends_what_it_counted_and_is_followed_to_the_end() {
    let world = World::new().await;
    world.subscribers.script("https://", [404]);
    world.endpoint("acme", json!({"url": "https://other.example"})).await;
    let id = world.endpoint("acme", json!({"url": "https://main.example"})).await["id"].take();
    world.publish("acme", "too-early").await;
    world.advance(HOUR).await;
    let since = world.now().to_string();
    world.publish("acme", "e1").await;
    let one_off = json!({"id": "e2", "type": "a", "data": 1, "webhook_url": "https://once.example"});
    world.post("/v1/tenants/acme/events", one_off).await.expect(202);
    world.post(&format!("/v1/tenants/acme/endpoints/{}/test", id.as_str().unwrap()), json!({})).await.expect(202);
    world.advance(MINUTE).await;
    world.subscribers.script("https://", [200]);
    let portal = Visitor::of_portal(&world, "acme").await;
    let recover = async |target: &str, count: &str| {
        let plan = portal.read(&format!("/portal/acme/recover?endpoint_id={target}&since={}", &since[..16])).await;
        assert_says(&plan, &[count, &format!(r#"value="{target}" selected"#)]);
        assert!(plan.contains(r#"/undeliverable" aria-current"#), "{plan}");
        let job = portal.submit(&plan, "/portal/acme/undeliverable", &[]).await.header("location").to_owned();
        assert_says(&portal.read(&job).await, &["data-live", "Running"]);
        world.advance(10 * SECOND).await;
        job
    };

    let job = recover(id.as_str().unwrap(), "2 deliveries will be sent").await;
    assert_eq!([taken(&world, "https://main"), taken(&world, "")], [["e1", "e2"]; 2]);
    let end = portal.read(&job).await;
    assert!(end.contains("All of them have arrived") && !end.contains("data-live"), "{end}");
    assert_eq!(Visitor::of_portal(&world, "rival").await.get(&job.replace("/acme", "/rival")).await.status, 404);

    world.subscribers.script("https://once", [404]);
    let end = portal.read(&recover("webhook_url", "1 delivery will be sent").await).await;
    assert!(end.contains("Failed again</dt><dd>1") && !end.contains("have arrived"), "{end}");
    world.subscribers.script("https://once", [200]);
    world.post("/v1/tenants/acme/recover", json!({"since": since})).await.expect(202);
    world.advance(MINUTE).await;
    assert_eq!([taken(&world, "https://once").len(), taken(&world, "").len()], [1, 5]);
    assert_eq!(Vec::from_iter(world.list("/v1/jobs").await.iter().map(|job| job["handled"].clone())), [3, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn it_is_fixed_sends_all_that_waits_at_once_and_nothing_twice() {
    let world = World::new().await;
    world.subscribers.script("https://", [404, 503]);
    let settings = json!({"url": "https://acme.example", "max_concurrency": 1, "retry": {"waits": [43_200]}});
    let path = format!("/portal/acme/endpoints/{}", world.endpoint("acme", settings).await["id"].as_str().unwrap());
    for number in 0..9 {
        world.publish("acme", &format!("e{number}")).await;
        world.advance(SECOND).await;
    }
    let portal = Visitor::of_portal(&world, "acme").await;
    let held = rows(&portal.read("/portal/acme/deliveries?q=e8").await).remove(0);
    let stale = portal.read(&held).await;
    assert_says(&stale, &["It is held back", ">Send now<"]);
    portal.submit(&stale, &format!("{held}/resend"), &[]).await;
    world.advance(SECOND).await;

    world.subscribers.script("https://", [200]);
    portal.submit(&portal.read(&path).await, &format!("{path}/resume"), &[]).await;
    world.advance(5 * SECOND).await;

    let all_but_the_failed = Vec::from_iter((1..9).map(|number| format!("e{number}")));
    assert_eq!(taken(&world, ""), all_but_the_failed);
    let late = portal.submit(&stale, &format!("{held}/resend"), &[("once", "another tab")]).await;
    assert_says(&portal.read(late.header("location")).await, &["it was not sent twice"]);
    world.advance(DAY).await;
    assert_eq!(taken(&world, ""), all_but_the_failed);
}

#[tokio::test(start_paused = true)]
async fn a_replay_follows_the_search_and_brings_a_pending_event_forward() {
    let world = World::new().await;
    let url = world.source("shop").await;
    world.patch("/v1/sources/shop", json!({"subject": "/order"})).await.expect(200);
    let console = Visitor::of_console(&world).await;
    // While earlier events are being listed by subject, a replay by subject would miss some.
    assert_says(&console.get("/console/sources/shop/replay?q=A").await.text(), &["a replay would miss some"]);
    assert_eq!(console.post("/console/sources/shop", &[("q", "A")]).await.status, 422);
    world.advance(HOUR).await;
    let provide = async |id, order| world.provide(&url, id, json!({"order": order}).to_string()).await.expect(200);
    provide("a1", "A").await;
    provide("b1", "B").await;
    world.settle().await;
    world.fail(&world.context.config.app_queue);
    provide("a2", "A").await;
    provide("b2", "B").await;
    world.advance(5 * MINUTE).await;
    world.mend();
    let handed_on = || {
        let mut ids =
            Vec::from_iter(world.app_messages().iter().map(|it| it.json["event_id"].as_str().unwrap().to_owned()));
        ids.sort();
        ids
    };

    let list = console.read("/console/sources/shop?q=A").await;
    let plan = console.read(&format!("/console/sources/shop/replay?{}", quoted(&list, "/replay?")[0])).await;
    assert_says(&plan, &["2 events will be handed on"]);
    console.submit(&plan, "/console/sources/shop", &[]).await;
    let pending = rows(&console.read("/console/sources/shop?q=b2").await).remove(0);
    console.submit(&console.read(&pending).await, &format!("{pending}/replay"), &[]).await;
    world.advance(5 * SECOND).await;

    assert_eq!(handed_on(), ["a1", "a1", "a2", "b1", "b2"]);
    world.advance(DAY).await;
    assert_eq!(handed_on().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_replay_and_a_recovery_leave_out_what_came_after_their_count() {
    let world = World::new().await;
    let url = world.source("shop").await;
    world.subscribers.script("https://", [404]);
    world.endpoint("acme", json!({"url": "https://acme.example"})).await;
    let add = async |id| {
        world.provide(&url, id, "{}").await.expect(200);
        world.publish("acme", id).await;
        world.advance(MINUTE).await;
    };
    add("counted").await;
    let console = Visitor::of_console(&world).await;
    let replay = console.read("/console/sources/shop/replay").await;
    let recovery = console.read("/console/recover?hours=1").await;
    add("later").await;
    world.subscribers.script("https://", [200]);

    let job = console.submit(&replay, "/console/sources/shop", &[]).await.header("location").to_owned();
    console.submit(&recovery, "/console/undeliverable", &[]).await;
    world.advance(MINUTE).await;

    assert_eq!((world.app_messages().len(), taken(&world, "")), (3, vec!["counted".into()]));
    assert_says(&console.read(&job).await, &["Handed on</dt><dd>1", "<dd>shop</dd>", "All of them have arrived"]);
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_backfills_and_cancels_what_was_counted() {
    let world = World::new().await;
    for id in ["e1", "e2", "e3"] {
        world.publish("acme", id).await;
    }
    world.advance(MINUTE).await;
    world.subscribers.script("https://", [503]);
    let settings = json!({"url": "https://acme.example", "retry": {"waits": [7200]}});
    let path = format!("/portal/acme/endpoints/{}", world.endpoint("acme", settings).await["id"].as_str().unwrap());
    let portal = Visitor::of_portal(&world, "acme").await;
    let confirm = async |plan: &str, action: &str| {
        let job = portal.submit(plan, &format!("{path}/{action}"), &[]).await.header("location").to_owned();
        world.advance(MINUTE).await;
        portal.read(&job).await
    };

    assert_says(&portal.read(&path).await, &["Send earlier events"]);
    assert_eq!(portal.get(&format!("{path}/backfill?since=&types=order*")).await.status, 422);
    let plan = portal.read(&format!("{path}/backfill?since=&types=order.*")).await;
    assert_says(&plan, &["3 events will be sent"]);
    assert_says(&confirm(&plan, "backfill").await, &["Still on their way</dt><dd>3", "Delivered</dt><dd>0"]);

    let one = rows(&portal.read("/portal/acme/deliveries?q=e1").await).remove(0);
    let done = portal.submit(&portal.read(&one).await, &format!("{one}/cancel"), &[]).await;
    assert_says(&portal.read(done.header("location")).await, &["will not be sent", "It was cancelled"]);
    let plan = portal.read(&format!("{path}/cancel?since=")).await;
    assert_says(&plan, &["2 deliveries will be cancelled"]);
    world.publish("acme", "later").await;
    assert_says(&confirm(&plan, "cancel").await, &["Cancelled</dt><dd>2"]);

    world.subscribers.script("https://", [200]);
    world.advance(DAY).await;
    assert_eq!(taken(&world, ""), ["later"]);
}

#[tokio::test(start_paused = true)]
async fn a_recoverys_progress_is_true_although_no_index_has_its_deliveries() {
    let world = World::new().await;
    world.subscribers.script("https://", [404]);
    world.endpoint("acme", json!({"url": "https://acme.example", "retry": {"waits": [7200]}, "breaker": false})).await;
    for id in ["e1", "e2", "e3"] {
        world.publish("acme", id).await;
    }
    world.advance(MINUTE).await;
    world.subscribers.script("https://", [200, 404, 503]);
    let portal = Visitor::of_portal(&world, "acme").await;
    let plan = portal.read("/portal/acme/recover").await;
    let job = portal.submit(&plan, "/portal/acme/undeliverable", &[]).await.header("location").to_owned();
    world.advance(10 * MINUTE).await;

    world.empty_the_indexes();
    let page = portal.read(&job).await;
    assert_eq!(taken(&world, "").len(), 1);
    assert_says(&page, &["Delivered</dt><dd>1", "Failed again</dt><dd>1", "Still on their way</dt><dd>1", "Running"]);
    assert!(!page.contains("have arrived"));
}

#[tokio::test(start_paused = true)]
async fn a_later_recovery_does_not_turn_an_earlier_one_green() {
    let world = World::new().await;
    world.subscribers.script("https://", [404]);
    world.endpoint("acme", json!({"url": "https://acme.example"})).await;
    world.publish("acme", "e1").await;
    world.advance(MINUTE).await;
    let portal = Visitor::of_portal(&world, "acme").await;
    let recover = async || {
        let job = portal.post("/portal/acme/undeliverable", &[]).await.header("location").to_owned();
        world.advance(10 * MINUTE).await;
        job
    };

    let first = recover().await;
    world.subscribers.script("https://", [200]);
    let second = recover().await;

    assert_says(&portal.read(&first).await, &["Delivered</dt><dd>0", "Failed again</dt><dd>1"]);
    assert_says(&portal.read(&second).await, &["All of them have arrived"]);
}

#[tokio::test(start_paused = true)]
async fn a_finished_jobs_page_says_that_it_was_limited_to_a_subject_or_tag() {
    let world = World::new().await;
    world.source("billing").await;
    world.patch("/v1/sources/billing", json!({"subject": "/who"})).await.expect(200);
    world.get("/v1/subjects?subject=cus_42").await.expect(200);
    world.advance(10 * MINUTE).await;
    let console = Visitor::of_console(&world).await;
    let since = world.now() - HOUR;

    for (path, request, is_limited) in [
        ("/v1/cancellations", json!({"since": since, "subject": "cus_42"}), true),
        ("/v1/cancellations", json!({"since": since, "tag": "cus_42"}), true),
        ("/v1/cancellations", json!({"since": since}), false),
        ("/v1/sources/billing/replay", json!({"since": since, "subject": "cus_42"}), true),
        ("/v1/sources/billing/replay", json!({"since": since}), false),
    ] {
        let job = world.post(path, request.clone()).await.expect(202);
        world.advance(10 * MINUTE).await;
        let page = console.read(&format!("/console/jobs/{}", job["id"].as_str().unwrap())).await;
        assert_says(&page, &["Done"]);
        assert_eq!(page.contains("one subject or tag"), is_limited, "{path} {request}");
        assert!(!page.contains("cus_42"));
    }
}
