//! What a cancellation reads.

use ulak_tests::{HOUR, MINUTE, Usage};

use super::*;

/// Cancels `each` held deliveries of every tenant. For each of them there are `others` of another type, and as many
/// from before the selection's times. Gives what the request and its job cost.
async fn cancel_among_others(tenants: usize, each: usize, others: usize) -> Usage {
    let world = World::new().await;
    for tenant in 0..tenants {
        endpoint(&world, &format!("t{tenant}"), json!({})).await;
    }
    let publish = async |prefixes: Vec<String>| {
        for tenant in (0..tenants).map(|number| format!("t{number}")) {
            for number in 0..each {
                for prefix in &prefixes {
                    put_row(&world, &tenant, &format!("{prefix}-{number}")).await;
                }
            }
            world.settle().await;
            world.usage();
        }
    };
    world.put("/v1/sending", json!({"paused": true})).await.expect(200);
    publish((0..others).map(|other| format!("bad-early{other}")).collect()).await;
    tokio::time::sleep(MINUTE).await;
    let since = world.now();
    publish((0..others).map(|other| format!("good{other}")).chain(["bad".to_owned()]).collect()).await;
    world.advance(MINUTE).await;

    world.usage();
    let job = start(&world, CANCELLATIONS, the_bad(json!({"since": since}))).await;
    world.advance(10 * ulak_tests::SECOND).await;
    assert_eq!(outcomes(&world, &job).await, json!({"cancelled": tenants * each}));
    let usage = world.usage();

    world.put("/v1/sending", json!({"paused": false})).await.expect(200);
    world.advance(HOUR).await;
    let sent = arrived(&world, "");
    assert_eq!(sent.len(), 2 * others * tenants * each);
    let is_selected = |id: &String| id.strip_prefix("bad-").is_some_and(|number| number.parse::<usize>().is_ok());
    assert!(!sent.iter().any(is_selected));

    let seen = |kind: &str| usage.items_seen.iter().filter(|[_, sort]| sort.contains(kind)).count();
    let [events, deliveries] = [seen("#event"), seen("#delivery#")];
    println!(
        "{} cancelled: {events} events and {deliveries} deliveries read, {} calls, {} read units, {} write units",
        tenants * each,
        usage.calls.len(),
        usage.read_units,
        usage.write_units
    );
    // A backlog that has lost entries is woken, and looks at the first one that is left.
    assert!(events.max(deliveries) <= tenants * (each + 1));
    usage
}

#[tokio::test(start_paused = true)]
async fn it_reads_what_it_selects_beside_ten_times_as_many_others() {
    let usage = cancel_among_others(2, 20, 5).await;
    assert!(usage.read_units / 40.0 < 7.0, "{} read units", usage.read_units);
}

/// `docs/concepts/costs.md` has its results.
#[tokio::test(start_paused = true)]
#[ignore = "it takes minutes"]
async fn ten_thousand_deliveries_of_a_hundred_tenants() {
    let usage = cancel_among_others(100, 100, 0).await;
    assert!(usage.read_units / 10_000.0 < 5.0, "{} read units", usage.read_units);
}

#[tokio::test(start_paused = true)]
#[ignore = "it takes minutes"]
async fn ten_thousand_others_beside_a_thousand_that_are_cancelled() {
    let usage = cancel_among_others(100, 10, 5).await;
    assert!(usage.read_units / 1000.0 < 10.0, "{} read units", usage.read_units);
}
