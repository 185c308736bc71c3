//! What cloud-init sets up on the host: files, users, time and disks.

pub(super) mod disks;
pub(super) mod files;
pub(super) mod users;
