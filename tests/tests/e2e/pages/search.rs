//! Where is my event?

use serde_json::json;
use ulak_core::error_code::ErrorCode;
use ulak_tests::{Answer, MINUTE, World};

use super::{Visitor, assert_says, quoted, rows};

#[tokio::test(start_paused = true)]
async fn a_delivery_is_found_by_its_subject_any_id_its_type_or_its_time() {
    let world = World::new().await;
    let endpoint = world.endpoint("acme", json!({"url": "https://acme.example", "uid": "main"})).await["id"].take();
    let start = world.now();
    for (id, subject, kind) in [("first", "A-1042", "order.paid"), ("A-1042", "other", "order.sent")] {
        world
            .put_row(json!({"tenant": "acme", "id": id, "type": kind, "subject": subject, "sequence": 1, "data": "{}"}))
            .await;
    }
    world.advance(2 * MINUTE).await;
    for number in 0..120 {
        world.put_row(json!({"tenant": "acme", "id": format!("e{number}"), "type": "noise", "data": "{}"})).await;
    }
    world.advance(MINUTE).await;
    let portal = Visitor::of_portal(&world, "acme").await;
    let find = async |query: &str| rows(&portal.read(&format!("/portal/acme/deliveries?{query}")).await);

    let first = find("q=first").await;
    let id = first[0].rsplit('/').next().unwrap();
    for query in [&format!("q=+%22{id}%22%0A"), "type=order.paid", "q=A-1042&type=order.paid&status=delivered"] {
        assert_eq!(find(query).await, first, "{query}");
    }
    assert_eq!(find("q=A-1042").await.len(), 2);
    assert_eq!(find(&format!("until={}", &start.to_string()[..16])).await.len(), 2);
    assert_eq!(find("q=main&type=order.paid").await, first);
    assert_says(&portal.read("/portal/acme/deliveries?q=first&status=failed").await, &["Nothing matches"]);
    assert_says(&portal.read("/portal/acme/deliveries?since=soon").await, &["Enter a date and a time"]);

    let console = Visitor::of_console(&world).await;
    assert_eq!(rows(&console.read("/console/lookup?id=A-1042").await).len(), 2);
    for (text, place) in [(id, "deliveries"), (endpoint.as_str().unwrap(), "endpoints"), ("first", "events")] {
        let found = console.get(&format!("/console/lookup?id={text}")).await;
        assert_eq!(found.header("location"), format!("/console/tenants/acme/{place}/{text}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_search_that_stops_says_so_and_goes_on_when_asked() {
    let world = World::new().await;
    world.endpoint("acme", json!({"url": "https://acme.example"})).await;
    for number in 0..50 {
        world.publish("acme", &format!("e{number}")).await;
    }
    world.settle().await;
    world.copy_into_the_past("#delivery#", 1..30);
    let portal = Visitor::of_portal(&world, "acme").await;

    let stopped = portal.read("/portal/acme/deliveries?type=rare").await;

    assert!(stopped.contains("has not been searched yet") && !stopped.contains("Nothing matches"), "{stopped}");
    assert_says(&portal.read(&quoted(&stopped, r#"rel="next" href=""#)[0]).await, &["The list ends here"]);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_is_found_among_hundreds_by_part_of_its_name() {
    let world = World::new().await;
    world.put("/v1/tenants/t-first", json!({"name": "İzmir Kırtasiye"})).await.expect(200);
    world.advance(MINUTE).await;
    for number in 0..300 {
        world.put(&format!("/v1/tenants/t{number}"), json!({})).await.expect(200);
    }
    let console = Visitor::of_console(&world).await;
    for text in ["izmir", "KIRTAS", "-FIRST", "t-first"] {
        assert_eq!(
            rows(&console.read(&format!("/console/tenants?q={text}")).await),
            ["/console/tenants/t-first"],
            "{text}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_says_where_it_was_redirected_or_why_no_reply_came() {
    let world = World::new().await;
    world.endpoint("acme", json!({"url": "https://acme.example", "breaker": false})).await;
    let console = Visitor::of_console(&world).await;
    // The advice follows the code, whatever the words are.
    let unanswered = |code| Answer::no_reply(code, "could not connect: timed out");
    for (id, answer, words) in [
        (
            "moved",
            Answer::status(308).header("location", "https://www.acme.example/"),
            "to <code>https://www.acme.example/</code>",
        ),
        ("dns", unanswered(ErrorCode::Dns), "host name was not found"),
        ("issuer", unanswered(ErrorCode::CertificateUntrusted), "certificate is not trusted"),
        ("slow", Answer::hang(), "No response came in time"),
    ] {
        world.subscribers.script("https://", [answer]);
        world.publish("acme", id).await;
        world.settle().await;
        let story = console.read(&format!("/console/tenants/acme/events/{id}")).await;
        assert_says(&story, &[words]);
        assert_says(&console.read(&rows(&story)[0]).await, &[words]);
    }
}
