//! Why an attempt got no reply.

use serde::{Deserialize, Serialize};

/// A stable code for why an attempt got no response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The host's name could not be resolved.
    Dns,
    /// The rule for outgoing requests does not allow the address.
    ForbiddenAddress,
    ConnectionRefused,
    /// The connection could not be made, or it ended before a reply.
    ConnectionFailed,
    Timeout,
    /// The server's certificate has expired, or is not valid yet.
    CertificateExpired,
    CertificateWrongName,
    CertificateUntrusted,
    /// The server's certificate has a form or an algorithm that Ulak cannot check.
    CertificateUnsupported,
    /// The server wants a client certificate, or another one.
    ClientCertificateRefused,
    /// The server asked to renegotiate TLS, which Ulak does not do.
    TlsRenegotiation,
    /// Any other failure of TLS, such as plain HTTP on the port or no cipher in common.
    TlsFailed,
    /// The OAuth token server gave no reply, or said that it is busy or broken.
    TokenServerUnavailable,
    TokenRefused,
    /// The token server's reply held no bearer token.
    TokenUnusable,
    /// The request could not be made. A code that a later release has stored reads as this too.
    #[serde(other)]
    Other,
}
