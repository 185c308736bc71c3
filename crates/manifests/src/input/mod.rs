//! Reads manifests as kubectl does, in any of the encodings and line endings that editors save.

mod files;
mod masks;
mod pasted;
mod text;
mod yaml;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::LazyLock;

use nodeadm_checks::rules::{self, Rule};
use nodeadm_node::encoding::sha256;
use regex::Regex;
use serde_json::Value;

use crate::parallel;

pub(crate) use files::{Found, expand, folders_around, has_manifest_extension, kustomization_in, read_if_there};
pub use files::{ReadError, display_name, is_kustomization, is_stdin, read, resolved};
pub use nodeadm_node::yaml::{Document, Place};
pub use text::Decoded;
pub use yaml::{separated, whole_documents};

const MOST_FILE_BYTES: usize = 32 << 20;

/// A variable that clusterctl or Flux fills in, such as `${NAME}` or `${NAME:=default}`.
pub(crate) static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[^{}\n][^}\n]*\}").expect("the pattern is a constant"));

pub struct Source {
    pub name: String,
    pub text: String,
}

/// Why a file's content could not be read, and where in it.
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

impl From<nodeadm_node::yaml::ReadError> for Fault {
    fn from(error: nodeadm_node::yaml::ReadError) -> Fault {
        let rule = if error.is_limit() { &rules::INPUT_LIMIT } else { &rules::SYNTAX };
        Fault { rule, offset: error.offset, problem: error.to_string() }
    }
}

pub struct File {
    pub source: Rc<Source>,
    pub documents: Result<Vec<Document>, Fault>,
}

/// The manifests and kustomizations at these paths. A file that several links lead to is listed once.
pub(crate) fn editable_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, ReadError> {
    let mut seen = std::collections::HashSet::new();
    let found = files::expand(paths, &[])?.into_iter().filter(|file| !file.is_broken_link);
    let wanted = found.filter(|file| file.is_manifest() || is_kustomization(&file.path));
    Ok(wanted.map(|file| file.path).filter(|path| seen.insert(files::resolved(path))).collect())
}

pub fn parse(name: &str, bytes: &[u8]) -> File {
    parse_keeping(name, bytes, |_| true)
}

/// A document that `keep` rejects is dropped as soon as it is read, to save memory.
pub(crate) fn parse_keeping(name: &str, bytes: &[u8], keep: fn(&Value) -> bool) -> File {
    let (text, documents) = text_and_documents(bytes, keep);
    File { source: Rc::new(Source { name: name.to_owned(), text }), documents }
}

/// A file's Kubernetes objects. Unlike a [`File`], it can be made on another thread.
pub(crate) struct Parsed {
    pub text: String,
    pub documents: Result<Vec<Document>, Fault>,
    /// The digest of its bytes if it gave no object, and otherwise empty.
    pub digest: String,
}

impl Parsed {
    pub fn of(bytes: &[u8]) -> Parsed {
        let (text, documents) = text_and_documents(bytes, is_object);
        let has_objects = documents.as_ref().is_ok_and(|documents| !documents.is_empty());
        Parsed { text, documents, digest: if has_objects { String::new() } else { sha256(bytes) } }
    }

    /// Parses the files on every core, and keeps their order.
    pub fn all<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Parsed>, ReadError> {
        parallel::try_map(paths.map(|path| read(path)), |bytes| Parsed::of(&bytes))
    }
}

fn text_and_documents(bytes: &[u8], keep: fn(&Value) -> bool) -> (String, Result<Vec<Document>, Fault>) {
    match manifest_text(bytes) {
        Ok(text) => {
            let documents = yaml::parse(&text, keep);
            (text, documents)
        }
        Err(fault) => (Decoded::lossy(&bytes[..bytes.len().min(1 << 20)]).text.replace('\0', ""), Err(fault)),
    }
}

fn manifest_text(bytes: &[u8]) -> Result<String, Fault> {
    let text = Decoded::strict(bytes)?.normalized();
    // The reader refuses it too, but cannot name the likely cause.
    if text.contains('\0') {
        return Err(Fault::syntax(
            0,
            "the file holds a NUL byte; save it as UTF-8, or as UTF-16 with a byte order mark",
        ));
    }
    Ok(text)
}

/// A config of ours is checked even without a name.
pub(crate) fn is_object(value: &Value) -> bool {
    let is_ours = value["apiVersion"].as_str().is_some_and(|version| version.contains("cluster.x-k8s.io"));
    value["kind"].is_string() && (is_ours || value["metadata"]["name"].is_string())
}

pub(crate) fn is_list(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && value["items"].is_array()
}

/// The first document of a text that is no manifest, such as a template's output. `None` if it is not YAML.
pub(crate) fn yaml_value(text: &str) -> Option<Value> {
    Some(yaml::parse(text, |_| true).ok()?.into_iter().next().map(|document| document.value).unwrap_or_default())
}

/// Whether clusterctl or Flux has yet to fill something in.
pub fn has_variable(text: &str) -> bool {
    text.contains("${")
}
