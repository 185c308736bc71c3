//! Finds credentials in text, so that no message shows them. It goes by names and shapes, and errs towards hiding.

use std::ops::Range;

/// What stands in a credential's place.
pub const HIDDEN: &str = "(hidden)";
/// What stands in a credential's place on the old and the new side of a change.
pub const HIDDEN_OLD: &str = "(hidden-old)";
pub const HIDDEN_NEW: &str = "(hidden-new)";
const LABELS: [&str; 3] = [HIDDEN, HIDDEN_OLD, HIDDEN_NEW];

/// Whether a setting or variable of this name would hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: &str = "password passwd passphrase secret token credential credentials authorization signature \
        apikey accesskey secretkey privatekey _key -key -key-data";
    const WORDS: [&str; 7] = ["auth", "pass", "pwd", "pat", "password", "secret", "token"];
    let lower = name.to_ascii_lowercase();
    let mut words = lower.rsplit(['_', '-', '.']);
    let last = words.next().unwrap_or_default();
    // In an environment variable any word counts, as in SECRET_KEY_BASE, unless the last one says it is a location.
    let is_variable = !name.contains(|letter: char| letter.is_ascii_lowercase())
        && !["file", "path", "dir", "url", "name"].contains(&last);
    ENDINGS.split(' ').any(|ending| lower.ends_with(ending))
        || WORDS.contains(&last)
        || (is_variable && words.any(|word| WORDS.contains(&word)))
}

/// Whether the whole value must be hidden. That includes a URL with an `@`, since it may be too malformed to mask.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_url = || ["proxy", "http", "https", "url", "endpoint"].iter().any(|end| name.to_lowercase().ends_with(end));
    is_secret_name(name) || (value.contains('@') && is_url())
}

/// Hides the logins of URLs, and each value that is assigned to a secret name.
pub fn masked(text: &str) -> String {
    replaced(text, &find(text), HIDDEN)
}

/// Hides only logins that have no space in them. Use it for prose, where [`masked`] would hide too much.
pub fn without_logins(text: &str) -> String {
    replaced(text, &logins(text).collect::<Vec<_>>(), HIDDEN)
}

/// Returns the ranges that [`masked`] hides, in order.
pub fn find(text: &str) -> Vec<Range<usize>> {
    merged(logins(text).chain(logins_with_spaces(text)).chain(assignments(text)).collect())
}

/// Sorts the ranges, and joins those that touch or overlap.
pub fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// Replaces each range by the label. The ranges must be [`merged`].
pub fn replaced(text: &str, ranges: &[Range<usize>], label: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for range in ranges {
        result.extend([text.get(copied..range.start).unwrap_or_default(), label]);
        copied = range.end;
    }
    result + text.get(copied..).unwrap_or_default()
}

/// Splits the text. Each piece comes with its offset, and keeps the separator that ends it.
fn pieces(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive(is_separator).scan(0, |end, piece| {
        *end += piece.len();
        Some((*end - piece.len(), piece))
    })
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

/// What stands before the `@` in `scheme://login@host` and in `user:password@host`.
fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    pieces(text, char::is_whitespace).filter_map(|(offset, word)| {
        let (at, _) = word.rmatch_indices('@').find(|(at, _)| !word[*at..].starts_with("@sha256:"))?;
        let start = match word[..at].split_once("://") {
            Some((scheme, login)) => (login.contains(':') || !login.contains('/')).then_some(scheme.len() + 3)?,
            None => {
                let (user, _) = word[..at].split_once(':')?;
                let has_host = word[at + 1..].starts_with(|first: char| first.is_alphanumeric() || first == '[');
                has_host.then_some(user.trim_end_matches(is_in_name).len())?
            }
        };
        let is_masked = LABELS.contains(&&word[start..at]);
        (!is_masked).then_some(offset + start..offset + at)
    })
}

/// A URL whose first colon is followed by no port has a password, which runs to the line's last `@`.
fn logins_with_spaces(text: &str) -> impl Iterator<Item = Range<usize>> {
    pieces(text, |character| character == '\n').filter_map(|(offset, line)| {
        let at = line.rfind('@')?;
        let start = line[..at].match_indices("://").map(|(scheme, _)| scheme + 3).find(|start| {
            let Some(rest) = line[*start..].trim_start_matches(is_in_name).strip_prefix(':') else { return false };
            let after_port = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
            after_port.len() == rest.len() || after_port.starts_with(char::is_alphabetic)
        })?;
        Some(offset + start..offset + at)
    })
}

/// The values in `NAME=value`, `name = "value"`, `name: value` and JSON's forms, each to the end of its line.
fn assignments(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (offset, piece) in pieces(text, |character| !is_in_name(character)) {
        let name = piece.trim_end_matches(|character| !is_in_name(character));
        if name.is_empty() || found.last().is_some_and(|last| offset < last.end) {
            continue;
        }
        let rest = text[offset + name.len()..].trim_start_matches(['"', '\'', '\\', ' ', '\t']);
        // A colon in a sentence, as in "cannot get a token: timed out", assigns nothing.
        let is_prose = || {
            text[..offset].strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphabetic))
                && ["token", "secret", "credentials", "auth"].contains(&name)
        };
        let value = (rest.strip_prefix('='))
            .or_else(|| rest.strip_prefix(':').filter(|_| !is_prose()))
            .or_else(|| rest.strip_prefix(',')?.trim_start_matches(' ').strip_prefix("\"value\":"));
        let Some(value) = value.filter(|_| is_secret_name(name)) else { continue };
        let value = value.trim_start_matches([' ', '\t']);
        if ["$(", "${", "\"$(", "\"${"].iter().any(|expansion| value.starts_with(expansion)) {
            continue;
        }
        let start = text.len() - value.len();
        found.push(start..start + value_length(value));
    }
    found
}

/// A value runs to the end of the line on which its quotes or brackets close.
fn value_length(value: &str) -> usize {
    let pairs = [("\"\"\"", "\"\"\""), ("'''", "'''"), ("'", "'"), ("\"", "\""), ("[", "]")];
    let closed = pairs.into_iter().find_map(|(open, close)| {
        Some(value.strip_prefix(open)?.find(close).map_or(value.len(), |inner| open.len() + inner))
    });
    let closed = closed.unwrap_or_default();
    value[closed..].find('\n').map_or(value.len(), |end| closed + end)
}

/// A user's text, quoted, without credentials, on one line and short enough for a message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 120;
    let text = masked(text);
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Whether the text holds, anywhere in it, a well-formed URL with a password.
pub fn has_url_password(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let authority = rest.split(|next: char| next.is_whitespace() || "/?#\"".contains(next)).next();
        let login = authority.and_then(|authority| authority.rsplit_once('@')?.0.split_once(':'));
        login.is_some_and(|(user, password)| {
            // In a list such as `http://host:80,me@example.com`, what follows the colon is a port.
            let is_port = password.split_once([',', '\'']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            !password.is_empty() && !is_port && !user.contains([',', '['])
        })
    })
}

/// Guesses from a setting's name and value whether it holds a credential.
pub fn is_credential(name: &str, value: &str) -> bool {
    let words = ["PASSWORD", "SECRET", "TOKEN", "SECRET_ACCESS_KEY", "API_KEY", "AUTHORIZATION"];
    let is_named_so = |name: &str| words.iter().any(|word| name.to_uppercase().ends_with(word));
    let mut toml_keys =
        value.lines().filter_map(|line| line.split_once('=')).map(|(key, _)| key.trim().trim_matches('"'));
    is_named_so(name)
        || url::Url::parse(value).is_ok_and(|url| url.password().is_some())
        || (name == "containerd.config" && toml_keys.any(|key| key == "auth" || is_named_so(key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden() {
        for (text, wanted) in [
            ("see http://me:p@ss/#@proxy:3128 now", "see http://(hidden)@proxy:3128 now"),
            ("https://token@host/a", "https://(hidden)@host/a"),
            ("A=me:pass@proxy", "A=(hidden)@proxy"),
            ("parse \"http://me:two words@proxy\"", "parse \"http://(hidden)@proxy\""),
            ("a = 1\n  password = \"\"\"\nb\n\"\"\"\nc = 2", "a = 1\n  password = (hidden)\nc = 2"),
            ("{\"key\": \"DB_PASS\", \"value\": \"a\"}", "{\"key\": \"DB_PASS\", \"value\": (hidden)"),
            ("--header=Authorization:Bearer a", "--header=Authorization:(hidden)"),
            ("SECRET_KEY_BASE=a\nb", "SECRET_KEY_BASE=(hidden)\nb"),
        ] {
            assert_eq!(masked(text), wanted);
        }
    }

    #[test]
    fn other_text_stays() {
        for text in [
            "https://proxy:3128 is me@example.com's",
            "https://example.com/@scope pause:3.9@sha256:00",
            "getting credentials: exec failed",
            "TOKEN_FILE=/a key: b secretName: c",
            "token=$(curl a) \"${a[@]:1}\" ${b:-$@}",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
