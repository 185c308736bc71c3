//! Works out what a MachineDeployment's next node would get, keeps its mirror and annotations, and starts its rollouts.

mod report;
mod rollout;

use nodeadm_api::TEMPLATE_KIND;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::MirrorStatus;
use nodeadm_api::views::{Cluster, MachineGroup};

use crate::client::{Error, Kind};
use crate::runtime::Stored;
use crate::state::{Bootstrap, Halt, Report, Run};
use crate::steps::inputs::desired::{self, Desired};
use crate::steps::ledger::{mirror, payload};
use crate::steps::{autoscaler, turns};

enum Gathered {
    /// A fact is being loaded, and will wake the task.
    Pending,
    Paused,
    NoCluster,
    Ready(Box<Situation>),
}

struct Situation {
    deployment: Stored<MachineGroup>,
    template: Stored<Bootstrap>,
    cluster: Stored<Cluster>,
    desired: Desired,
}

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let publish = |report: Option<Report>| run.cache.reports.put_derived(&run.task.key, report);
    let Some((deployment, template)) = subjects(run) else {
        publish(None);
        run.cache.settling.put_derived(&run.task.key, None);
        run.cache.last_rolled.put_derived(&run.task.key, None);
        turns::leave(run);
        return Ok(());
    };
    let gathered = gather(run, &deployment, &template).await?;
    if matches!(gathered, Gathered::Paused | Gathered::NoCluster) {
        turns::leave(run);
    }
    match gathered {
        Gathered::Pending => {}
        Gathered::Paused => publish(Some(report::paused(&template))),
        Gathered::NoCluster => publish(Some(report::no_cluster(run, &deployment, &template).await?)),
        Gathered::Ready(situation) => {
            let payload = match provide_payload(run, &situation).await {
                Ok(()) => Ok(()),
                Err(Halt::Blocked(problem)) => Err(problem),
                // The ledger wakes this task when AWS has answered.
                Err(Halt::Pending) => return Ok(()),
                Err(Halt::Failed(error)) => return Err(error),
            };
            let refusal = situation.desired.wanted().err().or(payload.as_ref().err());
            let mirror = keep_mirror(run, &situation).await;
            let (name, desired) = (&deployment.metadata.name, &situation.desired);
            if let Err(error) = autoscaler::keep(run, Kind::DEPLOYMENT, name, desired, refusal.is_none()).await {
                run.fail_at_end(error);
            }
            let blocked = match rollout::advance(run, &situation, refusal.is_none()).await {
                Ok(()) | Err(Halt::Pending) => None,
                Err(Halt::Blocked(problem)) => Some(problem),
                Err(Halt::Failed(error)) => {
                    run.fail_at_end(error);
                    None
                }
            };
            let payload_ledger = situation.payload().and_then(|request| Some(request.names(run).ok()?.ledger));
            publish(Some(Report { payload_ledger, ..report::ready(&situation, refusal, mirror, blocked.as_ref()) }));
        }
    }
    Ok(())
}

/// The MachineDeployment and its template, if they are ours to look after.
fn subjects(run: &Run<'_>) -> Option<(Stored<MachineGroup>, Stored<Bootstrap>)> {
    let deployment = run.subject(&run.cache.deployments).filter(|deployment| !deployment.metadata.is_deleting())?;
    let (group, name) = deployment.machine().bootstraps_from(TEMPLATE_KIND)?;
    let template = run.get(run.cache.templates(group), name)?;
    (run.serves(group) && run.is_selected(&template.metadata)).then_some((deployment, template))
}

async fn gather(
    run: &Run<'_>,
    deployment: &Stored<MachineGroup>,
    template: &Stored<Bootstrap>,
) -> Result<Gathered, Error> {
    let cluster = run.get(&run.cache.clusters, &deployment.spec.cluster_name);
    let is_cluster_paused = cluster.as_ref().is_some_and(|cluster| cluster.is_paused());
    if is_cluster_paused || deployment.metadata.is_paused() || template.metadata.is_paused() {
        return Ok(Gathered::Paused);
    }
    let Some(cluster) = cluster else { return Ok(Gathered::NoCluster) };
    let Some(desired) = desired::desired(run, template, &cluster, Owner::Deployment(deployment)).await? else {
        return Ok(Gathered::Pending);
    };
    let (deployment, template) = (deployment.clone(), template.clone());
    Ok(Gathered::Ready(Box::new(Situation { deployment, template, cluster, desired })))
}

impl Situation {
    /// `None` unless the next node would fetch a payload.
    fn payload(&self) -> Option<payload::Request<'_>> {
        let (payload, spec) = (self.desired.userdata()?.payload.as_ref()?, self.desired.spec.as_ref()?);
        Some(payload::Request {
            payload,
            cluster: &self.cluster,
            source: self.template.group,
            spec,
            is_for_pool: false,
        })
    }
}

/// Stores the next node's payload before any Machine needs it, so that a refusal by AWS starts no rollout.
async fn provide_payload(run: &Run<'_>, situation: &Situation) -> Result<(), Halt> {
    match situation.payload() {
        Some(request) => payload::provide(run, request).await.map(drop),
        None => Ok(()),
    }
}

/// `None` unless the group is mirrored.
async fn keep_mirror(run: &Run<'_>, situation: &Situation) -> Option<MirrorStatus> {
    let Situation { deployment, template, cluster, desired, .. } = situation;
    let spec = desired.spec.as_ref().filter(|spec| mirror::is_on(run, spec))?;
    let userdata = desired.userdata().map(|userdata| userdata.text.as_bytes());
    let request =
        mirror::Request { owner: Owner::Deployment(deployment), cluster, source: template.group, spec, userdata };
    Some(mirror::keep(run, request).await)
}
