//! The CRDs, as the API server sees them.

use nodeadm_api::{Group, crd};
use nodeadm_e2e::api::items;
use nodeadm_e2e::scenario::{Scenario, owner_reference};
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        empty_objects_are_stored_without_defaults,
        what_a_schema_can_catch_is_refused,
        a_server_side_apply_can_empty_any_map,
        every_field_is_explained_and_survives_clusterctl,
    ];
    all.extend(tests![[Need::Upstream]; whatever_fits_capas_schema_fits_ours]);
    all
}

fn empty_objects_are_stored_without_defaults(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    assert_eq!(s.api.create(&s.config("none").with(json!({}))).get("spec"), None);
    let hollow = json!({"kubelet": {}, "files": [{"path": "/a"}], "secretsManager": {}});
    assert_eq!(s.api.create(&s.config("hollow").with(json!({"spec": hollow})))["spec"], hollow);
    assert_eq!(
        s.api.create(&s.template("empty").with(json!({"spec": {"template": {}}})))["spec"],
        json!({"template": {}})
    );
}

fn what_a_schema_can_catch_is_refused(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    for (spec, named) in [
        (json!({"preNodeadmCommands": ["a"], "preBootstrapCommands": ["b"]}), "preBootstrapCommands"),
        (json!({"instance": {"localStorage": {"strategy": "RAID5"}}}), "strategy"),
        (json!({"secretsManager": {"mode": "On"}}), "mode"),
        (json!({"cluster": {"cidr": "banana"}}), "cidr"),
        (json!({"files": [{"path": "/a", "permissions": 420}]}), "permissions"),
    ] {
        let template = s.template("bad").with(json!({"spec": {"template": {"spec": spec}}}));
        for object in [s.config("bad").with(json!({"spec": spec})), template] {
            let (code, message) = s.api.try_create(&object).unwrap_err();
            assert!(code == 422 && message.contains(named), "{spec}: {code} {message}");
        }
    }
}

fn a_server_side_apply_can_empty_any_map(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let apply = |object: Value| s.site.server.kubectl(&["apply", "--server-side", "-f", "-"], &object.to_string());
    let full = json!({
        "kubelet": {"config": {"podPidsLimit": 900}, "labels": {"a": "b"}, "podCapacity": {"limit": 20}},
        "instance": {"environment": {"default": {"A": "b"}}},
    });
    let inner = json!({
        "kubelet": {"config": {}, "labels": {}, "podCapacity": {}},
        "instance": {"environment": {"default": {}}},
    });
    apply(s.config("m").with(json!({"spec": full})));
    let owner = owner_reference(&s.add_owner("Machine", "m", "AWSMachine"));
    s.api.patch(&s.config("m"), json!({"metadata": {"ownerReferences": owner}}));
    for emptied in [inner, json!({"kubelet": {}, "instance": {}}), json!({})] {
        for spec in [&full, &emptied] {
            apply(s.config("m").with(json!({"spec": spec})));
            apply(s.template("t").with(json!({"spec": {"template": {"spec": spec}}})));
            s.await_condition("m", "Ready", "True");
        }
        wait::until("the setting to go", || !s.userdata("m").contains("podPidsLimit"));
    }
    for emptied in [json!({"template": {}}), json!({})] {
        apply(s.template("t").with(json!({"spec": {"template": {"spec": full}}})));
        apply(s.template("t").with(json!({"spec": emptied})));
        assert_eq!(s.api.get(&s.template("t")).pointer("/spec/template/spec"), None);
    }
}

fn walk(schema: &Value, path: &str, visit: &mut impl FnMut(&str, &Value)) {
    visit(path, schema);
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        walk(field, &format!("{path}/properties/{name}"), visit);
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| schema[inner].is_object()) {
        walk(&schema[inner], &format!("{path}/{inner}"), visit);
    }
}

fn root(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

fn every_field_is_explained_and_survives_clusterctl(_: &Sites) {
    for crd in crd::definitions(Group::Own) {
        walk(root(&crd), "", &mut |path, schema| {
            let is_field = path.rsplit('/').nth(1) == Some("properties") && path != "/properties/metadata";
            assert!(!is_field || schema["description"].is_string(), "{path} has no description");
        });
        // clusterctl substitutes variables in descriptions too.
        assert!(!crd.to_string().contains("${") && !crd.to_string().contains("$$"));
    }
}

fn whatever_fits_capas_schema_fits_ours(_: &Sites) {
    for theirs in crds::real("capa-nodeadm").unwrap() {
        let name = &theirs["metadata"]["name"];
        let ours = crd::definitions(Group::Shared).into_iter().find(|ours| ours["metadata"]["name"] == *name).unwrap();
        walk(&root(&theirs)["properties"]["spec"], "/properties/spec", &mut |path, their_field| {
            let our_field = root(&ours).pointer(path).unwrap_or_else(|| panic!("we lack {path}"));
            for limit in ["type", "enum", "pattern", "maxLength", "maxItems", "x-kubernetes-preserve-unknown-fields"] {
                assert_eq!(our_field[limit], their_field[limit], "{limit} of {path}");
            }
            for required in items(&our_field["required"]) {
                assert!(items(&their_field["required"]).contains(required), "only we require {required} in {path}");
            }
        });
    }
}
