//! Applies a class's patches to one template, and remembers what wrote where.

use std::rc::Rc;

use json_patch::PatchOperation;
use nodeadm_api::TEMPLATE_KIND;
use nodeadm_checks::rules;
use nodeadm_node::{FieldPath, Segment, quoted};
use serde_json::{Value, json};

use super::field::{Field, Located, without_nulls};
use super::template::{self, Failure};
use super::variables::{Variables, parse_path};
use crate::input;
use crate::inventory::Object;

/// What CAPA's CRD adds to an AWSMachineTemplate as it is stored, which its manifest need not show.
const CAPA_DEFAULTS: &[&str] = &[
    "hostAffinity",
    "httpEndpoint",
    "httpProtocolIpv6",
    "httpPutResponseHopLimit",
    "httpTokens",
    "instanceMetadataTags",
    "storageType",
];

/// A template after the patches.
pub struct Patched<'a> {
    template: &'a Rc<Object>,
    document: Value,
    writes: Vec<Write<'a>>,
    /// JSON pointers of what a patch that cannot be evaluated may have changed.
    doubtful: Vec<&'a str>,
    pub findings: Vec<Located>,
}

struct Write<'a> {
    /// The path that was written, from the template's `spec`.
    path: FieldPath,
    /// Whether it moved later items of a list along.
    is_insertion: bool,
    operation: Field<'a>,
}

/// Stops at the first patch that fails.
pub(crate) fn apply<'a>(
    class: &'a Rc<Object>,
    template: &'a Rc<Object>,
    is_selected: impl Fn(&Field) -> bool,
    context: &PatchContext,
) -> Patched<'a> {
    let document = without_nulls(json!({"spec": template.document.value["spec"]}));
    let mut patched = Patched { template, document, writes: Vec::new(), doubtful: Vec::new(), findings: Vec::new() };
    let mut patches = Field::spec(class).get("patches").items();
    if let Err(fault) = patches.try_for_each(|patch| patched.patch(&patch, &is_selected, context)) {
        patched.findings.push(*fault);
    }
    patched
}

pub struct PatchContext<'a> {
    pub variables: &'a Variables<'a>,
    /// Without a Cluster, a variable that is unset may yet be set.
    pub has_cluster: bool,
}

impl PatchContext<'_> {
    fn render(&self, text: &str) -> Result<Value, Failure> {
        let output = template::render(text, &self.variables.values, &self.variables.unreadable())?;
        input::yaml_value(&output).ok_or_else(|| Failure::Error("its template's output is not YAML".to_owned()))
    }

    fn variable(&self, dotted: &str) -> Result<Value, Failure> {
        let name = quoted(dotted);
        if let Some(reason) = self.variables.why_unknowable(dotted) {
            return Err(Failure::Unknown(format!("it reads {name}, {reason}")));
        }
        let path = parse_path(dotted).ok_or_else(|| Failure::Error(format!("{name} is not a variable's path")))?;
        self.variables.get(&path.0).cloned().ok_or_else(|| {
            let is_unfilled =
                |end| self.variables.get(&path.0[..end]).and_then(Value::as_str).is_some_and(input::has_variable);
            if !self.has_cluster && self.variables.is_defined(&path.0) {
                Failure::Unknown(format!("it reads {name}, which has no default, and fails unless a Cluster sets it"))
            } else if (1..path.0.len()).any(is_unfilled) {
                Failure::Unknown(format!("it reads {name}, which is not filled in"))
            } else {
                Failure::Error(format!("it reads {name}, which is not set"))
            }
        })
    }
}

impl<'a> Patched<'a> {
    fn patch(
        &mut self,
        patch: &Field<'a>,
        is_selected: impl Fn(&Field) -> bool,
        context: &PatchContext,
    ) -> Result<(), Box<Located>> {
        let extension = patch.either("external.generatePatchesExtension", "external.generateExtension");
        if extension.is_set() {
            self.doubtful.push("");
            return self.fail(patch, &extension, Failure::Unknown("it calls a runtime extension".to_owned()));
        }
        let selected = patch.get("definitions").items().filter(|definition| is_selected(&definition.get("selector")));
        let operations: Vec<Field> = selected.flat_map(|definition| definition.get("jsonPatches").items()).collect();
        let condition = patch.get("enabledIf");
        if !operations.is_empty() && !condition.text().is_empty() {
            match context.render(condition.text()) {
                Ok(Value::Bool(true)) => {}
                Ok(_) => return Ok(()),
                Err(failure) => {
                    self.doubtful.extend(operations.iter().map(|operation| operation.text_of("path")));
                    return self.fail(patch, &condition, failure);
                }
            }
        }
        for operation in operations {
            let (variable, template) = (operation.get("valueFrom.variable"), operation.get("valueFrom.template"));
            let value = match operation.text_of("op") {
                "remove" => Ok(Value::Null),
                _ if variable.is_set() => context.variable(variable.text()).map_err(|failure| (variable, failure)),
                _ if template.is_set() => context.render(template.text()).map_err(|failure| (template, failure)),
                _ => Ok(operation.value["value"].clone()),
            };
            let outcome = value
                .and_then(|value| self.write(&operation, value).map_err(|failure| (operation.get("path"), failure)));
            if let Err((place, failure)) = outcome {
                self.doubtful.push(operation.text_of("path"));
                self.fail(patch, &place, failure)?;
            }
        }
        Ok(())
    }

    /// A patch that fails is an error, which stops the others. One that cannot be evaluated only adds a warning.
    fn fail(&mut self, patch: &Field, place: &Field, failure: Failure) -> Result<(), Box<Located>> {
        let name = quoted(patch.text_of("name"));
        match failure {
            Failure::Unknown(reason) => {
                let problem = format!("what patch {name} does cannot be told: {reason}");
                self.findings.push(place.finding(&rules::CLASS_UNKNOWN, problem, "try it on a cluster for tests"));
                Ok(())
            }
            Failure::Error(reason) => {
                let problem = format!("patch {name} fails, which stops every change to the Cluster: {reason}");
                let fix = "supply what it needs, mend it, or guard it with enabledIf";
                Err(Box::new(place.finding(&rules::CLASS_PATCH, problem, fix)))
            }
        }
    }

    fn write(&mut self, operation: &Field<'a>, value: Value) -> Result<(), Failure> {
        let (op, pointer) = (operation.text_of("op"), operation.text_of("path"));
        let step: PatchOperation = serde_json::from_value(json!({"op": op, "path": pointer, "value": value}))
            .map_err(|_| Failure::Error("its path is not a JSON pointer".to_owned()))?;
        let (path, absent) = self.resolve(pointer);
        if json_patch::patch(&mut self.document, &[step]).is_ok() {
            let is_insertion = op == "add" && matches!(path.0.last(), Some(Segment::Index(_)));
            self.writes.push(Write { path, is_insertion, operation: operation.clone() });
            return Ok(());
        }
        let absent = absent.unwrap_or_default();
        let lack = format!("{} {} has no {} on this path", self.template.kind(), self.template.name(), quoted(&absent));
        let may_be_default = self.template.source.is_some()
            && match self.template.kind() {
                TEMPLATE_KIND => false,
                "AWSMachineTemplate" => CAPA_DEFAULTS.contains(&absent.as_str()),
                _ => true,
            };
        Err(if self.doubtful.iter().any(|doubtful| overlaps(doubtful, pointer)) {
            Failure::Unknown(format!("{lack}, unless an earlier patch adds it"))
        } else if may_be_default {
            Failure::Unknown(format!("{lack}, unless its provider adds it as a default"))
        } else {
            Failure::Error(lack)
        })
    }

    /// A pointer as a path below `spec`, and the first of its segments that is not there.
    fn resolve(&self, pointer: &str) -> (FieldPath, Option<String>) {
        let (mut path, mut value, mut absent) = (FieldPath::default(), &self.document["spec"], None);
        for segment in pointer.split('/').skip(2) {
            let key = segment.replace("~1", "/").replace("~0", "~");
            (path, value) = match value.as_array() {
                Some(items) => {
                    let index = key.parse().unwrap_or(items.len());
                    (path.index(index), &value[index])
                }
                None => (path.key(&key), &value[&key]),
            };
            absent = absent.or(value.is_null().then_some(key));
        }
        (path, absent)
    }

    /// Cluster API keeps only `spec.template.spec` of what the patches make.
    pub fn spec(&self) -> Value {
        let [patched, base] =
            [&self.document, &self.template.document.value].map(|of| of.pointer("/spec/template/spec"));
        without_nulls(patched.or(base).cloned().unwrap_or_else(|| json!({})))
    }

    pub(crate) fn origins(&self, variables: &Variables) -> Origins {
        let origin = |write: &Write| {
            let operation = &write.operation;
            let (variable, template) = (operation.get("valueFrom.variable"), operation.get("valueFrom.template"));
            let source = match parse_path(variable.text()).filter(|path| variables.is_defined(&path.0)) {
                _ if operation.text_of("op") == "remove" => Source::Computed(operation.get("path").path),
                Some(path) => Source::Variable(path),
                None if variable.is_set() => Source::Computed(variable.path),
                None if template.is_set() => Source::Computed(template.path),
                None => Source::Literal(operation.get("value").path),
            };
            Origin { path: write.path.clone(), is_insertion: write.is_insertion, source }
        };
        let inline = self.doubtful.iter().filter(|pointer| !pointer.is_empty());
        Origins {
            writes: self.writes.iter().map(origin).collect(),
            doubtful: inline.map(|pointer| self.resolve(pointer.trim_end_matches("/-")).0).collect(),
        }
    }
}

fn overlaps(one: &str, other: &str) -> bool {
    one.split('/').zip(other.split('/')).all(|(one, other)| one == other)
}

/// Which patch wrote each part of a template.
#[derive(Default)]
pub struct Origins {
    writes: Vec<Origin>,
    doubtful: Vec<FieldPath>,
}

struct Origin {
    path: FieldPath,
    is_insertion: bool,
    source: Source,
}

/// Where a value in a patched template comes from.
pub enum Source {
    /// A field of the template itself.
    Template(FieldPath),
    /// A patch's `value`, in the class.
    Literal(FieldPath),
    /// A field of a patch that computes the value, and so has no parts to point at.
    Computed(FieldPath),
    /// A part of a variable. The path starts with the variable's name.
    Variable(FieldPath),
}

impl Origins {
    /// Undoes the writes, latest first, until one of them covers the path.
    pub fn of(&self, mut path: FieldPath) -> Source {
        for write in self.writes.iter().rev() {
            if let Some(rest) = path.0.strip_prefix(&write.path.0[..]) {
                let below = |start: &FieldPath| FieldPath([&start.0[..], rest].concat());
                return match &write.source {
                    Source::Literal(start) => Source::Literal(below(start)),
                    Source::Variable(start) => Source::Variable(below(start)),
                    Source::Template(field) | Source::Computed(field) => Source::Computed(field.clone()),
                };
            }
            if let Some((Segment::Index(inserted), list)) = write.path.0.split_last()
                && write.is_insertion
                && path.0.starts_with(list)
                && let Some(Segment::Index(index)) = path.0.get_mut(list.len())
                && *index > *inserted
            {
                *index -= 1;
            }
        }
        Source::Template(path)
    }

    /// Whether a patch that cannot be evaluated writes at or above this path, or a field right inside it.
    pub(crate) fn is_doubtful(&self, path: &FieldPath) -> bool {
        let is_inside = |doubtful: &FieldPath| doubtful.0.split_last().is_some_and(|(_, parent)| parent == path.0);
        self.doubtful.iter().any(|doubtful| path.0.starts_with(&doubtful.0) || is_inside(doubtful))
    }
}
