//! Reads the gauges off the cache.

use nodeadm_api::conditions::{ConditionType, Reason, Status};
use nodeadm_api::status::{ConfigStatus, NodeGroupStatus, TemplateStatus};
use nodeadm_api::{Group, keys};

use crate::client::Key;
use crate::metrics::Gauges;
use crate::state::{Bootstrap, ConfigState, Context, Served};

pub fn read(context: &Context) -> Gauges {
    let mut configs_by_state =
        ["ready", "out_of_date", "waiting", "refused", "failed", "paused"].map(|state| (state, 0));
    let mut largest_userdata = 0;
    let mut templates_by_state = ["ready", "invalid", "waiting", "paused"].map(|state| (state, 0));
    let (mut groups_that_cannot_join, mut groups_that_failed_to_join, mut held_changes) = (0, 0, 0);
    let filter = &context.options.watch_filter;
    for group in Group::ALL {
        context.cache.configs(group).for_each(|config| {
            if filter.is_empty() || config.metadata.labels.text(keys::WATCH_FILTER) == filter {
                let status: ConfigStatus = config.status();
                largest_userdata = largest_userdata.max(status.userdata_bytes.unwrap_or_default());
                count(&mut configs_by_state, ConfigState::of(&status).label());
                let cannot_join = status.condition(ConditionType::NodesCanJoin).is_some_and(|it| it.is_false());
                groups_that_cannot_join += usize::from(cannot_join && ConfigState::of(&status) != ConfigState::Failed);
                // A MachineDeployment counts once, by its template.
                if !config.metadata.labels.has(keys::DEPLOYMENT_NAME) {
                    groups_that_failed_to_join += usize::from(ConfigState::of(&status) == ConfigState::Failed);
                    held_changes +=
                        usize::from(is_held(status.condition(ConditionType::UpToDate).and_then(|it| it.reason)));
                }
            }
        });
        context.cache.templates(group).for_each(|template| {
            if filter.is_empty() || template.metadata.labels.text(keys::WATCH_FILTER) == filter {
                let status: TemplateStatus = template.status();
                count(&mut templates_by_state, template_state(context, template, &status));
                for group in &status.node_groups {
                    let has_failed = group.latest_launch.as_ref().is_some_and(|launch| launch.joined == Status::False);
                    groups_that_failed_to_join += usize::from(has_failed);
                    groups_that_cannot_join += usize::from(!has_failed && !group.cannot_join.is_empty());
                }
                held_changes += status.node_groups.iter().filter(|group| is_held(group.reason)).count();
            }
        });
    }
    Gauges {
        queued: context.scheduler.local.depth() + context.scheduler.remote.depth(),
        running: context.scheduler.local.running() + context.scheduler.remote.running(),
        configs_by_state,
        templates_by_state,
        groups_that_cannot_join,
        groups_that_failed_to_join,
        held_changes,
        largest_userdata,
        watch_staleness: context.health.staleness(tokio::time::Instant::now()),
        is_shared_group_served: context.cache.shared_group.peek(&Served::key()).as_deref() == Some(&Served::Yes),
    }
}

fn is_held(reason: Option<Reason>) -> bool {
    use Reason::*;
    matches!(reason, Some(ChangeHeld | Frozen | RolledBack | RolloutBlocked | RolloutHeld | WaitingForTurn))
}

fn count(by_state: &mut [(&str, i64)], state: &str) {
    if let Some((_, count)) = by_state.iter_mut().find(|(name, _)| *name == state) {
        *count += 1;
    }
}

/// An invalid template stays so until it has been judged again, so that an edit does not reset an alert.
fn template_state(context: &Context, template: &Bootstrap, status: &TemplateStatus) -> &'static str {
    let is_paused = |group: &NodeGroupStatus| {
        let cluster = context.cache.clusters.peek(&Key::new(&template.metadata.namespace, &group.cluster_name));
        cluster.is_some_and(|cluster| cluster.is_paused())
    };
    let groups = &status.node_groups;
    if template.metadata.is_paused() || (!groups.is_empty() && groups.iter().all(is_paused)) {
        return "paused";
    }
    match status.condition(ConditionType::Ready) {
        Some(ready) if ready.is_false() => "invalid",
        Some(ready) if ready.has_reason(Reason::Paused) => "paused",
        Some(ready) if ready.is_true() && ready.observed_generation == Some(template.generation) => "ready",
        _ => "waiting",
    }
}
