//! `doctor`. The boot tests feed it real console logs.

use std::process::Command;

use nodeadm_e2e::api::{Id, merged, text, yaml_documents};
use nodeadm_e2e::aws::REGION;
use nodeadm_e2e::cli::{self, live, run};
use nodeadm_e2e::process::{free_port, output, succeed};
use nodeadm_e2e::scenario::{CLUSTER, Scenario, owner_reference};
use nodeadm_e2e::server::kubeconfig;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::tunnel::Tunnel;
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING; it_names_each_link_as_it_becomes_the_first_broken_one, a_malformed_target_is_an_error, a_pools_machine_stands_for_its_pool, a_pools_instance_without_a_node_is_shown_first, a_cluster_that_cannot_be_reached_is_not_blamed_on_the_node, a_group_with_no_machine_gets_no_all_clear, a_pending_instance_counts_as_launched, it_shows_what_check_finds, it_says_what_a_viewer_may_not_read_and_goes_on, a_missing_edited_or_lost_secret_is_explained, the_users_environment_chooses_a_proxy_and_a_tenant_cannot];
    all.extend(tests![[Need::Program("nodeadm")]; the_real_nodeadms_errors_are_explained]);
    all
}

fn token_file() -> Value {
    json!({"files": [{"path": "/etc/token", "contentFrom": {"secret": {"name": "registry", "key": "token"}}}]})
}

fn ec2(s: &Scenario, arguments: &str, last: &str) -> Value {
    let mut command = Command::new(tools::python().with_file_name("aws"));
    command
        .envs(s.site.aws.environment())
        .args(["--region", REGION, "--output", "json", "ec2"])
        .args(arguments.split(' '))
        .arg(last);
    serde_json::from_str(&succeed(&mut command, b"")).unwrap()
}

fn it_names_each_link_as_it_becomes_the_first_broken_one(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let doctor = |arguments: &[&str], said: &str| {
        let mut command = cli::live_command(&s, &[&["doctor"], arguments].concat());
        let outcome =
            cli::finish(command.envs(s.site.aws.environment()).env("PATH", tools::python().parent().unwrap()), "");
        assert!(
            outcome.stdout.contains(said) && outcome.code == i32::from(outcome.stdout.contains("First broken")),
            "{said}: {outcome:#?}"
        );
        outcome.stdout
    };
    s.add_template("t", merged(token_file(), &json!({"ignoreChecks": ["secret-in-userdata"]})));
    s.add_deployment("workers", "t", 0);
    s.clone_machine("workers", "m");
    s.await_condition("m", "Ready", "False");
    s.pause(true);
    doctor(&["workers"], "First broken link: cluster");
    s.pause(false);
    doctor(&["md/workers"], "Secret \"registry\" does not exist");
    s.put_secret("registry", "token", "x");
    let userdata = s.userdata("m");
    wait::until_eq(|| s.node_group("t")["valid"].take(), true);
    doctor(&["m"], "First broken link: secret");
    let machine = s.core("Machine", "m");
    s.api.patch(&machine, json!({"spec": {"bootstrap": {"dataSecretName": "m-nodeadm"}}}));
    doctor(&["machine/m"], "First broken link: instance");

    let instance =
        ec2(&s, "run-instances --image-id ami-12c6146b --instance-type m5.large --user-data", &userdata)["Instances"]
            [0]
        .take();
    let (id, name, address) =
        (text(&instance["InstanceId"]), text(&instance["PrivateDnsName"]), &instance["PrivateIpAddress"]);
    let elastic = ec2(&s, "allocate-address --domain", "vpc");
    ec2(&s, &format!("associate-address --instance-id {id} --allocation-id"), text(&elastic["AllocationId"]));
    let provider_id = format!("aws:///{REGION}a/{id}");
    s.api.patch(&machine, json!({"spec": {"providerID": provider_id}}));
    s.put_kubeconfig(CLUSTER, s.site.server.port, &s.site.server.admin_token);
    doctor(&[&provider_id], "the instance has not registered");

    let node = Id::new("v1", "Node", "", name);
    let status = |address: &Value| json!({"addresses": [{"type": "InternalIP", "address": address}], "conditions": [{"type": "Ready", "status": "True"}]});
    s.api.create(&node.with(json!({"spec": {"providerID": provider_id}, "status": status(&json!("192.0.2.1"))})));
    doctor(&[&format!("aws:////{id}"), "--aws"], "the address 192.0.2.1 disagrees");
    s.api.patch_status(&node, status(address));
    s.api.patch_status(&machine, json!({"nodeRef": {"name": name}}));
    let healthy = doctor(&[name, "--aws"], "No broken link");
    for said in
        ["m5.large, running", text(&elastic["PublicIp"]), "booted with the Secret's bytes", "agree with the instance"]
    {
        assert!(healthy.contains(said), "{said}: {healthy}");
    }
    doctor(&[id], "No broken link");
}

#[track_caller]
fn expect(s: &Scenario, target: &str, code: i32, phrases: &[&str]) -> String {
    let outcome = live(s, &["doctor", target], "");
    assert!(outcome.code == code && phrases.iter().all(|said| outcome.stdout.contains(said)), "{outcome:#?}");
    outcome.stdout
}

fn new_provider_id() -> String {
    format!("aws:///{REGION}a/i-{:017x}", fastrand::u64(..))
}

/// Returns its name.
fn add_ready_node(s: &Scenario, provider_id: &str) -> String {
    let name = format!("node-{}", fastrand::u64(..));
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    s.api
        .create(&Id::new("v1", "Node", "", &name).with(json!({"spec": {"providerID": provider_id}, "status": status})));
    name
}

fn add_launched_pool(s: &Scenario, provider_ids: &[String]) -> Value {
    s.add_pool("p", "AWSMachinePool", json!({}));
    s.await_condition("p", "Ready", "True");
    s.hand_over("MachinePool", "p");
    s.api.patch(&s.core("MachinePool", "p"), json!({"spec": {"providerIDList": provider_ids}}));
    s.put_kubeconfig(CLUSTER, s.site.server.port, &s.site.server.admin_token);
    s.api.get(&s.core("MachinePool", "p"))
}

fn a_pools_machine_stands_for_its_pool(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let provider_id = new_provider_id();
    let pool = add_launched_pool(&s, std::slice::from_ref(&provider_id));
    let (machine, mut spec) = (s.core("Machine", "p-0"), s.machine_spec(&s.config("p-0"), "AWSMachine"));
    spec["bootstrap"] = json!({"dataSecretName": ""});
    spec["providerID"] = provider_id.as_str().into();
    s.api.create(&machine.with(json!({"metadata": {"ownerReferences": owner_reference(&pool)}, "spec": spec})));
    expect(&s, "machine/p-0", 1, &["NodeadmConfig p\n", "the instance has not registered"]);

    let node = add_ready_node(&s, &provider_id);
    s.api.patch_status(&machine, json!({"nodeRef": {"name": node}}));
    for target in ["p-0", "p", &node, &provider_id] {
        expect(&s, target, 0, &["NodeadmConfig p\n", &node, "No broken link"]);
    }
    s.put_kubeconfig(CLUSTER, free_port(), "token");
    expect(&s, "p", 0, &[&format!("{node}, as Cluster API has it"), "cannot be asked"]);
}

fn a_pools_instance_without_a_node_is_shown_first(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let provider_ids = [(); 5].map(|()| new_provider_id());
    add_launched_pool(&s, &provider_ids);
    for provider_id in &provider_ids[..4] {
        add_ready_node(&s, provider_id);
    }
    let said = expect(&s, "p", 1, &["the instance has not registered", "2 more are not shown"]);
    assert!(said.lines().next().unwrap().ends_with(provider_ids[4].rsplit('/').next().unwrap()), "{said}");
}

fn a_cluster_that_cannot_be_reached_is_not_blamed_on_the_node(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    add_launched_pool(&s, &[new_provider_id()]);
    for (port, token) in [(free_port(), "token"), (s.site.server.port, "expired")] {
        s.put_kubeconfig(CLUSTER, port, token);
        let said = expect(&s, "p", 1, &["cannot be asked", "Cannot tell", "endpoint can be reached"]);
        assert!(!said.contains("console") && !said.contains("roken"), "{said}");
    }
}

fn a_group_with_no_machine_gets_no_all_clear(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_template("t", json!({}));
    s.add_deployment("workers", "t", 0);
    wait::until("the template's status", || s.api.get(&s.template("t"))["status"]["nodeGroups"][0]["valid"] == true);
    drop(controller);
    let said = expect(&s, "workers", 0, &["has no Machine", "Cannot tell"]);
    assert!(!said.contains("No broken link"), "{said}");
}

/// The word before each link that names this rule, as in `BROKEN`.
fn states_of<'a>(said: &'a str, rule: &str) -> Vec<&'a str> {
    said.lines()
        .filter(|line| line.ends_with(&format!("[{rule}]")))
        .flat_map(|it| it.split_whitespace().next())
        .collect()
}

fn it_shows_what_check_finds(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    s.put_secret("registry", "token", "hunter2");
    let _controller = s.start_controller(&[]);
    s.add_template("t", token_file());
    s.add_deployment("workers", "t", 0);
    let rule = "secret-in-userdata";
    s.await_group_message("t", rule);
    let said = expect(&s, "workers", 1, &["First broken link: config. Fix: set secretsManager.mode"]);
    assert_eq!(states_of(&said, rule), ["BROKEN"], "{said}");

    s.edit_template("t", json!({"ignoreChecks": [rule]}));
    wait::until("the template to be valid", || s.node_group("t")["valid"] == true);
    assert_eq!(states_of(&expect(&s, "workers", 0, &["has no Machine"]), rule), ["note"]);
    s.clone_machine("workers", "m");
    s.await_condition("m", "Ready", "True");
    s.hand_over("Machine", "m");
    assert_eq!(states_of(&expect(&s, "workers", 1, &["First broken link: instance"]), rule), ["note"]);

    // The Machine keeps its userdata, and the template is what has to be mended.
    s.edit_template("t", json!({"ignoreChecks": null}));
    wait::until("the template to be refused", || s.node_group("t")["valid"] == false);
    let said = expect(&s, "workers", 1, &["BROKEN config    NodeadmConfigTemplate t: ", "ok     secret"]);
    assert_eq!(states_of(&said, rule), ["BROKEN"], "{said}");
}

fn it_says_what_a_viewer_may_not_read_and_goes_on(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    s.put_secret("registry", "token", "hunter2");
    let _controller = s.start_controller(&[]);
    add_launched_pool(&s, &[new_provider_id()]);
    s.edit_config("p", token_file());
    s.await_complaint("p", "UpToDate", "secret-in-userdata");
    let kinds = format!("clusters,machinedeployments,machinepools,machines,nodeadmconfigs.{}", s.group.name());
    let kubectl = |line: String| s.site.server.kubectl(&Vec::from_iter(line.split(' ')), "");
    kubectl(format!("-n {} create role viewer --verb get,list --resource {kinds}", s.namespace));
    kubectl(format!("-n {} create rolebinding viewer --role viewer --user viewer", s.namespace));
    let said = wait::until_ok("the role to be in force", || {
        let outcome = live(&s, &["--as", "viewer", "doctor", "p"], "");
        if outcome.code == 1 && outcome.stdout.contains("  node  ") { Ok(outcome.stdout) } else { Err(outcome) }
    });
    assert_eq!(states_of(&said, "secret-in-userdata"), ["BROKEN"], "{said}");
    for link in ["?      cluster   cannot read AWSManagedControlPlane", "?      secret    cannot read Secret"] {
        assert!(said.contains(link), "{said}");
    }
    assert!(!said.contains("does not exist") && !said.contains("is missing"), "{said}");
}

fn a_pending_instance_counts_as_launched(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("m", json!({}));
    s.await_condition("m", "Ready", "True");
    s.hand_over("Machine", "m");
    let name = s.api.get(&s.core("Machine", "m"))["spec"]["infrastructureRef"]["name"].take();
    let aws_machine = s.infrastructure("AWSMachine", text(&name));
    let spec = json!({"instanceType": "m5.large", "instanceID": "i-0123456789abcdef2", "ami": {"id": "ami-1"}, "cloudInit": {"insecureSkipSecretsManager": true}});
    s.api.create(&aws_machine.with(json!({"spec": spec})));
    s.api.patch_status(&aws_machine, json!({"instanceState": "pending"}));
    expect(&s, "m", 1, &["i-0123456789abcdef2, m5.large, pending", "Fix: wait for it to start"]);
}

fn a_missing_edited_or_lost_secret_is_explained(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let restored = json!({"metadata": {"labels": {"velero.io/restore-name": "nightly"}}});
    s.adopt(&s.add_owner("Machine", "restored", "AWSMachine"), restored).unwrap();
    s.await_reason("restored", "Ready", "WaitingForRestore");
    expect(&s, "restored", 1, &["WaitingForRestore", "First broken link: secret. Fix: let the restore bring"]);

    s.add_pool("edited", "AWSManagedMachinePool", json!({}));
    s.api.patch(&Id::of(&s.published("edited")), json!({"data": {"value": "eA=="}}));
    s.await_reason("edited", "Ready", "SecretModified");
    expect(&s, "edited", 1, &["SecretModified", "First broken link: secret. Fix: undo the edit"]);

    let mut fetching = token_file();
    fetching["secretsManager"] = json!({"mode": "Fetch"});
    s.put_secret("registry", "token", "first");
    s.add_pool("lost", "AWSManagedMachinePool", fetching);
    s.published("lost");
    s.put_secret("registry", "token", "second");
    s.await_reason("lost", "UpToDate", "ChangeHeld");
    drop(controller);
    s.erase(&Id::of(&s.secrets("payload")[0]));
    let _controller = s.start_controller(&[]);
    s.await_reason("lost", "Ready", "PayloadLost");
    expect(&s, "lost", 1, &["PayloadLost", "First broken link: payload. Fix: restore the payload's Secret"]);
}

/// `doctor` reads both the management cluster and, through a tenant's kubeconfig, the workload cluster.
fn the_users_environment_chooses_a_proxy_and_a_tenant_cannot(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let server = &s.site.server;
    s.add_machine("m", json!({}));
    s.await_condition("m", "Ready", "True");
    let launched = json!({"bootstrap": {"dataSecretName": "m-nodeadm"}, "providerID": "aws:////i-0123456789abcdef1"});
    s.api.patch(&s.core("Machine", "m"), json!({"spec": launched}));
    let [users, tenants] = [(); 2].map(|()| Tunnel::to(server.port));
    let mut workload = yaml_documents(&kubeconfig(server.port, &server.certificate, &server.admin_token)).remove(0);
    workload["clusters"][1]["cluster"]["proxy-url"] = tenants.url().into();
    workload["clusters"][1]["cluster"]["server"] = format!("https://localhost:{}", server.port).into();
    s.put_secret(&format!("{CLUSTER}-kubeconfig"), "value", workload.to_string());

    let (management, workload) = ("127.0.0.1", "localhost");
    let proxy = users.url();
    for (variables, proxied) in [
        (vec![], vec![]),
        (vec![("HTTPS_PROXY", proxy.as_str())], vec![management, workload]),
        (vec![("https_proxy", &proxy), ("no_proxy", "localhost")], vec![management]),
        (vec![("HTTPS_PROXY", &proxy), ("NO_PROXY", ".svc, 127.0.0.0/8")], vec![workload]),
        (vec![("HTTPS_PROXY", &proxy), ("NO_PROXY", "*")], vec![]),
    ] {
        let outcome = cli::finish(cli::live_command(&s, &["doctor", "m"]).envs(variables.clone()), "");
        assert!(outcome.stdout.contains("the instance has not registered"), "{variables:?}: {outcome:#?}");
        let mut asked: Vec<String> =
            users.take_requests().iter().flat_map(|head| head.lines().next()).map(str::to_owned).collect();
        asked.dedup();
        let wanted: Vec<String> =
            proxied.iter().map(|host| format!("CONNECT {host}:{} HTTP/1.1", server.port)).collect();
        assert_eq!((asked, tenants.take_requests()), (wanted, vec![]), "{variables:?}");
    }
    let address = format!("user:hunter2@127.0.0.1:{}", users.port);
    for (proxy, no_proxy, cause) in [
        (format!("socks5://{address}"), "", "must start with http://"),
        (address, "", "must start with http://"),
        (proxy, "a,,b", "NO_PROXY"),
    ] {
        let variables = [("HTTPS_PROXY", proxy.as_str()), ("NO_PROXY", no_proxy)];
        let outcome = cli::finish(cli::live_command(&s, &["doctor", "m"]).envs(variables), "");
        assert!(
            outcome.code == 2 && outcome.stderr.contains(cause) && !outcome.stderr.contains("hunter2"),
            "{outcome:#?}"
        );
    }
}

fn a_malformed_target_is_an_error(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    for target in [
        "aws:///",
        "aws://",
        "aws:///zone/",
        "aws:///a/b/i-0123456789abcdef0",
        "i-",
        "i-é",
        "gce://a/b",
        "machine/",
        "pod/a",
        "absent",
    ] {
        let outcome = live(&s, &["doctor", target], "");
        assert!(outcome.code == 2 && outcome.stderr.starts_with("error: "), "{outcome:#?}");
    }
}

fn the_real_nodeadms_errors_are_explained(_: &Sites) {
    for (userdata, said) in [
        (
            "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/cloud-boothook\n\n#!/bin/sh\n--b--\n",
            "insecureSkipSecretsManager",
        ),
        ("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {cluster: {name: a}}\n", "nodeadm failed: "),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, userdata).unwrap();
        let mut nodeadm = Command::new(tools::program("nodeadm"));
        nodeadm.env("AWS_EC2_METADATA_DISABLED", "true").args([
            "config",
            "check",
            "-c",
            &format!("file://{}", file.path().display()),
        ]);
        let log = output(&mut nodeadm, b"").stderr;
        let outcome = run(&["doctor", "--console-log", "-"], &log);
        assert!(outcome.code == 1 && outcome.stdout.contains(said), "{outcome:#?}\n{}", String::from_utf8_lossy(&log));
    }
}
