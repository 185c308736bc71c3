//! `diff` and `render` against the real managers. `SEED` gives other edits, and `CASES` is how many each test makes.

use nodeadm_e2e::api::{items, merged, yaml_documents};
use nodeadm_e2e::launch::{self, EksCluster, Kind};
use nodeadm_e2e::preview::{Folder, Run, Stage, Tally, plain, topology};
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{cluster_api, clusterctl};
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let needs = [&cluster_api::NEEDS[..], &[Need::Program("clusterctl")]].concat();
    let mut all = tests![needs; verdicts_on_deployments_and_classes_come_true];
    all.extend(tests![launch::needs(); verdicts_on_pools_come_true]);
    all.extend(
        tests![NOTHING; replay_verdicts_on_deployments_and_classes_come_true, replay_verdicts_on_pools_come_true],
    );
    all
}

/// The only reasons for `unknown`: the forms of `diff` or `render`, and words of the reason.
const UNKNOWABLE: [(&[&str], &str); 8] = [
    (&["live", "render"], "the live Cluster holds an earlier default"),
    (&["offline"], "publishes any change that the old one has held"),
    (&["offline"], "any rollout that it has blocked starts"),
    (&["offline", "live"], "Machines that an earlier change left behind"),
    (&["offline", "live"], "the default of the variable team changes"),
    (&["offline", "live"], "rootVolume changes, which CAPA 2.13 acts on only with the next change"),
    (&["offline", "live"], "its version changes beside a pinned image"),
    (&["offline", "live"], "labels change, which EKS applies to running nodes"),
];

fn verdicts_on_deployments_and_classes_come_true(sites: &Sites) {
    let site = sites.with_cluster_api();
    let (s, shared) = (&Scenario::new(site), &Scenario::new(site));
    let stage = Stage {
        s,
        controller: &s.start_controller(&[]),
        metrics_ports: &[site.cluster_api.as_ref().unwrap().metrics_port],
        has_capa: false,
    };
    recording::check("preview.deployments", |answers| edit_deployments_and_classes(s, shared, Some(&stage), answers));
}

fn replay_verdicts_on_deployments_and_classes_come_true(sites: &Sites) {
    let (s, shared) = (&Scenario::new(sites.plain()), &Scenario::new(sites.plain()));
    recording::replay("preview.deployments", |answers| edit_deployments_and_classes(s, shared, None, answers));
}

fn edit_deployments_and_classes(s: &Scenario, shared: &Scenario, stage: Option<&Stage>, answers: &Answers) {
    answers.mask(&s.namespace, "NAMESPACE");
    answers.mask(&shared.namespace, "SHARED");
    let rng = &mut answers.rng();
    let folders = [plain::folders(s, rng, Kind::Deployment, 6), topology::folders(s, shared, rng, 8)].concat();
    let tally = hold(&Run { stage, answers, has_capa: false, cluster: cluster_manifests(s, answers) }, folders, rng);
    assert!(tally.right_renderings > 0);
}

fn verdicts_on_pools_come_true(sites: &Sites) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    // A Machine shows its userdata without an instance, and is deleted sooner.
    cluster.withhold_capacity(true);
    let stage = Stage {
        s: &cluster.s,
        controller: &cluster.controller,
        metrics_ports: &sites.cloud().metrics_ports(),
        has_capa: true,
    };
    recording::check("preview.pools", |answers| {
        assert!(edit_pools(&cluster.s, Some(&stage), answers).right_renderings > 0)
    });
}

fn replay_verdicts_on_pools_come_true(sites: &Sites) {
    recording::replay("preview.pools", |answers| drop(edit_pools(&Scenario::new(sites.plain()), None, answers)));
}

fn edit_pools(s: &Scenario, stage: Option<&Stage>, answers: &Answers) -> Tally {
    answers.mask(&s.namespace, "NAMESPACE");
    let rng = &mut answers.rng();
    let counts = [(Kind::Pool, 7), (Kind::Managed, 7), (Kind::Deployment, 1)];
    let folders = counts.map(|(kind, count)| plain::folders(s, rng, kind, count)).concat();
    hold(&Run { stage, answers, has_capa: true, cluster: cluster_manifests(s, answers) }, folders, rng)
}

/// The objects of the default cluster template, without its node group.
fn cluster_manifests(s: &Scenario, answers: &Answers) -> Vec<Value> {
    let objects = answers.to("the cluster, as clusterctl fills it in", &json!("cluster-template.yaml"), || {
        let objects = yaml_documents(&clusterctl::fill_template_for(&s.namespace, "cluster-template.yaml"));
        objects.into_iter().filter(|object| object["metadata"]["name"] == s.namespace).collect()
    });
    let complete = |mut object: Value| {
        if object["kind"] == "AWSManagedControlPlane" {
            // The fewest that EKS takes, since each costs calls.
            object["spec"]["network"] = json!({"vpc": {"availabilityZoneUsageLimit": 2}});
        }
        merged(object, &json!({"metadata": {"namespace": s.namespace}}))
    };
    items(&objects).iter().cloned().map(complete).collect()
}

/// Makes the edits, and fails on any wrong answer of the plugin's.
fn hold(run: &Run, folders: Vec<Folder>, rng: &mut fastrand::Rng) -> Tally {
    let tally = run.make_edits(folders, rng, run.answers.cases(28));
    println!(
        "{} edits, with {:?}. Right: {} verdicts and {} renderings. Unknown: {:#?}",
        tally.edits, tally.truths, tally.right_verdicts, tally.right_renderings, tally.unknown
    );
    assert!(tally.wrong.is_empty(), "{} edits were misjudged:\n{}", tally.wrong.len(), tally.wrong.join("\n"));
    for (form, reason) in tally.unknown.keys() {
        let is_listed = UNKNOWABLE.iter().any(|(forms, words)| forms.contains(form) && reason.contains(words));
        assert!(is_listed, "{form}, unknown for a reason that is not listed: {reason}");
    }
    assert!(tally.truths.len() >= 3, "the edits showed too little");
    tally
}
