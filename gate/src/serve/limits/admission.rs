//! Which requests run now, which wait, and which are refused.
//!
//! Each tenant has a bounded queue and a few turns of its own, and borrows the rest from a common stock.
//! All turns of one tenant are fewer than the pool's connections, so its flood leaves room for the others.
//! Time limits apply only before a request runs: once it has a turn, nothing here stops it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::access::Buckets;
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::Extensions;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};

use super::MAX_MESSAGE_BYTES;
use super::body::{self, SMALL_BYTES};
use super::starvation::{self, Starvation};
use super::{Refusal, Settings};
use crate::access::Caller;
use crate::values::error::ToolError;

const OWN_TURNS: usize = 2;
/// A tenant with more requests than this in flight is flooding the server.
const FLOOD: usize = 64;
/// As long as a statement may run, so that a call outwaits the slowest one ahead of it.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const TENANT_BODY_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
const ALL_BODY_BYTES: usize = 4 * TENANT_BODY_BYTES;
/// Anyone can ask for a page, so pages queue together, as one more tenant. No real one has this id.
const PAGES: i64 = 0;

pub struct Admission {
    rate: Option<Buckets>,
    lanes: Mutex<HashMap<i64, Arc<Lane>>>,
    places_per_lane: usize,
    common_turns: Semaphore,
    starvation: Arc<Starvation>,
    body_bytes: Semaphore,
    client_timeout: Duration,
}

/// One tenant's share.
struct Lane {
    places: Semaphore,
    own_turns: Semaphore,
    /// Only its holder waits for a common turn, so tenants get those in rotation, however long their queues.
    borrower: Semaphore,
    body_bytes: Semaphore,
}

/// Where a transport leaves word that the call was refused further in, so that HTTP can say so.
#[derive(Clone, Default)]
struct LateRefusal(Arc<OnceLock<Refusal>>);

/// The layer for requests that have passed the key check.
pub async fn admit_call(
    State(admission): State<Arc<Admission>>,
    Extension(caller): Extension<Arc<Caller>>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Some(Err(wait)) = admission.rate.as_ref().map(|rate| rate.take((caller.tenant, caller.identity()))) {
        return body::turn_away(request.into_body(), Refusal::RateLimit(wait)).await;
    }
    let late = LateRefusal::default();
    request.extensions_mut().insert(late.clone());
    let response = admission.run(caller.tenant, MAX_MESSAGE_BYTES, request, next).await;
    late.0.get().map_or(response, |refusal| refusal.into_response())
}

pub async fn admit_page(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Response {
    admission.run(PAGES, SMALL_BYTES, request, next).await
}

/// Makes the request with these extensions end in 429, if that is what `error` amounts to.
pub fn note_failure(request: &Extensions, error: &ToolError) {
    if let (ToolError::WrongPasswords(wait), Some(LateRefusal(late))) = (error, request.get()) {
        late.get_or_init(|| Refusal::WrongPasswords(*wait));
    }
}

impl Admission {
    pub fn new(settings: &Settings, database_connections: usize) -> Self {
        let rate = settings.rate_limit;
        Self {
            rate: (rate > 0).then(|| Buckets::new(rate.saturating_mul(2), Duration::from_secs(1) / rate)),
            lanes: Mutex::default(),
            places_per_lane: settings.max_tenant_calls.get().into(),
            // A quarter of the pool is out of any one tenant's reach.
            common_turns: Semaphore::new((database_connections * 3 / 4).saturating_sub(OWN_TURNS)),
            starvation: Starvation::watch(),
            body_bytes: Semaphore::new(ALL_BODY_BYTES),
            client_timeout: settings.client_timeout(),
        }
    }

    /// Requests that are arriving, waiting or running.
    pub fn in_flight(&self) -> usize {
        self.lanes().values().map(|lane| self.places_per_lane - lane.places.available_permits()).sum()
    }

    /// The bytes set aside for large bodies.
    pub fn body_bytes(&self) -> usize {
        ALL_BODY_BYTES - self.body_bytes.available_permits()
    }

    async fn run(&self, tenant: i64, limit: usize, request: Request, next: Next) -> Response {
        let lane = self.lane(tenant);
        let (head, body) = request.into_parts();
        let most = body::most_bytes(&body, limit);
        let entering = async {
            let most = most?;
            let place = lane.places.try_acquire().map_err(|_| Refusal::QueueFull)?;
            Ok::<_, Refusal>((place, self.room_for(most, &lane).await?))
        };
        let (_place, mut room) = match entering.await {
            Ok(entered) => entered,
            Err(refusal) => return body::turn_away(body, refusal).await,
        };
        // The body comes first, so that a slow sender holds no turn.
        let bytes = match body::read(body, limit, self.client_timeout).await {
            Ok(bytes) => bytes,
            Err(refusal) => return body::closing(refusal),
        };
        for reserved in room.iter_mut().flatten() {
            drop(reserved.split(reserved.num_permits().saturating_sub(bytes.len())));
        }
        match self.turn(&lane).await {
            Ok(_turn) => next.run(Request::from_parts(head, bytes.into())).await,
            Err(refusal) => refusal.into_response(),
        }
    }

    /// A large body stays in the socket until there is room for all of it.
    async fn room_for<'a>(&'a self, bytes: usize, lane: &'a Lane) -> Result<Option<[SemaphorePermit<'a>; 2]>, Refusal> {
        if bytes <= SMALL_BYTES {
            return Ok(None);
        }
        let bytes = bytes as u32;
        wait(async {
            Ok(Some([lane.body_bytes.acquire_many(bytes).await?, self.body_bytes.acquire_many(bytes).await?]))
        })
        .await
    }

    async fn turn<'a>(&'a self, lane: &'a Lane) -> Result<SemaphorePermit<'a>, Refusal> {
        let borrow_at_once = || (!self.is_held_back(lane)).then(|| self.common_turns.try_acquire().ok())?;
        if let Some(turn) = lane.own_turns.try_acquire().ok().or_else(borrow_at_once) {
            return Ok(turn);
        }
        let borrow = async {
            let _borrower = lane.borrower.acquire().await?;
            while self.is_held_back(lane) {
                tokio::time::sleep(starvation::TICK).await;
            }
            self.common_turns.acquire().await
        };
        wait(async {
            tokio::select! {
                biased;
                turn = lane.own_turns.acquire() => turn,
                turn = borrow => turn,
            }
        })
        .await
    }

    /// A flood gets no common turns while the cores are all in use. More calls at once would finish no sooner, and
    /// would leave this process no time to refuse the rest or to answer other tenants.
    fn is_held_back(&self, lane: &Lane) -> bool {
        self.places_per_lane - lane.places.available_permits() > FLOOD && self.starvation.is_starved()
    }

    fn lane(&self, tenant: i64) -> Arc<Lane> {
        let new = || Lane {
            places: Semaphore::new(self.places_per_lane),
            own_turns: Semaphore::new(OWN_TURNS),
            borrower: Semaphore::new(1),
            body_bytes: Semaphore::new(TENANT_BODY_BYTES),
        };
        self.lanes().entry(tenant).or_insert_with(|| Arc::new(new())).clone()
    }

    fn lanes(&self) -> MutexGuard<'_, HashMap<i64, Arc<Lane>>> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn wait<T>(permits: impl Future<Output = Result<T, AcquireError>>) -> Result<T, Refusal> {
    tokio::time::timeout(LONGEST_WAIT, permits).await.ok().and_then(Result::ok).ok_or(Refusal::QueueTimeout)
}
