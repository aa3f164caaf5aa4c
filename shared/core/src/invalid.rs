//! The one way to refuse input.

/// Input that a person has to correct, with the field at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    pub field: String,
    pub reason: String,
    rule: Option<Rule>,
    pub wording: Option<Box<Wording>>,
}

/// A setting that was accepted and is probably a mistake.
pub type Warning = Invalid;

/// Lets a page state a rule in its own language. `reason` is the API's wording, in English and with the API's names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wording {
    /// The id of a text that the pages have in each of their languages.
    pub code: &'static str,
    /// What that text fills in, by name.
    pub values: Vec<(&'static str, String)>,
    /// Whether the code stands for several rules, so that `reason` says more than its text.
    pub is_general: bool,
}

impl Wording {
    pub fn of(code: &'static str) -> Box<Self> {
        Box::new(Self { code, values: Vec::new(), is_general: false })
    }
}

/// A rule that input can break only because of what came before it. Each has a code of its own in the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    IdReused,
    IdempotencyKeyReused,
    SecretRevoked,
    SequenceRequired,
    TooManySecrets,
}

impl From<Rule> for Invalid {
    fn from(rule: Rule) -> Self {
        let (field, reason) = match rule {
            Rule::IdReused => ("id", "belongs to an event with other content; publish this one under a new id"),
            Rule::IdempotencyKeyReused => {
                ("Idempotency-Key", "was used with another body; give each request a key of its own")
            }
            Rule::SecretRevoked => {
                ("secret", "has been revoked, and cannot be set again; give the current one or a new one")
            }
            Rule::SequenceRequired => {
                ("sequence", "is required, because you set the sequence of this subject's latest event yourself")
            }
            Rule::TooManySecrets => (
                "secret",
                "would exceed the limit of five valid secrets; wait for an overlap to end, or give an overlap of 0",
            ),
        };
        let wording = match rule {
            Rule::IdReused => Some(Wording::of("invalid-id-reused")),
            Rule::SecretRevoked => Some(Wording::of("invalid-secret-revoked")),
            Rule::TooManySecrets => Some(Wording::of("invalid-many-secrets")),
            Rule::IdempotencyKeyReused | Rule::SequenceRequired => None,
        };
        Self { rule: Some(rule), wording, ..Self::new(field, reason) }
    }
}

impl Invalid {
    /// The rule that it was made from, if any.
    pub fn rule(&self) -> Option<Rule> {
        self.rule
    }

    pub fn new(field: impl Into<String>, reason: impl ToString) -> Self {
        Self { field: field.into(), reason: reason.to_string(), rule: None, wording: None }
    }

    /// Gives the rule the code by which the pages find its text.
    pub fn coded(self, code: &'static str) -> Self {
        Self { wording: Some(Wording::of(code)), ..self }
    }

    /// Gives the rule a code that it shares with others like it.
    pub fn grouped(self, code: &'static str) -> Self {
        Self { wording: Some(Box::new(Wording { is_general: true, ..*Wording::of(code) })), ..self }
    }

    /// Adds a value for the text of its code.
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.wording.iter_mut().for_each(|wording| wording.values.push((name, value.to_string())));
        self
    }
}
