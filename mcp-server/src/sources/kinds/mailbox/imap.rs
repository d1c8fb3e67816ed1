//! Reads one folder, which it opens read-only.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use async_imap::error::Error;
use async_imap::imap_proto::{AttributeValue, MailboxDatum, Response, Status};
use async_imap::{Authenticator, Client, Session};
use chrono::DateTime;
use tokio::io::{AsyncRead, AsyncWrite, BufWriter};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::exchange::import::record::Time;
use crate::sources::adapter::{Fault, Result, Site};
use crate::sources::http::is_loopback;

const SIGN_IN: Duration = Duration::from_secs(30);
/// For one answer, which may hold the largest mail.
const ANSWER: Duration = Duration::from_secs(120);
const HEADER_BYTES: usize = 128 << 10;

trait Wire: AsyncRead + AsyncWrite + Unpin + Send + std::fmt::Debug {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + std::fmt::Debug> Wire for T {}

#[derive(PartialEq)]
enum Security {
    Tls,
    StartTls,
    Plain,
}

pub struct Account {
    host: String,
    port: u16,
    security: Security,
    pub folder: String,
    pub user: String,
    secret: String,
    has_token: bool,
}

pub struct Folder(Session<Box<dyn Wire>>);

/// A folder as it is now.
pub struct State {
    /// When this changes, the same mails have other numbers.
    pub validity: u32,
    pub next_uid: Option<u32>,
    pub mails: u32,
}

#[derive(Default)]
pub struct Fetched {
    pub uid: u32,
    pub size: usize,
    pub arrived_at: Option<Time>,
    /// The header or the whole mail, whichever was asked for.
    pub bytes: Option<Vec<u8>>,
}

impl Account {
    pub fn of(site: &Site) -> anyhow::Result<Self> {
        const FORM: &str = "--url must look like imaps://imap.example.com/INBOX";
        let url = &site.url;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "--url takes no account. That goes in --user, and the password in --secret-file"
        );
        let (mut starts_tls, mut has_token) = (false, false);
        for (key, value) in url.query_pairs() {
            match (key.to_lowercase().as_str(), value.to_lowercase().as_str()) {
                ("tls", "required") => starts_tls = true,
                ("auth", "xoauth2") => has_token = true,
                _ => bail!("--url takes only tls=required and auth=xoauth2 after its question mark"),
            }
        }
        let (security, port) = match url.scheme() {
            "imaps" => (Security::Tls, 993),
            "imap" if starts_tls => (Security::StartTls, 143),
            "imap" if is_loopback(url) => (Security::Plain, 143),
            "imap" => bail!(
                "--url has no TLS, which only a server on this machine (loopback) may lack. \
                 Use imaps://, or add ?tls=required for STARTTLS"
            ),
            _ => bail!(FORM),
        };
        let folder = percent_encoding::percent_decode_str(url.path().trim_matches('/')).decode_utf8_lossy();
        ensure!(
            url.fragment().is_none() && folder.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()),
            "--url must name the folder in ASCII, as IMAP lists it, with %23 for a #"
        );
        Ok(Self {
            host: url.host_str().filter(|host| !host.is_empty()).context(FORM)?.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(port),
            security,
            folder: if folder.is_empty() { "INBOX".to_owned() } else { folder.into_owned() },
            user: site.user.clone().context("a mailbox needs --user, the name that it is signed in to with")?,
            secret: site.secret.clone(),
            has_token,
        })
    }

    pub async fn connect(&self) -> Result<Folder> {
        let signed_in = tokio::time::timeout(SIGN_IN, self.sign_in()).await.map_err(|_| too_slow())?;
        signed_in.map(Folder)
    }

    async fn sign_in(&self) -> Result<Session<Box<dyn Wire>>> {
        let socket = TcpStream::connect((self.host.as_str(), self.port)).await.map_err(out_of_reach)?;
        socket.set_nodelay(true).map_err(out_of_reach)?;
        let mut wire: Box<dyn Wire> = Box::new(socket);
        if self.security == Security::Tls {
            wire = self.encrypted(wire).await?;
        }
        // The library writes each command in four pieces.
        let buffered = |wire: Box<dyn Wire>| Client::<Box<dyn Wire>>::new(Box::new(BufWriter::new(wire)));
        let mut client = buffered(wire);
        client.read_response().await.map_err(|error| fault(error.into()))?.ok_or_else(hung_up)?;
        if self.security == Security::StartTls {
            let refused = |_| Fault::Unreachable("the mailbox's server does not offer STARTTLS".to_owned());
            client.run_command_and_check_ok("STARTTLS", None).await.map_err(refused)?;
            client = buffered(self.encrypted(client.into_inner()).await?);
        }
        let token = Token(format!("user={}\x01auth=Bearer {}\x01\x01", self.user, self.secret));
        let (session, secret) = match self.has_token {
            true => (client.authenticate("XOAUTH2", token).await, "access token"),
            false => (client.login(&self.user, &self.secret).await, "password"),
        };
        session.map_err(|(error, _)| match fault(error) {
            Fault::Refused(_) => {
                Fault::Denied(format!("the mailbox did not accept --user with the {secret} in --secret-file"))
            }
            other => other,
        })
    }

    async fn encrypted(&self, wire: Box<dyn Wire>) -> Result<Box<dyn Wire>> {
        let failed = |why: String| Fault::Unreachable(format!("TLS with the mailbox failed: {why}"));
        let name = self.host.clone().try_into().map_err(|_| failed("its host has no valid name".to_owned()))?;
        let encrypted = TlsConnector::from(Arc::new(mcp_gate::base::tls())).connect(name, wire).await;
        Ok(Box::new(encrypted.map_err(|error| match mcp_gate::base::certificate_advice(&error) {
            Some(advice) => Fault::Unreachable(format!("the mailbox is not trusted. {advice}")),
            None => failed(error.to_string()),
        })?))
    }
}

struct Token(String);

impl Authenticator for Token {
    type Response = String;

    /// A second challenge tells why the token was refused, and takes an empty answer.
    fn process(&mut self, _: &[u8]) -> String {
        std::mem::take(&mut self.0)
    }
}

impl Folder {
    pub async fn open(&mut self, name: &str) -> Result<State> {
        let opened = tokio::time::timeout(SIGN_IN, self.0.examine(name)).await.map_err(|_| too_slow())?;
        let folder = opened.map_err(|error| match fault(error) {
            Fault::Refused(_) => Fault::Unreachable(format!("the mailbox has no folder {name:?}. Check --url")),
            other => other,
        })?;
        Ok(State {
            validity: folder.uid_validity.ok_or_else(hung_up)?,
            next_uid: folder.uid_next,
            mails: folder.exists,
        })
    }

    pub async fn search(&mut self, criteria: &str) -> Result<Vec<u32>> {
        let mut uids = Vec::new();
        let found = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                uids.extend(found);
            }
        };
        self.ask(&format!("UID SEARCH {criteria}"), found).await?;
        Ok(uids)
    }

    /// In the order of their numbers. A mail that has been deleted meanwhile is left out.
    pub async fn headers(&mut self, uids: &[u32]) -> Result<Vec<Fetched>> {
        let uids = Vec::from_iter(uids.iter().map(u32::to_string)).join(",");
        self.fetch(&format!("{uids} (UID RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER]<0.{HEADER_BYTES}>)")).await
    }

    pub async fn whole(&mut self, uid: u32, most_bytes: usize) -> Result<Option<Vec<u8>>> {
        let fetched = self.fetch(&format!("{uid} (UID BODY.PEEK[]<0.{most_bytes}>)")).await?;
        Ok(fetched.into_iter().find(|mail| mail.uid == uid).and_then(|mail| mail.bytes))
    }

    async fn fetch(&mut self, what: &str) -> Result<Vec<Fetched>> {
        let mut mails = Vec::new();
        let found = |response: &Response<'_>| {
            let Response::Fetch(_, attributes) = response else { return };
            let mut mail = Fetched::default();
            for attribute in attributes {
                match attribute {
                    AttributeValue::Uid(uid) => mail.uid = *uid,
                    AttributeValue::Rfc822Size(size) => mail.size = *size as usize,
                    AttributeValue::InternalDate(time) => {
                        mail.arrived_at = DateTime::parse_from_str(time.trim(), "%d-%b-%Y %T %z").ok().map(Time::from);
                    }
                    AttributeValue::BodySection { data, .. } => {
                        mail.bytes = Some(data.as_deref().unwrap_or_default().to_vec());
                    }
                    _ => {}
                }
            }
            // Without content, it only tells that someone has changed a flag.
            mails.extend(mail.bytes.is_some().then_some(mail));
        };
        self.ask(&format!("UID FETCH {what}"), found).await?;
        mails.sort_by_key(|mail| mail.uid);
        Ok(mails)
    }

    /// The library's own `fetch` and `search` take a refusal or a closed connection for an empty answer, which would skip mail.
    async fn ask(&mut self, command: &str, mut found: impl FnMut(&Response<'_>)) -> Result<()> {
        let ours = self.0.run_command(command).await.map_err(fault)?;
        loop {
            let response = tokio::time::timeout(ANSWER, self.0.read_response()).await.map_err(|_| too_slow())?;
            match response.map_err(|error| fault(error.into()))?.ok_or_else(hung_up)?.parsed() {
                Response::Done { tag, status: Status::Ok, .. } if *tag == ours => return Ok(()),
                Response::Done { .. } => return Err(refused()),
                other => found(other),
            }
        }
    }
}

/// The library's own words can quote a mail.
fn fault(error: Error) -> Fault {
    match error {
        Error::No(_) | Error::Bad(_) | Error::Validate(_) => refused(),
        Error::Io(error) if error.kind() != std::io::ErrorKind::Other => out_of_reach(error.kind().into()),
        Error::ConnectionLost => hung_up(),
        _ => Fault::Malformed("the mailbox's answer is not IMAP. Check the port and the scheme in --url".to_owned()),
    }
}

pub fn refused() -> Fault {
    Fault::Refused("the mailbox refused a request".to_owned())
}

fn out_of_reach(error: std::io::Error) -> Fault {
    Fault::Unreachable(format!("the mailbox cannot be reached: {error}"))
}

fn hung_up() -> Fault {
    Fault::Unreachable("the mailbox ended the connection".to_owned())
}

fn too_slow() -> Fault {
    Fault::Unreachable("the mailbox did not answer in time".to_owned())
}
