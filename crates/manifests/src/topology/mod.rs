//! Works out what Cluster API makes of a Cluster's topology and its ClusterClass.

mod builtins;
mod class;
mod expand;
mod field;
mod generate;
mod kind_change;
mod live_state;
mod other_providers;
mod patches;
mod template;
mod variable_schema;
mod variables;

use std::collections::HashSet;
use std::rc::Rc;

use nodeadm_api::views::{CORE_GROUP, Cluster, ControlPlane};
use nodeadm_checks::{Finding, rules};
use nodeadm_node::{FieldPath, Segment};
use serde_json::json;

pub(crate) use class::matches_name;
pub use expand::groups_of;
pub use kind_change::{KindChange, bootstrap_kind_changes};
pub use live_state::{failure, is_owned, was_applied};
pub use template::PARSER_JOB;
pub use variable_schema::fill_defaults;

use crate::inventory::{Inventory, Object};
use crate::live;
use crate::owner::Owner;
use field::Field;
pub use field::Located;
use patches::{Origins, Source};
use variables::Variables;

const CLASS_KIND: &str = "ClusterClass";
const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const DEFER_UPGRADE: &str = "topology.cluster.x-k8s.io/defer-upgrade";
const HOLD_UPGRADES: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";

/// One node group of a topology, with the objects that Cluster API would generate for it.
pub struct Group {
    /// The NodeadmConfig or NodeadmConfigTemplate.
    pub source: Rc<Object>,
    pub api_group: nodeadm_api::Group,
    pub owner: Option<Owner>,
    pub topology: Topology,
}

/// How a node group comes from a ClusterClass.
#[derive(Default)]
pub struct Topology {
    /// `None` for a class that is checked alone.
    pub cluster: Option<Rc<Object>>,
    /// Whether Clusters use the ClusterClass, but none uses this class of workers. Such a group is checked, and has no nodes.
    pub is_spare: bool,
    /// The patched machine template, or the pool object that is made from its template.
    pub infrastructure: Option<Rc<Object>>,
    /// The real MachineDeployment or MachinePool, when there is a cluster.
    pub live_owner: Option<Rc<Object>>,
    /// The reasons why the generated objects may differ from what Cluster API makes.
    pub unknown: Vec<String>,
    /// The class and its two templates as they are written, where they are at hand.
    pub class: Option<Rc<Object>>,
    pub template: Option<Rc<Object>>,
    pub infrastructure_template: Option<Rc<Object>>,
    /// The name that Cluster API has given the group, or will.
    pub(crate) real_name: Option<String>,
    /// The live Cluster if there is one, or else the Cluster in the files.
    pub(crate) cluster_view: Rc<Cluster>,
    /// The control plane that its patched template describes, if all its patches could be evaluated.
    pub control_plane: Option<Rc<ControlPlane>>,
    /// Whether the bootstrap template was found, and all its patches were evaluated.
    pub is_spec_known: bool,
    /// The findings about variables and patches, with a warning for each reason in `unknown`.
    pub findings: Vec<Located>,
    origins: Origins,
    infrastructure_origins: Origins,
    /// Where the Cluster holds this group's overrides.
    overrides: Option<FieldPath>,
}

impl Topology {
    /// Whether Cluster API would refuse the Cluster or its class, or fail on a patch.
    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(|located| located.finding.is_error())
    }

    /// The objects that the group is made from.
    pub fn inputs(&self) -> impl Iterator<Item = &Rc<Object>> {
        [&self.cluster, &self.class, &self.template, &self.infrastructure_template].into_iter().flatten()
    }

    /// Doubts an error in a field that may be changed by a patch which cannot be evaluated.
    pub(crate) fn doubt_if_patched(&self, finding: &mut Finding, is_template: bool) {
        let path = if is_template { finding.path.clone() } else { in_template(&finding.path) };
        if finding.is_error() && self.origins.is_doubtful(&path) {
            finding.doubt("unless a patch changes it");
        }
    }

    /// Whether a patch that cannot be evaluated may change this field of the infrastructure template.
    pub(crate) fn may_patch_infrastructure(&self, field: &FieldPath) -> bool {
        self.infrastructure_origins.is_doubtful(&in_template(field))
    }

    /// Moves a finding, whose path starts at the config's spec, to the variable, patch or template that it comes from.
    pub(crate) fn locate(&self, finding: &Finding) -> Option<Located> {
        let (template, origins, field) = match infrastructure_field(finding) {
            Some(field) => (&self.infrastructure_template, &self.infrastructure_origins, field),
            None => (&self.template, &self.origins, finding.path.clone()),
        };
        let (class, template) = (self.class.as_ref()?, template.as_ref()?);
        let (object, path) = match origins.of(in_template(&field)) {
            Source::Template(path) => {
                return Some(Located { object: template.clone(), finding: Finding { path, ..finding.clone() } });
            }
            Source::Literal(path) | Source::Computed(path) => (class.clone(), path),
            Source::Variable(path) => {
                let origin = self.variables(class).origin(&path.0)?;
                (origin.object.clone(), origin.path)
            }
        };
        let problem = format!("as the template's {field}, {}", finding.problem);
        Some(Located { object, finding: Finding { path, problem, ..finding.clone() } })
    }

    fn variables<'a>(&'a self, class: &'a Rc<Object>) -> Variables<'a> {
        let mut variables = Variables::defaults(class);
        if let (Some(cluster), Some(overrides)) = (&self.cluster, &self.overrides) {
            let spec = Field::spec(cluster);
            variables.set(&spec.get("topology.variables"), &mut Vec::new());
            variables.set(&overrides.0.iter().fold(spec, |field, segment| field.step(segment)), &mut Vec::new());
        }
        variables
    }
}

/// For a finding about the infrastructure template, the field in it.
fn infrastructure_field(finding: &Finding) -> Option<FieldPath> {
    let fields = [
        (&rules::AMI_LOOKUP, "ami.eksLookupType"),
        (&rules::AMI_ID, "ami.id"),
        (&rules::AMI_TYPE, "amiType"),
        (&rules::CAPA_SECRETS_MANAGER, "cloudInit.insecureSkipSecretsManager"),
        (&rules::INSTANCE_PROFILE, "iamInstanceProfile"),
    ];
    fields.into_iter().find(|(rule, _)| *rule == finding.rule).map(|(_, field)| FieldPath::of(field))
}

fn in_template(path: &FieldPath) -> FieldPath {
    FieldPath([&["template", "spec"].map(|key| Segment::Key(key.to_owned())), &path.0[..]].concat())
}

/// The groups of the Clusters in the files and of the live ones that the files reach, and one for each class of
/// workers whose template none of them uses.
pub fn find(inventory: &Inventory) -> Result<Vec<Group>, live::Error> {
    let in_files = |kind| inventory.from_files.iter().filter(move |object| is_core(object, kind));
    let mut groups = Vec::new();
    for cluster in in_files("Cluster").cloned().chain(live_state::other_clusters(inventory)?) {
        groups.extend(groups_of(&cluster, inventory)?);
    }
    let inputs = groups.iter().flat_map(|group| [&group.topology.class, &group.topology.template]);
    let used: HashSet<*const Object> = inputs.flatten().map(Rc::as_ptr).collect();
    let is_used = |object: &Rc<Object>| used.contains(&Rc::as_ptr(object));
    for class in in_files(CLASS_KIND) {
        for mut group in expand::class_alone(class, inventory)? {
            group.topology.is_spare = is_used(class);
            if !group.topology.is_spare || group.topology.template.as_ref().is_some_and(|template| !is_used(template)) {
                groups.push(group);
            }
        }
    }
    Ok(groups)
}

fn is_core(object: &Object, kind: &str) -> bool {
    object.kind() == kind && object.group() == CORE_GROUP
}

/// The namespace and name of a Cluster's class.
fn class_of(cluster: &Object) -> (&str, &str) {
    let first = |pointers: [&str; 2]| pointers.into_iter().map(|at| cluster.text(at)).find(|text| !text.is_empty());
    let namespace = first(["/spec/topology/classRef/namespace", "/spec/topology/classNamespace"]);
    let name = first(["/spec/topology/classRef/name", "/spec/topology/class"]);
    (namespace.unwrap_or(&cluster.namespace), name.unwrap_or_default())
}

/// Finds an object by group, kind, namespace and name. The namespace need not be that of `near`.
fn lookup(inventory: &Inventory, id: [&str; 4], near: &Object) -> Result<Option<Rc<Object>>, live::Error> {
    let [group, kind, namespace, name] = id;
    if kind.is_empty() {
        return Ok(None);
    }
    if namespace == near.namespace {
        return inventory.get(group, kind, name, near);
    }
    let stand_in =
        json!({"apiVersion": near.text("/apiVersion"), "kind": near.kind(), "metadata": {"name": near.name()}});
    inventory.get(group, kind, name, &near.beside(stand_in, namespace))
}
