//! Which flags, feature gates and config fields each kubelet has. `make kubelet-tables` generates the data.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    /// Cells are the type that `--help` prints.
    Flags,
    /// Cells are `on`, `off`, `locked-on` or `locked-off`.
    Gates,
    /// Names are dotted paths, and cells are Go types.
    Fields,
}

#[derive(Default)]
struct Tables {
    minors: Vec<u32>,
    last_probed: u32,
    rows: [BTreeMap<&'static str, Vec<&'static str>>; 3],
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let mut tables = Tables::default();
    for line in include_str!("tables.txt").lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["minors", ref minors @ ..] => tables.minors = minors.iter().flat_map(|minor| minor.parse()).collect(),
            ["probed", minor] => tables.last_probed = minor.parse().unwrap_or_default(),
            ["flag", name, ref cells @ ..] => _ = tables.rows[Table::Flags as usize].insert(name, cells.into()),
            ["gate", name, ref cells @ ..] => _ = tables.rows[Table::Gates as usize].insert(name, cells.into()),
            ["field", name, ref cells @ ..] => _ = tables.rows[Table::Fields as usize].insert(name, cells.into()),
            _ => {}
        }
    }
    tables
});

/// The versions that the tables have a column for.
pub fn covered() -> RangeInclusive<u32> {
    TABLES.minors[0]..=TABLES.minors[TABLES.minors.len() - 1]
}

/// The versions whose columns were made by running the real kubelet.
pub fn probed() -> RangeInclusive<u32> {
    TABLES.minors[0]..=TABLES.last_probed
}

/// The minor of a version such as `v1.34.0`, `1.34` or `v1.34.1-eks-1`.
pub fn minor_of(version: &str) -> Option<u32> {
    version.trim_start_matches('v').strip_prefix("1.")?.split(['.', '-', '+']).next()?.parse().ok()
}

impl Table {
    /// A version outside the tables is read as the nearest one inside, less the names that are known to have gone since.
    pub fn get(self, name: &str, minor: u32) -> Option<&'static str> {
        let cells = TABLES.rows[self as usize].get(name)?;
        let column = minor.saturating_sub(*covered().start()) as usize;
        cells.get(column).or(cells.last()).copied().filter(|cell| *cell != "-")
    }

    pub fn names(self, minor: u32) -> impl Iterator<Item = &'static str> {
        TABLES.rows[self as usize].keys().copied().filter(move |name| self.get(name, minor).is_some())
    }

    /// The name as the table spells it.
    pub fn in_any_case(self, name: &str, minor: u32) -> Option<&'static str> {
        let mut names = TABLES.rows[self as usize].keys().copied();
        names.find(|known| known.eq_ignore_ascii_case(name)).filter(|known| self.get(known, minor).is_some())
    }

    /// Whether any kubelet, even one older than the tables, is known to have had the name.
    pub fn has_row(self, name: &str) -> bool {
        TABLES.rows[self as usize].contains_key(name)
    }

    /// Whether a name that the table lacks for this version is sure to be unknown to its kubelet.
    pub fn is_complete(self, minor: u32) -> bool {
        // Kubernetes publishes no list of flags that a program can read.
        if self == Table::Flags { probed() } else { covered() }.contains(&minor)
    }
}
