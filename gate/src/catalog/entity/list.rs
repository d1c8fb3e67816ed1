//! A filtered page of an entity's records.

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use sqlx::types::Json;
use sqlx::{Postgres, QueryBuilder};

use super::shape::stored_form;
use super::{Record, Registered};
use crate::access::Role;
use crate::catalog::Call;
use crate::db::Tx;
use crate::values::arguments;
use crate::values::error::{Result, ToolError};
use crate::values::paging::{Paging, Position, Shifted, Sort, by_deadline};
use crate::values::types::Timestamp;
use crate::values::window::json_size;

/// What one row of a list may take. Its longest values are left to `_get` until it fits.
const MAX_ROW_BYTES: usize = 10_000;

/// The field of a page that has its [`Shifted`] records.
pub(super) const SHIFTED: &str = "changed_while_paging";

/// As [`Sort::of`] gives it.
type OrderSql = (String, &'static str, &'static str);

type Push = for<'a> fn(&'a Value, &'a mut QueryBuilder<Postgres>, &'a mut Tx) -> BoxFuture<'a, Result<()>>;

#[derive(Clone, Copy)]
pub struct OwnFilters {
    /// The schema of a struct that has them as its fields.
    pub schema: fn() -> Value,
    /// Appends a condition, beginning with AND, for each that is among the list's arguments.
    pub push: Push,
    /// A second name for the row `r`, for conditions that other queries share.
    pub alias: Option<&'static str>,
}

impl Registered {
    /// More than the summary is for callers that may also `_get`, so that `fields` widens no grant.
    fn listed_fields(&self, arguments: &Value, call: &Call<'_>) -> Result<Vec<&str>> {
        let summary: Vec<&str> = self.summary_fields().collect();
        let Some(asked) = arguments["fields"].as_array().filter(|asked| !asked.is_empty()) else { return Ok(summary) };
        let fields: Vec<&str> =
            self.all_fields().filter(|name| *name == "id" || asked.contains(&(*name).into())).collect();
        let may_get =
            call.gate().find(call.caller.role, &call.caller.tools, &format!("{}_get", self.spec.name)).is_some();
        match fields.iter().find(|name| !self.is_visible(name, call) || !may_get && !summary.contains(name)) {
            Some(name) => Err(ToolError::invalid("fields", format!("{name} is not open to you. Leave it out."))),
            None => Ok(fields),
        }
    }

    pub(super) async fn list(&self, arguments: Value, call: &mut Call<'_>) -> Result<Value> {
        let mut pager = arguments::parse::<Paging>(arguments.clone())?.start::<Position>(&arguments)?;
        let (sort, (time, beyond, direction)) = self.order(&arguments["sort"], call)?;
        let columns = self.columns(&time, self.listed_fields(&arguments, call)?.into_iter(), call);
        let mut sql = self.select_matching(&format!("{columns}, now()"), &arguments, call).await?;
        if let Some((after_time, after_id)) = pager.after {
            sql.push(format_args!(" AND ({time}, r.id) {beyond} ("));
            sql.push_bind(after_time).push(", ").push_bind(after_id).push(")");
        }
        sql.push(format_args!(" ORDER BY {time} {direction}, r.id {direction} LIMIT {}", pager.rows_to_fetch()));
        let rows: Vec<(Timestamp, i64, Json<Record>, Timestamp)> = call.tx.rows(sql.build()).await?;

        let (top, read_at) = rows.first().map(|(time, .., read_at)| (*time, *read_at)).unzip();
        let mut shifted = None;
        if sort.is_none_or(Sort::shifts)
            && self.spec.append_only.is_none()
            && let Some(began) = pager.watch(read_at, top.filter(|_| sort == Some(Sort::RecentlyUpdated)))
        {
            let mut sql = self.select_matching("r.id", &arguments, call).await?;
            Shifted::push_conditions(&mut sql, &self.updated_at(call), began);
            shifted = Shifted::of(self.prefix, &call.tx.values(sql.build()).await?);
        }

        let listed =
            |(time, id, Json(row), _)| Listed { position: (time, id), record: fitted(self.shape().record_of(row)) };
        let mut rows: Vec<Listed> = rows.into_iter().map(listed).collect();
        let mut page = serde_json::to_value(pager.finish(&mut rows, |row| row.position)?)?;
        page[self.spec.plural] = serde_json::to_value(rows)?;
        if let Some(shifted) = shifted {
            page[SHIFTED] = serde_json::to_value(shifted)?;
        }
        Ok(page)
    }

    /// `SELECT {columns} FROM` the rows that pass the list's filters, ready for more conditions.
    async fn select_matching(
        &self,
        columns: &str,
        arguments: &Value,
        call: &mut Call<'_>,
    ) -> Result<QueryBuilder<Postgres>> {
        let mut sql = self.select_as(self.spec.own_filters.and_then(|own| own.alias), columns, call);
        let deleted = arguments["deleted"] == true;
        if deleted && call.caller.role == Role::Customer {
            return Err(ToolError::invalid("deleted", "deleted records are internal. Leave it out."));
        }
        sql.push(if deleted { " AND r.deleted_at IS NOT NULL" } else { " AND r.deleted_at IS NULL" });
        if let (Some(text), Some(words)) = (self.spec.search, arguments["query"].as_str()) {
            sql.push(format_args!(" AND strpos(lower({text}), lower(trim(")).push_bind(words).push("))) > 0");
        }
        for (field, condition) in
            [("created_after", " AND r.created_at >= "), ("created_before", " AND r.created_at < ")]
        {
            if let Some(time) = arguments[field].as_str() {
                sql.push(condition).push_bind(time).push("::timestamptz");
            }
        }
        self.push_filters(&mut sql, arguments, call).await?;
        if let Some(own) = self.spec.own_filters {
            (own.push)(arguments, &mut sql, &mut call.tx).await?;
        }
        Ok(sql)
    }

    /// The sort, unless it is `due`, and its SQL.
    fn order(&self, sort: &Value, call: &Call<'_>) -> Result<(Option<Sort>, OrderSql)> {
        match self.spec.deadline.filter(|_| sort == "due") {
            Some(field) if self.is_visible(field, call) => Ok((None, by_deadline(&format!("r.{field}")))),
            Some(field) => Err(ToolError::invalid("sort", format!("{field} is internal. Choose another order."))),
            None => {
                let sort = arguments::parse::<Option<Sort>>(sort.clone())?.unwrap_or_default();
                Ok((Some(sort), sort.with_updated_at("r", &self.updated_at(call))))
            }
        }
    }

    /// A customer's may be computed. The team's is always the column, which has the indexes.
    fn updated_at(&self, call: &Call<'_>) -> String {
        if call.tx.scope().customer.is_some() { self.expression("updated_at") } else { "r.updated_at".into() }
    }

    async fn push_filters(
        &self,
        sql: &mut QueryBuilder<Postgres>,
        arguments: &Value,
        call: &mut Call<'_>,
    ) -> Result<()> {
        let given = self.spec.filters.iter().filter_map(|field| Some((*field, arguments.get(field)?)));
        let given: Vec<(&str, &Value)> = given.collect();
        if let Some((field, _)) = given.iter().find(|(field, _)| !self.is_visible(field, call)) {
            return Err(ToolError::invalid(*field, "this field is internal. Leave it out."));
        }
        let named: Vec<_> = given.iter().map(|(field, value)| (field.to_string(), *field, *value)).collect();
        self.require_references(&named, call).await?;
        for (field, value) in given {
            let rules = &self.shape().readable[field];
            sql.push(format_args!(" AND {} = ", self.expression(field)));
            match stored_form(rules, value.clone()) {
                Value::Bool(flag) => sql.push_bind(flag),
                Value::Number(number) => sql.push_bind(number.as_i64()),
                Value::String(day) if rules["format"] == "date" => sql.push_bind(day).push("::date"),
                text => sql.push_bind(text.as_str()),
            };
        }
        Ok(())
    }
}

fn fitted(mut record: Record) -> Record {
    let mut omitted = Vec::new();
    while json_size(&record) > MAX_ROW_BYTES
        && let Some(longest) = record.iter().max_by_key(|(_, value)| json_size(value)).map(|(name, _)| name.clone())
    {
        record.shift_remove(&longest);
        omitted.push(longest);
    }
    if !omitted.is_empty() {
        record.insert("omitted".into(), omitted.into());
    }
    record
}

#[derive(Serialize)]
#[serde(transparent)]
struct Listed {
    #[serde(skip)]
    position: Position,
    record: Record,
}
