//! The only way in which prompts, resources and completion reach data: an ordinary call of a read operation.

use mcp_gate_base::telemetry::rename_current_span;
use serde_json::{Map, Value};

use super::View;
use crate::access::Caller;
use crate::catalog::{Effect, Service, Spec};
use crate::policy::Server;
use crate::values::error::{Result, ToolError};

/// One caller, during one request.
pub struct Reader<'a> {
    pub server: &'a Server,
    pub caller: &'a Caller,
    pub service: Option<&'static Service>,
    /// Such as `resources/read`.
    pub method: &'static str,
}

impl<'a> Reader<'a> {
    pub(super) fn view(&self) -> View<'a> {
        View::of(self.server, self.caller, self.service)
    }

    pub(super) fn may_run(&self, operation: &str) -> bool {
        self.view().find(operation).is_ok()
    }

    pub(super) async fn read(&self, operation: &'static str, arguments: Value) -> Result<Value> {
        let (view, arguments) = (self.view(), serde_json::from_value(arguments)?);
        let offered = |spec: &Spec| spec.effect == Effect::Read && view.offers(spec);
        let output = self.server.call(self.caller, operation, arguments, offered).await;
        rename_current_span(|| format!("{} {operation}", self.method));
        output?.to_value()
    }

    /// For a name that is not offered. It is logged and audited as an unknown tool is.
    pub(super) async fn unknown<T>(&self) -> Result<T> {
        let _refused = self.server.call(self.caller, "", Map::new(), |_| false).await;
        rename_current_span(|| format!("{} unknown", self.method));
        Err(ToolError::UnknownTool)
    }
}
