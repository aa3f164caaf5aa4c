//! Why a request is refused.

/// Why a request is refused. The message quotes neither the request nor the secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    /// The signature, or something that it covers, is not there.
    #[error("the {0} is missing")]
    Missing(String),
    /// The signature, or something that it covers, is not in the provider's form.
    #[error("the {0} is malformed")]
    Malformed(String),
    /// A field that is signed on its own occurs twice, or could otherwise be read in two ways.
    #[error("the {0} is repeated or could be read in two ways")]
    Ambiguous(String),
    /// No signature matches. This is the one refusal that a newer secret could fix.
    #[error("the signature does not match")]
    Wrong,
    /// Well signed, but too long ago or too far ahead.
    #[error("the timestamp is {} s in the {}", age.unsigned_abs(), if *age < 0 { "future" } else { "past" })]
    Stale {
        /// In seconds, and negative for the future.
        age: i64,
        /// The status that the scheme gives this case.
        status: u16,
    },
    /// The receiver's fault: it has no secret that suits the scheme, or the scheme is invalid.
    #[error("{0}")]
    Unusable(String),
}

impl VerifyError {
    /// The HTTP status to answer with.
    pub fn status(&self) -> u16 {
        match self {
            Self::Missing(_) | Self::Malformed(_) | Self::Ambiguous(_) | Self::Wrong => 401,
            Self::Stale { status, .. } => *status,
            Self::Unusable(_) => 503,
        }
    }

    /// A short, stable name for logs and metrics.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Missing(_) => "signature_missing",
            Self::Malformed(_) | Self::Ambiguous(_) => "signature_malformed",
            Self::Wrong => "signature_wrong",
            Self::Stale { .. } => "timestamp_stale",
            Self::Unusable(_) => "secret_unusable",
        }
    }

    /// Of several rules' refusals, the one that came closest to success says most.
    pub(crate) fn closer(self, other: Self) -> Self {
        let progress = |refusal: &Self| match refusal {
            Self::Unusable(_) => 0,
            Self::Missing(_) => 1,
            Self::Malformed(_) => 2,
            Self::Ambiguous(_) => 3,
            Self::Wrong => 4,
            Self::Stale { .. } => 5,
        };
        if progress(&other) > progress(&self) { other } else { self }
    }
}
