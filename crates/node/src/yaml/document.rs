//! A document that has been read, with the place of each value in its text.

use std::ops::Range;

use serde_json::Value;

use crate::Segment;

#[derive(Default)]
pub struct Document {
    pub value: Value,
    pub place: Place,
    /// Where a map gives a key again, in order. `value` holds the key's last value.
    pub repeated_keys: Vec<Range<usize>>,
    /// The bytes that hold the document, if they mean the same when copied out. An item of a list has none.
    pub stands_alone: Option<Range<usize>>,
    /// Whether it has a tag that YAML does not define, such as `!Ref`. The tag is passed over.
    pub has_unknown_tag: bool,
}

impl Document {
    /// A document that was not read from a text.
    pub fn of(value: Value) -> Document {
        Document { value, ..Default::default() }
    }

    /// Makes a document of each item in the list that the top-level map has under `key`.
    pub fn into_items(mut self, key: &str) -> Vec<Document> {
        let Some(Value::Array(items)) = self.value.get_mut(key).map(Value::take) else { return Vec::new() };
        let key = Segment::Key(key.to_owned());
        let list = self.place.inner.into_iter().rfind(|(segment, _)| *segment == key);
        let places = list.into_iter().flat_map(|(_, list)| list.inner);
        let keys_before = |offset: usize| self.repeated_keys.partition_point(|key| key.start < offset);
        let document = |(value, (_, place)): (Value, (Segment, Place))| {
            let within = keys_before(place.value.start)..keys_before(place.value.end);
            let repeated_keys = self.repeated_keys.get(within).unwrap_or_default().to_vec();
            Document { value, place, repeated_keys, stands_alone: None, has_unknown_tag: self.has_unknown_tag }
        };
        items.into_iter().zip(places).map(document).collect()
    }
}

/// The byte ranges of a value, of its key, and of the values inside it.
#[derive(Clone, Default)]
pub struct Place {
    pub key: Option<Range<usize>>,
    pub value: Range<usize>,
    pub(super) inner: Vec<(Segment, Place)>,
}

impl Place {
    /// The place at this path, or that of its nearest ancestor.
    pub fn find(&self, path: &[Segment]) -> &Place {
        let Some((first, rest)) = path.split_first() else { return self };
        self.inner.iter().rfind(|(segment, _)| segment == first).map_or(self, |(_, place)| place.find(rest))
    }

    pub fn is_scalar(&self) -> bool {
        self.inner.is_empty()
    }

    /// The same range, without the places inside it.
    pub fn outline(&self) -> Place {
        Place { value: self.value.clone(), ..Default::default() }
    }
}
