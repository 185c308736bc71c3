//! For a group that comes from a ClusterClass: what stops its topology, and where its config is really written.

use std::collections::BTreeMap;
use std::rc::Rc;

use nodeadm_api::stored::DEFAULT_PREFIX;
use nodeadm_api::views::{CORE_GROUP, NodeGroupKind};
use nodeadm_node::credentials::masked;

use super::target::{Subject, Target};
use super::{Link, Stage, State};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::evaluate::evaluate;
use nodeadm_manifests::flags::FactFlags;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::live;
use nodeadm_manifests::node_group::{NodeGroup, Owner};
use nodeadm_manifests::topology::{failure, groups_of, is_owned};

/// The group that `check` calls by this name: the real object, or a generated one if Cluster API has made none.
pub fn group_named(inventory: &Inventory, kind: Option<NodeGroupKind>, name: &str) -> Option<Rc<Object>> {
    let clusters = inventory.live(CORE_GROUP, "Cluster", &inventory.namespace, "").ok()?;
    let candidates = clusters.iter().filter(|cluster| name.starts_with(cluster.name()));
    candidates.flat_map(|cluster| groups_of(cluster, inventory).unwrap_or_default()).find_map(|group| {
        let generated = group.owner?.object;
        let is_meant = generated.name() == name && kind.is_none_or(|kind| kind.name() == generated.kind());
        is_meant.then_some(group.topology.live_owner.unwrap_or(generated))
    })
}

/// The title and the broken link of each Cluster whose topology fails: the target, the subjects' own, or with no target
/// any. It need have no group of this provider, since the failure may be what keeps it from getting one.
pub fn failures(
    target: Option<&Target>,
    all_namespaces: bool,
    subjects: &[Subject],
    inventory: &Inventory,
) -> Result<BTreeMap<String, Link>, live::Error> {
    let mut clusters = if all_namespaces { inventory.live(CORE_GROUP, "Cluster", "", "")? } else { Vec::new() };
    match target {
        Some(Target::Cluster(name) | Target::Named(None, name)) if all_namespaces => {
            clusters.retain(|cluster| cluster.name() == *name);
        }
        Some(Target::Cluster(name) | Target::Named(None, name)) if subjects.is_empty() => {
            clusters = inventory.live(CORE_GROUP, "Cluster", &inventory.namespace, name).unwrap_or_default();
        }
        Some(_) => clusters.clear(),
        None => {}
    }
    // A chain says so itself if its Cluster cannot be read, or if its group was never made.
    let made = subjects.iter().filter(|subject| target.is_some() && !is_generated(&subject.object));
    clusters.extend(made.filter_map(|it| inventory.get(CORE_GROUP, "Cluster", &it.cluster().1, &it.object).ok()?));
    let failed = clusters.iter().filter_map(|cluster| {
        let why = failure(&cluster.document.value)?;
        let fix = if why.contains("uid mismatch") {
            "if a group's bootstrap template has changed its kind, undo that, and add a group under a new name instead"
        } else {
            "correct the Cluster or its ClusterClass; `kubectl nodeadm check` on both may name the field"
        };
        let message = format!("Cluster API cannot reconcile it, so no change reaches its node groups\n{}", masked(why));
        Some((format!("Cluster {}/{}", cluster.namespace, cluster.name()), Link::broken(Stage::Topology, message, fix)))
    });
    Ok(failed.collect())
}

pub fn is_generated(object: &Object) -> bool {
    is_owned(object) && object.text("/metadata/uid").is_empty()
}

/// Adds to the links of a Machine, MachineDeployment or MachinePool, if a topology owns it.
pub fn explain(subject: &Rc<Object>, inventory: &Inventory, links: &mut Vec<Link>) {
    if is_owned(subject)
        && let Err(error) = try_explain(subject, inventory, links)
    {
        insert(links, Link::note(Stage::Topology, error.to_string()));
    }
}

fn try_explain(subject: &Rc<Object>, inventory: &Inventory, links: &mut Vec<Link>) -> Result<(), live::Error> {
    let Some(owner) = Owner::of(subject) else { return Ok(()) };
    let Some(cluster) = inventory.get(CORE_GROUP, "Cluster", owner.view().cluster_name(), subject)? else {
        return Ok(());
    };
    let (kind, name) = owner.view().node_group();
    let is_meant = |group: &NodeGroup| {
        let real = group.topology.as_ref().and_then(|topology| topology.live_owner.as_ref());
        real.or(group.owner.as_ref().map(|owner| &owner.object))
            .is_some_and(|object| object.kind() == kind.name() && object.name() == name)
    };
    let Some(group) = groups_of(&cluster, inventory)?.into_iter().map(NodeGroup::from).find(is_meant) else {
        return Ok(());
    };
    let facts = FactFlags { secrets_manager_prefix: DEFAULT_PREFIX.to_owned(), ..Default::default() };
    let diagnostics = group.diagnostics(&evaluate(&group, inventory, &facts)?.findings);
    let error = diagnostics.iter().find(|diagnostic| diagnostic.is_error());
    let edit = error.map(|Diagnostic { object, path, fix, .. }| format!("edit {path} of {object}: {fix}"));
    let is_stopped = group.topology.as_ref().is_some_and(|topology| topology.is_refused());
    let stoppage = error.filter(|_| is_stopped).map(|error| error.problem.as_str()).or(failure_of(&cluster));
    if is_generated(subject) {
        let why = stoppage.map(|why| format!("\n{why}")).unwrap_or_default();
        let fix = edit.unwrap_or_else(|| "read the Cluster's condition TopologyReconciled".to_owned());
        insert(links, Link::broken(Stage::Topology, format!("Cluster API has not made this group{why}"), fix));
        return Ok(());
    }
    // An edit of the generated copy would be undone.
    let refusal = links.iter_mut().find(|link| link.stage == Stage::Config && link.state == State::Broken);
    if let (Some(link), Some(edit), false) = (refusal, &edit, is_stopped) {
        link.fix.clone_from(edit);
    }
    let class = group.topology.as_ref().and_then(|topology| topology.class.as_ref());
    let link = match (stoppage, class) {
        (Some(why), _) => {
            let edit = edit.filter(|_| is_stopped).map(|edit| format!("\n{edit}")).unwrap_or_default();
            Link::note(Stage::Topology, format!("{why}{edit}"))
        }
        (None, Some(class)) => Link::ok(Stage::Topology, format!("ClusterClass {}/{}", class.namespace, class.name())),
        (None, None) => Link::note(Stage::Topology, "the Cluster's ClusterClass does not exist"),
    };
    insert(links, link);
    Ok(())
}

/// Why Cluster API says that the topology is not reconciled.
fn failure_of(cluster: &Object) -> Option<&str> {
    let mut conditions = cluster.document.value["status"]["conditions"].as_array()?.iter();
    conditions.find(|held| held["type"] == "TopologyReconciled" && held["status"] == "False")?["message"].as_str()
}

/// Puts a link after the cluster's. A broken one goes first, since it may be why the cluster's is broken.
fn insert(links: &mut Vec<Link>, link: Link) {
    let after = links.iter().take_while(|held| held.stage == Stage::Cluster && link.state != State::Broken).count();
    links.insert(after, link);
}
