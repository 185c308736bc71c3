//! The instance's own disks, which nodeadm mounts only after the pre-commands.

use nodeadm_api::spec::{DisabledMount, Spec, StorageStrategy};

use crate::Findings;
use crate::effects::paths::{absolute, covers, normalised};
use crate::effects::{Action, Boot, Command, Effect, Phase, UNKNOWN};
use crate::rules::LOCAL_STORAGE_EARLY;

declare_rules! {
    LOCAL_STORAGE_EARLY "local-storage-early" Warning {
        summary: "A file, mount or command uses the mount point of instance.localStorage before it is mounted.",
        reason: "nodeadm sets the disks up after the pre-commands. What is put there earlier lands on the root volume, \
            and is then hidden.",
        example: [
            "instance: {localStorage: {strategy: RAID0}}",
            "preNodeadmCommands: [mkdir -p /mnt/k8s-disks/0/cache]",
        ],
        fix: "Do it in `postNodeadmCommands`.",
    }
}

const DEFAULT_MOUNT_PATH: &str = "/mnt/k8s-disks";
/// Programs that fail, or give a wrong answer, if the path that they are given is not there yet.
const USERS: &str = "cd chcon chmod chown df fallocate findmnt ls mkswap mountpoint setfacl stat swapon touch truncate";

pub(in crate::rules) struct LocalStorage {
    /// nodeadm mounts a RAID at `0` below this, and single disks from `1` on.
    mount_path: String,
    holds_containerd: bool,
}

impl LocalStorage {
    pub fn of(spec: &Spec) -> Option<LocalStorage> {
        let storage = &spec.instance.local_storage;
        let is_raid = storage.strategy? != StorageStrategy::Mount;
        Some(LocalStorage {
            mount_path: normalised(if storage.mount_path.is_empty() {
                DEFAULT_MOUNT_PATH
            } else {
                &storage.mount_path
            }),
            holds_containerd: is_raid && !storage.disabled_mounts.contains(&DisabledMount::Containerd),
        })
    }

    pub(super) fn copy_of_containerds_root(&self) -> Option<String> {
        self.holds_containerd.then(|| format!("{}/0/containerd", self.mount_path))
    }

    /// What follows the mount point, if the path is on the disks.
    fn path_within<'a>(&self, path: &'a str) -> Option<&'a str> {
        let below = path.strip_prefix(&self.mount_path)?.strip_prefix('/')?;
        let (disk, rest) = below.split_once('/').unwrap_or((below, ""));
        disk.chars().all(|next| next.is_ascii_digit() || next == UNKNOWN || next == '*').then_some(rest)
    }

    fn holds(&self, path: &str) -> bool {
        self.path_within(path).is_some() || path.starts_with("/dev/md/kubernetes")
    }

    pub fn is_probed_by(&self, command: &Command) -> bool {
        let is_storage = |word: &str| covers(&self.mount_path, word) || word.starts_with("/dev/md");
        matches!(command.name(), "[" | "test" | "mountpoint" | "findmnt" | "grep" | "ls" | "stat" | "df")
            && command.operands().any(is_storage)
    }

    fn is_used_by(&self, action: &Action) -> bool {
        match action {
            // The mount point itself may be made early.
            Action::MakeFolder(path) => self.path_within(path).is_some_and(|rest| !rest.is_empty()),
            Action::Mount { device, point } => self.holds(device) || self.holds(point),
            Action::Run(command) if USERS.split(' ').any(|name| name == command.name()) => {
                command.operands().any(|word| self.holds(&absolute(&command.folder, word)))
            }
            _ => action.changed_path().is_some_and(|path| self.holds(path)),
        }
    }
}

pub(in crate::rules) fn sets_up_disks(action: &Action) -> bool {
    action.runs_nodeadm("run") || action.command().is_some_and(|command| command.name() == "setup-local-disks")
}

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    let Some(storage) = LocalStorage::of(spec) else { return };
    let is_early = |effect: &&Effect| effect.source.phase < Phase::Daemons && !effect.source.place.is_background;
    // A loop that waits for the mount is reported as a deadlock.
    let is_wait = |effect: &Effect| {
        effect.source.place.is_polled && effect.action.command().is_some_and(|it| storage.is_probed_by(it))
    };
    let mut early = boot.effects.iter().filter(is_early).take_while(|it| !sets_up_disks(&it.action) && !is_wait(it));
    if let Some(Effect { source, .. }) = early.find(|effect| storage.is_used_by(&effect.action)) {
        let problem = "nodeadm mounts the disks of instance.localStorage there only after the pre-commands, so this \
            would use the root volume, or fail";
        source.at_path().warn(&LOCAL_STORAGE_EARLY, problem, "do it in postNodeadmCommands", findings);
    }
}
