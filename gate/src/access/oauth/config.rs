//! The file that `--oauth-config` names. Anything doubtful in it is an error.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use mcp_gate_base::agents::Agents;
use serde::Deserialize;
use url::Url;

use super::email::EmailClaim;
use super::issuer::is_secure;
use super::rules::{RuleYaml, Rules, checked_scopes, joined};

const MOST_MIB: u64 = 1;

pub struct Config {
    /// As written, because tokens must match it to the letter.
    pub issuer: String,
    /// Where clients reach this server, such as `https://help.example.com`.
    pub origin: String,
    /// For an issuer that has a name of its own for this server.
    audience: Option<String>,
    /// What clients are told to ask for.
    pub scopes: BTreeSet<String>,
    /// What clients put before a scope's name, for an issuer that leaves it out of the token.
    scope_prefix: String,
    pub(super) key_lifetime: Duration,
    pub(super) rules: Rules,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Yaml {
    issuer: String,
    resource: String,
    audience: Option<String>,
    request_scopes: Option<Vec<String>>,
    required_scopes: Option<Vec<String>>,
    scope_prefix: Option<String>,
    email_claim: Option<String>,
    email_verified_claim: Option<String>,
    managed_domains: Option<Vec<String>>,
    key_seconds: Option<u64>,
    rules: Vec<RuleYaml>,
}

impl Config {
    pub fn read(path: &Path, agents: &Agents) -> anyhow::Result<Self> {
        let config = mcp_gate_base::read_text(path, MOST_MIB).and_then(|text| Self::parse(&text, agents));
        config.with_context(|| format!("cannot use the OAuth config {path:?}"))
    }

    pub fn parse(text: &str, agents: &Agents) -> anyhow::Result<Self> {
        // A group called `no` or `007` stays that.
        let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
        let yaml: Option<Yaml> =
            serde_saphyr::from_str_with_options(text, options).map_err(|error| anyhow!("{error}"))?;
        let yaml = yaml.context("it is empty")?;

        address(&yaml.issuer).context("issuer")?;
        let resource = address(&yaml.resource).context("resource")?;
        let origin = resource.origin().ascii_serialization();
        ensure!(resource.path() == "/mcp", "resource: give the address that clients connect to, such as {origin}/mcp");
        ensure!(yaml.audience.as_deref() != Some(""), "audience: it is empty. Give it a value, or remove it");
        let key_seconds = yaml.key_seconds.unwrap_or(600);
        ensure!((1..=86_400).contains(&key_seconds), "key_seconds: it must be from 1 to 86400");

        let email = EmailClaim::new(yaml.email_claim, yaml.email_verified_claim, yaml.managed_domains)?;
        let required = yaml.required_scopes.map(checked_scopes).transpose().context("required_scopes")?;
        ensure!(
            required.as_ref().is_none_or(|scopes| !scopes.is_empty()),
            "required_scopes: it is empty. Name a scope, or remove it"
        );
        let rules = Rules::new(yaml.rules, email, &required.unwrap_or_default(), agents)?;
        checked_scopes(yaml.scope_prefix.iter().cloned().collect()).context("scope_prefix")?;
        // Entra joins the two with a slash, and shows the first without one.
        let scope_prefix = yaml.scope_prefix.map(|uri| format!("{}/", uri.trim_end_matches('/'))).unwrap_or_default();
        ensure!(
            scope_prefix.is_empty() || !rules.scopes().iter().any(|scope| scope.starts_with(&scope_prefix)),
            "tokens hold a scope without `scope_prefix`, so leave that out of `required_scopes` and the rules' `scopes`"
        );
        let scopes = yaml.request_scopes.map(checked_scopes).transpose().context("request_scopes")?;
        Ok(Self {
            issuer: yaml.issuer,
            origin,
            audience: yaml.audience,
            scopes: scopes.unwrap_or_else(|| rules.scopes().iter().map(|it| format!("{scope_prefix}{it}")).collect()),
            scope_prefix,
            key_lifetime: Duration::from_secs(key_seconds),
            rules,
        })
    }

    /// A token for the whole server works at a service too. One for a service works only there.
    pub(super) fn audiences(&self, path: &str) -> Vec<String> {
        let addresses = ["/mcp", path].map(|path| format!("{}{path}", self.origin));
        addresses.into_iter().chain(self.audience.clone()).collect()
    }

    /// What a client must ask for to get the `needed` scopes. It has the usual ones too, or the new token could lose
    /// the claims that they bring.
    pub fn scope_with(&self, needed: &str) -> String {
        let mut scopes = Vec::from_iter(needed.split(' ').map(|scope| format!("{}{scope}", self.scope_prefix)));
        scopes.extend(Vec::from_iter(self.scopes.iter().filter(|usual| !scopes.contains(usual)).cloned()));
        scopes.join(" ")
    }

    /// As OAuth writes a list of scopes.
    pub fn scope(&self) -> String {
        joined(&self.scopes, " ")
    }
}

fn address(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(is_secure);
    let url = url.with_context(|| format!("{text:?} is not an https address. Plain http works only on localhost"))?;
    let is_plain = !text.contains(|c: char| c.is_whitespace() || "?#@\"".contains(c)) && !url.as_str().contains('"');
    ensure!(is_plain, "write the address with no space, user, query or fragment");
    Ok(url)
}

impl fmt::Display for Config {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let audience = self.audience.as_ref().map(|audience| format!(" or {audience:?}")).unwrap_or_default();
        writeln!(out, "OAuth: tokens from {} for {}/mcp{audience}", self.issuer, self.origin)?;
        if !self.scopes.is_empty() {
            writeln!(out, "  clients ask for: {}", self.scope())?;
        }
        if self.audience.is_some() && !self.rules.all_need_a_scope() {
            writeln!(out, "  warning: if `audience` is a client id, its ID tokens pass too. Add `required_scopes`")?;
        }
        write!(out, "{}", self.rules)
    }
}
