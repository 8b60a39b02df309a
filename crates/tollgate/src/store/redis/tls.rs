//! TLS, which always checks the server's certificate and name.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::url::TlsFiles;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Reads the files anew each time, so that a reconnection picks up a renewed certificate.
pub(super) fn configure(files: &TlsFiles) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &files.ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    // It lacks post-quantum key exchange, but the provider that has it is far slower to build.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let (Some(cert), Some(key)) = (&files.cert, &files.key) else {
        return Ok(config.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| format!("cannot read a PEM key from {key:?}: {error}"))?;
    Ok(config.with_client_auth_cert(certificates(cert)?, key)?)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read certificates from {path:?}: {error}"))?;
    if read.is_empty() {
        return Err(format!("{path:?} holds no PEM certificate").into());
    }
    Ok(read)
}
