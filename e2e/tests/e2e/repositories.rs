//! Repositories that take a real program to judge: kustomize, and a limit on memory.

use std::fs;
use std::process::Command;

use nodeadm_api::crd;
use nodeadm_e2e::api::{text, yaml_documents};
use nodeadm_e2e::cli;
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::tools::{self, Need};
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::Program("kubectl")]; references_follow_what_kustomize_renames];
    all.extend(tests![[Need::Program("prlimit")]; a_file_of_tiny_documents_takes_little_memory, a_long_list_and_nested_anchors_take_little_memory]);
    all
}

/// A value with every reference that this schema allows, each named for the field that holds it. Null if it allows none.
fn every_reference(schema: &Value) -> Value {
    if schema["items"].is_object() {
        return Some(every_reference(&schema["items"])).filter(Value::is_object).map(|item| vec![item]).into();
    }
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(key, inner)| match key.as_str() {
        "secret" | "configMap" => (key.clone(), json!({"name": key.to_lowercase()})),
        _ => (key.clone(), every_reference(inner)),
    });
    let fields: serde_json::Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
    Some(fields).filter(|fields| !fields.is_empty()).into()
}

fn references_follow_what_kustomize_renames(_: &Sites) {
    let spec = every_reference(&crd::spec_schema());
    assert_eq!(spec.to_string().matches("\"name\"").count(), 8, "{spec}");
    let object = |group: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": format!("{group}cluster.x-k8s.io/v1beta2"), "kind": kind, "metadata": {"name": name}, "spec": spec});
    let machine = |name: &str| json!({"bootstrap": {"configRef": {"name": name}}});
    let classes = json!([
        {"bootstrap": {"templateRef": {"name": "template"}}},
        {"template": {"bootstrap": {"ref": {"name": "template"}}}},
    ]);
    let objects = [
        object("nodeadm.bootstrap.", "NodeadmConfig", "config", spec.clone()),
        object("bootstrap.", "NodeadmConfigTemplate", "template", json!({"template": {"spec": spec}})),
        object("", "Machine", "a", machine("config")),
        object("", "MachinePool", "b", json!({"template": {"spec": machine("config")}})),
        object("", "MachineDeployment", "c", json!({"template": {"spec": machine("template")}})),
        object("", "MachineSet", "d", json!({"template": {"spec": machine("template")}})),
        object("", "ClusterClass", "e", json!({"workers": {"machineDeployments": classes, "machinePools": classes}})),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.yaml"), nodeadm_node::yaml::to_stream(&objects).unwrap()).unwrap();
    fs::create_dir(folder.path().join("references")).unwrap();
    for file in fs::read_dir(tools::repository("config/references")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join("references").join(file.file_name())).unwrap();
    }
    let build = |components: &[&str]| {
        let kustomization = json!({
            "resources": ["all.yaml"],
            "components": components,
            "namePrefix": "prod-",
            "secretGenerator": [{"name": "secret", "literals": ["k=v"]}],
            "configMapGenerator": [{"name": "configmap", "literals": ["k=v"]}],
        });
        fs::write(folder.path().join("kustomization.yaml"), kustomization.to_string()).unwrap();
        yaml_documents(&succeed(Command::new(tools::program("kubectl")).arg("kustomize").arg(folder.path()), b""))
    };
    for (components, follows) in [(&[][..], false), (&["references"], true)] {
        let built = build(components);
        let name_of =
            |kind: &str| text(&built.iter().find(|object| object["kind"] == kind).unwrap()["metadata"]["name"]);
        assert!(name_of("Secret").starts_with("prod-secret-"));
        let renamed = [
            ("secret", "Secret"),
            ("configmap", "ConfigMap"),
            ("config", "NodeadmConfig"),
            ("template", "NodeadmConfigTemplate"),
        ];
        for object in &objects {
            let wanted = renamed.iter().filter(|_| follows).fold(object["spec"].to_string(), |spec, (name, kind)| {
                spec.replace(&format!(":\"{name}\""), &format!(":\"{}\"", name_of(kind)))
            });
            assert_eq!(built.iter().find(|built| built["kind"] == object["kind"]).unwrap()["spec"].to_string(), wanted);
        }
    }
}

fn a_file_of_tiny_documents_takes_little_memory(_: &Sites) {
    let config = cli::config(&json!({}));
    for document in ["a: 1", "kind: a"] {
        let document = format!("{document}\n---\n");
        let mut check = Command::new("prlimit");
        check.arg(format!("--data={}", 64 << 20)).arg(tools::built("kubectl-nodeadm")).args(["check", "-"]);
        let outcome = cli::finish(&mut check, document.repeat((8 << 20) / document.len()) + &config);
        assert!(outcome.code == 0 && outcome.stderr.contains("Checked 1 config"), "{document} {outcome:#?}");
    }
}

fn a_long_list_and_nested_anchors_take_little_memory(_: &Sites) {
    let list = format!("items:\n{}kind: List\n", "- a: 1\n".repeat(150_000));
    let anchors = String::from_iter((0..90).map(|level| format!("&a{level} [")));
    let nested = format!("a: {anchors}{}{}\n", "a,".repeat(98_000), "]".repeat(90));
    for document in [list, nested] {
        let mut check = Command::new("prlimit");
        check.arg(format!("--data={}", 64 << 20)).arg(tools::built("kubectl-nodeadm")).args(["check", "-"]);
        let outcome = cli::finish(&mut check, format!("{document}---\n{}", cli::config(&json!({}))));
        assert!(outcome.code == 0 && outcome.stderr.contains("Checked 1 config"), "{document:.20} {outcome:#?}");
    }
}
