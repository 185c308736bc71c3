//! Every rule. Ids are public and never change.

use crate::Severity;

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    /// What the rule looks for.
    pub summary: &'static str,
}

macro_rules! rules {
    ($($name:ident $id:literal $severity:ident $summary:literal;)*) => {
        $(
            #[doc = $summary]
            pub static $name: Rule = Rule { id: $id, severity: Severity::$severity, summary: $summary };
        )*
        pub static ALL: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    USERDATA_SIZE "userdata-size" Error "The userdata exceeds EC2's limit, even compressed.";
    PAYLOAD_SIZE "payload-size" Error "A Fetch-mode payload exceeds the limit for Secrets Manager.";
    FETCH_ENDPOINT "fetch-endpoint" Error "The node cannot use secretsManager.endpoint.";
    PROXY "proxy" Error "A proxy's URL or a noProxy entry is malformed.";
    CERTIFICATE "certificate" Error "A trusted CA or a mirror's CA holds no PEM certificate.";
    REGISTRY "registry" Error "A registry's host or a mirror's URL is malformed or repeated.";
    FILE_TEMPLATE "file-template" Error "A file's template is malformed, or names something unknown.";
    LABEL_FIELD "label-field" Error "An entry of kubelet.labels is not a label.";
    TAINT_FOLDED "taint-folded" Error "A taint that has to be folded with others is malformed.";
    OVERRIDDEN "overridden" Warning "One of the spec's settings overrides another.";
    UNRENDERABLE "unrenderable" Error "A value cannot be written so that the node reads it back unchanged.";
    INPUT_LIMIT "input-limit" Error "The spec exceeds a limit on items, size or nesting.";
    REFERENCE_MISSING "reference-missing" Error "A referenced object, or its key, does not exist.";
    CAPA_PRUNES "capa-prunes" Warning "An object in the shared API group uses a field that CAPA 2.11's schema lacks.";
    CLUSTER_ENDPOINT "cluster-endpoint" Error "The API server's endpoint is not an https URL that a kubeconfig can hold.";
    CLUSTER_CA "cluster-ca" Error "cluster.certificateAuthority holds no PEM certificate.";
    CLUSTER_CIDR "cluster-cidr" Error "The service range is malformed, or nodeadm would derive the wrong DNS address from it.";
    CLUSTER_OUTPOST "cluster-outpost" Error "enableOutpost lacks an id, or its endpoint has a port.";
    COMMANDS_TWICE "commands-twice" Error "Both preNodeadmCommands and preBootstrapCommands are given.";
    COMMAND_NUL "command-nul" Error "A command holds a NUL byte, which bash drops.";
    FILE_PATH "file-path" Error "A file's path is not an absolute path to a file.";
    FILE_PERMISSIONS "file-permissions" Error "A file's permissions are not an octal mode.";
    FILE_ENCODING "file-encoding" Error "A file's content is not in the encoding that it names.";
    FILE_SOURCE "file-source" Error "contentFrom names no source, more than one, or a malformed S3 object.";
    USER_PASSWORD "user-password" Error "A user's password hash is not one line of text.";
}
