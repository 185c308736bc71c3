//! The kustomizations among the manifests, and the files that they name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::input::{is_kustomization, resolved};
use crate::migrate::edit;
use crate::migrate::follow::pointer::{at, items, text};
use crate::migrate::manifest::Manifest;

/// A place in one of the manifests.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub manifest: usize,
    pub pointer: String,
    /// Which document, when the place holds YAML as a string.
    pub inline: Option<usize>,
}

impl Site {
    pub fn new(manifest: usize, pointer: impl Into<String>) -> Site {
        Site { manifest, pointer: pointer.into(), inline: None }
    }

    pub fn join(&self, rest: &str) -> Site {
        Site::new(self.manifest, format!("{}{rest}", self.pointer))
    }
}

/// One document of a kustomization's patch.
#[derive(Clone)]
pub struct Patch {
    pub site: Site,
    /// Its item in the kustomization's list.
    pub entry: Site,
    pub body: Value,
    /// Where its target is written, or would be written if it had one.
    pub target: Site,
    /// Whether it may get a target, or become a JSON patch.
    pub(crate) takes_any_form: bool,
}

pub struct Tree<'a> {
    pub manifests: &'a [Manifest],
    files: HashMap<PathBuf, Vec<usize>>,
    /// The index of each kustomization's manifest, by its folder.
    pub kustomizations: BTreeMap<PathBuf, usize>,
}

impl<'a> Tree<'a> {
    pub fn new(manifests: &'a [Manifest]) -> Tree<'a> {
        let mut tree = Tree { manifests, files: HashMap::new(), kustomizations: BTreeMap::new() };
        for (index, manifest) in manifests.iter().enumerate() {
            tree.files.entry(resolved(&manifest.path)).or_default().push(index);
            if is_kustomization(&manifest.path) {
                tree.kustomizations.insert(tree.path(index, "."), index);
            }
        }
        tree
    }

    pub fn value(&self, site: &Site) -> &'a Value {
        at(&self.manifests[site.manifest].old, &site.pointer)
    }

    pub fn items(&self, site: &Site) -> Vec<(Site, &'a Value)> {
        let found = items(&self.manifests[site.manifest].old, &site.pointer);
        found.into_iter().map(|(pointer, item)| (Site::new(site.manifest, pointer), item)).collect()
    }

    fn path(&self, kustomization: usize, given: &str) -> PathBuf {
        resolved(&self.manifests[kustomization].path.parent().unwrap_or(Path::new("")).join(given))
    }

    /// The documents of a file that a kustomization names.
    pub(crate) fn documents(&self, kustomization: usize, given: &str) -> &[usize] {
        self.files.get(&self.path(kustomization, given)).map_or(&[], Vec::as_slice)
    }

    /// The kustomization in a folder that another names.
    pub(crate) fn inner(&self, kustomization: usize, given: &str) -> Option<usize> {
        self.kustomizations.get(&self.path(kustomization, given)).copied()
    }

    pub(crate) fn paths(&self, kustomization: usize, fields: &[&str]) -> Vec<&'a str> {
        let lists = fields.iter().filter_map(|field| self.manifests[kustomization].old[field].as_array());
        lists.flatten().filter_map(Value::as_str).collect()
    }

    pub(crate) fn data_files(&self, kustomization: usize) -> Vec<PathBuf> {
        let (value, mut given) = (&self.manifests[kustomization].old, Vec::new());
        for (_, reader) in
            ["/secretGenerator", "/configMapGenerator", "/helmCharts"].iter().flat_map(|it| items(value, it))
        {
            let lists = ["/files", "/envs", "/additionalValuesFiles"].iter().flat_map(|list| items(reader, list));
            given.extend(lists.map(|(_, file)| file).chain([&reader["env"], &reader["valuesFile"]]));
        }
        // A file may be given as `key=path`.
        let files =
            given.into_iter().filter_map(Value::as_str).map(|it| it.split_once('=').map_or(it, |(_, file)| file));
        files.map(|file| self.path(kustomization, file)).collect()
    }

    pub(crate) fn contents(&self, kustomization: usize) -> HashSet<usize> {
        let (mut contents, mut waiting) = (HashSet::from([kustomization]), vec![kustomization]);
        while let Some(outer) = waiting.pop() {
            for path in self.paths(outer, &["resources", "bases", "components"]) {
                contents.extend(self.documents(outer, path));
                waiting.extend(self.inner(outer, path).filter(|inner| contents.insert(*inner)));
            }
        }
        contents
    }

    /// The kustomizations that no other includes.
    pub(crate) fn roots(&self) -> Vec<usize> {
        let mut included = HashSet::new();
        for &outer in self.kustomizations.values() {
            let paths = self.paths(outer, &["resources", "bases", "components"]);
            included.extend(paths.into_iter().filter_map(|path| self.inner(outer, path)));
        }
        self.kustomizations.values().copied().filter(|index| !included.contains(index)).collect()
    }

    pub(crate) fn patches(&self, kustomization: usize, field: &str) -> Vec<Patch> {
        let mut patches = Vec::new();
        for (site, entry) in self.items(&Site::new(kustomization, format!("/{field}"))) {
            // The oldest form is a string, which is a path or the patch itself.
            let (path, inline) = if entry.is_string() { ("", "") } else { ("/path", "/patch") };
            let in_file = self.documents(kustomization, text(entry, path)).iter();
            let mut bodies: Vec<_> =
                in_file.map(|&index| (Site::new(index, ""), self.manifests[index].old.clone())).collect();
            if bodies.is_empty() {
                let values = edit::values_in(text(entry, inline)).unwrap_or_default().into_iter().enumerate();
                bodies.extend(values.map(|(index, body)| (Site { inline: Some(index), ..site.join(inline) }, body)));
            }
            let takes_any_form = field == "patches" && bodies.len() == 1;
            let (entry, target) = (site.clone(), site.join("/target"));
            let bodies = bodies.into_iter().filter(|(_, body)| body.is_object() || body.is_array());
            patches.extend(bodies.map(|(site, body)| Patch {
                site,
                entry: entry.clone(),
                body,
                target: target.clone(),
                takes_any_form,
            }));
        }
        patches
    }

    pub(crate) fn all_patches(&self) -> Vec<Patch> {
        let fields = ["patchesStrategicMerge", "patches", "patchesJson6902"];
        let lists = self.kustomizations.values().flat_map(|&index| fields.map(|field| self.patches(index, field)));
        lists.flatten().collect()
    }

    /// A kustomization's replacements. Each is inline, or in a file that holds one or a list of them.
    pub(crate) fn replacements(&self, kustomization: usize) -> Vec<Site> {
        let mut sites = Vec::new();
        for (site, entry) in self.items(&Site::new(kustomization, "/replacements")) {
            sites.push(site);
            for &index in self.documents(kustomization, text(entry, "/path")) {
                let whole = Site::new(index, "");
                sites.extend(self.items(&whole).into_iter().map(|(site, _)| site));
                sites.push(whole);
            }
        }
        sites
    }
}
