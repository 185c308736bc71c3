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
use crate::steps::autoscaler;
use crate::steps::inputs::desired::{self, Desired};
use crate::steps::ledger::mirror;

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
        return Ok(());
    };
    match gather(run, &deployment, &template).await? {
        Gathered::Pending => {}
        Gathered::Paused => publish(Some(report::paused(&template))),
        Gathered::NoCluster => publish(Some(report::no_cluster(run, &deployment, &template).await?)),
        Gathered::Ready(situation) => {
            let mirror = keep_mirror(run, &situation).await;
            let (name, desired) = (&deployment.metadata.name, &situation.desired);
            if let Err(error) =
                autoscaler::keep(run, Kind::DEPLOYMENT, name, desired, desired.userdata().is_some()).await
            {
                run.fail_at_end(error);
            }
            let blocked = match rollout::advance(run, &situation).await {
                Ok(()) | Err(Halt::Pending) => None,
                Err(Halt::Blocked(problem)) => Some(problem),
                Err(Halt::Failed(error)) => {
                    run.fail_at_end(error);
                    None
                }
            };
            publish(Some(report::ready(&situation, mirror, blocked.as_ref())));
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

/// `None` unless the group is mirrored.
async fn keep_mirror(run: &Run<'_>, situation: &Situation) -> Option<MirrorStatus> {
    let Situation { deployment, template, cluster, desired, .. } = situation;
    let spec = desired.spec.as_ref().filter(|spec| mirror::is_on(run, spec))?;
    let userdata = desired.userdata().map(|userdata| userdata.text.as_bytes());
    let request =
        mirror::Request { owner: Owner::Deployment(deployment), cluster, source: template.group, spec, userdata };
    Some(mirror::keep(run, request).await)
}
