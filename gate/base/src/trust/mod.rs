//! Whose certificates are trusted: the public authorities that are compiled in, and this machine's own.

mod local;
mod verifier;

use std::error::Error;
use std::io;
use std::sync::Arc;

use rustls::CertificateError;

pub use local::{authorities_in, local_authorities};

pub(crate) const ADD_AUTHORITY: &str = "If a private authority issued its certificate, name that authority's PEM file in SSL_CERT_FILE, or add it to the system's store";

/// For every connection but the database's. The authorities are read when a server first shows a certificate.
pub fn tls() -> rustls::ClientConfig {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is what the database driver links")]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = verifier::LazyRoots(provider.signature_verification_algorithms);
    rustls::ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// The way out, if a refused certificate caused `error`. It quotes no address, and has no full stop.
pub fn certificate_advice(error: &(dyn Error + 'static)) -> Option<&'static str> {
    use CertificateError::*;
    let mut causes = std::iter::successors(Some(error), |&cause| match cause.downcast_ref::<io::Error>() {
        // Its `source` skips the error that it holds.
        Some(wrapper) => wrapper.get_ref().map(|held| held as &(dyn Error + 'static)),
        None => cause.source(),
    });
    let rustls::Error::InvalidCertificate(fault) = causes.find_map(|cause| cause.downcast_ref())? else { return None };
    Some(match fault {
        UnknownIssuer | BadSignature => ADD_AUTHORITY,
        NotValidForName | NotValidForNameContext { .. } => {
            "Its certificate is for another name. Use a host name that the certificate lists"
        }
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            "Its certificate has expired or is not valid yet. Renew it, or correct this machine's clock"
        }
        _ => {
            "Its certificate is not fit for a server, as an authority's own is not. \
             Issue one for the server, and name the issuer's PEM file in SSL_CERT_FILE"
        }
    })
}
