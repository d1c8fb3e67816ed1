//! Matching tickets by the words in their text. `db/migrations/0025_search.sql` says what a word is.

use mcp_gate::db::Tx;
use sqlx::{Postgres, QueryBuilder};

use super::prelude::*;
use super::ticket_filters::push_scope;

/// Appends a condition on `tickets t`, beginning with AND: it has every word.
pub(super) fn push_matching(sql: &mut QueryBuilder<Postgres>, words: &str, tx: &Tx) -> Result<()> {
    push_condition(sql, "search_query", words, &[], tx);
    Ok(())
}

/// The same, or its subject has `words` as any part of it.
pub(super) async fn push_matching_or_in_subject(
    sql: &mut QueryBuilder<Postgres>,
    words: &str,
    tx: &mut Tx,
) -> Result<()> {
    if let Some(ids) = few_containing("subjects", words, tx).await? {
        push_condition(sql, "search_query", words, &ids, tx);
        return Ok(());
    }
    // OFFSET 0 asks about one ticket at a time, which ends when the page is full.
    sql.push(" AND (strpos(lower(t.subject), lower(trim(").push_bind(words).push("))) > 0 OR EXISTS (SELECT FROM ");
    push_search(sql, "search_query", words, &[], tx);
    sql.push(" AND ticket_id = t.id OFFSET 0))");
    Ok(())
}

/// The ids of the `subjects` or `comments` that have `part` in them, if they are few and an index can tell.
pub(crate) async fn few_containing(place: &'static str, part: &str, tx: &mut Tx) -> Result<Option<Vec<i64>>> {
    Ok(tx.value(query("SELECT few_containing($1, $2)").bind(place).bind(part)).await?)
}

/// The same for any of the words.
pub(super) fn push_matching_any(sql: &mut QueryBuilder<Postgres>, words: &str, tx: &Tx) {
    push_condition(sql, "any_word_query", words, &[], tx);
}

fn push_condition(sql: &mut QueryBuilder<Postgres>, parser: &str, words: &str, also: &[i64], tx: &Tx) {
    push_search(sql.push(" AND t.id IN (SELECT ticket_id FROM "), parser, words, also, tx);
    sql.push(")");
}

/// Appends the caller's view of the word index, and a WHERE for the tickets that match or are among `also`.
/// `parser` is the SQL function that makes a tsquery of the words.
fn push_search(sql: &mut QueryBuilder<Postgres>, parser: &str, words: &str, also: &[i64], tx: &Tx) {
    match tx.scope().customer {
        Some(_) => sql.push("customer_search WHERE "),
        // The view ensures this too, but the planner cannot see which tenant that is. It would assume an
        // average one, and take a large tenant's common word for a rare one.
        None => {
            sql.push(if tx.within().is_some() { "scoped_search s" } else { "team_search" });
            push_scope(sql.push(" WHERE tenant_id = ").push_bind(tx.scope().tenant), "s", tx);
            sql.push(" AND ")
        }
    };
    sql.push(format_args!("(words @@ likely_together({parser}(")).push_bind(words).push("))");
    if !also.is_empty() {
        sql.push(" OR ticket_id = ANY (").push_bind(also).push(")");
    }
    sql.push(format_args!(" OR ticket_id = ANY ((SELECT matching_with_overflow({parser}(")).push_bind(words);
    sql.push(")))::bigint[]))");
}
