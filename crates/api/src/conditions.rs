//! Conditions, with their types and reasons. Users match on these names, so they never change.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Declares an enum that is stored as its variants' names.
macro_rules! names {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            /// A name that another program wrote, such as CAPA's provider in the shared group.
            #[serde(other)]
            Other,
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                fmt::Debug::fmt(self, formatter)
            }
        }
    };
}

names! {
    ConditionType {
        DataSecretAvailable,
        Joined,
        Mirrored,
        NodesCanJoin,
        Paused,
        Ready,
        UpToDate,
    }
}

names! {
    Status {
        True,
        False,
        Unknown,
    }
}

names! {
    /// How much a problem asks of a person.
    Severity {
        /// It ends by itself.
        Info,
        /// It may need a person.
        Warning,
        /// It needs a person.
        Error,
    }
}

names! {
    Reason {
        Available,
        ChangeHeld,
        ChangeSettling,
        ContainerdFailed,
        DependsOnPatches,
        Frozen,
        InfrastructureNotSeen,
        InstancesOutOfDate,
        InstancesUnknown,
        InvalidSpec,
        Joined,
        JoinTimeout,
        KubeletFailed,
        MachineLaunched,
        MachinesStuck,
        Mirrored,
        MirrorFailed,
        MirrorPending,
        NextNodeUnknown,
        NoAccessEntry,
        NodeadmFailed,
        NodesCanJoin,
        NodesCannotJoin,
        NoneLaunched,
        NoNodeConfig,
        NotInUse,
        NotPaused,
        Paused,
        PayloadLost,
        PayloadNotStored,
        Ready,
        ReferenceNotFound,
        RoleRefused,
        RolledBack,
        RolloutBlocked,
        RolloutHeld,
        SecretModified,
        SecretNotOwned,
        SecretRejected,
        SecretsManagerUnusable,
        StepFailed,
        StepUnfinished,
        TemplateChanged,
        UnsupportedControlPlane,
        UpToDate,
        WaitingForCluster,
        WaitingForClusterInfrastructure,
        WaitingForControlPlaneInitialization,
        WaitingForKubeconfig,
        WaitingForNode,
        WaitingForOwner,
        WaitingForPostCommands,
        WaitingForRestore,
        WaitingForServiceRange,
        WaitingForTurn,
    }
}

/// One aspect of the object's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub kind: ConditionType,
    /// True, False or Unknown.
    #[schemars(with = "String")]
    pub status: Status,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// The cause, in CamelCase.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub reason: Option<Reason>,
    /// The field or object at fault, and the way out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Info, Warning or Error, on a condition that reports a problem.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub severity: Option<Severity>,
    /// The generation that this condition describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == Status::True
    }

    pub fn is_false(&self) -> bool {
        self.status == Status::False
    }

    pub fn has_reason(&self, reason: Reason) -> bool {
        self.reason == Some(reason)
    }
}

/// What a condition says, before it has a time and a generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub status: Status,
    pub reason: Reason,
    pub severity: Option<Severity>,
    pub message: String,
}

impl Claim {
    pub fn new(status: Status, reason: Reason, message: impl Into<String>) -> Claim {
        Claim { status, reason, severity: None, message: message.into() }
    }
}

/// Replaces the condition of this type, or with `None` removes it. Its time moves only if its status does.
pub fn set(conditions: &mut Vec<Condition>, kind: ConditionType, claim: Option<Claim>, generation: i64) {
    conditions.retain(|held| held.kind != ConditionType::Other && (held.kind != kind || claim.is_some()));
    let Some(Claim { status, reason, severity, message }) = claim else { return };
    let held = conditions.iter_mut().find(|held| held.kind == kind);
    let last_transition_time = match &held {
        Some(held) if held.status == status => held.last_transition_time.clone(),
        _ => Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
    };
    let (reason, observed_generation) = (Some(reason), Some(generation));
    let condition = Condition { kind, status, last_transition_time, reason, message, severity, observed_generation };
    match held {
        Some(held) => *held = condition,
        None => conditions.push(condition),
    }
}
