use super::Ticket;
use crate::entities::prelude::*;

/// Runs after the write, so that it also sees a loop that a batch makes among its own items.
pub async fn refuse_cycles(drafts: &[Draft<Ticket>], call: &mut Call<'_>) -> Result<()> {
    let is_moved =
        |draft: &&Draft<Ticket>| !draft.is_new() && draft.touches("parent_id") && draft.fields.parent_id.is_some();
    let moved: Vec<TicketId> = drafts.iter().filter(is_moved).map(|draft| draft.id).collect();
    if moved.is_empty() {
        return Ok(());
    }
    // Two calls could each add half of a loop, so they take turns.
    call.tx
        .execute(query("SELECT pg_advisory_xact_lock(hashtextextended('tickets.parent', current_tenant()))"))
        .await?;
    let sql = query(
        "WITH RECURSIVE above (start, ancestor) AS (
             SELECT id, parent_id FROM tickets WHERE id = ANY ($1)
             UNION SELECT start, parent_id FROM above JOIN tickets ON id = ancestor
         )
         SELECT start FROM above WHERE start = ancestor",
    );
    let looped: Vec<TicketId> = call.tx.values(sql.bind(moved)).await?;
    match drafts.iter().find(|draft| looped.contains(&draft.id)) {
        Some(draft) => {
            Err(draft.invalid("parent_id", format!("{} would be part of itself. Choose another parent.", draft.id)))
        }
        None => Ok(()),
    }
}
