//! The settings that an endpoint inherits from its tenant, and a tenant from the stack.
//!
//! Each is written once, in `profile_settings!`. From that list come the setting in force and its view ([`Profile`]),
//! the stored choice ([`Settings`]), and the field in the input of tenants and of endpoints (`input_with_profile!`).

use serde::{Deserialize, Serialize};

/// Calls the macro `$then` with `$arguments`, followed by the list of the settings.
///
/// A setting has the attributes that [`input!`](crate::input!) takes, and may have a check after `=>`.
#[macro_export]
macro_rules! profile_settings {
    ($then:path { $($arguments:tt)* }) => {
        $then! {
            $($arguments)*

            /// How deliveries are signed.
            #[flag(Word)]
            signing: $crate::signing::Signing,

            /// The prefix of the header names for `prefixed` signing, such as X-Acme.
            #[flag(Text("PREFIX"))]
            header_prefix: String => $crate::edit::header_prefix,

            /// The retry policy: `patient`, `brief`, `standard`, or a schedule such as `{"waits": [60, 300],
            /// "retry_4xx": true}`.
            #[flag(Policy)]
            retry: $crate::retry::Retry,

            /// What the request body contains.
            #[flag(Word)]
            body: $crate::event::BodyStyle,

            /// Whether the circuit breaker is on.
            #[flag(Bool)]
            breaker: bool,

            /// How many seconds Ulak waits for a response, from 1 to 30.
            #[flag(Number)]
            #[schema(minimum = 1, maximum = 30)]
            timeout_seconds: u32 => $crate::edit::number("timeout_seconds", 1..=30),
            /// How many seconds an endpoint may keep failing before Ulak publishes `endpoint.failing`, from 1 to
            /// 604,800.
            #[flag(Number)]
            #[schema(minimum = 1, maximum = 604800)]
            alert_after_seconds: u32 => $crate::edit::number("alert_after_seconds", 1..=604_800),
        }
    };
}

macro_rules! declare_profile {
    ($(
        $(#[doc = $doc:tt])*
        #[flag $flag:tt]
        $(#[schema $schema:tt])?
        $field:ident: $type:ty $(=> $check:expr)?,
    )*) => {
        /// The effective settings, including inherited ones.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
        pub struct Profile {
            $($(#[doc = $doc])* pub $field: $type,)*
        }

        /// The parts of a [`Profile`] that a tenant or an endpoint has chosen for itself.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Settings {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }

        impl Settings {
            /// `base`, with these choices in place of its own.
            pub fn over(&self, base: Profile) -> Profile {
                Profile { $($field: self.$field.clone().unwrap_or(base.$field),)* }
            }

            /// The names of the settings that `other` chooses differently.
            pub fn differences(&self, other: &Self) -> Vec<&'static str> {
                let all = [$((stringify!($field), self.$field != other.$field),)*];
                all.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
            }

            /// The names of the settings that are not chosen here.
            pub fn inherited(&self) -> Vec<&'static str> {
                let all = [$((stringify!($field), self.$field.is_none()),)*];
                all.into_iter().filter_map(|(name, is_inherited)| is_inherited.then_some(name)).collect()
            }

            /// These choices, apart from the settings that `other` has chosen too.
            pub fn without(self, other: &Self) -> Self {
                Self { $($field: self.$field.filter(|_| other.$field.is_none()),)* }
            }

            /// Gives its default to each setting that was chosen `before` an edit and is cleared now.
            pub fn restore_cleared(&mut self, before: &Self, defaults: &Self) {
                $(if self.$field.is_none() && before.$field.is_some() {
                    self.$field.clone_from(&defaults.$field);
                })*
            }
        }
    };
}

profile_settings!(declare_profile {});

/// Declares an [`input!`](crate::input!) that also has a field for each setting of the [`Profile`].
///
/// Serde's `flatten` would not do, since its errors do not name the field at fault.
#[macro_export]
macro_rules! input_with_profile {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* } $($rest:tt)*) => {
        $crate::profile_settings!($crate::input_with_profile { @ [$(#[$attribute])*] $name [$($own)*] [$($rest)*] });
    };
    (@ [$($attributes:tt)*] $name:ident [$($own:tt)*] [$($rest:tt)*] $(
        $(#[doc = $doc:tt])*
        #[flag $flag:tt]
        $(#[schema($($schema:tt)+)])?
        $field:ident: $type:ty $(=> $check:expr)?,
    )*) => {
        $crate::input! {
            $($attributes)*
            pub struct $name {
                $($own)*
                $(
                    $(#[doc = $doc])*
                    #[flag $flag]
                    #[schema(value_type = Option<$type> $(, $($schema)+)?)]
                    pub $field: $crate::edit::Change<$type>,
                )*
            }
            $($rest)*
        }

        impl $name {
            /// Checks what the request says about the profile.
            fn profile_changes(&self) -> std::result::Result<$crate::edit::Changes<$crate::tenant::Settings>, $crate::Invalid> {
                let mut changes = $crate::edit::Changes::<$crate::tenant::Settings>::default();
                $(changes.set(self.$field.clone() $(.checked($check)?)?, |settings| &mut settings.$field);)*
                Ok(changes)
            }
        }
    };
}
