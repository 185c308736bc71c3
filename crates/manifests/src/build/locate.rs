//! Finds the line to edit for a value of a built object.
//!
//! The tools say only which file an object started in. So the value is looked for in whatever took part in the build,
//! from the last patch back to that file, and from there it is followed into a variable or a chart's values.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use nodeadm_node::{FieldPath, Segment};
use serde_json::Value;

use super::delivery::Plan;
use super::envsubst::Variables;
use super::kustomization::Role;
use super::tools::Work;
use super::tree::{Tree, normalized};
use super::{items, text};
use crate::input::{self, Document, File, Source, VARIABLE, has_variable};
use crate::object::Object;

#[derive(Clone)]
pub(crate) struct Spot {
    pub source: Rc<Source>,
    pub span: Range<usize>,
}

impl Spot {
    /// The place of a value in a document that was read from `source`.
    pub fn in_document(source: &Rc<Source>, document: &Document, wanted: Wanted) -> Spot {
        let place = document.place.find(wanted.path);
        let key = place.key.clone().filter(|_| wanted.is_key || !place.is_scalar());
        Spot { source: source.clone(), span: key.unwrap_or(place.value.clone()) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub path: &'a [Segment],
    /// Whether the key is at fault, and not its value.
    pub is_key: bool,
    /// The finding's message. If it quotes a variable's value, that variable is to blame.
    pub problem: &'a str,
}

/// Something that a delivery brings to a build.
pub(super) enum Layer {
    /// The map at this path has a list of `patches`.
    Patches(Rc<Object>, Vec<Segment>),
    /// Values for a chart, as a map or as a text of YAML.
    Values(Rc<Object>, Vec<Segment>),
    ValuesFile(PathBuf),
}

/// All that went into one build.
pub(crate) struct Recipe {
    tree: Rc<Tree>,
    /// The name of the file to point at if nothing better is found.
    file: String,
    is_chart: bool,
    reads: Vec<(PathBuf, Role)>,
    layers: Vec<Layer>,
    pub(super) variables: Option<Variables>,
}

/// A document in which a value may be written.
#[derive(Clone)]
enum Holder {
    File(Rc<File>, usize),
    Object(Rc<Object>),
    /// A document of the YAML that another holder has as a text at this path.
    Text(Rc<Holder>, Vec<Segment>, Rc<File>, usize),
}

/// A holder, and the path to a value in it.
type Written = (Holder, Vec<Segment>);

impl Holder {
    fn all_in(file: Rc<File>) -> Vec<Holder> {
        (0..file.documents.as_ref().map_or(0, Vec::len)).map(|index| Holder::File(file.clone(), index)).collect()
    }

    fn all_in_text(&self, path: &[Segment]) -> Vec<Holder> {
        let file = Rc::new(input::parse("", text(self.at(path)).as_bytes()));
        let inner = |index| Holder::Text(Rc::new(self.clone()), path.to_vec(), file.clone(), index);
        (0..file.documents.as_ref().map_or(0, Vec::len)).map(inner).collect()
    }

    fn document(&self) -> Option<&Document> {
        match self {
            Holder::File(file, index) | Holder::Text(_, _, file, index) => file.documents.as_ref().ok()?.get(*index),
            Holder::Object(object) => Some(&object.document),
        }
    }

    fn at(&self, path: &[Segment]) -> &Value {
        self.document().map_or(&Value::Null, |document| at(&document.value, path))
    }

    fn spot(&self, wanted: Wanted) -> Option<Spot> {
        match self {
            Holder::Object(object) => object.spot(wanted),
            Holder::File(file, _) => Some(Spot::in_document(&file.source, self.document()?, wanted)),
            Holder::Text(outer, path, file, _) => {
                let whole = outer.spot(Wanted { path, is_key: false, problem: "" })?;
                Some(narrowed(&whole, &Spot::in_document(&file.source, self.document()?, wanted)).unwrap_or(whole))
            }
        }
    }
}

/// Moves a spot in a text to the same line in the file where `whole` holds that text.
fn narrowed(whole: &Spot, inner: &Spot) -> Option<Spot> {
    let (before, after) = inner.source.text.split_at_checked(inner.span.start)?;
    let (earlier, head) = before.rsplit_once('\n').unwrap_or(("", before));
    let (head, tail) = (head.trim_start(), after.lines().next()?.trim_end());
    let line = format!("{head}{tail}");
    let (offset, _) =
        whole.source.text.get(whole.span.clone())?.match_indices(&line).nth(earlier.matches(&line).count())?;
    let start = whole.span.start + offset + head.len();
    Some(Spot { source: whole.source.clone(), span: start..start + inner.span.len().min(tail.len()) })
}

impl Recipe {
    pub(super) fn take_from(plan: &mut Plan, tree: &Rc<Tree>, file: &str) -> Recipe {
        Recipe {
            tree: tree.clone(),
            file: file.to_owned(),
            is_chart: matches!(plan.job.work, Work::Helm(_)),
            reads: plan.job.reads.clone(),
            layers: std::mem::take(&mut plan.layers),
            variables: plan.variables.take(),
        }
    }

    pub fn spot(&self, object: &Object, wanted: Wanted) -> Spot {
        let start = |source| Spot { source, span: 0..0 };
        let file = object.origin.file.as_ref().filter(|file| file.is_file()).map(|file| self.tree.parsed(file));
        // A path in a generated object means nothing in the one that it was generated from.
        let path = if object.made_from.is_some() { &[] } else { wanted.path };
        let depth = (0..=path.len()).rfind(|depth| !at(&object.document.value, &path[..*depth]).is_null());
        let is_there = depth == Some(path.len());
        let wanted = Wanted { path: &path[..depth.unwrap_or_default()], is_key: wanted.is_key && is_there, ..wanted };
        self.search(object, file.as_ref(), wanted).unwrap_or_else(|| match file {
            Some(file) => start(file.source.clone()),
            None => start(Rc::new(Source { name: self.file.clone(), text: String::new() })),
        })
    }

    fn search(&self, object: &Object, file: Option<&Rc<File>>, wanted: Wanted) -> Option<Spot> {
        let value = at(&object.document.value, wanted.path);
        let base = file.filter(|_| !self.is_chart).and_then(|file| self.manifest_in(file, object));
        let patches = self.patches(object);
        let in_patches = Vec::from_iter(patches.iter().rev().flat_map(|patch| places_in(patch, wanted.path)));
        let in_base = Vec::from_iter(base.iter().flat_map(|base| places_in(base, wanted.path)));
        let is_same = |(holder, path): &&Written| self.is_same(holder.at(path), value);
        if let Some((holder, path)) = in_patches.iter().chain(&in_base).find(is_same) {
            return self.in_variable(holder.at(path), wanted).or_else(|| in_patch(holder, path, wanted));
        }
        if self.is_chart {
            return self.in_chart(file?, object, value, wanted);
        }
        let generated = || self.in_generator(object, value, wanted);
        match in_base.first().or(in_patches.first()) {
            Some((holder, path)) => in_patch(holder, path, wanted),
            None => generated().or_else(|| base?.spot(wanted)),
        }
    }

    fn filled(&self, written: &str) -> String {
        let filled = self.variables.as_ref().and_then(|variables| variables.fill(written, &mut BTreeSet::new()).ok());
        filled.unwrap_or_else(|| written.to_owned())
    }

    /// Whether this is how the value is written, before its variables are filled in.
    fn is_same(&self, written: &Value, built: &Value) -> bool {
        match (written, built) {
            _ if written == built => true,
            (Value::String(written), _) if written.contains('$') => {
                let filled = self.filled(written);
                *built == filled || input::yaml_value(&filled).as_ref() == Some(built)
            }
            (Value::Array(written), Value::Array(built)) => {
                written.len() == built.len() && written.iter().zip(built).all(|(one, other)| self.is_same(one, other))
            }
            (Value::Object(fields), Value::Object(all)) => {
                fields.len() == all.len() && fields.iter().all(|(key, field)| self.is_same(field, &built[key]))
            }
            _ => false,
        }
    }

    /// The object's manifest. Overlays may have added to its name at both ends.
    fn manifest_in(&self, file: &Rc<File>, object: &Object) -> Option<Holder> {
        let [_, kind, namespace, name] = object.written_id();
        let of_kind = Holder::all_in(file.clone()).into_iter().filter(|holder| holder.at(&[])["kind"] == kind);
        of_kind.rev().max_by_key(|holder| {
            let metadata = &holder.at(&[])["metadata"];
            let written = self.filled(text(&metadata["name"]));
            (name.contains(&written).then_some(written.len()), metadata["namespace"] == namespace)
        })
    }

    /// The patches that may be meant for the object, in the order in which they are applied.
    fn patches(&self, object: &Object) -> Vec<Holder> {
        let kustomizations =
            self.reads.iter().filter(|(_, role)| *role == Role::Kustomization).flat_map(|(file, _)| {
                Holder::all_in(self.tree.parsed(file)).into_iter().map(|holder| (holder, Vec::new(), file.parent()))
            });
        let of_delivery = self.layers.iter().filter_map(|layer| match layer {
            Layer::Patches(delivery, path) => Some((Holder::Object(delivery.clone()), path.clone(), None)),
            _ => None,
        });
        let mut patches = Vec::new();
        for (holder, path, folder) in kustomizations.chain(of_delivery) {
            for field in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
                let list = FieldPath(path.clone()).key(field);
                for (index, entry) in items(holder.at(&list.0)).enumerate() {
                    let named = entry.as_str().or(entry["path"].as_str()).zip(folder);
                    let file = named.map(|(name, folder)| normalized(&folder.join(name))).filter(|file| file.is_file());
                    let documents = match file {
                        Some(file) => Holder::all_in(self.tree.parsed(&input::resolved(&file))),
                        None if entry.is_string() => holder.all_in_text(&list.index(index).0),
                        None => holder.all_in_text(&list.index(index).key("patch").0),
                    };
                    patches.extend(
                        documents.into_iter().filter(|it| self.may_match(&entry["target"], it.at(&[]), object)),
                    );
                }
            }
        }
        patches
    }

    /// Without a target, a patch names its own. A target that is more than a plain word may match anything.
    fn may_match(&self, target: &Value, patch: &Value, object: &Object) -> bool {
        let [kind, name] = if target.is_object() {
            [&target["kind"], &target["name"]]
        } else {
            [&patch["kind"], &patch["metadata"]["name"]]
        };
        let is_pattern = |text: &str| text.is_empty() || text.contains(|it: char| !it.is_alphanumeric() && it != '-');
        let name = self.filled(text(name));
        (is_pattern(text(kind)) || *kind == object.kind()) && (is_pattern(&name) || object.name().contains(&name))
    }

    /// The definition of the variable that is to blame. One in a Secret is not pointed at, since the line is printed.
    fn in_variable(&self, written: &Value, wanted: Wanted) -> Option<Spot> {
        let (written, variables) = (written.as_str().filter(|_| !wanted.is_key)?, self.variables.as_ref()?);
        VARIABLE.find_iter(written).find_map(|used| {
            let name = used.as_str()["${".len()..].split(|it: char| !it.is_alphanumeric() && it != '_').next()?;
            let variable = variables.defined.get(name).filter(|variable| variable.holder.kind() != "Secret")?;
            let value = variable.value.as_ref().filter(|value| !value.is_empty())?;
            // A message that quotes the whole text does not single out a variable in it.
            let is_quoted = wanted.problem.replace(&self.filled(written), "").contains(value);
            let is_to_blame = used.len() == written.len() || is_quoted;
            is_to_blame.then(|| variable.holder.spot(Wanted { path: &variable.path, ..wanted }))?
        })
    }

    /// A generated ConfigMap's value is a whole file, or a line `KEY=value`.
    fn in_generator(&self, object: &Object, value: &Value, wanted: Wanted) -> Option<Spot> {
        let ([_, Segment::Key(key)], "ConfigMap") = (wanted.path, object.kind()) else { return None };
        let (value, assignment) = (value.as_str()?, format!("{key}={}", text(value)));
        let files = self.reads.iter().rev().filter(|(_, role)| matches!(role, Role::Input | Role::Kustomization));
        files.map(|(file, _)| self.tree.parsed(file).source.clone()).find_map(|source| {
            let assigned = source.text.find(&assignment).map(|start| start..start + assignment.len());
            let span = assigned.or((source.text == value).then_some(0..value.len()))?;
            Some(Spot { source, span })
        })
    }

    fn in_chart(&self, template: &File, object: &Object, value: &Value, wanted: Wanted) -> Option<Spot> {
        let (line, has_key) = line_in_template(&template.source.text, &object.written_id()[1], wanted.path, value);
        let written = &template.source.text[line.clone()];
        let is_literal = has_key && (wanted.is_key || !written.contains("{{") && written.contains(&scalar_text(value)));
        let in_values = || self.in_values(value, wanted).filter(|_| !is_literal && !wanted.path.is_empty());
        in_values().or(Some(Spot { source: template.source.clone(), span: line }))
    }

    /// A template may rename a value, so the one whose path ends most like the wanted one is taken.
    fn in_values(&self, value: &Value, wanted: Wanted) -> Option<Spot> {
        let roots = self.layers.iter().flat_map(|layer| match layer {
            Layer::ValuesFile(file) => whole(Holder::all_in(self.tree.parsed(file))),
            Layer::Values(object, path) => match (Holder::Object(object.clone()), at(&object.document.value, path)) {
                (holder, Value::String(_)) => whole(holder.all_in_text(path)),
                (holder, _) => vec![(holder, path.clone())],
            },
            Layer::Patches(..) => Vec::new(),
        });
        let (wanted_keys, wanted_text) = (keys(wanted.path), scalar_text(value));
        let mut found = Vec::new();
        for (holder, root) in roots {
            walk(holder.at(&root), &mut root.clone(), &mut |path, written| {
                let shared = keys(path).iter().rev().zip(wanted_keys.iter().rev()).take_while(|(a, b)| a == b).count();
                let part = scalar_text(written);
                let is_same = written == value || !part.is_empty() && part == wanted_text;
                let is_quoted_part = part.len() > 1 && wanted_text.contains(&part) && wanted.problem.contains(&part);
                if is_same && shared > 0 || !wanted.is_key && (is_same || is_quoted_part) {
                    found.push(((is_same, shared > 0), holder.clone(), path.to_vec()));
                }
            });
        }
        let (_, holder, path) = found.into_iter().max_by_key(|(rank, ..)| *rank)?;
        holder.spot(Wanted { path: &path, ..wanted })
    }
}

fn whole(holders: Vec<Holder>) -> Vec<Written> {
    holders.into_iter().map(|holder| (holder, Vec::new())).collect()
}

/// The spot of a value in a manifest or patch. A JSON patch has the value's key in its `path`.
fn in_patch(holder: &Holder, path: &[Segment], wanted: Wanted) -> Option<Spot> {
    match path {
        [operation @ Segment::Index(_), _] if wanted.is_key => {
            holder.spot(Wanted { path: &[operation.clone(), Segment::Key("path".into())], is_key: false, ..wanted })
        }
        _ => holder.spot(Wanted { path, ..wanted }),
    }
}

/// Where a manifest or patch sets the field at `wanted`, in any item of a list. The same item comes first.
fn places_in(holder: &Holder, wanted: &[Segment]) -> Vec<Written> {
    let operations = items(holder.at(&[])).enumerate().map(|(index, operation)| {
        let steps = text(&operation["path"]).split('/').skip(1).map(|step| match step.parse() {
            Ok(index) => Segment::Index(index),
            Err(_) if step == "-" => Segment::Index(0),
            Err(_) => Segment::Key(step.replace("~1", "/").replace("~0", "~")),
        });
        (vec![Segment::Index(index), Segment::Key("value".into())], Vec::from_iter(steps))
    });
    let mut places = Vec::new();
    let is_alike =
        |pair: (&Segment, &Segment)| matches!(pair, (Segment::Index(_), Segment::Index(_))) || pair.0 == pair.1;
    for (root, target) in operations.chain([Default::default()]) {
        walk(holder.at(&root), &mut root.clone(), &mut |path, _| {
            let inner = &path[root.len()..];
            if target.len() + inner.len() == wanted.len() && target.iter().chain(inner).zip(wanted).all(is_alike) {
                places.push((holder.clone(), path.to_vec()));
            }
        });
    }
    places.sort_by_key(|(_, path)| path != wanted);
    places
}

/// Follows the keys of a path down the lines of a template. Also returns whether the last key was found.
fn line_in_template(template: &str, kind: &str, path: &[Segment], value: &Value) -> (Range<usize>, bool) {
    let find = |from: usize, test: &dyn Fn(&str) -> bool| {
        let mut start = from;
        template[from..].split_inclusive('\n').find_map(|line| {
            start += line.len();
            let content = line.trim_start_matches([' ', '-']);
            test(content.trim_end()).then(|| start - content.len()..start - content.len() + content.trim_end().len())
        })
    };
    let mut line = find(0, &|line| line == format!("kind: {kind}")).unwrap_or_default();
    let mut has_key = false;
    for key in keys(path) {
        let found = find(line.start, &|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')));
        has_key = found.is_some();
        line = found.unwrap_or(line);
    }
    let literal = scalar_text(value);
    let is_item = |line: &str| {
        !literal.is_empty() && !has_variable(line) && line.trim_matches(['"', '\'']) == literal.trim_start_matches('-')
    };
    let item = find(line.start, &is_item).filter(|_| matches!(path.last(), Some(Segment::Index(_))));
    // The mark takes in the dashes that a flag begins with.
    let dashes = literal.len() - literal.trim_start_matches('-').len();
    (item.map_or(line, |item| item.start.saturating_sub(dashes)..item.end), has_key)
}

fn walk(value: &Value, path: &mut Vec<Segment>, visit: &mut dyn FnMut(&[Segment], &Value)) {
    if !value.is_null() {
        visit(path, value);
    }
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| (Segment::Key(key.clone()), field));
    for (segment, inner) in fields.chain(items(value).enumerate().map(|(index, item)| (Segment::Index(index), item))) {
        path.push(segment);
        walk(inner, path, visit);
        path.pop();
    }
}

fn at<'a>(value: &'a Value, path: &[Segment]) -> &'a Value {
    FieldPath(path.to_vec()).value_in(value)
}

fn keys(path: &[Segment]) -> Vec<&str> {
    path.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(key.as_str()) } else { None }).collect()
}

/// Empty for a map or a list.
fn scalar_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => String::new(),
    }
}
