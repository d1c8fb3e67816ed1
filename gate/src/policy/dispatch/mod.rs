//! The path of every call, whatever transport or surface it came by.

pub(crate) mod cancel;
mod span;
mod write;

use mcp_gate_base::telemetry::rename_current_span;
use serde_json::{Map, Value};
pub(crate) use span::{traced, traced_as};
use tracing::Instrument;

use super::rules::names;
use super::runs::Run;
use super::{Server, audit};
use crate::access::Caller;
use crate::catalog::{Effect, Entry, Granted, Secrets, Spec};
use crate::db::Tx;
use crate::metrics;
use crate::values::arguments;
use crate::values::error::{Result, ToolError};
use crate::values::output::Output;

impl Server {
    /// Runs one operation for `caller`, in one span. Neither arguments nor results are logged.
    /// What the surface has not `offered` is refused like anything else that is not granted.
    pub async fn call(
        &self,
        caller: &Caller,
        name: &str,
        arguments: Map<String, Value>,
        offered: impl Fn(&Spec) -> bool,
    ) -> Result<Output> {
        let granted = self.gate.find(caller.role, &caller.tools, name).filter(|granted| offered(&granted.entry().spec));
        // A name that is not in the catalog is the caller's own text.
        let tool = granted.map_or("unknown", |granted| granted.entry().spec.name);
        rename_current_span(|| format!("tools/call {tool}"));
        let span = tracing::info_span!("call", tool, tenant = caller.tenant, agent = caller.tools.label());
        let started = std::time::Instant::now();
        let mut denial = None;
        let result = match granted {
            Some(granted) => self.run(caller, granted, arguments, &mut denial).instrument(span.clone()).await,
            None => Err(ToolError::UnknownTool),
        };
        let took = started.elapsed();
        metrics::count_call(tool, result.as_ref().map_or_else(ToolError::outcome, |_| "ok"), took);
        let micros = took.as_micros() as u64;
        match &result {
            Ok(_) => tracing::info!(parent: &span, outcome = "ok", micros),
            Err(ToolError::Internal(cause)) => tracing::error!(parent: &span, outcome = "failed", micros, ?cause),
            Err(error) => {
                tracing::info!(parent: &span, outcome = error.outcome(), micros);
                let (catalog, reason) = (self.gate.catalog(), denial.as_deref().unwrap_or(error.outcome()));
                audit::record_refusal_as(catalog, &self.database, caller, name, error, reason).instrument(span).await;
            }
        }
        result
    }

    /// `denial` gets the audit log's words for what turned a write down, if the agent's config or a pause did.
    async fn run(
        &self,
        caller: &Caller,
        granted: Granted<'_>,
        arguments: Map<String, Value>,
        denial: &mut Option<String>,
    ) -> Result<Output> {
        let run = Run::of_call(self, caller).await?;
        let result = self.perform(caller, granted, run.as_ref(), arguments, denial).await;
        if let Some(run) = &run
            && let Err(error) = Box::pin(run.note(self, caller, &result)).await
        {
            // A run reads nothing that its reviewer is not told of. A write has happened, and must say so.
            if !granted.entry().spec.effect.is_write() {
                return Err(error);
            }
            tracing::warn!(?error, "cannot note what a run's write showed it");
        }
        result
    }

    async fn perform(
        &self,
        caller: &Caller,
        granted: Granted<'_>,
        run: Option<&Run>,
        arguments: Map<String, Value>,
        denial: &mut Option<String>,
    ) -> Result<Output> {
        let entry = granted.entry();
        let rules = &entry.definition().rules;
        self.refuse_managed_fields(caller, entry, &arguments)?;
        let mut arguments = arguments::clean(rules, arguments)?;
        let source = if entry.spec.effect == Effect::Read { &self.reads } else { &self.database };
        let mut reading = source.read(caller.scope().as_team());
        let within = names::resolve_scope(granted.freedom(), &mut reading).await?;
        if let Some(freedom) = granted.freedom().filter(|_| within.is_some() || entry.spec.effect.is_write()) {
            names::warn_once(caller.tools.label(), freedom, &mut reading).await?;
        }
        reading.switch_scope(caller.scope()).await?;
        reading.narrow(within.clone()).await?;
        self.resolve_ids(rules, &mut arguments, &mut reading).await?;
        if entry.spec.effect.is_write() {
            let write = write::Write { server: self, caller, granted, within, run, note: reading.take_notes(), denial };
            // Boxed, so that a read does not carry a write's large state around.
            return Output::of(&Box::pin(write.submit(arguments)).await?);
        }
        self.invoke(caller, granted, &within, arguments, &mut reading, &mut Secrets::default()).await
    }

    /// Replaces each alias among the arguments with its record's own id. A request stores that id, so what is
    /// approved is the record that was previewed, whoever has the name by then.
    async fn resolve_ids(&self, rules: &Value, arguments: &mut Value, tx: &mut Tx) -> Result<()> {
        for arguments::Alias { path, prefix, text } in arguments::aliases(rules, arguments, "") {
            let entity = self.gate.catalog().entities().iter().find(|entity| entity.prefix == prefix);
            *text = match entity.and_then(|entity| entity.resolve_id) {
                Some(resolve) => resolve(text, &path, tx).await?,
                None => format!("{prefix}-{}", arguments::id_number(prefix, text, &path)?),
            };
        }
        Ok(())
    }

    /// Says how to change a field that a write was sent but only another operation sets. It names
    /// that operation only to a caller who may run it.
    fn refuse_managed_fields(&self, caller: &Caller, entry: &Entry, given: &Map<String, Value>) -> Result<()> {
        let entity = self.gate.catalog().entity(entry.spec.category).filter(|_| entry.spec.effect.is_write());
        let (rules, items) = (&entry.definition().rules["properties"], entry.batch.unwrap_or_default());
        for (field, setters) in entity.map_or(&[][..], |entity| entity.spec.set_by) {
            let in_item = || given.get(items)?.as_array()?.iter().position(|item| item.get(field).is_some());
            let path = match in_item() {
                Some(index) => format!("{items}[{index}].{field}"),
                None if given.contains_key(*field) && rules.get(field).is_none() => field.to_string(),
                None => continue,
            };
            let is_granted = |setter: &&str| self.gate.find(caller.role, &caller.tools, setter).is_some();
            let way_out = match setters.iter().copied().filter(is_granted).collect::<Vec<_>>().join(" or ") {
                none if none.is_empty() => "Leave it out, and ask a person to change it.".to_owned(),
                granted => format!("Use {granted} to change it."),
            };
            let problem = format!("{} It is never written directly. {way_out}", arguments::NO_SUCH_ARGUMENT);
            return Err(ToolError::invalid(path, problem));
        }
        Ok(())
    }
}
