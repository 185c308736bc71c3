//! The facts about a node group's cluster, from the objects that are at hand and from flags.

use std::rc::Rc;

use nodeadm_api::aws_names;
use nodeadm_api::spec::{ClusterOverrides, Spec};
use nodeadm_api::stored::{SALT, SERVICE_RANGE, VALUE, cluster_secret_name};
use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane, INFRASTRUCTURE_GROUP, NodeGroupKind};
use nodeadm_node::PayloadStore;
use nodeadm_node::facts::{self, ClusterFacts, NodeGroupFacts, Sources, kubeconfig};

use crate::flags::FactFlags;
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::live;
use crate::node_group::{NodeGroup, Owner};

pub struct Surroundings<'a> {
    group: &'a NodeGroup,
    inventory: &'a Inventory,
    cluster: Cluster,
    pub control_plane: Option<ControlPlane>,
    pub infrastructure: Option<Rc<Object>>,
}

impl<'a> Surroundings<'a> {
    pub fn find(group: &'a NodeGroup, inventory: &'a Inventory) -> Result<Surroundings<'a>, live::Error> {
        let (near, owner) = (group.home(), group.owner.as_ref().map(Owner::view));
        let label = near.text("/metadata/labels/cluster.x-k8s.io~1cluster-name");
        let name = owner.map_or(label, |owner| owner.cluster_name());
        let mut cluster: Cluster = match &group.topology {
            Some(topology) => Cluster::clone(&topology.cluster_view),
            None => inventory
                .get_preferring_live(CORE_GROUP, "Cluster", name, near)?
                .map(|object| object.view())
                .unwrap_or_default(),
        };
        (cluster.metadata.name, cluster.metadata.namespace) = (name.to_owned(), near.namespace.clone());
        let control_plane = inventory.get_preferring_live(
            CONTROL_PLANE_GROUP,
            ControlPlane::KIND,
            cluster.managed_control_plane().unwrap_or_default(),
            near,
        )?;
        let infrastructure = match owner
            .map(|owner| &owner.machine().infrastructure_ref)
            .filter(|reference| reference.kind.starts_with("AWS"))
        {
            Some(_) if group.topology.is_some() => {
                group.topology.as_ref().and_then(|topology| topology.infrastructure.clone())
            }
            Some(reference) => inventory.get(INFRASTRUCTURE_GROUP, &reference.kind, &reference.name, near)?,
            None => None,
        };
        Ok(Surroundings {
            group,
            inventory,
            cluster,
            control_plane: control_plane
                .map(|object| object.view())
                .or_else(|| group.topology.as_ref()?.control_plane.as_deref().cloned()),
            infrastructure,
        })
    }

    fn secret_value(&self, name: &str, key: &str) -> Result<Option<String>, live::Error> {
        if self.cluster.metadata.name.is_empty() {
            return Ok(None);
        }
        let secret = self.inventory.get("", "Secret", name, self.group.home())?;
        Ok(secret.and_then(|secret| String::from_utf8(secret.data(key)??).ok()))
    }

    pub fn facts(&self, spec: &Spec, flags: &FactFlags) -> Result<ClusterFacts, live::Error> {
        let given = |own: &String, flag: &Option<String>| {
            Some(own.clone()).filter(|own| !own.is_empty() && !has_variable(own)).or(flag.clone()).unwrap_or_default()
        };
        let certificate = flags
            .certificate_authority
            .as_ref()
            .map(|given| std::fs::read_to_string(given).unwrap_or_else(|_| given.clone()));
        let overrides = ClusterOverrides {
            name: given(&spec.cluster.name, &flags.cluster_name),
            api_server_endpoint: given(&spec.cluster.api_server_endpoint, &flags.api_server_endpoint),
            certificate_authority: given(&spec.cluster.certificate_authority, &certificate),
            cidr: given(&spec.cluster.cidr, &flags.service_cidr),
            ..Default::default()
        };
        let access = self
            .secret_value(&self.cluster.kubeconfig_secret(), VALUE)?
            .and_then(|text| kubeconfig::current_context(text.as_bytes()).ok());
        let asked = self.secret_value(&cluster_secret_name(&self.cluster.metadata.name), SERVICE_RANGE)?;
        let sources = Sources {
            cluster: &self.cluster,
            control_plane: self.control_plane.as_ref(),
            certificate_authority: access
                .as_ref()
                .map(|access| access.cluster.certificate_authority_data.as_str())
                .ok_or(""),
            asked_service_range: asked.as_deref(),
        };
        let known = facts::known(&overrides, sources);
        Ok(ClusterFacts { region: flags.region.clone().unwrap_or(known.region.clone()), ..known })
    }

    pub fn node_group(&self, spec: &Spec, flags: &FactFlags, placeholders: &mut Vec<String>) -> NodeGroupFacts {
        let mut facts = match &self.group.owner {
            Some(owner) => NodeGroupFacts::of(owner.view(), &self.cluster),
            None => NodeGroupFacts::new(NodeGroupKind::MachineDeployment, "", &self.cluster, &Default::default()),
        };
        if let Some(topology) = &self.group.topology {
            facts.name = topology.real_name.clone().unwrap_or_default();
        }
        facts.kubernetes_version = flags.kubernetes_version.clone().unwrap_or(facts.kubernetes_version);
        let is_used = spec.files.iter().any(|file| file.template);
        for fact in [&mut facts.name, &mut facts.cluster_name, &mut facts.kubernetes_version] {
            if is_used && fact.is_empty() {
                placeholders.push("the node group's names or version".to_owned());
                *fact = "PLACEHOLDER".to_owned();
            }
        }
        facts
    }

    pub(crate) fn payload_store(
        &self,
        spec: &Spec,
        flags: &FactFlags,
        placeholders: &mut Vec<String>,
    ) -> Result<PayloadStore, live::Error> {
        let cluster = &self.cluster.metadata;
        let salt = if spec.is_fetched() {
            self.secret_value(&cluster_secret_name(&cluster.name), SALT)?
        } else {
            Some(String::new())
        };
        if salt.is_none() {
            placeholders.push("the cluster's salt".to_owned());
        }
        let name = if cluster.name.is_empty() { "PLACEHOLDER" } else { &cluster.name };
        let folder = aws_names::folder(&flags.secrets_manager_prefix, &cluster.namespace, name);
        Ok(PayloadStore::new(folder, salt.as_deref().unwrap_or("PLACEHOLDER"), self.group.api_group))
    }
}
