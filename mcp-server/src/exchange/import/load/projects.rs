//! Finds or creates the projects and sprints that a batch names.

use std::collections::HashMap;

use mcp_gate::db::Tx;
use serde_json::Value;

use super::directory::{UNCREATED, column, distinct};
use crate::exchange::import::record::{PROJECT, SPRINT, TicketRecord};

/// Its key, if it has one, and its name.
type Project<'a> = (Option<&'a str>, &'a str);

#[derive(Default)]
pub struct Projects<'a> {
    projects: HashMap<Project<'a>, i64>,
    /// By project and name.
    sprints: HashMap<(i64, &'a str), i64>,
}

impl<'a> Projects<'a> {
    pub async fn resolve(tx: &mut Tx, records: &[&'a TicketRecord], dry_run: bool) -> sqlx::Result<Self> {
        let mut found = Self::default();
        let projects = distinct(records.iter().filter_map(|record| project(record)));
        if projects.is_empty() {
            return Ok(found);
        }
        // The key comes first, since a project may have been renamed, here or there.
        let wanted = "WITH wanted AS MATERIALIZED (
            SELECT *, coalesce((SELECT id FROM projects WHERE key = given.key),
                               (SELECT id FROM projects WHERE name_key = lower(given.name))) AS id
            FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS given (key, name, position))";
        let create = "INSERT INTO projects (key, name) SELECT key, name FROM wanted WHERE id IS NULL
                      ORDER BY position ON CONFLICT DO NOTHING";
        let rows = column(&projects, |(key, name)| (key.map(str::to_owned), *name));
        let ids = find_or_create(tx, wanted, (!dry_run).then_some(create), rows).await?;
        found.projects = projects.into_iter().zip(ids).collect();

        let sprints = distinct(records.iter().filter_map(|record| found.sprint(record)));
        let wanted = "WITH wanted AS MATERIALIZED (
            SELECT *, (SELECT min(id) FROM sprints WHERE project_id = given.project AND lower(name) = lower(given.name)) AS id
            FROM unnest($1::text[]::bigint[], $2::text[]) WITH ORDINALITY AS given (project, name, position))";
        let create = "INSERT INTO sprints (project_id, name) SELECT project, (array_agg(name ORDER BY position))[1]
                      FROM wanted WHERE id IS NULL GROUP BY project, lower(name) ORDER BY min(position)";
        let rows = column(&sprints, |(project, name)| (Some(project.to_string()), *name));
        let ids = find_or_create(tx, wanted, (!dry_run).then_some(create), rows).await?;
        found.sprints = sprints.into_iter().zip(ids).collect();
        Ok(found)
    }

    /// The values for `project_id` and `sprint_id`, where the record says.
    pub fn ids(&self, record: &TicketRecord) -> [Option<Value>; 2] {
        let projects: &HashMap<Project<'_>, i64> = &self.projects;
        let sprints: &HashMap<(i64, &str), i64> = &self.sprints;
        let ids =
            [project(record).map(|project| projects[&project]), self.sprint(record).map(|sprint| sprints[&sprint])];
        [(PROJECT, ids[0]), (SPRINT, ids[1])].map(|(name, id)| record.details.contains_key(name).then(|| id.into()))
    }

    fn sprint<'r>(&self, record: &'r TicketRecord) -> Option<(i64, &'r str)> {
        let projects: &HashMap<Project<'_>, i64> = &self.projects;
        Some((projects[&project(record)?], record.details.get(SPRINT)?.as_str()?))
    }
}

fn project(record: &TicketRecord) -> Option<Project<'_>> {
    let project = record.details.get(PROJECT)?;
    Some((project["key"].as_str(), project["name"].as_str()?))
}

/// Each row is a key or a project's id, and a name.
async fn find_or_create(
    tx: &mut Tx,
    wanted: &str,
    create: Option<&str>,
    rows: Vec<(Option<String>, &str)>,
) -> sqlx::Result<Vec<i64>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let statement = |rest: &str| {
        let query = sqlx::query(sqlx::AssertSqlSafe(format!("{wanted} {rest}")));
        query.bind(column(&rows, |row| row.0.as_deref())).bind(column(&rows, |row| row.1))
    };
    if let Some(create) = create {
        tx.execute(statement(create)).await?;
    }
    let ids: Vec<Option<i64>> = tx.values(statement("SELECT id FROM wanted ORDER BY position")).await?;
    Ok(ids.into_iter().map(|id| id.unwrap_or(UNCREATED)).collect())
}

/// What the trigger `record_sprint_stay` would write, were it not silent. A new ticket has been in its sprint all along.
pub async fn note_stays(tx: &mut Tx, tickets: Vec<i64>) -> sqlx::Result<()> {
    if tickets.is_empty() {
        return Ok(());
    }
    let note = sqlx::query(
        "WITH loaded AS MATERIALIZED (
             SELECT t.*, (SELECT (s.sprint_id, s.story_points) IS NOT DISTINCT FROM (t.sprint_id, t.story_points)
                          FROM sprint_stays s WHERE s.ticket_id = t.id AND left_at IS NULL LIMIT 1) AS stays
             FROM unnest($1::bigint[]) given,
                  LATERAL (SELECT id, sprint_id, story_points, created_at, version FROM tickets WHERE id = given OFFSET 0) t
             WHERE bulk_load()),
         ended AS (UPDATE sprint_stays SET left_at = now()
                   WHERE ticket_id = ANY (ARRAY(SELECT id FROM loaded WHERE NOT stays)) AND left_at IS NULL)
         INSERT INTO sprint_stays (sprint_id, ticket_id, story_points, joined_at)
         SELECT sprint_id, id, story_points, CASE WHEN version = 1 THEN least(created_at, now()) ELSE now() END
         FROM loaded WHERE sprint_id IS NOT NULL AND stays IS NOT TRUE",
    );
    tx.execute(note.bind(tickets)).await.map(drop)
}
