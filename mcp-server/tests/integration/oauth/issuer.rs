//! An issuer on loopback. It signs with ring directly, so that it can also make tokens that no library would.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};

use crate::support::*;

pub fn encoded(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

type Sign = dyn Fn(&[u8]) -> Vec<u8> + Send + Sync;

pub struct Key {
    pub public: Value,
    pub header: Value,
    sign: Box<Sign>,
}

impl Key {
    pub fn new(id: &str, algorithm: &str) -> Self {
        let (header, random) = (json!({ "alg": algorithm, "kid": id }), SystemRandom::new());
        let (scheme, curve) = match algorithm {
            "ES256" => (&signature::ECDSA_P256_SHA256_FIXED_SIGNING, "P-256"),
            "ES384" => (&signature::ECDSA_P384_SHA384_FIXED_SIGNING, "P-384"),
            _ => {
                let pair = Ed25519KeyPair::from_seed_unchecked(&rand::random::<[u8; 32]>()).unwrap();
                let public = json!({ "kty": "OKP", "crv": "Ed25519", "kid": id, "x": encoded(pair.public_key()) });
                return Self { public, header, sign: Box::new(move |text| pair.sign(text).as_ref().to_vec()) };
            }
        };
        let secret = EcdsaKeyPair::generate_pkcs8(scheme, &random).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(scheme, secret.as_ref(), &random).unwrap();
        let point = &pair.public_key().as_ref()[1..];
        let (x, y) = point.split_at(point.len() / 2);
        let public = json!({ "kty": "EC", "crv": curve, "kid": id, "x": encoded(x), "y": encoded(y) });
        Self { public, header, sign: Box::new(move |text| pair.sign(&random, text).unwrap().as_ref().to_vec()) }
    }

    pub fn rsa(id: &str) -> Self {
        let pair = RsaKeyPair::from_pkcs8(tls::RSA_KEY).unwrap();
        let RsaPublicKeyComponents::<Vec<u8>> { n, e } = pair.public().into();
        let public = json!({ "kty": "RSA", "use": "sig", "kid": id, "n": encoded(&n), "e": encoded(e) });
        let sign = move |text: &[u8]| {
            let mut signed = vec![0; n.len()];
            pair.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), text, &mut signed).unwrap();
            signed
        };
        Self { public, header: json!({ "alg": "RS256", "kid": id }), sign: Box::new(sign) }
    }

    pub fn shared(id: &str, secret: &[u8]) -> Self {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, secret);
        Self {
            public: json!({ "kty": "oct", "kid": id, "k": encoded(secret) }),
            header: json!({ "alg": "HS256", "kid": id }),
            sign: Box::new(move |text| ring::hmac::sign(&key, text).as_ref().to_vec()),
        }
    }

    pub fn token(&self, claims: &Value) -> String {
        self.token_with(&self.header, claims)
    }

    pub fn token_with(&self, header: &Value, claims: &Value) -> String {
        let text = format!("{}.{}", encoded(header.to_string()), encoded(claims.to_string()));
        format!("{text}.{}", encoded((self.sign)(text.as_bytes())))
    }
}

pub struct Published {
    pub metadata_path: String,
    pub metadata: Value,
    pub keys: Vec<Value>,
    pub is_down: bool,
    pub key_fetches: usize,
}

pub struct Issuer {
    pub url: String,
    pub key: Key,
    published: Arc<Mutex<Published>>,
}

impl Issuer {
    /// It answers from a thread of its own, because tests block theirs while a command runs.
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (url, key) = (format!("{origin}/realm"), Key::new("first", "ES256"));
        let published = Arc::new(Mutex::new(Published {
            metadata_path: "/realm/.well-known/openid-configuration".into(),
            metadata: json!({ "issuer": url, "jwks_uri": format!("{origin}/keys") }),
            keys: vec![json!({ "kty": "unheard of" }), key.public.clone()],
            is_down: false,
            key_fetches: 0,
        }));
        let router = Router::new().fallback(answer).with_state(published.clone());
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await })
        });
        Self { url, key, published }
    }

    pub fn published(&self) -> std::sync::MutexGuard<'_, Published> {
        self.published.lock().unwrap()
    }
}

async fn answer(State(published): State<Arc<Mutex<Published>>>, uri: Uri) -> Result<Json<Value>, StatusCode> {
    let mut published = published.lock().unwrap();
    match uri.path() {
        _ if published.is_down => Err(StatusCode::BAD_GATEWAY),
        "/keys" => {
            published.key_fetches += 1;
            Ok(Json(json!({ "keys": published.keys })))
        }
        path if path == published.metadata_path => Ok(Json(published.metadata.clone())),
        _ => Err(StatusCode::NOT_FOUND),
    }
}
