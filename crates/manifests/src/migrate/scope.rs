//! Which object a reference means. Repositories repeat names, in a namespace, a folder or a file for each cluster.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use nodeadm_api::Group;
use nodeadm_api::views::group_of;
use serde_json::Value;

use super::follow::{self, pointer::text};
use super::manifest::Manifest;
use crate::input::resolved;

/// Whether it is in the own API group, its kind and its name.
pub(crate) type Key = (bool, String, String);

pub(crate) fn group_in(reference: &Value) -> &str {
    reference["apiGroup"].as_str().unwrap_or_else(|| group_of(text(reference, "/apiVersion")))
}

/// All arguments and results that are numbers are indexes of manifests.
pub(crate) struct Scope {
    by_key: HashMap<Key, Vec<usize>>,
    paths: Vec<PathBuf>,
    /// Empty where a kustomization, Flux or kubectl gives the namespace, which may then be any.
    namespaces: Vec<String>,
    /// The manifests that each kustomization holds, by itself or through its bases.
    builds: Vec<HashSet<usize>>,
}

impl Scope {
    pub fn new(manifests: &[Manifest]) -> Scope {
        let mut by_key: HashMap<Key, Vec<usize>> = HashMap::new();
        for (index, manifest) in manifests.iter().enumerate() {
            let key = (manifest.group() == Group::Own.name(), manifest.kind().to_owned(), manifest.name().to_owned());
            by_key.entry(key).or_default().push(index);
        }
        Scope {
            by_key,
            paths: manifests.iter().map(|manifest| resolved(&manifest.path)).collect(),
            namespaces: manifests.iter().map(|manifest| manifest.text("/metadata/namespace").to_owned()).collect(),
            builds: follow::contents_of_kustomizations(manifests),
        }
    }

    /// What a reference in `user` means. There are several if overlays each bring their own, or if it is ambiguous.
    pub fn find(&self, user: usize, reference: &Value) -> Vec<usize> {
        let is_own = group_in(reference) == Group::Own.name();
        let key = (is_own, text(reference, "/kind").to_owned(), text(reference, "/name").to_owned());
        let namespace = reference["namespace"].as_str().unwrap_or(&self.namespaces[user]);
        let all = self.by_key.get(&key).map_or(&[][..], Vec::as_slice);
        // A kustomization may put objects that name different namespaces into one.
        let of_build =
            |build: &HashSet<usize>| Vec::from_iter(all.iter().copied().filter(|candidate| build.contains(candidate)));
        let builds = self.builds.iter().filter(|build| build.contains(&user));
        let mut choices: HashSet<Vec<usize>> = builds.map(of_build).filter(|choice| !choice.is_empty()).collect();
        if choices.is_empty() {
            choices.insert(all.iter().copied().filter(|candidate| self.may_be_in(*candidate, namespace)).collect());
        }
        let holds = |outer: &[usize], inner: &[usize]| outer != inner && inner.iter().all(|one| outer.contains(one));
        let innermost = choices.iter().filter(|choice| !choices.iter().any(|other| holds(choice, other)));
        let mut found = Vec::from_iter(innermost.flat_map(|choice| self.nearest(user, namespace, choice)));
        found.sort_unstable();
        found.dedup();
        found
    }

    fn may_be_in(&self, object: usize, namespace: &str) -> bool {
        namespace.is_empty() || self.namespaces[object].is_empty() || self.namespaces[object] == namespace
    }

    fn nearest(&self, user: usize, namespace: &str, candidates: &[usize]) -> Vec<usize> {
        let nearness = |candidate: usize| {
            let steps = self.paths[user].iter().zip(&self.paths[candidate]);
            let shared = steps.take_while(|(one, other)| one == other).count();
            let has_namespace = self.namespaces[candidate] == namespace;
            (self.may_be_in(candidate, namespace), shared, has_namespace, self.share_folder(user, candidate))
        };
        let best = candidates.iter().map(|candidate| nearness(*candidate)).max();
        candidates.iter().copied().filter(|candidate| Some(nearness(*candidate)) == best).collect()
    }

    pub fn share_folder(&self, one: usize, other: usize) -> bool {
        self.paths[one].parent() == self.paths[other].parent()
    }

    /// Whether the files show that both go to one namespace or into one build.
    pub fn go_together(&self, one: usize, other: usize) -> bool {
        (!self.namespaces[one].is_empty() && self.namespaces[one] == self.namespaces[other])
            || self.builds.iter().any(|build| build.contains(&one) && build.contains(&other))
    }

    /// The objects with this key that may be in the namespace of `object`.
    pub fn namesakes(&self, object: usize, key: &Key) -> Vec<usize> {
        let all = self.by_key.get(key).into_iter().flatten().copied();
        all.filter(|other| self.may_be_in(*other, &self.namespaces[object])).collect()
    }

    /// The object with this key that is surely applied wherever `object` is.
    pub fn beside(&self, object: usize, key: &Key) -> Option<usize> {
        self.namesakes(object, key).into_iter().find(|other| {
            self.paths[object] == self.paths[*other]
                || (self.share_folder(object, *other) && self.go_together(object, *other))
        })
    }
}
