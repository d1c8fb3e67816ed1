//! Any ticket argument may be `TKT-1004`, an imported ticket's old id, `source:old id`, or `1004`.

use serde_json::Value;
use tickets_db::Tx;

use super::formatted_values;
use crate::error::{Result, ToolError, quoted};
use crate::types::{Id, TicketId, parse_id};

pub const FORMAT: &str = "id:TKT";

/// Replaces each ticket argument with the ticket's own id. `TKT-…` is not looked up, so it may yet be missing.
pub async fn resolve_tickets(rules: &Value, arguments: &mut Value, tx: &mut Tx) -> Result<()> {
    for (format, value) in formatted_values(rules, arguments) {
        if let Some(text) = value.as_str().filter(|_| format == FORMAT) {
            *value = resolve(text.trim().trim_start_matches('#'), tx).await?.to_string().into();
        }
    }
    Ok(())
}

async fn resolve(text: &str, tx: &mut Tx) -> Result<TicketId> {
    let number = parse_id("TKT", text).map(Id::new);
    if let Some(id) = number.filter(|_| text.contains('-')) {
        return Ok(id);
    }
    let (source, within_source) = text.split_once(':').unwrap_or_default();
    let imported = sqlx::query(
        "SELECT id, source || ':' || external_id FROM tickets
         WHERE external_id = ANY (ARRAY[$1, upper($1), $3, upper($3)])
           AND (external_id IN ($1, upper($1)) OR source = $2)
         ORDER BY 2 LIMIT 10",
    );
    let found: Vec<(TicketId, String)> = tx.rows(imported.bind(text).bind(source).bind(within_source)).await?;
    match &found[..] {
        [] => number.ok_or_else(|| ToolError::not_found("ticket", quoted(text))),
        [(id, _)] => Ok(*id),
        several => {
            let choices: Vec<String> = several.iter().map(|(id, old)| format!("{old} ({id})")).collect();
            let problem = format!("several imports have {}. Use one of: {}.", quoted(text), choices.join(", "));
            Err(ToolError::invalid("ticket_id", problem))
        }
    }
}
