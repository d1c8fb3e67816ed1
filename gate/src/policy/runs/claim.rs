//! Giving a worker its next run.

use mcp_gate_base::runs::{Claim, Hold, Idle, LEASE_SECONDS, Lease, Offer};
use mcp_gate_base::secrets::{hash, new_secret};
use sqlx::{AssertSqlSafe, query};

use crate::access::{Caller, Role, keys};
use crate::catalog::entity::Registered;
use crate::db::Tx;
use crate::policy::Server;
use crate::policy::approvals::ApprovalId;
use crate::policy::rules::{names, pause};
use crate::values::error::{Result, ToolError};
use crate::values::types::parse_id;

const MOST_GIVEN_UP: usize = 20;
/// When the run `q` may be tried again after a failure: in 30 seconds, then 5 minutes, then 50.
pub(crate) const RESTED: &str = "q.failed_at + interval '30 seconds' * 10 ^ least(q.tries - 1, 2)";

/// The run that has waited longest, of those whose record the agent can see.
pub async fn next(server: &Server, agent: &Caller, claim: &Claim) -> Result<Offer> {
    let can_write = || server.gate.visible(agent.role, &agent.tools).any(|it| it.entry().spec.effect.is_write());
    let is_fit = agent.tools.agent().is_some() && Role::STAFF.contains(&agent.role) && can_write();
    let Some(main) = server.gate.catalog().main_entity().filter(|_| is_fit) else {
        return Err(ToolError::refused(
            "A run needs a key with the staff role, made with --agent for a config that can write.",
        ));
    };
    let mut tx = server.database.write(agent.scope()).await?;
    let offer = Claimant { server, agent, claim, main }.offer(&mut tx).await;
    match offer {
        Ok(Offer::Run(_)) => tx.commit().await?,
        _ => tx.rollback().await?,
    }
    offer
}

struct Claimant<'a> {
    server: &'a Server,
    agent: &'a Caller,
    claim: &'a Claim,
    main: &'a Registered,
}

impl Claimant<'_> {
    async fn offer(&self, tx: &mut Tx) -> Result<Offer> {
        tx.execute(query("SELECT hold_off_runs($1)").bind(self.agent.tenant)).await?;
        let within = names::resolve_scope(self.server.gate.freedom(self.agent.tools.label()), tx).await?;
        tx.narrow(within).await?;
        let named = self.queue_named(tx).await?;
        let Some((id, record)) = self.due(named.as_deref(), tx).await? else {
            return Ok(Offer::Idle(self.idle(tx).await?));
        };
        tx.narrow(None).await?;
        // Before the run's row is locked, which is the order in which a decision takes the two.
        let withdrawn = withdraw(id, &record, tx).await?;
        if let hold @ Some(_) = self.hold(tx).await? {
            return Ok(Offer::Idle(Idle { hold, ..Idle::default() }));
        }
        let (key, name) = (new_secret(keys::RUN_PREFIX), self.agent.tools.label());
        let start = query(
            "UPDATE runs SET tries = tries + 1, failed_at = NULL, made_before = made_before || made, made = '{}', read = '{}',
                    is_hampered = false, saw_purge = false, agent = $3, api_key_id = $4, secret_hash = $5,
                    leased_until = clock_timestamp() + $6 * interval '1 second'
             WHERE record_id = $1 AND id = $2 AND leased_until <= clock_timestamp() RETURNING tries",
        );
        let start = start.bind(&record).bind(id).bind(name).bind(self.agent.key).bind(hash(&key));
        let tries: Option<i32> = tx.values(start.bind(i64::from(LEASE_SECONDS))).await?.pop();
        let try_number = tries.ok_or(ToolError::Contended)?.unsigned_abs();
        tx.execute(query("DELETE FROM run_starts WHERE started_at <= now() - interval '1 hour'")).await?;
        tx.execute(query("INSERT INTO run_starts (agent) VALUES ($1)").bind(name)).await?;
        Ok(Offer::Run(Lease { record, key, try_number, withdrawn }))
    }

    /// SQL for whether the agent sees the record of the run `q`.
    fn is_visible(&self) -> String {
        let table = self.main.spec.table;
        format!("(SELECT deleted_at IS NULL FROM {table} WHERE id = split_part(q.record_id, '-', 2)::bigint)")
    }

    async fn queue_named(&self, tx: &mut Tx) -> Result<Option<String>> {
        let Some(given) = &self.claim.record else { return Ok(None) };
        let prefix = self.main.prefix;
        let number = parse_id(prefix, given)
            .ok_or_else(|| ToolError::invalid("record", format!("ids look like {prefix}-12.")))?;
        let record = format!("{prefix}-{number}");
        let find = format!("SELECT coalesce({}, false) FROM (SELECT $1::text) q (record_id)", self.is_visible());
        if !tx.value::<bool>(query(AssertSqlSafe(find)).bind(&record)).await? {
            return Err(ToolError::not_found(self.main.spec.name, record));
        }
        tx.execute(query("INSERT INTO runs (record_id) VALUES ($1) ON CONFLICT DO NOTHING").bind(&record)).await?;
        Ok(Some(record))
    }

    async fn due(&self, named: Option<&str>, tx: &mut Tx) -> sqlx::Result<Option<(i64, String)>> {
        let find = format!(
            "SELECT id, record_id FROM runs q
             WHERE leased_until <= clock_timestamp() AND coalesce(record_id = $1, tries < $2 AND coalesce(
                       coalesce(failed_at + $3 * interval '1 second', {RESTED}) <= now(), true)) AND {}
             ORDER BY queued_at LIMIT 1",
            self.is_visible()
        );
        let find = query(AssertSqlSafe(find)).bind(named).bind(i64::from(self.claim.most_tries));
        tx.row(find.bind(self.claim.pass_seconds.map(|seconds| seconds.clamp(0.0, 1e9)))).await
    }

    async fn hold(&self, tx: &mut Tx) -> sqlx::Result<Option<Hold>> {
        if pause::holds(self.agent, tx).await? {
            return Ok(Some(Hold::Paused));
        }
        let count = query(
            "SELECT (SELECT count(*) FROM run_starts WHERE agent = $1 AND started_at > now() - interval '1 hour'),
                    (SELECT count(*) FROM approvals WHERE caller = $2 AND status = 'pending' AND expires_at > now())",
        );
        let count = count.bind(self.agent.tools.label()).bind(self.agent.identity());
        let (started, pending): (i64, i64) = tx.row(count).await?.ok_or(sqlx::Error::RowNotFound)?;
        let capped = (started >= self.claim.most_an_hour.into()).then_some(Hold::HourlyCap);
        Ok(capped.or((pending >= self.server.options.max_pending.into()).then_some(Hold::TooManyRequests)))
    }

    async fn idle(&self, tx: &mut Tx) -> sqlx::Result<Idle> {
        let tally = format!(
            "SELECT count(*) FILTER (WHERE leased_until > now()),
                    (array_agg(record_id ORDER BY queued_at DESC) FILTER (WHERE leased_until <= now() AND tries >= $1))[:{MOST_GIVEN_UP}]
             FROM runs q WHERE tries > 0 AND {}",
            self.is_visible()
        );
        let tally = query(AssertSqlSafe(tally)).bind(i64::from(self.claim.most_tries));
        let (running, given_up): (i64, Option<Vec<String>>) = tx.row(tally).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(Idle { hold: None, running: running as u32, given_up: given_up.unwrap_or_default() })
    }
}

/// Ends what earlier runs on the record have left waiting. The new run may ask for the same again.
async fn withdraw(run: i64, record: &str, tx: &mut Tx) -> sqlx::Result<Vec<String>> {
    let withdraw = query(
        "WITH ended AS (
             UPDATE approvals SET status = 'failed', failure_reported = true, expires_at = now(),
                    failure = 'It was withdrawn, because a newer run on ' || run_record || ' has taken its place.'
             WHERE run_record = $1 AND run_id <> $2 AND status = 'pending' AND expires_at > now() RETURNING id
         ), forgotten AS (DELETE FROM approval_secrets WHERE approval_id IN (TABLE ended))
         SELECT id FROM ended ORDER BY id",
    );
    let ids: Vec<ApprovalId> = tx.values(withdraw.bind(record).bind(run)).await?;
    Ok(ids.iter().map(ApprovalId::to_string).collect())
}
