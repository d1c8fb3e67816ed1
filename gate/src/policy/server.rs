//! One running application.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::access::Caller;
use crate::access::oauth::OAuth;
use crate::catalog::{Call, Context, Granted, Secrets};
use crate::db::{Database, Tx, Within};
use crate::values::error::Result;
use crate::values::output::{ARGUMENT_NOTE, Output};

/// Does the application's background work that is due, and says how soon more will be if nothing is written
/// meanwhile. It logs its own failures.
pub type Job = for<'a> fn(&'a Context) -> BoxFuture<'a, Option<std::time::Duration>>;

/// Background work that keeps its own time, as with [`Database::rest`].
pub type Worker = for<'a> fn(&'a Context) -> BoxFuture<'a, ()>;

pub struct Server {
    pub context: Context,
    /// For read operations alone: the database, or a replica of it that may be a moment behind.
    pub reads: Database,
    /// Set while `serve` accepts OAuth tokens.
    pub oauth: Option<std::sync::Arc<OAuth>>,
    pub jobs: &'static [Job],
    pub workers: &'static [Worker],
    /// The application's, as clients are told it.
    pub version: &'static str,
}

impl std::ops::Deref for Server {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Server {
    /// The only place where an operation's handler is called. It needs the gate's proof.
    /// After an error, a transaction must be rolled back, at least to a savepoint.
    pub(crate) async fn invoke(
        &self,
        caller: &Caller,
        granted: Granted<'_>,
        within: &Within,
        arguments: Value,
        tx: &mut Tx,
        secrets: &mut Secrets,
    ) -> Result<Output> {
        // The call owns both while it runs.
        let lent = std::mem::replace(tx, self.database.read(caller.scope()));
        let mut call = Call::new(self, caller, lent, std::mem::take(secrets));
        let output = async {
            call.tx.switch_scope(caller.scope()).await?;
            call.tx.narrow(within.clone()).await?;
            let (spec, mut output) = (granted.entry().spec, granted.entry().run(arguments, &mut call).await?);
            if let Some(note) = call.tx.take_notes() {
                output = output.with(&format!("\"{ARGUMENT_NOTE}\":{}", Value::from(note)));
            }
            if let Some(remark) = self.gate.catalog().remark().filter(|_| !spec.effect.is_write())
                && let Some((field, text)) = remark(spec, &mut call).await?
            {
                output = output.with(&format!("\"{field}\":{}", Value::from(text)));
            }
            let output = output.finish()?;
            call.tx.switch_scope(caller.scope().as_team()).await?;
            call.tx.narrow(None).await?;
            Ok(output)
        };
        let output = output.await;
        call.tx.forget_within();
        (*tx, *secrets) = (call.tx, call.secrets);
        output
    }
}
