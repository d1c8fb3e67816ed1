//! rmcp's view of the server.
//!
//! This is written by hand. rmcp's `#[tool]` methods would each be a road to the database that
//! does not pass the gate.

use std::sync::Arc;

use crate::catalog::Service;
use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use mcp_gate_base::telemetry::TRACEPARENT;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult, ContentBlock,
    ErrorCode, GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, RequestMetaObject, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::socket::Remote;
use crate::access::standing::StandingGrant;
use crate::access::{Caller, keys};
use crate::policy::dispatch::{cancel, traced, traced_as};
use crate::policy::{Server, runs};
use crate::serve::limits::admission::note_failure;
use crate::surface::{self, Reader, View, completion, prompts, resources};
use crate::values::error::ToolError;
use crate::values::output::Output;

/// From this protocol on, hanging up is how a client cancels over HTTP. Earlier ones say that it is not.
const HANG_UP_CANCELS_FROM: &str = "2026-07-28";
const GRANT_LOST: &str = "The user that this server acts as was deactivated, deleted or given a lesser role.";
/// Each is one answer for what does not exist and what is not offered.
const NO_PROMPT: &str = "Unknown prompt. Use only the names in prompts/list.";
const NO_RESOURCE: &str = "No such resource was found. Check its address against resources/templates/list.";
const NO_REFERENCE: &str = "Unknown prompt or resource template. Use only those that this server lists.";
/// A longer address is not repeated in its error.
const MAX_ECHOED_BYTES: usize = 2_000;

type IsCancelled = Box<dyn Fn() -> bool + Send>;

#[derive(Clone)]
pub struct Handler {
    pub server: Arc<Server>,
    /// Over stdio, the grant that the process was started with. Over HTTP, each request brings its own.
    pub grant: Option<Arc<StandingGrant>>,
}

impl Handler {
    /// Runs a tool. An unknown one is a protocol error. Any other failure is a text, which the model can read and correct.
    pub(super) async fn call(
        &self,
        request: CallToolRequestParams,
        meta: &RequestMetaObject,
        http: Option<&Parts>,
        is_cancelled: IsCancelled,
    ) -> Result<Result<Output, String>, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let caller = &*self.caller(http).await?;
        let call = surface::call(&self.server, caller, service(&self.server, http), &request.name, arguments);
        let call = runs::with_key(run_key(http), cancel::watching(is_cancelled, call));
        match traced(caller, traceparent(meta, http), call).await {
            Ok(output) => Ok(Ok(output)),
            Err(error @ ToolError::UnknownTool) => Err(ErrorData::invalid_params(error.to_string(), None)),
            Err(error) => {
                if let Some(request) = http {
                    note_failure(&request.extensions, &error);
                }
                Ok(Err(
                    Box::pin(crate::policy::approvals::own::explain(&self.server, caller, &request.name, &error)).await
                ))
            }
        }
    }

    async fn caller(&self, http: Option<&Parts>) -> Result<Arc<Caller>, ErrorData> {
        let Some(grant) = &self.grant else {
            let from_key = http.and_then(|request| request.extensions.get().cloned());
            return from_key.ok_or_else(|| ErrorData::invalid_request("The request is not authenticated.", None));
        };
        let caller = grant.caller(&self.server.database).await.map_err(|error| {
            tracing::error!(%error, "cannot check the grant");
            ErrorData::internal_error("The database does not answer. Try again.", None)
        })?;
        caller.ok_or_else(|| ErrorData::invalid_request(GRANT_LOST, None))
    }

    /// Answers a request for prompts, resources or completion with all that surrounds a tool's call. The outer error
    /// is one of the protocol's own. `answer` is boxed, so that a tool's call does not carry its state around.
    async fn reading<T>(
        &self,
        method: &'static str,
        context: &RequestContext<RoleServer>,
        answer: impl for<'a> FnOnce(&'a Reader<'a>) -> BoxFuture<'a, Result<T, ToolError>>,
    ) -> Result<Result<T, ToolError>, ErrorData> {
        let advertised = capabilities(&self.server);
        let is_advertised = match method.split('/').next() {
            Some("prompts") => advertised.prompts.is_some(),
            Some("resources") => advertised.resources.is_some(),
            _ => advertised.completions.is_some(),
        };
        if !is_advertised {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method, None));
        }
        let http = context.extensions.get();
        let caller = &*self.caller(http).await?;
        let reader = Reader { server: &self.server, caller, service: service(&self.server, http), method };
        Ok(traced_as(method, caller, traceparent(&context.meta, http), runs::with_key(run_key(http), answer(&reader)))
            .await)
    }
}

/// What the application has. What a caller is offered of it is in the lists, which may be empty.
fn capabilities(server: &Server) -> ServerCapabilities {
    let catalog = server.gate.catalog();
    let (has_prompts, has_resources) = (!catalog.prompts().is_empty(), !catalog.resources().is_empty());
    let mut capabilities = ServerCapabilities::builder().enable_tools().build();
    capabilities.prompts = has_prompts.then(Default::default);
    capabilities.resources = has_resources.then(Default::default);
    capabilities.completions = (has_prompts || has_resources).then(Default::default);
    capabilities
}

/// Only a tool's call has a result for its failures.
fn protocol_error(error: ToolError, unknown: &'static str) -> ErrorData {
    match error {
        ToolError::UnknownTool => ErrorData::invalid_params(unknown, None),
        ToolError::Invalid { .. } | ToolError::NotFound { .. } | ToolError::Refused(_) => {
            ErrorData::invalid_params(error.to_string(), None)
        }
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

fn run_key(http: Option<&Parts>) -> Option<[u8; 32]> {
    keys::of_run(&http?.headers)
}

/// How to tell that the client has cancelled this request.
fn cancellation(context: &RequestContext<RoleServer>) -> IsCancelled {
    let notified = context.ct.clone();
    context.extensions.get().map_or_else(|| Box::new(move || notified.is_cancelled()) as IsCancelled, hang_up)
}

pub(super) fn hang_up(request: &Parts) -> IsCancelled {
    let protocol = request.headers.get("mcp-protocol-version").and_then(|protocol| protocol.to_str().ok());
    let remote = request.extensions.get::<Remote>().filter(|_| protocol >= Some(HANG_UP_CANCELS_FROM)).cloned();
    Box::new(move || remote.as_ref().is_some_and(Remote::has_hung_up))
}

fn service(server: &Server, http: Option<&Parts>) -> Option<&'static Service> {
    surface::service_at(server.gate.catalog(), http?.uri.path())
}

fn traceparent<'a>(meta: &'a RequestMetaObject, http: Option<&'a Parts>) -> Option<&'a str> {
    meta.get_traceparent().or_else(|| http?.headers.get(TRACEPARENT)?.to_str().ok())
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(capabilities(&self.server))
            .with_server_info(Implementation::new(mcp_gate_base::program::name(), self.server.version))
            .with_instructions(self.server.gate.catalog().instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let http = context.extensions.get();
        let caller = &*self.caller(http).await?;
        Ok(ListToolsResult::with_all_items(View::of(&self.server, caller, service(&self.server, http)).list()))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let listed = self.reading("prompts/list", &context, |reader| Box::pin(async { Ok(prompts::list(reader)) }));
        listed.await?.map(ListPromptsResult::with_all_items).map_err(|error| protocol_error(error, NO_PROMPT))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let (name, arguments) = (request.name, request.arguments.unwrap_or_default());
        let prompt = self.reading("prompts/get", &context, |reader| {
            Box::pin(async move { prompts::get(reader, &name, arguments).await })
        });
        prompt.await?.map(Into::into).map_err(|error| protocol_error(error, NO_PROMPT))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let listed = self.reading("resources/templates/list", &context, |reader| {
            Box::pin(async { Ok(ListResourceTemplatesResult::with_all_items(resources::templates(reader))) })
        });
        listed.await?.map_err(|error| protocol_error(error, NO_RESOURCE))
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let listed = self.reading("resources/list", &context, |reader| Box::pin(resources::list(reader, cursor)));
        listed.await?.map_err(|error| protocol_error(error, NO_RESOURCE))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let uri = request.uri;
        let echo = (uri.len() <= MAX_ECHOED_BYTES).then(|| serde_json::json!({ "uri": uri }));
        let read = self
            .reading("resources/read", &context, |reader| Box::pin(async move { resources::read(reader, &uri).await }));
        read.await?.map(Into::into).map_err(|error| match error {
            // rmcp gives it the code of the client's protocol.
            ToolError::UnknownTool | ToolError::NotFound { .. } => ErrorData::resource_not_found(NO_RESOURCE, echo),
            error => protocol_error(error, NO_RESOURCE),
        })
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        let completed = self.reading("completion/complete", &context, |reader| {
            Box::pin(async move { completion::complete(reader, &request.r#ref, &request.argument).await })
        });
        completed.await?.map_err(|error| protocol_error(error, NO_REFERENCE))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        match self.call(request, &context.meta, context.extensions.get(), cancellation(&context)).await? {
            Ok(output) => {
                Ok(CallToolResult::structured(output.to_value().map_err(|it| protocol_error(it, ""))?).into())
            }
            Err(text) => Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into()),
        }
    }
}
