//! Membership is the user's `organization_id`, so it changes as a user does.

use serde_json::json;

use super::Organization;
use crate::entities::prelude::*;
use crate::entities::user::User;

/// Put a user in an organization, and take them out of any other. Use it when a customer joins or
/// changes company. It does not change their role (use user_update) or move their tickets.
#[derive(Deserialize, JsonSchema)]
pub struct OrganizationAddMember {
    /// The organization to join.
    organization_id: Id<kind::Organization>,
    /// Who joins.
    user_id: UserId,
}

impl Operation for OrganizationAddMember {
    type Output = entity::Shown<User>;

    const SPEC: Spec = Spec {
        name: "organization_add_member",
        category: "organization",
        effect: Effect::Update,
        roles: Role::ADMINS,
        example: r#"{"organization_id": "ORG-2", "user_id": "USR-6"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        entity::require::<Organization>(self.organization_id, call).await?;
        entity::update::<User>(self.user_id, json!({ "organization_id": self.organization_id }), call).await?;
        entity::present::<User>(self.user_id, call).await
    }
}

/// Take a user out of an organization. Use it when a customer leaves the company. They keep their
/// account and tickets; not for stopping their access (use user_update with `active`).
#[derive(Deserialize, JsonSchema)]
pub struct OrganizationRemoveMember {
    /// The organization to leave.
    organization_id: Id<kind::Organization>,
    /// Who leaves.
    user_id: UserId,
}

impl Operation for OrganizationRemoveMember {
    type Output = entity::Shown<User>;

    const SPEC: Spec = Spec {
        name: "organization_remove_member",
        category: "organization",
        effect: Effect::Update,
        roles: Role::ADMINS,
        example: r#"{"organization_id": "ORG-1", "user_id": "USR-6"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        entity::require::<Organization>(self.organization_id, call).await?;
        entity::lock::<User>(self.user_id, call).await?;
        let leave = query("UPDATE users SET organization_id = NULL WHERE id = $1 AND organization_id = $2");
        if call.tx.execute(leave.bind(self.user_id).bind(self.organization_id)).await? == 0 {
            let problem = format!("they are not in {}. organization_list_members shows who is.", self.organization_id);
            return Err(ToolError::invalid("user_id", problem));
        }
        entity::present::<User>(self.user_id, call).await
    }
}

/// List the users in one organization, newest first. Use it to see who works at a customer's company.
/// Not for finding a person by name (use user_list).
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct OrganizationListMembers {
    /// Whose members to list.
    organization_id: Id<kind::Organization>,
    /// Only members with this role.
    role: Option<Role>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Members {
    #[serde(flatten)]
    page: Page,
    members: Vec<Member>,
}

#[derive(Serialize, JsonSchema, FromRow)]
struct Member {
    id: UserId,
    name: String,
    email: Option<String>,
    role: Role,
    active: bool,
    job_title: Option<String>,
    created_at: Timestamp,
}

impl Operation for OrganizationListMembers {
    type Output = Members;

    const SPEC: Spec = Spec {
        name: "organization_list_members",
        category: "organization",
        effect: Effect::Read,
        roles: Role::TEAM,
        example: r#"{"organization_id": "ORG-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Members> {
        entity::require::<Organization>(self.organization_id, call).await?;
        let pager = self.paging.start(&self)?;
        let (before_time, before_id) = pager.before();
        let sql = query(
            "SELECT id, name, email, role, active, job_title, created_at FROM users
             WHERE organization_id = $1 AND role = coalesce($2, role) AND deleted_at IS NULL AND (created_at, id) < ($3, $4)
             ORDER BY created_at DESC, id DESC LIMIT $5",
        )
        .bind(self.organization_id)
        .bind(self.role)
        .bind(before_time)
        .bind(before_id)
        .bind(pager.rows_to_fetch());
        let mut members: Vec<Member> = call.tx.rows(sql).await?;
        let page = pager.finish(&mut members, |member| (member.created_at, member.id.0))?;
        Ok(Members { page, members })
    }
}
