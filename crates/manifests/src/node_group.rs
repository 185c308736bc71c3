//! Pairs each config and template with what makes nodes from it.

use std::collections::HashSet;
use std::rc::Rc;

use nodeadm_api::views::{CORE_GROUP, NodeGroupKind};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use nodeadm_checks::Finding;
use nodeadm_node::FieldPath;

use crate::diagnostic::Diagnostic;
use crate::inventory::{Inventory, Object};
use crate::live;
pub use crate::owner::Owner;
use crate::schema;
use crate::topology::{self, Located, Topology};

pub struct NodeGroup {
    /// The NodeadmConfig or NodeadmConfigTemplate.
    pub source: Rc<Object>,
    pub api_group: Group,
    /// `None` if nothing at hand refers to it.
    pub owner: Option<Owner>,
    /// Set if it comes from a ClusterClass. `source` and `owner` are then generated.
    pub topology: Option<Topology>,
}

impl From<topology::Group> for NodeGroup {
    fn from(topology::Group { source, api_group, owner, topology }: topology::Group) -> NodeGroup {
        NodeGroup { source, api_group, owner, topology: Some(topology) }
    }
}

impl Owner {
    /// Pairs it with its config or template. `None` if that is another provider's, or cannot be found.
    pub fn into_node_group(self, inventory: &Inventory) -> Result<Option<NodeGroup>, live::Error> {
        let Some((api_group, name)) = self.view().source() else { return Ok(None) };
        let kind = &self.view().machine().bootstrap.config_ref.kind;
        let source = inventory.get(api_group.name(), kind, name, &self.object)?;
        Ok(source.map(|source| NodeGroup { source, api_group, owner: Some(self), topology: None }))
    }
}

impl NodeGroup {
    pub fn is_template(&self) -> bool {
        self.source.kind() == TEMPLATE_KIND
    }

    /// See [`Topology::is_spare`].
    pub fn is_spare(&self) -> bool {
        self.topology.as_ref().is_some_and(|topology| topology.is_spare)
    }

    /// The object beside which its cluster's other objects are looked for. A template may serve several clusters.
    pub fn home(&self) -> &Object {
        let owner = self.owner.as_ref().map(|owner| &owner.object);
        owner.filter(|owner| owner.source.is_some()).unwrap_or(&self.source)
    }

    /// Such as `MachineDeployment default/workers`.
    pub fn title(&self) -> String {
        let object = self.owner.as_ref().map_or(&self.source, |owner| &owner.object);
        format!("{} {}/{}", object.kind(), object.namespace, object.name())
    }

    /// The config or template as it is written, and not a generated copy.
    pub fn written(&self) -> Option<&Rc<Object>> {
        self.topology.as_ref().map_or(Some(&self.source), |topology| topology.template.as_ref())
    }

    /// Every finding, each at the place that must be edited.
    pub fn diagnostics(&self, findings: &[Finding]) -> Vec<Diagnostic> {
        let Some(topology) = &self.topology else {
            let found = findings.iter().map(|finding| Diagnostic::of(finding, &self.source));
            return found.chain(Diagnostic::repeated_keys(&self.source)).collect();
        };
        let depth = if self.is_template() { 2 } else { 0 };
        let in_spec = findings.iter().filter_map(|finding| {
            let path = FieldPath(finding.path.0.iter().skip(depth).cloned().collect());
            topology.locate(&Finding { path, ..finding.clone() })
        });
        // The API server judges the template before any patch does.
        let in_template = topology.template.iter().flat_map(|template| {
            let found = schema::read_spec(template, self.api_group).2.into_iter();
            found.map(|finding| Located { object: template.clone(), finding })
        });
        let all = topology.findings.iter().cloned().chain(in_template).chain(in_spec);
        let repeated = topology.inputs().flat_map(|object| Diagnostic::repeated_keys(object));
        let placed = all.map(|Located { object, mut finding }| {
            // A class serves many groups, and may be wrong for only some.
            if finding.is_error() && topology.cluster.as_ref().is_some_and(|cluster| !Rc::ptr_eq(cluster, &object)) {
                finding.fix += &format!(" (found in {})", self.title());
            }
            Diagnostic::of(&finding, &object)
        });
        placed.chain(repeated).collect()
    }
}

pub fn api_group_of(object: &Object) -> Option<Group> {
    Group::from_name(object.group()).filter(|_| [CONFIG_KIND, TEMPLATE_KIND].contains(&object.kind()))
}

/// Finds the node groups in the files. With a cluster, it adds the live groups that are in the files' namespaces, or
/// that use a class in the files.
pub fn find(inventory: &Inventory) -> Result<Vec<NodeGroup>, live::Error> {
    let mut candidates = inventory.from_files.clone();
    let namespaces: std::collections::BTreeSet<&String> =
        inventory.from_files.iter().map(|object| &object.namespace).collect();
    for namespace in namespaces {
        for kind in NodeGroupKind::ALL {
            let live = inventory.live(CORE_GROUP, kind.name(), namespace, "")?.into_iter();
            candidates.extend(live.filter(|object| !inventory.is_in_files(object) && !topology::is_owned(object)));
        }
    }
    let mut groups = Vec::new();
    for owner in candidates.iter().filter_map(Owner::of) {
        // A MachineDeployment stands for its Machines.
        let (kind, _) = owner.view().node_group();
        if owner.object.source.is_some() || owner.object.kind() == kind.name() {
            groups.extend(owner.into_node_group(inventory)?);
        }
    }
    groups.extend(topology::find(inventory)?.into_iter().map(NodeGroup::from));
    let used: HashSet<*const Object> = groups.iter().filter_map(NodeGroup::written).map(Rc::as_ptr).collect();
    let unused = inventory.from_files.iter().filter(|object| !used.contains(&Rc::as_ptr(object)));
    groups.extend(unused.filter_map(|source| {
        Some(NodeGroup { api_group: api_group_of(source)?, source: source.clone(), owner: None, topology: None })
    }));
    Ok(groups)
}
