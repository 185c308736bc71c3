//! One drop-in file, and findings about it that keep a Secret's content out.

use nodeadm_api::spec::JsonObject;
use serde_json::Value;

use super::document::{self, Document, Unread};
use crate::rules::host::written::WrittenFile;
use crate::{Findings, rules};
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, Segment, limits};

#[derive(Clone, Copy)]
pub struct DropIn<'a> {
    pub path: &'a str,
    pub written: &'a WrittenFile,
}

impl DropIn<'_> {
    /// Names the file and a place in it. The place is left out if the file comes from a Secret, as its keys may be secret.
    pub fn describe(&self, place: &[Segment]) -> String {
        let name = quoted(self.path);
        if self.written.is_secret || place.is_empty() {
            return name;
        }
        let place = FieldPath(place.to_vec()).to_string();
        format!("{} in {name}", place.replacen("spec", "", 1).trim_start_matches('.'))
    }

    pub(crate) fn refuse(&self, program: &str, fault: &str, fix: &str, findings: &mut Findings) {
        let problem = format!("{} {fault}, so {program} would stop and the node would not join", quoted(self.path));
        findings.add(&rules::DROP_IN, &self.written.origin, problem, fix);
    }

    pub(crate) fn report_never_read(&self, why: &str, fix: &str, findings: &mut Findings) {
        let problem = format!("{} is never read: {why}", quoted(self.path));
        findings.add(&rules::DROP_IN_IGNORED, &self.written.origin.key("path"), problem, fix);
    }

    pub(crate) fn report_unchecked(&self, cause: &str, findings: &mut Findings) {
        findings.add_unchecked(&self.written.origin, &quoted(self.path), cause, "put its settings in the spec");
    }
}

/// Parses the drop-ins of one spec, up to a limit for all together.
pub struct DropInParser<'a> {
    room: usize,
    pre_commands: &'a str,
}

impl<'a> DropInParser<'a> {
    pub fn new(pre_commands: &'a str) -> DropInParser<'a> {
        DropInParser { room: limits::DROP_IN_BYTES, pre_commands }
    }

    pub(crate) fn is_named_by_commands(&self, text: &str) -> bool {
        self.pre_commands.contains(text)
    }

    /// `None` if the file is faulty, or what it will hold is not known.
    pub fn parse(&mut self, file: DropIn, program: &str, findings: &mut Findings) -> Option<Document> {
        if file.written.is_download {
            file.report_unchecked("it comes from S3", findings);
        }
        let content = file.written.content.as_ref()?;
        let Some(left) = self.room.checked_sub(content.len().max(limits::DROP_IN_LEAST_BYTES)) else {
            file.report_unchecked("the drop-in files are too many or too large", findings);
            return None;
        };
        self.room = left;
        let (folder, name) = file.path.rsplit_once('/')?;
        if self.is_named_by_commands(name) || self.is_named_by_commands(&format!("{folder}/*")) {
            file.report_unchecked("a command names it, and may change it", findings);
            return None;
        }
        match document::read(content) {
            Ok(document) => return Some(document),
            Err(cause @ Unread::Unsupported) => file.report_unchecked(&format!("it {cause}"), findings),
            Err(fault) => file.refuse(program, &fault.to_string(), "correct it", findings),
        }
        None
    }
}

/// Maps merge by key, and everything else is replaced.
pub fn merge(base: &mut JsonObject, patch: &JsonObject) {
    for (key, value) in patch {
        match (base.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            _ => _ = base.insert(key.clone(), value.clone()),
        }
    }
}
