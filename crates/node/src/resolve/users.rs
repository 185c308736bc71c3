//! Reads users' password hashes.

use nodeadm_api::spec::User;

use crate::budget::Budget;
use crate::references::read;
use crate::{FaultKind, Faults, FieldPath, Inputs, Reference, SourceKind};

pub(super) fn resolve(inputs: Inputs, budget: &mut Budget, faults: &mut Faults) -> Vec<User> {
    let mut users = inputs.spec.users.clone();
    for (index, user) in users.iter_mut().enumerate() {
        let Some(source) = user.passwd_from.take() else { continue };
        let path = FieldPath::of("users").index(index).key("passwdFrom");
        let reference = Reference::new(SourceKind::Secret, &source.secret);
        let Some(value) = read(inputs.references, &reference, &path, faults) else { continue };
        if budget.charge(value.len(), &path, faults).is_none() {
            break;
        }
        // `kubectl create secret --from-file` keeps the file's last newline, which useradd refuses.
        match str::from_utf8(value).map(|hash| hash.trim_end_matches(['\r', '\n'])) {
            Ok(hash) if !hash.contains(char::is_control) => user.passwd = hash.to_owned(),
            _ => faults.add(
                FaultKind::UserPassword,
                &path,
                "the value is not one line of text, so the user would not be created",
                "store the output of openssl passwd -6",
            ),
        }
    }
    users
}
