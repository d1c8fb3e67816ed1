//! Reading records: one, or several by id.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};
use sqlx::types::Json;
use sqlx::{Postgres, QueryBuilder};

use super::shape::COMMON_PUBLIC;
use super::{Entity, Registered};
use crate::access::Role;
use crate::catalog::Call;
use crate::values::error::{Result, ToolError};
use crate::values::paging::{Cursor, Position};
use crate::values::types::{Id, Timestamp};
use crate::values::window::{CONTENT_BYTES, json_size, part_of};

/// A record's fields as callers see them.
pub type Record = Map<String, Value>;

/// Fails unless the record exists, is not deleted and is visible to the caller.
pub async fn require<E: Entity>(id: Id<E::Kind>, call: &mut Call<'_>) -> Result<()> {
    let entity = Registered::find::<E>(call)?;
    if entity.live_among(&[id.0], call).await?.is_empty() { Err(entity.not_found(id.0)) } else { Ok(()) }
}

pub async fn fetch<E: Entity>(id: Id<E::Kind>, call: &mut Call<'_>) -> Result<Record> {
    Registered::find::<E>(call)?.live_record(id.0, call).await
}

/// Like [`fetch`], and keeps others from changing the record until this write ends.
pub async fn lock<E: Entity>(id: Id<E::Kind>, call: &mut Call<'_>) -> Result<Record> {
    Registered::find::<E>(call)?.lock(&[id.0], Hold::Change, call).await?;
    fetch::<E>(id, call).await
}

/// The record as `_get` would show it.
pub async fn present<E: Entity>(id: Id<E::Kind>, call: &mut Call<'_>) -> Result<Shown<E>> {
    let entity = Registered::find::<E>(call)?;
    Ok(Shown(entity.shown(entity.live_record(id.0, call).await?, None)?, PhantomData))
}

/// A result of the form `{book: {...}}`.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub struct Shown<E>(Value, #[serde(skip)] PhantomData<E>);

impl<E: Entity> JsonSchema for Shown<E> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        E::SPEC.name.into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let schema = Registered::of::<E>().shown_schema();
        schema.try_into().unwrap_or_default()
    }
}

/// A purge takes its strongest lock first. Raising a weaker one would deadlock with a write that refers to the record.
pub(super) enum Hold {
    Change,
    Purge,
}

impl Registered {
    pub(super) fn not_found(&self, id: i64) -> ToolError {
        ToolError::not_found(self.spec.name, self.spell(id))
    }

    pub(super) fn spell(&self, id: i64) -> String {
        format!("{}-{id}", self.prefix)
    }

    pub(super) fn all_fields(&self) -> impl Iterator<Item = &str> {
        self.shape().readable.keys().map(String::as_str)
    }

    pub(super) fn summary_fields(&self) -> impl Iterator<Item = &str> {
        self.all_fields().filter(|name| ["id", "created_at"].contains(name) || self.spec.summary.contains(name))
    }

    pub(super) fn is_visible(&self, field: &str, call: &Call<'_>) -> bool {
        call.tx.scope().customer.is_none() || COMMON_PUBLIC.contains(&field) || self.spec.public.contains(&field)
    }

    pub(super) fn expression(&self, field: &str) -> String {
        match self.spec.computed.iter().find(|(name, _)| *name == field) {
            Some((_, sql)) => format!("({sql})"),
            None => format!("r.\"{field}\""),
        }
    }

    /// `SELECT {columns} FROM` the rows that the caller may reach, deleted or not, ready for more conditions.
    fn select(&self, columns: &str, call: &Call<'_>) -> QueryBuilder<Postgres> {
        self.select_as(None, columns, call)
    }

    /// PostgreSQL plans a condition on the `alias` as one on the table itself.
    pub(super) fn select_as(&self, alias: Option<&str>, columns: &str, call: &Call<'_>) -> QueryBuilder<Postgres> {
        let (table, rows) = (self.spec.table, self.spec.rows);
        let again = alias.map(|alias| format!(", LATERAL (SELECT r.*) {alias}")).unwrap_or_default();
        let mut sql = QueryBuilder::new(format!("SELECT {columns} FROM {table} r{again} WHERE ({rows})"));
        if let Some(owner) = self.spec.owner.filter(|_| call.caller.role != Role::Admin) {
            sql.push(format_args!(" AND r.{owner} = ")).push_bind(call.caller.user);
        }
        sql
    }

    fn select_fields<'a>(&self, fields: impl Iterator<Item = &'a str>, call: &Call<'_>) -> QueryBuilder<Postgres> {
        self.select(&self.columns("r.created_at", fields, call), call)
    }

    /// Each row's place in a listing by `time`, and those of `fields` that the caller may see as one jsonb.
    pub(super) fn columns<'a>(&self, time: &str, fields: impl Iterator<Item = &'a str>, call: &Call<'_>) -> String {
        let visible = fields.filter(|field| self.is_visible(field, call));
        let columns: Vec<String> = visible.map(|field| format!("{} AS \"{field}\"", self.expression(field))).collect();
        format!("{time}, r.id, (SELECT to_jsonb(shown) FROM (SELECT {}) shown)", columns.join(", "))
    }

    async fn load(&self, mut sql: QueryBuilder<Postgres>, call: &mut Call<'_>) -> Result<Vec<(Position, Record)>> {
        let rows: Vec<(Timestamp, i64, Json<Record>)> = call.tx.rows(sql.build()).await?;
        Ok(rows.into_iter().map(|(time, id, Json(row))| ((time, id), self.shape().record_of(row))).collect())
    }

    /// The records with these ids, in this order, deleted or not. `None` for one that the caller cannot reach.
    pub(super) async fn records(&self, ids: &[i64], in_full: bool, call: &mut Call<'_>) -> Result<Vec<Option<Record>>> {
        let mut sql = match in_full {
            true => self.select_fields(self.all_fields(), call),
            false => self.select_fields(self.summary_fields(), call),
        };
        sql.push(" AND r.id = ANY (").push_bind(ids).push(")");
        let mut rows = self.load(sql, call).await?;
        let take = |id: &i64| Some(rows.swap_remove(rows.iter().position(|((_, found), _)| found == id)?).1);
        Ok(ids.iter().map(take).collect())
    }

    pub(super) async fn live_record(&self, id: i64, call: &mut Call<'_>) -> Result<Record> {
        let mut sql = self.select_fields(self.all_fields(), call);
        sql.push(" AND r.deleted_at IS NULL AND r.id = ").push_bind(id);
        Ok(self.load(sql, call).await?.pop().ok_or_else(|| self.not_found(id))?.1)
    }

    pub(super) async fn live_among(&self, ids: &[i64], call: &mut Call<'_>) -> Result<Vec<i64>> {
        let mut sql = self.select("r.id", call);
        sql.push(" AND r.deleted_at IS NULL AND r.id = ANY (").push_bind(ids).push(")");
        Ok(call.tx.values(sql.build()).await?)
    }

    /// Locks in id order, so that two batches cannot deadlock. Gives each id found, and whether it is deleted.
    pub(super) async fn lock(&self, ids: &[i64], to: Hold, call: &mut Call<'_>) -> Result<Vec<(i64, bool)>> {
        let mut sql = self.select("r.id, r.deleted_at IS NOT NULL", call);
        sql.push(" AND r.id = ANY (").push_bind(ids).push(match to {
            Hold::Change => ") ORDER BY r.id FOR NO KEY UPDATE OF r",
            Hold::Purge => ") ORDER BY r.id FOR UPDATE OF r",
        });
        Ok(call.tx.rows(sql.build()).await?)
    }

    /// One record as a result. If it is too long, its short fields are on every page and the rest is spread out.
    pub(super) fn shown(&self, mut record: Record, cursor: Option<Cursor>) -> Result<Value> {
        const SHORT_BYTES: usize = 200;
        const ROOM: usize = CONTENT_BYTES - 1_000;
        // Tied to the update time, so that the parts of two versions are never joined.
        let listing = json!([record["id"], record["updated_at"]]);
        let start = cursor.map(|cursor| cursor.position(&listing)).transpose()?.unwrap_or(0);
        if start == 0 && json_size(&record) <= ROOM {
            return Ok(json!({ self.spec.name: record }));
        }
        let long;
        (record, long) = record.into_iter().partition::<Record, _>(|(_, value)| json_size(value) <= SHORT_BYTES);
        let (part, next) = part_of(long, start, ROOM.saturating_sub(json_size(&record)));
        record.extend(part);
        let next_cursor = next.map(|next| Cursor::new(&listing, &next)).transpose()?;
        Ok(json!({ self.spec.name: record, "has_more": next.is_some(), "next_cursor": next_cursor }))
    }

    pub(super) fn shown_schema(&self) -> Value {
        let name = self.spec.name;
        let goes_on = format!("The record's long fields go on: pass next_cursor to {name}_get.");
        json!({
            "type": "object",
            "properties": {
                name: self.shape().output_schema(self.all_fields()),
                "has_more": { "type": "boolean", "description": goes_on },
                "next_cursor": { "type": ["string", "null"] },
            },
            "required": [name],
        })
    }
}
