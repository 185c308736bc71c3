//! Under Cluster API's and CAPA's real managers: what AWS is given, and how often nodes are replaced.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use nodeadm_e2e::api::{Id, merged, read_yaml, text};
use nodeadm_e2e::launch::{Counts, EksCluster, Kind, NodeGroup, VERSION, needs};
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{cli, tools, wait};
use nodeadm_node::yaml;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::contract::file_from;
use crate::facts::node_config;
use crate::policies::policy;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![needs();
        pools_follow_the_table_of_changes,
        deployments_follow_the_table_of_changes,
        machines_follow_the_table_of_changes,
        one_apply_of_a_secret_and_an_edit_replaces_a_pool_once,
        one_apply_of_a_version_and_an_edit_replaces_a_group_once,
        the_default_template_launches_with_our_bytes,
        the_machine_pool_template_launches_with_our_bytes,
        the_managed_machine_pool_template_launches_with_our_bytes,
        the_topology_template_launches_with_our_bytes_and_a_patch_rolls_once,
        the_managed_example_launches_with_our_bytes,
        the_main_example_launches_in_an_account_with_no_key_pair,
        a_new_image_replaces_the_pools_that_look_one_up,
        a_managed_pool_cannot_be_given_a_launch_template_later,
    ];
    all.extend(tests![NOTHING; replay_diff_foretells_the_table_of_changes]);
    all
}

const POLICIES: [&str; 3] = ["NewNodes", "Replace", "Freeze"];
/// After this long, CAPA looks at a new Auto Scaling group again, and would find a change that we failed to tell it of.
const SECOND_LOOK: Duration = Duration::from_secs(15);
const OLD_TOKEN: &str = "old-token";
const NEW_TOKEN: &str = "new-token";

const fn deployment(machine_sets: usize) -> Counts {
    Counts { machine_sets, ..Counts::NONE }
}

const fn pool(launch_template_versions: usize, instance_refreshes: usize) -> Counts {
    Counts { launch_template_versions, instance_refreshes, ..Counts::NONE }
}

const fn managed(launch_template_versions: usize, node_group_updates: usize) -> Counts {
    Counts { launch_template_versions, node_group_updates, ..Counts::NONE }
}

/// A node group whose spec has a pod limit, and a file from a Secret of the group's name.
struct Subject<'a> {
    group: NodeGroup<'a>,
    policy: &'static str,
}

impl<'a> Subject<'a> {
    fn new(s: &'a Scenario, kind: Kind, policy: &'static str, label: &str) -> Subject<'a> {
        let name = format!("{}-{kind:?}-{policy}-{label}", s.namespace).to_lowercase();
        Subject { group: NodeGroup::new(s, kind, &name), policy }
    }

    fn spec(&self, pods: u32) -> Value {
        let consent = json!({"ignoreChecks": ["secret-in-userdata"]});
        [policy(self.policy), file_from(&self.group.name, "token"), consent].iter().fold(max_pods(pods), merged)
    }

    fn config(&self, pods: u32) -> Value {
        self.group.bootstrap_manifest(&self.spec(pods))
    }

    fn secret(&self, token: &str) -> Value {
        Id::new("v1", "Secret", &self.group.owner().namespace, &self.group.name)
            .with(json!({"stringData": {"token": token}}))
    }

    fn manifest(&self) -> Vec<Value> {
        [self.secret(OLD_TOKEN)].into_iter().chain(self.group.manifest(&self.spec(10))).collect()
    }

    /// The inputs of what AWS has for its newest or next instance.
    fn inputs(&self) -> Option<Inputs> {
        self.group.userdata().as_deref().map(inputs_of)
    }
}

/// The pod limit and the token.
type Inputs = (u64, &'static str);

const ORIGINAL: Inputs = (10, OLD_TOKEN);
const EDITED: Inputs = (20, OLD_TOKEN);
const ROTATED: Inputs = (10, NEW_TOKEN);
const BOTH: Inputs = (20, NEW_TOKEN);

fn inputs_of(userdata: &str) -> Inputs {
    let token = [OLD_TOKEN, NEW_TOKEN].into_iter().find(|token| userdata.contains(token));
    (max_pods_in(userdata).as_u64().unwrap(), token.unwrap())
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Edit,
    Rotate,
}

impl Change {
    fn of(self, subject: &Subject) -> Value {
        match self {
            Change::Edit => subject.config(20),
            Change::Rotate => subject.secret(NEW_TOKEN),
        }
    }
}

fn launch<'a>(cluster: &EksCluster, subjects: impl Iterator<Item = &'a Subject<'a>> + Clone) {
    cluster.apply(&subjects.clone().flat_map(Subject::manifest).collect::<Vec<_>>());
    for subject in subjects.clone() {
        assert_eq!(inputs_of(&subject.group.await_launch()), ORIGINAL);
    }
    if subjects.into_iter().any(|subject| subject.group.kind == Kind::Pool) {
        sleep(SECOND_LOOK);
    }
    cluster.settle();
}

/// Fails with every group that differs from what is wanted of it.
#[track_caller]
fn expect(cluster: &EksCluster, wanted: &[(&Subject, Counts, Inputs)]) {
    let differences = || -> Vec<String> {
        let compare = |(subject, counts, inputs): &(&Subject, Counts, Inputs)| {
            let (seen, wanted) = ((subject.group.counts(), subject.inputs()), (*counts, Some(*inputs)));
            (seen != wanted).then(|| format!("{}: {seen:?}, not {wanted:?}", subject.group.name))
        };
        wanted.iter().filter_map(compare).collect()
    };
    wait::until_ok("AWS to be as wanted", || {
        cluster.settle();
        Some(differences()).filter(|found| !found.is_empty()).map_or(Ok(()), Err)
    });
    for (subject, _, inputs) in wanted {
        for userdata in subject.group.rolled_out_userdata() {
            assert_eq!(inputs_of(&userdata), *inputs, "{}", subject.group.name);
        }
    }
}

/// A cell of the table of changes: a group's kind and policy, a change, and the counts and inputs that AWS then has.
type Cell = (Kind, &'static str, Change, Counts, Inputs);

const POOL_CELLS: [Cell; 12] = [
    (Kind::Pool, "NewNodes", Change::Edit, pool(2, 0), EDITED),
    (Kind::Pool, "NewNodes", Change::Rotate, pool(2, 0), ROTATED),
    (Kind::Pool, "Replace", Change::Edit, pool(2, 1), EDITED),
    (Kind::Pool, "Replace", Change::Rotate, pool(2, 1), ROTATED),
    (Kind::Pool, "Freeze", Change::Edit, pool(1, 0), ORIGINAL),
    (Kind::Pool, "Freeze", Change::Rotate, pool(1, 0), ORIGINAL),
    (Kind::Managed, "NewNodes", Change::Edit, managed(2, 1), EDITED),
    (Kind::Managed, "NewNodes", Change::Rotate, managed(1, 0), ORIGINAL),
    (Kind::Managed, "Replace", Change::Edit, managed(2, 1), EDITED),
    (Kind::Managed, "Replace", Change::Rotate, managed(2, 1), ROTATED),
    (Kind::Managed, "Freeze", Change::Edit, managed(1, 0), ORIGINAL),
    (Kind::Managed, "Freeze", Change::Rotate, managed(1, 0), ORIGINAL),
];

const DEPLOYMENT_CELLS: [Cell; 6] = [
    (Kind::Deployment, "NewNodes", Change::Edit, deployment(1), ORIGINAL),
    (Kind::Deployment, "NewNodes", Change::Rotate, deployment(1), ORIGINAL),
    (Kind::Deployment, "Freeze", Change::Edit, deployment(1), ORIGINAL),
    (Kind::Deployment, "Freeze", Change::Rotate, deployment(1), ORIGINAL),
    (Kind::Deployment, "Replace", Change::Edit, deployment(2), EDITED),
    (Kind::Deployment, "Replace", Change::Rotate, deployment(2), ROTATED),
];

fn subjects_of<'a>(s: &'a Scenario, cells: &[Cell]) -> Vec<Subject<'a>> {
    cells.iter().map(|(kind, policy, change, ..)| Subject::new(s, *kind, policy, &format!("{change:?}"))).collect()
}

/// Gives each cell a node group, and makes all the changes at once.
fn check_cells<'a>(cluster: &'a EksCluster, cells: &[Cell]) -> Vec<Subject<'a>> {
    let subjects = subjects_of(&cluster.s, cells);
    launch(cluster, subjects.iter());
    let rows = || subjects.iter().zip(cells);
    cluster.apply(&rows().map(|(subject, (_, _, change, ..))| change.of(subject)).collect::<Vec<_>>());
    expect(cluster, &rows().map(|(subject, (.., counts, inputs))| (subject, *counts, *inputs)).collect::<Vec<_>>());
    subjects
}

/// Holds `diff OLD NEW` against what AWS has for each cell's group after the change.
fn compare_with_diff(s: &Scenario, cells: &[Cell], answers: &Answers) {
    answers.mask(&s.namespace, "NAMESPACE");
    for (subject, (_, _, change, ..)) in subjects_of(s, cells).iter().zip(cells) {
        let (old, changed) = (subject.manifest(), change.of(subject));
        let seen = answers.to(
            &subject.group.name,
            &json!([old, changed]),
            || json!({"counts": subject.group.counts(), "newNodesGetTheChange": subject.inputs() != Some(ORIGINAL)}),
        );
        let counts: Counts = serde_json::from_value(seen["counts"].clone()).unwrap();
        let consequence = match (counts.replacements(), seen["newNodesGetTheChange"] == true) {
            (1.., _) => "replace",
            (0, true) => "new-nodes",
            (0, false) => "nothing",
        };
        let new = old
            .iter()
            .map(|object| if object["kind"] == changed["kind"] { &changed } else { object })
            .cloned()
            .collect();
        let files = [old, new].map(|objects| {
            let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
            fs::write(&file, yaml::to_stream(&objects).unwrap()).unwrap();
            file
        });
        let [old, new] = files.each_ref().map(|file| file.path().to_str().unwrap());
        let report = cli::run(&["diff", "-o", "json", old, new], "").json();
        assert_eq!(report["nodeGroups"][0]["consequence"], consequence, "{seen}: {report:#}");
    }
}

fn replay_diff_foretells_the_table_of_changes(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    recording::replay("launch.pools", |answers| compare_with_diff(&s, &POOL_CELLS, answers));
    recording::replay("launch.deployments", |answers| compare_with_diff(&s, &DEPLOYMENT_CELLS, answers));
}

fn pools_follow_the_table_of_changes(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    check_cells(&cluster, &POOL_CELLS);
    recording::check("launch.pools", |answers| compare_with_diff(&cluster.s, &POOL_CELLS, answers));
}

fn deployments_follow_the_table_of_changes(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let subjects = check_cells(&cluster, &DEPLOYMENT_CELLS);
    let unrolled = &subjects[..4];
    for subject in unrolled {
        cluster.s.api.patch(&subject.group.owner(), json!({"spec": {"replicas": 2}}));
    }
    let later = unrolled.iter().zip([EDITED, ROTATED].into_iter().cycle());
    expect(&cluster, &later.map(|(subject, inputs)| (subject, deployment(1), inputs)).collect::<Vec<_>>());
    recording::check("launch.deployments", |answers| compare_with_diff(&cluster.s, &DEPLOYMENT_CELLS, answers));
}

fn machines_follow_the_table_of_changes(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let [launched, waiting] = ["launched", "waiting"]
        .map(|label| POLICIES.map(|policy| Subject::new(&cluster.s, Kind::Machine, policy, label)));
    launch(&cluster, launched.iter());
    cluster.withhold_capacity(true);
    cluster.apply(&waiting.iter().flat_map(Subject::manifest).collect::<Vec<_>>());
    for subject in &waiting {
        assert_eq!(inputs_of(&cluster.s.userdata(&subject.group.name)), ORIGINAL);
    }

    let all = || launched.iter().chain(&waiting);
    cluster.apply(&all().flat_map(|subject| [subject.secret(NEW_TOKEN), subject.config(20)]).collect::<Vec<_>>());
    cluster.settle();
    assert!(waiting.iter().all(|subject| subject.inputs().is_none()));
    cluster.withhold_capacity(false);
    let wanted = all().zip([ORIGINAL, ORIGINAL, ORIGINAL, BOTH, BOTH, ORIGINAL]);
    expect(&cluster, &wanted.map(|(subject, inputs)| (subject, Counts::default(), inputs)).collect::<Vec<_>>());
    for subject in all() {
        assert_eq!(subject.group.userdata(), Some(cluster.s.userdata(&subject.group.name)));
    }
}

/// As one apply of many objects does: the second write comes a moment after the first.
fn apply_in_turn(cluster: &EksCluster, writes: &[[Value; 2]]) {
    for [first, second] in writes {
        patch(cluster, first);
        sleep(Duration::from_millis(500));
        patch(cluster, second);
    }
}

fn patch(cluster: &EksCluster, object: &Value) {
    cluster.s.api.patch(&Id { namespace: cluster.name().to_owned(), ..Id::of(object) }, object.clone());
}

fn one_apply_of_a_secret_and_an_edit_replaces_a_pool_once(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let cases = [
        (Kind::Pool, "Replace", pool(2, 1)),
        (Kind::Managed, "Replace", managed(2, 1)),
        (Kind::Managed, "NewNodes", managed(2, 1)),
    ];
    let (mut subjects, mut writes) = (Vec::new(), Vec::new());
    for (kind, policy, counts) in cases {
        let [a, b] = ["secret-first", "edit-first"].map(|label| Subject::new(&cluster.s, kind, policy, label));
        writes.extend([[a.secret(NEW_TOKEN), a.config(20)], [b.config(20), b.secret(NEW_TOKEN)]]);
        subjects.extend([(a, counts), (b, counts)]);
    }
    launch(&cluster, subjects.iter().map(|(subject, _)| subject));
    apply_in_turn(&cluster, &writes);
    expect(&cluster, &subjects.iter().map(|(subject, counts)| (subject, *counts, BOTH)).collect::<Vec<_>>());
    // A busy CAPA can miss the first of two new Secret names, and then refreshes only once.
    for (Subject { group, .. }, _) in subjects.iter().filter(|(subject, _)| subject.group.kind == Kind::Pool) {
        assert_eq!(cluster.s.status(&group.name)["dataSecretName"], format!("{}-nodeadm-rev-2", group.name));
    }
}

fn one_apply_of_a_version_and_an_edit_replaces_a_group_once(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let (mut subjects, mut writes) = (Vec::new(), Vec::new());
    for policy in ["Replace", "NewNodes"] {
        let [a, b] =
            ["version-first", "edit-first"].map(|label| Subject::new(&cluster.s, Kind::Deployment, policy, label));
        writes
            .extend([[a.group.owner_manifest(VERSION), a.config(20)], [b.config(20), b.group.owner_manifest(VERSION)]]);
        subjects.extend([a, b]);
    }
    launch(&cluster, subjects.iter());
    apply_in_turn(&cluster, &writes);
    expect(&cluster, &subjects.iter().map(|subject| (subject, deployment(2), EDITED)).collect::<Vec<_>>());
}

/// AWS got exactly the published bytes, they name the cluster that CAPA made, and nothing was replaced since.
fn assert_launches(cluster: &EksCluster, group: &NodeGroup, counts: Counts) {
    let (s, userdata) = (&cluster.s, group.await_launch());
    let config = match group.machines().first() {
        Some(machine) => text(&machine["spec"]["bootstrap"]["configRef"]["name"]).to_owned(),
        None => group.bootstrap_name(),
    };
    assert_eq!(userdata, s.userdata(&config));
    assert_eq!(s.status(&config)["warnings"], Value::Null);
    let wanted = json!({
        "name": s.api.list(&s.control_plane(""), "")[0]["spec"]["eksClusterName"],
        "apiServerEndpoint": format!("https://127.0.0.1:{}", s.site.server.port),
        "certificateAuthority": nodeadm_node::encoding::to_base64(s.site.server.certificate.as_bytes()),
        "cidr": "172.20.0.0/16",
    });
    assert_eq!(node_config(&userdata)["cluster"], wanted);
    cluster.settle();
    assert_eq!(group.counts(), counts);
}

fn assert_template_launches(sites: &Sites, file: &str, kind: Kind, counts: Counts) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    cluster.apply(&cluster.template(file));
    assert_launches(&cluster, &cluster.group(kind, "workers"), counts);
}

fn the_default_template_launches_with_our_bytes(sites: &Sites) {
    assert_template_launches(sites, "cluster-template.yaml", Kind::Deployment, deployment(1));
}

fn the_machine_pool_template_launches_with_our_bytes(sites: &Sites) {
    assert_template_launches(sites, "cluster-template-machinepool.yaml", Kind::Pool, pool(1, 0));
}

fn the_managed_machine_pool_template_launches_with_our_bytes(sites: &Sites) {
    assert_template_launches(sites, "cluster-template-managed-machinepool.yaml", Kind::Managed, managed(1, 0));
}

fn the_topology_template_launches_with_our_bytes_and_a_patch_rolls_once(sites: &Sites) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    cluster.apply(&cluster.template("clusterclass-eks-nodeadm.yaml"));
    cluster.s.edit_template("eks-nodeadm", policy("Replace"));
    cluster.apply(&cluster.template("cluster-template-topology.yaml"));
    let group = cluster.topology_group(Kind::Deployment, "workers");
    assert_launches(&cluster, &group, deployment(1));

    let variables = json!([{"name": "region", "value": "us-west-2"}, {"name": "maxPods", "value": 20}]);
    cluster
        .s
        .api
        .patch(&cluster.s.core("Cluster", cluster.name()), json!({"spec": {"topology": {"variables": variables}}}));
    wait::until_eq(|| group.userdata().map(|userdata| max_pods_in(&userdata)), Some(json!(20)));
    cluster.settle();
    assert_eq!(group.counts(), deployment(2));
}

fn the_managed_example_launches_with_our_bytes(sites: &Sites) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    cluster.apply(&read_yaml(&tools::repository("examples/managed-node-group.yaml")));
    assert_launches(&cluster, &cluster.group_named(Kind::Managed, "managed-workers"), managed(1, 0));
}

fn the_main_example_launches_in_an_account_with_no_key_pair(sites: &Sites) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    cluster.apply(&read_yaml(&tools::repository("examples/machine-deployment.yaml")));
    let group = cluster.group_named(Kind::Deployment, "workers");
    wait::until_eq(|| group.instance_userdata().len(), 3);
    assert!(group.instance_userdata().iter().all(|userdata| userdata.contains("--node-labels=team=data")));
}

fn a_new_image_replaces_the_pools_that_look_one_up(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let groups = [cluster.group(Kind::Pool, "pool"), cluster.group(Kind::Managed, "managed")];
    for group in &groups {
        // No other test uses this version, so none sees the new image.
        let owner = group.owner_manifest("v1.32.0");
        cluster.apply(&[group.bootstrap_manifest(&policy("Freeze")), group.infrastructure_manifest(), owner]);
    }
    groups.iter().for_each(|group| drop(group.await_launch()));
    cluster.release_image("1.32");
    for group in &groups {
        // In place of CAPA's periodic look.
        cluster.s.api.patch(&Id::of(&group.infrastructure()), json!({"metadata": {"annotations": {"look": "now"}}}));
    }
    wait::until_eq(|| groups.each_ref().map(NodeGroup::counts), [pool(2, 1), managed(2, 1)]);
}

fn a_managed_pool_cannot_be_given_a_launch_template_later(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let group = cluster.group(Kind::Managed, "bare");
    let [config, infrastructure, owner] = group.manifest(&max_pods(10));
    let bare = merged(
        infrastructure.clone(),
        &json!({"spec": {"awsLaunchTemplate": null, "amiType": "AL2023_x86_64_STANDARD"}}),
    );
    cluster.apply(&[config, bare, owner]);
    assert_eq!((group.await_launch().as_str(), group.counts()), ("", managed(0, 0)));

    let addition = json!({"spec": {"awsLaunchTemplate": infrastructure["spec"]["awsLaunchTemplate"]}});
    let (_, message) = cluster.s.api.request("PATCH", &Id::of(&infrastructure).path(), Some(&addition)).unwrap_err();
    assert!(message.contains("spec.AWSLaunchTemplate") && message.contains("field is immutable"), "{message}");
}
