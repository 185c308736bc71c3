//! What `check` says of the image that CAPA would launch. The verdicts are model-labelled, from CAPA's source.

use nodeadm_checks::{Findings, rules};
use serde_json::{Value, from_value, json};

fn yaml(fields: &str) -> Value {
    serde_yaml::from_str(&format!("{{{fields}}}")).unwrap()
}

/// The rules that the group draws, each with a `!` if it stops joining.
fn verdict(kind: &str, infrastructure: Value, control_plane: &str, spec: &str) -> String {
    let object = from_value(json!({"spec": infrastructure})).unwrap();
    let control_plane = from_value(json!({"spec": yaml(control_plane)})).unwrap();
    let mut findings = Findings::default();
    rules::infrastructure::check(kind, &object, Some(&control_plane), &from_value(yaml(spec)).unwrap(), &mut findings);
    let each = findings.into_vec().into_iter();
    Vec::from_iter(each.map(|it| format!("{}{}", it.rule.id, if rules::stops_joining(&it) { "!" } else { "" })))
        .join(" ")
}

/// Lines of `verdict | launch settings | control plane's spec | spec`.
const TABLE: &str = r#"
 | STANDARD, instanceType: m7g.large | |
 | NVIDIA, instanceType: g5.xlarge | |
 | NVIDIA, instanceType: m5.large | |
 | NVIDIA, instanceType: zz9.large | |
ami-mismatch! | NVIDIA, instanceType: g5g.xlarge | |
ami-mismatch! | NVIDIA, instanceType: m7g.large | |
ami-mismatch! | STANDARD, rootVolume: {size: 19} | |
 | STANDARD, rootVolume: {size: 20} | |
 | ami: {id: ami-1}, rootVolume: {size: 8}, instanceType: g5g.xlarge | |
ami-driver | STANDARD, instanceType: g5.xlarge | |
ami-driver | STANDARD, instanceType: g5g.xlarge | |
ami-driver | STANDARD, instanceType: inf2.xlarge | |
ami-driver | NVIDIA, instanceType: trn1.2xlarge | |
 | STANDARD, instanceType: g5.xlarge | | preNodeadmCommands: [dnf install -y nvidia-driver]
ami-id! | ami: {id: "", eksLookupType: AmazonLinux2023} | |
ami-id! | ami: {id: AmazonLinux2023} | |
 | ami: {id: "resolve:ssm:/images/node"} | |
 | ami: {id: null, eksLookupType: AmazonLinux2023}, imageLookupFormat: "" | |
ami-lookup! | ami: {eksLookupType: ""} | |
operating-system! | STANDARD, imageLookupBaseOS: ubuntu-22.04 | |
operating-system! | STANDARD, imageLookupOrg: "111122223333" | |
operating-system! | STANDARD | imageLookupBaseOS: flatcar-stable |
operating-system! | imageLookupFormat: "amazon-eks-node-1.32-v*" | |
operating-system! | imageLookupBaseOS: amazon-2 | |
overridden | STANDARD, imageLookupFormat: "own-*" | |
 | imageLookupFormat: "own-*", imageLookupBaseOS: ubuntu-24.04 | |
 | instanceType: m5.large | imageLookupFormat: "own-*" |
 | ami: {id: ami-1} | imageLookupBaseOS: ubuntu-24.04 |
ami-mismatch! | imageLookupFormat: "amazon-eks-node-al2023-x86_64-standard-1.34-*", instanceType: m7g.large | |
ami-driver | imageLookupFormat: "amazon-eks-node-al2023-x86_64-nvidia-1.34-*", instanceType: inf2.xlarge | |
ami-driver! | STANDARD | | containerd: {config: "RUNTIMES\ndefault_runtime_name = 'nvidia'"}
ami-driver! | STANDARD | | containerd: {config: "RUNTIMES\nruntimes.runc.options.BinaryName = '/usr/bin/nvidia-container-runtime'"}
 | STANDARD | | containerd: {config: "RUNTIMES\ndefault_runtime_name = 'nvidia'"}, preNodeadmCommands: [nvidia-ctk runtime configure]
 | STANDARD | | containerd: {config: "RUNTIMES\nruntimes.nvidia.runtime_type = 'io.containerd.runc.v2'"}
 | NVIDIA | | containerd: {config: "RUNTIMES\ndefault_runtime_name = 'nvidia'"}
 | ami: {id: ami-1} | | containerd: {config: "RUNTIMES\ndefault_runtime_name = 'nvidia'"}
ami-driver | NVIDIA | | containerd: {config: "RUNTIMES\ndefault_runtime_name = 'runc'"}
no-effect | NVIDIA | | containerd: {config: "RUNTIMES\nruntimes.runc.cgroup_writable = true"}
 | NVIDIA | | containerd: {config: "RUNTIMES\nruntimes.runc.options.SystemdCgroup = true"}
"#;

#[test]
fn each_kind_of_launcher_gets_the_same_verdict() {
    let table = TABLE
        .replace("STANDARD", "ami: {eksLookupType: AmazonLinux2023}")
        .replace("NVIDIA", "ami: {eksLookupType: AmazonLinux2023GPU}")
        .replace("RUNTIMES", "[plugins.'io.containerd.cri.v1.runtime'.containerd]");
    for line in table.lines().filter(|line| !line.is_empty()) {
        let [wanted, launch, control_plane, spec] = Vec::from_iter(line.split('|').map(str::trim))[..] else {
            panic!("{line}")
        };
        let launch = yaml(&format!("{launch}, cloudInit: {{insecureSkipSecretsManager: true}}"));
        for (kind, infrastructure) in [
            ("AWSMachineTemplate", json!({"template": {"spec": launch}})),
            ("AWSMachinePool", json!({"awsLaunchTemplate": launch})),
            ("AWSManagedMachinePool", json!({"awsLaunchTemplate": launch, "amiType": "CUSTOM"})),
        ] {
            assert_eq!(verdict(kind, infrastructure, control_plane, spec), wanted, "{kind}: {line}");
        }
    }
}

#[test]
fn a_pool_has_one_image_for_all_its_types() {
    let lookup = "ami: {eksLookupType: AmazonLinux2023}";
    let rows: [(String, &[&str], &str); 8] = [
        (lookup.into(), &["m7g.large", "c7g.large"], "ami-mismatch!"),
        (lookup.into(), &["m7g.large", "zz9.large"], "ami-mismatch"),
        (format!("{lookup}, instanceType: m7g.large"), &["m7g.large", "c7g.large"], ""),
        (format!("{lookup}, instanceType: m7g.large"), &["m7g.large", "m7i.large"], "ami-mismatch"),
        (format!("{lookup}, instanceType: zz9.large"), &["m7g.large"], ""),
        (lookup.into(), &["m5.xlarge", "g4dn.xlarge"], ""),
        ("ami: {id: ami-1}".into(), &["m7g.large", "c7g.large"], ""),
        ("ami: {id: ami-1}".into(), &["m7g.large", "m7i.large"], "ami-mismatch"),
    ];
    for (launch, types, wanted) in rows {
        let overrides: Value = types.iter().map(|name| json!({"instanceType": name})).collect();
        let pool = json!({"awsLaunchTemplate": yaml(&launch), "mixedInstancesPolicy": {"overrides": overrides}});
        assert_eq!(verdict("AWSMachinePool", pool, "", ""), wanted, "{launch} on {types:?}");
    }
}

#[test]
fn ignition_hides_the_userdata_unless_it_is_left_unencrypted() {
    for (ignition, wanted) in [("{}", "capa-secrets-manager!"), ("{storageType: UnencryptedUserData}", "")] {
        let template = yaml(&format!("template: {{spec: {{ami: {{id: ami-1}}, ignition: {ignition}}}}}"));
        assert_eq!(verdict("AWSMachineTemplate", template, "", ""), wanted, "{ignition}");
    }
}
