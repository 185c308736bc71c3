//! What `check` says of a spec beside the objects that launch its instances. The verdicts are model-labelled.

use nodeadm_api::spec::Spec;
use nodeadm_checks::{Finding, Findings, rules};
use nodeadm_node::capacity::{InstanceType, Sizing, Unknown};
use serde_json::{Value, from_value, json};

fn yaml(fields: &str) -> Value {
    serde_yaml::from_str(&format!("{{{fields}}}")).unwrap()
}

fn spec(fields: &str) -> Spec {
    from_value(yaml(fields)).unwrap()
}

fn findings(kind: &str, infrastructure: Value, spec: &Spec) -> Vec<Finding> {
    let mut findings = Findings::ignoring(&spec.ignore_checks);
    rules::infrastructure::check(
        kind,
        &from_value(json!({"spec": infrastructure})).unwrap(),
        None,
        spec,
        &mut findings,
    );
    findings.into_vec()
}

fn on_types(types: &[&str], spec: &Spec) -> Vec<Finding> {
    let overrides: Value = types.iter().map(|name| json!({"instanceType": name})).collect();
    // The overrides replace this type, on which little would fit.
    let launch_template = json!({"ami": {"id": "ami-1"}, "instanceType": "t3.nano"});
    let pool = json!({"awsLaunchTemplate": launch_template, "mixedInstancesPolicy": {"overrides": overrides}});
    findings("AWSMachinePool", pool, spec)
}

/// Each finding's rule, after a `~` if it is a warning, and its path.
fn verdict(found: &[Finding]) -> String {
    let each = found.iter().map(|it| format!("{}{} {}", if it.is_error() { "" } else { "~" }, it.rule.id, it.path));
    each.collect::<Vec<_>>().join(", ")
}

const UNCAPPED: &str = "kubelet: {maxPodsExpression: 'default_enis * (ips_per_eni - 1) * 16 + 2'}";

/// Lines of `types | spec | verdict`.
const TABLE: &str = "
c5.large | kubelet: {maxPodsExpression: 'max_pods * 16', config: {maxPods: 110}} | instance-too-small spec.kubelet.maxPodsExpression
c5.large | kubelet: {maxPodsExpression: 'max_pods * 16', config: {kubeReserved: {memory: 1Gi}}} |
c5.large | kubelet: {maxPodsExpression: 'max_pods * 16', flags: [--kube-reserved=cpu=100m]} |
zz9.large | kubelet: {config: {systemReserved: {memory: 9Ti}}} | ~unchecked spec.kubelet.config.systemReserved
zz9.large | kubelet: {flags: [--v=2]} |
t3.micro | kubelet: {maxPodsExpression: '110'} | instance-too-small spec.kubelet.maxPodsExpression
t3.nano | kubelet: {podCapacity: {prefixDelegation: true}} | instance-too-small spec.kubelet.podCapacity
t3.small | kubelet: {podCapacity: {prefixDelegation: true}} |
t2.large | kubelet: {podCapacity: {prefixDelegation: true}} | ~instance-too-small spec.kubelet.podCapacity.prefixDelegation
m5.metal | kubelet: {podCapacity: {prefixDelegation: true}} |
t3.micro | kubelet: {podCapacity: {reservedENIs: 2}} | ~instance-too-small spec.kubelet.podCapacity.reservedENIs
m5.large | kubelet: {config: {systemReserved: {memory: 7518Mi}}} | instance-too-small spec.kubelet.config.systemReserved.memory
m5.large | kubelet: {config: {systemReserved: {memory: 7517Mi}}} | ~instance-too-small spec.kubelet.config.systemReserved.memory
m5.large | kubelet: {config: {systemReserved: {memory: 6Gi}}} |
m5.large | kubelet: {config: {systemReserved: {memory: 99999Ei}}} | instance-too-small spec.kubelet.config.systemReserved.memory
m5.large | kubelet: {config: {systemReserved: {memory: 9Gi}}, flags: [--system-reserved=cpu=1]} |
m5.large | kubelet: {flags: [--v=2, '--kube_reserved \"cpu=1, memory=9G\"']} | instance-too-small spec.kubelet.flags[1]
m5.large | kubelet: {flags: ['--eviction-hard=memory.available<95%']} | instance-too-small spec.kubelet.flags[0]
m5.large | kubelet: {config: {evictionHard: {memory.available: 100%}}} |
m5.large | kubelet: {config: {kubeReserved: {cpu: '100'}}} | instance-too-small spec.kubelet.config.kubeReserved.cpu
m5.large | kubelet: {config: {kubeReserved: {cpu: '2'}}} |
m5.large | kubelet: {config: {kubeReserved: {cpu: '100'}, reservedSystemCPUs: '0'}} |
m5.large | kubelet: {config: {reservedSystemCPUs: '0,2'}} | instance-too-small spec.kubelet.config.reservedSystemCPUs
m5.large | kubelet: {flags: [--reserved-cpus=0-4294967295]} | instance-too-small spec.kubelet.flags[0]
m5.xlarge | kubelet: {flags: [--reserved-cpus=0-2]} |
m5d.4xlarge | instance: {localStorage: {strategy: RAID10}} | instance-too-small spec.instance.localStorage.strategy
m5d.24xlarge | instance: {localStorage: {strategy: RAID10}} |
m5.large | instance: {localStorage: {strategy: RAID10}} | ~no-effect spec.instance.localStorage
m5.large m5d.large | instance: {localStorage: {strategy: RAID0}} |
m5.large zz9.large | instance: {localStorage: {strategy: RAID0}} |
m6i.large | featureGates: {FastImagePull: true} | ~no-effect spec.featureGates.FastImagePull
m6i.xlarge r6i.large | featureGates: {FastImagePull: true} | ~no-effect spec.featureGates.FastImagePull
c6i.xlarge | featureGates: {FastImagePull: true} |
m6i.large | featureGates: {FastImagePull: false} |
m6i.large | featureGates: {FastImagePull: true}, containerd: {config: \"[plugins.'io.containerd.cri.v1.images']\\nsnapshotter = 'soci'\"} | ~instance-too-small spec.featureGates.FastImagePull
g5.xlarge | instance: {localStorage: {strategy: RAID0}} |
g5.xlarge | instance: {localStorage: {strategy: RAID10}}, ignoreChecks: [instance-too-small] | ~instance-too-small spec.instance.localStorage.strategy
m5.large | kubelet: {config: {maxPods: 110}} | ~pod-reservation spec.kubelet.config.maxPods
t3.medium | kubelet: {flags: [--max-pods=110]} | ~pod-reservation spec.kubelet.flags[0]
m5.large | kubelet: {config: {maxPods: 110}}, ignoreChecks: [pod-reservation] |
m5.large | kubelet: {config: {maxPods: 110, kubeReserved: {memory: 1Gi}}} |
m5.large | kubelet: {config: {maxPods: 110, systemReserved: {memory: 1Gi}}} |
m5.large | kubelet: {config: {maxPods: 110, podsPerCore: 10}} |
m5.large | kubelet: {config: {maxPods: 40}} |
m5.4xlarge | kubelet: {config: {maxPods: 110}} |
t3.micro | kubelet: {maxPodsExpression: '110'}, files: [{path: /etc/eks/nodeadm.d/a.yaml, content: 'maxPodsExpression: 8'}] | ~unchecked spec.kubelet.maxPodsExpression
t3.micro | kubelet: {maxPodsExpression: '110'}, preNodeadmCommands: ['cp /a /etc/eks/nodeadm.d/'] | ~unchecked spec.kubelet.maxPodsExpression
";

#[test]
fn each_spec_gets_its_verdict_on_a_type() {
    let wrong = TABLE.trim().lines().filter_map(|line| {
        let [name, fields, wanted] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found = verdict(&on_types(&Vec::from_iter(name.split(' ')), &spec(fields)));
        (found != wanted).then(|| format!("{found:?}, not: {line}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn nodeadms_own_figures_fit_every_type() {
    for is_arm in [false, true] {
        let all = Vec::from_iter(InstanceType::all().filter(|it| it.is_arm == is_arm).map(|it| it.name));
        assert_eq!(verdict(&on_types(&all, &spec("kubelet: {flags: [--v=2]}"))), "");
    }
}

#[test]
fn a_fault_of_many_types_is_reported_once() {
    let found = on_types(
        &["r5.large", "c5.large", "c5.large", "c6i.large", "c6a.large", "c7a.large", "c7i.large"],
        &spec(UNCAPPED),
    );
    let problems: Vec<&str> = found.iter().map(|finding| finding.problem.as_str()).collect();
    let wanted = "5129 MiB of memory is kept from pods (5029 MiB of it by nodeadm, for 434 pods), and c5.large has 4096 MiB, \
                  so kubelet would not start (likewise on c6i.large, c6a.large, c7a.large and 1 more)";
    assert_eq!(problems, [wanted]);
}

#[test]
fn the_type_is_found_in_each_kind() {
    let launch = yaml("ami: {id: ami-1}, cloudInit: {insecureSkipSecretsManager: true}, instanceType: c5.large");
    for (kind, infrastructure) in [
        ("AWSMachine", launch.clone()),
        ("AWSMachineTemplate", json!({"template": {"spec": launch}})),
        ("AWSMachinePool", json!({"awsLaunchTemplate": launch, "mixedInstancesPolicy": {"overrides": null}})),
        ("AWSManagedMachinePool", json!({"awsLaunchTemplate": launch})),
        ("AWSManagedMachinePool", yaml("awsLaunchTemplate: {ami: {id: ami-1}}, instanceType: c5.large")),
    ] {
        let found = verdict(&findings(kind, infrastructure, &spec(UNCAPPED)));
        assert_eq!(found, "instance-too-small spec.kubelet.maxPodsExpression", "{kind}");
    }
}

#[test]
fn another_operating_system_and_disabled_metadata_are_named() {
    let lookup = "awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}";
    let by_id = "awsLaunchTemplate: {ami: {id: ami-1}}";
    let metadata = |state| {
        format!("awsLaunchTemplate: {{ami: {{id: ami-1}}, instanceMetadataOptions: {{httpEndpoint: {state}}}}}")
    };
    for (pool, wanted) in [
        (format!("amiType: BOTTLEROCKET_ARM_64, {by_id}"), "operating-system"),
        (format!("amiType: WINDOWS_CORE_2022_x86_64, {lookup}"), "operating-system ami-type"),
        (format!("amiType: AL2_ARM_64, {lookup}"), "operating-system ami-type"),
        ("amiType: AL2_x86_64".to_owned(), "operating-system ami-lookup"),
        (format!("amiType: AL2_x86_64, {lookup}"), "ami-type"),
        (format!("amiType: AL2_x86_64, {by_id}"), ""),
        (format!("amiType: AL2023_x86_64_STANDARD, {by_id}"), ""),
        ("amiType: CUSTOM, awsLaunchTemplate: {imageLookupBaseOS: ubuntu-24.04}".to_owned(), "operating-system"),
        (metadata("disabled"), "metadata-disabled"),
        (metadata("enabled"), ""),
    ] {
        let found = findings("AWSManagedMachinePool", yaml(&pool), &Spec::default());
        assert_eq!(found.iter().map(|finding| finding.rule.id).collect::<Vec<_>>().join(" "), wanted, "{pool}");
    }
}

#[test]
fn the_pod_limit_is_told_only_where_it_is_known() {
    let drop_in = "/etc/eks/nodeadm.d/a.yaml";
    let file = |fields: &str| format!("files: [{{path: {drop_in}, {fields}}}]");
    let rows: [(&str, &[&str], Result<u32, Unknown>); 14] = [
        ("", &["m5.xlarge", "m5.large"], Ok(29)),
        ("", &[], Err(Unknown::NoInstanceType)),
        ("", &["m5.large", "zz9.large"], Err(Unknown::InstanceType("zz9.large".into()))),
        ("kubelet: {config: {maxPods: 20}, flags: [--max-pods=30]}", &[], Ok(30)),
        ("kubelet: {maxPodsExpression: '100 + 10'}", &["zz9.large"], Ok(110)),
        ("kubelet: {maxPodsExpression: '[1][0]'}", &["m5.large"], Err(Unknown::Expression)),
        ("kubelet: {config: {maxPods: 20, podsPerCore: 4}}", &[], Err(Unknown::NoInstanceType)),
        ("kubelet: {config: {maxPods: 20, podsPerCore: 4}}", &["m5.large"], Ok(8)),
        ("kubelet: {config: {maxPods: 0}}", &["m5.large"], Err(Unknown::Setting("maxPods"))),
        ("kubelet: {podCapacity: {reservedENIs: 1}}", &["m5.large"], Ok(20)),
        ("kubelet: {podCapacity: {prefixDelegation: true}}", &["m5.large"], Ok(110)),
        (&file("content: 'flags: [--max-pods=9]'"), &["m5.large"], Err(Unknown::DropIn(drop_in.into()))),
        (&file("contentFrom: {secret: {name: a, key: b}}"), &["m5.large"], Err(Unknown::DropIn(drop_in.into()))),
        (&file("content: 'kubeReserved: {}'"), &["m5.large"], Ok(29)),
    ];
    for (fields, types, wanted) in rows {
        assert_eq!(Sizing::of(&spec(fields)).pod_limit(types), wanted, "{fields} on {types:?}");
    }
}
