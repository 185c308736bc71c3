//! Reads manifests as kubectl does, and as people really save them.

mod files;
mod gitops;
mod kustomize;
mod pasted;
mod repository;
mod scalar;
mod skipped;
mod text;
mod yaml;

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use nodeadm_checks::rules::{self, Rule};
use nodeadm_node::Segment;
use serde_json::Value;

pub use files::{ReadError, display_name, is_stdin, read, resolved};
pub use kustomize::is_kustomization;
pub use repository::{Origin, Repository};
pub use skipped::Skipped;
pub use text::Decoded;
pub use yaml::{separated, whole_documents};

pub const MOST_FILE_BYTES: usize = 32 << 20;
pub const MOST_NESTING: usize = 100;
/// Values and bytes that aliases may add to one file.
pub const MOST_ALIASED: usize = 500_000;

pub struct Source {
    pub name: String,
    pub text: String,
}

/// Where a value stands in its source, and the values inside it.
#[derive(Clone, Default)]
pub struct Place {
    pub key: Option<Range<usize>>,
    pub value: Range<usize>,
    inner: Vec<(Segment, Place)>,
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

    /// The same stretch of text, with nothing known inside it.
    pub fn outline(&self) -> Place {
        Place { value: self.value.clone(), ..Default::default() }
    }

    fn take(&mut self, segment: &Segment) -> Place {
        self.inner
            .iter_mut()
            .rfind(|(held, _)| held == segment)
            .map(|(_, place)| std::mem::take(place))
            .unwrap_or_default()
    }
}

/// One YAML document, or one item of a list.
pub struct Document {
    pub value: Value,
    pub place: Place,
    /// Keys that are given twice, of which the last counts.
    pub repeated_keys: Vec<Range<usize>>,
    /// Whether its text can be copied out whole and still mean the same.
    pub stands_alone: Option<Range<usize>>,
}

/// Why a file could not be read.
#[derive(Debug)]
pub struct Fault {
    pub rule: &'static Rule,
    pub offset: usize,
    pub problem: String,
}

impl Fault {
    fn syntax(offset: usize, problem: impl Into<String>) -> Fault {
        Fault { rule: &rules::SYNTAX, offset, problem: problem.into() }
    }

    fn limit(offset: usize, problem: String) -> Fault {
        Fault { rule: &rules::INPUT_LIMIT, offset, problem }
    }
}

pub struct File {
    pub source: Rc<Source>,
    pub documents: Result<Vec<Document>, Fault>,
}

/// Files, folders and `-`. The error is for a path that cannot be opened.
pub fn load(paths: &[PathBuf]) -> Result<Vec<File>, String> {
    read_all(paths).map_err(|error| error.to_string())
}

/// [`load`], with a typed error.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<File>, ReadError> {
    let manifests = files::expand(paths, &[])?.into_iter().filter(files::Found::is_manifest);
    manifests.map(|file| Ok(parse(&files::display_name(&file.path), &read(&file.path)?))).collect()
}

/// The manifests and kustomizations at these paths. A file that several links lead to is given once.
pub fn editable_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, ReadError> {
    let mut seen = std::collections::HashSet::new();
    let found = files::expand(paths, &[])?.into_iter();
    let wanted = found.filter(|file| file.is_manifest() || kustomize::is_kustomization(&file.path));
    Ok(wanted.map(|file| file.path).filter(|path| seen.insert(files::resolved(path))).collect())
}

pub fn parse(name: &str, bytes: &[u8]) -> File {
    parse_keeping(name, bytes, |_| true)
}

/// The documents that are not kept never add up in memory.
fn parse_keeping(name: &str, bytes: &[u8], keep: fn(&Value) -> bool) -> File {
    let (text, documents) = match manifest_text(bytes) {
        Ok(text) => {
            let documents = yaml::parse(&text, keep);
            (text, documents)
        }
        Err(fault) => (Decoded::lossy(&bytes[..bytes.len().min(1 << 20)]).text.replace('\0', ""), Err(fault)),
    };
    File { source: Rc::new(Source { name: name.to_owned(), text }), documents }
}

fn manifest_text(bytes: &[u8]) -> Result<String, Fault> {
    let text = Decoded::strict(bytes)?.normalized();
    // YAML allows none, and the parser would take one for the end of the file.
    if text.contains('\0') {
        return Err(Fault::syntax(
            0,
            "the file holds a NUL byte; save it as UTF-8, or as UTF-16 with a byte order mark",
        ));
    }
    Ok(text)
}

pub fn is_list(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && value["items"].is_array()
}

fn without_lists(mut document: Document) -> Vec<Document> {
    let is_list = is_list(&document.value);
    let (items, mut places) = match document.value {
        Value::Object(mut fields) if is_list => {
            (fields.remove("items").unwrap_or_default(), document.place.take(&Segment::Key("items".into())))
        }
        Value::Null => return Vec::new(),
        _ => return vec![document],
    };
    let Value::Array(items) = items else { return Vec::new() };
    let items = items.into_iter().zip(std::mem::take(&mut places.inner)).flat_map(|(value, (_, place))| {
        let repeated_keys =
            document.repeated_keys.iter().filter(|key| place.value.contains(&key.start)).cloned().collect();
        without_lists(Document { value, place, repeated_keys, stands_alone: None })
    });
    items.collect()
}

/// The first document of a text that is no manifest, such as a template's output. `None` if it is not YAML.
pub fn yaml_value(text: &str) -> Option<Value> {
    Some(yaml::parse(text, |_| true).ok()?.into_iter().next().map(|document| document.value).unwrap_or_default())
}

/// Whether clusterctl or Flux has yet to fill something in.
pub fn has_variable(text: &str) -> bool {
    text.contains("${")
}
