//! What a rule is, and the macros that declare rules and list them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// An error that `ignoreChecks` cannot lift, because there would be nothing to render.
    Fatal,
    Error,
    Warning,
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Level::Fatal => "error, always",
            Level::Error => "error",
            Level::Warning => "warning",
        })
    }
}

/// `docs/rules.md` and `kubectl nodeadm explain` print these texts.
#[derive(Eq)]
pub struct Rule {
    /// Users write it in `ignoreChecks`, so it never changes.
    pub id: &'static str,
    pub level: Level,
    /// What the rule looks for.
    pub summary: &'static str,
    /// Why that matters.
    pub reason: &'static str,
    /// YAML that draws the rule, as a test confirms. It starts with fields of a spec. After a line `# Kind` come fields
    /// of another object of the node group.
    pub example: &'static str,
    pub fix: &'static str,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        self.id == other.id
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.id)
    }
}

/// A section of the page of rules.
pub struct Topic {
    pub title: &'static str,
    /// One list for each module that declares rules.
    pub(super) modules: &'static [&'static [&'static Rule]],
}

impl Topic {
    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        self.modules.iter().copied().flatten().copied()
    }
}

/// Declares a module's rules. The module must also be listed in `topics!`, which exports them.
macro_rules! declare_rules {
    ($($name:ident $id:literal $level:ident {
        summary: $summary:literal,
        reason: $reason:literal,
        example: [$($line:literal),* $(,)?],
        fix: $fix:literal,
    })*) => {
        pub(in crate::rules) const DECLARED: &[&crate::rules::Rule] = &[$(&declared::$name),*];

        pub(in crate::rules) mod declared {
            use crate::rules::{Level, Rule};
            $(
                #[doc = $summary]
                pub static $name: Rule = Rule {
                    id: $id,
                    level: Level::$level,
                    summary: $summary,
                    reason: $reason,
                    example: concat!($($line, "\n"),*),
                    fix: $fix,
                };
            )*
        }
    };
}

/// Lists the modules that declare rules, by topic, and exports each rule as `rules::NAME`.
macro_rules! topics {
    ($($title:literal: $($($module:ident)::+),+;)*) => {
        $($(pub use $($module)::+::declared::*;)+)*
        pub static TOPICS: &[Topic] = &[$(Topic { title: $title, modules: &[$($($module)::+::DECLARED),+] }),*];
    };
}
