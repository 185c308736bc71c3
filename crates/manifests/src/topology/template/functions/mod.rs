//! The functions that Cluster API gives a template: Go's own, and sprig's hermetic set.

mod builtin;
mod collections;
mod encoding;
mod numbers;
mod patterns;
mod strings;
mod versions;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::value::Value;
use super::{Outcome, error, unsupported};

/// Takes a function's name and arguments. Its last match arm is [`wrong_count`].
type Family = fn(&str, &[Value]) -> Outcome<Value>;

const WRITTEN: [(&str, Family); 8] = [
    (builtin::NAMES, builtin::call),
    (collections::LIST_NAMES, collections::call_list),
    (collections::MAP_NAMES, collections::call_map),
    (encoding::NAMES, encoding::call),
    (numbers::NAMES, numbers::call),
    (patterns::NAMES, patterns::call),
    (strings::NAMES, strings::call),
    (versions::NAMES, versions::call),
];

const NOT_WRITTEN: &str = "\
    call html js urlquery abbrev abbrevboth add1f addf adler32sum ago b32dec b32enc base bcrypt biggest \
    buildCustomCert camelcase chunk clean decryptAES deepCopy deepEqual derivePassword dir divf duration \
    durationRound encryptAES ext genCA genCAWithKey genPrivateKey genSelfSignedCert genSelfSignedCertWithKey \
    genSignedCert genSignedCertWithKey hello htpasswd initials isAbs kebabcase maxf merge mergeOverwrite minf mulf \
    mustAppend mustChunk mustCompact mustDateModify mustDeepCopy mustFirst mustHas mustInitial mustLast mustMerge \
    mustMergeOverwrite mustPrepend mustPush mustRest mustReverse mustSlice mustToDate mustUniq mustWithout \
    must_date_modify osBase osClean osDir osExt osIsAbs plural randInt regexQuoteMeta round seq set sha1sum \
    sha512sum shuffle snakecase splitn subf swapcase toDate toDecimal trimall typeIs typeIsLike typeOf unixEpoch \
    unset untilStep untitle urlJoin urlParse wrap wrapWith";

pub fn names() -> impl Iterator<Item = &'static str> {
    WRITTEN.iter().map(|(names, _)| *names).chain([NOT_WRITTEN]).flat_map(str::split_ascii_whitespace)
}

pub fn exists(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| names().collect());
    NAMES.contains(name)
}

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    static FAMILIES: LazyLock<HashMap<&str, Family>> = LazyLock::new(|| {
        let named =
            |&(names, family): &(&'static str, Family)| names.split_ascii_whitespace().map(move |name| (name, family));
        WRITTEN.iter().flat_map(named).collect()
    });
    match FAMILIES.get(name) {
        Some(family) => family(name, arguments),
        None => unsupported(&format!("the function `{name}`")),
    }
}

/// Whether a parameter has Go's type `int`.
pub(crate) fn takes_int(name: &str) -> bool {
    matches!(name, "indent" | "nindent" | "repeat" | "substr" | "trunc" | "until") || patterns::makes_list(name)
}

/// Whether the result is a `[]string` whose order matters.
pub(crate) fn makes_string_list(name: &str) -> bool {
    matches!(name, "splitList" | "toStrings") || patterns::makes_list(name)
}

fn wrong_count<T>() -> Outcome<T> {
    error("wrong number of arguments")
}

/// Go's nil slice is an empty list that JSON writes as `null`.
fn nil_list<T>() -> Outcome<T> {
    unsupported("a function that returns a nil list")
}
