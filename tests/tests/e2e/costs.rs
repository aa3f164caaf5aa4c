//! What an event costs in calls and capacity units, and how its writes spread. `docs/concepts/costs.md` rests on these counts.

use std::collections::BTreeMap;

use serde_json::json;
use ulak::local::Function;
use ulak_tests::{Answer, HOUR, MINUTE, SECOND, Usage, World};

/// The benchmark's order of 1,024 bytes.
const KILOBYTE: &str = include_str!("../../bench/order.json").trim_ascii();

fn calls(usage: &Usage) -> BTreeMap<&str, usize> {
    usage.calls.iter().map(|call| (call.as_str(), usage.count(call))).collect()
}

async fn send(world: &World, id: &str) {
    world.put_row(json!({"tenant": "shop", "id": id, "type": "order.paid", "data": KILOBYTE})).await;
    world.settle().await;
}

/// As a web framework behind a CDN answers, with about 550 bytes of headers.
fn usual_reply() -> Answer {
    let request_id = "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d";
    let headers = [
        ("date", "Mon, 05 Jan 2026 00:00:00 GMT"),
        ("server", "cloudflare"),
        ("content-type", "application/json; charset=utf-8"),
        ("content-length", "64"),
        ("connection", "keep-alive"),
        ("cache-control", "max-age=0, private, must-revalidate"),
        ("etag", r#"W/"5d41402abc4b2a76b9719d911017c592""#),
        ("vary", "Origin, Accept-Encoding"),
        ("strict-transport-security", "max-age=31536000; includeSubDomains"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "SAMEORIGIN"),
        ("x-request-id", request_id),
        ("cf-cache-status", "DYNAMIC"),
        ("cf-ray", "8f3a61c07be94d25-IAD"),
        ("alt-svc", r#"h3=":443"; ma=86400"#),
    ];
    let reply = Answer::status(200).body(json!({"received": true, "id": request_id}).to_string());
    headers.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value))
}

async fn shop_with(endpoints: usize) -> World {
    let world = World::new().await;
    world.subscribers.script("https://shop.example", [usual_reply()]);
    for number in 0..endpoints {
        world.endpoint("shop", json!({"url": format!("https://shop.example/{number}")})).await;
    }
    send(&world, "warm-up").await;
    world.usage();
    world
}

async fn cost_of_sending_to(endpoints: usize) -> Usage {
    let world = shop_with(endpoints).await;
    send(&world, "evt_01JD7Q3B8Y5W0M2X4C6V9N1K3H").await;
    assert_eq!(world.subscribers.requests().len(), 2 * endpoints);
    world.usage()
}

#[tokio::test(start_paused = true)]
async fn a_kilobyte_received() {
    let world = World::new().await;
    let url = world.source("billing").await;
    world.provide(&url, "warm-up", KILOBYTE).await.expect(200);
    world.settle().await;
    world.usage();

    world.provide(&url, "evt_01JD7Q3B8Y5W0M2X4C6V9N1K3H", KILOBYTE).await.expect(200);
    world.settle().await;

    let usage = world.usage();
    assert_eq!(calls(&usage), [("GetItem", 2), ("PutItem", 2), ("SendMessageBatch", 2), ("UpdateItem", 2)].into());
    assert_eq!((usage.write_units, usage.read_units), (9.0, 2.0));
}

#[tokio::test(start_paused = true)]
async fn a_kilobyte_delivered() {
    let one = cost_of_sending_to(1).await;
    let two = cost_of_sending_to(2).await;

    let reads = [("BatchGetItem", 1), ("Query", 1)];
    let writes = [("DeleteItem", 1), ("PutItem", 3), ("UpdateItem", 3), ("SendMessageBatch", 1)];
    assert_eq!(calls(&one), reads.into_iter().chain(writes).collect());
    assert_eq!((one.write_units, one.read_units), (10.0, 3.0));
    assert_eq!((two.write_units - one.write_units, two.read_units - one.read_units), (10.0, 3.0));
}

/// Calls and write units for each of `count` events.
fn each_of(count: usize, usage: &Usage) -> (f64, f64) {
    println!("{:?}", calls(usage));
    (usage.calls.len() as f64 / count as f64, usage.write_units / count as f64)
}

#[tokio::test(start_paused = true)]
async fn a_kilobyte_received_in_a_full_batch() {
    let world = World::new().await;
    let url = world.source("billing").await;
    world.provide(&url, "warm-up", KILOBYTE).await.expect(200);
    world.settle().await;
    world.usage();
    for number in 0..10 {
        world.provide(&url, &format!("evt_01JD7Q3B8Y5W0M2X4C6V9N1K3{number}"), KILOBYTE).await.expect(200);
    }
    world.settle().await;
    assert_eq!(each_of(10, &world.usage()), (4.4, 8.1));
}

/// Puts rows that the stream passes on as a burst. Gives what it costs to deliver them, a batch at a time.
async fn burst(world: &World, count: usize) -> Usage {
    world.usage();
    for number in 0..count {
        let id = format!("evt_01JD7Q3B8Y5W0M2X4C6V9N1{number:03}");
        world.put_row(json!({"tenant": "shop", "id": id, "type": "order.paid", "data": KILOBYTE})).await;
    }
    world.feed_once(Function::Dispatcher).await;
    for _ in 0..count / 10 {
        world.feed_once(Function::Deliverer).await;
    }
    world.usage()
}

#[tokio::test(start_paused = true)]
async fn a_kilobyte_delivered_in_a_full_batch() {
    let world = shop_with(1).await;
    assert_eq!(each_of(20, &burst(&world, 20).await), (3.7, 7.3));
    assert_eq!(world.subscribers.requests().len(), 21);
}

#[tokio::test(start_paused = true)]
async fn fan_out_to_a_hundred_costs_no_more_for_each_than_to_ten() {
    let each = |usage: Usage, count: f64| {
        [usage.calls.len() as f64, usage.write_units, usage.read_units].map(|sum| sum / count)
    };
    let ten = each(cost_of_sending_to(10).await, 10.0);
    let hundred = each(cost_of_sending_to(100).await, 100.0);

    println!("calls, write units and read units for each delivery: {ten:?} of 10, {hundred:?} of 100");
    assert!(hundred.iter().zip(ten).all(|(&hundred, ten)| hundred <= ten));
}

async fn cost_of_a_sweep(world: &World) -> (usize, f64) {
    world.usage();
    ulak_ops::Sweeper::new(&world.context).sweep().await.unwrap();
    let usage = world.usage();
    (usage.calls.len(), usage.read_units)
}

#[tokio::test(start_paused = true)]
async fn a_sweep_reads_what_is_due_and_not_what_is_stored() {
    let world = World::new().await;
    // A process's first sweep of the day also starts the counts of usage.
    cost_of_a_sweep(&world).await;
    let idle = cost_of_a_sweep(&world).await;
    assert_eq!(idle, (17, 8.5));

    // Half are finished, and half wait for hours.
    world.subscribers.script("https://down.example", [503]);
    let retry = json!({"waits": [10 * HOUR.as_secs()], "retry_4xx": false});
    world.endpoint("shop", json!({"url": "https://down.example/", "retry": retry, "breaker": false})).await;
    world.endpoint("shop", json!({"url": "https://up.example/"})).await;
    for number in 0..50 {
        send(&world, &format!("e{number}")).await;
    }
    assert_eq!(world.copy_into_the_past("#delivery#", 1..21), 2000);
    world.advance(10 * MINUTE).await;
    assert_eq!(cost_of_a_sweep(&world).await, idle);

    tokio::time::advance(12 * HOUR).await;
    assert!(cost_of_a_sweep(&world).await > idle);
}

/// The share of its index's or table's writes that the busiest partition key took, gates aside.
fn busiest_shares(usage: &Usage) -> BTreeMap<&str, f64> {
    let mut writes = BTreeMap::<_, Vec<_>>::new();
    for (key, &count) in usage.writes_by_key.iter().filter(|(key, _)| !key.starts_with("pk=gate#")) {
        writes.entry(key.split('=').next().unwrap()).or_default().push(count as f64);
    }
    let share = |counts: Vec<f64>| counts.iter().copied().fold(0.0, f64::max) / counts.iter().sum::<f64>();
    writes.into_iter().map(|(index, counts)| (index, share(counts))).collect()
}

/// With this many events, chance alone puts the busiest of 16 keys near 1/11, and next to never past 1/8.
const EVENTS: usize = 400;

#[track_caller]
fn assert_spread(usage: &Usage, indexes: &[&str]) {
    let shares = busiest_shares(usage);
    println!("{shares:?}");
    assert_eq!(shares.keys().copied().collect::<Vec<_>>(), indexes);
    assert!(shares.values().all(|&share| share < 1.0 / 8.0), "{shares:?}");
}

#[tokio::test(start_paused = true)]
async fn one_sources_writes_spread_over_partition_keys() {
    let world = World::new().await;
    let url = world.source("billing").await;
    world.usage();
    for number in 0..EVENTS {
        world.provide(&url, &format!("e{number}"), "{}").await.expect(200);
        world.advance(SECOND / 100).await;
    }
    assert_spread(&world.usage(), &["k1", "k2", "pk"]);
}

#[tokio::test(start_paused = true)]
async fn one_tenants_writes_spread_over_partition_keys() {
    let world = shop_with(1).await;
    for number in 0..EVENTS {
        send(&world, &format!("e{number}")).await;
    }
    let usage = world.usage();
    assert_spread(&usage, &["k2", "k3", "pk"]);
    let gates = usage.writes_by_key.iter().filter(|(key, _)| key.starts_with("pk=gate#"));
    assert_eq!(gates.map(|(_, &count)| count).collect::<Vec<_>>(), [2 * EVENTS]);
}
