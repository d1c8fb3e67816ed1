//! Mails reset and invite links. A write only queues a row, so a preview or a rollback sends nothing.

use std::time::Duration;

use mcp_gate_base::given;
use mcp_gate_base::program::{self, setting, variable};
use sqlx::{AssertSqlSafe, query};
use url::Url;

use super::{audit_as, tokens};
use crate::access::people::Tenant;
use crate::db::{Database, Scope, Tx};
use crate::smtp::{self, Failure, Mail, Relay};
use crate::values::error::{Result, ToolError};
use crate::values::types::{UserId, choice};

/// Begins the Message-ID of each of these mails, so that a program that reads a mailbox can leave their links alone.
pub const ID_PREFIX: &str = "account-link.";
const MAX_ATTEMPTS: i32 = 8;
/// Shorter than the first wait for a retry, so that no replica takes up a mail that is still being sent.
const SEND_TIMEOUT: Duration = Duration::from_secs(20);
/// How many mails one tenant sends before the next has its turn.
const MAILS_PER_TURN: usize = 20;
/// How many resets anyone can have mailed to one account in an hour, by typing its address.
pub const RESETS_AN_HOUR: i64 = 3;
/// Finds user `$1` if a mail for purpose `$2` may go to them. A reset never gives a first password:
/// an import can make people staff whom nobody has chosen as approvers.
const RECIPIENT: &str = "FROM users WHERE id = $1 AND email IS NOT NULL AND active AND deleted_at IS NULL
                         AND ($2 = 'invite' OR password_hash IS NOT NULL)";

#[derive(Clone, clap::Args)]
pub struct MailOptions {
    /// The server for all outgoing mail, such as smtps://USER:PASSWORD@HOST
    #[arg(long, global = true, env = variable("SMTP_URL"), hide_env_values = true, value_name = "URL")]
    smtp_url: Option<String>,
    /// The sender of invites and password resets, such as "Support <help@example.com>"
    #[arg(long, global = true, env = variable("MAIL_FROM"), value_name = "ADDRESS")]
    mail_from: Option<String>,
    /// Where people reach this server, for links [default: the address that `serve` listens on, else http://127.0.0.1:8080]
    #[arg(long, global = true, env = variable("PUBLIC_URL"), value_name = "URL")]
    public_url: Option<String>,
}

/// The SMTP URL holds a password.
impl std::fmt::Debug for MailOptions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("MailOptions").finish_non_exhaustive()
    }
}

impl MailOptions {
    /// Makes links lead to `address`, unless the setting says where they lead.
    pub fn assume_served_at(&mut self, mut address: std::net::SocketAddr) {
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        self.public_url = Some(given(&self.public_url).map_or_else(|| format!("http://{address}"), str::to_owned));
    }

    /// The mail server, for a sender at `domain`.
    pub fn relay(&self, domain: &str) -> Result<Relay, String> {
        Relay::new(given(&self.smtp_url).ok_or_else(|| format!("{} is not set", setting("SMTP_URL")))?, domain)
    }

    /// With no slash at its end.
    pub fn public_url(&self) -> &str {
        given(&self.public_url).unwrap_or("http://127.0.0.1:8080").trim_end_matches('/')
    }
}

choice! {
    pub enum Purpose { Invite = "invite", Reset = "reset" }
}

impl Purpose {
    fn valid_hours(self) -> i32 {
        match self {
            Self::Invite => 72,
            Self::Reset => 1,
        }
    }

    /// Fixed words only: a name would be a way to mail out any text.
    fn subject_and_body(self, tenant: &str, link: &Url) -> (String, String) {
        let place = program::tenant_noun();
        let (subject, opening) = match self {
            Self::Invite => (format!("Your {place} account"), format!("You have been invited to a {place}.")),
            Self::Reset => {
                (format!("Reset your {place} password"), format!("Someone asked to reset your {place} password."))
            }
        };
        let hours = self.valid_hours();
        let lifetime = if hours == 1 { "an hour".into() } else { format!("{hours} hours") };
        let body = format!(
            "{opening}\nChoose a password here:\n\n{link}\n\nThe link works once, for {lifetime}.\n\
             If the sign-in page asks for the {place}, it is: {tenant}\n\
             If you did not expect this mail, ignore it.\n"
        );
        (subject, body)
    }
}

/// Refuses a call that would queue a mail which this server cannot send.
pub fn require_setup(options: &MailOptions) -> Result<()> {
    Mailer::new(options).map(drop).map_err(|problem| {
        ToolError::refused(format!(
            "This server cannot send mail: {problem}. Its operator can fix that, \
             or set a password with `{} user password EMAIL`.",
            program::name()
        ))
    })
}

/// Does nothing for a user who may not get this mail.
pub async fn queue(tx: &mut Tx, user: UserId, purpose: Purpose) -> sqlx::Result<()> {
    let insert = format!("INSERT INTO mails (user_id, purpose) SELECT id, $2 {RECIPIENT} RETURNING id");
    let queued: Vec<i64> = tx.values(query(AssertSqlSafe(insert)).bind(user).bind(purpose)).await?;
    // Only the insert is audited, and an approved write must equal its preview, which another call made.
    let note_call = query("UPDATE mails SET call_id = (actor() ->> 'call_id')::bigint WHERE id = ANY ($1)");
    tx.execute(note_call.bind(queued)).await.map(drop)
}

/// Queues a reset that a stranger may have asked for, so it does not say whether it did.
pub async fn queue_for_forgotten_password(tx: &mut Tx, email: &str) -> sqlx::Result<()> {
    const SOURCE: &str = "forgot password";
    // The lock makes parallel requests count each other.
    let find = query("SELECT id FROM users WHERE email = $1 FOR NO KEY UPDATE").bind(email);
    let Some(user) = tx.values::<UserId>(find).await?.pop() else { return Ok(()) };
    let recent = query(
        "SELECT count(*) FROM audit_logs WHERE record_id = $1 AND operation = $2 AND created_at > now() - interval '1 hour'",
    );
    if tx.value::<i64>(recent.bind(user.to_string()).bind(SOURCE)).await? < RESETS_AN_HOUR {
        audit_as(tx, SOURCE, None).await?;
        queue(tx, user, Purpose::Reset).await?;
    }
    Ok(())
}

/// Sends the mail that is due, and says how soon more will be. A process with no mail settings leaves it to one that has them.
pub async fn send_due(database: &Database, options: &MailOptions) -> Option<Duration> {
    given(&options.smtp_url)?;
    let sent = send_for_each_tenant(database, options).await;
    sent.inspect_err(|cause| tracing::error!("cannot send mail: {cause}")).unwrap_or(Some(Duration::ZERO))
}

/// Signs in to the mail server and sends nothing. Says what can be sent, or `None` if no mail is set up.
pub async fn try_settings(options: &MailOptions) -> anyhow::Result<Option<String>> {
    let (relay, outcome) = match (given(&options.smtp_url), given(&options.mail_from)) {
        (None, None) => return Ok(None),
        (Some(_), None) => {
            (options.relay("localhost"), format!("invites and password resets also need {}", setting("MAIL_FROM")))
        }
        (_, Some(_)) => (Mailer::new(options).map(|it| it.relay), format!("links lead to {}", options.public_url())),
    };
    match relay.map_err(anyhow::Error::msg)?.test().await {
        Ok(()) => Ok(Some(format!("the mail server lets us in; {outcome}"))),
        Err(failure) => anyhow::bail!(
            "{failure}. Check the host, port, user and password in {}: smtps://USER:PASSWORD@HOST for port 465, or \
             smtp://USER:PASSWORD@HOST?tls=required for 587",
            setting("SMTP_URL")
        ),
    }
}

async fn send_for_each_tenant(database: &Database, options: &MailOptions) -> anyhow::Result<Option<Duration>> {
    for tenant in database.outside_tenants::<Tenant>(query("SELECT * FROM tenants_with_due_mail()")).await? {
        let mailer = Mailer::new(options).map_err(anyhow::Error::msg)?;
        for _ in 0..MAILS_PER_TURN {
            if !mailer.send_next(database, &tenant).await? {
                break;
            }
        }
    }
    Ok(database.time_until("next_mail_at()", &[]).await?)
}

struct Mailer {
    relay: Relay,
    from: String,
    domain: String,
    password_page: Url,
}

#[derive(sqlx::FromRow)]
struct Due {
    id: i64,
    user_id: UserId,
    purpose: Purpose,
    attempts: i32,
}

impl Mailer {
    fn new(options: &MailOptions) -> Result<Self, String> {
        let (Some(_), Some(from)) = (given(&options.smtp_url), given(&options.mail_from)) else {
            return Err(format!("{} and {} must both be set", setting("SMTP_URL"), setting("MAIL_FROM")));
        };
        let domain =
            smtp::domain_of(from).ok_or_else(|| format!("{} is not an e-mail address", setting("MAIL_FROM")))?;
        let page = Url::parse(&format!("{}/password", options.public_url())).ok();
        Ok(Self {
            relay: options.relay(&domain)?,
            from: from.to_owned(),
            domain,
            password_page: (page.filter(|page| matches!(page.scheme(), "http" | "https")))
                .ok_or_else(|| format!("{} is not an http:// or https:// URL", setting("PUBLIC_URL")))?,
        })
    }

    /// Whether it is worth going on to another mail.
    async fn send_next(&self, database: &Database, tenant: &Tenant) -> sqlx::Result<bool> {
        let mut tx = database.write(Scope::team(tenant.id)).await?;
        // Booking the retry first hides the mail from other replicas, and survives a crash.
        let claim = query(
            "UPDATE mails SET attempts = attempts + 1, due_at = now() + interval '30 seconds' * 2 ^ attempts
             WHERE id = (SELECT id FROM mails WHERE due_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
             RETURNING id, user_id, purpose, attempts",
        );
        let Some(due) = tx.row::<Due>(claim).await? else { return tx.commit().await.map(|()| false) };
        // The lock keeps the address from changing before the token is stored.
        let find = query(AssertSqlSafe(format!("SELECT email {RECIPIENT} FOR SHARE")));
        let address: Option<String> = tx.values(find.bind(due.user_id).bind(due.purpose)).await?.pop();
        let letter = match address {
            Some(address) => Some((address, tokens::issue(&mut tx, due.user_id, due.purpose.valid_hours()).await?)),
            None => None,
        };
        tx.commit().await?;

        let (outcome, cause) = match letter {
            None => (Some("local"), Some("the account can no longer get it".to_owned())),
            Some((address, token)) => match self.send(address, due.purpose, &tenant.slug, &token).await {
                Ok(()) => (Some("sent"), None),
                Err(cause) => {
                    let will_retry = due.attempts < MAX_ATTEMPTS;
                    tracing::warn!(tenant = tenant.id, user = %due.user_id, will_retry, "a mail was not sent: {cause}");
                    ((!will_retry).then_some("failed"), Some(cause.to_string()))
                }
            },
        };
        let mut tx = database.write(Scope::team(tenant.id)).await?;
        let record = query(
            "UPDATE mails SET outcome = $2, cause = $3, due_at = CASE WHEN $2 IS NULL THEN due_at END WHERE id = $1",
        );
        tx.execute(record.bind(due.id).bind(outcome).bind(cause)).await?;
        let forget = query("DELETE FROM mails WHERE id = $1 AND outcome IS NOT NULL AND call_id IS NULL");
        tx.execute(forget.bind(due.id)).await?;
        tx.commit().await.map(|()| outcome.is_some())
    }

    async fn send(&self, address: String, purpose: Purpose, tenant: &str, token: &str) -> Result<(), Failure> {
        let mut link = self.password_page.clone();
        link.query_pairs_mut().append_pair("tenant", tenant).append_pair("token", token);
        let (subject, body) = &purpose.subject_and_body(tenant, &link);
        let id = &format!("{ID_PREFIX}{}@{}", hex::encode(rand::random::<[u8; 16]>()), self.domain);
        let mail = Mail { from: &self.from, to: &[address], subject, body, id, references: &[], is_automatic: true };
        let sent = tokio::time::timeout(SEND_TIMEOUT, async { self.relay.offer(&mail).await?.hand_over().await }).await;
        sent.map_err(|_| Failure::NotNow("the mail server did not answer in time".to_owned()))?
    }
}
