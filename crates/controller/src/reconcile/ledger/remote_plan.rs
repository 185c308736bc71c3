//! Decides what to write to an AWS secret, or whether to delete it, from what AWS says of it.
//!
//! Tags say whose a secret is: which namespace and Cluster it belongs to, and which management cluster writes it.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodeadm_api::keys;

use crate::aws::{Found, Tags};
use crate::steps::ledger::address::Tenant;

const MOST_TAGS: usize = 50;
/// AWS keeps about 100 versions, and drops none that is under a day old. These allow 98 in a day.
const VERSIONS_AT_ONCE: i32 = 50;
const TIME_PER_VERSION: SignedDuration = SignedDuration::from_mins(30);

/// What a ledger has recorded about who writes its AWS secret.
#[derive(Clone, Copy)]
pub struct WriterRecord<'a> {
    pub tenant: &'a Tenant,
    pub is_payload: bool,
    /// This management cluster's ID.
    pub writer: &'a str,
    /// The writer that the ledger last knew as its own. After a move or a restore, that is another management cluster.
    pub last_writer: Option<&'a str>,
    /// The version that the ledger last saw in AWS.
    pub last_version: &'a str,
    /// The ledger came from a backup, so the original may still be at work.
    pub is_restored: bool,
}

pub struct WantedSecret<'a> {
    /// A digest of the value and the KMS key.
    pub version: &'a str,
    pub kms_key: &'a str,
    /// The control plane's `additionalTags`.
    pub tags: &'a Tags,
    /// False for a name that the live control plane and this controller's prefix no longer give.
    pub may_create: bool,
}

#[derive(Debug, PartialEq)]
pub enum SyncStep {
    Create {
        tags: Tags,
    },
    /// Each step is taken only if it is set, in this order.
    Update {
        restore: bool,
        tags: Tags,
        set_kms_key: bool,
        put: bool,
    },
    Refuse(SyncRefusal),
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum SyncRefusal {
    #[error("exists but is not tagged as this cluster's, so it is left alone; delete or retag it")]
    Foreign,
    #[error(
        "is written by another management cluster, so it is left alone; give each its own --secrets-manager-prefix, \
         or remove the secret's tag {} if the other is gone",
        keys::WRITER_TAG
    )]
    SecondWriter,
    #[error(
        "is gone, and is not created again because the prefix or the region has changed; set that back, \
         or delete the bootstrap Secrets that name it, to have them published anew"
    )]
    Moved,
    #[error("changes too often for Secrets Manager, which keeps 100 versions; the next is stored at {0:.0}")]
    TooOften(Timestamp),
}

pub fn sync(record: WriterRecord, wanted: &WantedSecret, found: Option<&Found>) -> SyncStep {
    let additional = wanted.tags.iter().filter(|(key, _)| !key.starts_with(keys::PREFIX) && !key.starts_with("aws:"));
    let additional = additional.map(|(key, value)| (key.clone(), value.clone()));
    let writer = (!record.writer.is_empty()).then(|| (keys::WRITER_TAG.to_owned(), record.writer.to_owned()));
    let Some(found) = found else {
        let tags = ownership(record.tenant).into_iter().chain(writer).chain(additional).take(MOST_TAGS).collect();
        return if wanted.may_create { SyncStep::Create { tags } } else { SyncStep::Refuse(SyncRefusal::Moved) };
    };
    if !is_tenants(record.tenant, found) {
        return SyncStep::Refuse(SyncRefusal::Foreign);
    }
    let (restore, put) = (found.is_scheduled_for_deletion, !found.current_version.starts_with(wanted.version));
    // A payload's name fixes its value, so its writers cannot disagree. A writer that deleted the secret has let it go.
    let is_contested = match writer_of(record, found) {
        Writer::Us | Writer::Unknown => false,
        Writer::Predecessor => put && has_later_version(record, found),
        Writer::Other => true,
    };
    if is_contested && !record.is_payload && !restore {
        return SyncStep::Refuse(SyncRefusal::SecondWriter);
    }
    let takes_over = restore || (put && !record.is_payload);
    let mut tags = Tags::new();
    let mut room = MOST_TAGS.saturating_sub(found.tags.len());
    for (key, value) in writer.filter(|_| takes_over).into_iter().chain(additional) {
        match found.tags.get(&key) {
            Some(held) if *held == value => continue,
            None if room == 0 => continue,
            None => room -= 1,
            Some(_) => {}
        }
        tags.insert(key, value);
    }
    SyncStep::Update { restore, tags, set_kms_key: put && found.kms_key != wanted.kms_key, put }
}

/// A mirror's allowance of versions is spent until some time, and each new version moves that on. Returns the new time.
pub fn spend_version(spent_until: Option<Timestamp>, now: Timestamp) -> Result<Timestamp, SyncRefusal> {
    let spent_until = spent_until.unwrap_or(now).max(now);
    let next_at = spent_until - TIME_PER_VERSION * (VERSIONS_AT_ONCE - 1);
    if next_at > now { Err(SyncRefusal::TooOften(next_at)) } else { Ok(spent_until + TIME_PER_VERSION) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deletion {
    Delete,
    /// It is gone already, or is someone else's to delete.
    Nothing,
    /// Another management cluster made it and may still use it. If not, nobody will delete it.
    LeaveBehind,
}

pub fn deletion(record: WriterRecord, found: Option<&Found>) -> Deletion {
    let Some(found) = found.filter(|found| is_tenants(record.tenant, found) && !found.is_scheduled_for_deletion) else {
        return Deletion::Nothing;
    };
    match writer_of(record, found) {
        Writer::Us => Deletion::Delete,
        Writer::Unknown | Writer::Predecessor if record.is_restored => Deletion::LeaveBehind,
        Writer::Unknown | Writer::Predecessor => Deletion::Delete,
        Writer::Other if record.is_payload => Deletion::LeaveBehind,
        Writer::Other => Deletion::Nothing,
    }
}

enum Writer {
    Us,
    /// The management cluster that the ledger came from.
    Predecessor,
    Other,
    /// The secret has no writer tag.
    Unknown,
}

fn writer_of(record: WriterRecord, found: &Found) -> Writer {
    match found.tags.get(keys::WRITER_TAG).map(String::as_str) {
        None => Writer::Unknown,
        Some(writer) if writer == record.writer => Writer::Us,
        writer if writer == record.last_writer => Writer::Predecessor,
        Some(_) => Writer::Other,
    }
}

/// Whether a controller has written since the ledger last looked. A version made by hand has a UUID for its ID.
fn has_later_version(record: WriterRecord, found: &Found) -> bool {
    !found.current_version.starts_with(record.last_version) && !found.current_version.contains('-')
}

fn ownership(tenant: &Tenant) -> [(String, String); 3] {
    [("managed-by", keys::PROVIDER_NAME), ("namespace", &tenant.namespace), ("cluster", &tenant.cluster)]
        .map(|(key, value)| (format!("{}{key}", keys::PREFIX), value.to_owned()))
}

fn is_tenants(tenant: &Tenant, found: &Found) -> bool {
    ownership(tenant).iter().all(|(key, value)| found.tags.get(key) == Some(value))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    static TENANT: LazyLock<Tenant> = LazyLock::new(|| Tenant { namespace: "team".into(), cluster: "one".into() });

    /// The record of a mirror that came from management cluster `old`, where it last saw version `a`.
    fn record() -> WriterRecord<'static> {
        WriterRecord {
            tenant: &TENANT,
            is_payload: false,
            writer: "us",
            last_writer: Some("old"),
            last_version: "a",
            is_restored: false,
        }
    }

    fn writer_tag(writer: &str) -> Tags {
        Tags::from_iter((!writer.is_empty()).then(|| (keys::WRITER_TAG.to_owned(), writer.to_owned())))
    }

    fn found(writer: &str, version: &str) -> Found {
        let tags = ownership(&TENANT).into_iter().chain(writer_tag(writer)).collect();
        Found { tags, current_version: version.into(), ..Default::default() }
    }

    fn deleted(writer: &str) -> Found {
        Found { is_scheduled_for_deletion: true, ..found(writer, "b") }
    }

    #[test]
    fn a_secret_is_written_only_if_it_differs_and_has_no_other_writer() {
        let update =
            |restore, writer, put| SyncStep::Update { restore, tags: writer_tag(writer), set_kms_key: false, put };
        let (mirror, payload) = (record(), WriterRecord { is_payload: true, ..record() });
        let rows = [
            ("absent", mirror, None, SyncStep::Create { tags: found("us", "").tags }),
            ("current", mirror, Some(found("us", "b0")), update(false, "", false)),
            ("current, with no writer tag", mirror, Some(found("", "b0")), update(false, "", false)),
            ("current, after a move", mirror, Some(found("old", "b0")), update(false, "", false)),
            ("behind", mirror, Some(found("us", "a0")), update(false, "", true)),
            ("behind, with no writer tag", mirror, Some(found("", "a0")), update(false, "us", true)),
            ("behind, after a move", mirror, Some(found("old", "a0")), update(false, "us", true)),
            ("edited by hand, after a move", mirror, Some(found("old", "c-0")), update(false, "us", true)),
            ("the original has gone on", mirror, Some(found("old", "c0")), SyncStep::Refuse(SyncRefusal::SecondWriter)),
            ("another's", mirror, Some(found("other", "a0")), SyncStep::Refuse(SyncRefusal::SecondWriter)),
            ("another's, deleted", mirror, Some(deleted("other")), update(true, "us", false)),
            ("another's payload", payload, Some(found("other", "b0")), update(false, "", false)),
            ("another's payload, damaged", payload, Some(found("other", "c-0")), update(false, "", true)),
            ("another tenant's", payload, Some(Found::default()), SyncStep::Refuse(SyncRefusal::Foreign)),
        ];
        let wanted = WantedSecret { version: "b", kms_key: "", tags: &Tags::new(), may_create: true };
        for (case, record, found, plan) in rows {
            assert_eq!(sync(record, &wanted, found.as_ref()), plan, "{case}");
        }
        let moved = WantedSecret { may_create: false, ..wanted };
        assert_eq!(sync(payload, &moved, None), SyncStep::Refuse(SyncRefusal::Moved));
        assert_eq!(sync(payload, &moved, Some(&deleted("us"))), update(true, "", false));
    }

    #[test]
    fn no_more_tags_are_set_than_aws_takes() {
        let tags: Tags = (0..60).map(|number| (format!("t{number:02}"), String::new())).collect();
        let wanted = WantedSecret { version: "b", kms_key: "", tags: &tags, may_create: true };
        assert!(matches!(sync(record(), &wanted, None), SyncStep::Create { tags } if tags.len() == 50));
        assert!(
            matches!(sync(record(), &wanted, Some(&found("", "a"))), SyncStep::Update { tags, .. } if tags.len() == 47)
        );
    }

    #[test]
    fn a_secret_that_another_management_cluster_may_use_is_not_deleted() {
        use Deletion::*;
        let records = [
            record(),
            WriterRecord { is_payload: true, ..record() },
            WriterRecord { is_restored: true, ..record() },
            WriterRecord { is_restored: true, is_payload: true, ..record() },
        ];
        let rows = [
            ("absent", None, [Nothing; 4]),
            ("deleted", Some(deleted("us")), [Nothing; 4]),
            ("another tenant's", Some(Found::default()), [Nothing; 4]),
            ("ours", Some(found("us", "a")), [Delete; 4]),
            ("with no writer tag", Some(found("", "a")), [Delete, Delete, LeaveBehind, LeaveBehind]),
            ("the predecessor's", Some(found("old", "a")), [Delete, Delete, LeaveBehind, LeaveBehind]),
            ("another's", Some(found("other", "a")), [Nothing, LeaveBehind, Nothing, LeaveBehind]),
        ];
        for (case, found, plans) in rows {
            assert_eq!(records.map(|record| deletion(record, found.as_ref())), plans, "{case}");
        }
    }

    #[test]
    fn an_input_that_flaps_every_minute_makes_under_a_hundred_versions_a_day() {
        let (mut spent_until, mut stored) = (None, Vec::new());
        for minute in 0..3 * 24 * 60 {
            if let Ok(until) = spend_version(spent_until, Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute)) {
                spent_until = Some(until);
                stored.push(minute / (24 * 60));
            }
        }
        assert_eq!([0, 1, 2].map(|day| stored.iter().filter(|stored| **stored == day).count()), [97, 48, 48]);
    }
}
