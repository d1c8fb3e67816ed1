mod members;
mod metrics;

use super::prelude::*;

pub type ProjectId = Id<kind::Project>;

choice! {
    pub enum ProjectStatus { Planned = "planned", Active = "active", OnHold = "on_hold", Completed = "completed" }
}

/// A body of work that groups tickets and sprints, and can have its own workflow and SLA policy.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Project {
    /// Unique, whatever its letter case.
    name: Text<200>,
    /// A short, unique code of letters and digits, such as WEB.
    key: Option<Text<10>>,
    /// What the project is for.
    description: Option<Text<5000>>,
    /// Where the project stands.
    #[serde(default = "active")]
    status: ProjectStatus,
    /// The team member who answers for it.
    lead_id: Option<UserId>,
    /// The customer's company that it is done for.
    organization_id: Option<Id<kind::Organization>>,
    /// The workflow that its tickets follow, instead of the default one.
    workflow_id: Option<Id<kind::Workflow>>,
    /// When work starts.
    start_date: Option<Date>,
    /// When it should be finished.
    target_date: Option<Date>,
    /// Your own keys and values.
    metadata: Option<FreeForm>,
}

fn active() -> ProjectStatus {
    ProjectStatus::Active
}

#[derive(JsonSchema)]
pub struct Managed {
    pub members: Vec<members::Member>,
    pub active_sprint_id: Option<Id<kind::Sprint>>,
    pub unresolved_tickets: i64,
}

impl Entity for Project {
    type Kind = kind::Project;
    type Managed = Managed;

    const SPEC: EntitySpec = EntitySpec {
        readers: Role::TEAM,
        guard: Guard::When("changes who has a role in a project", |change| change.part.is_some()),
        summary: &["name", "key", "status", "lead_id", "target_date"],
        filters: &["status", "lead_id", "organization_id", "workflow_id"],
        search: Some("concat_ws(' ', r.name, r.key)"),
        computed: &[
            (
                "members",
                "SELECT coalesce(jsonb_agg(jsonb_build_object('user_id', u.id, 'name', u.name, 'role', m.role) ORDER BY u.id), '[]')
                 FROM project_members m JOIN users u ON u.id = m.user_id WHERE m.project_id = r.id AND u.deleted_at IS NULL",
            ),
            ("active_sprint_id", "SELECT id FROM sprints WHERE project_id = r.id AND status = 'active' AND deleted_at IS NULL"),
            (
                "unresolved_tickets",
                "SELECT count(*) FROM tickets WHERE project_id = r.id AND NOT is_done(status) AND deleted_at IS NULL",
            ),
        ],
        example: r#"{"name": "Loyalty programme"}"#,
        example_update: r#"{"status": "on_hold"}"#,
        ..EntitySpec::named("project", "projects")
    };

    async fn before_write(drafts: &mut [Draft<Self>], call: &mut Call<'_>) -> Result<()> {
        let team = team_among(drafts.iter().filter_map(|draft| draft.fields.lead_id).collect(), call).await?;
        for draft in drafts {
            if let Some(Text(key)) = &mut draft.fields.key {
                *key = key.trim().to_ascii_uppercase();
                if !key.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return Err(draft.invalid("key", "use only letters and digits, such as WEB."));
                }
            }
            if draft.touches("lead_id") && draft.fields.lead_id.is_some_and(|lead| !team.contains(&lead)) {
                return Err(draft.invalid("lead_id", "a customer cannot lead a project. Name a member of the team."));
            }
            if draft.fields.start_date.zip(draft.fields.target_date).is_some_and(|(start, target)| target < start) {
                return Err(draft.invalid("target_date", "it is before start_date. Move one of the two."));
            }
        }
        Ok(())
    }

    fn operations() -> Vec<Entry> {
        vec![
            Entry::of::<members::ProjectAddMember>(),
            Entry::of::<members::ProjectRemoveMember>(),
            Entry::of::<metrics::ProjectGetMetrics>(),
        ]
    }
}

/// Those of `users` who are not customers.
async fn team_among(users: Vec<UserId>, call: &mut Call<'_>) -> Result<Vec<UserId>> {
    let sql = query("SELECT id FROM users WHERE id = ANY ($1) AND role <> 'customer'");
    Ok(call.tx.values(sql.bind(users)).await?)
}
