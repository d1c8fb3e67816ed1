//! Who a ticket is for, and who may work on it.

use std::collections::HashMap;

use super::Ticket;
use crate::entities::prelude::*;

/// A customer's ticket is their own, and a ticket's organization follows its customer unless it is given.
pub async fn set_customers(drafts: &mut [Draft<Ticket>], call: &mut Call<'_>) -> Result<()> {
    if call.caller.role == Role::Customer {
        for draft in drafts.iter_mut().filter(|draft| draft.is_new()) {
            draft.fields.customer_id = Some(call.caller.user);
        }
    }
    let new_customer = |draft: &Draft<Ticket>| {
        let before = draft.before.as_ref().and_then(|before| before.get("customer_id")?.as_str());
        let customer = draft.fields.customer_id.filter(|customer| before != Some(&customer.to_string()));
        customer.filter(|_| !draft.touches("organization_id"))
    };
    let customers: Vec<UserId> = drafts.iter().filter_map(new_customer).collect();
    if customers.is_empty() {
        return Ok(());
    }
    let sql = query(
        "SELECT u.id, o.id FROM users u JOIN organizations o ON o.id = u.organization_id
         WHERE u.id = ANY ($1) AND o.deleted_at IS NULL",
    );
    let organizations: HashMap<i64, Id<kind::Organization>> =
        call.tx.rows(sql.bind(customers)).await?.into_iter().collect();
    for draft in drafts {
        if let Some(customer) = new_customer(draft) {
            draft.fields.organization_id = organizations.get(&customer.0).copied();
        }
    }
    Ok(())
}

/// Refuses a customer in `field`.
pub async fn require_team_members<E: Entity>(
    drafts: &[Draft<E>],
    field: &str,
    user_in: fn(&E) -> Option<UserId>,
    call: &mut Call<'_>,
) -> Result<()> {
    let named = |draft: &Draft<E>| user_in(&draft.fields).filter(|_| draft.touches(field));
    let users: Vec<UserId> = drafts.iter().filter_map(named).collect();
    if users.is_empty() {
        return Ok(());
    }
    let sql = query("SELECT id FROM users WHERE id = ANY ($1) AND role = 'customer'");
    let customers: Vec<UserId> = call.tx.values(sql.bind(users)).await?;
    for draft in drafts {
        if let Some(user) = named(draft).filter(|user| customers.contains(user)) {
            return Err(
                draft.invalid(field, format!("{user} is a customer. Name a member of the team; user_list has them."))
            );
        }
    }
    Ok(())
}
