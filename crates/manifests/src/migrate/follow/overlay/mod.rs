//! Rewrites kustomizations, so that they make of the migrated objects what they made of the old ones.

mod build;
mod object;
mod patch;
mod references;
mod rewrites;
mod selector;
mod topology;
mod tree;

use std::collections::HashSet;
use std::path::PathBuf;

use self::build::Build;
use self::object::Context;
use self::rewrites::Rewrites;
use self::tree::{Site, Tree};
use super::fields::{mentions_old_kind, new_kind};
use super::left::NotRewritten;
use crate::migrate::manifest::Manifest;
use crate::migrate::scope::Scope;

/// The manifests that are no whole objects, but patches.
pub fn patch_documents(manifests: &[Manifest]) -> HashSet<usize> {
    let patches = Tree::new(manifests).all_patches().into_iter();
    patches.filter(|patch| patch.site.inline.is_none()).map(|patch| patch.site.manifest).collect()
}

/// The resolved paths of the files that generators and charts read.
pub fn data_files(manifests: &[Manifest]) -> HashSet<PathBuf> {
    let tree = Tree::new(manifests);
    tree.kustomizations.values().flat_map(|index| tree.data_files(*index)).collect()
}

/// The manifests that each kustomization holds, by itself or through its bases.
pub fn contents_of_kustomizations(manifests: &[Manifest]) -> Vec<HashSet<usize>> {
    let tree = Tree::new(manifests);
    tree.kustomizations.values().map(|index| tree.contents(*index)).collect()
}

pub(crate) fn rewrites(manifests: &[Manifest], scope: &Scope) -> Rewrites {
    let (tree, mut rewrites) = (Tree::new(manifests), Rewrites::default());
    let mut configurations = std::collections::BTreeMap::<usize, bool>::new();
    for root in tree.roots() {
        let context = Context { manifests, scope };
        let mut build = Build { tree: &tree, context, rewrites: &mut rewrites, entered: Vec::new() };
        let mut objects = Vec::new();
        let (result, entered) = (build.run(root, &mut objects, 0), build.entered);
        if let Err(why) = result {
            rewrites.leave(&Site::new(root, ""), why);
        }
        if objects.iter().any(|object| object.is_migrated) {
            let keeps_old = objects.iter().any(|it| new_kind(&it.old).is_some() && (it.is_kept_too || !it.is_migrated));
            for kustomization in entered {
                let paths = tree.paths(kustomization, &["configurations"]).into_iter();
                for &document in paths.flat_map(|path| tree.documents(kustomization, path)) {
                    *configurations.entry(document).or_default() |= keeps_old;
                }
            }
        }
    }
    for (document, keeps_old) in configurations {
        references::configuration(&Site::new(document, ""), keeps_old, &tree, &mut rewrites);
    }
    leave_unmatched(&tree, &mut rewrites);
    rewrites
}

/// Leaves a note at each selector or patch that names an old kind, but matched nothing in any build.
fn leave_unmatched(tree: &Tree, rewrites: &mut Rewrites) {
    let mut selectors = Vec::new();
    for &kustomization in tree.kustomizations.values() {
        for site in tree.replacements(kustomization) {
            selectors.push(site.join("/source"));
            selectors.extend(tree.items(&site.join("/targets")).iter().map(|(target, _)| target.join("/select")));
        }
        selectors.extend(tree.items(&Site::new(kustomization, "/vars")).iter().map(|(var, _)| var.join("/objref")));
    }
    let mut all: Vec<(Site, String)> =
        selectors.into_iter().map(|site| (site.clone(), tree.value(&site).to_string())).collect();
    for patch in tree.all_patches() {
        all.push((patch.site, format!("{}{}", patch.body, tree.value(&patch.target))));
    }
    for (site, said) in all {
        if mentions_old_kind(&said) && !rewrites.reached.contains(&site) && !tree.manifests[site.manifest].is_bystander
        {
            rewrites.leave(&site, NotRewritten::NoTarget);
        }
    }
}
