//! Says who `USR-12` is, since nobody can judge an assignment by its id.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use tickets_db::{Database, Scope};

use crate::approvals::Approval;

pub struct Names(HashMap<String, String>);

impl Names {
    /// The names of the records that these requests' changes refer to.
    pub async fn load(database: &Database, tenant: i64, approvals: &[Approval]) -> sqlx::Result<Self> {
        let changes = approvals.iter().flat_map(|approval| &approval.changes);
        let fields = changes.flat_map(|change| change.before.iter().chain(&change.after).chain(&change.audience));
        let keys: BTreeSet<String> = fields.filter_map(|(field, value)| key(field, value)).collect();
        let (prefixes, numbers): (Vec<&str>, Vec<i64>) = (keys.iter().filter_map(|key| key.split_once('-')))
            .filter_map(|(prefix, number)| Some((prefix, number.parse::<i64>().ok()?)))
            .unzip();
        let names = sqlx::query(
            "SELECT prefix || '-' || id, name
             FROM unnest($1::text[], $2::bigint[]) wanted (prefix, id) JOIN (
                 SELECT 'USR' AS prefix, id, name FROM users
                 UNION ALL SELECT 'ORG', id, name FROM organizations
                 UNION ALL SELECT 'TAG', id, name FROM tags
                 UNION ALL SELECT 'TEAM', id, name FROM teams
                 UNION ALL SELECT 'PRJ', id, name FROM projects
                 UNION ALL SELECT 'SPR', id, name FROM sprints
             ) named USING (prefix, id)",
        );
        let names = database.read(Scope::team(tenant)).rows(names.bind(prefixes).bind(numbers)).await?;
        Ok(Self(names.into_iter().collect()))
    }

    pub fn of(&self, field: &str, value: &Value) -> Option<&str> {
        self.0.get(&key(field, value)?).map(String::as_str)
    }
}

fn key(field: &str, value: &Value) -> Option<String> {
    match value {
        // A team is no entity, so its id has no prefix.
        Value::Number(number) if field == "team_id" => Some(format!("TEAM-{number}")),
        Value::String(id) if field.ends_with("_id") && field != "external_id" => Some(id.clone()),
        _ => None,
    }
}
