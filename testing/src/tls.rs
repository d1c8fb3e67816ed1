//! HTTPS on loopback, with a certificate from a private authority whose own key was thrown away.

use std::net::TcpListener;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

/// For `SSL_CERT_FILE`.
pub const AUTHORITY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/authority.pem");
/// In PKCS #8. It is committed, and so no secret, because ring cannot make an RSA key.
pub const RSA_KEY: &[u8] = include_bytes!("../fixtures/test-only-key.der");
/// For that key and the address 127.0.0.1, and for no name.
const CERTIFICATE: &[u8] = include_bytes!("../fixtures/loopback.pem");

/// Puts TLS in front of a plain loopback `url`, and gives the same address with `https` and the new port.
pub fn behind_tls(url: &str) -> String {
    let plain = url.strip_prefix("http://").unwrap().split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let secure = url.replacen(&format!("http://{plain}"), &format!("https://{}", listener.local_addr().unwrap()), 1);
    #[allow(deprecated, reason = "the server links no other provider")]
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let chain = vec![CertificateDer::from_pem_slice(CERTIFICATE).unwrap()];
    let config = config.with_single_cert(chain, PrivatePkcs8KeyDer::from(RSA_KEY).into()).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    listener.set_nonblocking(true).unwrap();
    let relay = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((client, _)) = listener.accept().await {
            let (handshake, plain) = (acceptor.accept(client), plain.clone());
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(plain).await?).await
            });
        }
    };
    // On a thread of its own, because tests block theirs while a command runs.
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(relay));
    secure
}
