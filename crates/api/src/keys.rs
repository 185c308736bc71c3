//! Label, annotation and finalizer names. Ours are stored with users' objects, so they never change.

/// Starts every key that this provider defines.
pub const PREFIX: &str = "nodeadm.bootstrap.cluster.x-k8s.io/";

macro_rules! own {
    ($name:literal) => {
        concat!("nodeadm.bootstrap.cluster.x-k8s.io/", $name)
    };
}

/// Label: what one of our Secrets is for.
pub const ROLE: &str = own!("role");
/// Annotation: the config that a bootstrap Secret was rendered for, as `<group>/<name>`.
pub const CONFIG: &str = own!("config");
/// Annotation: digest of the spec that was rendered.
pub const SPEC_DIGEST: &str = own!("spec-digest");
/// Annotation: digest of the cluster facts and referenced values that were rendered.
pub const REFERENCES_DIGEST: &str = own!("references-digest");
/// Annotation: digest of the userdata.
pub const USERDATA_DIGEST: &str = own!("userdata-digest");
/// Annotation: digest of the resolved node, with a version prefix.
pub const NODE_DIGEST: &str = own!("node-digest");
/// Annotation: a short digest of each input, so that a change can be named.
pub const INPUT_DIGESTS: &str = own!("input-digests");
/// Annotation on a pool's Secret: the instances that were running other userdata when it was written.
pub const EARLIER_INSTANCES: &str = own!("earlier-instances");
/// Annotation: the userdata's size.
pub const USERDATA_BYTES: &str = own!("userdata-bytes");
/// Annotation: new with each rewrite of a pool's Secret. Copied to the MachinePool, so that CAPA looks at once.
pub const USERDATA_VERSION: &str = own!("userdata-version");

/// Annotation on a bootstrap Secret whose node reports its post-commands' result: the spec's `onFailure`.
pub const REPORTS: &str = own!("reports");
/// Annotation on a Node: `succeeded`, or `failed: <step>`. The node writes it, once its post-commands have run.
pub const RESULT: &str = own!("result");
/// Annotation on a bootstrap Secret: whether a node has joined with its userdata, or has failed to.
pub const JOINED: &str = own!("joined");
/// Annotation on a pool's Secret: the name of the MachinePool, while it holds its Cluster's turn to replace nodes.
pub const TURN: &str = own!("turn");
/// Annotation on a pool's Secret: the annotations of the last good userdata, which its data holds too.
pub const PREVIOUS: &str = own!("previous");
/// Annotation on a pool's Secret that holds the last good userdata again: the inputs that failed, and how.
pub const ROLLED_BACK: &str = own!("rolled-back");
/// Annotation on a Cluster: how many of its node groups may be replacing nodes at once.
pub const ROLLOUT_CONCURRENCY: &str = own!("rollout-concurrency");

/// Annotation on a MachineDeployment: what `updatePolicy: Replace` last rolled.
pub const ROLLED: &str = own!("rolled");
/// Annotation on a MachineDeployment or MachinePool: a digest of each of the autoscaler's annotations that we wrote.
pub const AUTOSCALER_RECORD: &str = own!("autoscaler-digests");

/// Annotation: the ledgers of the payloads that a bootstrap Secret names and, for a pool, last named. Newest first.
pub const PAYLOADS: &str = own!("payloads");
/// Annotation: the AWS name of the payload that a bootstrap Secret names.
pub const PAYLOAD_NAME: &str = own!("payload-name");
/// Annotation: since when no bootstrap Secret has named this payload.
pub const UNUSED_SINCE: &str = own!("unused-since");
/// Annotation: a ledger's own UID. A restore or a move gives it another, which shows it to be a copy.
pub const LEDGER_UID: &str = own!("ledger-uid");
/// Annotation: a launch template may name this payload.
pub const USED_BY_POOL: &str = own!("used-by-pool");
/// Annotation: the AWS secret's name, less the prefix, namespace and cluster.
pub const AWS_PATH: &str = own!("aws-path");
/// Annotation: the `--secrets-manager-prefix` that the AWS secret was named under.
pub const AWS_PREFIX: &str = own!("aws-prefix");
pub const AWS_REGION: &str = own!("aws-region");
/// Annotation: the CAPA identity, as `<kind>/<name>`.
pub const AWS_IDENTITY: &str = own!("aws-identity");
pub const AWS_KMS_KEY: &str = own!("aws-kms-key");
/// Annotation: a salted digest of the value, with which the AWS version's ID begins.
pub const AWS_VERSION: &str = own!("aws-version");
/// Annotation: the [`AWS_VERSION`] that AWS was last seen to hold.
pub const AWS_SYNCED: &str = own!("aws-synced");
/// Annotation: why the last call to AWS failed.
pub const AWS_ERROR: &str = own!("aws-error");
/// Annotation: the account that the AWS secret was last seen in.
pub const AWS_ACCOUNT: &str = own!("aws-account");
/// Annotation: the [`WRITER_TAG`] of the management cluster that last kept this ledger and its AWS secret equal.
pub const AWS_WRITER: &str = own!("aws-writer");
/// Annotation: until when a mirror's allowance of versions is spent, and the [`AWS_VERSION`] that last drew on it.
pub const AWS_VERSIONS_UNTIL: &str = own!("aws-versions-until");
/// Annotation: the ledger came back with no owner, as from a backup. The value is the UID that it then had.
pub const RESTORED: &str = own!("restored");
/// Tag in AWS: the management cluster that writes the secret, by the UID of its namespace `kube-system`.
pub const WRITER_TAG: &str = own!("writer");
/// Annotation: the API group of the config or template that asked for the AWS secret.
pub const SOURCE_GROUP: &str = own!("source-group");
/// Finalizer: the AWS secret has yet to be deleted.
pub const FINALIZER: &str = own!("secrets-manager");

pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
pub const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
pub const PROVIDER: &str = "cluster.x-k8s.io/provider";
pub const TOPOLOGY_OWNED: &str = "topology.cluster.x-k8s.io/owned";
pub const CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
pub const VELERO_RESTORE: &str = "velero.io/restore-name";
pub const AUTOSCALER_MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub const AUTOSCALER_MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
pub const AUTOSCALER_LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
pub const AUTOSCALER_TAINTS: &str = "capacity.cluster-autoscaler.kubernetes.io/taints";
pub const AUTOSCALER_MAX_PODS: &str = "capacity.cluster-autoscaler.kubernetes.io/maxPods";
pub const AUTOSCALER_GPU_COUNT: &str = "capacity.cluster-autoscaler.kubernetes.io/gpu-count";
pub const AUTOSCALER_GPU_TYPE: &str = "capacity.cluster-autoscaler.kubernetes.io/gpu-type";

/// Our value of the [`PROVIDER`] label.
pub const PROVIDER_NAME: &str = "bootstrap-nodeadm";

/// Whether views keep this label or annotation. The rest can be large, and can repeat a Secret's data.
pub(crate) fn is_read(key: &str) -> bool {
    key.starts_with(PREFIX)
        || [
            CLUSTER_NAME,
            DEPLOYMENT_NAME,
            WATCH_FILTER,
            PAUSED,
            CLONED_FROM_NAME,
            PROVIDER,
            TOPOLOGY_OWNED,
            DELETE_FOR_MOVE,
            VELERO_RESTORE,
            AUTOSCALER_MIN_SIZE,
            AUTOSCALER_MAX_SIZE,
            AUTOSCALER_LABELS,
            AUTOSCALER_TAINTS,
            AUTOSCALER_MAX_PODS,
            AUTOSCALER_GPU_COUNT,
            AUTOSCALER_GPU_TYPE,
        ]
        .contains(&key)
}
