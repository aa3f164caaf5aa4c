//! `ulak dev`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context as _;
use tokio::{task::JoinSet, time::sleep};
use tracing::Level;
use ulak_core::time::{HOUR, MINUTE, Pace, SECOND};
use ulak_http::{GuardedClient, Transport};
use ulak_signatures::Secret;
use ulak_spans::SpanExporter;
use ulak_store::{
    Branding, Config, Context, FrameAncestor, Ports,
    ports::{Clock, SystemClock, SystemRandom},
};
use url::Url;

use super::{
    Engine, Function, LocalQueues, LocalSecrets, Mapping, OUTBOX_TABLE, Pollers,
    addresses::{Addresses, listen},
    app_queue::AppQueues,
    aws::{self, queue_url},
    blobs::BlobFiles,
    demo, folder,
    kept_queues::{KeptQueues, QueueName},
    mail::{MailFiles, NOTICES},
    publish_queue,
    relay::RelayFiles,
    servers, terminal,
};

/// Rows that other programs write over HTTP are noticed this soon.
const STREAM_POLL: Duration = Duration::from_millis(100);

const RECONCILER_TIMEOUT: Duration = MINUTE.saturating_mul(5);

#[derive(Clone, Debug, clap::Args)]
pub struct DevOptions {
    /// Port of the management API, the portal and the console; 0 picks a free one
    #[arg(long, default_value_t = 8787)]
    port: u16,
    /// Port that providers post to; 0 picks a free one
    #[arg(long, default_value_t = 8788, value_name = "PORT")]
    ingest_port: u16,
    /// Port for your app's AWS SDK, which serves DynamoDB, the two queues and large bodies; 0 picks a free one
    #[arg(long, default_value_t = 0, value_name = "PORT")]
    aws_port: u16,
    /// Port that serves only the embedded DynamoDB; 0 picks a free one
    #[arg(long, default_value_t = 0, value_name = "PORT")]
    dynamodb_port: u16,
    /// Folder for the tables, secrets, messages and mail
    #[arg(long, default_value = ".ulak", value_name = "FOLDER")]
    data: PathBuf,
    /// Divide scheduled waits by N: retries, breaker, suspension, sweeps, reconciliation
    #[arg(long, default_value = "1", value_name = "N", value_parser = parse_speed)]
    speed: Pace,
    /// Refuse plain HTTP and loopback endpoints, as a deployed stack does
    #[arg(long)]
    strict_egress: bool,
    /// Send the app's messages to this real or emulated SQS queue instead of a file
    #[arg(long, value_name = "URL", value_parser = parse_queue_url)]
    app_queue: Option<Url>,
    /// Export spans to this OpenTelemetry collector over OTLP/HTTP, such as http://127.0.0.1:4318
    #[arg(long, value_name = "URL", value_parser = parse_collector)]
    otlp: Option<Url>,
    /// Write each finished day's history as files, under blobs/history in the data folder
    #[arg(long)]
    export_history: bool,
    /// Start a sample provider, app and unreliable subscriber, and print the events that pass between them
    #[arg(long, conflicts_with_all = ["strict_egress", "app_queue"])]
    demo: bool,
    /// The name that the portal and mail show
    #[arg(long, default_value = "Ulak", value_name = "NAME")]
    product_name: String,
    /// The portal's logo, as a data:image/ URI
    #[arg(long, value_name = "URI", value_parser = parse_logo)]
    logo: Option<String>,
    /// The portal's accent colour, such as #0f766e
    #[arg(long, value_name = "HEX", value_parser = parse_color)]
    color: Option<String>,
    /// Sites that may show the portal in a frame, such as http://127.0.0.1:3000
    #[arg(long, value_name = "ORIGINS", value_delimiter = ',')]
    portal_frame_ancestors: Vec<FrameAncestor>,
}

fn parse_logo(text: &str) -> Result<String, &'static str> {
    text.trim().starts_with("data:image/").then(|| text.trim().into()).ok_or("must start with data:image/")
}

fn parse_color(text: &str) -> Result<String, &'static str> {
    Branding::hex_digits(text.trim()).map(Into::into).ok_or("must be a hexadecimal colour, such as #0f766e")
}

fn parse_speed(text: &str) -> Result<Pace, &'static str> {
    text.trim().parse().ok().and_then(Pace::new).ok_or("must be a number from 0.001 up, such as 60")
}

fn parse_collector(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("must be a URL, such as http://127.0.0.1:4318")
}

fn parse_queue_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() != "/");
    url.ok_or("must be a queue's URL, such as http://127.0.0.1:4566/000000000000/app")
}

/// Runs the gateway until it is interrupted.
pub fn dev(options: DevOptions) -> anyhow::Result<()> {
    let data = &options.data;
    let _lock = folder::claim(data).with_context(|| format!("cannot use the folder {}", data.display()))?;
    let addresses = data.join("dev.json");
    folder::remove(&addresses)?;
    // The demo tells its own story.
    terminal::show_log(if options.demo { Level::ERROR } else { Level::INFO });

    // The engine works on the runtime's threads, so they must look at sockets and timers far more often than usual.
    let runtime = tokio::runtime::Builder::new_multi_thread().event_interval(2).enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = run(&options, &addresses) => outcome,
            outcome = interrupted() => Ok(outcome?),
        }
    });
    // Work in hand is dropped. The next start takes it over, as after a crash.
    runtime.shutdown_timeout(SECOND);
    folder::remove(&addresses)?;
    outcome
}

async fn interrupted() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! { _ = interrupt.recv() => Ok(()), _ = terminate.recv() => Ok(()) }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

async fn run(options: &DevOptions, addresses_file: &Path) -> anyhow::Result<()> {
    let bind = async |port, flag| {
        listen(port).await.with_context(|| format!("cannot listen on port {port}; choose another with {flag}"))
    };
    let (api, api_url) = bind(options.port, "--port").await?;
    let (ingest, ingest_url) = bind(options.ingest_port, "--ingest-port").await?;
    let (dynamodb, dynamodb_url) = bind(options.dynamodb_port, "--dynamodb-port").await?;
    let (aws, aws_url) = bind(options.aws_port, "--aws-port").await?;

    let Services { context, engine, queues, kept_queues, blobs, api_key } =
        open(options, super::config(&api_url, &ingest_url)).await?;
    let transport: Arc<dyn Transport> = Arc::new(GuardedClient::new(context.config.egress.clone()));
    let invoke = Pollers::invoking(context.clone(), transport.clone());
    let mapping = |function: Function| Mapping {
        visibility: options.speed.scale(function.mapping().visibility),
        ..function.mapping()
    };
    let pollers = Pollers::sharing_a_cpu(engine.clone(), queues, mapping, invoke, SECOND / 10)?;
    ulak_ops::Sweeper::new(&context).take_over().await.context("cannot take over unfinished work")?;

    let mut tasks = JoinSet::<anyhow::Result<()>>::new();
    tasks.spawn(async move { pollers.run().await });
    tasks.spawn(sweep(context.clone()));
    tasks.spawn(reconcile(context.clone(), transport));
    tasks.spawn(watch_outbox(engine.clone()));
    tasks.spawn(expire(engine.clone()));
    if let Some(exporter) = SpanExporter::new(&context)? {
        tasks.spawn(export_spans(exporter));
    }
    tasks.spawn(publish_queue::feed(kept_queues.clone(), context.clone()));
    let endpoint = aws::Endpoint {
        url: aws_url.clone(),
        dynamodb_url: dynamodb_url.clone(),
        http: ulak_http::client_builder().no_proxy().build()?,
        queues: kept_queues,
        bucket: context.config.bucket.clone(),
        blobs,
    };
    tasks.spawn(async { Ok(servers::serve_plain(aws, endpoint.into_router()).await?) });
    for (listener, router) in [(api, ulak_api::router(context.clone())), (ingest, servers::ingest(context))] {
        tasks.spawn(async { Ok(servers::serve(listener, router).await?) });
    }
    tasks.spawn(async {
        let never = std::future::pending();
        dynoxide::server::serve_with_shutdown(dynamodb, engine.database, never).await.map_err(anyhow::Error::msg)
    });

    let api_key = api_key.expose().into();
    let app_queue_url = options.app_queue.as_ref().map_or_else(|| queue_url(&aws_url, QueueName::App), Url::to_string);
    let publish_queue_url = queue_url(&aws_url, QueueName::Publish);
    let outbox_table = OUTBOX_TABLE;
    let addresses = Addresses {
        api_url,
        ingest_url,
        api_key,
        aws_url,
        app_queue_url,
        publish_queue_url,
        dynamodb_url,
        outbox_table,
    };
    folder::replace(addresses_file, &serde_json::to_vec_pretty(&addresses)?)?;
    greet(&addresses, addresses_file);
    if options.demo {
        tasks.spawn(demo::run(addresses, options.data.clone()));
    }
    tasks.join_next().await.expect("tasks were spawned")?
}

struct Services {
    context: Arc<Context>,
    engine: Engine,
    queues: Arc<LocalQueues>,
    kept_queues: Arc<KeptQueues>,
    blobs: Arc<BlobFiles>,
    api_key: Secret,
}

async fn open(options: &DevOptions, mut config: Config) -> anyhow::Result<Services> {
    let data = &options.data;
    let clock = Arc::new(SystemClock);
    config.egress.loopback = !options.strict_egress;
    config.pace = options.speed;
    config.takeover = clock.now();
    config.limit_secret_reads = false;
    config.otlp_endpoint.clone_from(&options.otlp);
    config.export_history = options.export_history;
    config.app_queue = options.app_queue.as_ref().map_or(config.app_queue, Url::to_string);
    let DevOptions { product_name, logo, color, portal_frame_ancestors, .. } = options.clone();
    config.branding = Branding { product_name, logo, color };
    config.frame_ancestors = portal_frame_ancestors;

    let tables = data.join("tables.db");
    let secrets = data.join("secrets.json");
    let unreadable = |path: &Path| format!("cannot open {}", path.display());
    // SQLite would make the file readable by all.
    folder::open(&tables).with_context(|| unreadable(&tables))?;
    let engine = Engine::open(&tables).with_context(|| unreadable(&tables))?;
    let secrets = Arc::new(LocalSecrets::open(secrets.clone(), clock.clone()).with_context(|| unreadable(&secrets))?);
    repair_line_files(data)?;
    let messages = data.join("queues.db");
    folder::open(&messages).with_context(|| unreadable(&messages))?;
    let kept_queues = Arc::new(KeptQueues::open(&messages, clock.clone()).with_context(|| unreadable(&messages))?);
    let blobs = Arc::new(BlobFiles(data.join("blobs")));
    let outside = AppQueues::new(data.join("queues"), kept_queues.clone(), options.app_queue.clone()).await;
    let queues = Arc::new(LocalQueues::new(&config, Arc::new(outside)));
    let ports = Ports {
        dynamodb: engine.client(),
        clock,
        random: Arc::new(SystemRandom),
        queues: queues.clone(),
        secrets: secrets.clone(),
        blobs: blobs.clone(),
        mailer: Arc::new(MailFiles(data.clone())),
    };
    let context = Arc::new(Context::new(config, ports).with_relay(Arc::new(RelayFiles(data.clone()))));
    let api_key = secrets.provision(&context).await?;
    Ok(Services { context, engine, queues, kept_queues, blobs, api_key })
}

/// Makes the files that people follow, and leaves only whole lines in them.
fn repair_line_files(data: &Path) -> std::io::Result<()> {
    fs::create_dir_all(data.join("mail"))?;
    folder::open(&data.join("queues/app.jsonl"))?;
    let queues =
        fs::read_dir(data.join("queues"))?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let queues = queues.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    queues.chain([data.join(NOTICES)]).try_for_each(|path| folder::drop_torn_line(&mut folder::open(&path)?))
}

fn greet(addresses: &Addresses, file: &Path) {
    let Addresses { api_url, ingest_url, aws_url, outbox_table, .. } = addresses;
    terminal::report("Ulak is running. Press Ctrl-C to stop it.");
    terminal::report(&format!("  API       {api_url}"));
    terminal::report(&format!("  Console   {api_url}/console"));
    terminal::report(&format!("  Ingest    {ingest_url}"));
    terminal::report(&format!("  AWS SDKs  {aws_url} (outbox table: {outbox_table})"));
    terminal::report(&format!("  API key   in {}", file.display()));
}

async fn sweep(context: Arc<Context>) -> anyhow::Result<()> {
    loop {
        sleep(ulak_ops::sweep_interval(context.config.pace)).await;
        if let Err(error) = ulak_ops::Sweeper::new(&context).sweep().await {
            tracing::error!(%error, "a sweep failed");
        }
    }
}

/// Runs at the start too, since a laptop misses most while it is off.
async fn reconcile(context: Arc<Context>, transport: Arc<dyn Transport>) -> anyhow::Result<()> {
    let interval = context.config.pace.scale(HOUR);
    // At high speed, a provider that hangs must not put the other sources' next run off for minutes.
    let time_left = interval.clamp(10 * SECOND, RECONCILER_TIMEOUT);
    loop {
        if let Err(error) = ulak_receive::Reconciler::new(&context).reconcile(transport.as_ref(), time_left).await {
            tracing::error!(%error, "reconciliation could not start");
        }
        sleep(interval.max(SECOND / 4)).await;
    }
}

async fn export_spans(exporter: SpanExporter) -> anyhow::Result<()> {
    loop {
        sleep(SECOND / 10).await;
        exporter.flush(MINUTE).await;
    }
}

async fn watch_outbox(engine: Engine) -> anyhow::Result<()> {
    loop {
        sleep(STREAM_POLL).await;
        engine.outbox_written.send_replace(());
    }
}

/// Removes expired items. The store already treats them as gone, so this only frees space.
async fn expire(engine: Engine) -> anyhow::Result<()> {
    sleep(MINUTE).await;
    loop {
        let database = engine.database.clone();
        if let Err(error) = tokio::task::spawn_blocking(move || database.sweep_ttl()).await? {
            tracing::error!(%error, "expired items were not removed");
        }
        sleep(HOUR).await;
    }
}
