//! Seeded strings made of what YAML, MIME, TOML, shells and templates treat specially.

use fastrand::Rng;

#[rustfmt::skip]
const WHOLE: &[&str] = &[
    "yes", "No", "ON", "off", "y", "N", "true", "null", "~", "=", "<<", "0755", "089", "0x1F", "0X1F", "0o7", "0b1",
    "1_000", "1e3", "1.10", ".5", ".inf", ".NaN", "-1", "+1", "12:30", "12:30:45", "2026-01-01", "2001-13-45",
    "2026-01-01T00:00:00Z", "-", "--", "---", "...", "?", "|", ">", "!!binary", "*a", "&a", "[]", "{}", "#",
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "word", "7", " ", "  ", "\t", "\n", "\n\n", "\n ", " \n", "\r", "\r\n", ": ", " #", "- ", "'", "\"", "\\", "\\n",
    "\\x01", "`id`", "$(id)", "${HOME}", "$", "%", "%s", ";", "&", "|", "<", ">", "*", ",", "=", "{{ x }}", "{{#if}}",
    "{%", "]]", "'''", "\"\"\"", "\n--//\n", "\n--//--\n", "\nEND\n", "\nEND_\n", "\nEOF\n", "\n---\n", "\n...\n", "\nFrom ",
    "\nContent-Type: text/plain\n", "#cloud-config", "## template: jinja\n", "é", "ß", "日本", "✓", "😀", "\u{1}",
    "\u{7}", "\u{1b}", "\u{7f}", "\u{85}", "\u{a0}", "\u{2028}", "\u{2029}", "\u{feff}", "\u{fffd}", "\u{ffff}", "\0",
];

/// Never empty.
pub fn any(rng: &mut Rng) -> String {
    if rng.u8(..4) == 0 {
        return rng.choice(WHOLE).unwrap().to_string();
    }
    let piece = |rng: &mut Rng| match rng.u8(..12) {
        0 => rng.char(..).to_string(),
        1 => rng.choice(WHOLE).unwrap().to_string(),
        _ => rng.choice(PIECES).unwrap().to_string(),
    };
    (0..rng.usize(1..7)).map(|_| piece(rng)).collect()
}

/// With each of these characters replaced.
pub fn without(rng: &mut Rng, unwanted: &str) -> String {
    any(rng).replace(|character| unwanted.contains(character), "_")
}

/// `SEED` picks another run.
pub fn seeded() -> Rng {
    Rng::with_seed(setting("SEED", 1))
}

/// A number from the environment, for longer runs.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}
