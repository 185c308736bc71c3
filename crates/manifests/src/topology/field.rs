//! A value together with the object and path that it is written at, so that a finding can point there.

use std::rc::Rc;

use nodeadm_checks::Finding;
use nodeadm_checks::rules::Rule;
use nodeadm_node::{FieldPath, Segment};
use serde_json::Value;

use crate::inventory::Object;

#[derive(Clone)]
pub struct Field<'a> {
    pub object: &'a Rc<Object>,
    pub path: FieldPath,
    /// Null if it is not there.
    pub value: &'a Value,
}

/// A finding whose path is in this object.
#[derive(Clone)]
pub struct Located {
    pub object: Rc<Object>,
    pub finding: Finding,
}

impl<'a> Field<'a> {
    pub fn spec(object: &'a Rc<Object>) -> Field<'a> {
        Field { object, path: FieldPath::default(), value: &object.document.value["spec"] }
    }

    pub(crate) fn step(&self, segment: &Segment) -> Field<'a> {
        let (path, value) = match segment {
            Segment::Key(key) => (self.path.key(key), &self.value[key]),
            Segment::Index(index) => (self.path.index(*index), &self.value[index]),
        };
        Field { object: self.object, path, value }
    }

    /// Descends by field names joined by dots.
    pub fn get(&self, fields: &str) -> Field<'a> {
        FieldPath::of(fields).0.iter().fold(self.clone(), |field, segment| field.step(segment))
    }

    /// Gets a field that has different paths in the two API versions.
    pub(crate) fn either(&self, v1beta2: &str, v1beta1: &str) -> Field<'a> {
        Some(self.get(v1beta1)).filter(Field::is_set).unwrap_or_else(|| self.get(v1beta2))
    }

    pub fn items(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let list = self.clone();
        (0..self.value.as_array().map_or(0, Vec::len)).map(move |index| list.step(&Segment::Index(index)))
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    pub(crate) fn text_of(&self, key: &str) -> &'a str {
        self.value[key].as_str().unwrap_or_default()
    }

    pub(crate) fn finding(&self, rule: &'static Rule, problem: impl Into<String>, fix: impl Into<String>) -> Located {
        let finding = Finding::new(rule, self.path.clone(), problem, fix);
        Located { object: self.object.clone(), finding }
    }
}

/// Drops null fields, as the API server does.
pub(crate) fn without_nulls(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}
