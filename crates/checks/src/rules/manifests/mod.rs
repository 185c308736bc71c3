//! Files, references between objects, and ClusterClasses. The code that reads manifests reports these rules.

declare_rules! {
    SYNTAX "syntax" Fatal {
        summary: "A file is not YAML or JSON that kubectl would read.",
        reason: "kubectl would not apply the file, and none of its objects can be checked.",
        example: ["kubelet: {flags: [--v=2}"],
        fix: "Correct the file at the line that is shown.",
    }
    SCHEMA "schema" Fatal {
        summary: "A field is unknown, missing or of the wrong type, so the API server would refuse the object.",
        reason: "The API server holds each object against the schema in its CRD. Without strict validation it drops an \
            unknown field silently.",
        example: ["kubelet:", "  lables: {team: data}"],
        fix: "Correct the field. `kubectl explain nac.spec` lists the fields and their types.",
    }
    REFERENCE_MISSING "reference-missing" Fatal {
        summary: "A referenced object, or its key, does not exist.",
        reason: "The node would lack the file, password, certificate or login. The controller waits until the value \
            exists.",
        example: [
            "files:",
            "- path: /etc/motd",
            "  contentFrom: {configMap: {name: motd, key: text}}",
            "# ConfigMap",
            "{apiVersion: v1, metadata: {name: motd}, data: {txt: Welcome}}",
        ],
        fix: "Create the object or the key in the config's namespace, or correct the name.",
    }
    REFERENCE_AMBIGUOUS "reference-ambiguous" Warning {
        summary: "The files hold an object of the name referred to, but it may be another cluster's.",
        reason: "A repository for several clusters often has objects of the same name. The plugin does not guess \
            between them, and uses a placeholder.",
        example: [
            "files:",
            "- path: /etc/motd",
            "  contentFrom: {configMap: {name: motd, key: text}}",
            "# ConfigMap in europe/motd.yaml",
            "{apiVersion: v1, metadata: {name: motd}, data: {text: Europe}}",
            "# ConfigMap in asia/motd.yaml",
            "{apiVersion: v1, metadata: {name: motd}, data: {text: Asia}}",
        ],
        fix: "Keep the object in the same file or folder as the config, or give one cluster's files at a time.",
    }
    CONFIG_REF "config-ref" Warning {
        summary: "A configRef names no config in the files, and its name, kind or group seems mistyped.",
        reason: "Cluster API would wait for a config that never comes, and launch no node.",
        example: ["# MachineDeployment", "spec: {template: {spec: {bootstrap: {configRef: {name: wrokers}}}}}"],
        fix: "Give the name, kind and API group of the config or template.",
    }
    POOL_SECRET_NAME "pool-secret-name" Warning {
        summary: "A MachinePool's manifest holds the dataSecretName that Cluster API writes, so each sync can roll \
            it.",
        reason: "Cluster API sets that field to the current Secret. A GitOps tool sets it back at each sync, and CAPA \
            may take each change for new userdata.",
        example: ["# MachinePool", "spec: {template: {spec: {bootstrap: {dataSecretName: workers}}}}"],
        fix: "Remove `dataSecretName` from the manifest, and keep `configRef`.",
    }
    CLASS_VARIABLE "class-variable" Fatal {
        summary: "A ClusterClass variable is undefined, missing or repeated, or breaks its schema.",
        reason: "Cluster API refuses a Cluster whose variables do not match the definitions in its ClusterClass.",
        example: ["# Cluster", "spec: {topology: {variables: [{name: maxPods, value: many}]}}"],
        fix: "Give each required variable once, with a value that its schema allows.",
    }
    CLASS_PATCH "class-patch" Fatal {
        summary: "A ClusterClass patch is malformed, selects nothing, or would fail.",
        reason: "A patch that fails stops every change to the Clusters that use the class.",
        example: [
            "# ClusterClass",
            "spec:",
            "  patches:",
            "  - name: verbosity",
            "    definitions:",
            "    - selector:",
            "        apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2",
            "        kind: NodeadmConfigTemplate",
            "        matchResources: {machineDeploymentClass: {names: [general]}}",
            "      jsonPatches: [{op: add, path: /spec/template/spec/kubelet/flags/-, value: --v=2}]",
        ],
        fix: "Correct the selector or the path. `add` needs the parent of its path, here `kubelet.flags`, to be in the \
            template.",
    }
    CLASS_WORKER "class-worker" Fatal {
        summary: "A group of a topology names a class of workers that its ClusterClass lacks.",
        reason: "Cluster API has no templates from which to make the group, and refuses the Cluster.",
        example: ["# Cluster", "spec: {topology: {workers: {machineDeployments: [{name: web, class: generl}]}}}"],
        fix: "Name a class that the ClusterClass lists under `workers`.",
    }
    CLASS_UNKNOWN "class-unknown" Warning {
        summary: "What a ClusterClass makes of a group cannot be told from what is at hand.",
        reason: "The class or a template is not in the files, or a patch needs something that only the cluster knows. \
            The group's real spec may differ from the one that was checked.",
        example: ["# Cluster", "spec: {topology: {classRef: {name: elsewhere}}}"],
        fix: "Give the ClusterClass and its templates too, or try the change on a cluster for tests.",
    }
}
