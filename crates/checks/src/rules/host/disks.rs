//! Partitions, filesystems and mounts.

use nodeadm_api::spec::Spec;

use crate::Findings;
use crate::rules::{self, DISK, HOST_DOUBTFUL, MOUNT};
use nodeadm_node::FieldPath;

declare_rules! {
    DISK "disk" Error {
        summary: "A partition or filesystem is malformed, which cloud-init only logs.",
        reason: "The node would join without the filesystem, or cloud-init would format another disk.",
        example: [
            "diskSetup:",
            r#"  filesystems: [{device: /dev/nvme1n1, filesystem: xfs, label: data, partition: "1"}]"#,
        ],
        fix: "Correct the field as the message says. Name an NVMe partition as the device, such as `/dev/nvme1n1p1`.",
    }
    MOUNT "mount" Error {
        summary: "A mount is not an fstab line.",
        reason: "cloud-init copies the fields into `/etc/fstab`, and the disk would not be mounted.",
        example: ["mounts: [[/dev/nvme1n1, data]]"],
        fix: "Give up to six fields without spaces: device, absolute mount point, type, options, dump and pass.",
    }
}

pub fn check(spec: &Spec, findings: &mut Findings) {
    let partitions = &spec.disk_setup.partitions;
    for (index, partition) in partitions.iter().enumerate() {
        let path = FieldPath::of("diskSetup.partitions").index(index);
        if partition.device.is_empty() {
            findings.add(&DISK, &path.key("device"), "no device is named", "give one such as /dev/nvme1n1");
        } else if partitions[..index].iter().any(|earlier| earlier.device == partition.device) {
            findings.add(
                &rules::OVERRIDDEN,
                &path.key("device"),
                "this replaces the earlier entry for the device",
                "keep one",
            );
        }
        if !matches!(partition.table_type.as_str(), "" | "mbr" | "gpt") {
            findings.add(&DISK, &path.key("tableType"), "cloud-init would leave the disk as it is", "give mbr or gpt");
        }
        if !partition.layout {
            findings.add(
                &rules::NO_EFFECT,
                &path.key("layout"),
                "with false, cloud-init leaves the disk as it is",
                "give true, or remove the entry",
            );
        }
    }
    for (index, filesystem) in spec.disk_setup.filesystems.iter().enumerate() {
        let path = FieldPath::of("diskSetup.filesystems").index(index);
        if filesystem.device.is_empty() || filesystem.filesystem.is_empty() {
            findings.add(&DISK, &path, "the device or the filesystem is empty, so nothing would be made", "give both");
        }
        let (partition, path) = (filesystem.partition.to_lowercase(), path.key("partition"));
        match partition.as_str() {
            "" | "auto" | "any" => {}
            "none" => findings.add(
                &HOST_DOUBTFUL,
                &path,
                "with none, the disk is formatted even if it holds a filesystem",
                "use auto",
            ),
            number if number.parse::<u32>().is_err() => {
                findings.add(&DISK, &path, "cloud-init would make no filesystem", "give auto, any or none")
            }
            number if filesystem.device.ends_with(|last: char| last.is_ascii_digit()) => {
                let device = &filesystem.device;
                let problem = format!("cloud-init would format {device:.80}{number}, which is another disk or none");
                findings.add(
                    &DISK,
                    &path,
                    problem,
                    format!("give {device:.80}p{number} as the device, and leave this out"),
                );
            }
            _ => {}
        }
    }
    for (index, mount) in spec.mounts.iter().enumerate() {
        check_mount(mount, &FieldPath::of("mounts").index(index), findings);
    }
}

fn check_mount(mount: &[String], path: &FieldPath, findings: &mut Findings) {
    let is_malformed = |field: &String| field.is_empty() || field.contains(char::is_whitespace);
    let has_bad_number = mount.iter().skip(4).any(|field| field.parse::<u32>().is_err());
    if !(1..=6).contains(&mount.len()) || mount.iter().any(is_malformed) || has_bad_number {
        return findings.add(
            &MOUNT,
            path,
            "this is not a line of fstab",
            "give up to six fields, none with a space: device, mount point, type, options, dump, pass",
        );
    }
    let Some(mount_point) = mount.get(1).filter(|point| !matches!(point.as_str(), "none" | "swap")) else { return };
    if !mount_point.starts_with('/') {
        findings.add(&MOUNT, &path.index(1), "a mount point must be absolute", "start it with /");
    }
}
