//! Resolves each file to the bytes that the node gets, and decides when it is written.

use nodeadm_api::spec::{self, S3Object};

use super::content;
use super::deferral::Deferral;
use super::template::Templates;
use crate::budget::Budget;
use crate::quoted;
use crate::{FaultKind, Faults, FieldPath, Inputs, limits};

pub struct File {
    /// The field that asked for it.
    pub origin: FieldPath,
    pub path: String,
    pub content: Vec<u8>,
    pub owner: String,
    pub mode: Option<u32>,
    pub append: bool,
    /// Whether it is written only after users and mounts exist.
    pub deferred: bool,
    /// Whether it holds a Secret's content.
    pub is_secret: bool,
}

impl File {
    /// Makes a file that a field other than `files` needs, such as a CA certificate.
    pub fn generated(origin: &FieldPath, path: String, content: String, mode: u32) -> File {
        let (origin, content, owner) = (origin.clone(), content.into_bytes(), String::new());
        File { origin, path, content, owner, mode: Some(mode), append: false, deferred: false, is_secret: false }
    }
}

/// A file that the node fetches from S3, after all others.
pub struct Download {
    pub origin: FieldPath,
    pub uri: String,
    pub sha256: String,
    pub path: String,
    pub owner: String,
    pub mode: u32,
    pub append: bool,
}

/// Adds the user's files to those that are there, and returns the ones in S3.
pub(super) fn resolve(
    inputs: Inputs,
    files: &mut Vec<File>,
    facts_used: &mut Vec<String>,
    budget: &mut Budget,
    faults: &mut Faults,
) -> Vec<Download> {
    let deferral = Deferral::new(inputs.spec);
    for file in files.iter_mut() {
        file.deferred = deferral.is_under_a_mount(&file.path);
    }
    let mut templates = Templates::new(inputs);
    let mut downloads: Vec<Download> = Vec::new();
    let mut room = limits::CONTENT_BYTES.saturating_sub(files.iter().map(|file| file.content.len()).sum());
    for (index, file) in inputs.spec.files.iter().enumerate() {
        let origin = FieldPath::of("files").index(index);
        check_path(&file.path, &origin, faults);
        let mode = mode(&file.permissions, &origin, faults);
        if let Some(object) = file.content_from.as_ref().and_then(|from| from.s3.as_ref()) {
            downloads.push(download(file, object, mode, origin, faults));
            continue;
        }
        if downloads.iter().any(|earlier| earlier.path == file.path) {
            let problem = "an earlier entry fetches this path from S3, which happens later and would undo this one";
            faults.add(FaultKind::FileSource, &origin.key("path"), problem, "make the change in preNodeadmCommands");
        }
        let content = content::resolve(file, &origin, room, inputs.references, &mut templates, budget, faults)
            .unwrap_or_default();
        let Some(left) = room.checked_sub(content.len()) else {
            let problem = format!("with {} the files hold over {} bytes", quoted(&file.path), limits::CONTENT_BYTES);
            faults.add(FaultKind::InputLimit, &origin, problem, "use contentFrom.s3 for large files");
            break;
        };
        room = left;
        // Entries for one path must stay in order.
        let follows_deferred = files.iter().any(|earlier| earlier.deferred && earlier.path == file.path);
        files.push(File {
            path: file.path.clone(),
            content,
            is_secret: file.is_secret(),
            owner: file.owner.clone(),
            // A Secret's file is private only in Fetch mode. Otherwise any process can read it in the userdata anyway.
            mode: mode.or((file.is_secret() && inputs.spec.is_fetched()).then_some(0o600)),
            append: file.append,
            deferred: file.defer
                || follows_deferred
                || deferral.needs_a_user(file)
                || deferral.is_under_a_mount(&file.path),
            origin,
        });
    }
    facts_used.append(&mut templates.facts_used);
    downloads
}

fn download(
    file: &spec::File,
    object: &S3Object,
    mode: Option<u32>,
    origin: FieldPath,
    faults: &mut Faults,
) -> Download {
    let path = origin.key("contentFrom").key("s3");
    let place = object.uri.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
    let names_object = place.is_some_and(|(bucket, key)| !bucket.is_empty() && !key.is_empty() && !key.ends_with('/'));
    let has_other = file.content_from.iter().any(|from| from.secret.is_some() || from.config_map.is_some());
    if !names_object || object.uri.contains('\0') || file.owner.contains('\0') {
        faults.add(
            FaultKind::FileSource,
            &path.key("uri"),
            "this names no object, so the node would wait for ever",
            "give s3://bucket/key",
        );
    } else if object.sha256.len() != 64 || !object.sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        faults.add(
            FaultKind::FileSource,
            &path.key("sha256"),
            "no object has this digest",
            "give the 64 digits that sha256sum prints",
        );
    } else if has_other || file.encoding.is_some() || file.template {
        let problem = "an object from S3 is written as it is, so another source, encoding or template would be ignored";
        faults.add(FaultKind::FileSource, &path, problem, "leave them out");
    }
    Download {
        origin,
        uri: object.uri.clone(),
        sha256: object.sha256.to_lowercase(),
        path: file.path.clone(),
        owner: if file.owner.is_empty() { "root:root".to_owned() } else { file.owner.clone() },
        mode: mode.unwrap_or(0o644),
        append: file.append,
    }
}

fn check_path(path: &str, origin: &FieldPath, faults: &mut Faults) {
    let last = path.rsplit('/').next().unwrap_or_default();
    let too_long = path.len() >= limits::PATH_BYTES || path.split('/').any(|part| part.len() > 255);
    if !path.starts_with('/') || matches!(last, "" | "." | "..") || path.contains('\0') || too_long {
        faults.add(
            FaultKind::FilePath,
            &origin.key("path"),
            format!(
                "{} is not an absolute path to a file, so it would be misplaced or stop all later files",
                quoted(path)
            ),
            "give a path such as /etc/example.conf",
        );
    }
}

fn mode(permissions: &str, origin: &FieldPath, faults: &mut Faults) -> Option<u32> {
    if permissions.is_empty() {
        return None;
    }
    let digits = permissions.strip_prefix("0o").unwrap_or(permissions);
    let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777);
    if mode.is_none() {
        faults.add(
            FaultKind::FilePermissions,
            &origin.key("permissions"),
            format!("{} is not an octal mode, so the file would silently get 0644", quoted(permissions)),
            "give a quoted mode such as \"0600\"",
        );
    }
    mode
}
