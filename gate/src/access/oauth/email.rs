//! Which address in a token may stand for a person: one that they cannot simply have typed in.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, ensure};
use mcp_gate_base::agents::quoted_list;

use super::token::{Claims, as_text};
use crate::values::types::parse_email;

/// Issuers let people, or another organisation's administrators, write these.
const PROFILE_CLAIMS: [&str; 5] = ["email", "name", "nickname", "preferred_username", "unique_name"];

pub struct EmailClaim {
    pub name: String,
    pub proof: Proof,
}

pub enum Proof {
    /// This other claim is true.
    Claim(String),
    /// It is a sign-in name that administrators give out, in one of these domains.
    ManagedDomains(BTreeSet<String>),
}

impl EmailClaim {
    pub fn new(name: Option<String>, verified: Option<String>, domains: Option<Vec<String>>) -> anyhow::Result<Self> {
        let name = name.unwrap_or_else(|| "email".into());
        let Some(domains) = domains else {
            return Ok(Self { name, proof: Proof::Claim(verified.unwrap_or_else(|| "email_verified".into())) });
        };
        ensure!(verified.is_none(), "it has both `email_verified_claim` and `managed_domains`. Keep one");
        ensure!(
            !PROFILE_CLAIMS.contains(&name.as_str()),
            "managed_domains: people may be able to choose their own {name:?}. \
             Set `email_claim` to a claim that only administrators can change, or use `email_verified_claim`"
        );
        ensure!(!domains.is_empty(), "managed_domains: it is empty. List your domains, as in [example.com]");
        let checked = |domain: String| {
            let is_plain =
                domain.contains('.') && domain.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            let checked = is_plain.then(|| domain.to_ascii_lowercase());
            checked.with_context(|| format!("managed_domains: {domain:?} is not a domain, such as example.com"))
        };
        Ok(Self { name, proof: Proof::ManagedDomains(domains.into_iter().map(checked).collect::<Result<_, _>>()?) })
    }

    /// Only ASCII letters are folded: in Unicode, a look-alike such as the Kelvin sign becomes someone else's `k`.
    pub fn verified(&self, claims: &Claims) -> Option<String> {
        let email = claims.text(&self.name)?.to_ascii_lowercase();
        let is_proven = match &self.proof {
            Proof::Claim(claim) => as_text(claims.get(claim)?)? == "true",
            Proof::ManagedDomains(domains) => domains.contains(email.split_once('@')?.1),
        };
        parse_email(&email).ok().filter(|parsed| is_proven && *parsed == email)
    }

    pub fn is_proven_by(&self, claim: &str) -> bool {
        matches!(&self.proof, Proof::Claim(proof) if proof == claim)
    }
}

impl fmt::Display for EmailClaim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.proof {
            Proof::Claim(claim) => write!(out, "{:?}, if {claim:?}", self.name),
            Proof::ManagedDomains(domains) => {
                write!(
                    out,
                    "{:?}, if its domain is one of {}",
                    self.name,
                    quoted_list(domains.iter().map(String::as_str))
                )
            }
        }
    }
}
