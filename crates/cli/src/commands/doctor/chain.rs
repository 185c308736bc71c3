//! Walks from the cluster to the Node. It stops where a broken link leaves nothing further to look at.

use std::rc::Rc;

use nodeadm_api::conditions::{ConditionType, Reason};
use nodeadm_api::status::{ConfigStatus, MirrorState, TemplateStatus};
use nodeadm_api::stored::{VALUE, is_synced, payload_ledgers};
use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane, INFRASTRUCTURE_GROUP};
use nodeadm_api::{TEMPLATE_KIND, keys};
use nodeadm_checks::rules;

use super::instance::{self, Instance};
use super::target::{Subject, instance_id};
use super::workload::Workload;
use super::{DoctorError, Link, Stage, console, ec2, topology};
use nodeadm_manifests::evaluate::evaluate;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::node_group::{NodeGroup, Owner};

const CHECK_CONTROLLER: &str = "see that nodeadm-controller is running, and serves this namespace and API group";

pub fn walk(
    subject: &Subject,
    inventory: &Inventory,
    workload: &Workload,
    asks_aws: bool,
    log: Option<&str>,
) -> Result<Vec<Link>, DoctorError> {
    let mut walk = Walk { subject, inventory, workload, links: Vec::new(), log: log.map(str::to_owned) };
    if !topology::is_generated(&subject.object) {
        walk.all(asks_aws)?;
    }
    topology::explain(&subject.object, inventory, &mut walk.links);
    // Before the Node, since the log says why there is none.
    let place = walk.links.iter().position(|link| link.stage == Stage::Node).unwrap_or(walk.links.len());
    walk.links
        .splice(place..place, walk.log.iter().flat_map(|log| console::explain(&nodeadm_lifecycle::console::read(log))));
    Ok(walk.links)
}

struct Walk<'a> {
    subject: &'a Subject,
    inventory: &'a Inventory,
    workload: &'a Workload,
    links: Vec<Link>,
    log: Option<String>,
}

impl Walk<'_> {
    fn get(&self, group: &str, kind: &str, name: &str) -> Result<Option<Rc<Object>>, DoctorError> {
        Ok(self.inventory.get(group, kind, name, &self.subject.object)?)
    }

    fn all(&mut self, asks_aws: bool) -> Result<(), DoctorError> {
        let owner = Owner::of(&self.subject.object).ok_or(DoctorError::NotNodeGroup)?;
        let machine = owner.view().machine().clone();
        let Some((cluster, region)) = self.cluster(owner.view().cluster_name())? else { return Ok(()) };
        let (reference, deployment) = (&machine.bootstrap.config_ref, owner.view().node_group().1.to_owned());
        let Some(group) = owner.into_node_group(self.inventory)? else {
            let message = if reference.name.is_empty() {
                "it refers to no config, and belongs to no MachinePool that exists".to_owned()
            } else {
                format!("{} {} does not exist, or is not this provider's", reference.kind, reference.name)
            };
            self.links.push(Link::broken(Stage::Config, message, "correct bootstrap.configRef"));
            return Ok(());
        };
        if group.is_template() {
            return self.template(&group.source, &deployment);
        }
        let Some(userdata) = self.config(&group, &machine.bootstrap.data_secret_name, &deployment)? else {
            return Ok(());
        };

        let infrastructure =
            self.get(INFRASTRUCTURE_GROUP, &machine.infrastructure_ref.kind, &machine.infrastructure_ref.name)?;
        let mut findings = evaluate(&group, self.inventory, &Default::default())?.findings;
        findings.retain(rules::stops_joining);
        let findings = findings.into_iter();
        self.links.extend(findings.map(|finding| Link::broken(Stage::Instance, finding.problem, finding.fix)));
        let aws_machine = self.aws_machine()?;
        // The Machine learns of its instance only once that is running.
        let pending = aws_machine.as_ref().and_then(|object| instance_id(object.text("/spec/instanceID")));
        let Some(id) = self.subject.instance_id.as_deref().or(pending) else {
            let fix = format!(
                "read the conditions and events of {} {}, and CAPA's log",
                machine.infrastructure_ref.kind, machine.infrastructure_ref.name
            );
            self.links.push(Link::broken(
                Stage::Instance,
                format!(
                    "none has been launched{}",
                    infrastructure.map(|object| failed_conditions(&object)).unwrap_or_default()
                ),
                fix,
            ));
            return Ok(());
        };
        let mut instance = Instance::from_capa(id, aws_machine.as_deref().or(infrastructure.as_deref()));
        if asks_aws {
            let ec2 = ec2::Ec2 { region: &region, instance_id: id };
            let Some(described) = ec2.describe()? else {
                self.links.push(Link::broken(
                    Stage::Instance,
                    format!("EC2 has no {id} in {region}"),
                    "delete the Machine, or check which account your AWS CLI uses",
                ));
                return Ok(());
            };
            instance = Instance::from_ec2(id, &described);
            self.links.push(instance::compare_userdata(ec2.userdata()?.as_deref(), &userdata));
            if self.log.is_none() {
                self.log = ec2.console_log();
            }
        }
        self.links.push(instance.link());
        let kubeconfig = self.get("", "Secret", &cluster.kubeconfig_secret())?.and_then(|secret| secret.data(VALUE)?);
        self.links.extend(instance.node_links(self.workload.nodes(kubeconfig.as_deref()), self.subject.node_ref()));
        Ok(())
    }

    fn aws_machine(&self) -> Result<Option<Rc<Object>>, DoctorError> {
        let Some(machine) = &self.subject.machine else { return Ok(None) };
        let [kind, name] = ["kind", "name"].map(|key| machine.text(&format!("/spec/infrastructureRef/{key}")));
        self.get(INFRASTRUCTURE_GROUP, kind, name)
    }

    fn cluster(&mut self, name: &str) -> Result<Option<(Cluster, String)>, DoctorError> {
        let Some(cluster) = self.get(CORE_GROUP, "Cluster", name)?.map(|object| object.view::<Cluster>()) else {
            self.links.push(Link::broken(
                Stage::Cluster,
                format!("Cluster {name} does not exist"),
                "create it, or correct spec.clusterName",
            ));
            return Ok(None);
        };
        let control_plane =
            self.get(CONTROL_PLANE_GROUP, ControlPlane::KIND, cluster.managed_control_plane().unwrap_or_default())?;
        let view: Option<ControlPlane> = control_plane.as_ref().map(|object| object.view());
        self.links.push(if cluster.is_paused() {
            Link::broken(
                Stage::Cluster,
                format!("Cluster {name} is paused"),
                "set its spec.paused to false, and remove any paused annotation",
            )
        } else if cluster.managed_control_plane().is_some() && !view.as_ref().is_some_and(ControlPlane::is_initialized)
        {
            let message = format!(
                "the control plane of Cluster {name} is not up{}",
                control_plane.map(|object| failed_conditions(&object)).unwrap_or_default()
            );
            Link::broken(Stage::Cluster, message, "wait for it, or read the AWSManagedControlPlane's conditions")
        } else {
            Link::ok(Stage::Cluster, format!("Cluster {name}"))
        });
        Ok(Some((cluster, view.map(|view| view.spec.region).unwrap_or_default())))
    }

    /// For a MachineDeployment that has no Machine.
    fn template(&mut self, template: &Object, deployment: &str) -> Result<(), DoctorError> {
        let status: TemplateStatus = template.status();
        self.links.push(match status.node_groups.iter().find(|group| group.name == deployment) {
            None => {
                Link::broken(Stage::Config, "the template has no status for this MachineDeployment", CHECK_CONTROLLER)
            }
            Some(group) if !group.valid => {
                Link::broken(Stage::Config, &group.message, "mend the template as that says")
            }
            Some(_) => Link::ok(Stage::Config, format!("{TEMPLATE_KIND} {}", template.name())),
        });
        self.links.push(Link::unknown(
            Stage::Instance,
            "the MachineDeployment has no Machine",
            "scale it up, or read its conditions if it should have a Machine",
        ));
        Ok(())
    }

    /// Returns the published userdata.
    fn config(
        &mut self,
        group: &NodeGroup,
        requested_secret: &str,
        deployment: &str,
    ) -> Result<Option<Vec<u8>>, DoctorError> {
        let (config, status) = (&group.source, group.source.status::<ConfigStatus>());
        match status.condition(ConditionType::Ready) {
            None if config.metadata().is_paused() => {
                self.links.push(Link::broken(Stage::Config, "it is paused", "remove its paused annotation"));
                return Ok(None);
            }
            None => {
                self.links.push(Link::broken(
                    Stage::Config,
                    format!("NodeadmConfig {} has no status", config.name()),
                    CHECK_CONTROLLER,
                ));
                return Ok(None);
            }
            Some(ready) if !ready.is_true() => {
                let reason = ready.reason.unwrap_or(Reason::Other);
                let (stage, fix) = advice_for(reason);
                self.links.push(Link::broken(stage, format!("{reason}: {}", ready.message), fix));
                return Ok(None);
            }
            Some(_) => self.links.push(Link::ok(Stage::Config, format!("NodeadmConfig {}", config.name()))),
        }
        let behind = status
            .condition(ConditionType::UpToDate)
            .filter(|condition| !condition.is_true())
            .map(|condition| &condition.message);
        self.links.extend(behind.into_iter().chain(&status.warnings).map(|message| Link::note(Stage::Config, message)));

        let name = &status.data_secret_name;
        let secret = self.get("", "Secret", name)?;
        let Some((secret, userdata)) = secret.and_then(|secret| Some((secret.metadata(), secret.data(VALUE)??))) else {
            self.links.push(Link::broken(
                Stage::Secret,
                format!("Secret {name} is missing or empty"),
                format!("delete it if it is there, and {CHECK_CONTROLLER}"),
            ));
            return Ok(None);
        };
        self.links.push(if requested_secret == name {
            Link::ok(Stage::Secret, format!("Secret {name}, {} bytes", userdata.len()))
        } else {
            let fix = "see that Cluster API's manager is running and may read this API group, and that bootstrap.dataSecretName is not set by hand";
            Link::broken(Stage::Secret, format!("Secret {name} is ready, but bootstrap.dataSecretName is {requested_secret:?}"), fix)
        });
        if let Some(aws_name) = secret.annotations.get(keys::PAYLOAD_NAME) {
            let ledger = self
                .get("", "Secret", payload_ledgers(&secret).next().unwrap_or_default())?
                .map(|ledger| ledger.metadata());
            self.links.push(match &ledger {
                Some(ledger) if is_synced(ledger) => Link::ok(Stage::Payload, aws_name),
                _ => {
                    let error =
                        ledger.as_ref().map_or("its ledger is gone", |ledger| ledger.annotations.text(keys::AWS_ERROR));
                    Link::broken(
                        Stage::Payload,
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
    fn mirror(&self, group: &NodeGroup, status: &ConfigStatus, deployment: &str) -> Result<Option<Link>, DoctorError> {
        let link = |is_synced: bool, name: &str, message: &str| {
            if is_synced {
                Link::ok(Stage::Mirror, name)
            } else {
                Link::note(Stage::Mirror, format!("{name}: {message}"))
            }
        };
        if let Some(mirrored) = status.condition(ConditionType::Mirrored) {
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

/// The link that a reason of the `Ready` condition breaks, and the way out.
fn advice_for(reason: Reason) -> (Stage, &'static str) {
    match reason {
        Reason::WaitingForRestore => (
            Stage::Secret,
            "let the restore bring the Secret; if it is not in the backup, wait out the controller's --restore-timeout",
        ),
        Reason::SecretModified => (
            Stage::Secret,
            "undo the edit, since a new node would boot with it; deleting the Secret also mends it, but can replace a \
             managed node group's nodes",
        ),
        Reason::PayloadLost => (
            Stage::Payload,
            "restore the payload's Secret or the inputs that it was made from, or mend the error from AWS; until then a \
             new node may wait at step fetch",
        ),
        Reason::PayloadNotStored => (Stage::Payload, "do as that message says"),
        _ => (Stage::Config, "do as that message says"),
    }
}

/// The messages of an object's false conditions, each on a line.
fn failed_conditions(object: &Object) -> String {
    let conditions = object.document.value["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .filter(|condition| condition["status"] == "False")
        .filter_map(|condition| condition["message"].as_str())
        .map(|message| format!("\n{message}"))
        .collect()
}
