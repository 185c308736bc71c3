//! Finds the template whose spec should replace a Machine's refused copy.
//!
//! Cluster API never updates a copy. The spec is written to the config, and the next run publishes from there, so a node
//! never gets a spec other than the one that its config shows.

use nodeadm_api::conditions::Severity;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::ConfigStatus;
use nodeadm_api::views::{Cluster, Machine};
use nodeadm_api::{TEMPLATE_KIND, keys};

use crate::client::Error;
use crate::runtime::Stored;
use crate::state::{Bootstrap, Problem, Run};
use crate::steps::inputs::desired;
use crate::steps::status::class;

struct RefusedCopy {
    /// The severity of the problem that keeps the copy from being published.
    severity: Severity,
    /// The Machine was given bootstrap data once, so an instance may have it.
    has_had_data: bool,
    /// Whether the Machine or its MachineDeployment is paused.
    is_paused: bool,
    /// The template that the copy was made from.
    origin: Offer,
    /// The MachineDeployment's template, if that is now another, as after each change under a ClusterClass.
    successor: Offer,
}

/// What a template would do for this Machine, at the Machine's own version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Offer {
    /// The template is gone, paused or not ours, or it has the same spec as the copy.
    Nothing,
    DoesNotRender,
    Renders,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Choice {
    Leave,
    TakeOrigin,
    TakeSuccessor,
}

fn choose(copy: &RefusedCopy) -> Choice {
    // A problem of severity Info ends without a change of spec.
    if copy.severity == Severity::Info || copy.has_had_data || copy.is_paused {
        return Choice::Leave;
    }
    match (copy.origin, copy.successor) {
        // The Machine's siblings are made from the origin, for the same machine template.
        (Offer::Renders, _) => Choice::TakeOrigin,
        (_, Offer::Renders) => Choice::TakeSuccessor,
        _ => Choice::Leave,
    }
}

/// `problem` is why the config has no Secret.
pub async fn better_template(
    run: &Run<'_>,
    config: &Bootstrap,
    machine: &Machine,
    cluster: &Cluster,
    problem: &Problem,
) -> Result<Option<Stored<Bootstrap>>, Error> {
    let Some(origin_name) = config.metadata.annotations.get(keys::CLONED_FROM_NAME) else { return Ok(None) };
    let deployment = machine.deployment().and_then(|name| run.get(&run.cache.deployments, name));
    let origin = run.get(run.cache.templates(config.group), origin_name);
    // `spec.paused` holds a rollout back, and with it the move to another template.
    let rolling = deployment.as_ref().filter(|deployment| !deployment.is_rollout_paused());
    let successor = rolling
        .and_then(|deployment| deployment.machine().bootstraps_from(TEMPLATE_KIND))
        .filter(|named| *named != (config.group, origin_name))
        .and_then(|(group, name)| run.get(run.cache.templates(group), name));
    let copy = RefusedCopy {
        severity: problem.severity,
        has_had_data: has_had_data(config, machine),
        is_paused: machine.metadata.is_paused() || deployment.is_some_and(|it| it.metadata.is_paused()),
        origin: offer(run, config, machine, cluster, origin.as_ref()).await?,
        successor: offer(run, config, machine, cluster, successor.as_ref()).await?,
    };
    Ok(match choose(&copy) {
        Choice::Leave => None,
        Choice::TakeOrigin => origin,
        Choice::TakeSuccessor => successor,
    })
}

fn has_had_data(config: &Bootstrap, machine: &Machine) -> bool {
    !machine.spec.bootstrap.data_secret_name.is_empty()
        || !machine.spec.provider_id.is_empty()
        || config.status::<ConfigStatus>().ready == Some(true)
}

async fn offer(
    run: &Run<'_>,
    config: &Bootstrap,
    machine: &Machine,
    cluster: &Cluster,
    template: Option<&Stored<Bootstrap>>,
) -> Result<Offer, Error> {
    let Some(template) = template else { return Ok(Offer::Nothing) };
    let metadata = &template.metadata;
    let is_usable = run.serves(template.group) && run.is_selected(metadata) && !metadata.is_paused();
    if !is_usable || template.spec() == config.spec() {
        return Ok(Offer::Nothing);
    }
    let desired = desired::desired(run, template, cluster, Owner::Machine(machine)).await?;
    Ok(if desired.is_some_and(|desired| desired.userdata().is_some()) { Offer::Renders } else { Offer::DoesNotRender })
}

/// Says where to fix a refused config that is a copy, or that a ClusterClass generated.
pub fn advice(run: &Run<'_>, config: &Bootstrap, owner: Owner, cluster: &Cluster) -> Option<String> {
    let generated = class::advice(owner.metadata(), cluster);
    let (Owner::Machine(machine), Some(origin)) = (owner, config.metadata.annotations.get(keys::CLONED_FROM_NAME))
    else {
        return generated;
    };
    if has_had_data(config, machine) {
        return Some("This Machine has had its userdata, so its copy no longer follows the template".to_owned());
    }
    let deployment = machine.deployment().and_then(|name| run.get(&run.cache.deployments, name));
    let present = deployment.as_ref().and_then(|deployment| deployment.machine().bootstraps_from(TEMPLATE_KIND));
    let template = present.map_or(origin, |(_, name)| name);
    let place = generated.unwrap_or_else(|| {
        format!("This config is a copy: if its spec is at fault, mend NodeadmConfigTemplate {template}")
    });
    let version = &machine.spec.version;
    Some(match deployment.as_ref().map(|deployment| &deployment.machine().version) {
        Some(wanted) if wanted != version => {
            format!("{place}. This Machine is judged at {version}, until Cluster API's rollout to {wanted} replaces it")
        }
        _ => format!("{place}. This Machine then takes the mended spec by itself"),
    })
}

#[cfg(test)]
mod tests {
    use super::Choice::*;
    use super::Offer::*;
    use super::*;

    fn refused(origin: Offer, successor: Offer) -> RefusedCopy {
        RefusedCopy { severity: Severity::Error, has_had_data: false, is_paused: false, origin, successor }
    }

    #[test]
    fn a_refused_copy_takes_the_nearest_template_that_renders() {
        let rows = [
            ("not mended yet, or only the version changed", Nothing, Nothing, Leave),
            ("mended in place, or reverted", Renders, Nothing, TakeOrigin),
            ("edited into another mistake, or for a later version", DoesNotRender, Nothing, Leave),
            ("pointed at another template, or rotated by a class", Nothing, Renders, TakeSuccessor),
            ("pointed away from a template that is still wrong", DoesNotRender, Renders, TakeSuccessor),
            ("pointed at a template for a later version", Nothing, DoesNotRender, Leave),
            ("mended, and pointed at another", Renders, Renders, TakeOrigin),
            ("mended, and pointed at a wrong one", Renders, DoesNotRender, TakeOrigin),
        ];
        for (story, origin, successor, wanted) in rows {
            assert_eq!(choose(&refused(origin, successor)), wanted, "{story}");
        }
    }

    #[test]
    fn only_a_copy_that_needs_a_person_and_never_gave_data_is_changed() {
        let mended = || refused(Renders, Renders);
        let rows = [
            (RefusedCopy { severity: Severity::Warning, ..mended() }, TakeOrigin),
            (RefusedCopy { severity: Severity::Info, ..mended() }, Leave),
            (RefusedCopy { has_had_data: true, ..mended() }, Leave),
            (RefusedCopy { is_paused: true, ..mended() }, Leave),
        ];
        for (row, (copy, wanted)) in rows.iter().enumerate() {
            assert_eq!(choose(copy), *wanted, "row {row}");
        }
    }
}
