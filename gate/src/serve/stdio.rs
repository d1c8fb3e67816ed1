//! One JSON-RPC message a line. rmcp's own stdio transport has no limit on a line's length.

use std::io;
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdout};
use tokio::sync::{Mutex, mpsc};

use super::batches;
use super::handler::Handler;
use super::limits::MAX_MESSAGE_BYTES;
use crate::access::Caller;
use crate::access::standing::StandingGrant;
use crate::policy::Server;

/// Serves until stdin ends, Ctrl-C or SIGTERM.
pub async fn serve(server: Arc<Server>, caller: Caller) -> anyhow::Result<()> {
    crate::policy::background::start(server.clone());
    let output = Output(Arc::new(Mutex::new(tokio::io::stdout())));
    let (sender, messages) = mpsc::channel(1);
    tokio::spawn(read_messages(sender, output.clone()));
    let handler = Handler { server, grant: Some(Arc::new(StandingGrant::new(caller))) };
    let session = async {
        match handler.serve(Lines { messages, output }).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            // rmcp's message would quote the client's request.
            Err(_) => anyhow::bail!("the client did not open the session as MCP says it must"),
        }
    };
    tokio::select! {
        ended = session => ended,
        () = mcp_gate_base::shutdown_signal()? => Ok(()),
    }
}

/// Passes messages on, and answers a line that is too long or malformed without ending the session.
async fn read_messages(sender: mpsc::Sender<ClientJsonRpcMessage>, output: Output) -> io::Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    let mut in_long_line = false;
    loop {
        let mut line = Vec::new();
        if (&mut input).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let is_cut = line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
        if std::mem::replace(&mut in_long_line, is_cut) || line.trim_ascii().is_empty() {
            continue;
        }
        if let Some(refusal) = batches::refusal(&line) {
            output.clone().write(refusal).await?;
            continue;
        }
        let (id, code, message) = match serde_json::from_slice(&line) {
            _ if is_cut => (Value::Null, -32600, format!("The line is longer than {MAX_MESSAGE_BYTES} bytes.")),
            Ok(message) => match sender.send(message).await {
                Ok(()) => continue,
                Err(_) => return Ok(()),
            },
            Err(_) => match serde_json::from_slice::<Value>(&line) {
                // A notification is never answered.
                Ok(json) if json.get("method").is_some() && json.get("id").is_none() => continue,
                Ok(json) => (json["id"].clone(), -32600, "The line is not a JSON-RPC message.".to_owned()),
                Err(error) => (Value::Null, -32700, format!("The line is not JSON, or nests too deeply: {error}.")),
            },
        };
        output
            .clone()
            .write(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
            .await?;
    }
}

#[derive(Clone)]
struct Output(Arc<Mutex<Stdout>>);

impl Output {
    async fn write(self, message: impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        let mut stdout = self.0.lock().await;
        stdout.write_all(&line).await?;
        stdout.flush().await
    }
}

struct Lines {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.clone().write(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
