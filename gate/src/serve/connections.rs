//! Accepts a bounded number of connections, and closes those that stall. `axum::serve` does neither.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mcp_gate_base::web::head::MAX_HEAD_BYTES;
use socket2::SockRef;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use super::socket::Socket;
use crate::serve::limits::address::Peer;

/// Connections that the kernel holds until they are accepted. Beyond it, a client's next try is a second later.
const BACKLOG: i32 = 1024;
/// How long a connection in one of the last places has to send its headers.
const CROWDED_TIMEOUT: Duration = Duration::from_secs(2);
const LINGER: Duration = Duration::from_secs(2);

pub struct Connections {
    most: usize,
    places: Arc<Semaphore>,
    /// Two thirds of the places. A connection in the rest is closed after one request, so that clients
    /// who keep theirs open cannot shut out a health check or another tenant.
    lasting_places: Arc<Semaphore>,
    timeout: Duration,
}

impl Connections {
    pub fn new(most: usize, timeout: Duration) -> Self {
        let places = |count| Arc::new(Semaphore::new(count));
        Self { most, places: places(most), lasting_places: places(most * 2 / 3), timeout }
    }

    pub fn open(&self) -> usize {
        self.most - self.places.available_permits()
    }

    /// Serves until `stop`, and then until the requests in flight are answered.
    pub async fn serve(&self, listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
        let (stopping, _) = watch::channel(());
        tokio::select! {
            () = self.accept(listener, router, &stopping) => {}
            () = stop => {}
        }
        stopping.send_replace(());
        stopping.closed().await;
    }

    async fn accept(&self, mut listener: TcpListener, router: Router, stopping: &watch::Sender<()>) {
        let _ = SockRef::from(&listener).listen(BACKLOG);
        loop {
            let (stream, address) = Listener::accept(&mut listener).await;
            let Ok(place) = self.places.clone().acquire_owned().await else { return };
            let lasting = self.lasting_places.clone().try_acquire_owned().ok();
            // Without TCP_NODELAY a reply can wait 40 ms for the client's delayed acknowledgement.
            let _ = stream.set_nodelay(true);
            // Ends a connection whose client has stopped reading.
            #[cfg(target_os = "linux")]
            let _ = SockRef::from(&stream).set_tcp_user_timeout(Some(self.timeout));
            let http = self.http(lasting.is_some());
            let serving = converse(Socket::new(stream), Peer(address.ip()), http, router.clone(), stopping.subscribe());
            tokio::spawn(async move {
                serving.await;
                drop((lasting, place));
            });
        }
    }

    fn http(&self, is_lasting: bool) -> http1::Builder {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            // This clock also runs between requests, so it closes idle connections too.
            .header_read_timeout(if is_lasting { self.timeout } else { self.timeout.min(CROWDED_TIMEOUT) })
            .keep_alive(is_lasting)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_HEAD_BYTES)
            // A call runs on when its client hangs up. PostgreSQL would go on with the query anyway,
            // and a client could start any number of them if hanging up gave the turn back.
            .half_close(true);
        http
    }
}

async fn converse(
    mut stream: Socket,
    peer: Peer,
    http: http1::Builder,
    router: Router,
    mut stopping: watch::Receiver<()>,
) {
    let router = TowerToHyperService::new(router);
    let remote = stream.remote();
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(peer);
        request.extensions_mut().insert(remote.clone());
        router.call(request)
    });
    let ended = {
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        tokio::select! {
            biased;
            ended = &mut connection => ended,
            _ = stopping.changed() => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    };
    // Closing with unread bytes resets the connection, and a client that is still sending would lose its refusal.
    if !ended.is_err_and(|error| error.is_timeout()) {
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}
