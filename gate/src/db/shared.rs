//! Look-ups that arrive together share one statement. Starting a large statement under row security costs PostgreSQL
//! more than running it for one more record. Nothing waits for company, and no answer is older than its question.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, FromRow, Row};
use tokio::sync::{Semaphore, oneshot};

use super::Tx;

/// How many statements of one look-up run at once in a tenant. What arrives meanwhile goes into the next.
const AT_ONCE: usize = 2;

/// A statement that finds one row at most.
pub struct Lookup {
    /// The columns of `asked`, such as `id bigint`.
    pub asked: &'static str,
    /// It reads `asked.id` where another statement has `$1`.
    pub sql: &'static str,
}

/// By tenant, and by the address of the look-up.
#[derive(Default)]
pub(super) struct Queues(Mutex<HashMap<(i64, usize), Arc<Queue>>>);

struct Queue {
    turns: Semaphore,
    waiting: Mutex<Vec<(Value, oneshot::Sender<Option<PgRow>>)>>,
}

impl Lookup {
    /// The row for `asked`, an object with a field for each column.
    pub async fn row<T: for<'r> FromRow<'r, PgRow>>(
        &'static self,
        tx: &mut Tx,
        asked: Value,
    ) -> sqlx::Result<Option<T>> {
        let row = match tx.queues().map(|queues| queues.of(tx.scope().tenant, self)) {
            Some(queue) => self.in_company(&queue, tx, asked).await?,
            None => self.alone(tx, &asked).await?,
        };
        row.as_ref().map(T::from_row).transpose()
    }

    async fn in_company(&self, queue: &Queue, tx: &mut Tx, asked: Value) -> sqlx::Result<Option<PgRow>> {
        let (reply, mut answer) = oneshot::channel();
        let waiting = || queue.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting().push((asked.clone(), reply));
        let answered = tokio::select! {
            biased;
            answered = &mut answer => answered,
            turn = queue.turns.acquire() => {
                let (questions, replies): (Vec<_>, Vec<_>) = waiting().drain(..).unzip();
                let rows = self.rows(tx, &questions).await;
                if rows.is_err() && questions == std::slice::from_ref(&asked) {
                    return rows.map(|_| None);
                }
                for (reply, row) in replies.into_iter().zip(rows.unwrap_or_default()) {
                    let _ = reply.send(row);
                }
                drop(turn);
                answer.await
            }
        };
        match answered {
            Ok(row) => Ok(row),
            // The statement has failed, perhaps on another's question.
            Err(_) => self.alone(tx, &asked).await,
        }
    }

    async fn alone(&self, tx: &mut Tx, asked: &Value) -> sqlx::Result<Option<PgRow>> {
        Ok(self.rows(tx, std::slice::from_ref(asked)).await?.pop().flatten())
    }

    async fn rows(&self, tx: &mut Tx, questions: &[Value]) -> sqlx::Result<Vec<Option<PgRow>>> {
        let mut rows = Vec::from_iter(questions.iter().map(|_| None));
        if questions.is_empty() {
            return Ok(rows);
        }
        let Self { asked, sql } = self;
        let all = format!(
            "SELECT asked.ordinality - 1, found.* FROM ROWS FROM (jsonb_to_recordset($1) AS ({asked})) WITH ORDINALITY asked,
             LATERAL (\n{sql}\n LIMIT 1) found"
        );
        for row in tx.raw_rows(sqlx::query(AssertSqlSafe(all)).bind(Json(questions))).await? {
            let place = row.try_get::<i64, _>(0)? as usize;
            rows[place] = Some(row);
        }
        Ok(rows)
    }
}

impl Queues {
    fn of(&self, tenant: i64, lookup: &'static Lookup) -> Arc<Queue> {
        let new = || Arc::new(Queue { turns: Semaphore::new(AT_ONCE), waiting: Mutex::default() });
        let key = (tenant, std::ptr::from_ref(lookup).addr());
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(new).clone()
    }
}
