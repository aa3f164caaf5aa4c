//! Forms that are sent twice, left open, or filled in wrongly.

use serde_json::{Value, json};
use ulak_tests::{MINUTE, World};

use super::{Visitor, assert_says, quoted, rows};

const NEW: &str = "/portal/acme/endpoints/new";

/// An endpoint with a hidden header, and the path of its settings.
async fn settings(world: &World) -> String {
    let endpoint = json!({"url": "https://acme.example/", "uid": "main", "headers": {"x-key": "hunter2"}});
    format!("/portal/acme/endpoints/{}/settings", world.endpoint("acme", endpoint).await["id"].as_str().unwrap())
}

async fn stored(world: &World) -> Value {
    world.get("/v1/tenants/acme/endpoints/main").await.expect(200)
}

#[tokio::test(start_paused = true)]
async fn a_double_click_acts_once_and_both_clicks_get_the_reply() {
    let world = World::new().await;
    let portal = Visitor::of_portal(&world, "acme").await;
    world.delay_calls(|_| 3);
    let twice = async |page: &str, action: &str, typed| {
        let page = portal.read(page).await;
        let (first, second) = tokio::join!(portal.submit(&page, action, typed), portal.submit(&page, action, typed));
        assert_eq!(
            (first.status, first.header("location"), first.text()),
            (second.status, second.header("location"), second.text())
        );
        second
    };

    let added = twice(NEW, NEW, &[("url", "https://acme.example")]).await;
    let endpoint = added.header("location").split('?').next().unwrap();
    twice(endpoint, &format!("{endpoint}/test"), &[]).await;
    assert_says(&twice("/portal/acme/feed", "/portal/acme/feed", &[]).await.text(), &["Copy it now"]);
    world.advance(MINUTE).await;

    for list in ["endpoints", "tokens"] {
        assert_eq!(world.list(&format!("/v1/tenants/acme/{list}")).await.len(), 1, "{list}");
    }
    assert_eq!(world.subscribers.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn every_form_that_changes_something_is_marked_to_act_once() {
    let world = World::new().await;
    settings(&world).await;
    world.subscribers.script("https://", [404]);
    world.publish("acme", "e1").await;
    world.provide(&world.source("shop").await, "e1", "{}").await.expect(200);
    world.settle().await;
    for (path, page) in Visitor::of_console(&world).await.crawl("/console").await {
        for form in page.text().split(r#"method="post""#).skip(1).map(|rest| rest.split("</form>").next().unwrap()) {
            let only_shows = [">Reveal", ">Download", ">Sign out", ">Open their", ">Try it"]
                .iter()
                .any(|label| form.contains(label));
            assert_ne!(only_shows, form.contains(r#"name="once""#), "{path}: {form}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_form_left_open_undoes_nothing_and_tells_of_a_clash() {
    let world = World::new().await;
    let path = settings(&world).await;
    let portal = Visitor::of_portal(&world, "acme").await;
    let old = portal.read(&path).await;
    let elsewhere = json!({"url": "https://acme.example/v2", "headers": {"x-new": "1"}, "timeout_seconds": 5});
    world.patch("/v1/tenants/acme/endpoints/main", elsewhere).await.expect(200);

    assert_eq!(portal.submit(&old, &path, &[("description", "Orders")]).await.status, 303);
    let saved = stored(&world).await;
    assert_eq!(
        json!([saved["description"], saved["url"], saved["headers"], saved["timeout_seconds"]]),
        json!(["Orders", "https://acme.example/v2", {"x-new": "********"}, 5])
    );

    let clash = portal.submit(&old, &path, &[("timeout_seconds", "7")]).await.text();
    assert_says(&clash, &["Someone changed this after you opened the form", r#"value="7""#, r#"value="Orders""#]);
    assert_eq!(stored(&world).await["timeout_seconds"], 5);
    portal.submit(&clash, &path, &[]).await;
    let saved = stored(&world).await;
    assert_eq!(json!([saved["timeout_seconds"], saved["description"]]), json!([7, "Orders"]));
}

#[tokio::test(start_paused = true)]
async fn stars_are_never_saved_as_a_value() {
    let world = World::new().await;
    let path = settings(&world).await;
    let portal = Visitor::of_portal(&world, "acme").await;
    for (typed, status) in [("X-Key: *******", 303), ("x-key: Bearer ********", 422), ("x-renamed: ********", 422)] {
        assert_eq!(
            portal.submit(&portal.read(&path).await, &path, &[("headers", typed)]).await.status,
            status,
            "{typed}"
        );
    }
    world.publish("acme", "e1").await;
    world.settle().await;
    assert_eq!(world.subscribers.requests()[0].header("x-key"), "hunter2");
}

#[tokio::test(start_paused = true)]
async fn all_faults_of_a_form_come_together_and_what_was_typed_stays() {
    let world = World::new().await;
    let portal = Visitor::of_portal(&world, "acme").await;
    let console = Visitor::of_console(&world).await;
    world.source("shop").await;
    let endpoint = [
        ("url", "my server"),
        ("email", "nobody"),
        ("headers", "no colon"),
        ("timeout_seconds", "99"),
        ("tls.ca", "junk"),
    ];
    let source = [("name", "not a name"), ("subject", "no-slash"), ("rate_limit", "ten"), ("allowed_ips", "here")];
    let routes = [("routes[0].target", "a queue")];
    for (visitor, path, wrong, right) in [
        (&portal, NEW, &endpoint[..], &[("auth.username", "ulak"), ("auth.password", "hunter2")][..]),
        (&console, "/console/new-source", &source, &[("provider", "github")]),
        (&console, "/console/sources/shop/settings", &source[1..], &[("keep_refused", "5")]),
        (&console, "/console/sources/shop/routes", &routes, &[("routes[0].event_types", "a.b")]),
        (&console, "/console/keys", &[("name", ""), ("tenants", "n/a"), ("days", "0")], &[]),
    ] {
        let refused = visitor.submit(&visitor.read(path).await, path, &[wrong, right].concat()).await;
        let page = refused.text();
        assert_eq!((refused.status, page.matches("aria-invalid").count()), (422, wrong.len()), "{page}");
        wrong.iter().chain(right).for_each(|(_, value)| assert_says(&page, &[value]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_console_adds_a_source_and_orders_its_routes() {
    let world = World::new().await;
    let topic = "arn:aws:sns:eu-west-1:123456789012:orders";
    let (console, path) = (Visitor::of_console(&world).await, "/console/sources/shop/routes");
    let send = async |path: &str, typed: &[(&str, &str)]| {
        let reply = console.submit(&console.read(path).await, path, typed).await;
        assert_eq!(reply.status, 303, "{}", reply.text());
    };
    let routes = async || world.get("/v1/sources/shop").await.expect(200)["routes"].take();
    send(
        "/console/new-source",
        &[("name", "shop"), ("provider", "standard"), ("secret", "whsec_bWlzdHlwZWQgc2VjcmV0IGhlcmUh")],
    )
    .await;
    send("/console/sources/shop/signing", &[("secret", &format!("{}\n", World::SOURCE_SECRET))]).await;
    let stale = console.read(path).await;

    send(path, &[("routes[0].event_types", "*")]).await;
    send(path, &[("routes[1].target", topic), ("routes[1].position", "1"), ("routes[1].continue", "true")]).await;

    assert_eq!(console.submit(&stale, path, &[("routes[0].target", "tenant:acme")]).await.status, 422);
    assert_eq!(console.submit(&stale, path, &[]).await.status, 303);
    assert_eq!(json!([routes().await[0]["topic_arn"], routes().await[1]["event_types"]]), json!([topic, ["*"]]));
    let url = world.get("/v1/sources/shop").await.expect(200)["url"].take();
    world.provide(url.as_str().unwrap(), "e1", "{}").await.expect(200);
    world.settle().await;
    assert_eq!((world.relayed().len(), world.app_messages().len()), (1, 1));
    send(path, &[("routes[0].remove", "true"), ("routes[1].remove", "true")]).await;
    assert_eq!(routes().await, json!([]));
}

#[tokio::test(start_paused = true)]
async fn the_console_erases_a_subject_and_discards_a_row() {
    let world = World::new().await;
    world
        .post("/v1/tenants/acme/events", json!({"id": "e1", "type": "a", "subject": "cus_42", "data": 1}))
        .await
        .expect(202);
    world.put_row(json!({"tenant": "acme", "id": "bad", "type": "a", "data": "{"})).await;
    world.settle().await;
    let console = Visitor::of_console(&world).await;

    let form = console.read("/console/erasure?subject=cus_42").await;
    assert_eq!(rows(&form), ["/console/tenants/acme/events/e1"]);
    let mistyped = console.get("/console/erasure?subject=cus_42&tenant=acne&confirm=true").await.text();
    assert_says(&mistyped, &["Nothing has this name"]);
    let form = console.read("/console/erasure?subject=cus_42&confirm=true").await;
    let job = console.submit(&form, "/console/erasure", &[]).await;
    let row = rows(&console.read("/console/set-aside").await).remove(0);
    let refused = console.submit(&console.read(&row).await, &format!("{row}/publish"), &[]).await.text();
    assert_says(&refused, &["It was not published"]);
    console.submit(&refused, &format!("{row}/delete"), &[]).await;
    world.advance(10 * MINUTE).await;

    assert_says(&console.read(job.header("location")).await, &["Erasure of a subject", "Done"]);
    assert!(world.items().iter().all(|item| !item.to_string().contains("cus_42")));
    assert_eq!(world.list("/v1/set-aside").await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_console_erases_only_the_subject_that_its_confirmation_names() {
    let world = World::new().await;
    for (id, subject) in [("e1", "c10"), ("e2", "c11"), ("e3", "c11")] {
        let event = json!({"id": id, "type": "a", "subject": subject, "data": format!("data of {subject}")});
        world.post("/v1/tenants/acme/events", event).await.expect(202);
    }
    world.put_row(json!({"tenant": "acme", "id": "bad", "type": "a", "subject": "c11", "data": "{"})).await;
    world.source("plain").await;
    world.settle().await;
    let console = Visitor::of_console(&world).await;

    // While a subject can be typed, no form erases one, and none hides another.
    let search = console.read("/console/erasure?subject=c10").await;
    assert!(!search.contains(r#"method="post" action="/console/erasure""#));
    assert_eq!(quoted(&search, r#"name="subject" value=""#), ["c10"]);

    let confirmation = console.read("/console/erasure?subject=c11&confirm=true").await;
    assert_says(&confirmation, &["Erase “c11”?", "2 events", "1 row set aside", "not searched", "plain"]);
    let inputs = confirmation.split("<main").nth(1).unwrap().split("<input").skip(1);
    assert!(inputs.into_iter().all(|input| input.starts_with(r#" type="hidden""#)));

    world.advance(MINUTE).await;
    let later = json!({"id": "e4", "type": "a", "subject": "c11", "data": "not confirmed"});
    world.post("/v1/tenants/acme/events", later).await.expect(202);
    assert_eq!(console.submit(&confirmation, "/console/erasure", &[]).await.status, 303);
    world.advance(10 * MINUTE).await;
    let left = ["data of c10", "data of c11", "not confirmed"].map(|text| world.places_with(text).len());
    assert_eq!(left, [1, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_makes_and_revokes_a_feed_token() {
    let world = World::new().await;
    let (portal, path) = (Visitor::of_portal(&world, "acme").await, "/portal/acme/feed");
    let page = portal.submit(&portal.read(path).await, path, &[]).await.text();
    let token = page.split(r#"id="secret">"#).nth(1).unwrap().split('<').next().unwrap();
    let poll = async || {
        let request = http::Request::get("/v1/tenants/acme/events").header("authorization", format!("Bearer {token}"));
        world.request(request.body("".into()).unwrap()).await.status
    };
    assert!(poll().await == 200 && !portal.read(path).await.contains(token));

    let revoke = quoted(&page, r#"danger" href=""#).remove(0);
    let question = portal.read(&revoke).await;
    assert_eq!(poll().await, 200);
    portal.submit(&question, &revoke, &[]).await;
    assert_eq!(poll().await, 401);
}
