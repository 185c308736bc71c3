//! Every rule. Ids are public and never change.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// There is nothing to render, so it cannot be ignored.
    Fatal,
    Error,
    Warning,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    /// What the rule looks for.
    pub summary: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal $level:ident $summary:literal;)*) => {
        $(
            #[doc = $summary]
            pub static $name: Rule = Rule { id: $id, level: Level::$level, summary: $summary };
        )*
        pub static ALL: &[&Rule] = &[$(&$name,)*];
    };
}

rules! {
    SYNTAX "syntax" Fatal "A file is not YAML or JSON that kubectl would read.";
    SCHEMA "schema" Fatal "A field is unknown, missing or of the wrong type, so the API server would refuse the object.";
    INPUT_LIMIT "input-limit" Fatal "A spec or a file exceeds a limit on items, size or nesting.";
    UNRENDERABLE "unrenderable" Fatal "A value cannot be written so that the node reads it back unchanged.";
    USERDATA_SIZE "userdata-size" Fatal "The userdata exceeds EC2's limit, even compressed.";
    PAYLOAD_SIZE "payload-size" Fatal "A Fetch-mode payload exceeds the limit for Secrets Manager.";
    REFERENCE_MISSING "reference-missing" Fatal "A referenced object, or its key, does not exist.";
    OVERRIDDEN "overridden" Warning "One of the spec's settings overrides another.";
    NO_EFFECT "no-effect" Warning "A setting has no effect without another.";
    IGNORE_UNKNOWN "ignore-unknown" Warning "ignoreChecks names a rule that does not exist or cannot be ignored.";

    CLUSTER_ENDPOINT "cluster-endpoint" Error "The API server's endpoint is not an https URL that a kubeconfig can hold.";
    CLUSTER_CA "cluster-ca" Error "cluster.certificateAuthority holds no PEM certificate.";
    CLUSTER_CIDR "cluster-cidr" Error "The service range is malformed, or nodeadm would derive the wrong DNS address from it.";
    CLUSTER_CIDR_FAMILY "cluster-cidr-family" Error "The service range is not of the cluster's IP family.";
    CLUSTER_CIDR_OVERLAP "cluster-cidr-overlap" Error "The service range overlaps the VPC.";
    CLUSTER_OUTPOST "cluster-outpost" Error "enableOutpost lacks an id, or its endpoint has a port.";

    KUBELET_FLAG_SYNTAX "kubelet-flag-syntax" Error "The flags have an open quote, a line break, a stray word or a missing value.";
    KUBELET_FLAG_BACKSLASH "kubelet-flag-backslash" Warning "A flag holds a backslash, which systemd removes.";
    KUBELET_FLAG_UNKNOWN "kubelet-flag-unknown" Error "This version's kubelet has no such flag.";
    KUBELET_FLAG_VALUE "kubelet-flag-value" Error "A flag's value cannot be parsed.";
    KUBELET_CONFIG_UNKNOWN "kubelet-config-unknown" Error "This version's kubelet has no such config key, and ignores it.";
    KUBELET_CONFIG_TYPE "kubelet-config-type" Error "A config value is of the wrong type.";
    KUBELET_GATE_UNKNOWN "kubelet-gate-unknown" Error "This version's kubelet has no such feature gate.";
    KUBELET_GATE_LOCKED "kubelet-gate-locked" Error "A feature gate is locked to the other value.";
    KUBELET_GATE_NEEDED "kubelet-gate-needed" Error "A setting needs a feature gate that is off.";
    KUBELET_VALUE "kubelet-value" Error "A setting is outside the values that kubelet takes.";
    KUBELET_CONFLICT "kubelet-conflict" Error "A setting conflicts with another, or with one of nodeadm's defaults.";
    KUBELET_LATE_FAILURE "kubelet-late-failure" Error "Kubelet accepts a setting at first and fails on it later, or the Node never registers.";
    KUBELET_IGNORED "kubelet-ignored" Error "Kubelet accepts a setting and silently does not apply it.";
    KUBELET_LABEL "kubelet-label" Error "A label is malformed, or in a namespace that a kubelet may not set.";
    KUBELET_TAINT "kubelet-taint" Error "A taint is malformed or repeated.";
    KUBELET_DOUBTFUL "kubelet-doubtful" Warning "A setting replaces something that nodeadm computes or that the node relies on.";
    LABEL_FIELD "label-field" Fatal "An entry of kubelet.labels is not a label.";
    TAINT_FOLDED "taint-folded" Fatal "A taint that has to be folded with others is malformed.";
    MAX_PODS_EXPRESSION "max-pods-expression" Error "maxPodsExpression fails, so nodeadm silently uses its standard value.";

    CONTAINERD_TOML "containerd-toml" Error "containerd.config is not TOML.";
    CONTAINERD_SCHEMA "containerd-schema" Error "containerd.config mixes schemas, or uses one that the node's containerd lacks.";
    CONTAINERD_REGISTRY "containerd-registry" Error "Inline registry mirrors or TLS settings stop the CRI plugin from loading, or are ignored.";
    CONTAINERD_ROOT "containerd-root" Error "Moving containerd's root loses the pause image.";
    CONTAINERD_UNUSUAL "containerd-unusual" Warning "A containerd or runtime-spec setting is unusual.";
    RUNTIME_SPEC_NUMBER "runtime-spec-number" Error "A number in baseRuntimeSpec does not survive nodeadm's merge.";
    REGISTRY "registry" Fatal "A registry's host or a mirror's URL is malformed or repeated.";

    NODEADM_GATE "nodeadm-gate" Error "nodeadm has no such feature gate, and ignores it.";
    ENVIRONMENT "environment" Error "A service or variable in instance.environment would be ignored or garbled.";
    NETWORK "network" Error "A name server or search domain is malformed.";
    LOCAL_STORAGE "local-storage" Error "instance.localStorage lacks a strategy, or its path is not absolute.";
    PROXY "proxy" Fatal "A proxy's URL or a noProxy entry is malformed.";
    CERTIFICATE "certificate" Fatal "A trusted CA or a mirror's CA holds no PEM certificate.";
    FETCH_ENDPOINT "fetch-endpoint" Error "The node cannot use secretsManager.endpoint.";

    FILE_PATH "file-path" Error "A file's path is not an absolute path to a file.";
    FILE_PERMISSIONS "file-permissions" Error "A file's permissions are not an octal mode.";
    FILE_OWNER "file-owner" Error "A file's owner is numeric or malformed, which stops all later files.";
    FILE_OWNER_UNKNOWN "file-owner-unknown" Warning "A file's owner is not among the users, and may not be in the image.";
    FILE_ENCODING "file-encoding" Fatal "A file's content is not in the encoding that it names.";
    FILE_SOURCE "file-source" Fatal "contentFrom names no source, more than one, or a malformed S3 object.";
    FILE_TEMPLATE "file-template" Fatal "A file's template is malformed, or names something unknown.";
    PATH_REWRITTEN "path-rewritten" Error "A file or command writes a path that nodeadm rewrites on every boot.";
    USER "user" Error "A user would not be created, or one of its settings would be ignored.";
    USER_PASSWORD "user-password" Fatal "A user's password hash is not one line of text.";
    DISK "disk" Error "A partition or filesystem is malformed, which cloud-init only logs.";
    MOUNT "mount" Error "A mount is not an fstab line.";
    MOUNT_HIDES "mount-hides" Error "A mount hides the pause image or what nodeadm has written.";
    HOST_DOUBTFUL "host-doubtful" Warning "A user, disk or time setting may not do what it seems to.";

    COMMANDS_TWICE "commands-twice" Fatal "Both preNodeadmCommands and preBootstrapCommands are given.";
    COMMAND_NUL "command-nul" Fatal "A command holds a NUL byte, which bash drops.";
    COMMAND_AL2 "command-al2" Error "A command needs something that only Amazon Linux 2 has.";
    COMMAND_DEADLOCK "command-deadlock" Error "A command waits for something that waits for it.";
    COMMAND_DOUBTFUL "command-doubtful" Warning "A command may fail on Amazon Linux 2023, or upsets the boot order.";

    CAPA_SECRETS_MANAGER "capa-secrets-manager" Warning "The AWSMachineTemplate lacks cloudInit.insecureSkipSecretsManager.";
    AMI_LOOKUP "ami-lookup" Warning "The machine template or pool looks up an Amazon Linux 2 image, or passes no userdata.";
    RECENT_AMI "recent-ami" Warning "A field needs a recent AMI; older ones ignore it or fail.";
    NODE_NAME_MAPPING "node-name-mapping" Warning "InstanceIdNodeName is on, but the node role may be mapped to the private DNS name.";
    SECRET_IN_USERDATA "secret-in-userdata" Error "A Secret's content travels in plain userdata.";
    CREDENTIALS_IN_NODECONFIG "credentials-in-nodeconfig" Error "The NodeConfig, which is printed to the console, seems to hold a credential.";
    CAPA_PRUNES "capa-prunes" Warning "An object in the shared API group uses a field that CAPA 2.11's schema lacks.";
    AMI_TYPE "ami-type" Warning "A managed node group looks its image up, and its amiType is not CUSTOM, so EKS refuses it.";
    REPLACE_DISABLED "replace-disabled" Warning "updatePolicy is Replace, but the node group is set not to replace nodes.";
    SIZE_FALLBACK "size-fallback" Warning "The userdata or the payload fits only with shorter scripts, which do not report why a Node has not registered.";
    LABEL_METADATA "label-metadata" Fatal "An entry of kubelet.labelsFromMetadata names a path that is not offered.";
    CONFIG_REF "config-ref" Warning "A configRef names no config in the files, and its name, kind or group seems mistyped.";
    REFERENCE_AMBIGUOUS "reference-ambiguous" Warning "The files hold an object of the name referred to, but it may be another cluster's.";
    CLASS_VARIABLE "class-variable" Fatal "A ClusterClass variable is undefined, missing or repeated, or breaks its schema.";
    CLASS_PATCH "class-patch" Fatal "A ClusterClass patch is malformed, selects nothing, or would fail.";
    CLASS_WORKER "class-worker" Fatal "A group of a topology names a class of workers that its ClusterClass lacks.";
    CLASS_UNKNOWN "class-unknown" Warning "What a ClusterClass makes of a group cannot be told from what is at hand.";
    MIRROR_SKIPPED "mirror-skipped" Warning "Image pulls would go past the registry mirrors.";

    COMMAND_SYNTAX "command-syntax" Error "bash cannot run the commands as written, or a command is another kind of document.";
    PAUSE_IMAGE "pause-image" Warning "A command hides or deletes the pause image, without which no pod starts.";
    SWAP "swap" Error "Swap is turned on, and failSwapOn is not false, so kubelet would not start.";
    SYSCTL "sysctl" Warning "A kernel setting is given another value than kubelet requires.";

    CONTAINERD_VALUE "containerd-value" Error "A containerd setting has a type or value with which no Node appears.";
    CONTAINERD_KEY "containerd-key" Warning "containerd does not know a key in that table, and ignores it.";
    RUNTIME_SPEC_VALUE "runtime-spec-value" Error "A value in baseRuntimeSpec is one that containerd cannot read, or with which no container starts.";

    DROP_IN "drop-in" Error "nodeadm or kubelet cannot read one of its drop-in files, and stops.";
    DROP_IN_IGNORED "drop-in-ignored" Warning "A drop-in file for nodeadm or kubelet is never read.";
    PROXY_BY_HAND "proxy-by-hand" Warning "A proxy is set without spec.proxy, and addresses that must bypass it are missing from NO_PROXY.";
    CERTIFICATE_X509 "certificate-x509" Error "A PEM block does not hold an X.509 certificate.";

    POD_CAPACITY "pod-capacity" Fatal "kubelet.podCapacity is out of range, or is given beside another pod limit.";
    INSTANCE_TOO_SMALL "instance-too-small" Error "An instance type lacks the memory, CPUs, disks or addresses that the spec needs.";
    POD_RESERVATION "pod-reservation" Warning "The pod limit and the memory that nodeadm reserves for pods are far apart.";
    OPERATING_SYSTEM "operating-system" Warning "An amiType or an image lookup names an operating system that does not run nodeadm.";
    METADATA_DISABLED "metadata-disabled" Warning "The instance metadata service, from which nodeadm reads its configuration, is off.";
    SCALE_FROM_ZERO "scale-from-zero" Warning "A group can scale from zero, and the autoscaler's annotations on it are missing or stale.";
    POOL_SECRET_NAME "pool-secret-name" Warning "A MachinePool's manifest holds the dataSecretName that Cluster API writes, so each sync can roll it.";
}
