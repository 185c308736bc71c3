//! Values as Go and Kubernetes parse them.

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// As `strconv.ParseInt` with base 0, where a leading zero means octal.
pub fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = unsigned(text);
    let digits = digits.to_lowercase();
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (body, radix) = prefixed.unwrap_or((&digits, if digits.starts_with('0') { 8 } else { 10 }));
    let is_sound =
        !digits.starts_with('_') && !body.ends_with('_') && !body.contains("__") && !body.starts_with(['+', '-']);
    let magnitude = i128::from_str_radix(&body.replace('_', ""), radix).ok().filter(|_| is_sound)?;
    (i128::from(sign) * magnitude).try_into().ok()
}

/// Parses a Go duration into seconds. There is no unit for days.
pub fn duration(text: &str) -> Option<f64> {
    let (sign, mut rest) = unsigned(text);
    if rest == "0" {
        return Some(0.0);
    }
    let mut seconds = 0.0;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let scale = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        rest = after;
        if rest.is_empty() {
            return (seconds < i64::MAX as f64 / 1e9).then_some(f64::from(sign) * seconds);
        }
    }
}

/// A resource quantity, such as `100Mi`, `0.5` or `1e3`.
pub fn quantity(text: &str) -> Option<f64> {
    let (sign, rest) = unsigned(text);
    let (number, suffix) = rest.split_at(rest.find(|character| !is_numeric(character)).unwrap_or(rest.len()));
    let power = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|index| index as i32);
    let scale = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| 1024f64.powi(power));
    let scale = scale
        .or_else(|| power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|power| 1000f64.powi(power - 3)));
    let scale = scale.or_else(|| Some(10f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))?;
    Some(f64::from(sign) * number.parse::<f64>().ok()? * scale)
}

/// A list of CPUs, such as `0-3,8`.
pub fn is_cpu_set(text: &str) -> bool {
    text.split(',').all(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse::<u32>(), last.parse::<u32>()), (Ok(first), Ok(last)) if first <= last)
    })
}

fn unsigned(text: &str) -> (i8, &str) {
    text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest))
}

fn is_numeric(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}
