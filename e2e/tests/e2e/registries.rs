//! The real containerd reads the generated `hosts.toml`, and the spec's own.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use nodeadm_e2e::containerd::Containerd;
use nodeadm_e2e::process::{Process, output};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{join, judge, offline, strings};
use nodeadm_node::encoding::to_base64;
use serde_json::json;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::Root, Need::CloudInit, Need::Program("containerd"), Need::Program("ctr")]; containerd_asks_the_mirrors_in_order];
    all.extend(tests![[Need::Root, Need::Containerds]; we_warn_of_the_hosts_files_that_containerd_drops]);
    all.extend(tests![join::NEEDS; kept_layers_skip_a_mirror_only_with_a_list]);
    let with = |release| [&join::NEEDS[..], &[Need::BuiltContainerd(release)]].concat();
    all.extend(tests![with("2.2"); kept_layers_skip_a_mirror_only_with_a_list_on_2_2]);
    all.extend(tests![with("2.3"); kept_layers_skip_a_mirror_only_with_a_list_on_2_3]);
    all
}

/// Asks the node's containerd for `busybox:1` as kubelet does: one gRPC frame with a `PullImageRequest`.
const PULL_THROUGH_CRI: &str = r"printf '\000\000\000\000\015\012\013\012\011busybox:1' |
    curl -sS -o /dev/null --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock --data-binary @- \
        -H 'content-type: application/grpc' http://localhost/runtime.v1.ImageService/PullImage
    ctr --namespace k8s.io images list --quiet";

fn kept_layers_skip_a_mirror_only_with_a_list(sites: &Sites) {
    pull_with_kept_layers(sites, join::Containerd::V2);
}

fn kept_layers_skip_a_mirror_only_with_a_list_on_2_2(sites: &Sites) {
    pull_with_kept_layers(sites, join::Containerd::Built("2.2"));
}

fn kept_layers_skip_a_mirror_only_with_a_list_on_2_3(sites: &Sites) {
    pull_with_kept_layers(sites, join::Containerd::Built("2.3"));
}

/// containerd 2 skips the mirror if it keeps unpacked layers and `config_path` is a list. The third node has such a
/// list, to show that this test would notice a skipped mirror.
fn pull_with_kept_layers(sites: &Sites, containerd: join::Containerd) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let schema_2 = "[plugins.'io.containerd.grpc.v1.cri'.containerd]\ndiscard_unpacked_layers = false\n";
    let schema_3 = "[plugins.'io.containerd.cri.v1.images']\ndiscard_unpacked_layers = false\n";
    let list = format!("{schema_3}registry.config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'");
    let login = to_base64(join::MIRROR_LOGIN.map(|(_, value)| value).join(":").as_bytes());
    let hosts = format!("[host.'{}']\nheader.Authorization = 'Basic {login}'\n", join::MIRROR);
    let file = json!({"path": "/etc/containerd/certs.d/docker.io/hosts.toml", "content": hosts});
    let (mirror, upstream) = ("registry.example.com ", "registry-1.docker.io ");
    let nodes = [(schema_2, mirror), (schema_3, mirror), (&list, upstream)].map(|(config, host)| {
        let mut instance = join::Instance::of(&s, json!({"containerd": {"config": config}, "files": [file]}));
        instance.containerd = containerd;
        instance.power_on();
        (instance, config, host)
    });
    for (instance, config, host) in nodes {
        instance.await_node();
        let (images, requests) = (instance.run(PULL_THROUGH_CRI), instance.requests("registry"));
        assert!(images.contains("docker.io/library/busybox:1"), "{config}: {requests:#?}");
        assert!(!requests.is_empty() && requests.iter().all(|line| line.starts_with(host)), "{config}: {requests:#?}");
    }
}

/// Answers 404 to each request, and returns their heads once an empty one comes.
fn record(listener: TcpListener) -> Vec<Vec<String>> {
    let heads = listener.incoming().flatten().map(|mut stream| {
        let head: Vec<String> =
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let _ = stream.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        head
    });
    heads.take_while(|head| !head.is_empty()).collect()
}

/// Starts it with all its files in `root`.
fn start_containerd(program: &Path, root: &Path) -> Process {
    let socket = root.join("socket");
    let unwanted = r#"["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]"#;
    fs::write(root.join("config.toml"), format!("version = 2\ndisabled_plugins = {unwanted}\n")).unwrap();
    let mut command = Command::new(program);
    command
        .current_dir(root)
        .args(["--config", "config.toml", "--root"])
        .arg(root.join("root"))
        .arg("--state")
        .arg(root.join("state"));
    let mut daemon = Process::start(command.arg("--address").arg(&socket), &root.join("log"));
    daemon.wait_until("containerd listens", || socket.exists());
    daemon
}

/// Pulls from a registry that is not there, with the `hosts.toml` below `root`, and returns ctr's complaints.
fn fetch(ctr: &Path, root: &Path) -> String {
    let mut ctr = Command::new(ctr);
    ctr.arg("--address").arg(root.join("socket")).args(["content", "fetch", "--hosts-dir"]).arg(root);
    String::from_utf8(output(ctr.arg("127.0.0.1:1/app:v1"), b"").stderr).unwrap()
}

fn we_warn_of_the_hosts_files_that_containerd_drops(_: &Sites) {
    let (scratch, program) = (tempfile::tempdir().unwrap(), Containerd::Two.program());
    let (root, rng) = (scratch.path(), &mut strings::seeded());
    fs::create_dir(root.join("127.0.0.1:1")).unwrap();
    let _daemon = start_containerd(&program, root);
    let keys = ["capabilities", "ca", "client", "skip_verify", "header", "override_path", "dial_timeout"];
    #[rustfmt::skip]
    let values = [
        "true", "'true'", "1", "'5s'", "pull", "['pull', 'Resolve']", "['fetch']", "[]", "[1]", "[['a', 'b']]", "[['a']]",
        "{a = 'b'}", "{a = ['b']}", "{a = 1}",
    ];
    let mut tally = [0; 2];
    for _ in 0..strings::setting("CASES", 40) {
        let table = rng.choice(["[host.'http://127.0.0.1:1']", "[host]\n[host.'http://127.0.0.1:1/v2']", ""]).unwrap();
        let text = format!("{table}\n{} = {}\n", rng.choice(keys).unwrap(), rng.choice(values).unwrap());
        fs::write(root.join("127.0.0.1:1/hosts.toml"), &text).unwrap();
        let said = fetch(&program.with_file_name("ctr"), root);
        let spec = json!({"files": [{"path": "/etc/containerd/certs.d/a/hosts.toml", "content": text}]});
        let spec = serde_json::from_value(spec).unwrap();
        let warnings = offline::render_for(spec, "v1.34.0", &offline::cluster(), b"").unwrap().warnings;
        assert_eq!(!warnings.is_empty(), said.contains("failed to decode"), "{text}{warnings:?}\n{said}");
        tally[warnings.len()] += 1;
    }
    println!("both accept, both drop: {tally:?}");
    assert!(!tally.contains(&0));
}

fn containerd_asks_the_mirrors_in_order(_: &Sites) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mirrors = json!([{"url": format!("http://{address}/v2/z-first"), "auth": {"secret": {"name": "s"}}}, {"url": format!("http://{address}")}]);
    let spec = json!({"containerd": {"registries": [{"host": "127.0.0.1:1", "mirrors": mirrors}]}, "ignoreChecks": ["secret-in-userdata"]});
    let verdict =
        judge::cloud_init(&[offline::render(&spec.to_string(), &offline::cluster(), b"x").unwrap().userdata]).remove(0);

    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    fs::create_dir(root.join("127.0.0.1:1")).unwrap();
    fs::write(
        root.join("127.0.0.1:1/hosts.toml"),
        judge::file_content(&verdict, "/etc/containerd/certs.d/127.0.0.1:1/hosts.toml").unwrap(),
    )
    .unwrap();
    let _daemon = start_containerd(&tools::program("containerd"), root);

    let recorder = thread::spawn(move || record(listener));
    let printed = fetch(&tools::program("ctr"), root);
    drop(TcpStream::connect(address));
    let requests = recorder.join().unwrap();
    let paths: Vec<&str> = requests.iter().map(|head| head[0].split([' ', '?']).nth(1).unwrap()).collect();
    assert_eq!(paths, ["/v2/z-first/app/manifests/v1", "/v2/app/manifests/v1"], "{printed}");
    let has_credentials = |head: &Vec<String>| head.contains(&"Authorization: Basic eDp4".to_owned());
    assert_eq!(requests.iter().map(has_credentials).collect::<Vec<_>>(), [true, false]);
}
