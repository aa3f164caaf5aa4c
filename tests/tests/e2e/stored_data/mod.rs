//! What any release has stored or queued, this one must open whole and carry on with.
//!
//! `tests/fixtures` has one file for each release. The first test run of a new version writes its own. A file must
//! never change once its release is out.

mod control;
mod jobs;
mod scene;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ulak_core::{Timestamp, endpoint::Endpoint};
use ulak_signatures::{Request, Secret, Signing};
use ulak_store::{
    counts::{Counts, Direction},
    inbound::{KeptRequests, Sources},
    outbound::{Endpoints, Limiters, SentEvent, SentEvents, Tenants},
};
use ulak_tests::{DAY, MINUTE, Snapshot, World};

use self::scene::{OPTIONS, SHOP};

#[derive(Serialize, Deserialize)]
struct Fixture {
    #[serde(flatten)]
    snapshot: Snapshot,
    /// Every distinct message that went to one of Ulak's own queues, with that queue's URL.
    messages: BTreeSet<(String, String)>,
    /// What the API said to a GET of each path.
    replies: BTreeMap<String, Value>,
    /// What was handed out, and cannot be asked for again.
    feed_token: String,
    feed_cursor: String,
    signed_at: i64,
}

#[tokio::test(start_paused = true)]
async fn what_this_and_every_earlier_release_stored_opens_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let fresh = scene::play().await;
    let own = folder.join(concat!(env!("CARGO_PKG_VERSION"), ".json"));
    if !own.exists() {
        fs::create_dir_all(&folder).unwrap();
        fs::write(&own, one_entry_a_line(&json!(fresh))).unwrap();
        panic!("wrote {}; commit it", own.display());
    }
    open(fresh).await;
    for file in fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        println!("opening {}", path.display());
        open(serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).await;
    }
}

fn one_entry_a_line(fixture: &Value) -> String {
    let lines = |entries: Vec<String>| entries.join(",\n");
    let section = |(name, value): (&String, &Value)| match value {
        Value::Array(list) => format!("\"{name}\": [\n{}\n]", lines(list.iter().map(Value::to_string).collect())),
        Value::Object(map) => {
            format!(
                "\"{name}\": {{\n{}\n}}",
                lines(map.iter().map(|(key, value)| format!("{key:?}: {value}")).collect())
            )
        }
        other => format!("\"{name}\": {other}"),
    };
    format!("{{\n{}\n}}\n", lines(fixture.as_object().unwrap().iter().map(section).collect()))
}

/// A later release may add fields, and nothing else.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

async fn open(fixture: Fixture) {
    let world = World::restore(fixture.snapshot.clone()).await;
    for (path, old) in &fixture.replies {
        let new = scene::read(&world, path).await;
        let mut old = old.clone();
        // The reply showed the default of its time, which the source did not store.
        if old["keep_refused"] == 100 {
            old["keep_refused"] = 10_000.into();
        }
        assert!(holds(&new, &old), "GET {path}\nwas {old}\nis  {new}");
    }
    opens_what_only_pages_show(&world).await;
    let feed = http::Request::get(format!("{SHOP}/events?cursor={}", fixture.feed_cursor));
    let feed = feed.header("authorization", format!("Bearer {}", fixture.feed_token)).body("".into()).unwrap();
    assert_ne!(world.request(feed).await.expect(200)["data"], json!([]));

    opens_what_was_refused(&world).await;
    remembers_what_it_has_seen(&world, &fixture).await;
    finishes_what_was_under_way(&world, &fixture).await;
    if fixture.replies.contains_key(&format!("{OPTIONS}/events")) {
        honours_the_options(&world).await;
    }
    if fixture.replies.contains_key(&format!("{}/events", control::TENANT)) {
        control::carries_on(&world).await;
    }

    let seen = world.usage().items_seen;
    let keys =
        fixture.snapshot.items.iter().map(|item| ["pk", "sk"].map(|name| item[name]["S"].as_str().unwrap().to_owned()));
    // A lease and a day's count of kept requests are only ever tested by a condition.
    let is_readable = |key: &[String; 2]| !["lease#", "kept#"].iter().any(|start| key[1].starts_with(start));
    let unopened: Vec<_> = keys.filter(|key| !seen.contains(key) && is_readable(key)).collect();
    assert!(unopened.is_empty(), "nothing read {unopened:?}");
}

async fn opens_what_was_refused(world: &World) {
    let requests = world.part::<KeptRequests>();
    for source in world.part::<Sources>().list().await.unwrap() {
        for kept in requests.page(&source.uid, Timestamp::MAX, None, 100).await.unwrap().items {
            assert!(requests.open(&kept).await.unwrap().is_some());
        }
    }
}

async fn opens_what_only_pages_show(world: &World) {
    world.list("/v1/activity").await;
    // Only a cancellation goes through the list of broadcasts.
    world.post("/v1/cancellations", json!({"since": Timestamp::EPOCH, "dry_run": true})).await.expect(200);
    let events = world.part::<SentEvents>();
    let limiters = world.part::<Limiters>();
    for direction in [Direction::Receiving, Direction::Sending] {
        assert!(!world.part::<Counts>().read(direction, Timestamp::EPOCH).await.unwrap().is_empty());
    }
    for tenant in world.list("/v1/tenants").await {
        let name = tenant["id"].as_str().unwrap();
        let tenant = world.part::<Tenants>().get(&name.parse().unwrap()).await.unwrap().unwrap();
        for id in world.part::<Endpoints>().of_tenant(&tenant.uid).await.unwrap().iter().map(Endpoint::limiter) {
            limiters.counts(&id, &limiters.get(&id).await.unwrap(), Timestamp::EPOCH).await.unwrap();
        }
        for delivery in world.list(&format!("/v1/tenants/{name}/deliveries")).await {
            let id = delivery["event_id"].as_str().unwrap().parse().unwrap();
            assert_eq!(events.tenants_with(&id).await.unwrap()[0], tenant.id);
            assert!(events.get(&tenant.uid, &id).await.unwrap().is_some());
        }
    }
    for (id, data) in [("broadcast", Some("[1.10]")), ("withdrawn", None)] {
        let original = events.get(&SentEvent::everyone(), &id.parse().unwrap()).await.unwrap().unwrap();
        assert_eq!(original.data().unwrap().as_deref(), data);
    }
}

async fn remembers_what_it_has_seen(world: &World, fixture: &Fixture) {
    let url = |source| fixture.replies[&format!("/v1/sources/{source}")]["url"].as_str().unwrap();
    world.provide(url("billing"), "paid", scene::PAID).await.expect(200);
    world.provide(url("billing"), "older", r#"{"type":"invoice.paid","order":"A","seq":1}"#).await.expect(200);
    scene::post_as_gti(world, url("identity"), "captured", fixture.signed_at).await;
    scene::publish(world, "first").await;
    world.settle().await;
    // A repeat draws no number, so it does not open its subject's counter.
    let first = world.get(&format!("{SHOP}/events/first")).await.expect(200);
    let next = world.part::<SentEvents>().next_sequence("shop", "A").await.unwrap();
    assert!(next > first["sequence"].as_u64().unwrap());

    assert_eq!((world.app_messages().len(), world.subscribers.requests().len()), (0, 0));
    for (source, id, status) in [("billing", "older", "stale"), ("identity", "captured", "held")] {
        assert_eq!(world.list(&format!("/v1/sources/{source}/events?event_id={id}")).await[0]["status"], status);
    }
}

async fn finishes_what_was_under_way(world: &World, fixture: &Fixture) {
    for (queue_url, body) in &fixture.messages {
        world.queues().push(world.queues().consumer(queue_url).unwrap(), body.clone(), None, Duration::ZERO);
    }
    world.advance(DAY + 30 * MINUTE).await;
    assert_eq!((world.queues().dead_letters(), world.outbox_rows()), (vec![], vec![]));
    assert_eq!(world.list(&format!("{SHOP}/deliveries?status=pending")).await, Vec::<Value>::new());
    let handed_on: Vec<_> = world.app_messages().iter().map(|message| message.json["event_id"].clone()).collect();
    assert_eq!(handed_on, ["unfinished"]);

    let request = world.subscribers.requests_to(scene::HEALTHY).pop().unwrap();
    assert_eq!((request.header("webhook-id"), request.header("x-shop-key")), ("left-in-the-outbox", "a custom header"));
    let scheme = Signing::Standard.scheme("").unwrap();
    let signed = Request::post(&request.headers, &request.body);
    for secret in [World::SOURCE_SECRET, scene::NEXT_SECRET] {
        scheme.verify(&signed, &[Secret::new(secret)], request.at.to_utc().into()).unwrap();
    }
}

async fn honours_the_options(world: &World) {
    scene::publish_about(world, "kept").await;
    world.advance(MINUTE).await;
    let request = world.subscribers.requests_to(scene::SHAPED).pop().unwrap();
    assert_eq!(request.header("authorization"), "Basic c2hvcDphIHBhc3N3b3Jk");
    assert_eq!(&request.body[..], br#"{"short":true}"#);
    assert!(request.header("svix-signature").starts_with("v1a,"));
}
