//! Gives imported tickets their parents, without undoing a move made here or closing a loop.

use std::collections::HashMap;

use mcp_gate::db::Tx;

use super::directory::column;
use super::links::Ready;

pub const CONFLICT: &str = "conflict: \"parent_id\" changed both here and at the source; kept the value set here";
const LOOP: &str = "left out a parent that would make a ticket part of itself";

/// Returns the links that it refused, with the cause.
pub async fn set(tx: &mut Tx, links: Vec<Ready>) -> sqlx::Result<Vec<(Ready, &'static str)>> {
    if links.is_empty() {
        return Ok(Vec::new());
    }
    let children = column(&links, |link| link.from_ticket);
    let find = sqlx::query(
        "SELECT (SELECT parent_id FROM tickets WHERE id = child FOR NO KEY UPDATE),
                (SELECT parent_id FROM imported_parents WHERE ticket_id = child)
         FROM unnest($1::bigint[]) WITH ORDINALITY AS given (child, position) ORDER BY position",
    );
    let parents: Vec<(Option<i64>, Option<i64>)> = tx.rows(find.bind(&children)).await?;
    let mut above = ancestry(tx, &children, column(&links, |link| link.to_ticket)).await?;

    let (mut accepted, mut refused) = (HashMap::new(), Vec::new());
    for (link, (current, last_imported)) in links.into_iter().zip(parents) {
        let (child, parent) = (link.from_ticket, link.to_ticket);
        if last_imported == Some(parent) {
            continue;
        }
        if current != last_imported && current != Some(parent) {
            refused.push((link, CONFLICT));
        } else if is_within(parent, child, &above) {
            refused.push((link, LOOP));
        } else {
            above.insert(child, parent);
            accepted.insert(child, parent);
        }
    }
    let (children, parents): (Vec<i64>, Vec<i64>) = accepted.into_iter().unzip();
    let save = sqlx::query(
        "WITH noted AS (
             INSERT INTO imported_parents (ticket_id, parent_id) SELECT * FROM unnest($1::bigint[], $2::bigint[])
             ON CONFLICT (tenant_id, ticket_id) DO UPDATE SET parent_id = excluded.parent_id)
         UPDATE tickets SET parent_id = ($2::bigint[])[array_position($1::bigint[], id)], version = version + 1
         WHERE id = ANY ($1::bigint[])",
    );
    tx.execute(save.bind(children).bind(parents)).await?;
    Ok(refused)
}

/// The parent of each ticket from `parents` upwards, as far as a loop could run through them.
async fn ancestry(tx: &mut Tx, children: &[i64], parents: Vec<i64>) -> sqlx::Result<HashMap<i64, i64>> {
    // The lock that ticket_update takes, since it could add the other half of a loop.
    tx.execute(sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended('tickets.parent', current_tenant()))"))
        .await?;
    // Stored parents can be part of a loop only if one of them is a ticket that is being moved.
    let walk = sqlx::query(
        "WITH RECURSIVE above (child, parent) AS (
             SELECT NULL::bigint, unnest($2::bigint[]) WHERE (SELECT count(*) > 0 FROM tickets WHERE parent_id = ANY ($1))
             UNION SELECT parent, (SELECT parent_id FROM tickets WHERE id = parent) FROM above WHERE parent IS NOT NULL)
         SELECT child, parent FROM above WHERE child IS NOT NULL AND parent IS NOT NULL",
    );
    let edges: Vec<(i64, i64)> = tx.rows(walk.bind(children).bind(parents)).await?;
    Ok(edges.into_iter().collect())
}

fn is_within(ticket: i64, ancestor: i64, above: &HashMap<i64, i64>) -> bool {
    let upwards = std::iter::successors(Some(ticket), |id| above.get(id).copied());
    upwards.take(above.len() + 1).any(|id| id == ancestor)
}
