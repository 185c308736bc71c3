//! Reads a stored spec without letting it take much more memory than its text.
//!
//! A map of one key is 8 bytes of JSON and some 700 once parsed. So a long spec is first measured, which builds nothing.

use std::fmt;

use nodeadm_api::spec::Spec;
use nodeadm_checks::Finding;
use nodeadm_checks::rules;
use nodeadm_node::{FieldPath, Segment, limits};
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;

#[derive(Debug, thiserror::Error)]
pub enum UnreadableSpec {
    #[error("{0}")]
    TooLarge(Box<Finding>),
    #[error("spec.{field} cannot be read: {why}; correct it")]
    Malformed { field: String, why: String },
}

impl From<UnreadableSpec> for Finding {
    fn from(unreadable: UnreadableSpec) -> Finding {
        match unreadable {
            UnreadableSpec::TooLarge(finding) => *finding,
            UnreadableSpec::Malformed { field, why } => Finding::new(
                &rules::SCHEMA,
                FieldPath::default(),
                format!("{field} cannot be read: {why}"),
                "correct it",
            ),
        }
    }
}

/// `json` is the object's own `spec`. For a template, this returns the spec inside it.
pub fn read_spec(json: &str, is_template: bool) -> Result<Spec, UnreadableSpec> {
    // Each map takes at least three bytes.
    if json.len() > 3 * limits::MAPS {
        let size: Size = parse(json, is_template)?;
        if size.maps > limits::MAPS || size.values > limits::VALUES {
            let (path, problem) = excess(&parse(json, is_template)?, size);
            let finding = Finding::new(&rules::INPUT_LIMIT, path, problem, "make it smaller");
            return Err(UnreadableSpec::TooLarge(Box::new(finding)));
        }
    }
    parse(json, is_template)
}

fn parse<T: DeserializeOwned + Default>(json: &str, is_template: bool) -> Result<T, UnreadableSpec> {
    #[derive(Deserialize)]
    struct TemplateSpec<T> {
        template: Option<Template<T>>,
    }
    #[derive(Deserialize)]
    struct Template<T> {
        spec: Option<T>,
    }
    let reader = &mut serde_json::Deserializer::from_str(json);
    let spec = if is_template {
        serde_path_to_error::deserialize(reader).map(|outer: TemplateSpec<T>| outer.template?.spec)
    } else {
        serde_path_to_error::deserialize(reader)
    };
    spec.map(Option::unwrap_or_default)
        .map_err(|error| UnreadableSpec::Malformed { field: error.path().to_string(), why: error.inner().to_string() })
}

/// Names the limit that the checks would name for the parsed spec, if it passes one of theirs.
fn excess(sections: &Sections, whole: Size) -> (FieldPath, String) {
    let containerd = sections.containerd.as_ref().map_or(0, |containerd| {
        containerd.config.len() + containerd.base_runtime_spec.as_ref().map_or("null".len(), |size| size.bytes)
    });
    let bytes = [
        ("kubelet", sections.kubelet.bytes),
        ("instance", sections.instance.bytes),
        ("featureGates", sections.feature_gates.bytes),
        ("cluster", sections.cluster.bytes),
        ("proxy", sections.proxy.bytes),
        ("containerd", containerd),
    ];
    if let Some((field, bytes)) = bytes.into_iter().find(|(_, bytes)| *bytes > limits::NODECONFIG_SECTION_BYTES) {
        return (FieldPath::of(field), format!("this holds {bytes} bytes, which could never fit in the userdata"));
    }
    let (path, count, unit, limit) = match whole.too_many_items {
        Some((path, items)) => (path, items, "items", limits::ITEMS),
        None if whole.maps > limits::MAPS => (FieldPath::default(), whole.maps, "maps in all", limits::MAPS),
        None => (FieldPath::default(), whole.values, "values in all", limits::VALUES),
    };
    (path, format!("this has {count} {unit}, and the limit is {limit}"))
}

/// The fields of a spec that go into the NodeConfig.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sections {
    kubelet: Size,
    instance: Size,
    feature_gates: Size,
    cluster: Size,
    proxy: Size,
    containerd: Option<ContainerdSection>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerdSection {
    config: String,
    base_runtime_spec: Option<Size>,
}

/// The measurements of any JSON value.
#[derive(Default)]
struct Size {
    /// Its length as compact JSON, without the escapes that the API server adds for HTML.
    bytes: usize,
    values: usize,
    maps: usize,
    /// The first list or map in it that is too long, and its length.
    too_many_items: Option<(FieldPath, usize)>,
}

impl Size {
    fn of_scalar(value: serde_json::Value) -> Size {
        Size { bytes: value.to_string().len(), values: 1, ..Size::default() }
    }

    fn add(&mut self, segment: Segment, child: Size) {
        self.bytes += child.bytes;
        self.values += child.values;
        self.maps += child.maps;
        if let (None, Some((mut path, items))) = (&self.too_many_items, child.too_many_items) {
            path.0.insert(0, segment);
            self.too_many_items = Some((path, items));
        }
    }

    /// Counts the list or map itself, with its brackets and commas.
    fn close(mut self, items: usize) -> Size {
        self.bytes += 2 + items.saturating_sub(1);
        self.values += 1;
        if items > limits::ITEMS {
            self.too_many_items = Some((FieldPath::default(), items));
        }
        self
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Size, D::Error> {
        deserializer.deserialize_any(Size::default())
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Size, E> {
            Ok(Size::of_scalar(json!(value)))
        }
    )*};
}

impl<'de> Visitor<'de> for Size {
    type Value = Size;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Size, E> {
        Ok(Size::of_scalar(json!(null)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Size, A::Error> {
        let mut items = 0;
        while let Some(item) = list.next_element()? {
            self.add(Segment::Index(items), item);
            items += 1;
        }
        Ok(self.close(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Size, A::Error> {
        let mut items = 0;
        while let Some((key, value)) = map.next_entry::<String, Size>()? {
            self.bytes += json!(key).to_string().len() + ":".len();
            self.add(Segment::Key(key), value);
            items += 1;
        }
        self.maps += 1;
        Ok(self.close(items))
    }
}
