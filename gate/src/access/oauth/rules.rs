//! From a token's claims to a tenant, a user, a role and an agent config. The first rule that matches decides.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, anyhow, bail, ensure};
use mcp_gate_base::agents::{Agents, quoted_list};
use serde::Deserialize;
use serde_json::Value;

use super::Refusal;
use super::email::{EmailClaim, Proof};
use super::token::{Claims, as_text, one_or_many};
use crate::access::Role;
use crate::values::types::{Kind, UserId, kind, parse_email, parse_id};

/// A condition on one of these alone would let everybody in.
const SAME_FOR_EVERYONE: &[&str] = &["iss", "aud", "typ", "ver", "token_use", "email_verified"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleYaml {
    when: Option<BTreeMap<String, Value>>,
    scopes: Option<Vec<String>>,
    #[serde(default)]
    everyone: bool,
    tenant: Option<String>,
    tenant_claim: Option<String>,
    user: Option<String>,
    user_claim: Option<String>,
    role: String,
    agent: String,
}

struct Rule {
    /// Each claim must hold one of its values.
    when: BTreeMap<String, BTreeSet<String>>,
    /// The token must have them all.
    scopes: BTreeSet<String>,
    tenant: Source,
    /// A fixed address, or a claim that holds a user's id. `None` is the token's verified address.
    user: Option<Source>,
    role: Role,
    agent: String,
}

enum Source {
    Fixed(String),
    Claim(String),
}

pub struct Rules {
    rules: Vec<Rule>,
    email: EmailClaim,
}

/// What a rule makes of a token, before the database is asked.
pub struct Mapped<'a> {
    pub tenant: &'a str,
    pub person: Person,
    pub role: Role,
    pub agent: &'a str,
}

pub enum Person {
    Email(String),
    Id(UserId),
}

impl Rules {
    pub fn new(
        written: Vec<RuleYaml>,
        email: EmailClaim,
        required_scopes: &BTreeSet<String>,
        agents: &Agents,
    ) -> anyhow::Result<Self> {
        ensure!(!written.is_empty(), "`rules` is empty, so nobody could sign in. Add a rule");
        let mut rules: Vec<Rule> = Vec::new();
        for (number, yaml) in (1..).zip(written) {
            let mut rule = Rule::new(yaml, &email, agents).with_context(|| format!("rule {number}"))?;
            rule.scopes.extend(required_scopes.iter().cloned());
            if let Some(earlier) = rules.iter().position(|earlier| earlier.covers(&rule)) {
                bail!("rule {number} can never apply, because rule {} matches first. Move it above", earlier + 1);
            }
            rules.push(rule);
        }
        Ok(Self { rules, email })
    }

    pub fn scopes(&self) -> BTreeSet<String> {
        self.rules.iter().flat_map(|rule| rule.scopes.iter().cloned()).collect()
    }

    /// An ID token has none.
    pub fn all_need_a_scope(&self) -> bool {
        self.rules.iter().all(|rule| !rule.scopes.is_empty())
    }

    /// A rule that matches but names nobody refuses the token: it never falls through to the next.
    pub fn map<'a>(&'a self, claims: &'a Claims) -> Result<Mapped<'a>, Refusal> {
        let email = self.email.verified(claims);
        let holds = |(claim, wanted): (&String, &BTreeSet<String>)| {
            if *claim == self.email.name {
                return wanted
                    .iter()
                    .any(|wanted| email.as_ref().is_some_and(|email| email.eq_ignore_ascii_case(wanted)));
            }
            claims.values(claim).any(|value| wanted.contains(&value))
        };
        let mut fitting = self.rules.iter().filter(|rule| rule.when.iter().all(holds));
        let Some(rule) = fitting.clone().find(|rule| rule.scopes.iter().all(|scope| claims.has_scope(scope))) else {
            return Err(match fitting.next() {
                Some(rule) => Refusal::NeedsScopes(joined(&rule.scopes, " ")),
                None => Refusal::Unmapped("No rule matches the token."),
            });
        };
        let tenant = match &rule.tenant {
            Source::Fixed(slug) => slug.as_str(),
            Source::Claim(claim) => claims.text(claim).ok_or(Refusal::Unmapped("The token names no one tenant."))?,
        };
        let person = match &rule.user {
            Some(Source::Fixed(email)) => Person::Email(email.clone()),
            Some(Source::Claim(claim)) => {
                // With its prefix, so that an issuer's own numbers are never taken for ours.
                let id = claims.text(claim).filter(|id| id.starts_with(kind::User::PREFIX));
                let id = id.and_then(|id| parse_id(kind::User::PREFIX, id));
                Person::Id(UserId::new(id.ok_or(Refusal::Unmapped("The token holds no user's id, such as USR-12."))?))
            }
            None => Person::Email(email.ok_or(Refusal::Unmapped("The token holds no verified e-mail address."))?),
        };
        Ok(Mapped { tenant, person, role: rule.role, agent: &rule.agent })
    }
}

impl Rule {
    fn new(yaml: RuleYaml, email: &EmailClaim, agents: &Agents) -> anyhow::Result<Self> {
        let RuleYaml { when, scopes, everyone, tenant, tenant_claim, user, user_claim, role, agent } = yaml;
        ensure!(when.as_ref().is_none_or(|when| !when.is_empty()), "`when` is empty. Name a claim, or remove it");
        let when = when.into_iter().flatten().map(|(claim, values)| {
            wanted_values(&claim, &values).with_context(|| format!("when: {claim:?}")).map(|values| (claim, values))
        });
        let when: BTreeMap<_, _> = when.collect::<anyhow::Result<_>>()?;
        let is_selective =
            when.keys().any(|claim| !SAME_FOR_EVERYONE.contains(&claim.as_str()) && !email.is_proven_by(claim));
        ensure!(
            is_selective || everyone,
            "it matches everyone who can get a token, since any client may ask for a scope. \
             Add `when` with a claim such as groups, or write `everyone: true` if you mean that"
        );
        ensure!(!(is_selective && everyone), "it has both `when` and `everyone: true`. Keep one");
        ensure!(is_selective || user.is_none(), "it lets everyone act as one `user`. Say who may with `when`");
        ensure!(
            is_selective || user_claim.is_some() || matches!(email.proof, Proof::Claim(_)),
            "with `managed_domains`, whoever can sign up at the issuer could choose who to be. \
             Say who may sign in with `when`, such as a group"
        );
        if agents.get(&agent).is_none() {
            bail!(
                "there is no agent config {agent:?}. There are: {}",
                quoted_list(agents.iter().map(|(name, _)| name))
            );
        }
        let user = user.map(|email| parse_email(&email)).transpose().map_err(|problem| anyhow!("user: {problem}"))?;
        let tenant = Source::new("tenant", tenant.map(|slug| slug.to_lowercase()), tenant_claim)?;
        Ok(Self {
            when,
            scopes: checked_scopes(scopes.unwrap_or_default()).context("scopes")?,
            tenant: tenant.context("it needs `tenant` or `tenant_claim`")?,
            user: Source::new("user", user, user_claim)?,
            role: role.parse().map_err(|valid| anyhow!("{role:?} is not a role; {valid}"))?,
            agent,
        })
    }

    /// Whether it matches every token that `other` does.
    fn covers(&self, other: &Self) -> bool {
        let is_as_wide =
            |(claim, values)| other.when.get::<String>(claim).is_some_and(|theirs| theirs.is_subset(values));
        self.scopes.is_subset(&other.scopes) && self.when.iter().all(is_as_wide)
    }
}

impl Source {
    fn new(key: &str, fixed: Option<String>, claim: Option<String>) -> anyhow::Result<Option<Self>> {
        ensure!(fixed.is_none() || claim.is_none(), "it has both `{key}` and `{key}_claim`. Keep one");
        Ok(fixed.map(Self::Fixed).or(claim.map(Self::Claim)))
    }
}

fn wanted_values(claim: &str, written: &Value) -> anyhow::Result<BTreeSet<String>> {
    ensure!(!matches!(claim, "scope" | "scp"), "list scopes under the rule's own `scopes`");
    let values: Option<BTreeSet<String>> = one_or_many(written).iter().map(as_text).collect();
    let values = values.filter(|values| !values.is_empty() && !values.contains("")).context(
        "give a value or a list of values, in quotes if it is a decimal. Name a nested claim as in realm_access.roles",
    )?;
    ensure!(
        !values.iter().any(|value| value.contains('*')),
        "values match to the letter, so `*` is no wildcard. List them"
    );
    Ok(values)
}

/// Scopes go into a header, between quotes.
pub fn checked_scopes(scopes: Vec<String>) -> anyhow::Result<BTreeSet<String>> {
    let is_word = |scope: &str| !scope.is_empty() && scope.chars().all(|c| c.is_ascii_graphic() && !"\"\\".contains(c));
    match scopes.iter().find(|scope| !is_word(scope)) {
        Some(scope) => bail!("{scope:?} is not a scope. Write one word for each, as in [records:read, email]"),
        None => Ok(scopes.into_iter().collect()),
    }
}

pub fn joined(words: &BTreeSet<String>, separator: &str) -> String {
    words.iter().map(String::as_str).collect::<Vec<_>>().join(separator)
}

impl fmt::Display for Rules {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, Rule { when, scopes, tenant, user, role, agent }) in (1..).zip(&self.rules) {
            let claims = when.iter().map(|(claim, values)| {
                format!("{claim:?} holds one of {}", quoted_list(values.iter().map(String::as_str)))
            });
            let scopes = scopes.iter().map(|scope| format!("it has the scope {scope}"));
            let conditions = claims.chain(scopes).collect::<Vec<_>>().join(" and ");
            let who = if conditions.is_empty() { "every token".into() } else { format!("when {conditions}") };
            let tenant = match tenant {
                Source::Fixed(slug) => format!("the tenant {slug:?}"),
                Source::Claim(claim) => format!("the tenant named in {claim:?}"),
            };
            let user = match user {
                Some(Source::Fixed(email)) => email.clone(),
                Some(Source::Claim(claim)) => format!("the user whose id is in {claim:?}"),
                None => format!("the user in {}", self.email),
            };
            writeln!(out, "  rule {number}: {who}\n    gets {agent}, as {role} at most, in {tenant}, as {user}")?;
        }
        write!(out, "  any other token gets nothing")
    }
}
