//! Bounds the time and memory of one render.
//!
//! The limits on single inputs multiply: a thousand fields can name one large Secret. So whatever reads, decodes or
//! copies a value is charged here first, each time that it does.

use nodeadm_api::spec::{Certificates, KeyRef, Spec};

use crate::references::{AUTH_KEYS, named};
use crate::{FaultKind, Faults, FieldPath, Inputs, Reference, SourceKind, limits};

pub struct Budget {
    /// `None` once a charge has failed.
    left: Option<usize>,
}

impl Budget {
    pub fn new() -> Budget {
        Budget { left: Some(limits::WORK_BYTES) }
    }

    /// `None` means that the work must not be done. The first charge to fail refuses the spec at `path`, and every
    /// later one fails too.
    #[must_use]
    pub(crate) fn charge(&mut self, bytes: usize, path: &FieldPath, faults: &mut Faults) -> Option<()> {
        self.left = self.left?.checked_sub(bytes);
        if self.left.is_some() {
            return Some(());
        }
        let problem =
            format!("with this the spec comes to over {} bytes, counting a value at each use", limits::WORK_BYTES);
        faults.add(FaultKind::InputLimit, path, problem, "use smaller values, or use them in fewer places");
        None
    }
}

/// About how many bytes a render would handle, counting a referenced value at each use. It reads no large value, so a
/// caller can use it to keep slow renders off a busy thread. `spec_bytes` is the length of the spec as JSON.
pub fn estimated_work(inputs: Inputs, spec_bytes: usize) -> usize {
    // The fields without a name here cost no more than their text. One that names a value or expands must be counted.
    let Spec {
        containerd,
        trusted_cas,
        files,
        users,
        cluster: _,
        kubelet: _,
        instance: _,
        feature_gates: _,
        pre_nodeadm_commands: _,
        pre_bootstrap_commands: _,
        post_nodeadm_commands: _,
        on_failure: _,
        proxy: _,
        ntp: _,
        disk_setup: _,
        mounts: _,
        secrets_manager: _,
        update_policy: _,
        annotate_for_autoscaler: _,
        ignore_checks: _,
    } = inputs.spec;
    let size = |reference: &Reference| match inputs.references.get(reference) {
        Some(Ok(value)) => value.len(),
        _ => 0,
    };
    let source = |secret: &Option<KeyRef>, config_map: &Option<KeyRef>| -> usize {
        named(secret, config_map).iter().map(size).sum()
    };
    let certificates =
        |ca: &Certificates| ca.content_from.as_ref().map_or(0, |from| source(&from.secret, &from.config_map));

    let mut work = spec_bytes + fact_bytes(inputs) + trusted_cas.iter().map(certificates).sum::<usize>();
    for file in files {
        // Only decoding it or filling it in would tell how large it is.
        if file.encoding.is_some() || file.template {
            work += limits::CONTENT_BYTES;
        }
        work += file.content_from.as_ref().map_or(0, |from| source(&from.secret, &from.config_map));
    }
    for from in users.iter().filter_map(|user| user.passwd_from.as_ref()) {
        work += size(&Reference::new(SourceKind::Secret, &from.secret));
    }
    for registry in &containerd.registries {
        for mirror in &registry.mirrors {
            work += registry.host.len() + mirror.ca.as_ref().map_or(0, certificates);
            if let Some(auth) = &mirror.auth {
                work += AUTH_KEYS.iter().map(|key| size(&Reference::secret(&auth.secret.name, key))).sum::<usize>();
            }
        }
    }
    work
}

/// A tenant writes the objects that the facts come from, so they can be large too.
pub(crate) fn fact_bytes(inputs: Inputs) -> usize {
    serde_json::json!([inputs.cluster, inputs.node_group]).to_string().len()
}
