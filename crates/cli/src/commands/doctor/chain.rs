//! Walks from the cluster to the Node. It stops where a broken link leaves nothing further to look at.

use std::rc::Rc;

use nodeadm_api::status::{ConfigStatus, MIRRORED, MirrorState, READY, TemplateStatus, UP_TO_DATE};
use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane, INFRASTRUCTURE_GROUP};
use nodeadm_api::{TEMPLATE_KIND, keys};
use nodeadm_userdata::checks;
use nodeadm_userdata::stored::{VALUE, payload_ledgers};

use super::instance::{self, Instance};
use super::target::Patient;
use super::{Link, console, ec2};
use crate::inventory::{Inventory, Object};
use crate::node_group::{NodeGroup, Owner};

const CHECK_CONTROLLER: &str = "see that nodeadm-controller is running, and serves this namespace and API group";

pub fn walk(patient: &Patient, inventory: &Inventory, asks_aws: bool, log: Option<&str>) -> Result<Vec<Link>, String> {
    let mut walk = Walk { patient, inventory, links: Vec::new(), log: log.map(str::to_owned) };
    walk.all(asks_aws)?;
    // Before the Node, since the log says why there is none.
    let place = walk.links.iter().position(|link| link.name == "node").unwrap_or(walk.links.len());
    walk.links.splice(place..place, walk.log.iter().flat_map(|log| console::explain(log)));
    Ok(walk.links)
}

struct Walk<'a> {
    patient: &'a Patient,
    inventory: &'a Inventory,
    links: Vec<Link>,
    log: Option<String>,
}

impl Walk<'_> {
    fn get(&self, group: &str, kind: &str, name: &str) -> Result<Option<Rc<Object>>, String> {
        self.inventory.get(group, kind, name, &self.patient.object)
    }

    fn stop<T>(&mut self, link: Link) -> Result<Option<T>, String> {
        self.links.push(link);
        Ok(None)
    }

    fn all(&mut self, asks_aws: bool) -> Result<Option<()>, String> {
        let owner = Owner::of(&self.patient.object).ok_or("this is not a node group")?;
        let machine = owner.machine.clone();
        let Some((cluster, region)) = self.cluster(&machine.cluster_name)? else { return Ok(None) };
        let (reference, deployment) = (&machine.bootstrap.config_ref, owner.name.clone());
        let Some(group) = owner.into_node_group(self.inventory)? else {
            let said = format!("{} {} does not exist, or is not this provider's", reference.kind, reference.name);
            return self.stop(Link::broken("config", said, "correct bootstrap.configRef"));
        };
        if group.is_template() {
            return self.template(&group.source, &deployment);
        }
        let Some(userdata) = self.config(&group, &machine.bootstrap.data_secret_name, &deployment)? else {
            return Ok(None);
        };

        let infrastructure =
            self.get(INFRASTRUCTURE_GROUP, &machine.infrastructure_ref.kind, &machine.infrastructure_ref.name)?;
        let findings = infrastructure
            .iter()
            .flat_map(|object| checks::infrastructure(object.kind(), &object.view(), &Default::default()));
        self.links.extend(findings.map(|finding| Link::broken("instance", finding.problem, finding.fix)));
        let Some(id) = &self.patient.instance_id else {
            let fix = format!(
                "read the conditions and events of {} {}, and CAPA's log",
                machine.infrastructure_ref.kind, machine.infrastructure_ref.name
            );
            return self.stop(Link::broken(
                "instance",
                format!(
                    "none has been launched{}",
                    infrastructure.map(|object| complaints(&object)).unwrap_or_default()
                ),
                fix,
            ));
        };
        let mut instance = Instance::from_capa(id, infrastructure.as_deref());
        if asks_aws {
            let ec2 = ec2::Ec2 { region: &region, instance_id: id };
            let Some(described) = ec2.describe()? else {
                return self.stop(Link::broken(
                    "instance",
                    format!("EC2 has no {id} in {region}"),
                    "delete the Machine, or check which account your AWS CLI uses",
                ));
            };
            instance = Instance::from_ec2(id, &described);
            self.links.push(instance::compare_userdata(ec2.userdata()?.as_deref(), &userdata));
            self.log = self.log.take().or_else(|| ec2.console_log());
        }
        self.links.push(instance.link());
        let kubeconfig = self.get("", "Secret", &cluster.kubeconfig_secret())?.and_then(|secret| secret.data(VALUE)?);
        self.links.extend(instance.node_links(kubeconfig.as_deref(), self.patient.object.text("/status/nodeRef/name")));
        Ok(Some(()))
    }

    fn cluster(&mut self, name: &str) -> Result<Option<(Cluster, String)>, String> {
        let Some(cluster) = self.get(CORE_GROUP, "Cluster", name)?.map(|object| object.view::<Cluster>()) else {
            return self.stop(Link::broken(
                "cluster",
                format!("Cluster {name} does not exist"),
                "create it, or correct spec.clusterName",
            ));
        };
        let control_plane =
            self.get(CONTROL_PLANE_GROUP, ControlPlane::KIND, cluster.managed_control_plane().unwrap_or_default())?;
        let view: Option<ControlPlane> = control_plane.as_ref().map(|object| object.view());
        self.links.push(if cluster.is_paused() {
            Link::broken(
                "cluster",
                format!("Cluster {name} is paused"),
                "set its spec.paused to false, and remove any paused annotation",
            )
        } else if cluster.managed_control_plane().is_some() && !view.as_ref().is_some_and(ControlPlane::is_initialized)
        {
            let said = format!(
                "the control plane of Cluster {name} is not up{}",
                control_plane.map(|object| complaints(&object)).unwrap_or_default()
            );
            Link::broken("cluster", said, "wait for it, or read the AWSManagedControlPlane's conditions")
        } else {
            Link::sound("cluster", format!("Cluster {name}"))
        });
        Ok(Some((cluster, view.map(|view| view.spec.region).unwrap_or_default())))
    }

    /// For a MachineDeployment that has no Machine.
    fn template(&mut self, template: &Object, deployment: &str) -> Result<Option<()>, String> {
        let status: TemplateStatus = template.status();
        self.links.push(match status.node_groups.iter().find(|group| group.name == deployment) {
            None => Link::broken("config", "the template has no status for this MachineDeployment", CHECK_CONTROLLER),
            Some(group) if !group.valid => Link::broken("config", &group.message, "mend the template as that says"),
            Some(_) => Link::sound("config", format!("{TEMPLATE_KIND} {}", template.name())),
        });
        self.stop(Link::note("instance", "the MachineDeployment has no Machine; read its replicas and conditions"))
    }

    /// Returns the published userdata.
    fn config(&mut self, group: &NodeGroup, told: &str, deployment: &str) -> Result<Option<Vec<u8>>, String> {
        let (config, status) = (&group.source, group.source.status::<ConfigStatus>());
        match status.condition(READY) {
            None if config.metadata().is_hands_off() => {
                return self.stop(Link::broken("config", "it is paused", "remove its paused annotation"));
            }
            None => {
                return self.stop(Link::broken(
                    "config",
                    format!("NodeadmConfig {} has no status", config.name()),
                    CHECK_CONTROLLER,
                ));
            }
            Some(ready) if !ready.is_true() => {
                let name = if ready.reason == "PayloadNotStored" { "payload" } else { "config" };
                return self.stop(Link::broken(
                    name,
                    format!("{}: {}", ready.reason, ready.message),
                    "do as that message says",
                ));
            }
            Some(_) => self.links.push(Link::sound("config", format!("NodeadmConfig {}", config.name()))),
        }
        let behind =
            status.condition(UP_TO_DATE).filter(|condition| !condition.is_true()).map(|condition| &condition.message);
        self.links.extend(behind.into_iter().chain(&status.warnings).map(|said| Link::note("config", said)));

        let name = &status.data_secret_name;
        let secret = self.get("", "Secret", name)?;
        let Some((secret, userdata)) = secret.and_then(|secret| Some((secret.metadata(), secret.data(VALUE)??))) else {
            return self.stop(Link::broken(
                "secret",
                format!("Secret {name} is missing or empty"),
                format!("delete it if it is there, and {CHECK_CONTROLLER}"),
            ));
        };
        self.links.push(if told == name {
            Link::sound("secret", format!("Secret {name}, {} bytes", userdata.len()))
        } else {
            let fix = "see that Cluster API's manager is running and may read this API group, and that bootstrap.dataSecretName is not set by hand";
            Link::broken("secret", format!("Secret {name} is ready, but bootstrap.dataSecretName is {told:?}"), fix)
        });
        if let Some(aws_name) = secret.annotations.get(keys::PAYLOAD_NAME) {
            let ledger = self
                .get("", "Secret", payload_ledgers(&secret).next().unwrap_or_default())?
                .map(|ledger| ledger.metadata().annotations);
            self.links.push(match ledger {
                Some(ledger) if !ledger.text(keys::AWS_SYNCED).is_empty() => Link::sound("payload", aws_name),
                _ => {
                    let error = ledger.as_ref().map_or("its ledger is gone", |ledger| ledger.text(keys::AWS_ERROR));
                    Link::broken(
                        "payload",
                        format!("{aws_name} may not be in AWS: {error}"),
                        "give the controller the policy from `kubectl nodeadm iam-policy controller`",
                    )
                }
            });
        } else {
            let mirror = self.mirror(group, &status, deployment)?;
            self.links.extend(mirror);
        }
        Ok(Some(userdata))
    }

    /// No node reads a mirror, so a failing one is only a note.
    fn mirror(&self, group: &NodeGroup, status: &ConfigStatus, deployment: &str) -> Result<Option<Link>, String> {
        let link = |is_synced: bool, name: &str, message: &str| {
            if is_synced { Link::sound("mirror", name) } else { Link::note("mirror", format!("{name}: {message}")) }
        };
        if let Some(mirrored) = status.condition(MIRRORED) {
            return Ok(Some(link(mirrored.is_true(), &status.secrets_manager_name, &mirrored.message)));
        }
        let template = self.get(
            group.api_group.name(),
            TEMPLATE_KIND,
            group.source.metadata().annotations.text(keys::CLONED_FROM_NAME),
        )?;
        let groups = template.map(|template| template.status::<TemplateStatus>().node_groups).unwrap_or_default();
        let mirror = groups.into_iter().find(|group| group.name == deployment).and_then(|group| group.mirror);
        Ok(mirror.map(|mirror| link(mirror.state == MirrorState::Synced, &mirror.name, &mirror.message)))
    }
}

/// The messages of an object's false conditions, each on a line.
fn complaints(object: &Object) -> String {
    let conditions = object.document.value["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .filter(|condition| condition["status"] == "False")
        .filter_map(|condition| condition["message"].as_str())
        .map(|message| format!("\n{message}"))
        .collect()
}
