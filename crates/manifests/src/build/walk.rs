//! Builds the roots, then what their deliveries name, and so on, until nothing is left.
//!
//! Only a build shows for sure what a delivery names. So a root that was built by itself may turn out to be delivered.
//! It then no longer counts, and nor does what came out of it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use nodeadm_node::FieldPath;
use nodeadm_node::encoding::sha256;
use serde_json::{Value, json};

use super::delivery::{self, Context, Plan, Pool};
use super::envsubst::Missing;
use super::output::Output;
use super::roots::{Candidate, Candidates, Kind};
use super::tools::{Builder, Job, Work};
use super::tree::Tree;
use super::{Error, HiddenVariable, Origin, Repository, UnreadKind, argo, chart, flux, items};
use crate::input::{self, Parsed, kustomization_in};
use crate::object::Object;

const DEEPEST: usize = 20;
/// The fields of a delivery that say when and how it is applied, and not what.
const SCHEDULING: [&str; 9] =
    ["interval", "retryInterval", "timeout", "dependsOn", "wait", "healthChecks", "install", "upgrade", "syncPolicy"];

#[derive(Clone, Copy)]
struct Lineage {
    /// The index of the candidate that it all came out of.
    root: usize,
    /// A number for the root's own delivery that it came out of. `None` for the root itself.
    branch: Option<usize>,
    depth: usize,
}

struct Waiting {
    delivery: Rc<Object>,
    lineage: Lineage,
    /// The name of the file that stands for it.
    file: String,
}

/// The roots that something else builds. If that is one of the root's own deliveries, as with `flux bootstrap`, the
/// branch of that delivery is given, and still counts.
struct Superseded(HashMap<usize, Option<usize>>);

impl Superseded {
    fn counts(&self, lineage: &Lineage) -> bool {
        self.0.get(&lineage.root).is_none_or(|kept| kept.is_some() && *kept == lineage.branch)
    }
}

struct Walk<'a> {
    builder: &'a mut Builder,
    tree: &'a Rc<Tree>,
    candidates: &'a Candidates,
    outputs: Vec<(Lineage, Output)>,
    waiting: Vec<Waiting>,
    /// The deliveries that each branch has had, so that one which delivers itself is built once.
    seen: HashSet<(usize, String)>,
}

pub(super) fn run(builder: &mut Builder, tree: &Rc<Tree>, candidates: &Candidates) -> Result<Repository, Error> {
    let mut walk = Walk { builder, tree, candidates, outputs: Vec::new(), waiting: Vec::new(), seen: HashSet::new() };
    let mut remaining = Vec::from_iter(0..candidates.all.len());
    while !remaining.is_empty() {
        let roots = candidates.outermost(tree, &remaining);
        remaining.retain(|index| roots.binary_search(index).is_err());
        let files = roots.iter().filter_map(|root| match &candidates.all[*root].kind {
            Kind::File(path) | Kind::Stream(path) => Some((*root, path)),
            _ => None,
        });
        let parsed = Parsed::all(files.clone().map(|(_, path)| path))?;
        let mut parsed: HashMap<usize, Parsed> = files.map(|(root, _)| root).zip(parsed).collect();
        let start = |root: usize| {
            Ok((Lineage { root, branch: None, depth: 0 }, start(tree, &candidates.all[root], parsed.remove(&root))?))
        };
        walk.build(roots.into_iter().map(start).collect::<Result<_, Error>>()?)?;
        while !walk.waiting.is_empty() {
            walk.deliver()?;
        }
        let read: HashSet<&Path> = walk.counted().flat_map(reads).collect();
        remaining.retain(|index| !read.contains(candidates.all[*index].real.as_path()));
    }
    walk.finish()
}

fn reads(output: &Output) -> impl Iterator<Item = &Path> {
    output.plan.job.reads.iter().map(|(path, _)| path.as_path())
}

/// Takes the objects of a root that is a file or a stream, which is `parsed` already, or plans the
/// build of one that is a folder.
fn start(tree: &Tree, candidate: &Candidate, parsed: Option<Parsed>) -> Result<Output, Error> {
    let Candidate { real, name, relative, .. } = candidate;
    let origin =
        Origin { relative: relative.clone(), position: name.into(), root: relative.clone(), ..Default::default() };
    let mut output = Output { title: name.clone(), file: name.clone(), origin: origin.clone(), ..Default::default() };
    let only_reading =
        |files, what| Plan { job: Job::of_files(tree, real, files, Work::Nothing), ..Plan::unread(what) };
    if let Some(parsed) = parsed {
        output.add_file(tree, name, parsed, origin.clone());
    }
    match &candidate.kind {
        Kind::File(_) => {}
        Kind::Stream(path) => {
            if !output.loose.is_empty() && path != Path::new("/dev/null") {
                return Err(Error::Empty(name.clone()));
            }
        }
        Kind::ChartFile => {
            let bytes = input::read(real)?;
            if !(real.iter().any(|folder| folder == "templates") && bytes.windows(2).any(|pair| pair == b"{{")) {
                output.add_file(tree, name, Parsed::of(&bytes), origin);
                (output.unreadable, output.unread, output.loose) = Default::default();
            }
        }
        Kind::BrokenLink => output.plan = Plan::unread("a link that leads nowhere"),
        Kind::Chart => {
            let what = "a Helm chart that no HelmRelease or Application in the files installs";
            output.plan = only_reading(chart::files_in(real).into_iter().map(|(_, file)| file).collect(), what);
            // Its plain manifests still count.
            output.plan.job.reads.clear();
        }
        Kind::Component => {
            let files = candidate.reads.iter().map(|(path, _)| path.clone()).collect();
            output.plan = only_reading(files, "a component that no kustomization in the files uses");
        }
        Kind::Kustomization => {
            output.file = kustomization_in(real).map_or(name.clone(), |file| tree.name(&file));
            output.origin = origin.below(Path::new("kustomization.yaml"));
            output.plan = Plan::kustomize(tree, real, None);
        }
    }
    Ok(output)
}

impl Walk<'_> {
    fn superseded(&self) -> Superseded {
        let mut readers: HashMap<&Path, Vec<Lineage>> = HashMap::new();
        for (lineage, output) in &self.outputs {
            reads(output).for_each(|path| readers.entry(path).or_default().push(*lineage));
        }
        let mut superseded = Superseded(HashMap::new());
        for root in self.outputs.iter().filter(|(it, _)| it.branch.is_none()).map(|(lineage, _)| lineage.root) {
            let readers = readers.get(self.candidates.all[root].real.as_path()).into_iter().flatten();
            let kept = readers.filter(|reader| superseded.counts(reader)).filter_map(|reader| match reader.branch {
                _ if reader.root != root => Some(None),
                branch => branch.map(Some),
            });
            if let Some(kept) = kept.min() {
                superseded.0.insert(root, kept);
            }
        }
        superseded
    }

    fn counted(&self) -> impl Iterator<Item = &Output> {
        let superseded = self.superseded();
        self.outputs.iter().filter(move |(lineage, _)| superseded.counts(lineage)).map(|(_, output)| output)
    }

    fn pool(&self) -> Pool {
        Pool::of(self.counted().flat_map(|output| &output.objects))
    }

    fn build(&mut self, batch: Vec<(Lineage, Output)>) -> Result<(), Error> {
        self.builder.run(self.tree, batch.iter().map(|(_, output)| &output.plan.job))?;
        for (lineage, mut output) in batch {
            output.finish(self.tree, self.builder)?;
            for delivery in output.objects.iter().filter(|it| delivery::Kind::of(&it.document.value).is_some()) {
                let branch = lineage.branch.unwrap_or(self.seen.len());
                if self.seen.insert((branch, json!([delivery.id(), delivery.document.value["spec"]]).to_string())) {
                    let own = delivery.origin.file.as_ref().filter(|file| file.starts_with(&output.plan.job.folder));
                    let file = own.map_or_else(|| delivery.file_name().to_owned(), |file| self.tree.name(file));
                    let lineage = Lineage { branch: Some(branch), depth: lineage.depth + 1, ..lineage };
                    self.waiting.push(Waiting { delivery: delivery.clone(), lineage, file });
                }
            }
            self.outputs.push((lineage, output));
        }
        Ok(())
    }

    /// Builds the waiting deliveries that lack least. The others may get their ConfigMaps and Secrets from these.
    fn deliver(&mut self) -> Result<(), Error> {
        let (superseded, pool) = (self.superseded(), self.pool());
        self.waiting.retain(|waiting| superseded.counts(&waiting.lineage));
        let names: HashSet<String> = self.waiting.iter().map(|waiting| waiting.delivery.name().to_owned()).collect();
        let lack = |Waiting { delivery, .. }: &Waiting| {
            let lacks = flux::references(delivery).map(|reference| match pool.find("", reference, delivery) {
                Some(_) => Missing::None,
                None if reference["optional"] == true => Missing::Optional,
                None => Missing::Required,
            });
            let mut needs = items(&delivery.document.value["spec"]["dependsOn"]).filter_map(|it| it["name"].as_str());
            lacks.max().map(|lack| (lack != Missing::None, needs.any(|name| names.contains(name)), lack))
        };
        let least = self.waiting.iter().map(lack).min();
        let ready = Vec::from_iter(self.waiting.extract_if(.., |waiting| Some(lack(waiting)) == least));
        let mut batch = Vec::new();
        for Waiting { delivery, lineage, file } in ready {
            let title = format!("{} {}/{} in {file}", delivery.kind(), delivery.namespace, delivery.name());
            if lineage.depth > DEEPEST {
                return Err(Error::Failed { root: title, why: format!("it is nested more than {DEEPEST} deep") });
            }
            let root = &self.candidates.all[lineage.root];
            let context = Context { tree: self.tree, pool: &pool, candidates: self.candidates, given: root.given };
            let mut plans = delivery::plans(&delivery, &context);
            if matches!(root.kind, Kind::Stream(_)) {
                let unread = |plan: Plan| Plan { variables: plan.variables, ..Plan::unread(delivery::REMOTE) };
                plans = plans.into_iter().map(unread).collect();
            }
            plans.retain(|plan| !self.tree.is_excluded(&plan.job.folder));
            for (index, plan) in plans.into_iter().enumerate() {
                let step = format!("{} {} {} {index}", delivery.kind(), delivery.namespace, delivery.name());
                let (origin, delivery) = (delivery.origin.below(Path::new(&step)), Some(delivery.clone()));
                let (title, file) = (title.clone(), file.clone());
                batch.push((lineage, Output { title, file, origin, delivery, plan, ..Default::default() }));
            }
        }
        self.build(batch)
    }

    fn finish(self) -> Result<Repository, Error> {
        let superseded = self.superseded();
        let pool = if self.seen.is_empty() { Pool::default() } else { self.pool() };
        let mut outputs = Vec::from_iter(self.outputs.into_iter().filter(|(lineage, _)| superseded.counts(lineage)));
        outputs.sort_by_key(|(lineage, _)| lineage.root);
        let (tree, mut loose, mut has_unknown_values) = (self.tree, Vec::new(), false);
        let mut repository = Repository { namespace: tree.namespace.clone(), ..Default::default() };
        for (lineage, mut output) in outputs {
            if let Some(failure) = output.failure {
                return Err(failure);
            }
            note_gaps(&output, &pool, &mut repository);
            for path in reads(&output) {
                let user = (output.origin.root.clone(), output.delivery.is_some());
                repository.used.entry(tree.relative(path)).or_insert(user);
                if !tree.is_given(path) && path.is_file() {
                    repository.outside.insert(tree.name(path), tree.digest(path));
                }
            }
            let kind = output.delivery.as_ref().and_then(|delivery| delivery::Kind::of(&delivery.document.value));
            has_unknown_values |=
                kind == Some(delivery::Kind::Set) || matches!(self.candidates.all[lineage.root].kind, Kind::Chart);
            loose.append(&mut output.loose);
            repository.roots.insert(output.origin.root);
            repository.objects.append(&mut output.objects);
            repository.unreadable.append(&mut output.unreadable);
            repository.unread.append(&mut output.unread);
            repository.secrets.append(&mut output.plan.secrets);
        }
        // Values are often kept apart from their chart, under any name.
        repository.unread.extend(loose.into_iter().filter(|_| has_unknown_values));
        repository.unread.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(repository)
    }
}

/// Lists what an output lacks, each with a digest by which a diff can tell whether that may have changed.
fn note_gaps(output: &Output, pool: &Pool, repository: &mut Repository) {
    let digest = |value: Value| sha256(value.to_string().as_bytes());
    let (mut spec, mut revision, mut referred) = (Value::Null, Value::Null, Vec::new());
    if let Some(delivery) = &output.delivery {
        spec = delivery.document.value["spec"].clone();
        spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|field, _| !SCHEDULING.contains(&&**field)));
        revision = json!([flux::revision(delivery, pool), argo::revision(delivery)]);
        referred.extend(flux::references(delivery).map(|reference| pool.content(reference, delivery)));
    }
    if let Some(gap) = &output.plan.gap {
        let digest = digest(json!([output.plan.job.key, spec, revision, referred]));
        repository.unread.push(output.unread(&output.title, &gap.what, UnreadKind::Source, digest));
    } else if output.delivery.is_some() {
        let what = "built here from the files as they are, but its source's URL or revision is what counts";
        repository.unread.push(output.unread(&output.title, what, UnreadKind::Revision, digest(revision)));
    }

    let Some(variables) = output.recipe.as_ref().and_then(|recipe| recipe.variables.as_ref()) else { return };
    // If its source was not found, its variables may be meant for any of the files.
    let is_built = !matches!(output.plan.job.work, Work::Nothing);
    let scope = if is_built { output.origin.relative.clone() } else { String::new() };
    for (name, variable) in variables.defined.iter().filter(|(_, variable)| !is_built || variable.value.is_none()) {
        let written = FieldPath(variable.path.clone()).value_in(&variable.holder.document.value).clone();
        let digest = digest(json!([output.origin.relative, written]));
        repository.hidden_variables.insert(HiddenVariable { scope: scope.clone(), name: Some(name.clone()), digest });
    }
    if is_built && variables.missing != Missing::None {
        let is_defining = |content: &Value| {
            variables
                .defined
                .values()
                .any(|it| content[0]["name"] == it.holder.name() && content[0]["kind"] == it.holder.kind())
        };
        referred.retain(|content| !is_defining(content));
        repository.hidden_variables.insert(HiddenVariable { scope, name: None, digest: digest(referred.into()) });
    }
}
