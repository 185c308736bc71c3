//! Labels, taints, proxies, certificates, registries and templates.

mod common;

use common::*;
use nodeadm_node::encoding::to_base64;
use nodeadm_node::facts::ClusterFacts;
use serde_json::{Value, json};

fn flags(kubelet: Value) -> Value {
    node_config(json!({"kubelet": kubelet}))["kubelet"]["flags"].take()
}

#[test]
fn flags_stay_as_written_when_there_is_nothing_to_fold() {
    let written =
        json!(["--v  2", "--register-with-taints='a=b:NoSchedule'", "--node-labels=a=b", "--node-labels=c=d"]);
    assert_eq!(flags(json!({"flags": written})), written);
}

#[test]
fn every_taint_ends_up_in_one_flag() {
    let kubelet = json!({
        "config": {"registerWithTaints": [{"key": "config", "effect": "NoExecute"}]},
        "flags": ["--v=2 --register-with-taints=\"one=1:NoSchedule,both=old:NoSchedule\" --max-pods=9", "--register_with_taints", "two:NoSchedule"],
        "taints": [{"key": "both", "value": "new", "effect": "NoSchedule"}, {"key": "both", "effect": "NoExecute"}],
        "labels": {"b": "", "a": "1"},
    });
    let taints =
        "--register-with-taints=config:NoExecute,one=1:NoSchedule,both=new:NoSchedule,two:NoSchedule,both:NoExecute";
    assert_eq!(flags(kubelet), json!(["--v=2  --max-pods=9", taints, "--node-labels=a=1,b="]));
    let two_flags = json!({"flags": ["--register-with-taints=a:NoSchedule", "--register-with-taints=b:NoSchedule"]});
    assert_eq!(flags(two_flags), json!(["--register-with-taints=a:NoSchedule,b:NoSchedule"]));
}

#[test]
fn the_proxy_skips_what_a_node_must_reach_directly() {
    let spec = json!({"proxy": {"https": "http://proxy:3128", "noProxy": [".corp.example,localhost"]}});
    let environment = node_config(spec)["instance"]["environment"]["default"].take();
    assert_eq!((&environment["HTTPS_PROXY"], &environment["HTTP_PROXY"]), (&json!("http://proxy:3128"), &Value::Null));
    assert_eq!(environment["no_proxy"], environment["NO_PROXY"]);
    let direct: Vec<&str> = environment["NO_PROXY"].as_str().unwrap().split(',').collect();
    for entry in [
        ".corp.example",
        "localhost",
        "169.254.169.254",
        "fd00:ec2::254",
        "api.example.com",
        "10.96.0.0/12",
        "10.0.0.0/16",
    ] {
        assert_eq!(direct.iter().filter(|held| **held == entry).count(), 1, "{entry}");
    }
}

#[test]
fn a_private_key_beside_a_certificate_stays_behind() {
    let both = format!("-----BEGIN PRIVATE KEY-----\nS0VZ\n-----END PRIVATE KEY-----\n{CERTIFICATE}");
    let spec = json!({"trustedCAs": [{"contentFrom": {"secret": {"name": "s", "key": "tls"}}}]});
    let userdata = render_with(spec.clone(), &json!({"tls": both})).unwrap().userdata;
    assert_eq!(part(&userdata, "#cloud-config")["write_files"][0]["content"], CERTIFICATE);
    assert_eq!(refused_by(render_with(spec, &json!({"tls": "none"}))), ["certificate"]);
}

#[test]
fn credentials_come_in_three_shapes_and_land_in_a_root_only_file() {
    let mirror = json!({"url": "https://mirror.example.com/v2/hub", "auth": {"secret": {"name": "s"}}});
    let registries = json!([{"host": "docker.io", "mirrors": [mirror]}]);
    let spec = json!({"containerd": {"registries": registries}, "ignoreChecks": ["secret-in-userdata"]});
    let docker = json!({"auths": {"other.example.com": {"auth": "eDp5"}, "https://mirror.example.com/v1/": {"auth": to_base64(b"u:p")}}});
    for (values, header) in [
        (json!({"username": "u", "password": "p\n"}), "Basic dTpw"),
        (json!({"token": "t"}), "Bearer t"),
        (json!({".dockerconfigjson": docker.to_string()}), "Basic dTpw"),
    ] {
        let file =
            part(&render_with(spec.clone(), &values).unwrap().userdata, "#cloud-config")["write_files"][0].take();
        assert_eq!(
            (&file["path"], &file["permissions"]),
            (&json!("/etc/containerd/certs.d/docker.io/hosts.toml"), &json!("0600"))
        );
        let settings =
            json!({"capabilities": ["pull", "resolve"], "override_path": true, "header": {"Authorization": header}});
        let hosts: Value = toml::from_str(file["content"].as_str().unwrap()).unwrap();
        assert_eq!(hosts, json!({"host": {"https://mirror.example.com/v2/hub": settings}}));
    }
    assert_eq!(refused_by(render_with(spec, &json!({"username": "u"}))), ["reference-missing"]);
}

#[test]
fn keeping_layers_gets_a_single_hosts_directory_and_nothing_else_is_rewritten() {
    let config = |text: &str| {
        let spec = json!({"containerd": {"config": text, "registries": [{"host": "_default", "mirrors": [{"url": "http://m"}]}]}});
        node_config(spec)["containerd"]["config"].as_str().unwrap().to_owned()
    };
    for (plugin, table) in [("io.containerd.cri.v1.images", ""), ("io.containerd.grpc.v1.cri", ".containerd")] {
        let text = |discard| format!("# note\n[plugins.'{plugin}'{table}]\ndiscard_unpacked_layers = {discard}\n");
        assert_eq!(config(&text(true)), text(true));
        let amended: Value = toml::from_str(&config(&text(false))).unwrap();
        assert_eq!(amended["plugins"][plugin]["registry"], json!({"config_path": "/etc/containerd/certs.d"}));
    }
}

const KEEP_LAYERS: &str = "[plugins.'io.containerd.cri.v1.images']\ndiscard_unpacked_layers = false\n";

#[test]
fn the_single_hosts_directory_is_the_one_that_the_spec_writes_to() {
    let (containerd, docker) = ("/etc/containerd/certs.d", "/etc/docker/certs.d");
    let file = |directory: &str| json!({"path": format!("{directory}/docker.io/hosts.toml")});
    let mut from_s3 = file(containerd);
    from_s3["contentFrom"] = json!({"s3": {"uri": "s3://b/k", "sha256": "0".repeat(64)}});
    for (mut spec, wanted) in [
        (json!({"files": [file(containerd)]}), Some(containerd)),
        (json!({"files": [file("/etc//containerd/./certs.d")]}), Some(containerd)),
        (json!({"files": [from_s3]}), Some(containerd)),
        (json!({"files": [file(docker)]}), Some(docker)),
        (json!({"preNodeadmCommands": [format!("cp -r /opt/hosts {containerd}")]}), Some(containerd)),
        (json!({"files": [file(containerd), file(docker)]}), None),
        (json!({"files": [file("/etc/containerd/certs.d.old")]}), None),
        (json!({}), None),
    ] {
        spec["containerd"] = json!({"config": KEEP_LAYERS});
        let config = node_config(spec.clone())["containerd"]["config"].take();
        let parsed: Value = toml::from_str(config.as_str().unwrap()).unwrap();
        let path = &parsed["plugins"]["io.containerd.cri.v1.images"]["registry"]["config_path"];
        assert_eq!((path.as_str(), config == KEEP_LAYERS), (wanted, wanted.is_none()), "{spec}");
    }
}

fn templated(content: &str) -> Value {
    json!({"files": [{"path": "/a", "template": true, "content": content}]})
}

#[test]
fn a_template_knows_its_names_and_nothing_else() {
    let content = r"{{cluster.name}}/{{ nodeGroup.name }} {{#if cluster.region}}<&>{{else}}no{{/if}} \{{ .Go }} {x}";
    assert_eq!(cloud_config(templated(content))["write_files"][0]["content"], "eks-one/workers <&> {{ .Go }} {x}");
    let deep = "{{#if cluster.name}}".repeat(5000);
    for bad in [
        "{{cluster.nmae}}",
        "{{#if nope}}{{/if}}",
        "{{> a}}",
        "{{log cluster.name}}",
        "{{cluster}}",
        "{{#if cluster.name}}",
        "{{",
        &deep,
    ] {
        assert_eq!(refused_by(render(templated(bad))), ["file-template"], "{bad:.40}");
    }
}

#[test]
fn a_fact_is_an_input_only_where_it_is_used() {
    let moved = ClusterFacts { region: "eu-west-1".into(), vpc_ranges: vec![], ..cluster() };
    let changes = |spec: Value| {
        let [one, other] = [(cluster(), "v1.33.0"), (moved.clone(), "v1.34.0")].map(|(cluster, version)| {
            render_for(spec.clone(), &cluster, &node_group(version), &Value::Null).unwrap().fingerprint
        });
        !one.same_inputs(&other)
    };
    assert!(!changes(templated("{{cluster.name}}")));
    assert!(changes(templated("{{nodeGroup.kubernetesVersion}}")));
    assert!(changes(json!({"proxy": {"http": "http://proxy"}})));
}

#[test]
fn secondary_ranges_skip_the_proxy_and_are_no_input() {
    let spec = json!({"proxy": {"http": "http://proxy"}});
    let wider = ClusterFacts { secondary_vpc_ranges: vec!["100.64.0.0/16".into()], ..cluster() };
    let [before, after] = [cluster(), wider]
        .map(|cluster| render_for(spec.clone(), &cluster, &node_group("v1.34.0"), &Value::Null).unwrap());
    let direct = part(&after.userdata, "apiVersion:")["spec"]["instance"]["environment"]["default"]["NO_PROXY"].take();
    assert!(direct.as_str().unwrap().split(',').any(|entry| entry == "100.64.0.0/16"), "{direct}");
    assert!(after.fingerprint.same_inputs(&before.fingerprint));
}
