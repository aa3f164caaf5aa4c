//! Why a request got no reply: a code for programs, and plain words for people.

use std::{error::Error, io, time::Duration};

use rustls::{AlertDescription, CertificateError};
use ulak_core::error_code::ErrorCode;

/// Why no reply came. It never quotes the URL, which may hold a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct NoReply {
    pub code: ErrorCode,
    pub message: String,
}

impl NoReply {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn timed_out(timeout: Duration) -> Self {
        Self::new(ErrorCode::Timeout, format!("timed out after {timeout:?}"))
    }

    pub(crate) fn renegotiation() -> Self {
        let message = "the server asked to renegotiate TLS, which Ulak does not do; \
            if it wants a client certificate, it must ask in the first handshake";
        Self::new(ErrorCode::TlsRenegotiation, message)
    }

    pub(crate) fn of(error: &hyper_util::client::legacy::Error) -> Self {
        let causes: Vec<_> = std::iter::successors(Some(error as &dyn Error), |&error| cause_of(error)).collect();
        let innermost = causes[causes.len() - 1];
        let is_refusal = |cause: &io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
        let Self { code, message } = if let Some(known) = innermost.downcast_ref::<Self>() {
            known.clone()
        } else if let Some(tls) = causes.iter().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Self::of_tls(tls)
        } else if causes.iter().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(is_refusal) {
            Self::new(ErrorCode::ConnectionRefused, innermost.to_string())
        } else {
            Self::new(ErrorCode::ConnectionFailed, innermost.to_string())
        };
        let stage = if error.is_connect() { "could not connect" } else { "the connection failed" };
        Self::new(code, format!("{stage}: {message}"))
    }

    fn of_tls(error: &rustls::Error) -> Self {
        use AlertDescription::*;
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};

        let (code, words) = match error {
            InvalidCertificate(error) => return Self::of_certificate(error),
            AlertReceived(CertificateRequired) => {
                (ErrorCode::ClientCertificateRefused, "the server wants a client certificate")
            }
            AlertReceived(
                BadCertificate
                | CertificateExpired
                | CertificateRevoked
                | CertificateUnknown
                | UnknownCA
                | UnsupportedCertificate,
            ) => (ErrorCode::ClientCertificateRefused, "the server did not accept the client certificate"),
            AlertReceived(ProtocolVersion) | PeerIncompatible(_) => {
                (ErrorCode::TlsFailed, "the server does not speak TLS 1.2 or 1.3 as Ulak needs it")
            }
            AlertReceived(HandshakeFailure | InsufficientSecurity) => (
                ErrorCode::TlsFailed,
                "the server wants a client certificate, or has none of Ulak's ciphers, \
                which are ECDHE with AES-GCM or ChaCha20, or has a key that Ulak cannot check, such as P-521",
            ),
            InvalidMessage(_) => {
                (ErrorCode::TlsFailed, "the server's response is not TLS; the port may speak plain HTTP")
            }
            _ => (ErrorCode::TlsFailed, "TLS failed"),
        };
        Self::new(code, format!("{words} ({error})"))
    }

    fn of_certificate(error: &CertificateError) -> Self {
        use CertificateError::*;

        let (code, words) = match error {
            Other(other) if let Some(known) = other.0.downcast_ref::<Self>() => return known.clone(),
            Expired | ExpiredContext { .. } => (ErrorCode::CertificateExpired, "has expired"),
            NotValidYet | NotValidYetContext { .. } => (ErrorCode::CertificateExpired, "is not valid yet"),
            NotValidForNameContext { presented, .. } if presented.is_empty() => {
                (ErrorCode::CertificateWrongName, "names no host in its subjectAltName")
            }
            NotValidForName | NotValidForNameContext { .. } => (ErrorCode::CertificateWrongName, "is for another host"),
            UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
                (ErrorCode::CertificateUnsupported, "uses an algorithm that Ulak does not have, such as SHA-1 or P-521")
            }
            InvalidPurpose | InvalidPurposeContext { .. } => {
                (ErrorCode::CertificateUnsupported, "is not meant for a server, by its extendedKeyUsage")
            }
            BadSignature => (
                ErrorCode::CertificateUntrusted,
                "was signed by another key than the trusted one, or has an RSA key of under 2048 bits",
            ),
            UnknownIssuer => (ErrorCode::CertificateUntrusted, "is not from a trusted authority"),
            _ => (ErrorCode::CertificateUntrusted, "is not trusted; it may be self-signed, or X.509 version 1"),
        };
        Self::new(code, format!("the server's certificate {words}"))
    }
}

/// An I/O error's `source` skips the error that it wraps, which is the one that says what happened.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}
