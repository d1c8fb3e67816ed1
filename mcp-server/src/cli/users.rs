use anyhow::Context;
use tickets_db::Scope;

use super::{Settings, database, print};
use crate::access::Role;
use crate::types::{UserId, parse_email};

#[derive(clap::Subcommand)]
pub enum UserCommand {
    /// Add a person to a tenant
    Create {
        #[arg(value_parser = parse_email)]
        email: String,
        /// customer, viewer, staff or admin
        #[arg(long)]
        role: Role,
        /// [default: the e-mail address]
        #[arg(long)]
        name: Option<String>,
        /// [default: demo, while that is the only tenant]
        #[arg(long, value_name = "SLUG")]
        tenant: Option<String>,
    },
}

impl UserCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let Self::Create { email, role, name, tenant } = self;
        let database = database::open(settings).await?;
        let mut tx = database.write(Scope::team(database::tenant_id(&database, tenant.as_deref()).await?)).await?;
        let insert = sqlx::query(
            "INSERT INTO users (email, role, name) VALUES ($1, $2, left(coalesce(nullif($3, ''), $1), 200))
             ON CONFLICT DO NOTHING RETURNING id",
        );
        let created: Option<UserId> = tx.values(insert.bind(&email).bind(role).bind(name)).await?.pop();
        let id = created.with_context(|| format!("this tenant has a user {email} already"))?;
        tx.commit().await?;
        print(format_args!("Created {id}: {email}, {role}."))
    }
}
