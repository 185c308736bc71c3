//! Waiting for, overriding and asking for a cluster's facts.

use nodeadm_api::stored;
use nodeadm_e2e::api::{Id, text, yaml_documents};
use nodeadm_e2e::scenario::{CLUSTER, EKS_NAME, ENDPOINT, Scenario};
use nodeadm_e2e::server::{SERVICE_RANGE, kubeconfig};
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::policies::{policy, rollout_after};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        each_missing_fact_is_named_and_wakes_the_config_when_it_comes,
        a_foreign_control_plane_needs_all_four_facts,
        the_service_range_is_asked_once_and_never_guessed,
        without_a_service_cidr_the_kubernetes_service_gives_the_range,
        a_kubeconfig_cannot_run_programs_or_read_files,
        a_stored_service_range_serves_only_the_cluster_that_gave_it,
        whitespace_around_the_ca_is_no_change,
    ]
}

/// The `spec` of the first part.
pub fn node_config(userdata: &str) -> Value {
    let body = userdata.split("\n\n").nth(2).unwrap();
    yaml_documents(body).remove(0)["spec"].take()
}

pub fn without_declared_range(sites: &Sites) -> Scenario<'_> {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({"spec": {"clusterNetwork": null}}), &json!({}));
    s
}

fn each_missing_fact_is_named_and_wakes_the_config_when_it_comes(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let unprovisioned = json!({
        "spec": {"eksClusterName": null, "controlPlaneEndpoint": {"host": "203.0.113.123"}},
        "status": {"ready": false, "initialized": false},
    });
    s.add_cluster(&json!({"status": {"initialization": {"infrastructureProvisioned": false}}}), &unprovisioned);
    s.api.delete(&s.secret("one-kubeconfig"));
    s.add_machine("m", json!({}));
    s.add_machine("typo", json!({"files": [{"path": "etc/motd"}]}));
    let (_controller, control_plane) = (s.start_controller(&[]), s.control_plane(CLUSTER));

    s.await_complaint("typo", "Ready", "spec.files[0].path");
    assert_eq!(s.await_complaint("m", "Ready", "to be initialized")["severity"], "Info");
    s.api.patch_status(&control_plane, json!({"initialized": true}));
    s.await_complaint("m", "Ready", "infrastructure");
    s.api.patch_status(&s.cluster(), json!({"initialization": {"infrastructureProvisioned": true}}));
    s.await_complaint("m", "Ready", "spec.eksClusterName");
    s.api.patch(&control_plane, json!({"spec": {"eksClusterName": EKS_NAME}}));
    s.await_complaint("m", "Ready", "spec.controlPlaneEndpoint");
    s.api.patch(&control_plane, json!({"spec": {"controlPlaneEndpoint": {"host": ENDPOINT}}}));
    s.await_complaint("m", "Ready", "kubeconfig Secret one-kubeconfig");
    s.put_secret("one-kubeconfig", "value", "token: [hunter2");
    assert!(!text(&s.await_complaint("m", "Ready", "is not a kubeconfig")["message"]).contains("hunter2"));
    s.put_kubeconfig(CLUSTER, 1, "token");

    let certificate = to_base64(s.site.server.certificate.as_bytes());
    assert_eq!(
        node_config(&s.userdata("m"))["cluster"],
        json!({"name": EKS_NAME, "apiServerEndpoint": ENDPOINT, "certificateAuthority": certificate, "cidr": "10.96.0.0/12"})
    );
}

fn a_foreign_control_plane_needs_all_four_facts(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({"spec": {"controlPlaneRef": {"kind": "KubeadmControlPlane"}}}), &json!({}));
    s.add_machine("m", json!({"cluster": {"name": "other", "apiServerEndpoint": "api.example.com:6443"}}));
    let _controller = s.start_controller(&[]);
    assert_eq!(s.await_complaint("m", "Ready", "KubeadmControlPlane")["reason"], "UnsupportedControlPlane");

    let pem = &s.site.server.certificate;
    s.edit_config("m", json!({"cluster": {"certificateAuthority": pem, "cidr": "fd00:1:2:0:0::/108"}}));
    assert_eq!(
        node_config(&s.userdata("m"))["cluster"],
        json!({
            "name": "other",
            "apiServerEndpoint": "https://api.example.com:6443",
            "certificateAuthority": to_base64(pem.as_bytes()),
            "cidr": "fd00:1:2::/108",
        })
    );
}

fn the_service_range_is_asked_once_and_never_guessed(sites: &Sites) {
    let s = without_declared_range(sites);
    s.add_machine("first", json!({}));
    let controller = s.start_controller(&[]);
    s.await_complaint("first", "Ready", "spec.cluster.cidr");
    s.put_kubeconfig(CLUSTER, s.site.server.port, &s.site.server.admin_token);
    assert_eq!(node_config(&s.userdata("first"))["cluster"]["cidr"], SERVICE_RANGE);
    assert_eq!(s.secrets("cluster")[0]["metadata"]["ownerReferences"][0]["kind"], "Cluster");

    drop(controller);
    s.put_kubeconfig(CLUSTER, 1, "unreachable again");
    s.add_machine("second", json!({}));
    let _controller = s.start_controller(&[]);
    assert_eq!(s.userdata("second"), s.userdata("first"));
}

fn without_a_service_cidr_the_kubernetes_service_gives_the_range(sites: &Sites) {
    let s = without_declared_range(sites);
    // A user who may read Services but no ServiceCIDR sees what a cluster before 1.33 shows.
    let rbac = |kind| Id::new("rbac.authorization.k8s.io/v1", kind, "default", &s.namespace);
    s.api.create(&Id::new("v1", "ServiceAccount", &s.namespace, "reader").with(json!({})));
    s.api.create(
        &rbac("Role").with(json!({"rules": [{"apiGroups": [""], "resources": ["services"], "verbs": ["get"]}]})),
    );
    s.api.create(&rbac("RoleBinding").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": s.namespace},
        "subjects": [{"kind": "ServiceAccount", "namespace": s.namespace, "name": "reader"}],
    })));
    s.put_kubeconfig(CLUSTER, s.site.server.port, &s.site.server.service_account_token(&s.namespace, "reader"));
    s.add_machine("m", json!({}));
    let _controller = s.start_controller(&[]);
    assert_eq!(node_config(&s.userdata("m"))["cluster"]["cidr"], SERVICE_RANGE);
}

fn a_kubeconfig_cannot_run_programs_or_read_files(sites: &Sites) {
    let (s, server) = (without_declared_range(sites), &sites.plain().server);
    let (marker, token_file) =
        (server.file(&format!("{}.ran", s.namespace)), server.file(&format!("{}.token", s.namespace)));
    std::fs::write(&token_file, &server.admin_token).unwrap();
    let mut document = yaml_documents(&kubeconfig(server.port, &server.certificate, "")).remove(0);
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/usr/bin/touch", "args": [marker]});
    document["users"][0]["user"] = json!({"tokenFile": token_file, "exec": exec});
    s.put_secret("one-kubeconfig", "value", document.to_string());
    s.add_machine("m", json!({}));
    let _controller = s.start_controller(&[]);
    s.await_complaint("m", "Ready", "it answered 403");
    assert!(!marker.exists());
}

fn a_stored_service_range_serves_only_the_cluster_that_gave_it(sites: &Sites) {
    const EARLIER_RANGE: &str = "172.20.0.0/16";
    let elsewhere = "https://DEF456.gr7.us-west-2.eks.amazonaws.com";
    for (keeps_owner, endpoint, range) in
        [(false, ENDPOINT, EARLIER_RANGE), (false, elsewhere, SERVICE_RANGE), (true, ENDPOINT, SERVICE_RANGE)]
    {
        let s = without_declared_range(sites);
        let let_it_answer = || s.put_kubeconfig(CLUSTER, s.site.server.port, &s.site.server.admin_token);
        let_it_answer();
        s.add_machine("first", json!({}));
        let controller = s.start_controller(&[]);
        s.published("first");
        drop(controller);

        // The Cluster is made anew, and its Secret, with another range than the server would give, is still there.
        let secret = Id::of(&s.secrets("cluster")[0]);
        s.put_secret(&secret.name, stored::SERVICE_RANGE, EARLIER_RANGE);
        if !keeps_owner {
            s.api.patch(&secret, json!({"metadata": {"ownerReferences": null}}));
        }
        for id in [s.config("first"), s.core("Machine", "first"), s.cluster(), s.control_plane(CLUSTER)] {
            s.api.delete(&id);
        }
        let control_plane = json!({"spec": {"controlPlaneEndpoint": {"host": endpoint}}});
        s.add_cluster(&json!({"spec": {"clusterNetwork": null}}), &control_plane);
        let_it_answer();
        s.add_machine("second", json!({}));
        let _controller = s.start_controller(&[]);
        assert_eq!(node_config(&s.userdata("second"))["cluster"]["cidr"], range, "{endpoint}, owned: {keeps_owner}");
    }
}

fn whitespace_around_the_ca_is_no_change(sites: &Sites) {
    let pem = sites.plain().server.certificate.trim();
    let (usual, bare, padded) = (format!("{pem}\n"), pem.to_owned(), format!("\n{pem} \r\n\n"));
    for spellings in [[&usual, &bare, &padded], [&padded, &usual, &bare]] {
        let s = Scenario::with_cluster(sites.plain());
        let put_in_kubeconfig = |ca: &str| s.put_secret("one-kubeconfig", "value", kubeconfig(1, ca, "token"));
        let in_spec = |ca: &str| json!({"cluster": {"certificateAuthority": ca}});
        put_in_kubeconfig(spellings[0]);
        let controller = s.start_controller(&[]);
        s.add_template("t", policy("Replace"));
        s.add_deployment("workers", "t", 0);
        s.add_pool("replaced", "AWSMachinePool", policy("Replace"));
        s.add_pool("managed", "AWSManagedMachinePool", json!({}));
        s.add_pool("explicit", "AWSManagedMachinePool", in_spec(spellings[0]));
        s.add_machine("launched", json!({}));
        let configs = ["replaced", "managed", "explicit", "launched"];
        let published = || configs.map(|config| (s.status(config)["dataSecretName"].take(), s.userdata(config)));
        configs.iter().for_each(|config| drop(s.published(config)));
        let before = published();
        s.await_rollout_record("workers");
        s.launch("launched");

        for ca in &spellings[1..] {
            put_in_kubeconfig(ca);
            s.edit_config("explicit", in_spec(ca));
            controller.outwait_settling();
            assert_eq!(rollout_after(&s), Value::Null);
            assert_eq!(published(), before);
            configs.iter().for_each(|config| drop(s.await_condition(config, "UpToDate", "True")));
        }
    }
}
