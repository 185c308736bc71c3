//! Users' text stays text in every script and file that it is written into.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use fastrand::Rng;
use nodeadm_e2e::api::{items, merged, text};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::strings::{self, any, without};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{judge, offline};
use nodeadm_node::encoding::{gunzip, sha256, to_base64};
use nodeadm_node::facts::ClusterFacts;
use nodeadm_node::kubelet::flags;
use serde_json::{Value, json};

use crate::facts::node_config;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all =
        tests![NOTHING; values_reach_the_scripts_as_single_words, labels_and_taints_are_refused_or_arrive_whole];
    all.extend(tests![[Need::CloudInit]; registry_values_are_refused_or_arrive_whole]);
    all.extend(tests![[Need::Program("shellcheck")]; the_generated_scripts_pass_shellcheck]);
    all
}

/// Returns the body of the part with this file name.
fn part<'a>(userdata: &'a str, filename: &str) -> &'a str {
    let boundary = format!("\n--{}", userdata.split('"').nth(1).unwrap());
    userdata.split(&boundary).find(|part| part.contains(filename)).unwrap().split_once("\n\n").unwrap().1
}

fn decoded(part: &str) -> String {
    if part.starts_with("#!") {
        part.to_owned()
    } else {
        String::from_utf8(nodeadm_node::encoding::from_base64(part.as_bytes()).unwrap()).unwrap()
    }
}

/// Returns a URL with random characters of every kind that the checks let through.
fn url(rng: &mut Rng) -> String {
    format!(
        "http://host/{}",
        any(rng).replace(|character: char| !character.is_ascii_graphic() || "\"\\".contains(character), "")
    )
}

/// Runs a script in a scratch folder until its first call to `aws`, and returns that call's arguments and proxy.
fn first_aws_call(script: &str) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    let recorder = "#!/bin/bash\nprintf '%s\\0' \"$HTTPS_PROXY\" \"$@\" >call\nkill \"$SCRIPT\"\n";
    for (name, body) in [("aws", recorder), ("systemctl", "#!/bin/sh\n")] {
        fs::write(root.path().join(name), body).unwrap();
        fs::set_permissions(root.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(root.path().join("script"), judge::confined(script, root.path())).unwrap();
    let mut command = Command::new(tools::program("bash"));
    command
        .args(["-c", "SCRIPT=$$ exec bash script"])
        .current_dir(&root)
        .env("PATH", format!("{}:/usr/bin:/bin", root.path().display()));
    command.output().unwrap();
    fs::read_to_string(root.path().join("call")).unwrap().split_terminator('\0').map(str::to_owned).collect()
}

fn values_reach_the_scripts_as_single_words(_: &Sites) {
    let rng = &mut strings::seeded();
    for _ in 0..strings::setting("CASES", 60) {
        let cluster = ClusterFacts { region: without(rng, "\0"), ..offline::cluster() };
        let (proxy, endpoint, uri) = (url(rng), url(rng), format!("s3://bucket/{}x", without(rng, "\0")));
        let file = json!({"path": format!("/opt/x{}", without(rng, "/\0")), "contentFrom": {"s3": {"uri": uri, "sha256": sha256(b"")}}});
        let spec = json!({"proxy": {"https": proxy}, "files": [file]});
        let render = |spec: &Value| {
            offline::render(&spec.to_string(), &cluster, b"").unwrap_or_else(|refusal| panic!("{refusal}")).userdata
        };

        let call = first_aws_call(&decoded(part(&render(&spec), "30-bootstrap.sh")));
        assert_eq!(call[..7], [&proxy, "s3", "cp", "--only-show-errors", "--region", &cluster.region, &uri]);
        let stub = render(&merged(spec, &json!({"secretsManager": {"mode": "Fetch", "endpoint": endpoint}})));
        let call = first_aws_call(&decoded(part(&stub, "20-fetch.sh")));
        assert_eq!([&call[0], &call[4], &call[8]], [&proxy, &cluster.region, &endpoint]);
    }
}

fn labels_and_taints_are_refused_or_arrive_whole(_: &Sites) {
    let (rng, mut accepted) = (&mut strings::seeded(), 0);
    for _ in 0..strings::setting("CASES", 60) * 30 {
        let (key, value) = if rng.bool() { (any(rng), "v".to_owned()) } else { ("k".to_owned(), any(rng)) };
        let kubelet =
            json!({"labels": {&key: value}, "taints": [{"key": key, "value": value, "effect": "NoSchedule"}]});
        let Ok(rendered) = offline::render(&json!({"kubelet": kubelet}).to_string(), &offline::cluster(), b"") else {
            continue;
        };
        let given: Vec<String> = items(&node_config(&rendered.userdata)["kubelet"]["flags"])
            .iter()
            .map(|flag| text(flag).to_owned())
            .collect();
        let words: Vec<String> = flags::split(&given).words.into_iter().map(|word| word.text).collect();
        assert_eq!(
            words,
            [format!("--register-with-taints={key}={value}:NoSchedule"), format!("--node-labels={key}={value}")]
        );
        assert!(!(key + &value).contains([',', '=', ':']));
        accepted += 1;
    }
    assert!(accepted > 50);
}

fn registry_values_are_refused_or_arrive_whole(_: &Sites) {
    let rng = &mut strings::seeded();
    let (mut wanted, mut userdata) = (Vec::new(), Vec::new());
    for number in 0..strings::setting("CASES", 60) * 2 {
        let (host, url, password) =
            (if number % 2 == 0 { any(rng) } else { "docker.io".to_owned() }, url(rng), any(rng) + "x");
        let spec = json!({"containerd": {"registries": [{"host": host, "mirrors": [{"url": url, "auth": {"secret": {"name": "s"}}}]}]}});
        if let Ok(rendered) = offline::render(&spec.to_string(), &offline::cluster(), password.as_bytes()) {
            userdata.push(rendered.userdata);
            wanted.push((host, url, format!("Basic {}", to_base64(format!("{password}:{password}").as_bytes()))));
        }
    }
    assert!(wanted.len() >= 60);
    for ((host, url, header), verdict) in wanted.into_iter().zip(judge::cloud_init(&userdata)) {
        assert!(!host.contains('/') && !host.starts_with('.'));
        let content = judge::file_content(&verdict, &format!("/etc/containerd/certs.d/{host}/hosts.toml")).unwrap();
        let hosts: Value = toml::from_slice(&content).unwrap();
        assert_eq!(hosts["host"].as_object().unwrap().keys().collect::<Vec<_>>(), [&url]);
        assert_eq!(hosts["host"][&url]["header"], json!({"Authorization": header}));
    }
}

fn the_generated_scripts_pass_shellcheck(sites: &Sites) {
    let everything = json!({
        "users": [{"name": "ops"}],
        "mounts": [["LABEL=data", "/data"]],
        "proxy": {"https": "http://proxy"},
        "kubelet": {"labelsFromMetadata": {"id": "instance-id"}},
        "trustedCAs": [{"content": sites.plain().server.certificate}],
        "files": [
            {"path": "/a", "contentFrom": {"s3": {"uri": "s3://b/k", "sha256": sha256(b"")}}},
            {"path": "/b", "contentFrom": {"secret": {"name": "s", "key": "k"}}},
        ],
        "preNodeadmCommands": ["true"],
        "postNodeadmCommands": ["true"],
    });
    let commands_only = json!({"preNodeadmCommands": ["true"], "postNodeadmCommands": ["true"]});
    let mut scripts = Vec::new();
    for spec in [json!({}), commands_only, everything] {
        for policy in ["Block", "Continue"] {
            let render = |mode| {
                let spec = merged(spec.clone(), &json!({"onFailure": policy, "secretsManager": {"mode": mode}}));
                offline::render(&spec.to_string(), &offline::cluster(), b"").unwrap()
            };
            let (inline, fetched) = (render("Disabled").userdata, render("Fetch"));
            let payload: Value =
                serde_yaml::from_slice(&gunzip(&fetched.payload.unwrap().packed, 1 << 20).unwrap()).unwrap();
            let wrapper = part(&inline, "30-bootstrap.sh");
            let written = wrapper.split("\ncat >").skip(1).map(|rest| rest.split_once('\n').unwrap().1);
            // The wrapper fills in its folders as it writes the script `early`.
            let filled = |script: &str| script.replace("$dir", "/dir").replace("$run", "/run");
            scripts.extend(written.map(|rest| filled(rest.split_once("\nEND").unwrap().0)));
            scripts.extend(
                [wrapper, part(&fetched.userdata, "20-fetch.sh"), text(&payload["write_files"][0]["content"])]
                    .map(str::to_owned),
            );
        }
    }
    for script in scripts {
        // SC2329 takes a function that is passed by name for unused.
        succeed(
            Command::new(tools::program("shellcheck")).args(["--shell=bash", "--exclude=SC2329", "-"]),
            script.as_bytes(),
        );
    }
}
