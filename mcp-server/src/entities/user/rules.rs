//! What no change to a user may do.

use super::User;
use crate::entities::prelude::*;

const LAST_ADMIN: &str =
    "the helpdesk would be left with no active person who is an admin. Make someone else an admin first.";

pub fn check_account(draft: &Draft<User>, callers_role: Role) -> Result<()> {
    if !callers_role.covers(draft.fields.role) {
        return Err(draft.invalid("role", format!("your role, {callers_role}, cannot grant it.")));
    }
    let is_service = draft.before.as_ref().is_some_and(|before| before.get("is_service") == Some(&true.into()));
    match ["email", "password"].into_iter().find(|field| is_service && draft.touches(field)) {
        Some(field) => Err(draft.invalid(field, "a service user cannot sign in. Create a user for the person.")),
        None => Ok(()),
    }
}

pub async fn keep_an_admin_after(drafts: &[Draft<User>], call: &mut Call<'_>) -> Result<()> {
    let steps_down = |draft: &&Draft<User>| {
        let was = |field: &str, value: serde_json::Value| {
            draft.before.as_ref().is_some_and(|before| before.get(field).unwrap_or_default() == &value)
        };
        let was_admin = was("role", "admin".into())
            && was("active", true.into())
            && was("is_service", false.into())
            && was("deleted_at", ().into());
        was_admin && !(draft.fields.role == Role::Admin && draft.fields.active)
    };
    match drafts.iter().find(steps_down) {
        Some(draft) if lock_admins(call).await?.is_empty() => {
            Err(draft.invalid(if draft.fields.active { "role" } else { "active" }, LAST_ADMIN))
        }
        _ => Ok(()),
    }
}

pub async fn keep_an_admin_without(leaving: &[UserId], call: &mut Call<'_>) -> Result<()> {
    let admins = lock_admins(call).await?;
    match admins.first() {
        Some(admin) if admins.iter().all(|admin| leaving.contains(admin)) => {
            Err(ToolError::refused(format!("{admin} cannot be deleted: {LAST_ADMIN}")))
        }
        _ => Ok(()),
    }
}

/// The people who are admins. The lock stops two of them from each stepping down because the other remains.
async fn lock_admins(call: &mut Call<'_>) -> sqlx::Result<Vec<UserId>> {
    call.tx.execute(query("SELECT pg_advisory_xact_lock(hashtextextended('admins', current_tenant()))")).await?;
    call.tx
        .values(query(
            "SELECT id FROM users WHERE role = 'admin' AND service IS NULL AND active AND deleted_at IS NULL",
        ))
        .await
}

pub async fn keep_member_limits(drafts: &[Draft<User>], call: &mut Call<'_>) -> Result<()> {
    let joined = |draft: &Draft<User>| {
        let organization = draft.fields.organization_id?;
        let was_member = draft.before.as_ref().is_some_and(|before| {
            before.get("organization_id").is_some_and(|id| *id == organization.to_string())
                && before.get("deleted_at").unwrap_or_default().is_null()
        });
        (!was_member).then_some(organization)
    };
    let organizations: Vec<_> = drafts.iter().filter_map(joined).collect();
    if organizations.is_empty() {
        return Ok(());
    }
    // Counting after the lock, in a statement of its own, sees whoever joined during the wait.
    let lock = query("SELECT FROM organizations WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE");
    call.tx.execute(lock.bind(&organizations)).await?;
    let overfull = query(
        "SELECT id FROM organizations o WHERE id = ANY ($1) AND (limits ->> 'max_members')::bigint
             < (SELECT count(*) FROM users WHERE organization_id = o.id AND deleted_at IS NULL)",
    );
    let overfull: Vec<Id<kind::Organization>> = call.tx.values(overfull.bind(&organizations)).await?;
    match drafts.iter().rfind(|draft| joined(draft).is_some_and(|id| overfull.contains(&id))) {
        Some(draft) => {
            Err(draft.invalid("organization_id", "it is full. Raise its limits.max_members, or remove a member."))
        }
        None => Ok(()),
    }
}
