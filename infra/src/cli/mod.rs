//! The commands. All but `dev`, `replay` and `verify` are clients of the management API.

mod api;
mod apply;
mod audit;
mod doctor;
mod error;
mod follow;
mod forward;
mod import;
mod input;
mod manage;
mod output;
mod record;
#[cfg(test)]
mod reference;
mod restore;
mod signer;
mod status;
mod tail;
mod target;
mod usage;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::{
    api::Api,
    manage::{deliveries, endpoints, event_types, events, jobs, send, set_aside, sources, tenants, tokens},
    output::{Output, note},
    target::TargetOptions,
};
use crate::local;

/// A serverless webhook gateway
#[derive(Parser)]
#[command(name = "ulak", version, after_help = "New here? Run `ulak dev --demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON for scripts instead of tables
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    target: TargetOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole gateway on this machine, without an AWS account
    Dev(local::DevOptions),
    #[command(flatten)]
    Remote(Box<Remote>),
    /// Check a gateway's setup, and receive and send one test event; exit 1 if a check fails
    Doctor(doctor::Doctor),
    /// Restore a stack's table from its backup, or finish a restore after its deploy
    Restore(restore::Restore),
    /// Copy another service's records into Ulak
    #[command(subcommand)]
    Import(import::Command),
    /// Post saved events to your app, signed again with ULAK_SECRET
    ///
    /// This command replays files, and needs no gateway. To replay events that a source has stored, use `ulak events
    /// replay`. To publish outbox rows, use `ulak set-aside replay`.
    Replay(forward::Replay),
    /// Check the signature of a saved request, and explain why it is invalid
    Verify(verify::Args),
    /// Print a completion script for your shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Remote {
    /// Show what needs attention in receiving and sending
    Status(status::Status),
    /// Count what was sent or received, by day and type
    Usage(usage::Usage),
    /// Print a short-lived link to the console
    Console,
    /// Publish an event
    Send(send::Send),
    /// Publish the events in a file; exit 1 if any event is not stored
    Publish(manage::publish::Publish),
    /// Follow events and deliveries as they happen
    Tail(tail::Tail),
    /// Make sources, event types, tenants and endpoints match TOML files
    Apply(apply::Apply),
    /// Print the current settings as a file for `ulak apply`
    Pull,
    /// Forward a source's events to your local app, with a new signature if ULAK_SECRET is set
    Listen(forward::Listen),
    /// Save a source's events as fixtures
    Export(forward::Export),
    /// Check that every event and delivery is finished or on schedule; exit 1 if any is overdue
    Audit(audit::Audit),
    /// Manage sources, the provider accounts that Ulak receives webhooks from
    #[command(subcommand, alias = "source")]
    Sources(sources::Command),
    /// Manage tenants, the customers that you send events to
    #[command(subcommand, alias = "tenant")]
    Tenants(tenants::Command),
    /// Manage endpoints, the addresses that a tenant's events go to
    #[command(subcommand, alias = "endpoint")]
    Endpoints(endpoints::Command),
    /// Manage the catalogue of the event types that you send
    #[command(subcommand, alias = "event-type")]
    EventTypes(event_types::Command),
    /// Inspect, replay and erase received and published events
    #[command(subcommand, alias = "event")]
    Events(events::Command),
    /// Inspect, resend, cancel and pause deliveries
    #[command(subcommand, alias = "delivery")]
    Deliveries(deliveries::Command),
    /// Inspect and replay outbox rows that could not be published
    #[command(subcommand)]
    SetAside(set_aside::Command),
    /// Manage the tokens that read a tenant's feed
    #[command(subcommand, alias = "token")]
    Tokens(tokens::Command),
    /// Find or erase all events about one person or thing
    #[command(subcommand, alias = "subject")]
    Subjects(manage::subjects::Command),
    /// Manage API keys and their roles
    #[command(subcommand, alias = "key")]
    Keys(manage::access::Keys),
    /// List who changed or revealed what
    Activity(manage::access::Activity),
    /// Follow background jobs, such as recoveries
    #[command(subcommand, alias = "job")]
    Jobs(jobs::Command),
}

pub fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => cli.run(),
        // The message quotes the user's input, so it goes through `note`, which makes it safe for a terminal.
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(note);
            ExitCode::from(2)
        }
        Err(help) => help.exit(),
    }
}

impl Cli {
    fn run(self) -> ExitCode {
        let out = Output::new(self.json);
        let outcome = match self.command {
            // `verify` chooses among three exit codes itself.
            Command::Verify(args) => return verify::run(args),
            Command::Dev(_) if self.target.stack.is_some() => {
                Err(error::misuse("`ulak dev` runs a gateway of its own", "leave --stack out"))
            }
            // `dev` builds a Tokio runtime of its own.
            Command::Dev(options) => local::dev(options),
            Command::Remote(command) => {
                block_on(async { command.run(&Api::new(self.target.find().await?)?, &out).await })
            }
            Command::Restore(restore) => block_on(restore.run(self.target, &out)),
            Command::Doctor(doctor) => block_on(doctor.run(self.target, &out)),
            Command::Import(import) => block_on(import.run(self.target, &out)),
            Command::Replay(replay) => block_on(replay.run(&out)),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "ulak", &mut script);
                out.bytes(&script)
            }
        };
        outcome.map_or_else(|error| error::report(&error), |()| ExitCode::SUCCESS)
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(Box::pin(work))
}

impl Remote {
    async fn run(self, api: &Api, out: &Output) -> Result<()> {
        match self {
            Self::Status(command) => command.run(api, out).await,
            Self::Usage(command) => command.run(api, out).await,
            Self::Console => manage::link(api.post("console-link"), out).await,
            Self::Send(command) => command.run(api, out).await,
            Self::Publish(command) => command.run(api, out).await,
            Self::Subjects(command) => command.run(api, out).await,
            Self::Keys(command) => command.run(api, out).await,
            Self::Activity(command) => command.run(api, out).await,
            Self::Tail(command) => command.run(api, out).await,
            Self::Apply(command) => command.run(api, out).await,
            Self::Pull => apply::pull(api, out).await,
            Self::Listen(command) => command.run(api, out).await,
            Self::Export(command) => command.run(api, out).await,
            Self::Audit(command) => command.run(api, out).await,
            Self::Sources(command) => command.run(api, out).await,
            Self::Tenants(command) => command.run(api, out).await,
            Self::Endpoints(command) => command.run(api, out).await,
            Self::EventTypes(command) => command.run(api, out).await,
            Self::Events(command) => command.run(api, out).await,
            Self::Deliveries(command) => command.run(api, out).await,
            Self::SetAside(command) => command.run(api, out).await,
            Self::Tokens(command) => command.run(api, out).await,
            Self::Jobs(command) => command.run(api, out).await,
        }
    }
}
