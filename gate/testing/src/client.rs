//! A bare MCP client over HTTP, so that tests see exactly what is on the wire.

use serde_json::{Value, json};

pub const PROTOCOLS: [&str; 3] = ["2025-06-18", "2025-11-25", "2026-07-28"];

/// Trusts no certificate, which spares each client the reading of all the system's.
pub fn plain_http() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    key: String,
    pub protocol: &'static str,
}

/// A JSON-RPC request. The newest protocol has no handshake, so each request describes its client.
pub fn request(protocol: &str, method: &str, mut params: Value) -> Value {
    if protocol >= "2026-07-28" {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": protocol,
            "io.modelcontextprotocol/clientInfo": { "name": "tests", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": {},
        });
    }
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

impl Client {
    pub fn new(url: String, key: &str) -> Self {
        let http = plain_http().build().unwrap();
        Self { http, url, key: key.to_owned(), protocol: "2025-11-25" }
    }

    /// A POST with the key and the headers that MCP asks for, and no body yet.
    pub fn post(&self) -> reqwest::RequestBuilder {
        (self.http.post(&self.url).bearer_auth(&self.key))
            .header("Accept", "application/json, text/event-stream")
            .header("Content-Type", "application/json")
            .header("MCP-Protocol-Version", self.protocol)
    }

    pub async fn send(&self, method: &str, params: Value) -> reqwest::Response {
        let mut post = self.post().header("Mcp-Method", method);
        if let Some(name) = params["name"].as_str().or(params["uri"].as_str()).filter(|_| self.protocol >= "2026-07-28")
        {
            post = post.header("Mcp-Name", name);
        }
        post.json(&request(self.protocol, method, params)).send().await.unwrap()
    }

    /// The whole JSON-RPC reply.
    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        let text = self.send(method, params).await.text().await.unwrap();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
    }

    pub async fn tools(&self) -> Value {
        self.rpc("tools/list", json!({})).await["result"]["tools"].take()
    }

    /// A call's structured content, or the text of its error. Checks the rules that hold for every result.
    pub async fn try_call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let mut reply = self.rpc("tools/call", json!({ "name": tool, "arguments": arguments })).await;
        if let Some(message) = reply["error"]["message"].as_str() {
            return Err(message.to_owned());
        }
        let mut result = reply["result"].take();
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        assert!(text.len() <= 40_000, "{tool} gave {} bytes", text.len());
        if result["isError"] == true {
            assert!(result.get("structuredContent").is_none(), "an error must be text only");
            return Err(text);
        }
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), result["structuredContent"]);
        Ok(result["structuredContent"].take())
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let shown = format!("{:.300}", arguments.to_string());
        self.try_call(tool, arguments).await.unwrap_or_else(|error| panic!("{tool} {shown}: {error}"))
    }

    pub async fn error(&self, tool: &str, arguments: Value) -> String {
        let shown = format!("{:.300}", arguments.to_string());
        self.try_call(tool, arguments).await.map(|output| panic!("{tool} {shown} succeeded: {output}")).unwrap_err()
    }

    /// Every page of a listing.
    pub async fn pages(&self, tool: &str, mut arguments: Value) -> Vec<Value> {
        let mut pages = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone()).await;
            assert_eq!(page["has_more"] == true, page["next_cursor"].is_string());
            arguments["cursor"] = page["next_cursor"].clone();
            pages.push(page);
            if arguments["cursor"].is_null() {
                return pages;
            }
            assert!(pages.len() < 1000, "{tool} never ends");
        }
    }

    /// The rows under `field` of every page, as one array.
    pub async fn all(&self, tool: &str, arguments: Value, field: &str) -> Value {
        self.pages(tool, arguments).await.iter().flat_map(|page| page[field].as_array().unwrap().clone()).collect()
    }
}
