//! Which files must wait for a user or a disk. cloud-init writes files before it makes either, unless they are deferred.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nodeadm_api::spec::{File, Spec};

/// The image's own user.
const DEFAULT_USER: &str = "ec2-user";

/// An index of the spec's users and mounts, so that a lookup stays fast with a thousand of them.
pub(super) struct Deferral<'a> {
    /// The users and groups that cloud-init creates.
    accounts: BTreeSet<&'a str>,
    homes: Folders,
    mount_points: Folders,
}

impl<'a> Deferral<'a> {
    pub fn new(spec: &'a Spec) -> Deferral<'a> {
        let mut accounts = BTreeSet::from([DEFAULT_USER]);
        let mut homes = vec![format!("/home/{DEFAULT_USER}")];
        for user in &spec.users {
            accounts.extend([user.name.as_str(), &user.primary_group]);
            accounts.extend(user.groups.split(',').map(str::trim));
            homes.extend([format!("/home/{}", user.name), user.home_dir.clone()]);
        }
        accounts.retain(|name| !matches!(*name, "" | "root"));
        let mount_points = Folders::new(spec.mounts.iter().filter_map(|mount| mount.get(1)));
        Deferral { accounts, homes: Folders::new(homes.iter()), mount_points }
    }

    pub(crate) fn needs_a_user(&self, file: &File) -> bool {
        file.owner.split(':').any(|name| self.accounts.contains(name.trim())) || self.homes.hold(&file.path)
    }

    /// A disk that is mounted later would hide the file.
    pub(crate) fn is_under_a_mount(&self, path: &str) -> bool {
        self.mount_points.hold(path)
    }
}

/// The folders are sorted and none lies within another, so only the last that sorts before a path can hold it.
struct Folders(Vec<PathBuf>);

impl Folders {
    /// Leaves out the root, and a folder that is not given.
    fn new<'a>(given: impl Iterator<Item = &'a String>) -> Folders {
        let mut folders: Vec<PathBuf> = given.filter(|folder| folder.len() > 1).map(|folder| tidy(folder)).collect();
        folders.sort();
        folders.dedup_by(|later, earlier| later.starts_with(earlier));
        Folders(folders)
    }

    fn hold(&self, path: &str) -> bool {
        let path = tidy(path);
        let before = &self.0[..self.0.partition_point(|folder| *folder <= path)];
        before.last().is_some_and(|folder| path.starts_with(folder))
    }
}

/// Removes repeated slashes and `.`, which every comparison would have to skip again.
fn tidy(path: &str) -> PathBuf {
    Path::new(path).components().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_trying_every_folder() {
        let names =
            ["", "/", "//", "./", "/a", "/a/", "/a-b", "/a/b", "/a//b/.", "/a/b/c", "/a/c", "/a/..", "/ab", "a/b"];
        for chosen in 0..1 << names.len() {
            if u32::count_ones(chosen) > 3 {
                continue;
            }
            let given: Vec<String> =
                (0..names.len()).filter(|index| chosen >> index & 1 == 1).map(|index| names[index].into()).collect();
            let folders = Folders::new(given.iter());
            for path in names {
                let is_held = given.iter().any(|folder| folder.len() > 1 && Path::new(path).starts_with(folder));
                assert_eq!(folders.hold(path), is_held, "{path} in {given:?}");
            }
        }
    }
}
