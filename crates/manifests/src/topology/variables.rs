//! The variables that patches see: a Cluster's, its class's defaults, a group's overrides and the builtins.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use nodeadm_checks::rules;
use nodeadm_node::{FieldPath, Segment, quoted, suggest};
use serde_json::{Value, json};

use super::field::{Field, Located};
use super::variable_schema::{fill_defaults, violations};
use crate::input::has_variable;
use crate::inventory::Object;

#[derive(Clone)]
pub struct Variables<'a> {
    class: &'a Rc<Object>,
    definitions: BTreeMap<&'a str, Field<'a>>,
    /// The value of each variable by name, with defaults filled in.
    pub values: Value,
    /// The field in which the Cluster sets each variable.
    given: BTreeMap<&'a str, Field<'a>>,
    /// Dotted paths whose value cannot be told, each with the reason.
    pub(crate) unknowable: BTreeMap<String, &'static str>,
}

impl<'a> Variables<'a> {
    pub(crate) fn defaults(class: &'a Rc<Object>) -> Variables<'a> {
        let definitions = Field::spec(class).get("variables").items().map(|field| (field.text_of("name"), field));
        let mut variables = Variables {
            class,
            definitions: definitions.collect(),
            values: json!({}),
            given: BTreeMap::new(),
            unknowable: BTreeMap::new(),
        };
        for (name, definition) in &variables.definitions {
            let mut value = Value::Null;
            fill_defaults(&mut value, schema(definition).value);
            if !value.is_null() {
                variables.values[name] = value;
            }
        }
        variables
    }

    /// Takes a Cluster's variables, or a group's overrides. Each replaces the whole value.
    pub(crate) fn set(&mut self, list: &Field<'a>, faults: &mut Vec<Located>) {
        let mut seen = HashSet::new();
        for entry in list.items() {
            let name = entry.text_of("name");
            if !seen.insert(name) {
                faults.push(refused(&entry.get("name"), name, "is given twice", "keep one"));
            }
            let Some(definition) = self.definitions.get(name) else {
                if !self.has_external_definitions() && !has_variable(name) {
                    let fix = suggest::fix(name, self.definitions.keys().copied(), "define it there, or remove it");
                    faults.push(refused(&entry.get("name"), name, "is not defined in the class", fix));
                }
                continue;
            };
            let (schema, mut value) = (schema(definition).value, entry.value["value"].clone());
            fill_defaults(&mut value, schema);
            self.values[name] = value;
            self.given.insert(name, entry.get("value"));
            self.unknowable.remove(name);
            faults.extend(self.invalid(name));
        }
    }

    /// The defaults that are in use and break their own schema.
    pub(crate) fn invalid_defaults(&self) -> impl Iterator<Item = Located> {
        self.defaulted().flat_map(|name| self.invalid(name))
    }

    fn invalid(&self, name: &str) -> Vec<Located> {
        let Some(definition) = self.definitions.get(name) else { return Vec::new() };
        let located = violations(&self.values[name], schema(definition).value).into_iter().filter_map(|violation| {
            let place = self.origin(&[&[Segment::Key(name.to_owned())], &violation.path.0[..]].concat())?;
            Some(refused(&place, name, &violation.problem, violation.fix))
        });
        located.collect()
    }

    /// The names of the variables that have a value only by default.
    pub(crate) fn defaulted(&self) -> impl Iterator<Item = &'a str> {
        self.definitions.keys().copied().filter(|name| !self.given.contains_key(name) && !self.values[name].is_null())
    }

    /// The names of the required variables that have no value.
    pub(crate) fn missing(&self) -> Vec<&'a str> {
        let required = self.definitions.iter().filter(|(_, definition)| definition.value["required"] == true);
        required.map(|(name, _)| *name).filter(|name| self.values.get(name).is_none()).collect()
    }

    pub(crate) fn is_defined(&self, path: &[Segment]) -> bool {
        matches!(path.first(), Some(Segment::Key(name)) if self.definitions.contains_key(name.as_str()))
    }

    fn has_external_definitions(&self) -> bool {
        let mut patches = Field::spec(self.class).get("patches").items();
        patches.any(|patch| patch.get("external.discoverVariablesExtension").is_set())
    }

    pub fn get(&self, path: &[Segment]) -> Option<&Value> {
        path.iter().try_fold(&self.values, |value, segment| match segment {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
        })
    }

    /// Why the value at this dotted path, or a part of it, cannot be told.
    pub(crate) fn why_unknowable(&self, dotted: &str) -> Option<&'static str> {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let found = self.unknowable.iter().find(|(path, _)| is_within(dotted, path) || is_within(path, dotted));
        found.map(|(_, reason)| *reason)
    }

    /// The paths that a Go template must not read, each with the reason. They include the values that clusterctl or Flux
    /// has yet to fill in, since a template could branch on one.
    pub fn unreadable(&self) -> Vec<(String, &'static str)> {
        fn unfilled(value: &Value, path: &str, found: &mut Vec<(String, &'static str)>) {
            match value {
                Value::Object(fields) if fields.keys().all(|key| !key.contains('.')) => {
                    for (key, field) in fields {
                        unfilled(field, format!("{path}.{key}").trim_start_matches('.'), found);
                    }
                }
                _ if has_variable(&value.to_string()) => found.push((path.to_owned(), "which is not filled in")),
                _ => {}
            }
        }
        let mut paths = self.unknowable.clone().into_iter().collect();
        for (name, value) in self.values.as_object().into_iter().flatten() {
            unfilled(value, name, &mut paths);
        }
        paths
    }

    /// Where the value at this path is written: in the Cluster, or as a default in the class. `None` for a builtin.
    pub(crate) fn origin(&self, path: &[Segment]) -> Option<Field<'a>> {
        let (Segment::Key(name), rest) = path.split_first()? else { return None };
        let mut schema = schema(self.definitions.get(name.as_str())?);
        let given = self.given.get(name.as_str()).cloned();
        let mut written = given.unwrap_or_else(|| schema.get("default"));
        for segment in rest {
            schema = match segment {
                Segment::Index(_) => schema.get("items"),
                Segment::Key(_) => Some(schema.get("properties").step(segment))
                    .filter(Field::is_set)
                    .unwrap_or_else(|| schema.get("additionalProperties")),
            };
            let (inner, default) = (written.step(segment), schema.get("default"));
            written = if !inner.is_set() && default.is_set() { default } else { inner };
        }
        Some(written)
    }
}

fn schema<'a>(definition: &Field<'a>) -> Field<'a> {
    definition.get("schema.openAPIV3Schema")
}

pub(crate) fn refused(field: &Field, name: &str, problem: &str, fix: impl Into<String>) -> Located {
    let problem = format!("variable {} {problem}, so Cluster API would refuse it", quoted(name));
    field.finding(&rules::CLASS_VARIABLE, problem, fix)
}

/// Reads `a.b[0].c`.
pub(crate) fn parse_path(dotted: &str) -> Option<FieldPath> {
    dotted.split('.').try_fold(FieldPath::default(), |path, segment| match segment.split_once('[') {
        Some((key, index)) => Some(path.key(key).index(index.strip_suffix(']')?.parse().ok()?)),
        None => Some(path.key(segment)),
    })
}
