//! The keys and types of `kubelet.config`.

use nodeadm_api::spec::JsonObject;
use serde_json::Value;

use super::{LAST_WITH_OLD_DROP_INS, STOPS, report_unknown};
use crate::{Certainty, Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::tables::Table;
use nodeadm_node::kubelet::{defaults, go};

declare_rules! {
    KUBELET_CONFIG_UNKNOWN "kubelet-config-unknown" Error {
        summary: "This version's kubelet has no such config key, and ignores it.",
        reason: "The node would join and look healthy, but without the setting.",
        example: ["kubelet: {config: {podPidLimit: 1024}}"],
        fix: "Correct the key, or remove it.",
    }
    KUBELET_CONFIG_TYPE "kubelet-config-type" Error {
        summary: "A config value is of the wrong type.",
        reason: "Kubelet cannot decode its config, and does not start.",
        example: ["kubelet: {config: {shutdownGracePeriod: 1d}}"],
        fix: "Give the type that the message names. A duration has no unit above hours, so write `24h` here.",
    }
}

/// Returns the part of the config that is sound, so that no later rule trips over the rest.
pub fn check(config: &JsonObject, minor: u32, findings: &mut Findings) -> JsonObject {
    let path = FieldPath::of("kubelet.config");
    let mut fields = config.clone();
    for (key, wanted) in [("apiVersion", defaults::API_VERSION), ("kind", defaults::KIND)] {
        if fields.remove(key).is_some_and(|given| given != wanted) {
            findings.add(
                &rules::KUBELET_CONFIG_TYPE,
                &path.key(key),
                format!("this is not {wanted}, {STOPS}"),
                "leave it out",
            );
        }
    }
    if minor <= LAST_WITH_OLD_DROP_INS && fields.remove("resolvConf").is_some_and(|value| !value.is_null()) {
        let problem = format!("kubelet 1.{minor} ignores this key in a drop-in");
        findings.add(&rules::KUBELET_IGNORED, &path.key("resolvConf"), problem, "use the flag --resolv-conf");
    }
    object(&fields, "", &path, minor, findings)
}

fn object(fields: &JsonObject, prefix: &str, path: &FieldPath, minor: u32, findings: &mut Findings) -> JsonObject {
    let mut sound = JsonObject::new();
    for (key, given) in fields {
        let (mut name, path) = (format!("{prefix}{key}"), path.key(key));
        if minor <= LAST_WITH_OLD_DROP_INS
            && let Some(proper) = Table::Fields.in_any_case(&name, minor).filter(|proper| *proper != name)
        {
            let fix = format!("write {proper}");
            findings.add_as(
                Certainty::Unsure,
                &rules::KUBELET_CONFIG_UNKNOWN,
                &path,
                "from 1.32 on, a key in the wrong case is ignored",
                fix,
            );
            name = proper.to_owned();
        }
        match Table::Fields.get(&name, minor) {
            Some(kind) if !key.contains('.') => {
                sound.extend(
                    value(given, kind, &name, &path, minor, findings)
                        .map(|value| (name[prefix.len()..].to_owned(), value)),
                );
            }
            Some(_) => {
                findings.add(&rules::KUBELET_CONFIG_UNKNOWN, &path, "kubelet ignores a key with dots", "nest its parts")
            }
            None => report_unknown(
                (Table::Fields, &rules::KUBELET_CONFIG_UNKNOWN),
                &name,
                minor,
                &path,
                "and would silently ignore it",
                findings,
            ),
        }
    }
    sound
}

fn value(
    given: &Value,
    kind: &str,
    name: &str,
    path: &FieldPath,
    minor: u32,
    findings: &mut Findings,
) -> Option<Value> {
    let kind = match kind.trim_start_matches('*') {
        "duration|int64" if given.is_number() => "int64",
        "duration|int64" => "duration",
        kind => kind,
    };
    let fits = |range: std::ops::RangeInclusive<i64>| {
        // nodeadm's merge goes through floats, so 110.0 arrives as 110.
        given.as_f64().is_some_and(|number| {
            number.fract() == 0.0 && (*range.start() as f64..=*range.end() as f64).contains(&number)
        })
    };
    let (is_sound, wanted) = match (kind, given) {
        (_, Value::Null) | ("any", _) => (true, ""),
        ("object", Value::Object(fields)) => {
            return Some(object(fields, &format!("{name}."), path, minor, findings).into());
        }
        (_, Value::Array(items)) if kind.starts_with("[]") => {
            let item = |(index, item)| value(item, &kind[2..], name, &path.index(index), minor, findings);
            return items.iter().enumerate().map(item).collect::<Vec<_>>().into_iter().collect();
        }
        (_, Value::Object(entries)) if kind.starts_with("map[string]") => {
            let entry = |(key, entry): (&String, _)| {
                Some((key.clone(), value(entry, &kind[11..], name, &path.key(key), minor, findings)?))
            };
            return Some(entries.iter().filter_map(entry).collect());
        }
        ("bool", _) => (given.is_boolean(), "true or false, without quotes"),
        ("string", _) => (given.is_string(), "a string, in quotes"),
        ("int32", _) => (fits(i32::MIN.into()..=i32::MAX.into()), "a whole number, without quotes"),
        ("uint32", _) => (fits(0..=u32::MAX.into()), "a whole number, 0 or more, without quotes"),
        ("int64", _) => (fits(i64::MIN..=i64::MAX), "a whole number, without quotes"),
        ("float64", _) => (given.is_number(), "a number, without quotes"),
        ("duration", _) => (given.as_str().and_then(go::duration).is_some(), "a time such as 30s, 5m or 24h"),
        ("quantity", _) => {
            (given.is_number() || given.as_str().and_then(go::quantity).is_some(), "a quantity such as 100Mi")
        }
        _ => (false, if kind.starts_with("[]") { "a list" } else { "a map" }),
    };
    if !is_sound {
        findings.add(
            &rules::KUBELET_CONFIG_TYPE,
            path,
            format!("this is not what {name} takes, {STOPS}"),
            format!("give {wanted}"),
        );
    }
    is_sound.then(|| given.clone())
}
