//! `serve`: the chat page.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use tickets_common::announce;
use tickets_common::web::origin::AllowedHosts;
use tickets_common::web::site_address;
use tokio::net::TcpListener;
use url::Url;

use super::settings::Settings;
use crate::web::{Addresses, Site};

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, env = "TICKETS_AGENT_BIND", default_value = "127.0.0.1:8081", value_name = "ADDR")]
    bind: String,
    /// Where browsers reach this page [default: the address it listens on]
    #[arg(long, env = "TICKETS_CHAT_URL", value_name = "URL")]
    chat_url: Option<String>,
    /// Where browsers reach the server [default: the origin of TICKETS_MCP_URL]
    #[arg(long, env = "TICKETS_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// Host names to answer to besides localhost and the one in --chat-url, separated by commas
    #[arg(long, env = "TICKETS_ALLOWED_HOSTS", value_delimiter = ',', value_name = "NAMES")]
    allowed_hosts: Vec<String>,
}

impl Serve {
    /// Everything is checked before the port opens.
    pub async fn run(mut self, settings: &Settings) -> anyhow::Result<()> {
        let chat_url = site_address("TICKETS_CHAT_URL", self.chat_url.as_deref())?;
        let public_url = site_address("TICKETS_PUBLIC_URL", self.public_url.as_deref())?;
        self.allowed_hosts.extend(chat_url.as_ref().and_then(Url::host_str).map(str::to_owned));
        let hosts = AllowedHosts::new(&self.allowed_hosts)?;
        let agent = settings.start().await?;

        let stop = tickets_common::shutdown_signal()?;
        let listener = TcpListener::bind(&self.bind).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {}; choose another with --bind", self.bind))?;
        let addresses = Addresses {
            chat: chat_url.unwrap_or(local_url(listener.local_addr()?)?),
            server: public_url.unwrap_or(agent.profile.server.join("/")?),
        };
        announce(format!("Model: {}", agent.profile.model.name()));
        let site = Site::new(agent, settings.key()?, addresses)?;
        announce(format!("Chat page: {}", site.ready_link()));
        // Conversations live in memory, so there is nothing to finish.
        tokio::select! {
            served = site.serve(listener, hosts) => served,
            () = stop => Ok(()),
        }
    }
}

fn local_url(mut address: SocketAddr) -> Result<Url, url::ParseError> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Url::parse(&format!("http://{address}"))
}
