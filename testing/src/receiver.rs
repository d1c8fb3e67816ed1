//! A loopback server that stands in for a webhook's receiver.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;

/// The body of every answer, which must never be stored.
pub const ANSWER: &str = "words-of-the-receiver";
/// In place of a status: never answer.
pub const HANG: u16 = 0;

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    pub at: Instant,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Receiver {
    pub port: u16,
    requests: Arc<Mutex<Vec<Received>>>,
}

impl Receiver {
    /// Answers with these statuses in turn, and then with 200.
    pub async fn answering(statuses: &'static [u16]) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let status = {
                let mut log = log.lock().unwrap();
                log.push(Received { path: uri.to_string(), headers, body, at: Instant::now() });
                statuses.get(log.len() - 1).copied().unwrap_or(200)
            };
            if status == HANG {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(status).unwrap(), [("location", "/redirected")], ANSWER)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { port, requests }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn received(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }

    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        eventually(async || Some(self.received()).filter(|received| received.len() >= count)).await
    }
}

pub async fn eventually<T>(check: impl AsyncFn() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
