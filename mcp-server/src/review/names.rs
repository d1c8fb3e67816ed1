//! Says who `USR-12` is, since nobody can judge an assignment by its id.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use sqlx::{AssertSqlSafe, query};
use tickets_db::{Database, Scope};

use crate::approvals::Approval;
use crate::entities;

/// A record is known by the first of these that it has. A ticket's subject comes with its request.
const NAMING_COLUMNS: [&str; 5] = ["name", "file_name", "body", "message", "note"];

/// By id: a name and, for a user, an e-mail address.
pub struct Names(HashMap<String, (String, Option<String>)>);

impl Names {
    /// The names of the records that these requests change or refer to.
    pub async fn load(database: &Database, tenant: i64, approvals: &[Approval]) -> sqlx::Result<Self> {
        let changes = || approvals.iter().flat_map(|approval| &approval.changes);
        let fields = changes().flat_map(|change| change.before.iter().chain(&change.after).chain(&change.audience));
        let changed = changes().filter_map(|change| change.record_id.clone());
        let keys: BTreeSet<String> = fields.filter_map(|(field, value)| key(field, value)).chain(changed).collect();
        let mut wanted: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
        for (prefix, number) in keys.iter().filter_map(|key| key.split_once('-')) {
            wanted.entry(prefix).or_default().extend(number.parse::<i64>().ok());
        }

        let mut names = HashMap::new();
        for (prefix, numbers) in wanted {
            let Some((table, column)) = source(prefix) else { continue };
            let email = if table == "users" { "nullif(email, name)" } else { "NULL::text" };
            let sql = format!(
                "SELECT id, CASE WHEN length({column}) > 200 THEN left({column}, 200) || '…' ELSE {column} END, {email}
                 FROM {table} WHERE id = ANY ($1) AND {column} IS NOT NULL"
            );
            let rows: Vec<(i64, String, Option<String>)> =
                database.read(Scope::team(tenant)).rows(query(AssertSqlSafe(sql)).bind(numbers)).await?;
            names.extend(rows.into_iter().map(|(id, name, email)| (format!("{prefix}-{id}"), (name, email))));
        }
        Ok(Self(names))
    }

    pub fn of(&self, field: &str, value: &Value) -> Option<&str> {
        self.0.get(&key(field, value)?).map(|(name, _)| name.as_str())
    }

    /// With the address too, since two people can have one name.
    pub fn in_full(&self, id: &str) -> Option<String> {
        let (name, email) = self.0.get(id)?;
        Some(email.as_ref().map_or_else(|| name.clone(), |email| format!("{name}, {email}")))
    }
}

/// The table and column that name the records whose ids have this prefix.
fn source(prefix: &str) -> Option<(&'static str, &'static str)> {
    if prefix == "TEAM" {
        return Some(("teams", "name"));
    }
    let entity = entities::all().iter().find(|entity| entity.prefix == prefix)?;
    let column = NAMING_COLUMNS.into_iter().find(|column| entity.shape().writable.contains_key(*column))?;
    Some((entity.spec.table, column))
}

fn key(field: &str, value: &Value) -> Option<String> {
    match value {
        // A team is no entity, so its id has no prefix.
        Value::Number(number) if field == "team_id" => Some(format!("TEAM-{number}")),
        Value::String(id) if field.ends_with("_id") && field != "external_id" => Some(id.clone()),
        _ => None,
    }
}
