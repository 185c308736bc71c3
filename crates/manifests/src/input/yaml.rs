//! Builds JSON, and the place of each value, from YAML's events. A general loader would read YAML 1.2.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span, Tag};
use nodeadm_node::Segment;
use nodeadm_node::encoding::from_base64;
use serde_json::{Map, Value};

use super::{Document, Fault, MOST_ALIASED, MOST_NESTING, Place, has_variable, pasted, scalar, without_lists};

#[derive(Clone)]
struct Node {
    value: Value,
    place: Place,
    /// What a copy of it costs.
    weight: usize,
    height: usize,
    is_merge_key: bool,
}

/// A collection whose end has not come yet.
struct Open {
    node: Node,
    anchor: usize,
    key: Option<Node>,
    own_keys: std::collections::HashSet<String>,
}

#[derive(Default)]
struct Builder {
    /// The one whose end comes next.
    document: Option<Document>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
    repeated_keys: Vec<Range<usize>>,
    start: usize,
}

pub(super) fn parse(text: &str, keep: fn(&Value) -> bool) -> Result<Vec<Document>, Fault> {
    parse_as_is(text, keep).or_else(|fault| {
        // `[${A}]` is YAML only once clusterctl has filled it in, and joined JSON is no YAML at all.
        let second_try = [has_variable(text).then(|| masked(text)), text.starts_with('{').then(|| separated(text))];
        let is_syntax = *fault.rule == nodeadm_checks::rules::SYNTAX;
        second_try
            .into_iter()
            .flatten()
            .filter(|_| is_syntax)
            .find_map(|text| parse_as_is(&text, keep).ok())
            .ok_or_else(|| pasted::cause(text, &fault).filter(|_| is_syntax).unwrap_or(fault))
    })
}

const MASK: &str = "$<";

/// The same length, with each variable made a plain word.
fn masked(text: &str) -> String {
    let mut pieces = text.split("${");
    let mut masked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| !name.contains('\n')) {
            Some((name, rest)) => masked += &format!("{MASK}{}>{rest}", "_".repeat(name.len())),
            None => masked += &format!("${{{piece}"),
        }
    }
    masked
}

/// Joined JSON as a stream of documents.
pub fn separated(text: &str) -> String {
    text.replace("}\n{", "}\n---\n{")
}

fn parse_as_is(text: &str, keep: fn(&Value) -> bool) -> Result<Vec<Document>, Fault> {
    let mut documents = Vec::new();
    each_document(text, |whole| {
        documents.extend(without_lists(whole).into_iter().filter(|document| keep(&document.value)));
    })?;
    Ok(documents)
}

/// The documents of a text that is YAML as it stands, with empty ones, and with each `List` in one piece.
pub fn whole_documents(text: &str) -> Result<Vec<Document>, Fault> {
    let mut documents = Vec::new();
    each_document(text, |document| documents.push(document))?;
    Ok(documents)
}

fn each_document(text: &str, mut visit: impl FnMut(Document)) -> Result<(), Fault> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let offset = error.marker().byte_offset().unwrap_or_default();
            match error.kind() {
                ErrorKind::RecursionLimitExceeded => too_deep(offset),
                kind => Fault::syntax(offset, kind.to_string()),
            }
        })?;
        let is_end = matches!(event, Event::DocumentEnd);
        builder.take(event, span)?;
        if let Some(document) = builder.document.take_if(|_| is_end) {
            visit(document);
        }
    }
    Ok(())
}

fn too_deep(offset: usize) -> Fault {
    Fault::limit(offset, format!("the nesting is deeper than the limit of {MOST_NESTING}"))
}

impl Builder {
    fn take(&mut self, event: Event, span: Span) -> Result<(), Fault> {
        let range = span.byte_range().unwrap_or_default();
        let leaf = |value: Value| {
            let weight = 1 + value.as_str().map_or(0, |text| text.len() / 64);
            Node {
                value,
                place: Place { value: range.clone(), ..Default::default() },
                weight,
                height: 0,
                is_merge_key: false,
            }
        };
        match event {
            Event::DocumentStart(is_marked, _) => self.start = if is_marked { range.end } else { self.start },
            Event::DocumentEnd => {
                if let Some(document) = &mut self.document {
                    document.stands_alone = Some(self.start.min(range.start)..range.start);
                }
                self.start = range.end;
            }
            Event::Scalar(text, style, anchor, tag) => {
                if style == ScalarStyle::Plain {
                    pasted::in_plain_scalar(&text, range.start)?;
                }
                let is_merge_key = text == "<<" && style == ScalarStyle::Plain;
                let value = typed(&text.replace(&format!("{MASK}_"), "${_"), style, tag.as_deref());
                self.add(Node { is_merge_key, ..leaf(value) }, anchor)?;
            }
            Event::Alias(anchor) => {
                let node = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| Fault::syntax(range.start, "this alias is inside its own anchor"))?;
                self.aliased += node.weight;
                if self.aliased > MOST_ALIASED {
                    return Err(Fault::limit(
                        range.start,
                        format!("alias expansion passes the limit of {MOST_ALIASED} values"),
                    ));
                }
                self.add(node.clone(), 0)?;
            }
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                if self.open.len() >= MOST_NESTING {
                    return Err(too_deep(range.start));
                }
                let empty = if matches!(event, Event::SequenceStart(..)) {
                    Value::Array(Vec::new())
                } else {
                    Map::new().into()
                };
                self.open.push(Open { node: leaf(empty), anchor, key: None, own_keys: Default::default() });
            }
            Event::SequenceEnd | Event::MappingEnd => {
                if let Some(Open { mut node, anchor, .. }) = self.open.pop() {
                    node.place.value.end = range.end;
                    node.place.inner.shrink_to_fit();
                    self.add(node, anchor)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, mut node: Node, anchor: usize) -> Result<(), Fault> {
        if self.open.len() + node.height > MOST_NESTING {
            return Err(too_deep(node.place.value.start));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            let repeated_keys = std::mem::take(&mut self.repeated_keys);
            self.document = Some(Document { value: node.value, place: node.place, repeated_keys, stands_alone: None });
            self.anchors.clear();
            return Ok(());
        };
        parent.node.weight += node.weight;
        parent.node.height = parent.node.height.max(node.height + 1);
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => {
                parent.node.place.inner.push((Segment::Index(items.len()), node.place));
                items.push(node.value);
            }
            (_, None) => parent.key = Some(node),
            (Value::Object(fields), Some(key)) if key.is_merge_key => merge(fields, &mut parent.node.place, node)?,
            (fields, Some(key)) => {
                let name = match key.value {
                    Value::String(name) => name,
                    Value::Array(_) | Value::Object(_) => {
                        return Err(Fault::syntax(
                            key.place.value.start,
                            "a key must be a plain value; is this a template?",
                        ));
                    }
                    scalar => scalar.to_string(),
                };
                if !parent.own_keys.insert(name.clone()) {
                    self.repeated_keys.push(key.place.value.clone());
                }
                node.place.key = Some(key.place.value);
                fields[&name] = node.value;
                parent.node.place.inner.push((Segment::Key(name), node.place));
            }
        }
        Ok(())
    }
}

/// As kubectl does: a merge overrides the keys before it, and in a list the first map wins.
fn merge(fields: &mut Map<String, Value>, place: &mut Place, merged: Node) -> Result<(), Fault> {
    let at = merged.place.value.start;
    let maps: Vec<(Value, Place)> = match merged.value {
        Value::Array(maps) => maps.into_iter().zip(merged.place.inner.into_iter().map(|(_, place)| place)).collect(),
        map => vec![(map, merged.place)],
    };
    for (map, from) in maps.into_iter().rev() {
        let Value::Object(map) = map else { return Err(Fault::syntax(at, "only a map can be merged")) };
        fields.extend(map);
        place.inner.extend(from.inner);
    }
    Ok(())
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()).as_deref() {
        Some("binary") => {
            from_base64(text.as_bytes()).map_or(text.into(), |bytes| String::from_utf8_lossy(&bytes).into())
        }
        Some("int" | "float" | "bool" | "null") => scalar::resolve(text),
        None if style == ScalarStyle::Plain => scalar::resolve(text),
        _ => text.into(),
    }
}
