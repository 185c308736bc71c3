//! Users and time.

use nodeadm_api::spec::{Spec, User};

use crate::Findings;
use crate::rules::{self, HOST_DOUBTFUL, USER};
use nodeadm_node::FieldPath;

declare_rules! {
    USER "user" Error {
        summary: "A user would not be created, or one of its settings would be ignored.",
        reason: "A missing user keeps kubelet down. A setting that cloud-init ignores goes unnoticed.",
        example: ["users: [{name: deploy, inactive: true}]"],
        fix: "Correct the field as the message says. To keep a user from logging in, set `shell` to `/sbin/nologin`.",
    }
    USER_PASSWORD "user-password" Fatal {
        summary: "A user's password hash is not one line of text.",
        reason: "`useradd` would refuse the value, and neither this user nor a later one would be created.",
        example: [
            "secretsManager: {mode: Fetch}",
            "users: [{name: deploy, lockPassword: false, passwdFrom: {secret: {name: deploy, key: hash}}}]",
            "# Secret",
            r#"{apiVersion: v1, metadata: {name: deploy}, stringData: {hash: "first\nsecond"}}"#,
        ],
        fix: "Store only the output of `openssl passwd -6` under the key.",
    }
    HOST_DOUBTFUL "host-doubtful" Warning {
        summary: "A user, disk or time setting may not do what it seems to.",
        reason: "cloud-init takes the setting, but its effect often surprises: a disk is formatted again, no password \
            matches, or the time source changes.",
        example: ["ntp: {enabled: true}"],
        fix: "Change the setting as the message says. Here, give `servers` or leave `ntp` out.",
    }
}

pub fn check(spec: &Spec, findings: &mut Findings) {
    for (index, user) in spec.users.iter().enumerate() {
        let path = FieldPath::of("users").index(index);
        if spec.users[..index].iter().any(|earlier| earlier.name == user.name) {
            findings.add(
                &rules::OVERRIDDEN,
                &path.key("name"),
                "this user is given twice, and cloud-init merges the two",
                "keep one",
            );
        }
        account(user, &path, findings);
        password(user, &path, findings);
    }
    if spec.ntp.enabled == Some(true) && spec.ntp.servers.is_empty() {
        let problem = "with no servers, cloud-init may replace Amazon's time service with public pools";
        findings.add(&HOST_DOUBTFUL, &FieldPath::of("ntp"), problem, "give servers, or leave ntp out");
    }
}

fn account(user: &User, path: &FieldPath, findings: &mut Findings) {
    let is_name = |name: &str| {
        (1..=32).contains(&name.len())
            && !name.starts_with('-')
            && !name.bytes().all(|byte| byte.is_ascii_digit())
            && name.trim_end_matches('$').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    let is_group = |name: &str| name.is_empty() || is_name(name) || name.parse::<u32>().is_ok();
    let is_path = |text: &str| text.is_empty() || (text.starts_with('/') && !text.contains([':', '\n']));
    let name_syntax = "use up to 32 letters, digits, '.', '_' or '-'";
    let fields = [
        ("name", is_name(&user.name), name_syntax),
        ("primaryGroup", is_group(&user.primary_group), name_syntax),
        ("groups", user.groups.split(',').all(|group| is_group(group.trim())), "separate group names with commas"),
        ("gecos", !user.gecos.contains([':', '\n']), "remove colons and line breaks"),
        ("homeDir", is_path(&user.home_dir), "give an absolute path"),
        ("shell", is_path(&user.shell), "give an absolute path"),
        ("passwd", !user.passwd.contains([':', '\n']), "give the output of openssl passwd -6"),
    ];
    for (field, _, fix) in fields.into_iter().filter(|(_, is_sound, _)| !is_sound) {
        findings.add(
            &USER,
            &path.key(field),
            "useradd refuses this, so neither this user nor any later one would be created",
            fix,
        );
    }
    if user.inactive == Some(true) {
        findings.add(
            &USER,
            &path.key("inactive"),
            "cloud-init ignores this, so the user would be active",
            "set shell to /sbin/nologin",
        );
    }
    if !user.sudo.is_empty() && !user.sudo.contains('=') {
        findings.add(
            &USER,
            &path.key("sudo"),
            "this is not a sudoers rule, and would spoil the file",
            "give one such as ALL=(ALL) NOPASSWD:ALL, or leave it out",
        );
    }
}

fn password(user: &User, path: &FieldPath, findings: &mut Findings) {
    if user.passwd_from.is_some() && !user.passwd.is_empty() {
        findings.add(&rules::OVERRIDDEN, &path.key("passwd"), "passwdFrom wins over this", "keep only one");
    } else if !user.passwd.is_empty() && !user.passwd.starts_with(['$', '!', '*']) {
        findings.add(
            &HOST_DOUBTFUL,
            &path.key("passwd"),
            "this does not look like a hash, so no password would match",
            "give the output of openssl passwd -6",
        );
    }
    if (user.passwd_from.is_some() || user.passwd.starts_with('$')) && user.lock_password.is_none() {
        findings.add(
            &rules::NO_EFFECT,
            path,
            "cloud-init locks the password unless told otherwise",
            "set lockPassword",
        );
    }
}
