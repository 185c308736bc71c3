//! The page that `diff` prints for a reviewer.

use nodeadm_e2e::api::{merged, text};
use serde_json::{Value, json};

use crate::diff::{class_and_cluster, diff, edited, inner, outer, read};

/// A cluster with one MachineDeployment for each number, with ranges of its own.
fn fleet(count: usize, spec: impl Fn(usize) -> Value) -> String {
    let cluster = |number: usize| {
        let (name, api) = (format!("cluster-{number}"), "nodeadm.bootstrap.cluster.x-k8s.io");
        let object = |group: &str, kind: &str, spec: Value| json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": name}, "spec": spec});
        let network = json!({"services": {"cidrBlocks": [format!("10.{}.0.0/16", number % 200)]}});
        let reference = json!({"apiGroup": api, "kind": "NodeadmConfigTemplate", "name": name});
        let machine = json!({"version": "v1.34.0", "bootstrap": {"configRef": reference}});
        [
            object("cluster.x-k8s.io", "Cluster", json!({"clusterNetwork": network})),
            object(api, "NodeadmConfigTemplate", json!({"template": {"spec": spec(number)}})),
            object(
                "cluster.x-k8s.io",
                "MachineDeployment",
                json!({"clusterName": name, "template": {"spec": machine}}),
            ),
        ]
    };
    (0..count).flat_map(cluster).map(|object| format!("---\n{object}\n")).collect()
}

fn policy(number: usize) -> Value {
    json!({"updatePolicy": if number % 3 == 2 { "Replace" } else { "NewNodes" }})
}

fn proxy(direct: &[&str]) -> Value {
    json!({"proxy": {"https": "http://proxy.example.com:3128", "noProxy": direct}})
}

#[test]
fn one_change_to_a_fleet_is_shown_once_after_the_totals_and_the_replacements() {
    let with = |extra: &'static [&str]| {
        fleet(81, move |number| merged(policy(number), &proxy(&[&[&*format!(".own{number}.example")], extra].concat())))
    };
    for format in ["text", "markdown"] {
        let page = diff(&with(&[]), &with(&[".new.example"]), format).stdout;
        let lines: Vec<&str> = page.lines().collect();
        assert!(lines[0].ends_with("Node groups: 27 replaced, 54 changed for new nodes only"), "{page}");
        assert!(lines[2].contains("27 node groups") && lines[2].contains("every node replaced"), "{page}");
        assert_eq!(
            [".new.example", "MachineDeployment default/"].map(|it| page.matches(it).count()),
            [1, 81],
            "{page}"
        );
        assert!(page.len() < 5000 && !page.contains("placeholder"), "{page}");
    }
}

#[test]
fn names_and_facts_of_a_group_make_no_change_distinct() {
    let labels = |number: usize| json!({"kubelet": {"labels": {"own": format!("n{number}")}}});
    let new = fleet(4, |number| {
        let files = json!([
            {"path": "/etc/site", "content": format!("site of cluster-{number}\n")},
            {"path": "/etc/leader", "content": "ask cluster-1\n"},
        ]);
        let mut spec = merged(labels(number), &json!({"files": files, "kubelet": {"labels": {"tier": "a"}}}));
        spec["postNodeadmCommands"] = json!(if number == 3 { vec!["only-here"] } else { vec![] });
        merged(spec, &proxy(&[]))
    });
    let page = diff(&fleet(5, labels), &(new + &fleet(5, labels)[fleet(4, labels).len()..]), "text").stdout;
    assert!(page.starts_with("Node groups: 4 changed for new nodes only, 1 unchanged\n"), "{page}");
    let (shared, own) = page.split_once("In 1 node group\n  MachineDeployment default/cluster-3\n").expect(&page);
    for line in ["+ site of <group>", "+ ask cluster-1", "+ --node-labels=tier=a", "+ <the cluster's own addresses>"] {
        assert_eq!(shared.matches(line).count(), 1, "{line}: {page}");
    }
    assert_eq!(own, "  @@ postNodeadmCommands @@\n  + only-here\n");
}

#[test]
fn a_new_group_shows_no_placeholder() {
    let from = |name: &str| json!({"configMap": {"name": name, "key": "value"}});
    let files = json!([
        {"path": "/etc/a", "contentFrom": from("absent")},
        {"path": "/etc/b", "template": true, "content": "{{cluster.name}} {{cluster.region}}"},
    ]);
    let spec = merged(proxy(&[]), &json!({"files": files, "trustedCAs": [{"contentFrom": from("ca")}]}));
    let outcome = diff(&fleet(1, policy), &fleet(2, |_| spec.clone()), "markdown");
    assert!(outcome.code == 1 && !outcome.stdout.to_lowercase().contains("placeholder"), "{outcome:#?}");
    assert!(outcome.stdout.contains("+ <value of ConfigMap absent>"), "{outcome:#?}");
    assert!(!outcome.stdout.contains("cluster.certificateAuthority"), "{outcome:#?}");
}

#[test]
fn a_thousand_distinct_changes_fit_in_a_comment() {
    let new = fleet(1000, |number| {
        let mode = if number == 999 { "no mode" } else { "0644" };
        let content = format!("é{number}\n").repeat(30);
        merged(policy(number), &json!({"files": [{"path": "/etc/a", "permissions": mode, "content": content}]}))
    });
    let outcome = diff(&fleet(1000, policy), &new, "markdown");
    let page = &outcome.stdout;
    assert!(outcome.code == 2 && (40_000..=65_536).contains(&page.len()), "{} bytes", page.len());
    assert!(page.starts_with("## Node groups: 1 refused, 333 replaced, 666 changed for new nodes only\n"), "{page}");
    assert!(page.contains("Changes that are left out: ") && page.matches("```").count().is_multiple_of(2), "{page}");
    let first = page.lines().find(|line| line.starts_with("### ")).unwrap();
    assert!(first.starts_with("### `MachineDeployment default/cluster-999`: **refused**"), "{first}");
    assert!((2..999).step_by(3).all(|number| page.contains(&format!("/cluster-{number}`"))), "{page}");
}

#[test]
fn a_change_of_only_a_label_comes_with_the_way_around_a_rollout() {
    let label = json!({"kubelet": {"labels": {"tier": "a"}}});
    let in_template = inner("NodeadmConfigTemplate", label.clone());
    let (deployment, managed) = (read("examples/machine-deployment.yaml"), read("examples/managed-node-group.yaml"));
    let version = inner("MachineDeployment", json!({"version": "v1.34.0"}));
    for (old, edit, wanted) in [
        (&deployment, in_template.clone(), Some("spec.template.metadata.labels")),
        (&class_and_cluster(), in_template.clone(), Some("in the Cluster's topology")),
        (&managed, outer("NodeadmConfig", label), Some("AWSManagedMachinePool's spec.labels")),
        (&deployment, merged(in_template.clone(), &version), None),
        (
            &deployment,
            merged(in_template, &inner("NodeadmConfigTemplate", json!({"kubelet": {"flags": ["--v=2"]}}))),
            None,
        ),
    ] {
        let new = edited(old, &edit);
        let advice = diff(old, &new, "json").json()["nodeGroups"][0]["advice"].take();
        assert!(wanted.map_or(advice.is_null(), |wanted| text(&advice).contains(wanted)), "{edit}: {advice}");
        for format in ["text", "markdown"] {
            assert_eq!(diff(old, &new, format).stdout.contains("with no rollout"), wanted.is_some());
        }
    }
}
