//! The node groups before and after a change, and which is which.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::Path;
use std::rc::Rc;

use nodeadm_api::views::{CORE_GROUP, NodeGroupKind};
use nodeadm_checks::rules;

use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::evaluate::{Evaluation, evaluate};
use nodeadm_manifests::flags::FactFlags;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::node_group::{self, NodeGroup, Owner};
use nodeadm_manifests::{live, topology};

/// One node group, before or after.
pub struct Side<'a> {
    pub title: String,
    /// Its owner or, if nothing at hand refers to it, its config.
    pub object: Rc<Object>,
    /// `None` if its config is another provider's, or is not at hand.
    pub config: Option<Config>,
    pub inventory: &'a Inventory,
}

pub struct Config {
    pub group: NodeGroup,
    pub evaluation: Evaluation,
}

impl Config {
    pub fn errors(&self) -> Vec<Diagnostic> {
        self.group.diagnostics(&self.evaluation.findings).into_iter().filter(Diagnostic::is_error).collect()
    }

    /// Whether this is the same config as `earlier`, with the same inputs and no error that `earlier` did not have.
    pub fn has_same_refusal_as(&self, earlier: &Config) -> bool {
        let (was, is) = (&earlier.evaluation, &self.evaluation);
        let has_same_inputs = match (&was.fingerprint, &is.fingerprint) {
            (Some(was), Some(is)) => is.same_inputs(was),
            _ => was.inputs().references == is.inputs().references,
        };
        let earlier_errors = earlier.errors();
        let is_old = |error: &Diagnostic| earlier_errors.iter().any(|earlier| earlier.problem == error.problem);
        self.group.source.id() == earlier.group.source.id()
            && was.spec == is.spec
            && has_same_inputs
            && !self.fails_to_apply()
            && self.errors().iter().all(is_old)
    }

    fn fails_to_apply(&self) -> bool {
        self.group.diagnostics(&self.evaluation.findings).iter().any(|found| *found.rule == rules::SCHEMA)
    }
}

impl<'a> Side<'a> {
    fn of_group(group: NodeGroup, inventory: &'a Inventory, facts: &FactFlags) -> Result<Side<'a>, live::Error> {
        let object = group.owner.as_ref().map_or(&group.source, |owner| &owner.object).clone();
        let (title, evaluation) = (group.title(), evaluate(&group, inventory, facts)?);
        Ok(Side { title, object, config: Some(Config { group, evaluation }), inventory })
    }

    fn of_owner(object: Rc<Object>, inventory: &'a Inventory) -> Side<'a> {
        Side {
            title: format!("{} {}/{}", object.kind(), object.namespace, object.name()),
            object,
            config: None,
            inventory,
        }
    }

    pub fn is(&self, kind: NodeGroupKind) -> bool {
        self.object.kind() == kind.name()
    }

    pub fn topology(&self) -> Option<&topology::Topology> {
        self.config.as_ref()?.group.topology.as_ref()
    }

    /// The file of its owner, or else of its config.
    pub fn file(&self) -> Option<&str> {
        let config = self.config.as_ref().and_then(|config| config.group.source.source.as_ref());
        self.object.source.as_ref().or(config).map(|source| source.name.as_str())
    }

    fn config_place(&self) -> Option<(String, [String; 4])> {
        let source = &self.config.as_ref()?.group.source;
        Some((source.relative_path().to_owned(), source.id()))
    }

    /// The object that a reference in the owner's Machine spec names.
    pub fn referred(&self, pointer: &str) -> Result<Option<Rc<Object>>, live::Error> {
        let field = |name: &str| self.object.text(&format!("/spec/template/spec/{pointer}/{name}"));
        let group = if field("apiGroup").is_empty() {
            nodeadm_api::views::group_of(field("apiVersion"))
        } else {
            field("apiGroup")
        };
        self.inventory.get(group, field("kind"), field("name"), &self.object)
    }
}

/// Finds this provider's node groups, and the other MachineDeployments and MachinePools in the files.
pub fn find<'a>(inventory: &'a Inventory, facts: &FactFlags) -> Result<Vec<Side<'a>>, live::Error> {
    let groups = node_group::find(inventory)?.into_iter();
    let mut sides = groups.map(|group| Side::of_group(group, inventory, facts)).collect::<Result<Vec<_>, _>>()?;
    sides.retain(|side| side.config.as_ref().is_none_or(|config| !config.group.is_spare() || config.fails_to_apply()));
    let found: HashSet<*const Object> = sides.iter().map(|side| Rc::as_ptr(&side.object)).collect();
    let kinds = [NodeGroupKind::MachineDeployment.name(), NodeGroupKind::MachinePool.name()];
    for object in &inventory.from_files {
        if kinds.contains(&object.kind()) && object.group() == CORE_GROUP && !found.contains(&Rc::as_ptr(object)) {
            sides.push(Side::of_owner(object.clone(), inventory));
        }
    }
    Ok(sides)
}

pub type Pair<'a> = (Option<Side<'a>>, Option<Side<'a>>);

/// Names repeat in a tree with a folder for each cluster, so a group is known by its place too.
pub fn pair_trees<'a>(before: Vec<Side<'a>>, after: Vec<Side<'a>>) -> Vec<Pair<'a>> {
    let configs = |sides: &[Side]| -> HashSet<_> { sides.iter().filter_map(Side::config_place).collect() };
    let (configs_before, configs_after) = (configs(&before), configs(&after));
    // A config that only gains or loses its owner is no node group that comes or goes.
    let stays = |side: &Side, others: &HashSet<_>| {
        side.config.as_ref().is_some_and(|config| config.group.owner.is_none())
            && side.config_place().is_some_and(|place| others.contains(&place))
    };
    let mut by_title: BTreeMap<String, [Vec<Side>; 2]> = BTreeMap::new();
    for (index, sides) in [before, after].into_iter().enumerate() {
        for side in sides {
            by_title.entry(side.title.clone()).or_default()[index].push(side);
        }
    }
    let mut pairs = Vec::new();
    for [mut before, mut after] in by_title.into_values() {
        let is_unique = before.len() <= 1 && after.len() <= 1;
        let file = |side: &Side| side.object.relative_path().to_owned();
        let folder = |side: &Side| {
            Path::new(&file(side)).parent().map(|folder| folder.display().to_string()).unwrap_or_default()
        };
        // What is left has moved: it is the only one of its name, or its manifests are the same.
        let content = |side: &Side| match (is_unique, &side.config) {
            (true, _) => String::new(),
            (false, config) => format!(
                "{} {:?}",
                side.object.document.value,
                config.as_ref().map(|config| config.group.source.document.value.to_string())
            ),
        };
        for key in [&file as &dyn Fn(&Side) -> String, &folder, &content] {
            pair_by(key, &mut before, &mut after, &mut pairs);
        }
        pairs.extend(after.into_iter().filter(|side| !stays(side, &configs_before)).map(|side| (None, Some(side))));
        pairs.extend(before.into_iter().filter(|side| !stays(side, &configs_after)).map(|side| (Some(side), None)));
    }
    pairs
}

/// Moves the sides that have equal keys into `pairs`, in the order of the files.
fn pair_by<'a>(
    key: &dyn Fn(&Side) -> String,
    before: &mut Vec<Side<'a>>,
    after: &mut Vec<Side<'a>>,
    pairs: &mut Vec<Pair<'a>>,
) {
    let mut waiting: BTreeMap<String, VecDeque<Side>> = BTreeMap::new();
    for side in before.drain(..) {
        waiting.entry(key(&side)).or_default().push_back(side);
    }
    for side in std::mem::take(after) {
        match waiting.get_mut(&key(&side)).and_then(VecDeque::pop_front) {
            Some(earlier) => pairs.push((Some(earlier), Some(side))),
            None => after.push(side),
        }
    }
    before.extend(waiting.into_values().flatten());
}

/// An apply removes no object, but a Cluster's topology can lose a group.
pub fn pair_with_cluster<'a>(
    cluster: &'a Inventory,
    mut after: Vec<Side<'a>>,
    facts: &FactFlags,
) -> Result<Vec<Pair<'a>>, live::Error> {
    let stored = |object: &Object| cluster.get(object.group(), object.kind(), object.name(), object);
    let mut topologies: BTreeMap<String, Side> = BTreeMap::new();
    let mut clusters = HashMap::new();
    let of_sides = after.iter().filter_map(|side| side.topology()?.cluster.as_ref());
    let in_files = after.first().into_iter().flat_map(|side| &side.inventory.from_files);
    for object in of_sides.chain(in_files.filter(|object| object.kind() == "Cluster" && object.group() == CORE_GROUP)) {
        clusters.insert(object.id(), object);
    }
    for object in clusters.into_values() {
        let Some(live) = stored(object)? else { continue };
        for group in topology::groups_of(&live, cluster)? {
            let side = Side::of_group(group.into(), cluster, facts)?;
            topologies.insert(side.title.clone(), side);
        }
    }
    after.sort_by(|one, other| one.title.cmp(&other.title));
    let mut pairs = Vec::new();
    for side in after {
        let earlier = match side.topology() {
            Some(topology) if topology.cluster.is_some() => topologies.remove(&side.title),
            // A class that no Cluster uses has no nodes.
            Some(_) => continue,
            None => stored(&side.object)?.map(|live| counterpart(live, cluster, facts)).transpose()?,
        };
        pairs.push((earlier, Some(side)));
    }
    pairs.extend(topologies.into_values().map(|side| (Some(side), None)));
    Ok(pairs)
}

fn counterpart<'a>(live: Rc<Object>, cluster: &'a Inventory, facts: &FactFlags) -> Result<Side<'a>, live::Error> {
    let group = match (Owner::of(&live), node_group::api_group_of(&live)) {
        (Some(owner), _) => owner.into_node_group(cluster)?,
        (None, Some(api_group)) => Some(NodeGroup { source: live.clone(), api_group, owner: None, topology: None }),
        (None, None) => None,
    };
    match group {
        Some(group) => Side::of_group(group, cluster, facts),
        None => Ok(Side::of_owner(live, cluster)),
    }
}
