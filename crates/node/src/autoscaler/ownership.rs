//! Which of the annotations on a group are the controller's to change.
//!
//! It keeps a digest of each value that it wrote in an annotation of its own, because a restore may lose the API
//! server's record of managers. That record only tells whether someone else applies the same value.

use nodeadm_api::keys;
use nodeadm_api::views::MachineGroup;

use crate::encoding::digest_fields;

pub fn digest(key: &str, value: &str) -> String {
    digest_fields([key, value])[..12].to_owned()
}

/// The annotation's value, if the controller is the one that wrote it.
pub fn written_by_us<'a>(group: &'a MachineGroup, key: &str) -> Option<&'a str> {
    let annotations = &group.metadata.annotations;
    let mut record = annotations.text(keys::AUTOSCALER_RECORD).split(' ');
    annotations.get(key).filter(|value| record.any(|entry| entry == digest(key, value)))
}

/// The annotation's value, if someone else wrote it or would put it back.
pub fn foreign<'a>(group: &'a MachineGroup, key: &str) -> Option<&'a str> {
    let is_ours = written_by_us(group, key).is_some() && !group.applied_annotations.contains(&key);
    group.metadata.annotations.get(key).filter(|_| !is_ours)
}
