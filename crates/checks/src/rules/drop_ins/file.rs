//! One drop-in file, and findings about it that keep a Secret's content out.

use nodeadm_api::spec::JsonObject;
use serde_json::Value;

use super::document::{self, Document, Unread};
use super::unknown_values;
use crate::effects::{Gap, WrittenFile};
use crate::rules::Rule;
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

    pub(crate) fn report(&self, rule: &'static Rule, problem: String, fix: &str, findings: &mut Findings) {
        self.written.source.report(rule, problem, fix, findings);
    }

    pub(crate) fn refuse(&self, program: &str, fault: &str, fix: &str, findings: &mut Findings) {
        let problem = format!("{} {fault}, so {program} would stop and the node would not join", quoted(self.path));
        self.report(&rules::DROP_IN, problem, fix, findings);
    }

    pub(crate) fn report_never_read(&self, why: &str, fix: &str, findings: &mut Findings) {
        let problem = format!("{} is never read: {why}", quoted(self.path));
        self.written.source.at_path().report(&rules::DROP_IN_IGNORED, problem, fix, findings);
    }

    pub(crate) fn report_unchecked(&self, cause: &str, findings: &mut Findings) {
        findings.add_unchecked(&self.written.source.field, &quoted(self.path), cause, "put its settings in the spec");
    }
}

/// Parses the drop-ins of one spec, up to a limit for all together.
pub struct DropInParser {
    room: usize,
}

impl DropInParser {
    pub fn new() -> DropInParser {
        DropInParser { room: limits::DROP_IN_BYTES }
    }

    /// `None` if the file is faulty, or what it will hold is not known.
    pub fn parse(&mut self, file: DropIn, program: &str, findings: &mut Findings) -> Option<Document> {
        let WrittenFile { content, gap, has_unknown_values, .. } = file.written;
        let left = self.room.checked_sub(content.len().max(limits::DROP_IN_LEAST_BYTES));
        let cause = match (gap, left) {
            (Some(Gap::Unseen), _) => return None,
            (Some(Gap::Download), _) => "it comes from S3".to_owned(),
            (Some(Gap::Computed), _) => "a command makes or fetches its text".to_owned(),
            (Some(Gap::Edited), _) => "a command may change it".to_owned(),
            (None, None) => "the drop-in files are too many or too large".to_owned(),
            (None, Some(left)) => {
                self.room = left;
                match document::read(content) {
                    Ok(document) if !has_unknown_values => return Some(document),
                    Err(cause @ Unread::Unsupported) => format!("it {cause}"),
                    Err(fault) if !has_unknown_values => {
                        file.refuse(program, &fault.to_string(), "correct it", findings);
                        return None;
                    }
                    read => match read.ok().and_then(unknown_values::left_out) {
                        Some(document) => return Some(document),
                        None => "more than its values is filled in on the node".to_owned(),
                    },
                }
            }
        };
        file.report_unchecked(&cause, findings);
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
