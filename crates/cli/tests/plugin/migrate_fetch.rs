//! `migrate` on specs that take a value from a Secret.

use std::fs;

use nodeadm_e2e::api::{merged, yaml_documents};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::tools;
use serde_json::{Value, json};

const IAM_STEP: &str = "left for you: secretsManager.mode is now Fetch";

fn file() -> Value {
    json!({"path": "/etc/token", "contentFrom": {"secret": {"name": "token", "key": "value"}}})
}

fn object(kind: &str, spec: &Value) -> Value {
    let spec = if kind.ends_with("Template") { json!({"template": {"spec": spec}}) } else { spec.clone() };
    json!({"apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

/// Also asserts that the result passes `check`, that `--strict` counts the IAM step, and that a second run is idle.
#[track_caller]
fn chooses_fetch(manifest: &str) -> bool {
    let migrated = run(&["migrate", "--strict", "-"], manifest);
    let is_fetched = yaml_documents(&migrated.stdout).iter().any(|it| it.to_string().contains(r#""mode":"Fetch""#));
    // A class always leaves the removal of its old groups.
    let is_left = is_fetched || manifest.contains("ClusterClass");
    assert_eq!((migrated.code, migrated.stderr.contains(IAM_STEP)), (is_left.into(), is_fetched), "{migrated:#?}");
    let checked = run(&["check", "-"], &migrated.stdout);
    assert_eq!(checked.code, 0, "{checked:#?}");
    assert_eq!(run(&["migrate", "-"], &migrated.stdout).stdout, migrated.stdout);
    is_fetched
}

#[test]
fn a_spec_with_a_secrets_value_gets_fetch_unless_its_owner_has_consented() {
    let user = json!({"users": [{"name": "ops", "passwdFrom": file()["contentFrom"]}]});
    for kind in ["EKSConfig", "EKSConfigTemplate", "NodeadmConfig", "NodeadmConfigTemplate"] {
        let public = json!({"files": [{"path": "/etc/motd", "content": "secret"}]});
        for (spec, wanted) in [(json!({"files": [file()]}), true), (user.clone(), true), (public, false)] {
            assert_eq!(chooses_fetch(&object(kind, &spec).to_string()), wanted, "{kind} {spec}");
        }
    }
    let mirror = json!({"url": "https://mirror.example.com", "auth": {"secret": {"name": "login"}}});
    let login = json!({"containerd": {"registries": [{"host": "docker.io", "mirrors": [mirror]}]}});
    assert!(chooses_fetch(&object("NodeadmConfig", &login).to_string()));
    let consented = merged(user, &json!({"ignoreChecks": ["secret-in-userdata"]}));
    assert!(!chooses_fetch(&object("NodeadmConfig", &consented).to_string()));
}

#[test]
fn a_template_gets_fetch_for_a_secret_that_its_class_patches_in() {
    let class = fs::read_to_string(tools::repository("e2e/cases/al2-class.yaml")).unwrap();
    let operation = json!({"op": "add", "path": "/spec/template/spec/files", "value": [file()]});
    let replaced = "{op: add, path: /spec/template/spec/containerRuntime, value: containerd}";
    assert!(!chooses_fetch(&class));
    assert!(chooses_fetch(&class.replace(replaced, &operation.to_string())));
}

#[test]
fn a_base_gets_fetch_for_a_secret_that_an_overlay_adds() {
    let adding = json!([{"op": "add", "path": "/spec/files", "value": [file()]}]);
    let replacing = json!([{"op": "replace", "path": "/spec", "value": {"files": [file()]}}]);
    for (patch, undoes_fetch) in [(adding, false), (replacing, true)] {
        let folder = tempfile::tempdir().unwrap();
        let patches = json!([{"target": {"kind": "EKSConfig"}, "patch": patch.to_string()}]);
        let kustomization = json!({"resources": ["base.yaml"], "patches": patches});
        fs::write(folder.path().join("base.yaml"), object("EKSConfig", &json!({})).to_string()).unwrap();
        fs::write(folder.path().join("kustomization.yaml"), kustomization.to_string()).unwrap();
        let outcome = run(&["migrate", "--write", "--strict", folder.path().to_str().unwrap()], "");
        assert!(outcome.code == 1 && outcome.stderr.contains(IAM_STEP), "{outcome:#?}");
        assert_eq!(outcome.stderr.contains("it undoes the Fetch mode"), undoes_fetch, "{outcome:#?}");
        let base = yaml_documents(&fs::read_to_string(folder.path().join("base.yaml")).unwrap()).remove(0);
        assert_eq!(base["spec"]["secretsManager"]["mode"], "Fetch");
    }
}
