//! Builds a document from the parser's events, and counts each value against the limits.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Span, Tag};
use serde_json::{Map, Value};

use super::read::ItemFilter;
use super::{Document, Limits, Place, Problem, ReadError, scalar};
use crate::Segment;
use crate::encoding::from_base64;

/// A long string counts as one value for each this many bytes.
const BYTES_PER_VALUE: usize = 64;

/// An event, reduced to what building a value needs.
#[derive(Clone)]
enum Step {
    Scalar {
        value: Value,
        range: Range<usize>,
        is_merge_key: bool,
    },
    Start {
        is_list: bool,
        offset: usize,
    },
    End {
        offset: usize,
    },
    /// The steps of the anchored value, as positions in [`Builder::recorded`].
    Alias(Range<usize>),
}

impl Step {
    fn cost(&self) -> usize {
        match self {
            Step::Scalar { value, .. } => 1 + value.as_str().map_or(0, |text| text.len() / BYTES_PER_VALUE),
            Step::Start { .. } => 1,
            Step::End { .. } | Step::Alias(_) => 0,
        }
    }
}

struct Node {
    value: Value,
    place: Place,
    is_merge_key: bool,
}

/// A list or map whose end has not come yet.
struct Open {
    node: Node,
    /// The key whose value comes next.
    key: Option<Node>,
    /// The keys that were merged into this map, and are not written in it so far.
    merged_keys: BTreeSet<String>,
}

pub(super) struct Builder<'a> {
    limits: Limits,
    keeps_item: &'a ItemFilter<'a>,
    values: usize,
    aliased_values: usize,
    document: Document,
    document_start: usize,
    open: Vec<Open>,
    /// The steps inside anchored values, each held once however many anchors surround it. An alias replays them.
    recorded: Vec<Step>,
    anchors: BTreeMap<usize, Range<usize>>,
    /// For each anchored value that is still open: its anchor, its depth and its first step.
    recording: Vec<(usize, usize, usize)>,
}

impl<'a> Builder<'a> {
    pub fn new(limits: Limits, keeps_item: &'a ItemFilter<'a>) -> Builder<'a> {
        Builder {
            limits,
            keeps_item,
            values: 0,
            aliased_values: 0,
            document: Document::default(),
            document_start: 0,
            open: Vec::new(),
            recorded: Vec::new(),
            anchors: BTreeMap::new(),
            recording: Vec::new(),
        }
    }

    /// Returns the document that the event ends, if it ends one.
    pub fn take(&mut self, event: Event, span: Span) -> Result<Option<Document>, ReadError> {
        let range = span.byte_range().unwrap_or_default();
        let offset = range.start;
        let (step, anchor, tag) = match event {
            Event::DocumentStart(true, _) => {
                self.document_start = range.end;
                return Ok(None);
            }
            Event::DocumentEnd => {
                self.document.stands_alone = Some(self.document_start.min(offset)..offset);
                self.document_start = range.end;
                // Each use of an anchored map notes its repeated keys again.
                self.document.repeated_keys.sort_by_key(|key| key.start);
                self.document.repeated_keys.dedup();
                self.recorded.clear();
                self.anchors.clear();
                return Ok(Some(std::mem::take(&mut self.document)));
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_merge_key = text == "<<" && style == ScalarStyle::Plain;
                (Step::Scalar { value: typed(&text, style, tag.as_deref()), range, is_merge_key }, anchor, tag)
            }
            Event::SequenceStart(_, anchor, tag) => (Step::Start { is_list: true, offset }, anchor, tag),
            Event::MappingStart(_, anchor, tag) => (Step::Start { is_list: false, offset }, anchor, tag),
            Event::SequenceEnd | Event::MappingEnd => (Step::End { offset: range.end }, 0, None),
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some(steps) => (Step::Alias(steps.clone()), 0, None),
                None => return Err(ReadError::syntax(offset, "this alias is inside its own anchor")),
            },
            _ => return Ok(None),
        };
        self.document.has_unknown_tag |= tag.is_some_and(|tag| standard_name(&tag).is_none());
        self.values += step.cost();
        if self.values > self.limits.values {
            return Err(ReadError { offset, problem: Problem::TooManyValues(self.limits.values) });
        }
        if anchor != 0 {
            self.recording.push((anchor, self.open.len(), self.recorded.len()));
        }
        if !self.recording.is_empty() {
            self.recorded.push(step.clone());
        }
        self.apply(step, offset, false)?;
        if let Some((anchor, _, first)) = self.recording.pop_if(|(_, depth, _)| *depth == self.open.len()) {
            self.anchors.insert(anchor, first..self.recorded.len());
        }
        Ok(None)
    }

    /// An alias among replayed steps is always inside a list or map, so the limit on depth bounds the recursion.
    fn apply(&mut self, step: Step, at: usize, is_replay: bool) -> Result<(), ReadError> {
        let past = |problem| Err(ReadError { offset: at, problem });
        let node = |value, range, is_merge_key| Node {
            value,
            place: Place { value: range, ..Default::default() },
            is_merge_key,
        };
        self.aliased_values += if is_replay { step.cost() } else { 0 };
        if self.aliased_values > self.limits.aliased_values {
            return past(Problem::TooManyAliasedValues(self.limits.aliased_values));
        }
        match step {
            Step::Scalar { value, range, is_merge_key } => self.add(node(value, range, is_merge_key)),
            Step::Start { .. } if self.open.len() >= self.limits.depth => past(Problem::TooDeep(self.limits.depth)),
            Step::Start { is_list, offset } => {
                let empty = if is_list { Value::Array(Vec::new()) } else { Map::new().into() };
                self.open.push(Open {
                    node: node(empty, offset..offset, false),
                    key: None,
                    merged_keys: BTreeSet::new(),
                });
                Ok(())
            }
            Step::End { offset } => {
                let Some(Open { mut node, .. }) = self.open.pop() else { return Ok(()) };
                node.place.value.end = offset;
                node.place.inner.shrink_to_fit();
                node.value.as_array_mut().into_iter().for_each(Vec::shrink_to_fit);
                self.add(node)
            }
            Step::Alias(mut steps) => steps.try_for_each(|index| self.apply(self.recorded[index].clone(), at, true)),
        }
    }

    /// Puts a finished value into the list or map that is open.
    fn add(&mut self, mut node: Node) -> Result<(), ReadError> {
        if let [Open { key: Some(key), .. }, list] = &self.open[..]
            && key.value == "items"
            && list.node.value.is_array()
            && !(self.keeps_item)(&node.value)
        {
            return Ok(());
        }
        let Some(parent) = self.open.last_mut() else {
            (self.document.value, self.document.place) = (node.value, node.place);
            return Ok(());
        };
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => {
                parent.node.place.inner.push((Segment::Index(items.len()), node.place));
                items.push(node.value);
            }
            (_, None) => parent.key = Some(node),
            (Value::Object(fields), Some(key)) if key.is_merge_key => {
                merge(fields, &mut parent.merged_keys, &mut parent.node.place, node)?;
            }
            (Value::Object(fields), Some(Node { value: key, place: Place { value: key_range, .. }, .. })) => {
                let name = match key {
                    Value::String(name) => name,
                    Value::Array(_) | Value::Object(_) => {
                        let message = "a key must be a plain value; is this a template?";
                        return Err(ReadError::syntax(key_range.start, message));
                    }
                    scalar => scalar.to_string(),
                };
                if fields.insert(name.clone(), node.value).is_some() && !parent.merged_keys.remove(&name) {
                    self.document.repeated_keys.push(key_range.clone());
                }
                node.place.key = Some(key_range);
                parent.node.place.inner.push((Segment::Key(name), node.place));
            }
            // Only lists and maps are ever open.
            _ => {}
        }
        Ok(())
    }
}

/// As in Go, a merge overrides the keys before it, and in a list of maps the first map wins.
fn merge(
    fields: &mut Map<String, Value>,
    merged_keys: &mut BTreeSet<String>,
    place: &mut Place,
    merged: Node,
) -> Result<(), ReadError> {
    let at = merged.place.value.start;
    let maps: Vec<(Value, Place)> = match merged.value {
        Value::Array(maps) => maps.into_iter().zip(merged.place.inner.into_iter().map(|(_, place)| place)).collect(),
        map => vec![(map, merged.place)],
    };
    for (map, from) in maps.into_iter().rev() {
        let Value::Object(map) = map else { return Err(ReadError::syntax(at, "only a map can be merged")) };
        merged_keys.extend(map.keys().filter(|key| !fields.contains_key(*key)).cloned());
        fields.extend(map);
        place.inner.extend(from.inner);
    }
    Ok(())
}

/// `int` for the tag `!!int`, and `None` for a tag that YAML does not define.
fn standard_name(tag: &Tag) -> Option<Cow<'_, str>> {
    tag.suffix_in_namespace("tag:yaml.org,2002:")
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match tag.map(|tag| standard_name(tag).unwrap_or_default()).as_deref() {
        Some("binary") => {
            from_base64(text.as_bytes()).map_or(text.into(), |bytes| String::from_utf8_lossy(&bytes).into())
        }
        Some("int" | "float" | "bool" | "null") => scalar::resolve(text),
        None if style == ScalarStyle::Plain => scalar::resolve(text),
        _ => text.into(),
    }
}
