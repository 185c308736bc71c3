//! Reads YAML or JSON as Kubernetes' Go decoders do: the first document only, and by the rules of YAML 1.1.

use std::cell::Cell;
use std::fmt;

use nodeadm_api::spec::JsonObject;
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use nodeadm_node::kubelet::go;
use nodeadm_node::limits;

pub struct Document {
    pub fields: JsonObject,
    /// The last of them counts in `fields`.
    pub has_repeated_key: bool,
}

/// Carries no parser message, since one could quote a Secret.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("is not YAML (see line {0})")]
    Yaml(usize),
    #[error("starts with a brace and is not JSON (see line {0})")]
    Json(usize),
    #[error("is not UTF-8 text")]
    Binary,
    #[error("holds no map of settings")]
    NoMap,
    /// The node may well read it.
    #[error("is too large or too deeply nested, or uses UTF-16, MIME or YAML tags")]
    BeyondUs,
}

pub fn read(content: &[u8]) -> Result<Document, Unread> {
    let text = String::from_utf8_lossy(content);
    let is_utf_16 = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
    let is_json = text.trim_start().starts_with('{');
    // The YAML parser's time grows with the square of open brackets.
    let has_many_brackets = !is_json && text.matches(['[', '{']).count() > limits::DROP_IN_BRACKETS;
    if is_utf_16 || has_many_brackets || is_multipart(&text) {
        return Err(Unread::BeyondUs);
    }
    let reading = Reading {
        yaml: if is_json { "" } else { text.trim_start_matches('\u{feff}') },
        room: Cell::new(Some(2 * limits::DROP_IN_BYTES)),
        has_repeated_key: Cell::new(false),
    };
    let reader = Reader { reading: &reading, depth: 0 };
    let outcome = if is_json {
        let mut parser = serde_json::Deserializer::from_str(&text);
        let value = reader.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
        value.map_err(|error| Unread::Json(error.line()))
    } else if str::from_utf8(content).is_err() {
        Err(Unread::Binary)
    } else {
        let first = serde_yaml::Deserializer::from_str(reading.yaml).next().ok_or(Unread::NoMap)?;
        reader.deserialize(first).map_err(|error| match error.location() {
            Some(place) => Unread::Yaml(place.line()),
            None => Unread::BeyondUs,
        })
    };
    match outcome {
        _ if reading.room.get().is_none() => Err(Unread::BeyondUs),
        Ok(Value::Object(fields)) => Ok(Document { fields, has_repeated_key: reading.has_repeated_key.get() }),
        Ok(_) => Err(Unread::NoMap),
        Err(unread) => Err(unread),
    }
}

fn is_multipart(text: &str) -> bool {
    let mut headers = text.lines().take_while(|line| !line.is_empty()).map(str::to_lowercase);
    headers.any(|line| line.starts_with("content-type:") && line.contains("multipart/"))
}

struct Reading<'a> {
    /// Empty for JSON.
    yaml: &'a str,
    /// What the values may yet take, counting an alias at each use. `None` once we have given up.
    room: Cell<Option<usize>>,
    has_repeated_key: Cell<bool>,
}

impl Reading<'_> {
    fn give_up<E: de::Error>(&self) -> E {
        self.room.set(None);
        E::custom("given up")
    }

    fn charge<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        let left = self.room.get().and_then(|room| room.checked_sub(bytes)).ok_or_else(|| self.give_up())?;
        self.room.set(Some(left));
        Ok(())
    }

    /// The parser does not say how a scalar was written, but lends it from the text, where a quote would precede it.
    fn is_unquoted(&self, scalar: &str) -> bool {
        let offset = scalar.as_ptr().addr().checked_sub(self.yaml.as_ptr().addr());
        let before = offset.filter(|offset| *offset < self.yaml.len()).and_then(|offset| self.yaml.get(..offset));
        before.is_some_and(|before| !before.ends_with(['"', '\'']) && !before.trim_end().ends_with("!!str"))
    }
}

/// What YAML 1.1 makes of an unquoted scalar that is a string in YAML 1.2.
fn unquoted(scalar: &str) -> Value {
    match scalar {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => go::integer(scalar).map_or_else(|| scalar.into(), Value::from),
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    reading: &'a Reading<'a>,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        if self.depth > limits::NESTING {
            return Err(self.reading.give_up());
        }
        self.reading.charge(1)?;
        parser.deserialize_any(Reader { depth: self.depth + 1, ..self })
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.reading.charge(text.len())?;
        Ok(if self.reading.is_unquoted(text) { unquoted(text) } else { text.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (mut fields, mut inherited) = (JsonObject::new(), JsonObject::new());
        while let Some((key, value)) = entries.next_entry_seed(self, self)? {
            let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            match (key.as_str(), value) {
                ("<<", Value::Object(more)) => inherited.extend(more),
                ("<<", _) => return Err(self.reading.give_up()),
                (_, value) => {
                    if fields.insert(key, value).is_some() {
                        self.reading.has_repeated_key.set(true);
                    }
                }
            }
        }
        inherited.extend(fields);
        Ok(inherited.into())
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        Err(self.reading.give_up())
    }
}
