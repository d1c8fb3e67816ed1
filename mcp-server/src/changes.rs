//! What a write did, as PostgreSQL's audit triggers recorded it.
//!
//! Approvals and the guard against stolen data judge these, not an operation's claims about
//! itself, so they also cover automations and tools that are added later.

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
    let changes: Vec<Json<Change>> = tx.values(sql.bind(call_id)).await?;
    let readable = |Json(mut change): Json<Change>| {
        spell_ids(&change.entity, &mut change.before);
        spell_ids(&change.entity, &mut change.after);
        spell_ids("ticket", &mut change.audience);
        change
    };
    Ok(changes.into_iter().map(readable).collect())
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

    /// What the change overwrites or removes, if anything beyond the server's own bookkeeping.
    fn overwrites(&self) -> Option<Value> {
        let bookkeeping = entities::named(&self.entity).map_or(&[][..], |entity| entity.spec.bookkeeping);
        let mut before = self.before.clone();
        before.retain(|column, _| !bookkeeping.contains(&column.as_str()));
        before.sort_keys();
        (!before.is_empty() || self.action == Action::Purge)
            .then(|| serde_json::json!([self.record_id, self.part, self.action, before, self.audience]))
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
