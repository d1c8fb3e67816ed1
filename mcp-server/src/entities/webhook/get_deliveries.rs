use super::Webhook;
use crate::entities::integration::Integration;
use crate::entities::prelude::*;
use crate::outbox::{DeliveryStatus, Outcome};

/// List the last 30 days' deliveries to webhooks and integrations, newest first, with each attempt's
/// outcome. Use it to find out why a receiver missed an event. Not for who changed what (use
/// audit_log_search).
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct GetDeliveries {
    /// Only this webhook's.
    webhook_id: Option<Id<kind::Webhook>>,
    /// Only this integration's.
    integration_id: Option<Id<kind::Integration>>,
    /// Only deliveries in this state.
    status: Option<DeliveryStatus>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Deliveries {
    #[serde(flatten)]
    page: Page,
    deliveries: Vec<Delivery>,
}

#[derive(Serialize, JsonSchema, FromRow)]
struct Delivery {
    #[serde(skip)]
    position: i64,
    /// The `webhook-id` header.
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook_id: Option<Id<kind::Webhook>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    integration_id: Option<Id<kind::Integration>>,
    event: String,
    /// The record that the event is about.
    record_id: String,
    status: DeliveryStatus,
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_attempt_at: Option<Timestamp>,
    #[sqlx(json)]
    attempts: Vec<Attempt>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Attempt {
    started_at: Timestamp,
    outcome: Outcome,
    http_status: Option<u16>,
    duration_ms: Option<u32>,
}

impl Operation for GetDeliveries {
    type Output = Deliveries;

    const SPEC: Spec = Spec {
        name: "webhook_get_deliveries",
        category: "webhook",
        effect: Effect::Read,
        roles: Role::ADMINS,
        example: r#"{"webhook_id": "WHK-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Deliveries> {
        if self.webhook_id.is_some() && self.integration_id.is_some() {
            return Err(ToolError::invalid("integration_id", "send either this or `webhook_id`, not both."));
        }
        if let Some(id) = self.webhook_id {
            entity::require::<Webhook>(id, call).await?;
        }
        if let Some(id) = self.integration_id {
            entity::require::<Integration>(id, call).await?;
        }
        let pager = self.paging.start(&self)?;
        let (before_time, before_id) = pager.before();
        let sql = query(
            "SELECT d.id AS position, d.message_id::text AS id, d.webhook_id, d.integration_id, d.event,
                    d.data ->> 'id' AS record_id, d.status, d.created_at,
                    CASE WHEN d.status = 'pending' THEN d.next_attempt_at END AS next_attempt_at,
                    (SELECT coalesce(jsonb_agg(a ORDER BY a.number), '[]') FROM delivery_attempts a
                     WHERE a.delivery_id = d.id) AS attempts
             FROM deliveries d
             WHERE ($1 IS NULL OR d.webhook_id = $1) AND ($2 IS NULL OR d.integration_id = $2)
               AND ($3 IS NULL OR d.status = $3) AND (d.created_at, d.id) < ($4, $5)
             ORDER BY d.created_at DESC, d.id DESC LIMIT $6",
        )
        .bind(self.webhook_id)
        .bind(self.integration_id)
        .bind(self.status)
        .bind(before_time)
        .bind(before_id)
        .bind(pager.rows_to_fetch());
        let mut deliveries: Vec<Delivery> = call.tx.rows(sql).await?;
        let page = pager.finish(&mut deliveries, |delivery| (delivery.created_at, delivery.position))?;
        Ok(Deliveries { page, deliveries })
    }
}
