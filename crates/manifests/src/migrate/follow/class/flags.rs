//! What is known of a group's flags, part of the way through its class's patches.
//!
//! Cluster API can append to a list or replace it whole, but cannot change one item.

use std::collections::BTreeSet;

use nodeadm_node::kubelet::tables::{self, Table};
use serde_json::Value;

use super::source::Source;
use crate::migrate::follow::fields::flag_name;

/// By default nothing is known.
#[derive(Clone, Default)]
pub struct Flags {
    /// Each flag with its name, if the list is the same whichever patches are enabled.
    exact: Option<Vec<(String, Source)>>,
    /// Every name that the list may hold.
    possible: Option<BTreeSet<String>>,
}

impl Flags {
    pub fn of(list: &Value) -> Flags {
        let named = |flag: &Value| (flag_name(flag.as_str().unwrap_or_default()), Source::Literal(flag.clone()));
        let exact: Vec<_> = list.as_array().into_iter().flatten().map(named).collect();
        Flags { possible: Some(exact.iter().map(|(name, _)| name.clone()).collect()), exact: Some(exact) }
    }

    /// A list that holds no flags but these, with any values.
    pub fn among(names: &BTreeSet<String>) -> Flags {
        Flags { exact: None, possible: Some(names.clone()) }
    }

    /// What is known of a list that may be either of these two.
    pub fn or(&self, other: &Flags) -> Flags {
        let possible = self.possible.as_ref().zip(other.possible.as_ref()).map(|(one, other)| one | other);
        Flags { exact: self.exact.clone().filter(|_| self.exact == other.exact), possible }
    }

    pub(crate) fn may_hold(&self, name: &str) -> bool {
        self.possible.as_ref().is_none_or(|names| names.contains(name))
    }

    /// `None` removes the flag.
    pub(crate) fn set(&mut self, name: &str, flag: Option<Source>) {
        if let Some(names) = &mut self.possible {
            names.insert(name.to_owned());
        }
        if let Some(exact) = &mut self.exact {
            exact.retain(|(held, _)| held != name);
            exact.extend(flag.map(|flag| (name.to_owned(), flag)));
        }
    }

    pub(crate) fn whole(&self) -> Option<Source> {
        let flags = self.exact.as_ref()?.iter().map(|(_, flag)| flag);
        let literal = |flag: &Source| if let Source::Literal(value) = flag { Some(value.clone()) } else { None };
        if let Some(list) = flags.clone().map(literal).collect() {
            return Some(Source::Literal(list));
        }
        let line = |flag: &Source| match flag {
            Source::Literal(value) if !value.to_string().contains("{{") => Some(format!("- {value}\n")),
            Source::Template(text) if !text.ends_with("-}}") => Some(format!("- {text}\n")),
            _ => None,
        };
        flags.map(line).collect::<Option<String>>().map(Source::Template)
    }
}

/// Whether kubelet takes only the last of several. It adds up lists and maps.
pub(crate) fn last_one_counts(name: &str) -> bool {
    let kind = tables::covered().rev().find_map(|minor| Table::Flags.get(name, minor));
    matches!(kind, Some("string" | "bool" | "int" | "int32" | "duration" | "ip" | "quantity" | "Level"))
}
