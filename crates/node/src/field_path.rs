//! A place in a spec.

use std::fmt;

use serde_json::Value;

use crate::quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Key(String),
    Index(usize),
}

/// A place below `spec`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    /// From field names joined by dots.
    pub fn of(fields: &str) -> FieldPath {
        FieldPath(fields.split('.').map(|field| Segment::Key(field.to_owned())).collect())
    }

    pub fn key(&self, key: &str) -> FieldPath {
        self.with(Segment::Key(key.to_owned()))
    }

    pub fn index(&self, index: usize) -> FieldPath {
        self.with(Segment::Index(index))
    }

    /// The value at this path below `root`, or null.
    pub fn value_in<'a>(&self, root: &'a Value) -> &'a Value {
        self.0.iter().fold(root, |inner, segment| match segment {
            Segment::Key(key) => &inner[key],
            Segment::Index(index) => &inner[index],
        })
    }

    fn with(&self, segment: Segment) -> FieldPath {
        FieldPath(self.0.iter().cloned().chain([segment]).collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("spec")?;
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Index(index) => write!(formatter, "[{index}]"),
            Segment::Key(key) if key.len() < 80 && key.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                write!(formatter, ".{key}")
            }
            Segment::Key(key) => write!(formatter, "[{}]", quoted(key)),
        })
    }
}
