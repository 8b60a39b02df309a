//! How much of the server's certificate is checked, and against what.

mod homemade;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use verifier::{Trusted, Verifier};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Tls {
    pub check: Check,
    /// The files of the client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug, Clone, PartialEq)]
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

/// What differs from one store to another.
#[derive(Debug)]
pub(super) struct Conventions {
    /// A certificate may be for any of these, in place of the host that is connected to.
    pub other_names: Vec<ServerName<'static>>,
    /// Whether a certificate that is itself in the user's file, and lists no host, passes for any.
    pub chosen_needs_no_name: bool,
    /// Advice, in the words of the store's URL.
    pub if_untrusted: &'static str,
    pub if_misnamed: &'static str,
}

impl Tls {
    /// With libpq's conventions.
    #[cfg(feature = "postgres")]
    pub fn load(&self) -> Result<ClientConfig, String> {
        self.load_with(Conventions {
            other_names: Vec::new(),
            chosen_needs_no_name: false,
            if_untrusted: "name it with sslrootcert=FILE, or its authority",
            if_misnamed: "sslmode=verify-ca checks the authority alone",
        })
    }

    /// Reads the files anew each time, so that a reconnection picks up a renewed certificate.
    pub fn load_with(&self, conventions: Conventions) -> Result<ClientConfig, String> {
        #[allow(deprecated, reason = "for its lack of post-quantum key exchange alone")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = Verifier {
            trusted: match &self.check {
                Check::Nothing => None,
                Check::Issuer(roots) | Check::IssuerAndName(roots) => Some(roots.load()?),
            },
            checks_name: matches!(self.check, Check::IssuerAndName(_)),
            conventions,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        let identity = SingleCertAndKey::from(read_identity(certificate, key, &provider)?);
        Ok(builder.with_client_cert_resolver(Arc::new(identity)))
    }
}

impl Roots {
    fn load(&self) -> Result<Trusted, String> {
        let (certificates, chosen) = match self {
            Roots::System => (rustls_native_certs::load_native_certs().certs, Vec::new()),
            Roots::File(path) => {
                let chosen = read_certificates(path)?;
                (chosen.clone(), chosen)
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        if roots.is_empty() {
            return Err(
                "found no root certificate; the URL names no PEM certificate to trust".into(),
            );
        }
        Ok(Trusted { roots, chosen })
    }
}

/// rustls would compare the two itself, but cannot read a certificate of X.509 version 1.
fn read_identity(
    certificate: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let unusable = |error| format!("cannot use the client's certificate and key: {error}");
    let private_key = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| format!("cannot read a PEM key from {key:?}: {error}"))?;
    let private_key = provider.key_provider.load_private_key(private_key);
    let private_key = private_key.map_err(unusable)?;
    let chain = read_certificates(certificate)?;
    let own = chain.first();
    let own = own.ok_or_else(|| format!("{certificate:?} holds no PEM certificate"))?;
    let public_key = homemade::public_key(own).map_err(unusable)?;
    if private_key.public_key().is_some_and(|it| it != public_key) {
        return Err(format!(
            "{certificate:?} and {key:?} do not belong together"
        ));
    }
    Ok(CertifiedKey::new(chain, private_key))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read certificates from {path:?}: {error}"))
}

/// Whether `db.example.com` may show `certificate` in 2033, to a client that trusts only `chosen`.
#[cfg(fuzzing)]
pub fn accepts_certificate(certificate: &[u8], chosen: &[u8]) -> bool {
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;

    let chosen = vec![CertificateDer::from(chosen.to_vec())];
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chosen.clone());
    #[allow(deprecated, reason = "for its lack of post-quantum key exchange alone")]
    let provider = crypto::ring::default_provider();
    let verifier = Verifier {
        trusted: Some(Trusted { roots, chosen }),
        checks_name: true,
        conventions: Conventions {
            other_names: Vec::new(),
            chosen_needs_no_name: false,
            if_untrusted: "",
            if_misnamed: "",
        },
        algorithms: provider.signature_verification_algorithms,
    };
    let host = ServerName::try_from("db.example.com").unwrap();
    let now = UnixTime::since_unix_epoch(std::time::Duration::from_secs(2_000_000_000));
    let verdict = verifier.verify_server_cert(&certificate.into(), &[], &host, &[], now);
    verdict.is_ok()
}
