//! Rewrites kustomizations, so that they make of the migrated objects what they made of the old ones.

mod build;
mod object;
mod patch;
mod references;
mod rewrites;
mod selector;
mod tree;

use std::collections::HashSet;

use serde_json::Value;

use self::build::Build;
use self::object::{NAME, Renamed};
use self::rewrites::Rewrites;
use self::tree::{Site, Tree};
use super::fields::{mentions_old_kind, new_kind};
use super::launch::MACHINE_TEMPLATE;
use super::left::NotRewritten;
use super::pointer::text;
use crate::migrate::manifest::Manifest;

/// The manifests that are no whole objects, but patches.
pub fn patch_documents(manifests: &[Manifest]) -> HashSet<usize> {
    let patches = Tree::new(manifests).all_patches().into_iter();
    patches.filter(|patch| patch.site.inline.is_none()).map(|patch| patch.site.manifest).collect()
}

pub(crate) fn rewrites(manifests: &[Manifest]) -> Rewrites {
    let tree = Tree::new(manifests);
    let templates = manifests.iter().filter(|manifest| manifest.kind() == MACHINE_TEMPLATE);
    let renamed: Renamed = templates
        .filter(|template| template.name() != text(&template.new, NAME))
        .map(|template| (template.name(), template))
        .collect();
    let mut rewrites = Rewrites::default();
    loop {
        let known = rewrites.as_operations.len();
        for root in tree.roots() {
            let mut build = Build { tree: &tree, renamed: &renamed, rewrites: &mut rewrites, entered: 0 };
            if let Err(why) = build.run(root, &mut Vec::new(), 0) {
                rewrites.leave(&Site::new(root, ""), why);
            }
        }
        if rewrites.as_operations.len() == known {
            break;
        }
        rewrites = Rewrites { as_operations: rewrites.as_operations, ..Rewrites::default() };
    }
    for &kustomization in tree.kustomizations.values() {
        for path in tree.paths(kustomization, &["configurations"]) {
            for &document in tree.documents(kustomization, path) {
                references::configuration(&Site::new(document, ""), &tree, &mut rewrites);
            }
        }
    }
    leave_unmatched(&tree, &mut rewrites);
    leave_unfollowed(&tree, &renamed, &mut rewrites);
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
        if mentions_old_kind(&said) && !rewrites.values.contains_key(&site) {
            rewrites.leave(&site, NotRewritten::NoTarget);
        }
    }
}

/// Leaves a note at each transformer, and each patch of Flux or Argo CD, that may be about a migrated object.
fn leave_unfollowed(tree: &Tree, renamed: &Renamed, rewrites: &mut Rewrites) {
    let mut sites = Vec::new();
    for (index, manifest) in tree.manifests.iter().enumerate() {
        let lists = match manifest.group() {
            "kustomize.toolkit.fluxcd.io" => &["/spec/patches"][..],
            "argoproj.io" => &["/spec/source/kustomize/patches", "/spec/template/spec/source/kustomize/patches"],
            _ => &[],
        };
        sites.extend(lists.iter().flat_map(|list| tree.items(&Site::new(index, *list))).map(|(site, _)| site));
        if manifest.text("/apiVersion") == "builtin" {
            sites.push(Site::new(index, ""));
        }
    }
    for &kustomization in tree.kustomizations.values() {
        sites.extend(tree.items(&Site::new(kustomization, "/transformers")).into_iter().map(|(site, _)| site));
    }
    for site in sites {
        let value: &Value = tree.value(&site);
        let said = value.to_string();
        let names_renamed =
            !renamed.is_empty() && (said.contains(MACHINE_TEMPLATE) || said.contains("infrastructureRef"));
        if names_renamed || mentions_old_kind(&said) || new_kind(&value["target"]).is_some() {
            rewrites.leave(&site, NotRewritten::NotFollowed);
        }
    }
}
