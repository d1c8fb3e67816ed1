//! Sends mail in two steps, so that a caller can put on record that it is about to leave.

mod message;

use std::time::Duration;

use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::extension::{ClientId, MailBodyParameter, MailParameter};
use lettre::transport::smtp::{Error, commands};
use mcp_gate_base::program::setting;
use url::Url;

pub use message::{Mail, can_carry, domain_of};

/// For each of signing in, naming the recipients, and handing the text over.
const STEP: Duration = Duration::from_secs(30);

/// The words are fixed, because a server's own can quote an address or the mail.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// It has not left, and may later.
    #[error("{0}")]
    NotNow(String),
    /// It has not left, and will not.
    #[error("{0}")]
    Refused(String),
    #[error("the mail server was sent the whole mail, but did not say whether it took it")]
    CutOff,
}

#[derive(Clone, Copy, PartialEq)]
enum Security {
    Plain,
    Tls,
    StartTls,
    StartTlsIfOffered,
}

/// A server that takes our mail.
pub struct Relay {
    host: String,
    port: u16,
    security: Security,
    credentials: Option<Credentials>,
    greeting: ClientId,
}

/// A mail whose recipients the server has accepted. Dropping it sends nothing.
pub struct Offered {
    connection: AsyncSmtpConnection,
    text: Vec<u8>,
}

impl Relay {
    /// It greets with the URL's path, or else with the sender's `domain`.
    pub fn new(url: &str, domain: &str) -> Result<Self, String> {
        Self::parse(url, domain).ok_or_else(|| format!("{} is not an smtp:// or smtps:// URL", setting("SMTP_URL")))
    }

    fn parse(url: &str, domain: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let tls = url.query_pairs().find(|(key, _)| key == "tls").map(|(_, value)| value);
        let (security, port) = match (url.scheme(), tls.as_deref()) {
            ("smtps", _) => (Security::Tls, 465),
            ("smtp", None) => (Security::Plain, 25),
            ("smtp", Some("required")) => (Security::StartTls, 587),
            ("smtp", Some("opportunistic")) => (Security::StartTlsIfOffered, 587),
            _ => return None,
        };
        let decoded = |text: &str| Some(percent_encoding::percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let credentials = match url.password() {
            Some(password) => Some(Credentials::new(decoded(url.username())?, decoded(password)?)),
            None => None,
        };
        let name = Some(url.path().trim_matches('/')).filter(|name| !name.is_empty()).unwrap_or(domain);
        Some(Self {
            host: url.host_str()?.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(port),
            security,
            credentials,
            greeting: ClientId::Domain(name.to_owned()),
        })
    }

    /// Connects and signs in, and sends nothing.
    pub async fn test(&self) -> Result<(), Failure> {
        goodbye(self.connect().await?).await;
        Ok(())
    }

    pub async fn offer(&self, mail: &Mail<'_>) -> Result<Offered, Failure> {
        let message = mail.build().ok_or_else(|| Failure::Refused("SMTP cannot carry one of its addresses".into()))?;
        let (envelope, text) = (message.envelope(), message.formatted());
        let is_international = envelope.to().iter().chain(envelope.from()).any(|it| !it.to_string().is_ascii());
        let needs = [
            is_international.then_some(MailParameter::SmtpUtfEight),
            (!text.is_ascii()).then_some(MailParameter::Body(MailBodyParameter::EightBitMime)),
        ];
        let mut connection = self.connect().await?;
        let mut about = "the sender".to_owned();
        let name_recipients = async {
            let needs = needs.into_iter().flatten().collect();
            connection.command(commands::Mail::new(envelope.from().cloned(), needs)).await?;
            for (number, address) in (1..).zip(envelope.to()) {
                about = format!("recipient {number} of {}", envelope.to().len());
                connection.command(commands::Rcpt::new(address.clone(), Vec::new())).await?;
            }
            about = "the mail".to_owned();
            connection.command(commands::Data).await
        };
        let named = in_time(name_recipients).await?;
        named.map_err(|error| answered(&error, &about).unwrap_or_else(|| unreachable(&error)))?;
        Ok(Offered { connection, text })
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Failure> {
        let sign_in = async {
            let tls = if self.security == Security::Tls { Some(self.tls()?) } else { None };
            let server = (self.host.as_str(), self.port);
            let mut connection = AsyncSmtpConnection::connect_tokio1(server, None, &self.greeting, tls, None).await?;
            if self.security == Security::StartTls
                || self.security == Security::StartTlsIfOffered && connection.can_starttls()
            {
                connection.starttls(self.tls()?, &self.greeting).await?;
            }
            if let Some(credentials) = &self.credentials {
                connection.auth(DEFAULT_MECHANISMS, credentials).await?;
            }
            Ok(connection)
        };
        // A wrong password is no fault of the mail's, and can be put right.
        in_time(sign_in).await?.map_err(|error| match answered(&error, "our greeting or sign-in") {
            Some(failure) => Failure::NotNow(failure.to_string()),
            None => unreachable(&error),
        })
    }

    /// The same trust as [`mcp_gate_base::tls`], which lettre cannot take. It has the public authorities itself.
    fn tls(&self) -> Result<TlsParameters, Error> {
        let mut tls = TlsParameters::builder(self.host.clone());
        for authority in mcp_gate_base::local_authorities() {
            tls = tls.add_root_certificate(Certificate::from_der(authority.to_vec())?);
        }
        tls.build_rustls()
    }
}

impl Offered {
    pub async fn hand_over(mut self) -> Result<(), Failure> {
        let answer = in_time(self.connection.message(&self.text)).await.map_err(|_| Failure::CutOff)?;
        answer.map_err(|error| answered(&error, "the mail").unwrap_or(Failure::CutOff))?;
        // The caller should record the answer at once.
        tokio::spawn(goodbye(self.connection));
        Ok(())
    }
}

async fn goodbye(mut connection: AsyncSmtpConnection) {
    in_time(connection.abort()).await.ok();
}

async fn in_time<T>(step: impl Future<Output = T>) -> Result<T, Failure> {
    tokio::time::timeout(STEP, step).await.map_err(|_| Failure::NotNow("the mail server did not answer in time".into()))
}

fn answered(error: &Error, about: &str) -> Option<Failure> {
    let said = error.to_string();
    let is_code = |word: &&str| {
        word.starts_with(['4', '5']) && word.split('.').filter(|it| it.parse::<u16>().is_ok()).count() == 3
    };
    let detail = said.split_whitespace().take(4).find(is_code).map(|code| format!(" {code}")).unwrap_or_default();
    let words = format!("the mail server answered {}{detail} to {about}", error.status()?);
    Some(if error.is_permanent() { Failure::Refused(words) } else { Failure::NotNow(words) })
}

fn unreachable(error: &Error) -> Failure {
    if let Some(advice) = mcp_gate_base::certificate_advice(error) {
        return Failure::NotNow(format!("the mail server is not trusted. {advice}"));
    }
    let why = if error.is_response() { "its answer was cut off, or is not SMTP".to_owned() } else { error.to_string() };
    Failure::NotNow(format!("the mail server could not be reached: {why}"))
}
