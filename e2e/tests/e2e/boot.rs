//! What only a boot can prove, on first boot and after a reboot.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nodeadm_checks::Rendered;
use nodeadm_e2e::api::{merged, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::node::{NEEDS, Node};
use nodeadm_e2e::process::{Process, free_port};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{offline, tools, wait};
use nodeadm_node::encoding::{sha256, to_base64};
use nodeadm_node::kubelet::flags;
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NEEDS;
        everything_takes_effect_in_order_inline,
        everything_takes_effect_in_order_when_fetched_and_no_secret_shows,
        the_smallest_form_of_the_scripts_keeps_the_gate_and_the_wait,
        a_failing_command_keeps_kubelet_down,
        a_failing_file_keeps_kubelet_down,
        a_missing_user_or_mount_keeps_kubelet_down,
        a_mount_may_be_optional_or_left_to_the_commands,
        continue_joins_but_reports_no_success,
        no_other_unit_starts_a_kubelet_that_is_held_back,
        a_command_may_start_kubelet_itself,
        a_failure_stops_the_kubelet_that_a_command_started,
        success_needs_the_post_commands,
        a_kubelet_that_exits_is_reported_with_no_secret,
        a_refused_kubelet_is_reported_until_it_registers,
        a_containerd_that_exits_is_reported,
        both_command_lists_get_the_same_environment_and_log,
        labels_come_from_metadata_on_every_boot,
        without_metadata_continue_joins_but_reports_no_success,
        a_fetched_unit_file_takes_effect,
        a_node_waits_out_every_fault_and_then_joins,
        an_s3_object_is_awaited_and_its_digest_checked,
        the_fetch_goes_through_a_proxy_with_a_private_ca,
    ]
}

const CANARY: &str = "canary-7f3a9c";

fn note(word: &str) -> String {
    format!("echo {word} >>/var/log/order")
}

fn fetched(s: &Scenario, spec: Value) -> Value {
    merged(
        json!({"secretsManager": {"mode": "Fetch", "endpoint": format!("http://127.0.0.1:{}", s.site.aws.port)}}),
        &spec,
    )
}

pub fn node_of(s: &Scenario, spec: Value, inspect: &str) -> Node {
    s.add_machine("m", spec);
    Node::new(&s.userdata("m"), &s.site.aws, inspect)
}

/// Asserts that `doctor`, given the console so far, exits with `code` and prints `said`.
#[track_caller]
fn explained(node: &Node, code: i32, said: &str) {
    let outcome = nodeadm_e2e::cli::run(&["doctor", "--console-log", "-"], node.console());
    assert!(outcome.code == code && outcome.stdout.contains(said), "{outcome:#?}");
}

fn running(sites: &Sites) -> (Scenario<'_>, Controller) {
    Scenario::running(sites.plain(), &[])
}

fn mode(node: &Node, path: &str) -> u32 {
    fs::metadata(node.path(path)).unwrap().permissions().mode() & 0o7777
}

/// Boots a spec that uses every field, with `extra` merged in and `blob` as a binary file.
fn boot_everything(s: &Scenario, extra: Value, blob: &[u8]) -> Node {
    s.put_secret("private", "token", CANARY);
    s.put_secret("private", "hash", format!("$6${CANARY}"));
    s.put_secret("private", "blob", blob);
    let motd = nodeadm_e2e::api::Id::new("v1", "ConfigMap", &s.namespace, "motd");
    s.api.create(&motd.with(json!({"data": {"text": "für {{cluster.name}} in {{cluster.region}}\n"}})));
    s.site.aws.put_object(&s.namespace, "tool", "from S3");
    let secret = |key| json!({"secret": {"name": "private", "key": key}});
    let odd_flags = ["--a='x y' --b=\"\"", r"--c=\$HOME\\ d --e=${A}%;#", "--register-with-taints=flag:NoSchedule"];
    let spec = json!({
        "kubelet": {"flags": odd_flags, "labels": {"team": "data"}, "taints": [{"key": "field", "effect": "NoExecute"}]},
        "ignoreChecks": ["kubelet-flag-unknown", "kubelet-flag-syntax"],
        "proxy": {"https": "http://127.0.0.1:1"},
        "trustedCAs": [{"content": s.site.server.certificate}],
        "containerd": {"registries": [{"host": "docker.io", "mirrors": [{"url": "https://mirror.test", "auth": {"secret": {"name": "private"}}}]}]},
        "users": [{"name": "ops", "primaryGroup": "operators", "passwdFrom": secret("hash")}],
        "mounts": [["tmpfs", "/data", "tmpfs", "defaults", "0", "0"]],
        "files": [
            {"path": "/etc/token", "contentFrom": secret("token")},
            {"path": "/etc/blob", "contentFrom": secret("blob")},
            {"path": "/etc/motd", "template": true, "contentFrom": {"configMap": {"name": "motd", "key": "text"}}},
            {"path": "/home/ops/note", "owner": "ops:operators", "content": "hers"},
            {"path": "/data/note", "content": "mounted"},
            {"path": "/opt/it's here/tool", "owner": "ops", "permissions": "0750", "contentFrom": {"s3": {"uri": format!("s3://{}/tool", s.namespace), "sha256": sha256(b"from S3")}}},
        ],
        "preNodeadmCommands": [
            "test -s /data/note && mountpoint -q /data && test -x \"/opt/it's here/tool\" && test \"$https_proxy\"",
            note("pre-é"), "exit 0", note("skipped"),
        ],
        "postNodeadmCommands": ["systemctl is-active kubelet", note("post")],
    });
    let inspect = format!(
        "stat -c %U:%G /home/ops /home/ops/note /opt/it*/tool; id -un ec2-user; getent shadow ops | cut -d: -f2 | wc -c
         setpriv --reuid=65534 --regid=65534 --clear-groups grep -rlsD skip '{}[{}]' /etc /run /var /tmp /home /opt",
        &CANARY[..CANARY.len() - 1],
        &CANARY[CANARY.len() - 1..],
    );
    let mut node = node_of(s, merged(spec, &extra), &inspect);
    assert_eq!(node.boot(), ["pre-é", "containerd", "kubelet", "post", "success"], "{}", node.console());
    assert_eq!(node.read("/etc/token"), CANARY);
    assert_eq!(fs::read(node.path("/etc/blob")).unwrap(), blob);
    assert_eq!(node.read("/etc/motd"), "für eks-one in us-west-2\n");
    assert_eq!((node.read("/opt/it's here/tool").as_str(), mode(&node, "/opt/it's here/tool")), ("from S3", 0o750));
    assert_eq!(mode(&node, "/etc/containerd/certs.d/docker.io/hosts.toml"), 0o600);
    assert!(
        node.read("/var/log/inspection").starts_with("ops:operators\nops:operators\nops:root\nec2-user\n18\n"),
        "{}",
        node.read("/var/log/inspection")
    );
    assert_eq!(node.read("/var/log/containerd.trusted"), s.site.server.certificate);
    assert!(node.read("/var/log/containerd.environment").lines().any(|line| line == "HTTPS_PROXY=http://127.0.0.1:1"));

    // systemd must split the flags into the same words as our model of it does.
    let mut arguments: Vec<String> =
        flags::split(&odd_flags.map(str::to_owned)).words.into_iter().map(|word| word.text).collect();
    arguments.last_mut().unwrap().push_str(",field:NoExecute");
    arguments.push("--node-labels=team=data".to_owned());
    assert_eq!(node.read("/var/log/kubelet.arguments").lines().collect::<Vec<_>>(), arguments);
    node
}

fn everything_takes_effect_in_order_inline(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut node = boot_everything(
        &s,
        json!({"ignoreChecks": ["kubelet-flag-unknown", "kubelet-flag-syntax", "secret-in-userdata"]}),
        b"\x00\xff",
    );
    explained(&node, 0, "unknown content type is harmless");
    assert_eq!(node.boot(), ["containerd", "kubelet", "success"]);
}

fn everything_takes_effect_in_order_when_fetched_and_no_secret_shows(sites: &Sites) {
    let (s, _controller) = running(sites);
    let blob: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(30 << 10).collect();
    let mut node = boot_everything(&s, fetched(&s, json!({})), &blob);
    let readable =
        |node: &Node| node.read("/var/log/inspection").lines().skip(5).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(readable(&node), [""; 0]);

    let calls = s.site.aws.calls(&s.namespace).len();
    assert_eq!(node.boot(), ["containerd", "kubelet", "success"]);
    assert_eq!((readable(&node), s.site.aws.calls(&s.namespace).len()), (vec![], calls));
    for public in [s.userdata("m"), node.console()] {
        assert!(!public.contains(CANARY) && !public.contains(&to_base64(CANARY.as_bytes())[..12]));
    }
}

/// Grows a spec until its userdata is compressed and has lost the reports of the daemons' errors.
fn the_smallest_form_of_the_scripts_keeps_the_gate_and_the_wait(sites: &Sites) {
    let (s, _controller) = running(sites);
    let boot = |last_command: &str| {
        let render = |bytes| {
            let spec = json!({
                "containerd": {"config": format!("# {}", "x".repeat(bytes))},
                "preNodeadmCommands": [note("pre-é"), last_command],
            });
            offline::render_for(serde_json::from_value(spec).unwrap(), "v1.34.0", &offline::cluster(), b"").unwrap()
        };
        let is_quiet = |rendered: &Rendered| rendered.warnings.iter().any(|warning| warning.rule.id == "size-fallback");
        let userdata = (13_000..).step_by(100).map(render).find(is_quiet).unwrap().userdata;
        assert!(userdata.contains("application/x-gzip"));
        Node::new(&userdata, &s.site.aws, "systemctl start kubelet").boot()
    };
    assert_eq!(boot("true"), ["pre-é", "containerd", "kubelet", "success"]);
    assert!(!boot("false").iter().any(|step| step == "kubelet" || step == "success"));
}

fn a_failing_command_keeps_kubelet_down(sites: &Sites) {
    let (s, _controller) = running(sites);
    let spec = json!({"preNodeadmCommands": [note("first"), "(exit 3) | cat", note("second")], "postNodeadmCommands": [note("post")]});
    let mut node = node_of(&s, spec, "");
    assert_eq!(node.boot(), ["first"]);
    node.await_console("step preNodeadmCommands: FAILED with status 3");
    assert_eq!(node.boot(), [""; 0]);
    assert_eq!(node.console().matches("kubelet is held back").count(), 2);
    explained(&node, 1, "step preNodeadmCommands failed with status 3");
}

/// Returns a list with a file that cannot be written because its folder is a file, which no check can foresee.
fn unwritable(defer: bool) -> Value {
    json!([{"path": "/etc/passwd/x", "content": "x", "defer": defer}])
}

fn a_failing_file_keeps_kubelet_down(sites: &Sites) {
    for (defer, step) in [(false, "step files: FAILED"), (true, "step deferred files: FAILED")] {
        let (s, _controller) = running(sites);
        let spec = json!({"files": unwritable(defer), "preNodeadmCommands": [note("pre")]});
        let mut node = node_of(&s, if defer { spec } else { fetched(&s, spec) }, "");
        assert_eq!(node.boot(), [""; 0]);
        node.await_console(step);
    }
}

fn a_missing_user_or_mount_keeps_kubelet_down(sites: &Sites) {
    let (s, _controller) = running(sites);
    // useradd makes no user whose name a group has.
    let mut node = node_of(&s, json!({"users": [{"name": "ops"}, {"name": "disk"}]}), "");
    assert_eq!(node.boot(), [""; 0]);
    node.await_console("step users: FAILED");
    explained(&node, 1, "cloud-init could not create a user");

    let (s, _controller) = running(sites);
    let spec = json!({"mounts": [["LABEL=absent", "/it's/$(dätä)"]], "preNodeadmCommands": [note("pre")]});
    let mut node = node_of(&s, fetched(&s, spec), "");
    assert_eq!(node.boot(), ["pre"]);
    node.await_console("step mounts: FAILED");
    explained(&node, 1, "/it's/$(dätä) is not a mountpoint");
}

fn a_mount_may_be_optional_or_left_to_the_commands(sites: &Sites) {
    let (s, _controller) = running(sites);
    let spec = json!({
        "mounts": [
            ["LABEL=absent", "/optional", "auto", "defaults,nofail"],
            ["ephemeral1", "/scratch"],
            ["/opt/later", "/late", "none", "bind"],
            ["tmpfs", "/early", "tmpfs", "defaults"],
        ],
        "preNodeadmCommands": ["! mountpoint /late", "mkdir /opt/later", "mount /late", "umount /early"],
    });
    let mut node = node_of(&s, spec, "");
    assert_eq!(node.boot(), ["containerd", "kubelet", "success"], "{}", node.console());
}

fn continue_joins_but_reports_no_success(sites: &Sites) {
    let (s, _controller) = running(sites);
    let spec = json!({"onFailure": "Continue", "files": unwritable(false), "preNodeadmCommands": [note("pre"), "false"], "postNodeadmCommands": [note("post")]});
    let mut node = node_of(&s, spec, "");
    assert_eq!(node.boot(), ["pre", "containerd", "kubelet", "post"]);
    assert_eq!(node.boot(), ["containerd", "kubelet"]);
}

fn no_other_unit_starts_a_kubelet_that_is_held_back(sites: &Sites) {
    let agent = "[Unit]\nWants=kubelet.service\nAfter=kubelet.service\n[Service]\nType=oneshot\nExecStart=/bin/true\n";
    for is_fetched in [false, true] {
        let (s, _controller) = running(sites);
        let spec = json!({
            "files": [{"path": "/etc/systemd/system/agent.service", "content": agent}],
            "preNodeadmCommands": ["systemctl enable kubelet", "systemctl start agent", note("pre"), "false"],
        });
        let inspect = "systemctl start agent kubelet; systemctl is-active kubelet";
        let mut node = node_of(&s, if is_fetched { fetched(&s, spec) } else { spec }, inspect);
        assert_eq!(node.boot(), ["containerd", "pre"]);
        assert_eq!(node.boot(), ["containerd"]);
        assert_eq!(node.read("/var/log/inspection"), "inactive\n");
    }
}

fn a_command_may_start_kubelet_itself(sites: &Sites) {
    let unblocked = "systemctl start --no-block kubelet; until systemctl -q is-active kubelet; do sleep .1; done";
    for command in ["bash /opt/join", "/bin/systemctl enable --now kubelet.service", unblocked] {
        let (s, _controller) = running(sites);
        let spec = json!({
            "files": [{"path": "/opt/join", "content": "nodeadm init"}],
            "preNodeadmCommands": [command, "systemctl is-active kubelet", note("pre")],
        });
        let order = node_of(&s, spec, "").boot();
        assert_eq!(order, ["containerd", "kubelet", "pre", "containerd", "kubelet", "success"], "{command}");
    }
}

fn a_failure_stops_the_kubelet_that_a_command_started(sites: &Sites) {
    let (s, _controller) = running(sites);
    let spec = json!({"preNodeadmCommands": ["nodeadm init", "false"]});
    let mut node = node_of(&s, spec, "systemctl start kubelet; systemctl is-active kubelet");
    assert_eq!(node.boot(), ["containerd", "kubelet"]);
    assert_eq!(node.read("/var/log/inspection"), "inactive\n");
}

fn success_needs_the_post_commands(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut node = node_of(&s, json!({"postNodeadmCommands": [note("post"), "false"]}), "");
    assert_eq!(node.boot(), ["containerd", "kubelet", "post"]);
    node.await_console("step postNodeadmCommands: FAILED with status 1");
    assert_eq!(node.boot(), ["containerd", "kubelet"]);
}

fn a_kubelet_that_exits_is_reported_with_no_secret(sites: &Sites) {
    let (s, _controller) = running(sites);
    s.put_secret("private", "token", format!("key: {CANARY}\n"));
    let file = json!({"path": "/etc/it's secret", "contentFrom": {"secret": {"name": "private", "key": "token"}}});
    let mut node = node_of(
        &s,
        json!({"files": [file], "postNodeadmCommands": [note("post")], "ignoreChecks": ["secret-in-userdata"]}),
        "",
    );
    let error = |[a, b, c, d]: [&str; 4]| {
        format!(r#"E0101 "command failed" err="bad {a} via http://{b}@proxy, k8s-aws-v1.{c} password=\"{d}\" $(id)""#)
    };
    node.write("/etc/kubelet.fails", &(error([CANARY, "me:pw", "aHR0", "pw"]) + "\n"));
    node.power_on();
    node.await_console(&error(["***"; 4]));
    assert!(node.console().contains("node not registered after 2"), "{}", node.console());
    assert!(!node.console().contains("containerd is"), "{}", node.console());
    wait::until("the post-commands", || node.order().contains(&"post".to_owned()));
}

fn a_refused_kubelet_is_reported_until_it_registers(sites: &Sites) {
    let (s, _controller) = running(sites);
    // The probe looks for the success file, which only the node can see, and then lets kubelet register.
    let probe = "until journalctl -u nodeadm-bootstrap-watch | grep -q 'not registered'; do sleep 1; done
        [ -e /run/cluster-api/bootstrap-success.complete ] || echo waiting >>/var/log/order
        rm /etc/kubelet.refused; systemctl restart kubelet";
    let spec = json!({"files": [{"path": "/opt/probe", "content": probe}], "postNodeadmCommands": ["systemd-run bash /opt/probe"]});
    let mut node = node_of(&s, spec, "");
    let error = r#"E0101 "Unable to register node with API server" err="Unauthorized""#;
    node.write("/etc/kubelet.refused", &format!("{error}\n"));
    node.power_on();
    node.await_console(&format!("kubelet is active: {error}"));
    assert_eq!(node.finish(), ["containerd", "kubelet", "waiting", "kubelet", "success"]);
    node.await_console("nodeadm-bootstrap: node registered");
}

fn a_containerd_that_exits_is_reported(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut node = node_of(&s, json!({}), "");
    node.write("/etc/containerd.fails", "containerd: failed to load TOML\n");
    node.power_on();
    node.await_console("containerd is activating: containerd: failed to load TOML");
    node.await_console("kubelet is inactive: no error logged");
    assert!(node.order().iter().all(|step| step == "containerd"));
}

fn both_command_lists_get_the_same_environment_and_log(sites: &Sites) {
    let (s, _controller) = running(sites);
    let commands = |name: &str| {
        json!([
            format!("echo $HOME $USER $LOGNAME $SHELL $PWD $(umask) $AWS_CA_BUNDLE $OWN $PATH >/var/log/{name}"),
            format!("echo {name}-out; echo {name}-error >/dev/stderr"),
        ])
    };
    let mut post = commands("post");
    post.as_array_mut().unwrap().push(json!("sleep infinity &"));
    let spec = json!({
        "trustedCAs": [{"content": s.site.server.certificate}],
        "instance": {"environment": {"default": {"OWN": "mine"}}},
        "preNodeadmCommands": commands("pre"),
        "postNodeadmCommands": post,
    });
    let mut node = node_of(&s, spec, "");
    assert_eq!(node.boot(), ["containerd", "kubelet", "success"], "{}", node.console());
    let pre = node.read("/var/log/pre");
    assert!(pre.starts_with("/root root root /bin/bash / 0022 /etc/pki/tls/certs/ca-bundle.crt mine /"), "{pre}");
    assert_eq!(node.read("/var/log/post"), pre);
    for line in ["pre-out", "pre-error", "post-out", "post-error"] {
        assert!(node.read("/var/log/cloud-init-output.log").contains(line), "{line}");
        wait::until(line, || node.console().contains(line));
    }
}

fn labels_come_from_metadata_on_every_boot(sites: &Sites) {
    let (s, _controller) = running(sites);
    let spec = json!({
        "kubelet": {"labels": {"team": "data"}, "labelsFromMetadata": {
            "example.com/capacity": "instance-life-cycle",
            "group": "placement/group-name",
            "partition": "placement/partition-number",
            "zone": "placement/availability-zone-id",
        }},
        "proxy": {"http": "http://127.0.0.1:1"},
        "instance": {"environment": {"default": {"AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://127.0.0.1:1338/"}}},
        "postNodeadmCommands": ["systemctl restart kubelet"],
    });
    let mut node = node_of(&s, spec, "");
    node.is_isolated = true;
    node.write("/etc/systemd/system/metadata.service", "[Service]\nExecStart=python3 /usr/local/lib/metadata.py\n");
    node.write("/etc/systemd/system/node.target.d/metadata.conf", "[Unit]\nWants=metadata.service\n");
    for zone in ["usw2-az1", "usw2-az2"] {
        let values = json!({"instance-life-cycle": "spot", "placement/group-name": "a b,c=d", "placement/availability-zone-id": zone});
        node.write("/etc/metadata.json", &values.to_string());
        assert_eq!(node.boot().last().unwrap(), "success", "{}", node.console());
        let wanted = format!("--node-labels=team=data\n--node-labels=example.com/capacity=spot,zone={zone}\n");
        assert_eq!(node.read("/var/log/kubelet.arguments"), wanted);
    }
    node.await_console("instance metadata answered 503");
    node.await_console("no label group: placement/group-name is not a label's value");
}

fn without_metadata_continue_joins_but_reports_no_success(sites: &Sites) {
    let (s, _controller) = running(sites);
    let spec = json!({"onFailure": "Continue", "kubelet": {"labelsFromMetadata": {"id": "instance-id"}}});
    let mut node = node_of(&s, spec, "");
    node.is_isolated = true;
    assert_eq!(node.boot(), ["containerd", "kubelet"]);
    node.await_console("AWS_EC2_METADATA_DISABLED is set");
    node.await_console("step labelsFromMetadata: FAILED");
}

fn a_fetched_unit_file_takes_effect(sites: &Sites) {
    let (s, _controller) = running(sites);
    let file = json!({"path": "/etc/systemd/system/nodeadm-run.service.d/own.conf", "content": format!("[Service]\nExecStartPre=sh -c '{}'\n", note("own"))});
    let mut node = node_of(&s, fetched(&s, json!({"files": [file]})), "");
    assert_eq!(node.boot(), ["own", "containerd", "kubelet", "success"]);
}

fn a_node_waits_out_every_fault_and_then_joins(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut node = node_of(&s, fetched(&s, json!({"preNodeadmCommands": [note("pre")]})), "");
    let payload = text(&s.status("m")["secretsManagerName"]).to_owned();
    // The power is cut in between, to show that a reboot loses nothing.
    for faults in [
        [("throttle", "ThrottlingException"), ("deny", "AccessDeniedException")],
        [("missing", "ResourceNotFoundException"), ("substitute", "expected SHA-256")],
    ] {
        node.power_off();
        s.site.aws.fault(&payload, Some(faults[0].0));
        node.power_on();
        for (fault, said) in faults {
            s.site.aws.fault(&payload, Some(fault));
            node.await_console(said);
        }
        explained(&node, 1, if faults[1].0 == "deny" { "iam-policy node" } else { "puts a payload back" });
        assert_eq!(node.order(), [""; 0]);
    }
    s.site.aws.fault(&payload, None);
    assert_eq!(node.finish(), ["pre", "containerd", "kubelet", "success"]);
    explained(&node, 0, "every step passed");
    let fetches = s.site.aws.calls(&payload).into_iter().filter(|call| call["key"] == "NODE");
    assert_eq!(
        crate::identities::operations(fetches),
        crate::identities::allowed(&["node", "--mode=Fetch", "--all-clusters"], &payload)
    );
}

fn an_s3_object_is_awaited_and_its_digest_checked(sites: &Sites) {
    let (s, _controller) = running(sites);
    let object = |path| json!({"path": path, "contentFrom": {"s3": {"uri": format!("s3://{}{path}", s.namespace), "sha256": sha256(b"right")}}});
    s.site.aws.put_object(&s.namespace, "swapped", "wrong");
    let mut node = node_of(&s, json!({"files": [object("/late"), object("/swapped")]}), "");
    node.power_on();
    node.await_console("step s3: retrying");
    s.site.aws.put_object(&s.namespace, "late", "right");
    assert_eq!(node.finish(), [""; 0]);
    node.await_console("step files[1]: FAILED");
    assert_eq!((node.read("/late").as_str(), node.path("/swapped").exists()), ("right", false));

    // IAM counts both a HEAD and a GET of an object as GetObject.
    let object = format!("{}/late", s.namespace);
    let calls = s.site.aws.calls(&object);
    assert!(!calls.is_empty() && calls.iter().all(|call| call["operation"] == "GET" || call["operation"] == "HEAD"));
    let policy = ["node", "--mode=Disabled", "--s3", &format!("s3://{object}")];
    assert_eq!(
        Vec::from_iter(crate::identities::allowed_on(&policy, &format!("arn:aws:s3:::{object}"))),
        ["s3:GetObject"]
    );
}

fn the_fetch_goes_through_a_proxy_with_a_private_ca(sites: &Sites) {
    let (s, _controller) = running(sites);
    let identity = rcgen::generate_simple_self_signed(["secretsmanager.test".to_owned()]).unwrap();
    let (pem, port) = (s.site.server.file(&format!("{}.pem", s.namespace)), free_port());
    fs::write(&pem, identity.cert.pem() + &identity.signing_key.serialize_pem()).unwrap();
    let mut command = Command::new(tools::python());
    command
        .arg(tools::repository("e2e/python/proxy.py"))
        .args([port, s.site.aws.port].map(|port| port.to_string()))
        .arg(&pem);
    let mut proxy = Process::start(&mut command, &pem.with_extension("log"));
    proxy.wait_until("the proxy listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    s.put_secret("corporate", "ca.crt", identity.cert.pem());
    let spec = json!({
        "secretsManager": {"mode": "Fetch", "endpoint": "https://secretsmanager.test"},
        "proxy": {"https": format!("http://127.0.0.1:{port}")},
        "trustedCAs": [{"contentFrom": {"secret": {"name": "corporate", "key": "ca.crt"}}}],
    });
    assert_eq!(node_of(&s, spec, "").boot(), ["containerd", "kubelet", "success"]);
    assert!(proxy.log().contains("CONNECT secretsmanager.test:443"));
}
