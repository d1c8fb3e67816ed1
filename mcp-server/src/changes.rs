//! What a write did, as PostgreSQL's audit triggers recorded it.
//!
//! Approvals and the guard against stolen data judge these, not an operation's claims about
//! itself, so they also cover automations and tools that are added later.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::types::Json;
use tickets_db::Tx;

use crate::entities;
use crate::entity::Guard;
use crate::types::choice;

choice! {
    pub enum Action {
        Create = "create",
        Update = "update",
        Delete = "delete",
        Restore = "restore",
        Purge = "purge",
        Link = "link",
        Unlink = "unlink",
        Refusal = "refusal",
        Note = "note",
        Import = "import",
        Export = "export",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub entity: String,
    pub record_id: Option<String>,
    /// For a link, such as a tag on a ticket: the table that it is in.
    pub part: Option<String>,
    /// The ticket that the record is or belongs to.
    pub ticket_id: Option<String>,
    pub action: Action,
    /// Only the columns that changed.
    pub before: Map<String, Value>,
    pub after: Map<String, Value>,
    /// `public` and `customer_id` after the change, where the record has them.
    pub audience: Map<String, Value>,
    /// The record itself stays as it is, but a change to its ticket shows `after` to a new reader.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revealed: bool,
}

/// The changes that one call has made so far in this transaction.
pub async fn of_call(tx: &mut Tx, call_id: i64) -> sqlx::Result<Vec<Change>> {
    let sql = sqlx::query(
        "SELECT jsonb_build_object('entity', CASE WHEN action = 'note' THEN 'audit_log' ELSE entity END,
                    'record_id', record_id, 'part', part, 'ticket_id', 'TKT-' || ticket_id, 'action', action,
                    'before', coalesce(before, '{}'), 'audience', coalesce(audience, '{}'),
                    'after', coalesce(after, jsonb_strip_nulls(jsonb_build_object('note', note))))
         FROM audit_logs WHERE call_id = $1 ORDER BY id",
    );
    let mut changes: Vec<Json<Change>> = tx.values(sql.bind(call_id)).await?;
    let opened: Vec<String> = changes.iter().filter_map(|change| change.ticket_with_new_reader()).collect();
    if !opened.is_empty() {
        changes.extend(revealed_with(opened, tx).await?);
    }
    let readable = |Json(mut change): Json<Change>| {
        spell_ids(&change.entity, &mut change.before);
        spell_ids(&change.entity, &mut change.after);
        spell_ids("ticket", &mut change.audience);
        change
    };
    Ok(changes.into_iter().map(readable).collect())
}

/// The public comments and files that whoever can read these tickets can read too.
async fn revealed_with(tickets: Vec<String>, tx: &mut Tx) -> sqlx::Result<Vec<Json<Change>>> {
    let sql = sqlx::query(
        "SELECT jsonb_build_object('entity', entity, 'record_id', prefix || part.id, 'ticket_id', 'TKT-' || t.id,
                    'action', 'update', 'revealed', true, 'before', '{}'::jsonb, 'after', jsonb_strip_nulls(content),
                    'audience', jsonb_build_object('public', true, 'customer_id', t.customer_id))
         FROM tickets t, LATERAL (
             SELECT 'comment', 'EVT-', id, jsonb_build_object('body', body) FROM ticket_events
             WHERE ticket_id = t.id AND public AND deleted_at IS NULL AND event_type NOT IN ('status_change', 'field_change')
             UNION ALL
             SELECT 'attachment', 'ATT-', id, jsonb_build_object('file_name', file_name, 'content_type', content_type,
                        'description', description, 'size_bytes', size_bytes, 'sha256', sha256)
             FROM attachments WHERE ticket_id = t.id AND public AND deleted_at IS NULL
         ) part (entity, prefix, id, content)
         WHERE t.id = ANY (ARRAY(SELECT substr(unnest($1::text[]), 5)::bigint)) ORDER BY t.id, entity DESC, part.id",
    );
    tx.values(sql.bind(tickets)).await
}

/// Writes the ids among an audit entry's columns as callers know them: `USR-12`, not `12`.
pub fn spell_ids(entity: &str, columns: &mut Map<String, Value>) {
    for (column, value) in columns.iter_mut().filter(|(column, value)| value.is_i64() && column.ends_with("_id")) {
        let of_own_field = entities::named(entity).and_then(|entity| entity.shape().prefix_of(column));
        let by_name = || entities::all().iter().find(|other| column.ends_with(&format!("{}_id", other.spec.name)));
        if let Some(prefix) = of_own_field.or_else(|| Some(by_name()?.prefix)) {
            *value = format!("{prefix}-{value}").into();
        }
    }
}

impl Change {
    pub fn sets(&self, column: &str) -> bool {
        self.after.contains_key(column)
    }

    /// Why this change could carry data out, if it could. An undeclared entity is assumed to.
    pub fn way_out(&self) -> Option<&'static str> {
        match entities::named(&self.entity).map(|entity| entity.spec.guard) {
            Some(Guard::Never) => None,
            Some(Guard::Always(reason)) => Some(reason),
            Some(Guard::When(reason, applies)) => applies(self).then_some(reason),
            None => Some("changes a table that belongs to no entity"),
        }
    }

    /// The ticket, if this change gives it to a customer or restores it for one.
    fn ticket_with_new_reader(&self) -> Option<String> {
        let opens = self.action == Action::Restore || self.action == Action::Update && self.sets("customer_id");
        let has_reader = self.entity == "ticket" && self.audience.contains_key("customer_id");
        self.record_id.clone().filter(|_| opens && has_reader)
    }

    /// What the change overwrites, removes or reveals, if anything beyond the server's own bookkeeping.
    fn overwrites(&self) -> Option<Value> {
        let bookkeeping = entities::named(&self.entity).map_or(&[][..], |entity| entity.spec.bookkeeping);
        let mut found = if self.revealed { self.after.clone() } else { self.before.clone() };
        found.retain(|column, _| !bookkeeping.contains(&column.as_str()));
        for (column, before) in &mut found {
            *before = replaced(before, self.after.get(column).unwrap_or_default());
        }
        found.sort_keys();
        (!found.is_empty() || self.action == Action::Purge)
            .then(|| serde_json::json!([self.record_id, self.part, self.action, found, self.audience]))
    }
}

/// The part of `before` that `after` replaces. Of an object, such as `custom_fields`, that is only the keys that differ.
fn replaced(before: &Value, after: &Value) -> Value {
    match (before, after) {
        (Value::Object(_) | Value::Null, Value::Object(_)) => {
            let keys: BTreeSet<&String> =
                [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
            let differing = keys.into_iter().filter(|key| before[key] != after[key]);
            differing.map(|key| (key.clone(), replaced(&before[key], &after[key]))).collect()
        }
        _ => before.clone(),
    }
}

/// Whether running a write now did what its approver was shown: it overwrote the same values,
/// and opened the same ways out to the same audiences.
pub fn match_preview(shown: &[Change], made: &[Change]) -> bool {
    let essentials = |changes: &[Change]| {
        let overwritten = changes.iter().filter_map(Change::overwrites);
        let exposed = changes.iter().filter(|change| change.way_out().is_some());
        let exposed = exposed.map(|change| serde_json::json!([change.entity, change.action, change.audience]));
        let mut all: Vec<String> = overwritten.chain(exposed).map(|value| value.to_string()).collect();
        all.sort();
        all
    };
    essentials(shown) == essentials(made)
}
