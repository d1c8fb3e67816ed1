//! Limits, and the metrics that show them. A test makes calls slow by locking a table, and waits for a state, not a time.

mod guesses;
mod monitoring;
mod rate;
mod shedding;
mod slow;

use reqwest::header::HeaderMap;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::browser::between;
use crate::support::receiver::eventually;
use crate::support::*;

fn watched_helpdesk() -> Helpdesk {
    Helpdesk::demo().with("TICKETS_METRICS_BIND", "127.0.0.1:0")
}

async fn get(url: &str) -> reqwest::Response {
    reqwest::Client::builder().no_proxy().build().unwrap().get(url).send().await.unwrap()
}

async fn scrape(server: &Running) -> String {
    let address = between(&server.log(), "Metrics on ", "/metrics").unwrap().to_owned();
    get(&format!("{address}/metrics")).await.text().await.unwrap()
}

async fn await_metric(server: &Running, name: &str, value: usize) {
    let line = format!("\ntickets_{name} {value}\n");
    eventually(async || scrape(server).await.contains(&line).then_some(())).await;
}

async fn count_tickets(client: &Client) -> reqwest::Response {
    client.send("tools/call", json!({ "name": "count_tickets" })).await
}

fn retry_after(headers: &HeaderMap) -> u64 {
    headers["retry-after"].to_str().unwrap().parse().unwrap()
}

/// A connection on which `text` has been sent.
async fn send_raw(server: &Running, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

fn post_head(path: &str, key: &str, framing: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n{framing}\r\n\r\n")
}

/// All that the server says before it closes the connection, which it must.
async fn until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let reading = tokio::time::timeout(std::time::Duration::from_secs(15), stream.read_to_string(&mut text));
    reading.await.expect("the connection stayed open").unwrap();
    text
}
