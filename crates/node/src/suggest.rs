//! The nearest name, for a typo.

/// Returns the name that is closest to the typo, or `None` if no name is close.
pub fn nearest<'a>(typo: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typo = typo.to_lowercase();
    let reach = (typo.len() / 3).clamp(1, 4);
    let plausible = names.into_iter().filter(|name| name.len().abs_diff(typo.len()) <= reach);
    let distances = plausible.map(|name| (strsim::osa_distance(&typo, &name.to_lowercase()), name));
    distances.filter(|(distance, _)| *distance <= reach).min().map(|(_, name)| name)
}

/// A fix that offers the nearest name, or else `otherwise`.
pub fn fix<'a>(typo: &str, names: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(typo, names).map_or_else(|| otherwise.to_owned(), |name| format!("did you mean {name}?"))
}
