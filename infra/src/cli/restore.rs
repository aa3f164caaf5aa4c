//! `ulak restore`: the steps before and after the deploy that moves a stack onto a restored or kept table.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use aws_sdk_dynamodb::{
    Client,
    primitives::DateTime,
    types::{PointInTimeRecoverySpecification, TableStatus, TimeToLiveSpecification, TimeToLiveStatus},
};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use serde_json::json;
use ulak_core::Timestamp;
use ulak_store::{
    ports::{SystemClock, SystemRandom},
    restore::{self, BringBack, Pass, Progress, Reapplied, RestoreTable},
};

use super::{
    api::Api,
    audit,
    error::{failure, misuse},
    input::{self, Confirmation},
    output::{Output, note},
    target::{Stack, TargetOptions, aws_reason},
};

const POLL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(super) struct Restore {
    /// Copy the stack's table as it was at this time; omit this flag to finish a restore after its deploy
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    to: Option<Timestamp>,
    /// Undo the deletion of this tenant or of its endpoints; '*' means all tenants. Other deletions are applied again
    #[arg(long, value_name = "NAME")]
    bring_back_tenant: Vec<String>,
    /// Undo the deletion of this source; '*' means all sources. Other deletions are applied again
    #[arg(long, value_name = "NAME")]
    bring_back_source: Vec<String>,
    /// The table that the stack used before; needed only if the run with --to was interrupted
    #[arg(long, value_name = "TABLE", conflicts_with = "to")]
    former_table: Option<String>,
    #[command(flatten)]
    confirmation: Confirmation,
}

impl Restore {
    pub(super) async fn run(self, target: TargetOptions, out: &Output) -> Result<()> {
        let mut target = target.find().await?;
        let stack = target.stack.take().ok_or_else(|| misuse("only a stack has backups", "add --stack NAME"))?;
        match self.to {
            Some(time) => self.prepare(&stack, time, out).await,
            None => {
                set_up_table(&stack).await?;
                self.finish(&stack).await?;
                audit::wake_overdue(&Api::new(target)?, out).await
            }
        }
    }

    async fn prepare(&self, stack: &Stack, time: Timestamp, out: &Output) -> Result<()> {
        // Named by its time, so that a second run goes on with the same copy.
        let name = format!("{}{}", copy_prefix(stack), time.secs());
        let former = stack.output("TableName")?;
        if name == former {
            return Err(misuse(format!("the stack already uses {name}"), "leave out --to to finish the restore"));
        }
        copy(stack, &name, time).await?;
        let progress = table(stack, &name).progress().await?.unwrap_or_else(|| start(&name, former, time));
        let reapplied = self.reapply(stack, progress, Pass::BeforeSwitch).await?;
        out.either(&json!({"table": name, "reapplied": reapplied}), || out.line(&name))?;
        note(format!("The stack still uses its present table. To switch, deploy it with KeptTableName={name}."));
        note(format!("Then run `ulak restore --stack {}`.", stack.name));
        Ok(())
    }

    /// Applies what was revoked or erased between the copy and the deploy.
    async fn finish(&self, stack: &Stack) -> Result<()> {
        let name = stack.parameter("KeptTableName");
        let seconds = name.strip_prefix(&copy_prefix(stack)).and_then(|seconds| seconds.parse::<i64>().ok());
        let restored_to = seconds.map(|seconds| Timestamp::from_millis(seconds.saturating_mul(1000)));
        let progress = match (table(stack, name).progress().await?, restored_to, &self.former_table) {
            (Some(progress), ..) if progress.is_finished => return Ok(()),
            (Some(progress), _, None) => progress,
            (Some(progress), _, Some(former)) => Progress { former_table: former.trim().into(), ..progress },
            (None, Some(time), Some(former)) => start(name, former.trim(), time),
            (None, Some(_), None) => {
                let what = "the restore is not finished: deleted keys and erased payloads may be back";
                return Err(failure(what, "name the table that the stack used before with --former-table"));
            }
            (None, None, Some(_)) => {
                return Err(misuse(format!("`ulak restore --to` did not make {name}"), "leave out --former-table"));
            }
            (None, None, None) => {
                note(format!("`ulak restore --to` did not make {name}, so it is taken as it is."));
                return Ok(());
            }
        };
        self.reapply(stack, progress, Pass::AfterSwitch).await.map(drop)
    }

    async fn reapply(&self, stack: &Stack, mut progress: Progress, pass: Pass) -> Result<Reapplied> {
        let copy = table(stack, &progress.table);
        let former = table(stack, &progress.former_table);
        copy.save_progress(&progress).await?;
        let trimmed = |name: &String| name.trim().to_owned();
        progress.bring_back.tenants.extend(self.bring_back_tenant.iter().map(trimmed));
        progress.bring_back.sources.extend(self.bring_back_source.iter().map(trimmed));

        note(format!("Reading {} for what has been revoked or erased since.", progress.former_table));
        let restore = restore::Restore::new(&copy, &former, progress.clone());
        let review = restore.review(pass).await?;
        let deletions = review.deletions();
        if !deletions.is_empty() {
            note(
                "These have been deleted since. To undo that, name them with --bring-back-tenant or --bring-back-source.",
            );
            deletions.iter().for_each(|deletion| note(format!("  {deletion}")));
            self.confirmation.ask("delete them from the copy too")?;
        }
        copy.save_progress(&progress).await?;
        let reapplied = restore.apply(review).await?;
        progress.is_finished = pass == Pass::AfterSwitch;
        copy.save_progress(&progress).await?;

        let counts = input::given(&reapplied).into_iter().filter(|(_, count)| *count != 0);
        counts.for_each(|(name, count)| note(format!("Applied again: {}: {count}", name.replace('_', " "))));
        Ok(reapplied)
    }
}

fn copy_prefix(stack: &Stack) -> String {
    format!("{}-restored-", stack.name)
}

fn table(stack: &Stack, name: &str) -> RestoreTable {
    RestoreTable::new(Client::new(&stack.sdk), name, Arc::new(SystemClock), Arc::new(SystemRandom))
}

fn start(copy: &str, former: &str, restored_to: Timestamp) -> Progress {
    let bring_back = BringBack::default();
    Progress { table: copy.into(), former_table: former.into(), restored_to, bring_back, is_finished: false }
}

async fn copy(stack: &Stack, name: &str, time: Timestamp) -> Result<()> {
    let dynamodb = Client::new(&stack.sdk);
    let restore = dynamodb.restore_table_to_point_in_time().source_table_name(stack.output("TableName")?);
    match restore.target_table_name(name).restore_date_time(DateTime::from_secs(time.secs())).send().await {
        Err(why) if !matches!(why.code(), Some("TableAlreadyExistsException" | "TableInUseException")) => {
            let hint = "give a time from 35 days to five minutes ago, with the credentials that deploy the stack";
            return Err(failure(format!("cannot restore the table: {}", aws_reason(why)), hint));
        }
        _ => note(format!("Restoring into {name}. That can take hours. After a Ctrl-C, run this command again.")),
    }
    loop {
        let table = dynamodb.describe_table().table_name(name).send().await.map_err(refused)?.table;
        if table.context("DynamoDB did not describe the copy")?.table_status == Some(TableStatus::Active) {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}

/// A restore leaves these settings behind, and the template cannot reach a table that it did not make.
async fn set_up_table(stack: &Stack) -> Result<()> {
    let dynamodb = Client::new(&stack.sdk);
    let table = stack.parameter("KeptTableName");
    if table.is_empty() {
        let hint = "start with --to TIME, or deploy with the parameter KeptTableName";
        return Err(failure(format!("the stack {} is not on a kept table", stack.name), hint));
    }
    let expiry = dynamodb.describe_time_to_live().table_name(table).send().await.map_err(refused)?;
    let expiry = expiry.time_to_live_description.and_then(|expiry| expiry.time_to_live_status);
    if !matches!(expiry, Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling)) {
        let expiry = TimeToLiveSpecification::builder().attribute_name("ttl").enabled(true).build()?;
        let update = dynamodb.update_time_to_live().table_name(table).time_to_live_specification(expiry);
        update.send().await.map_err(refused)?;
    }
    let backups = PointInTimeRecoverySpecification::builder().point_in_time_recovery_enabled(true).build()?;
    let update = dynamodb.update_continuous_backups().table_name(table).point_in_time_recovery_specification(backups);
    update.send().await.map_err(refused)?;
    if stack.parameter("DeletionProtection") == "true" {
        dynamodb.update_table().table_name(table).deletion_protection_enabled(true).send().await.map_err(refused)?;
    }
    note(format!("{table} expires old records, and has backups."));
    Ok(())
}

fn refused(why: impl ProvideErrorMetadata + Into<anyhow::Error>) -> anyhow::Error {
    failure(format!("DynamoDB refused: {}", aws_reason(why)), "use the credentials that deploy the stack")
}
