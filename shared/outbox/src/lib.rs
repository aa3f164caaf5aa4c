//! Publish a webhook inside your own DynamoDB transaction, so that it is sent if and only if your change commits.
//!
//! ```
//! use aws_sdk_dynamodb::{Client, types::TransactWriteItem};
//! use serde_json::json;
//! use ulak_outbox::Event;
//!
//! async fn ship(dynamodb: &Client, update_order: TransactWriteItem) -> Result<(), Box<dyn std::error::Error>> {
//!     let publish = Event::new("acme", "A-1042-shipped", "order.shipped")
//!         .data(&json!({"order_no": "A-1042", "carrier": "DHL"}))
//!         .subject("A-1042", 3)
//!         .into_item("the-outbox-table")?;
//!     dynamodb.transact_write_items().transact_items(update_order).transact_items(publish).send().await?;
//!     Ok(())
//! }
//! ```
//!
//! An event that breaks a rule fails here, before anything is written:
//!
//! ```
//! # use ulak_outbox::Event;
//! let refused = Event::new("acme corp", "e1", "order.shipped").json("{}").into_item("outbox").unwrap_err();
//! assert_eq!(refused.to_string(), "tenant: must be 1 to 128 of A-Z a-z 0-9 _ : -");
//! ```

#![warn(missing_docs)]

use std::{collections::HashMap, time::SystemTime};

use aws_sdk_dynamodb::types::{AttributeValue, Put, TransactWriteItem};
use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;
use ulak_core::{
    Timestamp,
    event::{Row, Variants, check_data, variants_text},
    trace::TraceParent,
};

/// Why an event cannot be published.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    /// The invalid field.
    pub field: String,
    /// The rule that it breaks.
    pub reason: String,
}

impl Invalid {
    /// Says that `field` is at fault, and why.
    pub fn new(field: impl Into<String>, reason: impl ToString) -> Self {
        Self { field: field.into(), reason: reason.to_string() }
    }
}

/// One event on its way into the outbox. It needs [`data`](Self::data) or [`json`](Self::json); the rest is optional.
#[derive(Clone, Debug)]
#[must_use = "an event is published only by writing the result of `into_item`"]
pub struct Event {
    row: Row,
    data: Result<String, Invalid>,
    variants: Result<Variants, Invalid>,
}

impl Event {
    /// An event for one of your customers, or for all with the tenant `*`.
    ///
    /// An `id` is published once per tenant. Derive it from what happened, and a retried request sends nothing twice.
    pub fn new(tenant: impl Into<String>, id: impl Into<String>, event_type: impl Into<String>) -> Self {
        let row = Row { tenant: tenant.into(), id: id.into(), event_type: event_type.into(), ..Row::default() };
        Self { row, data: Err(Invalid::new("data", "is required")), variants: Ok(Variants::new()) }
    }

    /// The payload: up to 256 KiB as JSON.
    pub fn data(self, data: &(impl Serialize + ?Sized)) -> Self {
        Self { data: serde_json::to_string(data).map_err(|why| Invalid::new("data", why)), ..self }
    }

    /// The payload as JSON text, which subscribers get byte for byte.
    pub fn json(self, text: impl Into<String>) -> Self {
        Self { data: Ok(text.into()), ..self }
    }

    /// The resource that the event is about, and your own counter for it, such as its row's version. Subscribers use
    /// the two to tell a late event from the latest.
    pub fn subject(mut self, subject: impl Into<String>, sequence: u64) -> Self {
        self.row.subject = Some(subject.into());
        self.sequence(sequence)
    }

    /// Your own counter, below 2^53, for an event without a subject. The default is the time in microseconds.
    pub fn sequence(mut self, sequence: u64) -> Self {
        self.row.sequence = Some(sequence);
        self
    }

    /// The version of the type's schema. The default is 1.
    pub fn version(mut self, version: u32) -> Self {
        self.row.version = Some(version.into());
        self
    }

    /// The default is when Ulak first sees the event.
    pub fn occurred_at(mut self, time: impl Into<SystemTime>) -> Self {
        self.row.occurred_at = Some(rfc3339(time.into()));
        self
    }

    /// An extra URL that receives this event, in addition to the tenant's endpoints.
    pub fn webhook_url(mut self, url: impl Into<String>) -> Self {
        self.row.webhook_url = Some(url.into());
        self
    }

    /// Up to ten names. An endpoint that has channels gets only the events that share one.
    pub fn channels(mut self, channels: impl IntoIterator<Item: Into<String>>) -> Self {
        self.row.channels = channels.into_iter().map(Into::into).collect();
        self
    }

    /// Up to five further subjects, such as a customer's id beside an invoice's. The event is found and erased by each.
    /// They order nothing, and subscribers do not get them.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.row.tags = tags.into_iter().map(Into::into).collect();
        self
    }

    /// The W3C trace context that the event joins, such as the `traceparent` of the message that you are handling. A
    /// malformed one is ignored.
    pub fn traceparent(mut self, context: impl Into<String>) -> Self {
        self.row.traceparent = context.into().parse::<TraceParent>().ok().map(Into::into);
        self
    }

    /// Sends the event at this time, up to 30 days ahead, to the endpoints that the tenant has then.
    pub fn deliver_at(mut self, time: impl Into<SystemTime>) -> Self {
        self.row.deliver_at = Some(rfc3339(time.into()));
        self
    }

    /// The payload in another version, for the endpoints that are pinned to that. An event has up to ten variants, which
    /// share the 256 KiB of its data.
    pub fn variant(self, version: u32, data: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_string(data) {
            Ok(text) => self.variant_json(version, text),
            Err(why) => Self { variants: Err(Invalid::new("variants", why)), ..self },
        }
    }

    /// A [variant](Self::variant) as JSON text, which subscribers get byte for byte.
    pub fn variant_json(self, version: u32, text: impl Into<String>) -> Self {
        let text = text.into();
        let variants = self.variants.and_then(|mut variants| {
            check_data(&text).map_err(|why| Invalid::new("variants", format!("version {version} {}", why.reason)))?;
            variants.insert(version, text);
            Ok(variants)
        });
        Self { variants, ..self }
    }

    /// All [variants](Self::variant) as the text of one JSON object, such as `{"2": {"total": 10}}`.
    pub fn variants_json(mut self, text: impl Into<String>) -> Self {
        self.row.variants = Some(text.into());
        self
    }

    /// The write to add to your transaction. `outbox_table` is the stack's output `OutboxTableName`.
    ///
    /// It has no condition, so a repeated id never cancels your transaction: Ulak drops the repeat later.
    ///
    /// # Errors
    ///
    /// Names the field that breaks a rule. Only the stack can check a type's schema and whether an address is allowed.
    pub fn into_item(self, outbox_table: impl Into<String>) -> Result<TransactWriteItem, Invalid> {
        let mut row = Row { data: self.data?, ..self.row };
        if let Some(text) = variants_text(&self.variants?)
            && row.variants.replace(text).is_some()
        {
            return Err(Invalid::new("variants", "are given both one by one and as a whole"));
        }
        let mut item: HashMap<String, AttributeValue> = serde_dynamo::to_item(&row).expect("a row is a flat struct");
        item.retain(|_, value| !value.is_null());
        // The defaults that this fills in are dropped, and left to the stack.
        let now = Timestamp::from_millis(DateTime::<Utc>::from(SystemTime::now()).timestamp_millis());
        row.check(now).map_err(|invalid| Invalid::new(invalid.field, invalid.reason))?;
        let put = Put::builder().table_name(outbox_table).set_item(Some(item)).build();
        Ok(TransactWriteItem::builder().put(put.expect("the table and the item are set")).build())
    }
}

fn rfc3339(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;

    fn event() -> Event {
        Event::new("acme", "e1", "order.paid").json("{\"b\": 1.10}")
    }

    fn written(event: Event) -> Value {
        let put = event.into_item("outbox").unwrap().put.unwrap();
        assert_eq!((put.table_name(), put.condition_expression()), ("outbox", None));
        serde_dynamo::from_item(put.item).unwrap()
    }

    #[test]
    fn a_row_holds_what_was_given_and_no_more() {
        assert_eq!(
            written(event()),
            json!({"tenant": "acme", "id": "e1", "type": "order.paid", "data": "{\"b\": 1.10}"})
        );

        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(1500);
        let full =
            event().data(&[1, 2]).subject("A-1", 7).version(2).occurred_at(time).webhook_url("https://a.example");
        let expected = json!({
            "tenant": "acme", "id": "e1", "type": "order.paid", "data": "[1,2]", "subject": "A-1", "sequence": 7,
            "version": 2, "occurred_at": "1970-01-01T00:00:01.500Z", "webhook_url": "https://a.example",
        });
        assert_eq!(written(full), expected);

        let row = written(event().tags(["cus_1"]).deliver_at(time).variant(10, &[1]).variant_json(2, "{\"b\": 1.10}"));
        assert_eq!(row["tags"], json!(["cus_1"]));
        assert_eq!(row["deliver_at"], "1970-01-01T00:00:01.500Z");
        assert_eq!(row["variants"], r#"{"2":{"b": 1.10},"10":[1]}"#);
    }

    #[test]
    fn a_bad_event_names_its_field() {
        for (field, event) in [
            ("id", Event::new("acme", "order.paid", "e1").json("{}")),
            ("data", Event::new("acme", "e1", "order.paid")),
            ("data", event().json("{")),
            ("data", event().data(&HashMap::from([((1, 2), 3)]))),
            ("data", event().data(&"a".repeat(256 * 1024))),
            ("sequence", event().subject("A-1", 1 << 53)),
            ("version", event().version(0)),
            ("tags", event().tags([""])),
            ("variants", event().variant(1, &0)),
            ("variants", event().variant_json(2, r#"0,"3":0"#)),
            ("variants", event().variant(2, &0).variants_json(r#"{"3":0}"#)),
            ("deliver_at", event().deliver_at(SystemTime::now() + Duration::from_secs(31 * 86_400))),
        ] {
            assert_eq!(event.into_item("outbox").unwrap_err().field, field);
        }
    }
}
