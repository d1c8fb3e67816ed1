//! Finds or creates the people, companies, teams and tags that a batch names.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use anyhow::Context;
use mcp_gate::db::Tx;
use sqlx::AssertSqlSafe;

use super::projects::Projects;
use crate::exchange::import::record::{Person, TicketRecord};

type Ids<'a> = HashMap<&'a str, i64>;

/// In a dry run, the id of whatever would have to be created.
pub const UNCREATED: i64 = -1;

/// Holds an id for everything named by the records it was resolved for.
pub struct Directory<'a> {
    pub organizations: Ids<'a>,
    pub teams: Ids<'a>,
    pub tags: Ids<'a>,
    pub people: HashMap<&'a Person, i64>,
    pub projects: Projects<'a>,
}

impl<'a> Directory<'a> {
    pub async fn resolve(
        tx: &mut Tx,
        source: &str,
        records: &[&'a TicketRecord],
        dry_run: bool,
    ) -> anyhow::Result<Self> {
        let mut people = distinct(records.iter().flat_map(|record| record.people()));
        // Someone who both asks and answers is created once, from their first entry: as staff.
        people.sort_by_key(|person| !person.staff);

        let of_tickets = records.iter().filter_map(|record| record.organization.as_ref()?.as_deref());
        let of_people = people.iter().filter_map(|person| person.organization.as_deref());
        let organizations = distinct(of_tickets.chain(of_people));
        let teams = distinct(records.iter().filter_map(|record| record.team.as_ref()?.as_deref()));
        let tags = distinct(records.iter().flat_map(|record| record.tags.iter().flatten().map(String::as_str)));

        let organizations = named(tx, "organizations", organizations, dry_run).await?;
        Ok(Self {
            people: users(tx, source, people, &organizations, dry_run).await?,
            teams: named(tx, "teams", teams, dry_run).await?,
            tags: named(tx, "tags", tags, dry_run).await?,
            projects: Projects::resolve(tx, records, dry_run).await?,
            organizations,
        })
    }
}

/// In order of first appearance, so that the same input always gets the same ids.
pub fn distinct<T: Copy + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(*item)).collect()
}

async fn named<'a>(tx: &mut Tx, table: &'static str, names: Vec<&'a str>, dry_run: bool) -> sqlx::Result<Ids<'a>> {
    if names.is_empty() {
        return Ok(Ids::new());
    }
    // lower() is not leakproof, so it runs first, where it cannot keep the lookup off the index.
    let wanted = "WITH wanted AS MATERIALIZED (
        SELECT name, lower(name) AS key, position FROM unnest($1::text[]) WITH ORDINALITY AS given (name, position))";
    let id = format!("(SELECT id FROM {table} WHERE name_key = wanted.key)");
    let create = format!(
        "{wanted} INSERT INTO {table} (name) SELECT name FROM wanted WHERE {id} IS NULL ORDER BY position
         ON CONFLICT DO NOTHING"
    );
    if !dry_run {
        tx.execute(sqlx::query(AssertSqlSafe(create)).bind(&names)).await?;
    }
    let find = format!("{wanted} SELECT {id} FROM wanted ORDER BY position");
    let ids: Vec<Option<i64>> = tx.values(sqlx::query(AssertSqlSafe(find)).bind(&names)).await?;
    Ok(names.into_iter().zip(ids.into_iter().map(|id| id.unwrap_or(UNCREATED))).collect())
}

async fn users<'a>(
    tx: &mut Tx,
    source: &str,
    people: Vec<&'a Person>,
    organizations: &Ids<'_>,
    dry_run: bool,
) -> anyhow::Result<HashMap<&'a Person, i64>> {
    let mut ids = HashMap::new();
    let missing = find_users(tx, source, people, &mut ids).await?;
    if !dry_run {
        name_users(tx, &ids).await?;
    }
    if missing.is_empty() || dry_run {
        ids.extend(missing.into_iter().map(|person| (person, UNCREATED)));
        return Ok(ids);
    }
    let create = sqlx::query(
        "INSERT INTO users (name, email, external_id, source, role, organization_id, active)
         SELECT name, email, external_id, CASE WHEN external_id IS NOT NULL THEN coalesce(source, $1) END,
                CASE WHEN staff THEN 'staff' ELSE 'customer' END, organization_id, NOT inactive
         FROM unnest($2::text[], $3::text[], $4::text[], $5::boolean[], $6::bigint[], $7::text[], $8::boolean[])
              AS given (name, email, external_id, staff, organization_id, source, inactive)
         ON CONFLICT DO NOTHING",
    )
    .bind(source)
    .bind(column(&missing, |person| person.name.as_str()))
    .bind(column(&missing, |person| person.email.as_deref()))
    .bind(column(&missing, |person| person.external_id()))
    .bind(column(&missing, |person| person.staff))
    .bind(column(&missing, |person| person.organization.as_deref().map(|name| organizations[name])))
    .bind(column(&missing, |person| person.source.as_deref()))
    .bind(column(&missing, |person| person.inactive));
    tx.execute(create).await?;
    let has_bare_ids = missing.iter().any(|person| person.is_named_by_account());
    let lost = find_users(tx, source, missing, &mut ids).await?;
    if has_bare_ids {
        name_users(tx, &ids).await?;
    }
    lost.is_empty().then_some(ids).context("a user was removed during the load; run it again")
}

/// Gives a bare name's stand-in the account id that one of its own tickets now has beside that name. Someone with an
/// address gets a user of their own: they could sign in, and the stand-in may have a namesake's tickets too.
pub async fn identify_stand_ins(tx: &mut Tx, source: &str, mut people: Vec<(i64, &Person)>) -> sqlx::Result<()> {
    people.retain(|(_, person)| person.account.is_some() && person.email.is_none() && person.source.is_none());
    if people.is_empty() {
        return Ok(());
    }
    let people = distinct(people.into_iter());
    let identify = sqlx::query(
        "UPDATE users u SET external_id = given.account
         FROM (SELECT DISTINCT ON (account) * FROM unnest($2::bigint[], $3::text[], $4::text[]) AS given (id, name, account)) given
         WHERE u.id = given.id AND u.id = ANY ($2) AND u.source = $1 AND u.external_id = 'name:' || given.name AND u.email IS NULL
           AND NOT EXISTS (SELECT FROM users WHERE external_id = given.account AND source = $1)",
    )
    .bind(source)
    .bind(column(&people, |(id, _)| *id))
    .bind(column(&people, |(_, person)| person.name.as_str()))
    .bind(column(&people, |(_, person)| person.account.as_deref()));
    tx.execute(identify).await.map(drop)
}

/// Names those whom an import could only call by their account id.
async fn name_users(tx: &mut Tx, ids: &HashMap<&Person, i64>) -> sqlx::Result<()> {
    let named =
        Vec::from_iter(ids.iter().filter(|(person, _)| person.account.is_some() && !person.is_named_by_account()));
    if named.is_empty() {
        return Ok(());
    }
    let name = sqlx::query(
        "UPDATE users u SET name = given.name, email = coalesce(u.email, CASE WHEN is_first THEN given.email END)
         FROM (SELECT *, row_number() OVER (PARTITION BY email ORDER BY id) = 1 AS is_first
               FROM unnest($1::bigint[], $2::text[], $3::text[]) AS given (id, name, email)) given
         WHERE u.id = given.id AND u.id = ANY ($1) AND u.name = u.external_id",
    )
    .bind(column(&named, |(_, id)| **id))
    .bind(column(&named, |(person, _)| person.name.as_str()))
    .bind(column(&named, |(person, _)| person.email.as_deref()));
    tx.execute(name).await.map(drop)
}

/// Looks people up by address, then by their id at the source, and returns those not found.
async fn find_users<'a>(
    tx: &mut Tx,
    source: &str,
    people: Vec<&'a Person>,
    ids: &mut HashMap<&'a Person, i64>,
) -> sqlx::Result<Vec<&'a Person>> {
    let find = sqlx::query(
        "SELECT coalesce((SELECT id FROM users WHERE email = given.email),
                         (SELECT id FROM users WHERE external_id = given.external_id AND source = coalesce(given.source, $1)))
         FROM unnest($2::text[], $3::text[], $4::text[]) WITH ORDINALITY AS given (email, external_id, source, position)
         ORDER BY position",
    )
    .bind(source)
    .bind(column(&people, |person| person.email.as_deref()))
    .bind(column(&people, |person| person.external_id()))
    .bind(column(&people, |person| person.source.as_deref()));
    let found: Vec<Option<i64>> = tx.values(find).await?;
    let mut missing = Vec::new();
    for (person, id) in people.into_iter().zip(found) {
        match id {
            Some(id) => drop(ids.insert(person, id)),
            None => missing.push(person),
        }
    }
    Ok(missing)
}

/// One field of every row, to bind as an array.
pub fn column<'a, Row, T>(rows: &'a [Row], field: impl Fn(&'a Row) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
