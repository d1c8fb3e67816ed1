//! Finds and reads the issuer's public keys. Every address comes from the config or the issuer, none from a token.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use reqwest::Client;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Host, Url};

use crate::values::error::quoted;

/// For discovery and the keys together.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

pub struct Issuer {
    client: Client,
    name: String,
    url: Url,
}

pub struct PublicKey {
    pub id: Option<String>,
    /// Those that suit its type, or the one that the issuer names for it.
    pub algorithms: Vec<Algorithm>,
    pub key: DecodingKey,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct KeySet {
    /// Read one by one, so that a key of an unknown kind does not spoil the others.
    keys: Vec<Value>,
}

/// https, or http that never leaves this machine.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

impl Issuer {
    pub fn new(name: &str) -> anyhow::Result<Self> {
        let client = mcp_gate_base::http_client().no_proxy().build()?;
        Ok(Self { client, name: name.into(), url: name.parse()? })
    }

    /// None, if the issuer has withdrawn them all.
    pub async fn public_keys(&self) -> anyhow::Result<Vec<PublicKey>> {
        let fetch = async { self.get::<KeySet>(self.discover().await?).await };
        let set = tokio::time::timeout(TIMEOUT, fetch).await.context("the issuer does not answer")??;
        Ok(set.keys.into_iter().filter_map(|key| PublicKey::of(serde_json::from_value(key).ok()?)).collect())
    }

    /// The address of the keys, from the first of the well-known addresses that the MCP specification lists.
    async fn discover(&self) -> anyhow::Result<Url> {
        let (origin, path) = (self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'));
        let mut addresses = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        addresses.dedup();
        let mut failures = Vec::new();
        for address in addresses {
            match self.get::<Metadata>(address.parse()?).await {
                Ok(Metadata { issuer, jwks_uri }) if issuer == self.name => {
                    let url: Url = jwks_uri.parse().context("its jwks_uri is not an address")?;
                    ensure!(
                        url.scheme() == "https" || is_secure(&url) && is_loopback(&self.url),
                        "its jwks_uri is not https"
                    );
                    return Ok(url);
                }
                Ok(other) if other.issuer.contains("{tenantid}") => bail!(
                    "the issuer {:?} signs for every organisation that uses Entra. Put your directory's id in it",
                    self.name
                ),
                Ok(other) => failures.push(format!("{address} names the issuer {}", quoted(&other.issuer))),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        bail!(
            "found no metadata for the issuer {:?}, which must match to the letter: {}",
            self.name,
            failures.join("; ")
        )
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> anyhow::Result<T> {
        let read = async {
            let response = self.client.get(url.clone()).send().await;
            let mut response = response.map_err(|error| match mcp_gate_base::certificate_advice(&error) {
                Some(advice) => anyhow!("it is not trusted. {advice}"),
                None => error.without_url().into(),
            })?;
            ensure!(response.status().is_success(), "it answered {}", response.status());
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await? {
                body.extend_from_slice(&chunk);
                ensure!(body.len() <= MAX_DOCUMENT_BYTES, "it is over {MAX_DOCUMENT_BYTES} bytes");
            }
            Ok(serde_json::from_slice(&body)?)
        };
        read.await.with_context(|| format!("cannot read {url}"))
    }
}

impl PublicKey {
    /// `None` for a shared secret, a key for encryption, or one whose algorithm we lack.
    fn of(jwk: Jwk) -> Option<Self> {
        let suitable: &[Algorithm] = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms(),
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => &[Algorithm::ES256],
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => &[Algorithm::ES384],
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => &[Algorithm::EdDSA],
            _ => return None,
        };
        let (key, about) = (DecodingKey::from_jwk(&jwk).ok()?, jwk.common);
        let named = about.key_algorithm.map(|name| name.to_string().parse::<Algorithm>()).transpose().ok()?;
        let algorithms = suitable.iter().copied().filter(|suited| named.is_none_or(|named| named == *suited));
        let is_for_signatures = about.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature)
            && about.key_operations.is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        is_for_signatures.then(|| Self { id: about.key_id, algorithms: algorithms.collect(), key })
    }
}
