//! Gives each fault that resolving a spec found its rule.

use crate::{Finding, rules};
use nodeadm_node::{Fault, FaultKind};

impl From<Fault> for Finding {
    fn from(Fault { kind, path, problem, fix }: Fault) -> Finding {
        let rule = match kind {
            FaultKind::Certificate => &rules::CERTIFICATE,
            FaultKind::FetchEndpoint => &rules::FETCH_ENDPOINT,
            FaultKind::FileEncoding => &rules::FILE_ENCODING,
            FaultKind::FilePath => &rules::FILE_PATH,
            FaultKind::FilePermissions => &rules::FILE_PERMISSIONS,
            FaultKind::FileSource => &rules::FILE_SOURCE,
            FaultKind::FileTemplate => &rules::FILE_TEMPLATE,
            FaultKind::InputLimit => &rules::INPUT_LIMIT,
            FaultKind::LabelField => &rules::LABEL_FIELD,
            FaultKind::LabelMetadata => &rules::LABEL_METADATA,
            FaultKind::Overridden => &rules::OVERRIDDEN,
            FaultKind::PodCapacity => &rules::POD_CAPACITY,
            FaultKind::Proxy => &rules::PROXY,
            FaultKind::ReferenceMissing => &rules::REFERENCE_MISSING,
            FaultKind::Registry => &rules::REGISTRY,
            FaultKind::TaintFolded => &rules::TAINT_FOLDED,
            FaultKind::UserPassword => &rules::USER_PASSWORD,
        };
        Finding::new(rule, path, problem, fix)
    }
}
