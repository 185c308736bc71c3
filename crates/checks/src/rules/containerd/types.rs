//! Compares a document with the keys and types that containerd's Go decoders expect.

use serde_json::Value;

use crate::Findings;
use nodeadm_node::containerd::tables::{ANY_ITEM, Key, Kind, Reader};
use nodeadm_node::kubelet::go;
use nodeadm_node::{FieldPath, Segment};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Toml,
    /// Keys match in any case, and every number has been a float in nodeadm's merge.
    Json,
}

pub enum Mismatch<'a> {
    WrongType {
        wanted: Kind,
    },
    /// `table` is what the key was looked up in.
    UnknownKey {
        table: &'static Key,
        name: &'a str,
        value: &'a Value,
    },
}

/// Each mismatch, with the path of its value from the top of the document.
pub(crate) fn mismatches<'a>(
    document: &'a Value,
    top: &'static Key,
    reader: Reader,
    format: Format,
    findings: &mut Findings,
) -> Vec<(FieldPath, Mismatch<'a>)> {
    let mut walk = Walk { reader, format, path: FieldPath::default(), mismatches: Vec::new(), is_cut_short: false };
    walk.visit(document, top);
    if walk.is_cut_short {
        let field =
            FieldPath::of(if format == Format::Toml { "containerd.config" } else { "containerd.baseRuntimeSpec" });
        let cause = format!("over {MISMATCHES_OF_A_SORT} of its keys or values are not what containerd expects");
        findings.add_unchecked(&field, "a part of this", cause, "remove those that it does not need, and check again");
    }
    walk.mismatches
}

struct Walk<'a> {
    reader: Reader,
    format: Format,
    path: FieldPath,
    mismatches: Vec<(FieldPath, Mismatch<'a>)>,
    is_cut_short: bool,
}

/// Only this many unknown keys, and as many wrong types, are kept, because each holds a copy of its path.
const MISMATCHES_OF_A_SORT: usize = 25;

impl<'a> Walk<'a> {
    fn visit(&mut self, value: &'a Value, key: &'static Key) {
        let Some(kind) = key.kind(self.reader) else { return };
        match (kind, value, key.child(ANY_ITEM)) {
            (Kind::List, Value::Array(items), Some(item_key)) => {
                // containerd 1.7's decoder cannot make a list of tables from an empty list.
                let is_old_toml = self.reader == Reader::Version1 && self.format == Format::Toml;
                if is_old_toml && items.is_empty() && item_key.kind(self.reader) == Some(Kind::Table) {
                    self.note(Mismatch::WrongType { wanted: kind });
                }
                for (index, item) in items.iter().enumerate() {
                    self.below(Segment::Index(index), |walk| walk.visit(item, item_key));
                }
            }
            (Kind::Map, Value::Object(items), Some(item_key)) => {
                for (name, item) in items {
                    self.below(Segment::Key(name.clone()), |walk| walk.visit(item, item_key));
                }
            }
            (Kind::Table, Value::Object(fields), _) => {
                for (name, field) in fields {
                    self.below(Segment::Key(name.clone()), |walk| walk.visit_field(key, name, field));
                }
            }
            _ if fits(value, kind, self.format) => {}
            _ => self.note(Mismatch::WrongType { wanted: kind }),
        }
    }

    fn visit_field(&mut self, table: &'static Key, name: &'a str, value: &'a Value) {
        let is_it = |known: &str| known == name || (self.format == Format::Json && known.eq_ignore_ascii_case(name));
        let found = table.children(self.reader).find(|(known, _)| is_it(known));
        match found {
            Some((_, key)) => self.visit(value, key),
            None => self.note(Mismatch::UnknownKey { table, name, value }),
        }
    }

    fn below(&mut self, step: Segment, visit: impl FnOnce(&mut Self)) {
        self.path.0.push(step);
        visit(self);
        self.path.0.pop();
    }

    fn note(&mut self, fault: Mismatch<'a>) {
        let sort = std::mem::discriminant(&fault);
        if self.mismatches.iter().filter(|(_, noted)| std::mem::discriminant(noted) == sort).count()
            < MISMATCHES_OF_A_SORT
        {
            self.mismatches.push((self.path.clone(), fault));
        } else {
            self.is_cut_short = true;
        }
    }
}

fn fits(value: &Value, kind: Kind, format: Format) -> bool {
    match (kind, value) {
        (Kind::Any, _) | (_, Value::Null) | (Kind::Boolean, Value::Bool(_)) | (Kind::Text, Value::String(_)) => true,
        (Kind::Integer { is_signed, bits }, Value::Number(number)) => {
            let whole = match format {
                Format::Toml => number.as_i128(),
                Format::Json => number.as_f64().and_then(|float| float.to_string().parse().ok()),
            };
            let range = if is_signed { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
            whole.is_some_and(|whole: i128| range.contains(&whole))
        }
        (Kind::Float { takes_integer }, Value::Number(number)) => takes_integer || number.is_f64(),
        (Kind::Duration { takes_empty, .. }, Value::String(text)) => {
            go::duration(text).is_some() || (takes_empty && text.is_empty())
        }
        // A duration that is not a Go string is parsed from the number's text, and zero needs no unit.
        (Kind::Duration { takes_integer, takes_empty }, Value::Number(number)) => {
            (takes_integer && number.is_i64()) || (!takes_empty && number.as_f64() == Some(0.0))
        }
        _ => false,
    }
}

/// Names the kind of value, to complete a fix that starts with "give".
pub(crate) fn describe_kind(kind: Kind, format: Format) -> String {
    match kind {
        Kind::Any => "any value".to_owned(),
        Kind::Boolean => "true or false, without quotes".to_owned(),
        Kind::Text => "a string, in quotes".to_owned(),
        Kind::Integer { is_signed: true, bits } => format!("a whole number of up to {bits} bits, without quotes"),
        Kind::Integer { is_signed: false, bits } => {
            format!("a whole number of up to {bits} bits that is not negative, without quotes")
        }
        Kind::Float { .. } => "a number with a decimal point, without quotes".to_owned(),
        Kind::Duration { .. } => "a duration in quotes, with a unit up to hours, such as \"90s\" or \"5m\"".to_owned(),
        Kind::List => "a list".to_owned(),
        Kind::Map | Kind::Table if format == Format::Toml => "a table".to_owned(),
        Kind::Map | Kind::Table => "an object".to_owned(),
    }
}
