use super::Webhook;
use crate::entities::prelude::*;

/// Queue a signed `webhook.test` event for one webhook. Use it to check that a receiver works, then
/// read the outcome with webhook_get_deliveries. Not for sending a past event again.
#[derive(Deserialize, JsonSchema)]
pub struct SendTest {
    /// The webhook to test.
    webhook_id: Id<kind::Webhook>,
}

#[derive(Serialize, JsonSchema)]
pub struct Queued {
    webhook_id: Id<kind::Webhook>,
    /// Its `id` in webhook_get_deliveries.
    delivery_id: String,
    next_step: &'static str,
}

impl Operation for SendTest {
    type Output = Queued;

    const SPEC: Spec = Spec {
        name: "webhook_test",
        category: "webhook",
        effect: Effect::Execute,
        roles: Role::ADMINS,
        example: r#"{"webhook_id": "WHK-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Queued> {
        let webhook = entity::lock::<Webhook>(self.webhook_id, call).await?;
        let sql = query(
            "INSERT INTO deliveries (webhook_id, event, data) VALUES ($1, 'webhook.test', jsonb_build_object('id', $2))
             RETURNING message_id::text",
        );
        let delivery_id = call.tx.value(sql.bind(self.webhook_id).bind(self.webhook_id.to_string())).await?;
        let next_step = if webhook.get("active").is_some_and(|active| active == true) {
            "The test is queued. Read its outcome with webhook_get_deliveries."
        } else {
            "The webhook is inactive, so the test will be cancelled, not sent. Set `active` with webhook_update first."
        };
        Ok(Queued { webhook_id: self.webhook_id, delivery_id, next_step })
    }
}
