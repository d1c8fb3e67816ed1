use super::{Project, ProjectId, team_among};
use crate::entities::prelude::*;

/// Keeps a project's members within one result.
const MAX_MEMBERS: i64 = 100;

choice! {
    pub enum ProjectRole { Manager = "manager", Member = "member", Observer = "observer" }
}

#[derive(JsonSchema)]
pub struct Member {
    pub user_id: UserId,
    pub name: String,
    pub role: ProjectRole,
}

/// Adds a team member to a project, or changes their role in it. Use it to record who works on a
/// project. It grants no access, and does not assign tickets: for that use ticket_assign.
#[derive(Deserialize, JsonSchema)]
pub struct ProjectAddMember {
    /// The project.
    project_id: ProjectId,
    /// A user who is not a customer.
    user_id: UserId,
    /// Their part in the project. Default for a new member: member.
    role: Option<ProjectRole>,
}

impl Operation for ProjectAddMember {
    type Output = entity::Shown<Project>;

    const SPEC: Spec = Spec {
        name: "project_add_member",
        category: "project",
        effect: Effect::Update,
        roles: Role::ADMINS,
        example: r#"{"project_id": "PRJ-2", "user_id": "USR-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        entity::lock::<Project>(self.project_id, call).await?;
        require_user(self.user_id, call).await?;
        if team_among(vec![self.user_id], call).await?.is_empty() {
            return Err(ToolError::invalid("user_id", "a customer cannot join a project. Name a member of the team."));
        }
        let others = query("SELECT count(*) FROM project_members WHERE project_id = $1 AND user_id <> $2");
        if call.tx.value::<i64>(others.bind(self.project_id).bind(self.user_id)).await? >= MAX_MEMBERS {
            return Err(ToolError::refused(format!("A project has at most {MAX_MEMBERS} members. Remove one first.")));
        }
        let add = query(
            "INSERT INTO project_members (project_id, user_id, role) VALUES ($1, $2, coalesce($3, 'member'))
             ON CONFLICT (tenant_id, project_id, user_id) DO UPDATE SET role = $3 WHERE project_members.role <> $3",
        );
        call.tx.execute(add.bind(self.project_id).bind(self.user_id).bind(self.role)).await?;
        entity::present::<Project>(self.project_id, call).await
    }
}

/// Takes a member out of a project. Use it when someone stops working on it. Their tickets stay
/// theirs: to hand those over use ticket_assign.
#[derive(Deserialize, JsonSchema)]
pub struct ProjectRemoveMember {
    /// The project.
    project_id: ProjectId,
    /// One of the members that project_get shows.
    user_id: UserId,
}

impl Operation for ProjectRemoveMember {
    type Output = entity::Shown<Project>;

    const SPEC: Spec = Spec {
        name: "project_remove_member",
        category: "project",
        effect: Effect::Update,
        roles: Role::ADMINS,
        example: r#"{"project_id": "PRJ-1", "user_id": "USR-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        entity::lock::<Project>(self.project_id, call).await?;
        let remove = query("DELETE FROM project_members WHERE project_id = $1 AND user_id = $2");
        if call.tx.execute(remove.bind(self.project_id).bind(self.user_id)).await? == 0 {
            require_user(self.user_id, call).await?;
            let problem = format!("{} is not a member of {}. project_get shows who is.", self.user_id, self.project_id);
            return Err(ToolError::invalid("user_id", problem));
        }
        entity::present::<Project>(self.project_id, call).await
    }
}

async fn require_user(user: UserId, call: &mut Call<'_>) -> Result<()> {
    let sql = query("SELECT EXISTS (SELECT FROM users WHERE id = $1 AND deleted_at IS NULL)");
    if call.tx.value(sql.bind(user)).await? { Ok(()) } else { Err(ToolError::not_found("user", user)) }
}
