//! The authorities that this machine adds.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::ensure;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

const FILE: &str = "SSL_CERT_FILE";
const MOST_MIB: u64 = 16;

/// Those in the system's store and in `SSL_CERT_FILE`, read once. For a library that cannot take [`tls`](crate::tls).
pub fn local_authorities() -> &'static [CertificateDer<'static>] {
    static FOUND: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
        let mut found = in_system_store();
        if let Some(path) = env::var_os(FILE).filter(|path| !path.is_empty()) {
            match authorities_in(path.as_ref()) {
                Ok(named) => found.extend(named),
                Err(error) => tracing::warn!("{FILE} is ignored, because {path:?} cannot be read as PEM: {error:#}"),
            }
        }
        found.sort_unstable_by(|one, other| one[..].cmp(other));
        found.dedup();
        found.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
        found
    });
    &FOUND
}

/// As in OpenSSL, `SSL_CERT_DIR` moves the store.
fn in_system_store() -> Vec<CertificateDer<'static>> {
    let in_folder = |folder: PathBuf| load_certs_from_paths(None, Some(&folder));
    let results = match env::var_os("SSL_CERT_DIR").filter(|folders| !folders.is_empty()) {
        Some(folders) => env::split_paths(&folders).map(in_folder).collect(),
        // The library would read the file in place of the store.
        None if env::var_os(FILE).is_some() => {
            openssl_probe::candidate_cert_dirs().map(PathBuf::from).map(in_folder).collect()
        }
        None => vec![load_native_certs()],
    };
    for error in results.iter().flat_map(|result| &result.errors) {
        tracing::warn!(%error, "some of this machine's certificate authorities cannot be read");
    }
    results.into_iter().flat_map(|result| result.certs).collect()
}

/// Fails unless the file is PEM with at least one certificate.
pub fn authorities_in(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let text = crate::settings::read_text(path, MOST_MIB)?;
    let certificates = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "it has no line -----BEGIN CERTIFICATE-----");
    Ok(certificates)
}
