//! The end-to-end suite. Tests share a site where a namespace of their own is enough.

mod action;
mod admission;
mod alerts;
mod autoscaler;
mod bash_syntax;
mod boot;
mod builds;
mod cases;
mod changes;
mod cli;
mod clones;
mod cluster_api;
mod clusterctl;
mod consoles;
mod containerd_config;
mod contract;
mod diff;
mod differential;
mod doctor;
mod drop_ins;
mod examples;
mod facts;
mod faults;
mod fetch;
mod first_cluster;
mod gates;
mod healing;
mod identities;
mod injection;
mod install;
mod join;
mod join_faults;
mod join_refusals;
mod joined;
mod launch;
mod leadership;
mod migrate;
mod migrate_classes;
mod migrate_imports;
mod migrate_overlays;
mod mirror;
mod node_settings;
mod one_commit;
mod operating;
mod packaging;
mod pod_capacity;
mod policies;
mod preview;
mod proxies;
mod read_console;
mod real_rollout;
mod recipes;
mod registries;
mod repositories;
mod restore;
mod resync;
mod round_trip;
mod schema;
mod shared_group;
mod stale;
mod status;
mod tampering;
mod tasks;
mod templates;
mod tenants;
mod topology;
mod turns;
mod upgrade_by_clusterctl;
mod upgrades;
mod verdicts;
mod watches;
mod writers;

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Trial};
use nodeadm_e2e::join::JoinSite;
use nodeadm_e2e::launch::Cloud;
use nodeadm_e2e::recording;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools::Need;

/// Each is started by the first test that asks for it.
#[derive(Default)]
pub struct Sites {
    plain: OnceLock<Site>,
    second: OnceLock<Site>,
    joinable: OnceLock<JoinSite>,
    with_cluster_api: OnceLock<Site>,
    cloud: OnceLock<Cloud>,
}

impl Sites {
    pub fn plain(&self) -> &Site {
        self.plain.get_or_init(|| Site::new("v1beta2"))
    }

    /// Its API server lets real nodes join.
    pub fn joinable(&self) -> &Site {
        &self.joinable.get_or_init(JoinSite::start).site
    }

    /// Another management cluster, with the same AWS as `plain`.
    pub fn second(&self) -> &Site {
        self.second.get_or_init(|| Site::beside(self.plain()))
    }

    pub fn with_cluster_api(&self) -> &Site {
        self.with_cluster_api.get_or_init(Site::with_cluster_api)
    }

    pub fn cloud(&self) -> &Cloud {
        self.cloud.get_or_init(Cloud::start)
    }
}

pub struct Test {
    name: String,
    needs: Vec<Need>,
    run: fn(&Sites),
}

/// Lists tests, after what they all need.
#[macro_export]
macro_rules! tests {
    ($needs:expr; $($test:ident),+ $(,)?) => {
        vec![$($crate::Test {
            name: format!("{}::{}", module_path!().trim_start_matches("e2e::"), stringify!($test)),
            needs: $needs.to_vec(),
            run: $test,
        }),+]
    };
}

pub const NOTHING: [Need; 0] = [];

fn main() -> ExitCode {
    let modules = [
        real_rollout::tests(),
        watches::tests(),
        schema::tests(),
        consoles::tests(),
        contract::tests(),
        facts::tests(),
        changes::tests(),
        templates::tests(),
        mirror::tests(),
        identities::tests(),
        shared_group::tests(),
        leadership::tests(),
        operating::tests(),
        proxies::tests(),
        packaging::tests(),
        install::tests(),
        repositories::tests(),
        builds::tests(),
        clusterctl::tests(),
        fetch::tests(),
        restore::tests(),
        tampering::tests(),
        writers::tests(),
        boot::tests(),
        join::tests(),
        join_faults::tests(),
        join_refusals::tests(),
        injection::tests(),
        registries::tests(),
        examples::tests(),
        cli::tests(),
        differential::tests(),
        policies::tests(),
        one_commit::tests(),
        diff::tests(),
        action::tests(),
        migrate::tests(),
        doctor::tests(),
        faults::tests(),
        tenants::tests(),
        upgrades::tests(),
        cases::tests(),
        round_trip::tests(),
        cluster_api::tests(),
        clones::tests(),
        topology::tests(),
        launch::tests(),
        preview::tests(),
        resync::tests(),
        recipes::tests(),
        migrate_imports::tests(),
        migrate_classes::tests(),
        migrate_overlays::tests(),
        first_cluster::tests(),
        upgrade_by_clusterctl::tests(),
        status::tests(),
        stale::tests(),
        healing::tests(),
        alerts::tests(),
        admission::tests(),
        verdicts::tests(),
        pod_capacity::tests(),
        drop_ins::tests(),
        containerd_config::tests(),
        bash_syntax::tests(),
        autoscaler::tests(),
        joined::tests(),
        read_console::tests(),
        turns::tests(),
        tasks::tests(),
        gates::tests(),
        node_settings::tests(),
    ];
    let mut arguments = Arguments::from_args();
    // Tests mostly wait for servers.
    arguments.test_threads.get_or_insert(4);
    let sites = Arc::new(Sites::default());
    let may_skip = std::env::var_os("NO_SKIP").is_none_or(|value| value.is_empty() || value == "0");
    // A replay would read the file that its real test is about to write.
    let is_wanted = |test: &Test| !(recording::is_recording() && test.name.contains("::replay_"));
    let trials = modules.into_iter().flatten().filter(is_wanted).map(|test| {
        let sites = sites.clone();
        match test.needs.iter().find_map(|need| need.lack()) {
            None => Trial::test(test.name, move || {
                (test.run)(&sites);
                Ok(())
            }),
            Some(lack) => {
                let name = if may_skip { format!("{} (skipped: {lack})", test.name) } else { test.name };
                Trial::test(name, move || Err(format!("it cannot run: {lack}").into())).with_ignored_flag(may_skip)
            }
        }
    });
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
