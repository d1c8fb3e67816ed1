use crate::entities::prelude::*;

/// Count your own unread notifications. Use it to see whether anything is new. Not for reading
/// them (use notification_list).
#[derive(Deserialize, JsonSchema)]
pub struct GetUnreadCount {}

#[derive(Serialize, JsonSchema)]
pub struct Unread {
    unread_count: i64,
}

impl Operation for GetUnreadCount {
    type Output = Unread;

    const SPEC: Spec = Spec {
        name: "notification_get_unread_count",
        category: "notification",
        effect: Effect::Read,
        roles: Role::TEAM,
        example: "{}",
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Unread> {
        Ok(Unread { unread_count: of_caller(call).await? })
    }
}

pub(super) async fn of_caller(call: &mut Call<'_>) -> Result<i64> {
    let sql = query("SELECT count(*) FROM notifications WHERE user_id = $1 AND NOT read AND deleted_at IS NULL");
    Ok(call.tx.value(sql.bind(call.caller.user)).await?)
}
