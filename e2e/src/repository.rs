//! Generates a GitOps repository and edits of it, and builds it with the real kustomize, Helm and Flux.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::api::{merged, read_yaml};
use crate::process::succeed;
use crate::tools;

const SHARED: [&str; 8] = ["pods", "team", "motd", "policy", "type", "component", "comment", "default"];
const OWN: [&str; 13] = [
    "patch",
    "component",
    "extra",
    "prefix",
    "late patch",
    "variable",
    "shared variable",
    "version",
    "opt-out",
    "late component",
    "values file",
    "values",
    "replicas",
];
const POD_LIMIT: &str = "/spec/template/spec/kubelet/config/maxPods";

/// How a cluster's manifests get to the management cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Kustomize,
    Flux,
    /// The path has no kustomization.
    FluxFolder,
    FluxHelm,
    ArgoKustomize,
    ArgoHelm,
}

pub const STYLES: [Style; 6] =
    [Style::Flux, Style::Kustomize, Style::FluxFolder, Style::FluxHelm, Style::ArgoKustomize, Style::ArgoHelm];

#[derive(Clone, Debug)]
pub struct Repository {
    styles: Vec<Style>,
    /// Each is from 0 to 2, where 0 mostly means that the thing is left out. A shared one has no cluster.
    settings: BTreeMap<(Option<usize>, &'static str), u64>,
}

impl Repository {
    pub fn generate(styles: Vec<Style>, rng: &mut Rng) -> Repository {
        let own = (0..styles.len()).flat_map(|cluster| OWN.map(|name| (Some(cluster), name)));
        let settings = own.chain(SHARED.map(|name| (None, name))).map(|key| (key, rng.u64(..3))).collect();
        Repository { styles, settings }
    }

    pub fn change(&mut self, cluster: Option<usize>, name: &'static str, step: u64) {
        self.settings.entry((cluster, name)).and_modify(|value| *value = (*value + step) % 3);
    }

    /// Changes settings until a file differs.
    pub fn edit(&mut self, rng: &mut Rng) {
        let before = self.files();
        while self.files() == before {
            let (cluster, name) = *rng.choice(self.settings.keys()).unwrap();
            self.change(cluster, name, rng.u64(1..3));
        }
    }

    pub fn write(&self, root: &Path) {
        for (name, content) in self.files() {
            fs::create_dir_all(root.join(&name).parent().unwrap()).unwrap();
            fs::write(root.join(name), content).unwrap();
        }
    }

    fn shared(&self, name: &'static str) -> u64 {
        self.settings[&(None, name)]
    }

    /// `base` plus the setting, unless that is 0.
    fn own(&self, cluster: usize, name: &'static str, base: u64) -> Option<u64> {
        Some(self.settings[&(Some(cluster), name)]).filter(|value| *value > 0).map(|value| base + value)
    }

    fn group(&self, name: &str, pods: Value, version: &str) -> String {
        let example = read_yaml(&tools::repository("examples/machine-deployment.yaml"));
        let policy = if self.shared("policy") == 0 { "NewNodes" } else { "Replace" };
        let mut config = example[3].clone();
        config["spec"]["template"]["spec"] = json!({
            "updatePolicy": policy,
            "kubelet": {"config": {"maxPods": pods}, "flags": [format!("--node-labels=team=t{}", self.shared("team"))]},
            "files": [{"path": "/etc/motd", "contentFrom": {"configMap": {"name": "motd", "key": "text"}}}],
        });
        let instance = if self.shared("type") == 0 { "m7i.xlarge" } else { "m7i.large" };
        let machine = merged(example[2].clone(), &json!({"spec": {"template": {"spec": {"instanceType": instance}}}}));
        let owner = merged(example[4].clone(), &json!({"spec": {"template": {"spec": {"version": version}}}}));
        nodeadm_node::yaml::to_stream(&[machine, config, owner]).unwrap().replace("workers", name)
    }

    fn files(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        let mut add = |name: &str, content: String| files.insert(name.to_owned(), content);
        let comment = format!("# Revision {}.\n", self.shared("comment"));
        let generator = json!([{"name": "motd", "literals": [format!("text=Hello {}", self.shared("motd"))]}]);
        let base = json!({"resources": ["workers.yaml"], "configMapGenerator": generator});
        add("base/kustomization.yaml", format!("{comment}{base}"));
        add("base/workers.yaml", self.group("workers", json!(20 + self.shared("pods")), "v1.33.0"));
        let component = |patches: Value| json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": patches});
        let command = json!([format!("echo {}", self.shared("component"))]);
        let commands = operation("NodeadmConfigTemplate", "/spec/template/spec/preNodeadmCommands", command);
        add("components/commands/kustomization.yaml", component(json!([commands])).to_string());
        let forms = "echo ${SITE^^} ${SITE:1:3} ${SITE/-/_} ${SITE%%-*} ${#SITE} ${UNSET:=${SITE,,}} $${HOME} $PWD";
        let variables = json!([
            operation("NodeadmConfigTemplate", "/spec/template/spec/postNodeadmCommands", json!([forms])),
            operation(
                "NodeadmConfigTemplate",
                "/spec/template/spec/kubelet/config/podPidsLimit",
                json!("${PIDS:=4000}")
            ),
            operation("MachineDeployment", "/spec/template/spec/version", json!("${VERSION:-v1.33.0}")),
        ]);
        add("components/variables/kustomization.yaml", component(variables).to_string());
        for file in fs::read_dir(tools::repository("config/references")).unwrap().map(Result::unwrap) {
            add(
                &format!("components/references/{}", file.file_name().display()),
                fs::read_to_string(file.path()).unwrap(),
            );
        }
        add("chart/Chart.yaml", "apiVersion: v2\nname: nodes\nversion: 1.0.0\n".to_owned());
        add("chart/values.yaml", format!("{comment}pods: {}\nversion: v1.33.0\n", 10 + self.shared("default")));
        let template = self.group("NAME", json!("PODS"), "VERSION").replace("NAME", "{{ .Release.Name }}");
        add(
            "chart/templates/group.yaml",
            template.replace("PODS", "{{ .Values.pods }}").replace("VERSION", "{{ .Values.version }}"),
        );
        for cluster in 0..self.styles.len() {
            self.add_cluster(cluster, &mut files);
        }
        // What nothing uses is taken for a root of its own, which the real tools have no answer for.
        let has_chart = self.styles.iter().any(|style| matches!(style, Style::FluxHelm | Style::ArgoHelm));
        let has_base = files.keys().any(|name| name.starts_with("apps/") && name.ends_with("kustomization.yaml"));
        let all: String = files.values().cloned().collect();
        let is_used = |name: &str| match name.split('/').collect::<Vec<_>>()[..] {
            ["chart", ..] => has_chart,
            ["base", ..] => has_base,
            ["components", component, ..] => all.contains(&format!("components/{component}")),
            _ => true,
        };
        files.retain(|name, _| is_used(name));
        files
    }

    fn add_cluster(&self, cluster: usize, files: &mut BTreeMap<String, String>) {
        let (style, own) = (self.styles[cluster], |name, base| self.own(cluster, name, base));
        let mut add = |name: &str, content: String| files.insert(name.replace('#', &format!("c{cluster}")), content);
        if style != Style::Kustomize {
            add("clusters/#/delivery.yaml", self.delivery(cluster).to_string());
        }
        let map = |data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("c{cluster}"), "namespace": "flux-system"}, "data": data});
        match style {
            Style::Flux | Style::FluxFolder => {
                _ = add("clusters/#/settings.yaml", map(self.shared_variables(cluster)).to_string())
            }
            Style::FluxHelm => {
                let data = json!({"values.yaml": self.chart_values(cluster)[1].to_string()});
                add("clusters/#/settings.yaml", map(data).to_string());
            }
            _ => {}
        }
        if matches!(style, Style::FluxHelm | Style::ArgoHelm) {
            add("values/#.yaml", self.chart_values(cluster)[0].to_string());
            return;
        }
        if style == Style::FluxFolder {
            add("apps/#/groups/workers.yaml", self.group("workers", json!("${PODS:=25}"), "${VERSION:=v1.33.0}"));
            return;
        }
        let mut overlay = json!({"resources": ["../../base"], "namespace": format!("c{cluster}"), "patches": []});
        let mut components = vec!["../../components/references"];
        components.extend(own("component", 0).map(|_| "../../components/commands"));
        components.extend((style == Style::Flux).then_some("../../components/variables"));
        overlay["components"] = json!(components);
        add("apps/#/extra.yaml", self.group("extra", json!(20), "v1.33.0"));
        if own("extra", 0).is_some() {
            overlay["resources"] = json!(["../../base", "extra.yaml"]);
        }
        if own("prefix", 0) == Some(2) {
            overlay["namePrefix"] = "own-".into();
        }
        if style == Style::Flux && own("opt-out", 0) == Some(2) {
            overlay["commonAnnotations"] = json!({"kustomize.toolkit.fluxcd.io/substitute": "disabled"});
        }
        let mut patches = Vec::from_iter(
            own("replicas", 2).map(|count| operation("MachineDeployment", "/spec/replicas", count.into())),
        );
        match own("patch", 0) {
            Some(1) => patches.push(operation("NodeadmConfigTemplate", POD_LIMIT, 15.into())),
            Some(_) => {
                add("apps/#/pods.yaml", pod_patch(16).to_string());
                patches.push(json!({"path": "pods.yaml"}));
            }
            None => {}
        }
        overlay["patches"] = patches.into();
        add("apps/#/kustomization.yaml", overlay.to_string());
    }

    fn shared_variables(&self, cluster: usize) -> Value {
        let pids = self.own(cluster, "shared variable", 5000).map(|limit| limit.to_string());
        let pods = self.own(cluster, "shared variable", 17).map(|limit| limit.to_string());
        merged(json!({"SITE": "Paris-Nord-1"}), &json!({"PIDS": pids, "PODS": pods}))
    }

    /// Those of a values file, a ConfigMap and the release itself.
    fn chart_values(&self, cluster: usize) -> [Value; 3] {
        let pods = |name, base| json!({"pods": self.own(cluster, name, base)});
        let version = json!({"version": self.own(cluster, "version", 32).map(|minor| format!("v1.{minor}.1"))});
        [
            merged(json!({}), &pods("values file", 13)),
            merged(json!({}), &pods("shared variable", 16)),
            merged(merged(json!({}), &version), &pods("values", 19)),
        ]
    }

    fn delivery(&self, cluster: usize) -> Value {
        let (name, own) = (format!("c{cluster}"), |name, base| self.own(cluster, name, base));
        let object = |version: &str, kind: &str, spec: Value| {
            merged(
                json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "flux-system"}}),
                &json!({"spec": spec}),
            )
        };
        let source = json!({"kind": "GitRepository", "name": "flux-system"});
        let from = json!([{"kind": "ConfigMap", "name": name}]);
        let patches = own("late patch", 26).map(|pods| json!([{"patch": pod_patch(pods).to_string()}]));
        let prefix = own("prefix", 0).filter(|_| self.styles[cluster] != Style::FluxFolder).map(|_| "late-");
        let (path, values_file) = (format!("./apps/{name}"), format!("values/{name}.yaml"));
        let argo = |source: Value| {
            object(
                "argoproj.io/v1alpha1",
                "Application",
                json!({"source": merged(source, &json!({"repoURL": "https://git.example/fleet"})), "destination": {"namespace": name}}),
            )
        };
        match self.styles[cluster] {
            Style::ArgoKustomize => {
                argo(json!({"path": path, "kustomize": {"namePrefix": prefix, "patches": patches}}))
            }
            Style::ArgoHelm => {
                let parameters = own("variable", 22).map(|pods| json!([{"name": "pods", "value": pods.to_string()}]));
                let helm = json!({"valueFiles": [format!("../{values_file}")], "valuesObject": self.chart_values(cluster)[2], "parameters": parameters});
                argo(json!({"path": "chart", "helm": helm}))
            }
            Style::FluxHelm => {
                let chart =
                    json!({"chart": "./chart", "sourceRef": source, "valuesFiles": ["chart/values.yaml", values_file]});
                let spec = json!({"releaseName": name, "targetNamespace": name, "chart": {"spec": chart}, "valuesFrom": from, "values": self.chart_values(cluster)[2]});
                object("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec)
            }
            _ => {
                let variables = json!({
                    "CLUSTER": name,
                    "PIDS": own("variable", 6000).map(|limit| limit.to_string()),
                    "PODS": own("variable", 22).map(|limit| limit.to_string()),
                    "VERSION": own("version", 32).map(|minor| format!("v1.{minor}.1")),
                });
                let is_free = self.styles[cluster] == Style::FluxFolder || own("component", 0).is_none();
                let components = own("late component", 0).filter(|_| is_free).map(|_| ["../../components/commands"]);
                let spec = json!({
                    "path": path, "sourceRef": source, "interval": "1m", "prune": true, "targetNamespace": name,
                    "namePrefix": prefix, "patches": patches, "components": components,
                    "postBuild": {"substitute": variables, "substituteFrom": from},
                });
                object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec)
            }
        }
    }

    /// Writes what the real tools print for each cluster to `target`. It edits the copy of the repository at `root`.
    pub fn build(&self, root: &Path, target: &Path) {
        fs::create_dir_all(target).unwrap();
        for (cluster, style) in self.styles.iter().enumerate() {
            let (name, mut delivery) = (format!("c{cluster}"), self.delivery(cluster));
            let overlay = root.join("apps").join(&name);
            let run = |program: &str, folder: &Path, arguments: &[&str]| {
                let mut command = Command::new(tools::program(program));
                succeed(command.current_dir(folder).env("KUBECONFIG", "/dev/null").args(arguments), b"")
            };
            let printed = match style {
                Style::Kustomize | Style::ArgoKustomize => {
                    let settings = &delivery["spec"]["source"]["kustomize"];
                    if let Some(prefix) = settings["namePrefix"].as_str() {
                        run("kustomize", &overlay, &["edit", "set", "nameprefix", prefix]);
                    }
                    if let Some(patch) = settings["patches"][0]["patch"].as_str() {
                        run("kustomize", &overlay, &["edit", "add", "patch", "--patch", patch]);
                    }
                    run("kustomize", &overlay, &["build"])
                }
                Style::Flux | Style::FluxFolder => {
                    // A dry run reads no ConfigMap, so its variables are put under the Kustomization's own.
                    let variables = &mut delivery["spec"]["postBuild"]["substitute"];
                    *variables = merged(self.shared_variables(cluster), variables);
                    fs::write(root.join("flux.json"), delivery.to_string()).unwrap();
                    let path = format!("--path=apps/{name}");
                    run(
                        "flux",
                        root,
                        &["build", "kustomization", &name, &path, "--kustomization-file=flux.json", "--dry-run"],
                    )
                }
                Style::FluxHelm | Style::ArgoHelm => {
                    let [_, of_map, inline] = self.chart_values(cluster);
                    fs::write(
                        root.join("map.json"),
                        if *style == Style::FluxHelm { of_map } else { json!({}) }.to_string(),
                    )
                    .unwrap();
                    fs::write(root.join("inline.json"), inline.to_string()).unwrap();
                    let pods = self.own(cluster, "variable", 22).filter(|_| *style == Style::ArgoHelm);
                    let setting = pods.map(|pods| format!("--set=pods={pods}")).unwrap_or_default();
                    let line = format!(
                        "template {name} chart -n {name} -f values/{name}.yaml -f map.json -f inline.json {setting}"
                    );
                    let printed = run("helm", root, &Vec::from_iter(line.split_whitespace()));
                    // Helm puts objects into the release's namespace when it installs them.
                    printed.replace("\nmetadata:\n", &format!("\nmetadata:\n  namespace: {name}\n"))
                }
            };
            fs::write(target.join(format!("{name}.yaml")), printed).unwrap();
        }
    }

    /// The manifests that lie beside an overlay which does not list them.
    pub fn unlisted(&self) -> Vec<String> {
        let clusters = (0..self.styles.len()).filter(|cluster| self.own(*cluster, "extra", 0).is_none());
        clusters.map(|cluster| format!("apps/c{cluster}/extra.yaml")).collect()
    }
}

fn operation(kind: &str, path: &str, value: Value) -> Value {
    json!({"target": {"kind": kind}, "patch": json!([{"op": "add", "path": path, "value": value}]).to_string()})
}

fn pod_patch(pods: u64) -> Value {
    json!({
        "apiVersion": "nodeadm.bootstrap.cluster.x-k8s.io/v1beta2",
        "kind": "NodeadmConfigTemplate",
        "metadata": {"name": "workers"},
        "spec": {"template": {"spec": {"kubelet": {"config": {"maxPods": pods}}}}},
    })
}
