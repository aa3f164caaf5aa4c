//! DynamoDB, embedded.
//!
//! The store uses the ordinary SDK client. Its requests are handed to the engine in process, with no socket and no
//! signature; other programs reach the same tables over HTTP.

use std::{path::Path, sync::Arc};

use anyhow::Context as _;
use aws_sdk_dynamodb::config::{Region, retry::RetryPartition};
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
};
use dynoxide::{
    AttributeValue, Database, DynoxideError,
    actions::{
        get_records::{GetRecordsRequest, Record},
        get_shard_iterator::GetShardIteratorRequest,
    },
    storage_backend::Clock,
    streams,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::watch;
use ulak_store::outbox::RowKey;

use super::{OUTBOX_TABLE, TABLE, definitions};

/// The engine reads every stream record at each write and never drops one, so it would slow as it ages. The index
/// fixes the first, and the trigger gives records the 24 hours that they have on AWS.
const STREAM_UPKEEP: &str = "
    CREATE INDEX IF NOT EXISTS ulak_stream_order ON _stream_records (table_name, CAST(sequence_number AS INTEGER));
    CREATE TRIGGER IF NOT EXISTS ulak_stream_trim AFTER INSERT ON _stream_records BEGIN
        DELETE FROM _stream_records
        WHERE id IN (SELECT id FROM _stream_records ORDER BY id LIMIT 2) AND created_at < NEW.created_at - 86400;
    END;";

/// One request in the JSON protocol of DynamoDB and SQS.
#[derive(Clone, Debug)]
pub struct Call {
    pub operation: String,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

impl Answer {
    /// An error as DynamoDB writes it, such as `ThrottlingException`.
    pub fn error(status: u16, code: &str) -> Self {
        Self { status, body: json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{code}")}).to_string() }
    }
}

#[derive(Clone)]
pub struct Engine {
    pub database: Database,
    /// Marked when the outbox's stream may have grown.
    pub(super) outbox_written: watch::Sender<()>,
}

impl Engine {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let database = Database::new(path.to_str().context("the path is not UTF-8")?)?;
        rusqlite::Connection::open(path)?.execute_batch(STREAM_UPKEEP)?;
        // This selects SQLite's `synchronous = NORMAL`: a commit outlives the process without waiting for the disk.
        database.disable_bulk_loading()?;
        Self::with_tables(database)
    }

    pub fn in_memory(clock: Arc<dyn Clock>) -> anyhow::Result<Self> {
        Self::with_tables(Database::memory_with_clock(clock)?)
    }

    fn with_tables(database: Database) -> anyhow::Result<Self> {
        for (name, mut table) in definitions() {
            table["TableName"] = name.into();
            if let Some(stream) = table.get_mut("StreamSpecification") {
                stream["StreamEnabled"] = true.into();
            }
            if database.get_table_metadata(name)?.is_none() {
                database.create_table(serde_json::from_value(table.clone())?)?;
            }
            let expires = database.get_table_metadata(name)?.is_some_and(|table| table.ttl_enabled);
            if !expires && table.get("TimeToLiveSpecification").is_some() {
                database.update_time_to_live(serde_json::from_value(table)?)?;
            }
        }
        Ok(Self { database, outbox_written: watch::Sender::new(()) })
    }

    /// Answers the operations on items. Anything else needs the HTTP server or [`Self::database`].
    pub fn answer(&self, call: &Call) -> Answer {
        let db = &self.database;
        let body = &call.body;
        let answer = match call.operation.as_str() {
            "GetItem" => run(body, |request| db.get_item(request)),
            "PutItem" => run(body, |request| db.put_item(request)),
            "UpdateItem" => run(body, |request| db.update_item(request)),
            "DeleteItem" => run(body, |request| db.delete_item(request)),
            "Query" => run(body, |request| db.query(request)),
            "Scan" => run(body, |request| db.scan(request)),
            "BatchGetItem" => run(body, |request| db.batch_get_item(request)),
            "BatchWriteItem" => run(body, |request| db.batch_write_item(request)),
            "TransactGetItems" => run(body, |request| db.transact_get_items(request)),
            "TransactWriteItems" => run(body, |request| db.transact_write_items(request)),
            _ => Answer::error(400, "UnknownOperationException"),
        };
        if call.is_write() && call.table() != Some(TABLE) {
            self.outbox_written.send_replace(());
        }
        answer
    }

    pub fn client(&self) -> aws_sdk_dynamodb::Client {
        let engine = self.clone();
        client(move |call| {
            let engine = engine.clone();
            async move {
                // The engine never waits, so a long job would otherwise keep its thread to itself.
                tokio::task::coop::consume_budget().await;
                engine.answer(&call)
            }
        })
    }

    /// The place after the newest record of the outbox's stream.
    pub(super) fn end_of_stream(&self) -> dynoxide::Result<String> {
        let reply = self.database.get_shard_iterator(GetShardIteratorRequest {
            stream_arn: streams::stream_arn(OUTBOX_TABLE, "current"),
            shard_id: streams::shard_id(OUTBOX_TABLE),
            shard_iterator_type: "LATEST".into(),
            sequence_number: None,
        })?;
        Ok(reply.shard_iterator.unwrap_or_default())
    }

    /// The keys of the rows written since `place`, which moves past them.
    pub(super) fn read_stream(&self, place: &mut String) -> dynoxide::Result<Vec<RowKey>> {
        let mut keys = Vec::new();
        loop {
            let reply = self.database.get_records(GetRecordsRequest { shard_iterator: place.clone(), limit: None })?;
            let Some(next) = reply.next_shard_iterator.filter(|_| !reply.records.is_empty()) else { return Ok(keys) };
            keys.extend(reply.records.into_iter().filter_map(written_row));
            *place = next;
        }
    }
}

fn written_row(mut record: Record) -> Option<RowKey> {
    match (record.event_name.as_str(), record.dynamodb.keys.remove("tenant")?, record.dynamodb.keys.remove("id")?) {
        ("INSERT" | "MODIFY", AttributeValue::S(tenant), AttributeValue::S(id)) => Some(RowKey { tenant, id }),
        _ => None,
    }
}

fn run<Q: DeserializeOwned, A: Serialize>(body: &str, operation: impl FnOnce(Q) -> dynoxide::Result<A>) -> Answer {
    let request = serde_json::from_str(body).map_err(|why| DynoxideError::ValidationException(why.to_string()));
    match request.and_then(operation) {
        Ok(reply) => Answer { status: 200, body: serde_json::to_string(&reply).expect("replies have string keys") },
        Err(error) => Answer { status: error.status_code(), body: error.to_json() },
    }
}

impl Call {
    pub fn is_write(&self) -> bool {
        matches!(&*self.operation, "PutItem" | "UpdateItem" | "DeleteItem" | "BatchWriteItem" | "TransactWriteItems")
    }

    /// The first table that it names. A quote inside a string is escaped, so no item's text can pass for the name.
    pub fn table(&self) -> Option<&str> {
        let names_many = self.operation.starts_with("Transact");
        self.body.split_once(r#""TableName":""#).filter(|_| !names_many)?.1.split('"').next()
    }
}

/// The deployed timeouts and retries, for clients whose requests go to `answer`.
pub fn sdk_config<F>(answer: impl Fn(Call) -> F + Send + Sync + 'static) -> aws_types::sdk_config::Builder
where
    F: Future<Output = Answer> + Send + 'static,
{
    let connector = SharedHttpConnector::new(InProcess(answer));
    ulak_store::aws::sdk_defaults(http_client_fn(move |_, _| connector.clone())).endpoint_url("http://127.0.0.1")
}

/// A DynamoDB client on [`sdk_config`].
pub fn client<F>(answer: impl Fn(Call) -> F + Send + Sync + 'static) -> aws_sdk_dynamodb::Client
where
    F: Future<Output = Answer> + Send + 'static,
{
    let sdk = sdk_config(answer).region(Region::from_static("local")).build();
    // By default all clients in a process share one allowance of retries.
    let retries = RetryPartition::custom("local").build();
    let config = aws_sdk_dynamodb::config::Builder::from(&sdk).allow_no_auth().retry_partition(retries);
    aws_sdk_dynamodb::Client::from_conf(config.build())
}

struct InProcess<A>(A);

impl<A> std::fmt::Debug for InProcess<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("InProcess")
    }
}

impl<A: Fn(Call) -> F + Send + Sync, F: Future<Output = Answer> + Send + 'static> HttpConnector for InProcess<A> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let target = request.headers().get("x-amz-target").and_then(|target| target.split_once('.'));
        let body = String::from_utf8_lossy(request.body().bytes().unwrap_or_default()).into_owned();
        let answer = (self.0)(Call { operation: target.unwrap_or_default().1.into(), body });
        HttpConnectorFuture::new(async move {
            let Answer { status, body } = answer.await;
            Ok(HttpResponse::new(status.try_into().expect("answers have HTTP statuses"), body.into()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put_row(engine: &Engine, id: &str) {
        let body = json!({"TableName": OUTBOX_TABLE, "Item": {"id": {"S": id}, "tenant": {"S": "acme"}}}).to_string();
        assert_eq!(engine.answer(&Call { operation: "PutItem".into(), body }).status, 200);
    }

    #[test]
    fn the_stream_is_read_by_index_and_keeps_a_day() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tables.db");
        put_row(&Engine::open(&path).unwrap(), "old");
        let sql = rusqlite::Connection::open(&path).unwrap();
        sql.execute("UPDATE _stream_records SET created_at = created_at - 86401", []).unwrap();

        let engine = Engine::open(&path).unwrap();
        let mut place = engine.end_of_stream().unwrap();
        put_row(&engine, "new");
        let ids: Vec<_> = engine.read_stream(&mut place).unwrap().into_iter().map(|key| key.id).collect();
        assert_eq!(ids, ["new"]);
        assert!(engine.read_stream(&mut place).unwrap().is_empty());

        assert_eq!(sql.query_row("SELECT count(*) FROM _stream_records", [], |row| row.get(0)), Ok(1));
        let newest = "SELECT MAX(CAST(sequence_number AS INTEGER)) FROM _stream_records WHERE table_name = 'any'";
        let plan: String = sql.query_row(&format!("EXPLAIN QUERY PLAN {newest}"), [], |row| row.get(3)).unwrap();
        assert!(plan.contains("ulak_stream_order"), "{plan}");
    }
}
