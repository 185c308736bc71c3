//! Builds every root before and after the edits, and holds the second build to the migration of the first.

mod compare;
mod copy;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::manifest::Manifest;
use super::migration::Input;
use super::save::Change;
use super::{Migration, follow, groups};
use crate::build::{self, Builder, Given, Repository};
use crate::input::{self, Source, resolved};
use crate::inventory::Object;

#[derive(Default)]
pub struct Report {
    /// What is wrong or could not be checked, each with the roots that it holds for.
    pub left: BTreeMap<String, Vec<String>>,
    /// How many node groups move, by the file that they are written in.
    pub moved: BTreeMap<String, usize>,
    /// The files among those of which several roots are built.
    pub shared: HashSet<String>,
    /// What the builds have copied from Secrets into other objects. No output may show it.
    pub secrets: BTreeSet<String>,
    /// The copy with the edits, if it builds.
    copy: Option<copy::Copy>,
}

#[derive(Debug, thiserror::Error)]
enum Unchecked {
    #[error("the result was not checked, since a patch is too large to build")]
    Oversized,
    #[error("the result was not checked: {0}")]
    Before(build::Error),
    #[error("the result was not checked, since the files could not be copied: {0}")]
    Copy(#[from] std::io::Error),
}

/// `paths` are the files and folders that were given. No file of the user's is touched.
pub fn run(migration: &Migration, changes: &[Change], paths: &[PathBuf], builder: &mut Builder) -> Report {
    let mut report = Report::default();
    let given = Vec::from_iter(paths.iter().map(|path| resolved(path)));
    let others = other_roots(migration);
    let mut result = Ok(false);
    if migration.has_oversized_patch {
        result = Err(Unchecked::Oversized);
    } else if migration.manifests.iter().any(|it| is_delivery(it) || input::is_kustomization(&it.path)) {
        result = report.check(migration, changes, &[&given[..], &others].concat(), builder);
        // What is wrong elsewhere in the repository must not keep the given roots from being checked.
        if let Some(why) = result.as_ref().err().filter(|_| !others.is_empty()).map(ToString::to_string) {
            result = report.check(migration, changes, &given, builder);
            report
                .left
                .extend(result.is_ok().then(|| (format!("outside the paths given, {}", shown(&why)), Vec::new())));
        }
    }
    if !matches!(result, Ok(true)) {
        for manifest in &migration.manifests {
            report.count(manifest, manifest.source.name.clone());
        }
    }
    report.left.extend(result.err().map(|why| (shown(&why.to_string()), Vec::new())));
    if changes.is_empty() {
        report = Report { copy: report.copy, ..Default::default() };
    }
    report
}

fn is_delivery(manifest: &Manifest) -> bool {
    matches!(
        (manifest.group(), manifest.kind()),
        ("kustomize.toolkit.fluxcd.io", "Kustomization")
            | ("helm.toolkit.fluxcd.io", "HelmRelease")
            | ("argoproj.io", "Application")
    )
}

/// What was not given, but may build what has changed.
fn other_roots(migration: &Migration) -> Vec<PathBuf> {
    let manifests = &migration.manifests;
    let is_changed = |index: &usize| manifests[*index].old != manifests[*index].new;
    let builds = follow::contents_of_kustomizations(manifests).into_iter();
    let reaching =
        builds.filter(|build| build.iter().any(|index| is_changed(index) || is_delivery(&manifests[*index])));
    let kustomizations =
        reaching.flatten().map(|index| &manifests[index]).filter(|it| input::is_kustomization(&it.path));
    let folders =
        kustomizations.filter(|it| it.is_bystander).filter_map(|it| resolved(&it.path).parent().map(Path::to_owned));
    let deliveries = manifests.iter().filter(|it| it.is_bystander && is_delivery(it)).map(|it| resolved(&it.path));
    let mut roots = Vec::from_iter(folders.chain(deliveries));
    roots.sort();
    roots.dedup_by(|inner, outer| inner.starts_with(outer));
    roots
}

impl Report {
    /// What these paths will build once the edits are written. Its findings need the report to stay alive.
    pub fn built(&self, paths: &[PathBuf], builder: &mut Builder) -> Option<Repository> {
        let copy = self.copy.as_ref()?;
        let givens =
            Vec::from_iter(paths.iter().map(|path| Given { path: copy.of(&resolved(path)), shown: path.clone() }));
        builder.read(&givens, &[], "default").ok()
    }

    /// Returns whether it has counted the groups.
    fn check(
        &mut self,
        migration: &Migration,
        changes: &[Change],
        roots: &[PathBuf],
        builder: &mut Builder,
    ) -> Result<bool, Unchecked> {
        let before = builder.read(&Given::all(roots), &[], "default").map_err(Unchecked::Before)?;
        self.secrets.extend(before.secrets.iter().cloned());
        let copy = copy::Copy::new(roots.iter().cloned().chain(before.outside.keys().map(PathBuf::from)), changes)?;
        let in_copy = Vec::from_iter(roots.iter().map(|root| Given { path: copy.of(root), shown: root.clone() }));

        let is_given = |input: &&Input| migration.manifests[input.manifests.clone()].iter().all(|it| !it.is_bystander);
        let given: HashSet<PathBuf> = migration.inputs.iter().filter(is_given).map(|it| resolved(&it.path)).collect();
        let mut wanted = Migration { manifests: manifests_of(&before), ..Default::default() };
        for (manifest, object) in wanted.manifests.iter_mut().zip(&before.objects) {
            manifest.is_bystander = !given.contains(&resolved(&file_of(object)));
        }
        wanted.convert();
        let mut first_roots = BTreeMap::new();
        for (manifest, object) in wanted.manifests.iter().zip(&before.objects).filter(|(it, _)| it.old != it.new) {
            let (file, root) = (shown(&written_in(object, migration).to_string_lossy()), &manifest.source.name);
            if self.count(manifest, file.clone()) && *first_roots.entry(file.clone()).or_insert(root) != root {
                self.shared.insert(file);
            }
            if let Some(doubt) = &object.origin.doubt {
                self.leave(format!("the result was not checked in full, since {}", shown(doubt)), root);
            }
        }
        match builder.read(&in_copy, &[], "default") {
            Ok(after) => {
                for (root, difference) in compare::differences(&wanted.manifests, &manifests_of(&after)) {
                    self.leave(difference, &root);
                }
                self.copy = Some(copy);
            }
            Err(why) => {
                let why = shown(&why.to_string().replace(&copy.prefix(), ""));
                self.left.insert(format!("the result no longer builds: {why}"), Vec::new());
            }
        }
        Ok(true)
    }

    fn leave(&mut self, text: String, root: &String) {
        let roots = self.left.entry(text).or_default();
        if !roots.contains(root) {
            roots.push(root.clone());
        }
    }

    /// Returns whether the manifest moves any group.
    fn count(&mut self, manifest: &Manifest, file: String) -> bool {
        let in_topology =
            |cluster| groups::LISTS.map(|list| follow::pointer::items(cluster, &groups::in_topology(list)).len());
        let moved = match manifest.kind() {
            "MachineDeployment" | "MachinePool" => usize::from(manifest.old["spec"] != manifest.new["spec"]),
            "Cluster" => {
                let [old, new] = [&manifest.old, &manifest.new].map(|it| in_topology(it).iter().sum::<usize>());
                new.saturating_sub(old)
            }
            _ => 0,
        };
        if moved > 0 {
            *self.moved.entry(file).or_default() += moved;
        }
        moved > 0
    }
}

fn file_of(object: &Object) -> PathBuf {
    object.origin.file.clone().unwrap_or_else(|| object.file_name().into())
}

/// Once a patch has replaced an object's annotations, kustomize names the kustomization as its file. Its name then tells.
fn written_in(object: &Object, migration: &Migration) -> PathBuf {
    if !input::is_kustomization(&file_of(object)) {
        return file_of(object);
    }
    // A whole group names its cluster, which a patch of one seldom does.
    let is_it = |it: &&Manifest| {
        it.kind() == object.kind() && object.name().contains(it.name()) && it.old["spec"]["clusterName"].is_string()
    };
    match Vec::from_iter(migration.manifests.iter().filter(is_it))[..] {
        [only] => resolved(&only.path),
        _ => file_of(object),
    }
}

/// Each root stands for one file in a folder of its own, so that a reference means the object in the same root.
fn manifests_of(repository: &Repository) -> Vec<Manifest> {
    let manifest = |object: &Rc<Object>| {
        let root = &object.origin.position;
        let source = Rc::new(Source { name: shown(&root.to_string_lossy()), text: String::new() });
        Manifest::new(root.join("built"), source, Default::default(), object.document.value.clone())
    };
    repository.objects.iter().map(manifest).collect()
}

/// The builds are given whole paths, and the user knows them from the current folder.
fn shown(text: &str) -> String {
    match resolved(Path::new(".")) {
        here if here.parent().is_some() => text.replace(&*here.join("").to_string_lossy(), ""),
        _ => text.to_owned(),
    }
}
