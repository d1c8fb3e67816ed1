use super::unread_count;
use crate::entities::prelude::*;

/// Each one marked is an audit entry, and a line for an approver.
const MOST_AT_ONCE: i64 = 1000;

/// Mark your own notifications as read. Use it after dealing with them. Not for another person's,
/// or for marking one unread (an admin uses notification_update).
#[derive(Deserialize, JsonSchema)]
pub struct MarkRead {
    /// The notifications to mark.
    ids: Option<List<Id<kind::Notification>, 100>>,
    /// Instead of `ids`: all unread ones, the oldest 1,000 in one call.
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Marked {
    /// How many were unread until now.
    marked: u64,
    /// How many still are.
    unread_count: i64,
}

impl Operation for MarkRead {
    type Output = Marked;

    const SPEC: Spec = Spec {
        name: "notification_mark_read",
        category: "notification",
        effect: Effect::Update,
        roles: Role::STAFF,
        example: r#"{"all": true}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Marked> {
        let List(ids) = self.ids.unwrap_or_default();
        if ids.is_empty() != self.all {
            return Err(ToolError::invalid("ids", "send either some ids or `all: true`."));
        }
        let sql = query("SELECT id FROM notifications WHERE id = ANY ($1) AND user_id = $2 AND deleted_at IS NULL");
        let own: Vec<Id<kind::Notification>> = call.tx.values(sql.bind(&ids).bind(call.caller.user)).await?;
        if let Some(missing) = ids.iter().find(|id| !own.contains(id)) {
            return Err(ToolError::not_found("notification", missing));
        }
        let sql = query(
            "UPDATE notifications SET read = true WHERE id = ANY (ARRAY(
                 SELECT id FROM notifications
                 WHERE user_id = $1 AND NOT read AND deleted_at IS NULL AND ($2 OR id = ANY ($3))
                 ORDER BY id LIMIT $4 FOR NO KEY UPDATE))",
        );
        let marked = call.tx.execute(sql.bind(call.caller.user).bind(self.all).bind(own).bind(MOST_AT_ONCE)).await?;
        Ok(Marked { marked, unread_count: unread_count::of_caller(call).await? })
    }
}
