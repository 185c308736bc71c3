//! Resolves each file to the bytes that the node gets, and decides when it is written.

use std::path::Path;

use nodeadm_api::spec::{self, Encoding, Spec};

use crate::encoding::{from_base64, gunzip};
use crate::finding::quoted;
use crate::references::read;
use crate::{FieldPath, Findings, Inputs, Reference, SourceKind, limits, rules};

/// The image's own user, which cloud-init creates only after it has written files.
const DEFAULT_USER: &str = "ec2-user";

pub(crate) struct File {
    /// The field that asked for it.
    pub origin: FieldPath,
    pub path: String,
    pub content: Vec<u8>,
    pub owner: String,
    pub mode: Option<u32>,
    pub append: bool,
    /// Written once users and mounts exist.
    pub deferred: bool,
}

pub(super) fn resolve(inputs: Inputs, findings: &mut Findings) -> Vec<File> {
    let mut files: Vec<File> = Vec::new();
    let mut room = limits::CONTENT_BYTES;
    for (index, file) in inputs.spec.files.iter().enumerate() {
        let origin = FieldPath::of("files").index(index);
        check_path(&file.path, &origin, findings);
        let content = content(file, inputs, room, &origin, findings).unwrap_or_default();
        let Some(left) = room.checked_sub(content.len()) else {
            let problem = format!("with {} the files hold over {} bytes", quoted(&file.path), limits::CONTENT_BYTES);
            findings.add(&rules::INPUT_LIMIT, &origin, problem, "bake large files into the AMI");
            break;
        };
        room = left;
        // Entries for one path must stay in order.
        let follows_deferred = files.iter().any(|earlier| earlier.deferred && earlier.path == file.path);
        files.push(File {
            path: file.path.clone(),
            content,
            owner: file.owner.clone(),
            mode: mode(&file.permissions, &origin, findings),
            append: file.append,
            deferred: follows_deferred || needs_users_or_mounts(file, inputs.spec),
            origin,
        });
    }
    files
}

fn check_path(path: &str, origin: &FieldPath, findings: &mut Findings) {
    let last = path.rsplit('/').next().unwrap_or_default();
    let too_long = path.len() >= 4096 || path.split('/').any(|part| part.len() > 255);
    if !path.starts_with('/') || matches!(last, "" | "." | "..") || path.contains('\0') || too_long {
        findings.add(
            &rules::FILE_PATH,
            &origin.key("path"),
            format!(
                "{} is not an absolute path to a file, so it would be misplaced or stop all later files",
                quoted(path)
            ),
            "give a path such as /etc/example.conf",
        );
    }
}

fn mode(permissions: &str, origin: &FieldPath, findings: &mut Findings) -> Option<u32> {
    if permissions.is_empty() {
        return None;
    }
    let digits = permissions.strip_prefix("0o").unwrap_or(permissions);
    let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777);
    if mode.is_none() {
        findings.add(
            &rules::FILE_PERMISSIONS,
            &origin.key("permissions"),
            format!("{} is not an octal mode, so the file would silently get 0644", quoted(permissions)),
            "give a quoted mode such as \"0600\"",
        );
    }
    mode
}

/// Decompression stops just past `room`.
fn content(
    file: &spec::File,
    inputs: Inputs,
    room: usize,
    origin: &FieldPath,
    findings: &mut Findings,
) -> Option<Vec<u8>> {
    let path = origin.key(if file.content_from.is_some() { "contentFrom" } else { "content" });
    let stored = match file.content_from.as_ref().map(|source| &source.secret) {
        None => file.content.as_bytes(),
        Some(Some(key)) => read(inputs.references, &Reference::new(SourceKind::Secret, key), &path, findings)?,
        Some(None) => {
            findings.add(&rules::FILE_SOURCE, &path, "no source is named, so the file would be empty", "name a secret");
            return None;
        }
    };
    let (name, decoded) = match file.encoding {
        None => return Some(stored.to_vec()),
        Some(Encoding::Base64) => ("base64", from_base64(stored)),
        Some(Encoding::Gzip) => ("gzip", gunzip(stored, room).ok()),
        Some(Encoding::GzipBase64) => {
            ("gzip+base64", from_base64(stored).and_then(|packed| gunzip(&packed, room).ok()))
        }
    };
    if decoded.is_none() {
        findings.add(
            &rules::FILE_ENCODING,
            &path,
            format!("the content of {} is not {name}, which would stop it and all later files", quoted(&file.path)),
            "encode it so, or leave encoding out",
        );
    }
    decoded
}

/// cloud-init writes files before it mounts disks and creates users, unless they are deferred.
fn needs_users_or_mounts(file: &spec::File, spec: &Spec) -> bool {
    let is_under = |directory: &str| directory.len() > 1 && Path::new(&file.path).starts_with(directory);
    let is_owner = |name: &str| !matches!(name, "" | "root") && file.owner.split(':').any(|part| part.trim() == name);
    let needs_account = |name: &str| is_owner(name) || is_under(&format!("/home/{name}"));
    let needs_user = |user: &spec::User| {
        needs_account(&user.name)
            || is_under(&user.home_dir)
            || is_owner(&user.primary_group)
            || user.groups.split(',').any(|group| is_owner(group.trim()))
    };
    needs_account(DEFAULT_USER)
        || spec.users.iter().any(needs_user)
        || spec.mounts.iter().filter_map(|mount| mount.get(1)).any(|mount_point| is_under(mount_point))
}
