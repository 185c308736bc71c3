//! `semver` and `semverCompare`, with the constraints of Masterminds/semver 3.4, which are not Cargo's.

use std::sync::LazyLock;

use regex::Regex;
use semver::{Prerelease, Version};

use super::wrong_count;
use crate::topology::template::value::Value;
use crate::topology::template::{Outcome, budget, error, unsupported};

pub const NAMES: &str = "semver semverCompare";

const SUFFIXES: &str = r"(?:-([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?";

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    match (name, arguments) {
        ("semver", [text]) => {
            let version = version(text.string()?)?;
            let fields = [("Major", version.major), ("Minor", version.minor), ("Patch", version.patch)];
            Ok(Value::Record(fields.map(|(name, number)| (name.to_owned(), Value::Int64(number as i64))).into()))
        }
        ("semverCompare", [constraint, text]) => {
            let (constraint, version) = (constraint.string()?, version(text.string()?)?);
            budget::spend(constraint.len().saturating_mul(text.string()?.len() + budget::VALUE_BYTES))?;
            let alternatives = constraint.split("||").map(bounds).collect::<Outcome<Vec<_>>>()?;
            let admits = |bounds: &Vec<Bound>| {
                (version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty()))
                    && bounds.iter().all(|bound| bound.admits(&version))
            };
            Ok(alternatives.iter().any(admits).into())
        }
        _ => wrong_count(),
    }
}

fn version(text: &str) -> Outcome<Version> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"^v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?{SUFFIXES}$")).expect("a valid pattern")
    });
    let Some(parts) = VERSION.captures(text) else { return error("the version is not a semantic version") };
    let part = |at| parts.get(at).map(|part| part.as_str());
    assemble([1, 2, 3].map(|at| part(at).unwrap_or("0")), part(4))
}

fn assemble(numbers: [&str; 3], prerelease: Option<&str>) -> Outcome<Version> {
    let prerelease = prerelease.unwrap_or_default();
    let [Ok(major), Ok(minor), Ok(patch)] = numbers.map(str::parse::<u32>) else {
        return unsupported("a version with such numbers");
    };
    if prerelease.split('.').any(|part| part.len() > 18 && part.bytes().all(|byte| byte.is_ascii_digit())) {
        return unsupported("a version with such numbers");
    }
    let Ok(pre) = Prerelease::new(prerelease) else { return error("a prerelease has a number with a leading zero") };
    Ok(Version { pre, ..Version::new(major.into(), minor.into(), patch.into()) })
}

struct Bound<'a> {
    operator: &'a str,
    version: Version,
    /// How many numbers come before the first that is absent or a wildcard.
    given: usize,
}

/// The bounds of one alternative, which must all hold.
fn bounds(text: &str) -> Outcome<Vec<Bound<'_>>> {
    static BOUND: LazyLock<Regex> = LazyLock::new(|| {
        let number = "([0-9]+|[xX*])";
        let version = format!(r"v?{number}(?:\.{number})?(?:\.{number})?{SUFFIXES}");
        Regex::new(&format!("^(!=|>=|=>|<=|=<|~>|[=<>~^]|) *{version}( *, *| +- +| +|$)")).expect("a valid pattern")
    });
    let unusual = || unsupported("this version constraint");
    let mut bounds: Vec<Bound> = Vec::new();
    let mut rest = text.trim_matches(' ');
    let mut ends_range = false;
    loop {
        let Some(parts) = BOUND.captures(rest) else { return unusual() };
        let part = |at| parts.get(at).map(|part| part.as_str());
        let separator = part(6).unwrap_or_default();
        let starts_range = separator.contains('-');
        let operator = match (part(1).unwrap_or_default(), starts_range, ends_range) {
            (operator, false, false) => operator,
            ("", true, false) if bounds.is_empty() => ">=",
            ("", false, true) if separator.is_empty() => "<=",
            _ => return unusual(),
        };
        let given: Vec<_> = (2..5).map_while(|at| part(at).filter(|part| !matches!(*part, "x" | "X" | "*"))).collect();
        let version = assemble([0, 1, 2].map(|at| given.get(at).copied().unwrap_or("0")), part(5))?;
        bounds.push(Bound { operator, version, given: given.len() });
        if separator.is_empty() {
            return Ok(bounds);
        }
        rest = &rest[parts[0].len()..];
        ends_range = starts_range;
    }
}

impl Bound<'_> {
    fn admits(&self, version: &Version) -> bool {
        let bound = &self.version;
        let same_major = version.major == bound.major;
        let same_minor = same_major && version.minor == bound.minor;
        match (self.operator, self.given) {
            ("" | "=", 3) => version == bound,
            ("!=", 1) => !same_major,
            ("!=", 2) => !same_minor || version.pre != bound.pre,
            ("!=", _) => version != bound,
            (">", 1) => version.major > bound.major,
            (">", 2) => (version.major, version.minor) > (bound.major, bound.minor),
            (">", _) => version > bound,
            ("<", _) => version < bound,
            (">=" | "=>", _) => version >= bound,
            ("<=" | "=<", 1) => version.major <= bound.major,
            ("<=" | "=<", 3) => version <= bound,
            ("<=" | "=<", _) => (version.major, version.minor) <= (bound.major, bound.minor),
            // The rest are carets and tildes. A version with a wildcard and no operator is a tilde.
            _ if version < bound => false,
            ("^", given) if bound.major > 0 || given == 1 => same_major,
            ("^", given) if bound.minor > 0 || given == 2 => same_minor,
            ("^", _) => same_minor && version.patch == bound.patch,
            (_, 1) => same_major,
            (_, 2) => same_minor,
            _ => same_minor || (bound.major, bound.minor, bound.patch) == (0, 0, 0),
        }
    }
}
