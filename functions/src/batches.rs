//! Batches from SQS and from the outbox's stream. Handlers name failed records by position, Lambda by an id.

use aws_lambda_events::{
    dynamodb,
    sqs::{SqsBatchResponse, SqsEvent},
};
use serde_dynamo::AttributeValue;
use ulak_core::trace::TRACEPARENT;
use ulak_send::use_cases::QueueMessage;
use ulak_store::{Error, Result, outbox::RowKey};

/// Hands the messages' bodies to `handler`, and reports those that must come again.
pub async fn messages(event: SqsEvent, handler: impl AsyncFnOnce(&[String]) -> Vec<usize>) -> Result<SqsBatchResponse> {
    let records = event.records.into_iter().map(|record| record.message_id.zip(record.body));
    let (ids, bodies): (Vec<_>, Vec<_>) = whole(records)?;
    Ok(report(&ids, handler(&bodies).await))
}

/// As [`messages`], for a handler that needs their ids and trace contexts too.
pub async fn messages_with_ids(
    event: SqsEvent,
    handler: impl AsyncFnOnce(&[QueueMessage]) -> Vec<usize>,
) -> Result<SqsBatchResponse> {
    let records = event.records.into_iter().map(|mut record| {
        let traceparent = record.message_attributes.remove(TRACEPARENT).and_then(|attribute| attribute.string_value);
        let id = record.message_id?;
        Some((id.clone(), QueueMessage { id, body: record.body?, traceparent }))
    });
    let (ids, messages) = whole(records)?;
    Ok(report(&ids, handler(&messages).await))
}

/// Hands the keys of written rows to `handler`. Lambda goes back to the earliest record that is reported.
pub async fn rows(
    event: dynamodb::Event,
    handler: impl AsyncFnOnce(&[RowKey]) -> Vec<usize>,
) -> Result<SqsBatchResponse> {
    let written = event.records.into_iter().filter(|record| record.event_name != "REMOVE");
    let records = written.map(|record| record.change.sequence_number.zip(row_key(&record.change.keys)));
    let (numbers, keys): (Vec<_>, Vec<_>) = whole(records)?;
    Ok(report(&numbers, handler(&keys).await))
}

/// Queues and streams take the same reply.
fn report(ids: &[String], failed: Vec<usize>) -> SqsBatchResponse {
    let mut response = SqsBatchResponse::default();
    response.set_failures(failed.into_iter().map(|position| &ids[position]));
    response
}

fn row_key(keys: &serde_dynamo::Item) -> Option<RowKey> {
    let text = |name| match keys.get(name)? {
        AttributeValue::S(text) => Some(text.clone()),
        _ => None,
    };
    Some(RowKey { tenant: text("tenant")?, id: text("id")? })
}

/// A record that cannot be named cannot be reported, so it fails its batch. Skipping it would delete it.
fn whole<T>(records: impl Iterator<Item = Option<(String, T)>>) -> Result<(Vec<String>, Vec<T>)> {
    records.collect::<Option<_>>().ok_or_else(|| Error::unreadable("a batch", "a record lacks its id or its content"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json, to_value};

    use super::*;

    fn message(id: &str, body: &str) -> Value {
        json!({"messageId": id, "receiptHandle": "AQEB", "body": body, "attributes": {}, "eventSource": "aws:sqs"})
    }

    fn change(name: &str, id: &str, sequence_number: &str) -> Value {
        json!({
            "eventID": "not the identifier",
            "eventName": name,
            "eventSource": "aws:dynamodb",
            "awsRegion": "eu-west-1",
            "dynamodb": {
                "ApproximateCreationDateTime": 1_798_000_000,
                "Keys": {"id": {"S": id}, "tenant": {"S": "acme"}},
                "SequenceNumber": sequence_number,
                "SizeBytes": 26,
                "StreamViewType": "KEYS_ONLY",
            },
        })
    }

    #[tokio::test]
    async fn failed_messages_are_reported_by_their_ids() {
        let event = from_value(json!({"Records": [message("m1", "a"), message("m2", "b"), message("m3", "c")]}));
        let response = messages(event.unwrap(), async |bodies| {
            assert_eq!(bodies, ["a", "b", "c"]);
            vec![0, 2]
        });
        let expected = json!({"batchItemFailures": [{"itemIdentifier": "m1"}, {"itemIdentifier": "m3"}]});
        assert_eq!(to_value(response.await.unwrap()).unwrap(), expected);
    }

    #[tokio::test]
    async fn a_message_without_an_id_fails_its_batch() {
        let event = from_value(json!({"Records": [message("m1", "a"), {"body": "b"}]})).unwrap();
        assert!(messages(event, async |_| Vec::new()).await.is_err());
    }

    #[tokio::test]
    async fn a_failed_row_is_reported_by_its_sequence_number_and_removals_are_left_out() {
        let long = "4000000000000000000000000000000000000003";
        let records = [change("REMOVE", "gone", "1"), change("INSERT", "new", "2"), change("MODIFY", "fixed", long)];
        let response = rows(from_value(json!({"Records": records})).unwrap(), async |keys| {
            assert_eq!(keys, ["new", "fixed"].map(|id| RowKey { tenant: "acme".into(), id: id.into() }));
            vec![1]
        });
        let expected = json!({"batchItemFailures": [{"itemIdentifier": long}]});
        assert_eq!(to_value(response.await.unwrap()).unwrap(), expected);
    }
}
