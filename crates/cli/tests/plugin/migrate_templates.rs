//! `migrate` on userdata that is still a template, that has faults, or that runs nodeadm itself.

use nodeadm_e2e::api::yaml_documents;
use nodeadm_e2e::cli::run;
use serde_json::{Value, json};

use crate::migrate_imports::{CLOUD_CONFIG, NODE_CONFIG, SCRIPT, import, import_one, multipart, says};

const HEADER: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n";

/// The result must also pass `check`.
#[track_caller]
fn import_clean(input: &str) -> (Value, String) {
    let (spec, notes) = import_one(input);
    assert!(!notes.contains("error[") && !notes.contains("_placeholder_"), "{input}\n{notes}");
    (spec, notes)
}

fn in_part(spec: &str) -> String {
    multipart(&[(NODE_CONFIG, format!("{HEADER}{spec}"))])
}

#[test]
fn a_placeholder_of_any_spelling_costs_only_its_field() {
    let spec = "  cluster: {name: X, certificateAuthority: X}
  featureGates:
    FastImagePull: X
    InstanceIdNodeName: true
  instance: {localStorage: {strategy: X}}
  kubelet:
    config:
      maxPods: X
      containerLogMaxFiles: 7
      clusterDNS: [X]
      kubeReserved: {cpu: 100m, memory: 'X'}
      registerWithTaints:
      - {key: a, effect: NoSchedule}
      - key: b
        effect: X
    flags:
    - --node-labels=team=data,zone=X
    - --v=2 --pod-max-pids X
";
    let wanted = json!({
        "featureGates": {"InstanceIdNodeName": true},
        "kubelet": {
            "config": {
                "containerLogMaxFiles": 7,
                "kubeReserved": {"cpu": "100m"},
                "registerWithTaints": [{"key": "a", "effect": "NoSchedule"}],
            },
            "flags": ["--node-labels=team=data", "--v=2"],
        },
    });
    let spellings = [
        "${a}",
        "${join(\", \", {a: b})}",
        "${AWS::Region}",
        "{{ .Values.a | default \"hunter2\" }}",
        "{{a}}",
        "$NAME",
        "$(cat /a | tr -d \" \")",
        "<your value>",
        "__NAME__",
        "<%= @a %>",
        "%s",
    ];
    for spelling in spellings {
        let spec = spec.replace('X', spelling);
        for input in [in_part(&spec), in_part(&spec).replace('\n', "\r\n"), format!("{HEADER}{spec}")] {
            let (result, notes) = import_clean(&input);
            assert_eq!(result, wanted, "{spelling}");
            says(
                &notes,
                &["FastImagePull in", "strategy in", "maxPods in", "clusterDNS[0] in", "kubeReserved.memory in"],
            );
            says(
                &notes,
                &["registerWithTaints[1] in", "label zone", "--pod-max-pids", "certificateAuthority is left out"],
            );
            assert!(!notes.contains("hunter2"), "{notes}");
        }
    }
}

#[test]
fn a_mistyped_field_or_a_broken_line_costs_only_itself() {
    for (fault, named) in [
        ("  cluster: {certificateAuthority: not base64}", "cluster.certificateAuthority"),
        ("  featureGates: {FastImagePull: 'yes'}", "featureGates.FastImagePull in"),
        ("  instance: {localStorage: {strategy: raid0}}", "instance.localStorage.strategy in"),
        ("  hybrid: {ssm: '${a}'}", "hybrid.ssm in the userdata is not carried over: a NodeadmConfig has no field"),
        ("  containerd: [a]", "containerd in"),
        ("    flags: --v=2", "kubelet.flags in"),
        ("    flags: [{a: b}]", "kubelet.flags[0] in"),
        ("       podPidsLimit: 9", "podPidsLimit in"),
        ("      cpuManagerPolicy: \"static", "cpuManagerPolicy in"),
        ("${indent(6, extra)}", "after spec.kubelet.config.maxPods"),
        ("    flags:\n{{ toYaml .Values.flags | indent 4 }}", "kubelet.flags in"),
        ("  containerd:\n    config: |\n      [a]\n${more}\n      b = 1", "containerd.config in"),
    ] {
        let (spec, notes) = import_clean(&in_part(&format!("  kubelet:\n    config:\n      maxPods: 44\n{fault}\n")));
        assert_eq!(spec, json!({"kubelet": {"config": {"maxPods": 44}}}), "{fault}\n{notes}");
        says(&notes, &[named]);
    }
}

#[test]
fn conditions_are_taken_to_hold_and_loops_to_run_once() {
    let config = "  kubelet:
    config:
IF
      maxPods: 44
ELSE
      podPidsLimit: 900
FI
    flags:
    - --v=2
    FOR
    - --node-labels=${key}=a
    DONE";
    let template = format!("IF\n{}FI\n", in_part(config));
    for tags in [
        ["%{ if a != {} ~}", "%{ else ~}", "%{~ endif }", "%{ for key in keys ~}", "%{ endfor ~}"],
        ["{{- if .A }}", "{{- else if .B }}", "{{- end }}", "{{ range $key := .Keys -}}", "{{end}}"],
        ["{% if a -%}", "{% elif b %}", "{% endif %}", "{%- for key in keys %}", "{% endfor %}"],
    ] {
        let words = ["IF\n", "ELSE\n", "FI\n", "FOR\n", "DONE\n"].into_iter().zip(tags);
        let input = words.fold(template.clone(), |text, (word, tag)| text.replace(word, &format!("{tag}\n")));
        let (spec, notes) = import_clean(&input);
        assert_eq!(spec, json!({"kubelet": {"config": {"maxPods": 44}, "flags": ["--v=2"]}}), "{input}");
        says(
            &notes,
            &["(with maxPods) is taken to hold", "(with podPidsLimit) is not carried", "a label of --node-labels"],
        );
    }
}

#[test]
fn scripts_and_files_keep_their_placeholders_and_a_note_names_them() {
    let script = "#!/bin/bash\nDIR=/a\nregion=${region}\nmkdir $${DIR} ${HOME} {{ .Path }}\n\
                  kubectl get no -o go-template='{{range .items}}{{.kind}}{{end}}'\n";
    let cloud_config = "ntp:\n  servers:\n{% for one in servers %}\n  - {{ one }}\n{% endfor %}\n";
    let (spec, notes) = import_one(multipart(&[(SCRIPT, script), (SCRIPT, "${more}"), (CLOUD_CONFIG, cloud_config)]));
    assert_eq!(spec["files"][0]["content"], script.replace("$${", "${"));
    assert_eq!(spec["ntp"]["servers"], json!(["{{ one }}"]));
    says(
        &notes,
        &["part 1 has placeholders that nothing fills in any more: Path, region;", "part 2 is not", "ntp has place"],
    );
}

#[test]
fn a_body_right_under_its_headers_is_not_lost() {
    let input = format!("# A licence.\n\n{}", multipart(&[(SCRIPT, "#!/bin/bash\nhello")]).replace("\n\n#!", "\n#!"));
    assert_eq!(import_clean(&input).0, json!({"preNodeadmCommands": ["hello || true"]}));
}

#[test]
fn userdata_is_found_in_whatever_writes_it() {
    let userdata = in_part("  cluster: {name: '${Name}'}\n  kubelet: {config: {maxPods: 44}}");
    let indented = |text: &str| String::from_iter(text.lines().map(|line| format!("        {line}\n")));
    let (head, tail) = userdata.split_once("${Name}").unwrap();
    let join = json!({"Fn::Base64": {"Fn::Join": ["", [head, {"Ref": "Name"}, tail]]}});
    for input in [
        format!("Resources:\n  A:\n    Type: a\n    UserData:\n      Fn::Base64: !Sub |\n{}", indented(&userdata)),
        json!({"Resources": {"A": {"Type": "a", "Properties": {"UserData": join}}}}).to_string(),
        format!("#!/bin/bash\nPODS=44\ncat >u <<EOT\n{}EOT\naws ec2 run-instances\n", userdata.replace("44", "$PODS")),
        format!("locals {{\n  userdata = <<-EOT\n{}  EOT\n}}\n", indented(&userdata)),
    ] {
        assert_eq!(import_clean(&input).0, json!({"kubelet": {"config": {"maxPods": 44}}}), "{input}");
    }

    let class = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n  amiFamily: AL2023\n__MORE__\n  kubelet: {maxPods: 44}\n";
    for input in [class.to_owned(), format!("#!/bin/sh\nkubectl apply -f - <<END\n{class}END\n")] {
        assert_eq!(import_clean(&input).0, json!({"kubelet": {"config": {"maxPods": 44}}}), "{input}");
    }

    let (specs, notes) = import(
        "{{- range $name, $pool := .Values.pools }}
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: {{ $name }}
spec:
  template:
    metadata:
      labels:
        team: data
        pool: {{ $name | quote }}
    spec:
      nodeClassRef: {name: {{ $.Values.class }}}
      {{- with $pool.taints }}
      taints:
        {{- toYaml . | nindent 8 }}
      {{- end }}
---
{{- end }}
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: {{ $.Values.class }}}
spec:
  amiFamily: {{ .Values.family }}
  kubelet: {maxPods: 44}
",
    );
    assert_eq!(specs, json!({"name": {"kubelet": {"config": {"maxPods": 44}, "labels": {"team": "data"}}}}));
    says(&notes, &["the label pool is not", "taints is not", "AMI family is a placeholder"]);
}

#[test]
fn a_node_config_that_a_script_gives_to_nodeadm_moves_to_the_spec() {
    let config = format!(
        "{HEADER}  cluster: {{name: a, certificateAuthority: $(cat /ca)}}\n  kubelet:\n    config: {{maxPods: $PODS}}\n    \
         flags: [\"--node-labels=a=b,zone=$zone,id=`cat /id`\"]\n"
    );
    let (head, tail) = config.split_at(config.find("  kubelet").unwrap());
    for commands in [
        format!(
            "systemctl stop nodeadm-run.service || true\ncat > /n.yaml <<END\n{config}END\nnodeadm init --config-source file:///n.yaml"
        ),
        format!(
            "cat <<-END | sudo tee \"$FILE\" >/dev/null\n{config}\tEND\nsudo /usr/bin/nodeadm init \\\n  -c=\"file://${{FILE}}\" 2>&1"
        ),
        format!("nodeadm init -c file:///dev/stdin <<END\n{config}END"),
        format!("tee /etc/eks/nodeadm.d/a.yaml <<END\n{config}END"),
        format!(
            "cat <<END >/n.yaml\n{head}END\ncat <<END >>/n.yaml\n{tail}END\nif ! nodeadm init -c file:///n.yaml; then exit 1; fi"
        ),
    ] {
        let (spec, notes) = import_clean(&format!("#!/bin/bash\nPODS=44\nFILE=/n.yaml\n{commands}\n"));
        assert_eq!(
            spec["kubelet"],
            json!({"config": {"maxPods": 44}, "flags": ["--node-labels=a=b"]}),
            "{commands}\n{notes}"
        );
        let script = spec["files"][0]["content"].as_str().unwrap();
        assert!(!script.contains("nodeadm") && !script.contains("END") && !notes.contains("bash"), "{script}\n{notes}");
        says(&notes, &["label zone", "label id"]);
    }

    let files = json!([{"path": "/n.yaml", "content": format!("{HEADER}  kubelet: {{flags: [--v=2]}}")}]);
    let cloud_config = json!({"write_files": files, "runcmd": ["nodeadm init -c file:///n.yaml"]});
    assert_eq!(import_clean(&format!("#cloud-config\n{cloud_config}")).0, json!({"kubelet": {"flags": ["--v=2"]}}));
}

#[test]
fn a_script_stays_whole_where_its_node_config_cannot_move() {
    let config = format!("{HEADER}  kubelet: {{flags: [--node-labels=zone=$zone]}}\n");
    for (commands, said) in [
        (
            "aws s3 cp s3://a/b /n.yaml\nnodeadm init -c file:///n.yaml".to_owned(),
            "\"/n.yaml\" that nodeadm init reads",
        ),
        (format!("cat >/etc/eks/nodeadm.d/a.yaml <<END\n{config}END"), "a.yaml\", which nodeadm reads as before"),
        (
            format!("cat >/n.yaml <<END\n{config}END\necho \"then; nodeadm init\""),
            "\"/n.yaml\", whose settings are not",
        ),
    ] {
        let script = format!("#!/bin/bash\nset -e\n{commands}\n");
        let (spec, notes) = import_one(&script);
        assert_eq!((&spec["files"][0]["content"], &spec["kubelet"]), (&json!(script), &Value::Null));
        says(&notes, &[said]);
    }
}

#[test]
fn a_manifest_keeps_its_variables_and_loses_what_the_api_server_would_refuse() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.yaml");
    let spec =
        "  cluster: {region: a}\n  featureGates: {FastImagePull: '${FAST}'}\n  kubelet: {flags: [[a], --v=2, 3]}\n";
    std::fs::write(&path, format!("{HEADER}{spec}")).unwrap();
    let outcome = run(&["migrate", path.to_str().unwrap()], "");
    let wanted = json!({"featureGates": {"FastImagePull": "${FAST}"}, "kubelet": {"flags": ["--v=2"]}});
    assert_eq!(yaml_documents(&outcome.stdout)[0]["spec"]["template"]["spec"], wanted);
    says(&outcome.stderr, &["cluster.region is not", "flags[0] is not", "flags[2] is not", "FastImagePull keeps its"]);
    assert!(!outcome.stderr.contains("error["), "{outcome:#?}");
}
