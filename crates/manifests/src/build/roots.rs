//! Finds what may be a root, and which of those nothing else seems to build.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::chart::is_chart;
use super::delivery::{self, inside};
use super::kustomization::{Reads, Role, written};
use super::tree::{Given, Tree, values};
use crate::input::{self, Decoded, Found, ReadError, display_name, folders_around, kustomization_in};

pub(super) enum Kind {
    /// The path to read it by.
    File(PathBuf),
    /// A file in a chart, which may be a manifest with nothing to fill in.
    ChartFile,
    /// Standard input or a pipe, which can be read only once and belongs to no repository.
    Stream(PathBuf),
    BrokenLink,
    Kustomization,
    Component,
    Chart,
}

pub(super) struct Candidate {
    pub kind: Kind,
    /// The resolved file or folder.
    pub real: PathBuf,
    pub name: String,
    pub relative: String,
    /// The index of the given path that it was found at.
    pub given: usize,
    /// What a kustomization or component reads.
    pub reads: Vec<(PathBuf, Role)>,
}

#[derive(Default)]
pub(super) struct Candidates {
    pub all: Vec<Candidate>,
    /// The paths that the deliveries in each file name, as they are written.
    named: HashMap<PathBuf, Vec<String>>,
    /// For each folder that may be the repository's top, how many of those paths it has.
    votes: RefCell<HashMap<PathBuf, usize>>,
}

impl Candidates {
    pub fn find(tree: &Tree, givens: &[Given]) -> Result<Candidates, ReadError> {
        let mut finder = Finder { tree, found: Candidates::default(), seen: HashSet::new(), charts: HashMap::new() };
        for (index, given) in givens.iter().enumerate() {
            let files = input::expand(std::slice::from_ref(&given.path), &tree.excluded)?;
            // A patch means nothing by itself, so it stands for the kustomization above that names it.
            let real = &tree.givens[index].path;
            for folder in folders_around(real).filter(|folder| real.is_absolute() && kustomization_in(folder).is_some())
            {
                let reads = Reads::of(tree, folder, &written(tree, folder)).paths;
                if reads.iter().any(|(path, role)| *role != Role::Resource && path.starts_with(real) && path.is_file())
                {
                    finder.add_kustomization(folder, index);
                }
            }
            files.iter().for_each(|file| finder.add_file(file, given, index));
        }
        Ok(finder.found)
    }

    /// The top of the repository, where the paths of deliveries start. It is the folder at or above the given one that
    /// has most of those paths, because a copy of a repository may lack `.git` or lie inside another.
    pub fn top(&self, tree: &Tree, given: usize, path: &str) -> PathBuf {
        let start = &tree.givens[given].path;
        let folders = std::iter::once(start.as_path()).chain(folders_around(start)).filter(|folder| folder.is_dir());
        let votes = |folder: &Path| {
            let named = self.named.values().flatten();
            let count = || named.filter(|path| inside(folder, path).is_some()).count();
            let of_others = *self.votes.borrow_mut().entry(folder.to_owned()).or_insert_with(count);
            of_others + usize::from(!delivery::is_top(path) && inside(folder, path).is_some())
        };
        let is_eligible = |folder: &&Path| folder.parent().is_some() || folder.join(".git").exists();
        let ranked = folders.filter(is_eligible).enumerate().map(|(height, folder)| {
            let votes = votes(folder);
            (votes, votes == 0 && folder.join(".git").exists(), std::cmp::Reverse(height), folder)
        });
        ranked.max().map_or(start.as_path(), |(.., folder)| folder).to_owned()
    }

    /// Those among `remaining` that no other among them includes or delivers, as far as the files say before a build.
    /// If they all do so to each other, it is all of them.
    pub fn outermost(&self, tree: &Tree, remaining: &[usize]) -> Vec<usize> {
        let mut included: HashMap<&Path, Vec<usize>> = HashMap::new();
        for index in remaining {
            self.all[*index].reads.iter().for_each(|(path, _)| included.entry(path).or_default().push(*index));
        }
        let by_other =
            |users: Option<&Vec<usize>>, index: usize| users.is_some_and(|all| all.iter().any(|it| *it != index));
        let outer = those(remaining, |index| !by_other(included.get(self.all[index].real.as_path()), index));

        let mut delivered: HashMap<PathBuf, Vec<usize>> = HashMap::new();
        for index in &outer {
            let candidate = &self.all[*index];
            let files = candidate.reads.iter().map(|(path, _)| path).chain([&candidate.real]);
            for path in files.filter_map(|file| self.named.get(file)).flatten() {
                // A path with a variable may come to mean any folder in the one before the variable.
                let path =
                    path.split_once("${").map_or(&**path, |(head, _)| head.rsplit_once('/').unwrap_or_default().0);
                let folder = inside(&self.top(tree, candidate.given, path), path).filter(|_| !delivery::is_top(path));
                folder.into_iter().for_each(|folder| delivered.entry(folder).or_default().push(*index));
            }
        }
        those(&outer, |index| {
            let real = &self.all[index].real;
            let takes_it = |folder: &Path| folder == real || kustomization_in(folder).is_none();
            !real.ancestors().any(|folder| by_other(delivered.get(folder), index) && takes_it(folder))
        })
    }
}

/// The indexes that pass the test or, if none does, all of them.
fn those(indexes: &[usize], test: impl Fn(usize) -> bool) -> Vec<usize> {
    let passed = Vec::from_iter(indexes.iter().copied().filter(|index| test(*index)));
    if passed.is_empty() { indexes.to_vec() } else { passed }
}

struct Finder<'a> {
    tree: &'a Tree,
    found: Candidates,
    /// The folders that are candidates already, and the files by the path that they were found at.
    seen: HashSet<PathBuf>,
    /// Whether each folder is a chart.
    charts: HashMap<PathBuf, bool>,
}

impl Finder<'_> {
    fn add_file(&mut self, file: &Found, given: &Given, index: usize) {
        let name = display_name(&if file.is_named() { given.shown.clone() } else { given.shown.join(&file.relative) });
        let kind = if input::is_stdin(&file.path) || file.is_named() && !file.real.is_file() {
            Kind::Stream(file.path.clone())
        } else if file.is_broken_link {
            Kind::BrokenLink
        } else if input::is_kustomization(&file.path) && !self.is_delivery(file) {
            let folder = input::resolved(&Path::new(".").join(file.path.parent().unwrap_or(&file.path)));
            return self.add_kustomization(&folder, index);
        } else if let Some(chart) = self.chart_around(&file.real) {
            self.add_folder(Kind::Chart, &chart, index, Vec::new());
            Kind::ChartFile
        } else {
            Kind::File(file.path.clone())
        };
        let may_be_folder = file.is_broken_link && file.path.extension().is_none();
        if !(file.is_manifest() || may_be_folder) || !self.seen.insert(file.path.clone()) {
            return;
        }
        if matches!(kind, Kind::File(_)) {
            self.note_deliveries(&file.real);
        }
        let relative = if self.tree.givens.len() == 1 { file.relative.display().to_string() } else { name.clone() };
        self.found.all.push(Candidate {
            kind,
            real: file.real.clone(),
            name,
            relative,
            given: index,
            reads: Vec::new(),
        });
    }

    /// A Flux Kustomization is often kept in a file of that name.
    fn is_delivery(&self, file: &Found) -> bool {
        delivery::Kind::of(&self.tree.first_value(&file.real)).is_some()
    }

    /// This only saves builds, so it need not parse a file that is unlikely to hold one, such as Flux's CRDs.
    fn note_deliveries(&mut self, file: &Path) {
        let bytes = input::read_if_there(file);
        let text = Decoded::lossy(&bytes).text;
        if ["sourceRef", "repoURL"].iter().any(|word| text.contains(word)) && !text.contains("openAPIV3Schema") {
            let parsed = self.tree.parsed(file);
            self.found
                .named
                .insert(file.to_owned(), values(&parsed).flat_map(delivery::paths).map(str::to_owned).collect());
        }
    }

    /// The outermost one, since a chart may hold others.
    fn chart_around(&mut self, file: &Path) -> Option<PathBuf> {
        let is_known_chart = |folder: &&Path| match self.charts.get(*folder) {
            Some(known) => *known,
            None => *self.charts.entry(folder.to_path_buf()).or_insert(is_chart(folder)),
        };
        file.ancestors().skip(1).filter(is_known_chart).last().map(Path::to_owned)
    }

    fn add_kustomization(&mut self, folder: &Path, given: usize) {
        let kustomization = written(self.tree, folder);
        let kind = if kustomization["kind"] == "Component" { Kind::Component } else { Kind::Kustomization };
        let mut reads = Reads::of(self.tree, folder, &kustomization).paths;
        // A component that nothing uses must not hide a base that it names.
        reads.retain(|(path, _)| matches!(kind, Kind::Kustomization) || path.starts_with(folder));
        self.add_folder(kind, folder, given, reads);
    }

    fn add_folder(&mut self, kind: Kind, folder: &Path, given: usize, reads: Vec<(PathBuf, Role)>) {
        if self.seen.insert(folder.to_owned()) {
            let (name, relative) = (self.tree.name(folder), self.tree.relative(folder));
            self.found.all.push(Candidate { kind, real: folder.to_owned(), name, relative, given, reads });
        }
    }
}

/// The names of the files that a kustomization at or above these paths uses as a patch. It runs no tool.
pub fn patch_files(paths: &[PathBuf]) -> Result<HashSet<String>, ReadError> {
    let givens = Given::all(paths);
    let tree = Tree::new(&givens, &[], "");
    let reads = Candidates::find(&tree, &givens)?.all.into_iter().flat_map(|candidate| candidate.reads);
    Ok(reads.filter(|(_, role)| *role == Role::Patch).map(|(path, _)| tree.name(&path)).collect())
}
