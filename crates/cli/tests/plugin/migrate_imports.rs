//! `migrate` on userdata, and on Karpenter's and eksctl's files.

use nodeadm_e2e::api::yaml_documents;
use nodeadm_e2e::cli::run;
use nodeadm_node::encoding::{gzip, to_base64};
use serde_json::{Value, json};

pub const NODE_CONFIG: &str = "application/node.eks.aws";
pub const SCRIPT: &str = "text/x-shellscript";
pub const CLOUD_CONFIG: &str = "text/cloud-config";

/// The spec of each template by its name, and the notes.
#[track_caller]
pub fn import(input: impl AsRef<[u8]>) -> (Value, String) {
    let outcome = run(&["migrate", "-"], input);
    assert_eq!(outcome.code, 0, "{outcome:#?}");
    let specs = yaml_documents(&outcome.stdout).into_iter().filter(|found| !found.is_null()).map(|found| {
        assert_eq!(found["kind"], "NodeadmConfigTemplate");
        (found["metadata"]["name"].as_str().unwrap().to_owned(), found["spec"]["template"]["spec"].clone())
    });
    (specs.collect(), outcome.stderr)
}

#[track_caller]
pub fn import_one(input: impl AsRef<[u8]>) -> (Value, String) {
    let (specs, notes) = import(input);
    let specs: Vec<&Value> = specs.as_object().unwrap().values().collect();
    assert_eq!(specs.len(), 1, "{notes}");
    (specs[0].clone(), notes)
}

#[track_caller]
pub fn says(notes: &str, wanted: &[&str]) {
    wanted.iter().for_each(|text| assert!(notes.contains(text), "no {text:?} in:\n{notes}"));
}

/// Further headers may follow a part's type.
pub fn multipart<T: AsRef<str>>(parts: &[(&str, T)]) -> String {
    let parts: String =
        parts.iter().map(|(kind, body)| format!("--cut\nContent-Type: {kind}\n\n{}\n", body.as_ref())).collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"cut\"\n\n{parts}--cut--\n")
}

pub fn node_config(spec: &str) -> String {
    format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {spec}\n")
}

#[test]
fn userdata_gives_the_same_however_it_is_saved() {
    let first =
        node_config("{cluster: {name: a}, kubelet: {config: {maxPods: 44, cpuCFSQuota: true}, flags: [--v=1]}}");
    let second = node_config("{kubelet: {config: {maxPods: 58}, flags: [--v=2]}}");
    let plain = multipart(&[
        (NODE_CONFIG, first.as_str()),
        (SCRIPT, "#!/bin/bash\necho $UNSET é\n"),
        (NODE_CONFIG, &to_base64(&gzip(second.as_bytes()))),
    ]);
    let wanted = json!({
        "kubelet": {"config": {"maxPods": 58, "cpuCFSQuota": true}, "flags": ["--v=1", "--v=2"]},
        "files": [{
            "path": "/var/lib/imported-scripts/script-001", "permissions": "0700", "content": "#!/bin/bash\necho $UNSET é\n",
        }],
        "preNodeadmCommands": ["/var/lib/imported-scripts/script-001 || true"],
    });
    let forms: [Vec<u8>; 10] = [
        json!(to_base64(plain.as_bytes())).to_string().into(),
        plain.clone().into(),
        plain.replace('\n', "\r\n").into(),
        format!("\u{feff}\n{plain}").into(),
        plain.replace("--cut--\n", "").into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        to_base64(plain.as_bytes()).into(),
        gzip(plain.as_bytes()),
        to_base64(&gzip(plain.as_bytes())).into(),
        json!({"UserData": {"Value": to_base64(plain.as_bytes())}}).to_string().into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        let (spec, notes) = import_one(form);
        assert_eq!(spec, wanted, "form {index}");
        says(&notes, &["cluster.name is left out"]);
    }
    assert_eq!(import_one(to_base64(second.as_bytes())).0["kubelet"]["config"]["maxPods"], 58);
}

#[test]
fn scripts_run_in_cloud_inits_order_and_are_checked() {
    let named = |file: &str| format!("{SCRIPT}\nContent-Disposition: attachment; filename={file}");
    let (spec, notes) = import_one(multipart(&[
        (&named("z.sh"), "#!/bin/bash\nlast"),
        (CLOUD_CONFIG, "runcmd: [[echo, a b]]\nbootcmd: [early]"),
        (SCRIPT, "#!/bin/sh\n# why\n/etc/eks/bootstrap.sh prod"),
        (&named("a.sh"), "#!/bin/bash\nreplaced"),
        (&named("a.sh"), "#!/usr/bin/python3\nprint(1)"),
        ("text/x-include-url", "https://example.com/hunter2"),
    ]));
    let lines =
        ["early", "/var/lib/imported-scripts/script-001", "# why", "/etc/eks/bootstrap.sh prod", "echo 'a b'", "last"];
    let wanted = lines.map(|line| if line == "# why" { line.to_owned() } else { format!("{line} || true") });
    assert_eq!(spec["preNodeadmCommands"], json!(wanted));
    says(&notes, &["in part 3: on Amazon Linux 2023 bootstrap.sh", "part 4 is not carried", "part 6 is not carried"]);
    says(&notes, &["bootcmd ran on every boot"]);
    assert!(!notes.contains("hunter2"));

    let (_, notes) = import_one("#!/bin/bash\nset -e\namazon-linux-extras install \"$A\"\n");
    says(&notes, &["in the userdata: Amazon Linux 2023 has no amazon-linux-extras"]);
}

#[test]
fn cloud_config_goes_to_our_fields() {
    let (spec, notes) = import_one(
        "#cloud-config
write_files: [{path: /etc/a, content: YQ==, encoding: b64, permissions: 0640}]
users: [default, {name: ops, groups: [wheel, adm], sudo: [ALL=(ALL) ALL], lock_passwd: false, uid: 7}]
ntp: {servers: [time.example.com], pools: [pool.example.com]}
disk_setup: {/dev/xvdb: {layout: true, table_type: gpt}, /dev/xvdc: {layout: [50, 50]}}
fs_setup: [{device: /dev/xvdb1, filesystem: xfs, label: data}]
mounts: [[LABEL=data, /data, xfs, defaults, 0, 2]]
ca_certs: {trusted: [PEM], remove_defaults: true}
packages: [jq, [git, '2.40']]
timezone: UTC
",
    );
    let wanted = json!({
        "files": [{"path": "/etc/a", "content": "YQ==", "encoding": "base64", "permissions": "0640"}],
        "users": [{"name": "ops", "groups": "wheel,adm", "sudo": "ALL=(ALL) ALL", "lockPassword": false}],
        "ntp": {"enabled": true, "servers": ["time.example.com"]},
        "diskSetup": {
            "partitions": [{"device": "/dev/xvdb", "layout": true, "tableType": "gpt"}],
            "filesystems": [{"device": "/dev/xvdb1", "filesystem": "xfs", "label": "data"}],
        },
        "mounts": [["LABEL=data", "/data", "xfs", "defaults", "0", "2"]],
        "trustedCAs": [{"content": "PEM"}],
        "preNodeadmCommands": ["dnf install -y jq git-2.40 || true"],
    });
    assert_eq!(spec, wanted);
    says(&notes, &["uid is not", "pools is not", "/dev/xvdc", "remove_defaults is not", "timezone is not"]);

    let appending = format!("{CLOUD_CONFIG}\nMerge-Type: list(append)+dict(recurse_list)+str()");
    let (spec, notes) = import_one(multipart(&[
        (CLOUD_CONFIG, "runcmd: [a]"),
        (CLOUD_CONFIG, "runcmd: [b]"),
        (&appending, "runcmd: [c]"),
    ]));
    assert_eq!(spec["preNodeadmCommands"], json!(["b || true", "c || true"]));
    says(&notes, &["the earlier runcmd is not carried over"]);
}

fn node_class(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}, "spec": spec})
}

fn node_pool(name: &str, template: Value) -> Value {
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": {"template": template}})
}

fn stream(documents: &[Value]) -> String {
    nodeadm_node::yaml::to_stream(documents).unwrap()
}

#[test]
fn karpenters_settings_win_over_its_userdata() {
    let class = json!({
        "amiSelectorTerms": [{"alias": "al2023@latest"}],
        "role": "nodes",
        "instanceStorePolicy": "RAID0",
        "kubelet": {"maxPods": 20},
        "userData": node_config("{kubelet: {config: {maxPods: 44, podPidsLimit: 900}}}"),
    });
    let taints =
        [json!({"key": "gpu", "effect": "NoSchedule"}), json!({"key": "cni", "value": "x", "effect": "NoExecute"})];
    let node = json!({"nodeClassRef": {"name": "shared"}, "taints": [taints[0]], "startupTaints": [taints[1]]});
    let (specs, notes) = import(stream(&[
        node_pool("gpu", json!({"metadata": {"labels": {"team": "ml"}}, "spec": node})),
        node_pool("orphan", json!({"spec": {"nodeClassRef": {"name": "absent"}}})),
        node_class("shared", class),
        node_class("alone", json!({"amiFamily": "AL2023", "userData": "#!/bin/bash\nhello\n"})),
        node_class("rocket", json!({"amiSelectorTerms": [{"alias": "bottlerocket@latest"}]})),
    ]));
    let wanted = json!({
        "gpu": {
            "instance": {"localStorage": {"strategy": "RAID0"}},
            "kubelet": {"config": {"maxPods": 20, "podPidsLimit": 900}, "labels": {"team": "ml"}, "taints": taints},
        },
        "alone": {"preNodeadmCommands": ["hello || true"]},
    });
    assert_eq!(specs, wanted);
    says(&notes, &["role are not carried over: that belongs on the AWSMachineTemplate", "\"absent\" is not in these"]);
    says(&notes, &["only the AMI families"]);
}

#[test]
fn what_karpenter_never_gave_to_kubelet_is_left_out() {
    let class = json!({
        "amiFamily": "AL2023",
        "kubelet": {"kubeReserved": {"cpu": "max(60, vcpus * 30)", "memory": "1Gi"}},
        "userData": node_config("{kubelet: {maxPodsExpression: '50', config: {maxPods: 44}}}"),
    });
    let labels = json!({"team": "ml", "node-role.kubernetes.io/gpu": "", "node.kubernetes.io/pool": "a"});
    let pool = json!({"metadata": {"labels": labels}, "spec": {"nodeClassRef": {"name": "c"}}});
    let (specs, notes) = import(stream(&[node_pool("p", pool), node_class("c", class)]));
    let labels = json!({"team": "ml", "node.kubernetes.io/pool": "a"});
    assert_eq!(specs, json!({"p": {"kubelet": {"config": {"kubeReserved": {"memory": "1Gi"}}, "labels": labels}}}));
    says(&notes, &["maxPods in userData is not", "maxPodsExpression in userData is not", "kubeReserved.cpu is not"]);
    says(&notes, &["node-role.kubernetes.io/gpu"]);
}

#[test]
fn a_requirement_of_the_users_own_is_a_label() {
    let requirement = |key: &str, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
    let requirements = [
        requirement("kubernetes.io/arch", &["amd64"]),
        requirement("karpenter.k8s.aws/instance-family", &["inf2"]),
        requirement("example.com/team", &["reports"]),
        requirement("tier", &["a", "b"]),
        requirement("node-role.kubernetes.io/batch", &["true"]),
    ];
    let taints = json!([{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}]);
    let pool = json!({"spec": {"nodeClassRef": {"name": "c"}, "requirements": requirements, "startupTaints": taints}});
    let (spec, notes) = import_one(stream(&[node_pool("p", pool), node_class("c", json!({"amiFamily": "AL2023"}))]));
    assert_eq!(spec, json!({"kubelet": {"labels": {"example.com/team": "reports"}}}));
    says(&notes, &["label tier in requirements is not", "kubernetes.io/arch", "kubernetes.io/batch", "Neuron image"]);
}

#[test]
fn what_karpenter_adds_for_one_instance_is_left_out() {
    let in_config = node_config(
        "{kubelet: {config: {registerWithTaints: [{key: karpenter.sh/unregistered, effect: NoExecute}]}, \
         flags: ['--node-labels=\"karpenter.sh/nodepool=a,team=data,karpenter.sh/controller=true\"']}}",
    );
    let in_flag = node_config(
        "{kubelet: {flags: [--v=2 --register-with-taints, 'karpenter.sh/unregistered:NoExecute,a:NoSchedule']}}",
    );
    let labels = json!(["--node-labels=team=data,karpenter.sh/controller=true"]);
    for (config, flags) in [(in_config, labels), (in_flag, json!(["--v=2", "--register-with-taints=a:NoSchedule"]))] {
        for input in [multipart(&[(NODE_CONFIG, &config)]), config] {
            let (spec, notes) = import_one(input);
            assert_eq!(spec, json!({"kubelet": {"flags": flags}}));
            says(&notes, &["karpenter.sh/unregistered", "nothing would take it off"]);
        }
    }
}

#[test]
fn a_custom_family_takes_only_its_userdata() {
    let userdata = node_config("{kubelet: {config: {maxPods: 44}}}");
    let class = json!({"amiFamily": "Custom", "kubelet": {"maxPods": 20}, "userData": userdata});
    let (spec, notes) = import_one(stream(&[node_class("c", class)]));
    assert_eq!(spec, json!({"kubelet": {"config": {"maxPods": 44}}}));
    says(&notes, &["kubelet is not carried over"]);
    let by_alias =
        json!({"amiFamily": "Custom", "amiSelectorTerms": [{"alias": "al2@latest"}], "userData": "#!/bin/sh\nhi"});
    assert_eq!(import_one(stream(&[node_class("c", by_alias)])).0, json!({"preNodeadmCommands": ["hi || true"]}));
}

#[test]
fn eksctls_accelerated_groups_are_told_their_image() {
    for (types, said) in [
        ("instanceType: trn1.2xlarge", "Neuron image"),
        ("instanceTypes: [m7g.large, g5g.xlarge]", "NVIDIA image for Arm"),
        ("instancesDistribution: {instanceTypes: [p5.48xlarge]}", "AmazonLinux2023GPU"),
        ("instanceTypes: [m7g.large, g4ad.xlarge, i4i.large]", ""),
    ] {
        let (_, notes) =
            import(format!("apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nnodeGroups: [{{{types}}}]"));
        assert!(notes.contains(said) && notes.contains("needs the") != said.is_empty(), "{notes}");
    }
}

#[test]
fn each_of_eksctls_node_groups_becomes_a_template() {
    let (specs, notes) = import(
        "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod}
nodeGroups:
- name: Old_Form
  instanceType: m5.large
  labels: {tier: 1}
  taints: {a: 'x:NoSchedule', b: NoExecute}
  maxPodsPerNode: 30
  kubeletExtraConfig: {maxPods: 10, podPidsLimit: 900}
  preBootstrapCommands: [dnf install -y jq]
- {name: windows, amiFamily: WindowsServer2022CoreContainer}
managedNodeGroups:
- name: managed
  labels: {a: b, c: d}
  taints: [{key: a, value: x, effect: NoSchedule}]
  maxPodsPerNode: 30
  overrideBootstrapCommand: |
    apiVersion: node.eks.aws/v1alpha1
    kind: NodeConfig
    spec: {kubelet: {config: {maxPods: 40}, flags: [--node-labels=a=z]}}
",
    );
    let taint = json!({"key": "a", "value": "x", "effect": "NoSchedule"});
    let wanted = json!({
        "old-form": {
            "kubelet": {
                "config": {"maxPods": 30, "podPidsLimit": 900},
                "labels": {"tier": "1"},
                "taints": [taint, {"key": "b", "effect": "NoExecute"}],
            },
            "preNodeadmCommands": ["dnf install -y jq || true"],
        },
        "managed": {
            "kubelet": {"config": {"maxPods": 40}, "flags": ["--node-labels=a=z"], "labels": {"c": "d"}, "taints": [taint]},
        },
    });
    assert_eq!(specs, wanted);
    says(&notes, &["instanceType is not carried over: that belongs on the AWSMachineTemplate", "nodeGroups[1] is not"]);
}

#[test]
fn userdata_that_cannot_be_read_whole_is_refused() {
    let large = format!("#!/bin/sh\n{}", "#".repeat(600_000));
    let packed = (format!("{SCRIPT}\nContent-Transfer-Encoding: base64"), to_base64(&gzip(large.as_bytes())));
    let nested: String =
        (0..5000).map(|depth| format!("Content-Type: multipart/mixed; boundary=b{depth}x\n\n--b{depth}x\n")).collect();
    let cases: [(Vec<u8>, &str); 7] = [
        (multipart(&[(SCRIPT, "#!/bin/sh"); 101]).into(), "limit of 100 parts"),
        (nested.into(), "limit of 100 parts"),
        (multipart(&[(packed.0.as_str(), &packed.1); 2]).into(), "limit of 1024 KiB"),
        (large.repeat(2).into(), "limit of 1024 KiB"),
        (multipart(&[(SCRIPT, "#!/bin/sh")]).replace("\"cut\"", "other").into(), "MIME boundary"),
        (gzip(b"#!/bin/sh\ntrue\n")[..15].to_vec(), "damaged"),
        (to_base64(b"[settings.kubernetes]\n").into(), "something other than"),
    ];
    for (input, wanted) in cases {
        let outcome = run(&["migrate", "-"], input);
        assert!(outcome.code != 0 && outcome.stdout.is_empty(), "{wanted}: {outcome:#?}");
        says(&outcome.stderr, &[wanted]);
    }
}

/// Makes settings with values that stand nowhere else, and remembers what a note would call each.
struct Settings {
    rng: fastrand::Rng,
    made: Vec<(String, String)>,
}

impl Settings {
    fn value(&mut self, name: &str) -> String {
        let value = format!("v{}v", self.made.len());
        self.made.push((name.to_owned(), value.clone()));
        value
    }

    /// Adds some of these keys and an unknown one, now and then with a value of the wrong shape.
    /// A note may name `owner` for one of the known keys.
    fn add(&mut self, mut map: Value, owner: &str, keys: &str) -> Value {
        let unknown = format!("k{}k", self.made.len());
        for key in keys.split_whitespace().chain([unknown.as_str()]) {
            if self.rng.bool() {
                let value = self.value(if owner.is_empty() || key == unknown { key } else { owner });
                map[key] = match self.rng.u8(..8) {
                    0 => json!([value]),
                    1 => json!({"odd": value}),
                    _ => json!(value),
                };
            }
        }
        map
    }

    fn userdata(&mut self) -> String {
        let mut parts = Vec::new();
        for number in 1..=self.rng.usize(2..6) {
            let name = format!("part {number}");
            parts.push(match self.rng.u8(..5) {
                0 => (SCRIPT, format!("#!/bin/bash\necho {}", self.value(&name))),
                1 => ("text/x-include-url", self.value(&name)),
                2 => ("text/cloud-boothook", format!("cd {}", self.value(&name))),
                3 => {
                    let flags = json!({"flags": [format!("--node-labels={}=a", self.value(&name))]});
                    let kubelet = self.add(flags, "", "");
                    (NODE_CONFIG, node_config(&self.add(json!({"kubelet": kubelet}), "", "").to_string()))
                }
                _ if parts.iter().any(|(kind, _)| *kind == CLOUD_CONFIG) => (SCRIPT, self.value(&name)),
                _ => {
                    let config = json!({
                        "write_files": [self.add(json!({"path": "/a"}), "write_files[0]", "content owner encoding source")],
                        "users": [self.add(json!({"name": "a"}), "users[0]", "gecos groups sudo passwd hashed_passwd")],
                        "fs_setup": [self.add(json!({}), "fs_setup[0]", "device filesystem label cmd")],
                        "runcmd": [self.value("runcmd")],
                    });
                    (CLOUD_CONFIG, self.add(config, "", "ntp mounts bootcmd packages ca_certs disk_setup").to_string())
                }
            });
        }
        multipart(&parts)
    }

    fn karpenter(&mut self) -> String {
        let class = json!({"amiFamily": "AL2023", "userData": self.userdata()});
        let class = self.add(class, "", "role tags kubelet instanceStorePolicy");
        let taint = self.add(json!({"effect": "NoSchedule"}), "taints[0]", "key value");
        let node = self.add(json!({"nodeClassRef": {"name": "c"}, "taints": [taint]}), "", "startupTaints expireAfter");
        let template = json!({"metadata": self.add(json!({}), "", "labels annotations"), "spec": node});
        stream(&[node_class("c", class), node_pool("p", self.add(template, "", ""))])
    }

    fn eksctl(&mut self) -> String {
        let keys = "labels taints ssh kubeletExtraConfig clusterDNS maxPodsPerNode preBootstrapCommands \
                    overrideBootstrapCommand launchTemplate minSize";
        let list = if self.rng.bool() { "nodeGroups" } else { "managedNodeGroups" };
        let group = self.add(json!({"name": "a"}), "", keys);
        let config = json!({"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", list: [group]});
        stream(&[self.add(config, "", "vpc iam")])
    }
}

#[test]
fn every_setting_is_carried_over_or_named_without_its_value() {
    let (mut carried, mut named) = (0, 0);
    for seed in 0..60 {
        let mut settings = Settings { rng: fastrand::Rng::with_seed(seed), made: Vec::new() };
        let input = [Settings::userdata, Settings::karpenter, Settings::eksctl][seed as usize % 3](&mut settings);
        let (specs, notes) = import(&input);
        let specs = specs.to_string();
        for (name, value) in settings.made {
            if specs.contains(&value) {
                carried += 1;
            } else {
                let names =
                    |note: &str| note.contains(&name) && (note.contains("not carried") || note.contains("ignores"));
                assert!(notes.lines().any(names), "seed {seed} lost {name} ({value}):\n{input}\n{notes}");
                assert!(!notes.contains(&value), "seed {seed} shows {value}:\n{notes}");
                named += 1;
            }
        }
    }
    assert!(carried > 100 && named > 100, "{carried} carried, {named} named");
}
