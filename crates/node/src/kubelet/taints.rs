//! Taints, as `--register-with-taints` spells them.

use std::fmt;

use serde_json::Value;

use super::names::{KEY_SYNTAX, VALUE_SYNTAX, is_key, is_value};
use crate::quoted;

pub const FLAG: &str = "register-with-taints";
pub const CONFIG_KEY: &str = "registerWithTaints";
pub(crate) const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    /// Parses `key[=value]:effect`. It never fails: a malformed part is reported by [`Taint::fault`].
    pub fn parse(text: &str) -> Taint {
        let (rest, effect) = text.split_once(':').unwrap_or((text, ""));
        let (key, value) = rest.split_once('=').unwrap_or((rest, ""));
        Taint { key: key.into(), value: value.into(), effect: effect.into() }
    }

    /// Reads an object with `key`, `value` and `effect`.
    pub fn from_json(object: &Value) -> Taint {
        let field = |name: &str| object[name].as_str().unwrap_or_default().to_owned();
        Taint { key: field("key"), value: field("value"), effect: field("effect") }
    }

    /// A Node can have only one taint with a given key and effect.
    pub fn collides_with(&self, other: &Taint) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// What is wrong with it, and the fix.
    pub fn fault(&self) -> Option<(String, String)> {
        if !is_key(&self.key) {
            Some((format!("{} is not a taint's key", quoted(&self.key)), format!("use {KEY_SYNTAX}")))
        } else if !is_value(&self.value) {
            Some((format!("{} is not a taint's value", quoted(&self.value)), format!("use {VALUE_SYNTAX}")))
        } else if !EFFECTS.contains(&self.effect.as_str()) {
            let fix = format!("give one of {}, as in {}=value:NoSchedule", EFFECTS.join(", "), self.key);
            Some((format!("the taint {} has no valid effect", self.key), fix))
        } else {
            None
        }
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(formatter, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}
