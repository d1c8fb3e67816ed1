//! Finds a person by id, e-mail address or name. Every look-up runs as the caller, so an error names only people
//! whom that caller can see.

use mcp_gate::db::Tx;
use mcp_gate::prelude::*;
use mcp_gate::values::error::quoted;

const MOST_LISTED: usize = 5;

/// Arguments that take only a member of the team. A customer of the same name does not make them ambiguous.
const FOR_THE_TEAM: &[&str] = &["assigned_to", "assignee_id", "assign_to", "lead_id", "account_manager_id"];

choice! {
    /// How a person was matched, best first.
    enum Match { Id = "id", Address = "address", Name = "name", Accents = "accents", Number = "number" }
}

#[derive(FromRow)]
struct Person {
    id: UserId,
    name: String,
    role: Role,
    organization: Option<String>,
}

#[derive(FromRow)]
struct Found {
    #[sqlx(flatten)]
    person: Person,
    matched: Match,
    is_deleted: bool,
    works_on_tickets: bool,
}

/// The one person that an argument names. An id is not looked up, so it may yet be missing.
pub async fn one(text: &str, path: &str, tx: &mut Tx) -> Result<UserId> {
    match parse_id(kind::User::PREFIX, text) {
        Some(number) => Ok(Id::new(number)),
        None => only(best_matches(text, path, tx).await?, text, path),
    }
}

/// The people that a filter names: all who have exactly this name, or else the one that it can mean.
pub async fn all(text: &str, path: &str, tx: &mut Tx) -> Result<Vec<i64>> {
    // An address is the best match there is, and takes a quarter of the time to find.
    if text.contains('@')
        && let [id] = tx.values(query("SELECT id FROM users WHERE email = lower(trim($1))").bind(text)).await?[..]
    {
        return Ok(vec![id]);
    }
    let found = best_matches(text, path, tx).await?;
    if found.len() == 1 || found[0].matched != Match::Name {
        return Ok(vec![only(found, text, path)?.0]);
    }
    let ids = listed(found.iter().map(|it| it.person.id.to_string()));
    tx.note(format!("`{path}` stands for all {} people of that name: {ids}. Send an id for one of them.", found.len()));
    Ok(found.iter().map(|it| it.person.id.0).collect())
}

fn only(mut found: Vec<Found>, text: &str, path: &str) -> Result<UserId> {
    prefer(&mut found, |it| !it.is_deleted);
    if let [only] = &found[..] {
        return Ok(only.person.id);
    }
    let people = listed(found.iter().map(|it| it.person.to_string()));
    Err(ToolError::invalid(path, format!("{} could be {people}. Send the id or e-mail address of one.", quoted(text))))
}

/// Never empty.
async fn best_matches(text: &str, path: &str, tx: &mut Tx) -> Result<Vec<Found>> {
    let sql = query(
        "SELECT id, name, role, (SELECT name FROM organizations WHERE id = u.organization_id) AS organization,
                CASE WHEN 'usr-' || id = lower(trim($1)) THEN 'id'
                     WHEN email = lower(trim($1)) THEN 'address'
                     WHEN name_key IN (lower($1), lower(trim($1))) THEN 'name'
                     WHEN plain_name(name) = plain_name($1) THEN 'accents' ELSE 'number' END AS matched,
                deleted_at IS NOT NULL AS is_deleted,
                role <> 'customer' OR $2 AND EXISTS (SELECT FROM tickets WHERE assignee_id = u.id) AS works_on_tickets
         FROM users u WHERE id = ANY ((SELECT people_called($1))::bigint[]) ORDER BY id",
    );
    let is_for_the_team = path.rsplit('.').next().is_some_and(|field| FOR_THE_TEAM.contains(&field));
    let mut found: Vec<Found> = tx.rows(sql.bind(text).bind(is_for_the_team)).await?;
    prefer(&mut found, |it| it.matched <= Match::Address);
    prefer(&mut found, |it| is_for_the_team && it.works_on_tickets);
    let Some(best) = found.iter().map(|it| it.matched).min() else {
        let near = match nearest(text, is_for_the_team, tx).await? {
            nobody if nobody.is_empty() => String::new(),
            people => format!(" Near it: {}.", listed(people.iter().map(Person::to_string))),
        };
        let way_out = "Send a person's whole name, e-mail address or id, such as USR-12.";
        return Err(ToolError::invalid(path, format!("{} is not known.{near} {way_out}", quoted(text))));
    };
    found.retain(|it| it.matched == best);
    Ok(found)
}

async fn nearest(text: &str, is_for_the_team: bool, tx: &mut Tx) -> sqlx::Result<Vec<Person>> {
    if parse_id(kind::User::PREFIX, text).is_some() {
        return Ok(Vec::new());
    }
    let sql = query(
        "SELECT id, name, role, (SELECT name FROM organizations WHERE id = u.organization_id) AS organization
         FROM (SELECT id, name, role, organization_id FROM people_like($1) JOIN users ON id = person
               WHERE NOT ($2 AND role = 'customer') ORDER BY likeness DESC, length(name), id LIMIT $3) u",
    );
    tx.rows(sql.bind(text).bind(is_for_the_team).bind(MOST_LISTED as i64)).await
}

/// Keeps those that pass the test, if any does.
fn prefer(found: &mut Vec<Found>, test: impl Fn(&Found) -> bool) {
    if found.iter().any(&test) {
        found.retain(test);
    }
}

fn listed(all: impl ExactSizeIterator<Item = String>) -> String {
    let others = all.len().saturating_sub(MOST_LISTED);
    let more = (others > 0).then(|| format!("{others} more"));
    Vec::from_iter(all.take(MOST_LISTED).chain(more)).join(", ")
}

/// Without the address, which is for callers that are granted user_list.
impl std::fmt::Display for Person {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let at = self.organization.as_deref().map(|name| format!(" at {}", quoted(name))).unwrap_or_default();
        write!(formatter, "{} ({}, {}{at})", quoted(&self.name), self.id, self.role)
    }
}
