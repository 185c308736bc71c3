//! A real node joins with the controller's userdata, and is what the spec says.

use std::fs;
use std::path::Path;

use nodeadm_api::{CONFIG_KIND, TEMPLATE_KIND, keys};
use nodeadm_e2e::api::{Id, items, merged, read_yaml, text};
use nodeadm_e2e::join::{Containerd, Instance, MIRROR, MIRROR_LOGIN, NEEDS};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{tools, wait};
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::{Sites, Test, node_settings, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NEEDS;
        every_example_joins,
        a_node_is_what_its_spec_says_in_mirror_mode_on_containerd_1,
        a_node_is_what_its_spec_says_in_fetch_mode_on_containerd_2,
        a_node_registers_only_once_the_cluster_takes_its_role,
    ];
    let with = |release| [&NEEDS[..], &[tools::Need::BuiltContainerd(release)]].concat();
    all.extend(tests![with("2.2"); a_node_is_what_its_spec_says_on_containerd_2_2]);
    all.extend(tests![with("2.3"); a_node_is_what_its_spec_says_on_containerd_2_3]);
    all
}

/// Runs a pod from Docker Hub, which only the mirror may have served.
#[track_caller]
fn pull_from_the_mirror(instance: &Instance, image: &str) {
    let earlier = instance.requests("registry").len();
    instance.run_pod(image);
    let requests = instance.requests("registry").split_off(earlier);
    let is_served = |request: &String| request.starts_with("registry.example.com ") && request.ends_with(" 200");
    assert!(!requests.is_empty() && requests.iter().all(is_served), "{requests:#?}");
}

/// Checks the node against its spec on first boot and after a reboot, and returns the userdata.
fn join_and_reboot(s: &Scenario, mode: &str, containerd: Containerd, runtime: &str) -> String {
    MIRROR_LOGIN.iter().for_each(|(key, value)| s.put_secret("login", key, value));
    let taint = json!({"key": "dedicated", "value": "data", "effect": "NoSchedule"});
    let mirror = json!({"url": MIRROR, "auth": {"secret": {"name": "login"}}});
    let spec = json!({
        "secretsManager": {"mode": mode},
        "ignoreChecks": if mode == "Fetch" { vec![] } else { vec!["secret-in-userdata"] },
        "kubelet": {"labels": {"team": "data"}, "taints": [taint], "config": {"maxPods": 17, "podPidsLimit": 999}},
        "containerd": {"registries": [{"host": "docker.io", "mirrors": [mirror]}]},
        "preNodeadmCommands": ["echo pre >>/var/log/commands"],
        "postNodeadmCommands": ["echo post >>/var/log/commands"],
    });
    let mut instance = Instance::of(s, spec);
    instance.containerd = containerd;
    let check = |instance: &Instance, image: &str| {
        let node = instance.await_ready();
        assert_eq!(node["metadata"]["labels"]["team"], "data");
        assert!(items(&node["spec"]["taints"]).contains(&taint), "{}", node["spec"]);
        assert_eq!(node["spec"]["providerID"], format!("aws:///us-west-2a/{}", instance.id()));
        assert_eq!(node["status"]["capacity"]["pods"], "17");
        assert!(text(&node["status"]["nodeInfo"]["containerRuntimeVersion"]).starts_with(runtime), "{node}");
        assert_eq!(instance.configz()["podPidsLimit"], 999);
        pull_from_the_mirror(instance, image);
        instance.await_success();
        assert_eq!(instance.read("/var/log/commands"), "pre\npost\n");
        wait::until_eq(|| instance.node()["metadata"]["annotations"][keys::RESULT].take(), "succeeded");
    };
    instance.power_on();
    check(&instance, "first:1");
    let before = instance_fetches(s);
    assert_eq!(before, usize::from(mode == "Fetch"));
    instance.reboot();
    check(&instance, "second:1");
    assert_eq!(instance_fetches(s), before);
    s.userdata(instance.id())
}

/// Counts how often the node has called Secrets Manager.
fn instance_fetches(s: &Scenario) -> usize {
    s.site.aws.calls(&s.namespace).iter().filter(|call| call["key"] == "NODE").count()
}

fn a_node_is_what_its_spec_says_in_mirror_mode_on_containerd_1(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let userdata = join_and_reboot(&s, "Mirror", Containerd::V1, "containerd://1.7.");
    let machine = &s.api.list(&s.config(""), "")[0];
    wait::until_eq(|| s.site.aws.value(text(&machine["status"]["secretsManagerName"])), Some(userdata));
}

fn a_node_is_what_its_spec_says_in_fetch_mode_on_containerd_2(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let userdata = join_and_reboot(&s, "Fetch", Containerd::V2, "containerd://2.");
    assert!(!userdata.contains(&to_base64(b"puller:change-me")));
}

fn a_node_is_what_its_spec_says_on_containerd_2_2(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    join_and_reboot(&s, "Fetch", Containerd::Built("2.2"), "containerd://2.2.");
}

fn a_node_is_what_its_spec_says_on_containerd_2_3(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    join_and_reboot(&s, "Mirror", Containerd::Built("2.3"), "containerd://2.3.");
}

fn a_node_registers_only_once_the_cluster_takes_its_role(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let mut instance = Instance::of(&s, json!({}));
    instance.refuse_role(true);
    instance.power_on();
    let is_refusal = |line: &str| line.contains("Unable to register node") && line.contains("Unauthorized");
    wait::until("kubelet to be refused", || instance.journal("kubelet").lines().any(is_refusal));
    assert_eq!(instance.node(), Value::Null);
    instance.refuse_role(false);
    instance.await_node();
}

fn every_example_joins(sites: &Sites) {
    let files = ["examples", "examples/fleet"].map(|folder| fs::read_dir(tools::repository(folder)).unwrap());
    let files = files.into_iter().flatten().map(|file| file.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml")).collect();
    assert!(files.len() >= 8);
    std::thread::scope(|scope| {
        for half in files.chunks(files.len().div_ceil(2)) {
            scope.spawn(|| half.iter().for_each(|file| join_example(sites, file)));
        }
    });
}

/// Boots each config and template in the file, as a Machine of the test's cluster.
fn join_example(sites: &Sites, file: &Path) {
    eprintln!("joining {}", file.display());
    let objects = read_yaml(file);
    let specs = objects.iter().filter_map(|object| match text(&object["kind"]) {
        CONFIG_KIND => Some((object, &object["spec"])),
        TEMPLATE_KIND => Some((object, &object["spec"]["template"]["spec"])),
        _ => None,
    });
    let specs: Vec<_> = specs.collect();
    assert!(!specs.is_empty(), "{file:?} has no config");
    for (object, spec) in specs {
        let mut s = Scenario::new(sites.joinable());
        let is_ipv6 = text(&spec["cluster"]["cidr"]).contains(':');
        let ipv6 = json!({"spec": {"network": {"vpc": {"ipv6": {"cidrBlock": "2001:db8:1:100::/56"}}}}});
        s.add_cluster(&json!({}), &if is_ipv6 { ipv6 } else { json!({}) });
        let _controller = s.start_controller(&[]);
        if object["apiVersion"] != s.group.api_version() {
            s.group = nodeadm_api::Group::Shared;
            let config = s.config("");
            wait::until("the shared group", || s.api.request("GET", &config.collection(), None).is_ok());
        }
        let mut instance = Instance::new(s.site);
        for input in objects.iter().filter(|object| object["apiVersion"] == "v1") {
            let mut input = merged(input.clone(), &json!({"metadata": {"namespace": s.namespace}}));
            // The example says to put one's own CA in.
            if Id::of(&input).name == "corporate-ca" {
                input["data"]["ca.crt"] = instance.proxy_ca().into();
            }
            s.api.create(&input);
        }
        // There is no GPU, and no package repository.
        ["dnf", "yum", "nvidia-smi"].iter().for_each(|program| instance.add_program(program, "true"));
        instance.set_spec(&s, if spec.is_null() { json!({}) } else { spec.clone() });
        instance.power_on();
        check_example(&instance, spec, is_ipv6);
        // The cloud controller gives a Node this label.
        let node =
            merged(instance.node(), &json!({"metadata": {"labels": {"node.kubernetes.io/instance-type": "m5.large"}}}));
        let doctor = node_settings::doctor(&s, instance.id(), &node, &instance.configz());
        assert!(
            doctor.stdout.contains("its labels, taints, pod limit and kubelet config are the spec's"),
            "{doctor:#?}"
        );
    }
}

fn check_example(instance: &Instance, spec: &Value, is_ipv6: bool) {
    let (node, kubelet) = (instance.await_ready(), &spec["kubelet"]);
    instance.await_success();
    assert_holds(&node["metadata"]["labels"], &kubelet["labels"]);
    for taint in items(&kubelet["taints"]) {
        assert!(items(&node["spec"]["taints"]).contains(taint), "{}", node["spec"]);
    }
    let config = instance.configz();
    assert_holds(&config, &kubelet["config"]);
    assert_eq!(text(&config["clusterDNS"][0]).contains(':'), is_ipv6);
    if kubelet["maxPodsExpression"].is_string() || kubelet["podCapacity"]["prefixDelegation"] == true {
        // Without prefixes, this instance type has 29.
        assert_eq!(node["status"]["capacity"]["pods"], "110");
    }
    for file in items(&spec["files"]).iter().filter(|file| file["content"].is_string()) {
        assert_eq!(instance.read(text(&file["path"])), file["content"]);
    }
    if spec["containerd"]["registries"].is_array() {
        pull_from_the_mirror(instance, "busybox:1");
    } else {
        instance.run_pod("busybox:1");
    }
    let is_proxied = instance.requests("proxy").contains(&"CONNECT registry-1.docker.io:443".to_owned());
    assert_eq!(is_proxied, spec["proxy"].is_object());
}

/// Asserts that every value in `wanted` is at the same place in `found`. kubelet spells the duration `5m` as `5m0s`.
#[track_caller]
fn assert_holds(found: &Value, wanted: &Value) {
    match wanted {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_holds(&found[key], value)),
        _ => assert!(found == wanted || *found == format!("{}0s", text(wanted)), "{found} is not {wanted}"),
    }
}
