//! The controller behind a proxy. The management cluster is `127.0.0.1`; all else is `localhost`.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpStream;
use std::process::Command;

use nodeadm_e2e::api::yaml_documents;
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::process::{Process, free_port};
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::server::{SERVICE_RANGE, kubeconfig};
use nodeadm_e2e::tools;
use nodeadm_e2e::tunnel::Tunnel;
use nodeadm_node::encoding::to_base64;
use serde_json::json;

use crate::facts::{node_config, without_declared_range};
use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

const MANAGEMENT: &str = "127.0.0.1";
const WORKLOAD: &str = "localhost";
const LOGIN: &str = "user:hunter2";

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        the_controllers_environment_chooses_a_proxy_and_a_tenant_cannot,
        a_proxy_that_cannot_be_used_is_named_without_its_password,
        aws_is_reached_through_a_proxy_with_a_private_ca,
    ]
}

fn spawn(s: &Scenario, environment: &[(&str, &str)]) -> Controller {
    let kubeconfig = controller::kubeconfig(s.site, s.site.server.port);
    Controller::spawn_with_environment(s.site, &kubeconfig, &["--namespace", &s.namespace], environment)
}

/// Adds a Machine `m` whose service range the controller must ask the workload cluster for, with a kubeconfig that names a proxy.
fn asking_the_workload_cluster<'a>(sites: &'a Sites, tenants_proxy: &Tunnel) -> Scenario<'a> {
    let (s, server) = (without_declared_range(sites), &sites.plain().server);
    let mut workload = yaml_documents(&kubeconfig(server.port, &server.certificate, &server.admin_token)).remove(0);
    workload["clusters"][1]["cluster"]["proxy-url"] = tenants_proxy.url().into();
    workload["clusters"][1]["cluster"]["server"] = format!("https://{WORKLOAD}:{}", server.port).into();
    s.put_secret(&format!("{CLUSTER}-kubeconfig"), "value", workload.to_string());
    s.add_machine("m", json!({}));
    s
}

fn the_controllers_environment_chooses_a_proxy_and_a_tenant_cannot(sites: &Sites) {
    let port = sites.plain().server.port;
    for (variable, no_proxy, proxied) in [
        (None, "", vec![]),
        (Some("HTTPS_PROXY"), "", vec![MANAGEMENT, WORKLOAD]),
        (Some("https_proxy"), "localhost", vec![MANAGEMENT]),
        (Some("HTTPS_PROXY"), ".svc, 127.0.0.0/8", vec![WORKLOAD]),
        (Some("HTTPS_PROXY"), "*", vec![]),
    ] {
        let [ours, tenants] = [(); 2].map(|()| Tunnel::to(port));
        let s = asking_the_workload_cluster(sites, &tenants);
        let url = format!("http://{LOGIN}@127.0.0.1:{}", ours.port);
        let mut environment = vec![("NO_PROXY", no_proxy)];
        environment.extend(variable.map(|variable| (variable, url.as_str())));
        let controller = spawn(&s, &environment).ready();
        assert_eq!(node_config(&s.userdata("m"))["cluster"]["cidr"], SERVICE_RANGE);

        let requests = ours.take_requests();
        let asked: BTreeSet<_> = requests.iter().flat_map(|head| head.lines().next()).map(str::to_owned).collect();
        let wanted = proxied.iter().map(|host| format!("CONNECT {host}:{port} HTTP/1.1")).collect();
        assert_eq!((asked, tenants.take_requests()), (wanted, vec![]), "{environment:?}");
        assert!(requests.iter().all(|head| head.contains(&to_base64(LOGIN.as_bytes()))));
        assert!(!controller.process.log().contains("hunter2"));
    }
}

fn a_proxy_that_cannot_be_used_is_named_without_its_password(sites: &Sites) {
    let proxy = Tunnel::to(sites.plain().server.port);
    let s = asking_the_workload_cluster(sites, &proxy);
    let address = format!("{LOGIN}@127.0.0.1:{}", proxy.port);
    let socks = format!("socks5://{address}");
    for (url, no_proxy, cause) in [
        (&socks, "", "starts with http://"),
        (&address, "", "starts with http://"),
        (&format!("http://{address} "), "", "starts with http://"),
        (&format!("http://{address}"), "localhost,", "NO_PROXY has an empty"),
    ] {
        let mut controller = spawn(&s, &[("HTTPS_PROXY", url), ("NO_PROXY", no_proxy)]);
        let (status, log) = (controller.process.await_exit(), controller.process.log());
        assert!(status.code() == Some(1) && log.contains(cause) && !log.contains("hunter2"), "{url}: {log}");
    }

    // As in a pod, the management cluster is reached directly, so only the tenant notices.
    let controller = spawn(&s, &[("HTTPS_PROXY", &socks), ("NO_PROXY", MANAGEMENT)]).ready();
    let condition = s.await_complaint("m", "Ready", "HTTPS_PROXY");
    assert!(!condition.to_string().contains("hunter2") && !controller.process.log().contains("hunter2"));
}

fn aws_is_reached_through_a_proxy_with_a_private_ca(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (pem, port) = (s.site.server.file(&format!("{}.pem", s.namespace)), free_port());
    fs::write(&pem, identity.cert.pem() + &identity.signing_key.serialize_pem()).unwrap();
    let mut command = Command::new(tools::python());
    command.arg(tools::repository("e2e/python/proxy.py"));
    command.args([port, s.site.aws.port].map(|port| port.to_string())).arg(&pem);
    let mut proxy = Process::start(&mut command, &pem.with_extension("log"));
    proxy.wait_until("the proxy listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let (url, endpoint) = (format!("http://{LOGIN}@127.0.0.1:{port}"), format!("localhost:{}", s.site.aws.port));
    let endpoint_url = format!("https://{endpoint}");
    let mut environment =
        vec![("HTTPS_PROXY", url.as_str()), ("NO_PROXY", MANAGEMENT), ("AWS_ENDPOINT_URL", &endpoint_url)];
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
    let untrusting = spawn(&s, &environment).ready();
    let condition = s.await_reason("p", "Mirrored", "MirrorFailed");
    assert!(proxy.log().contains(&format!("CONNECT {endpoint}")));
    assert!(!condition.to_string().contains("hunter2") && !untrusting.process.log().contains("hunter2"));
    drop(untrusting);

    let mounted = pem.with_extension("d");
    fs::create_dir(&mounted).unwrap();
    fs::write(mounted.join("ca.crt"), identity.cert.pem()).unwrap();
    let folders = format!("/etc/ssl/certs:{}", mounted.display());
    environment.push(("SSL_CERT_DIR", &folders));
    let _controller = spawn(&s, &environment).ready();
    s.await_condition("p", "Mirrored", "True");
    assert_eq!(s.site.aws.value(&s.mirror_name("machinepool", "p")), Some(s.userdata("p")));
}
