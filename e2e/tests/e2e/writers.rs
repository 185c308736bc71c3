//! Two management clusters that use the same names in one AWS account.

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, items, text};
use nodeadm_e2e::scenario::{Restore, Scenario};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::fetch::{fetching_token, payload, payload_name};
use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_second_writer_is_reported_and_leaves_the_mirror_alone,
        a_restored_copy_takes_the_mirror_over,
        tearing_down_a_restored_copy_leaves_the_originals_payload,
    ]
}

/// The `writer` tag of an AWS secret.
fn writer_of(s: &Scenario, name: &str) -> Value {
    let (found, key) = (s.site.aws.describe(name), format!("{}writer", keys::PREFIX));
    items(&found["Tags"]).iter().find(|tag| tag["Key"] == key).map_or(Value::Null, |tag| tag["Value"].clone())
}

fn management_cluster_id(s: &Scenario) -> Value {
    s.api.get(&Id::new("v1", "Namespace", "", "kube-system"))["metadata"]["uid"].take()
}

fn a_second_writer_is_reported_and_leaves_the_mirror_alone(sites: &Sites) {
    let second_site = sites.second();
    let (first, _firsts_controller) = Scenario::running(sites.plain(), &[]);
    let name = first.mirror_name("machinepool", "p");
    first.add_pool("p", "AWSMachinePool", mirrored(max_pods(10)));
    first.await_condition("p", "Mirrored", "True");

    let second = Scenario::in_namespace(second_site, &first.namespace);
    second.add_cluster(&json!({}), &json!({}));
    second.add_pool("p", "AWSMachinePool", mirrored(max_pods(20)));
    let controller = second.start_controller(&[]);
    let complaint = second.await_complaint("p", "Mirrored", "another management cluster");
    assert!(complaint["reason"] == "MirrorFailed" && text(&complaint["message"]).contains("--secrets-manager-prefix"));
    assert_eq!(max_pods_in(&second.userdata("p")), 20);
    drop(controller);

    // Following the advice also retires the ledger of the contested name.
    let _controller = second.start_controller(&["--secrets-manager-prefix=second"]);
    second.await_condition("p", "Mirrored", "True");
    second.api.delete(&second.core("MachinePool", "p"));
    wait::until("its ledgers to go", || second.secrets("mirror").is_empty());
    assert_eq!(first.site.aws.writes(&name), ["CreateSecret"]);
    assert_eq!(first.site.aws.value(&name), Some(first.userdata("p")));
    assert_eq!(writer_of(&first, &name), management_cluster_id(&first));
}

fn a_restored_copy_takes_the_mirror_over(sites: &Sites) {
    let second_site = sites.second();
    let (original, lost) = Scenario::running(sites.plain(), &[]);
    let name = original.mirror_name("machinepool", "p");
    original.add_pool("p", "AWSMachinePool", mirrored(max_pods(10)));
    original.await_condition("p", "Mirrored", "True");
    drop(lost);

    let copy = Scenario::in_namespace(second_site, &original.namespace);
    let _controller = copy.start_controller(&[]);
    Restore::new(&copy).create(&original.back_up());
    copy.await_condition("p", "Mirrored", "True");
    copy.edit_config("p", max_pods(20));
    wait::until_eq(|| copy.site.aws.value(&name).map(|value| max_pods_in(&value)), Some(json!(20)));
    assert_eq!(writer_of(&copy, &name), management_cluster_id(&copy));

    // Should the original come back, the two must not take turns.
    let _returned = original.start_controller(&[]);
    original.await_complaint("p", "Mirrored", "another management cluster");
    assert_eq!(copy.site.aws.value(&name), Some(copy.userdata("p")));
}

fn tearing_down_a_restored_copy_leaves_the_originals_payload(sites: &Sites) {
    let second_site = sites.second();
    let (original, _originals_controller) = Scenario::running(sites.plain(), &[]);
    original.put_secret("registry", "token", "x");
    original.add_pool("p", "AWSManagedMachinePool", fetching_token());
    let name = payload_name(&original, "p");
    let stored = payload(&original, &name).unwrap();

    let copy = Scenario::in_namespace(second_site, &original.namespace);
    Restore::new(&copy).create(&original.back_up());
    let controller = copy.start_controller(&[]);
    copy.await_condition("p", "Mirrored", "True");
    controller.settle();
    [copy.core("MachinePool", "p"), copy.cluster()].iter().for_each(|id| copy.api.delete(id));
    wait::until("the copy's ledger to go", || copy.secrets("payload").is_empty());
    assert_eq!(payload(&original, &name), Some(stored));
    assert_eq!(original.site.aws.writes(&name), ["CreateSecret"]);
    copy.await_event("SecretOrphaned", &[&name]);
}
