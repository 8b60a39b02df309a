//! How much of the server's certificate is checked, and against what.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Tls {
    pub check: Check,
    /// The files of the client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(super) enum Check {
    Nothing,
    Issuer(Roots),
    IssuerAndName(Roots),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Roots {
    System,
    File(PathBuf),
}

impl Tls {
    /// Reads the files anew each time, so that a reconnection picks up a renewed certificate.
    pub fn load(&self) -> Result<ClientConfig, String> {
        #[allow(deprecated, reason = "for its lack of post-quantum key exchange alone")]
        let provider = crypto::ring::default_provider();
        let verifier = Verifier {
            roots: match &self.check {
                Check::Nothing => None,
                Check::Issuer(roots) | Check::IssuerAndName(roots) => Some(roots.load()?),
            },
            checks_name: matches!(self.check, Check::IssuerAndName(_)),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        let key = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| format!("cannot read a PEM key from {key:?}: {error}"))?;
        let config = builder.with_client_auth_cert(read_certificates(certificate)?, key);
        config.map_err(|error| format!("cannot use the client's certificate and key: {error}"))
    }
}

impl Roots {
    fn load(&self) -> Result<RootCertStore, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match self {
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(path) => read_certificates(path)?,
        });
        if roots.is_empty() {
            return Err(
                "found no root certificate; the URL names no PEM certificate to trust".into(),
            );
        }
        Ok(roots)
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read certificates from {path:?}: {error}"))
}

/// rustls's own checks, of which the weaker `sslmode`s leave some out.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
