//! The Go values that a template handles, and how each converts to a function's parameter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Outcome, budget, error, unknown, unsupported};

pub type Map = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A missing key, or any nil that has been through a pipeline.
    Missing,
    /// A nil read straight from a list or a map. Unlike `Missing`, reading a field of it fails.
    Null,
    Bool(bool),
    Int(i64),
    /// What sprig's arithmetic returns. Go does not take it for an `int`.
    Int64(i64),
    Float(f64),
    String(String),
    List(Vec<Value>),
    Map(Map),
    /// A `map[string]string` or a struct, of which we follow only the fields.
    Record(Map),
    /// Two or more items in an order that Go picks at random.
    Unordered(Vec<Value>),
    /// Stands for a value that cannot be told. It holds the path and the reason.
    Unknowable(String),
}

impl Value {
    pub(crate) fn from_json(json: &serde_json::Value) -> Outcome<Self> {
        Self::from_json_at(json, 0)
    }

    fn from_json_at(json: &serde_json::Value, depth: usize) -> Outcome<Self> {
        use serde_json::Value as Json;
        budget::allow_depth(depth)?;
        budget::spend(budget::VALUE_BYTES)?;
        let child = |json| Self::from_json_at(json, depth + 1);
        Ok(match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::float(number.as_f64().unwrap_or(f64::NAN))?,
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(items.iter().map(child).collect::<Outcome<_>>()?),
            Json::Object(map) => {
                Self::Map(map.iter().map(|(key, item)| Ok((key.clone(), child(item)?))).collect::<Outcome<_>>()?)
            }
        })
    }

    pub(crate) fn float(number: f64) -> Outcome<Self> {
        if !number.is_finite() || number == 0.0 && number.is_sign_negative() {
            return unsupported("an infinite number or a negative zero");
        }
        Ok(Self::Float(number))
    }

    /// Marks a dotted path as unknowable, or its first parent that is not known to hold anything else.
    pub(crate) fn hide(&mut self, path: &str, reason: &str) {
        let hidden = Self::Unknowable(format!("{path}, {reason}"));
        let mut place = self;
        for (depth, segment) in path.split('.').enumerate() {
            let has_content = depth == 0 || matches!(place, Self::Map(map) if !map.is_empty());
            place = match (has_content, place) {
                (true, Self::Map(map)) => map.entry(segment.to_owned()).or_insert(Self::Null),
                (_, parent) => return *parent = hidden,
            };
        }
        *place = hidden;
    }

    /// Counts the value against the budget. Call this for each value that is made or copied.
    pub(crate) fn paid_for(&self) -> Outcome<&Self> {
        self.pay(0).map(|()| self)
    }

    fn pay(&self, depth: usize) -> Outcome<()> {
        budget::allow_depth(depth)?;
        budget::spend(budget::VALUE_BYTES)?;
        match self {
            Self::String(text) => budget::spend(text.len()),
            Self::List(items) | Self::Unordered(items) => items.iter().try_for_each(|item| item.pay(depth + 1)),
            Self::Map(map) | Self::Record(map) => {
                map.iter().try_for_each(|(key, item)| budget::spend(key.len()).and_then(|()| item.pay(depth + 1)))
            }
            _ => Ok(()),
        }
    }

    /// Fails if this very value is unknowable.
    pub(crate) fn known(&self) -> Outcome<&Self> {
        match self {
            Self::Unknowable(what) => unknown(format!("the template reads {what}")),
            _ => Ok(self),
        }
    }

    /// Fails unless the value is, all the way down, one that we can print and compare.
    pub(crate) fn plain(&self) -> Outcome<&Self> {
        match self.known()? {
            // Go and Rust can round the last of so many digits differently.
            Self::Float(number) if format!("{number:.14e}").parse() != Ok(*number) => {
                return unsupported("a float64 of more than 15 digits");
            }
            Self::Record(_) => return unsupported("the result of `split` or `semver`, other than its fields,"),
            Self::Unordered(_) => return unknown("`keys` and `values` have a random order until `sortAlpha`"),
            Self::List(items) => items.iter().try_for_each(|item| item.plain().map(drop))?,
            Self::Map(map) => map.values().try_for_each(|item| item.plain().map(drop))?,
            _ => {}
        }
        Ok(self)
    }

    pub(crate) fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }

    /// The value as a list or a map holds it.
    pub fn stored(&self) -> Self {
        if self.is_nil() { Self::Null } else { self.clone() }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::String(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Record(_) | Self::Unordered(_) | Self::Unknowable(_) => true,
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Missing => "a missing value",
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an int",
            Self::Int64(_) => "an int64",
            Self::Float(_) => "a float64",
            Self::String(_) => "a string",
            Self::List(_) | Self::Unordered(_) => "a list",
            Self::Map(_) => "a map",
            Self::Record(_) | Self::Unknowable(_) => "another type",
        }
    }

    pub(crate) fn mismatch<T>(&self, expected: &str) -> Outcome<T> {
        error(format!("expected {expected}, got {}", self.type_name()))
    }

    pub(crate) fn string(&self) -> Outcome<&str> {
        if let Self::String(text) = self { Ok(text) } else { self.mismatch("a string") }
    }

    pub(crate) fn int(&self) -> Outcome<i64> {
        if let Self::Int(number) = self { Ok(*number) } else { self.mismatch("an int (convert it with `int`)") }
    }

    pub fn list(&self) -> Outcome<&[Self]> {
        match self {
            Self::List(items) => Ok(items),
            Self::Unordered(_) => self.plain().and_then(|_| self.mismatch("a list")),
            _ => self.mismatch("a list"),
        }
    }

    /// Go passes a missing value as a nil map.
    pub fn map(&self) -> Outcome<Cow<'_, Map>> {
        match self {
            Self::Map(map) => Ok(Cow::Borrowed(map)),
            Self::Missing => Ok(Cow::default()),
            _ => self.mismatch("a map"),
        }
    }

    /// A list of strings, paid for as it grows.
    pub fn strings<'a>(items: impl IntoIterator<Item = &'a str>) -> Outcome<Vec<Self>> {
        items.into_iter().map(|item| budget::spend(budget::VALUE_BYTES).map(|()| item.into())).collect()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}
