//! Which keys, types and plugins containerd has. `make containerd-tables` generates the data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The ways in which a node reads its config, in the order of the table's columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// containerd 1.7, with schema 2.
    Version1,
    /// containerd 2, which migrates schema 2.
    Migrating,
    /// containerd 2, with schema 3.
    Version2,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Any,
    Boolean,
    Text,
    Integer {
        is_signed: bool,
        bits: u8,
    },
    Float {
        takes_integer: bool,
    },
    Duration {
        takes_integer: bool,
        takes_empty: bool,
    },
    List,
    /// A table whose keys the user names.
    Map,
    /// A table with fixed keys.
    Table,
}

/// A setting, and those below it.
#[derive(Default)]
pub struct Key {
    kinds: [Option<Kind>; 3],
    children: BTreeMap<&'static str, Key>,
}

/// The name of the one child of a list or map, which stands for all its items.
pub const ANY_ITEM: &str = "*";

#[derive(Default)]
pub struct Tables {
    releases: [&'static str; 3],
    pub config: Key,
    pub runc_options: Key,
    pub runtime_spec: Key,
    plugins: BTreeMap<&'static str, [&'static str; 3]>,
}

pub static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let mut tables = Tables::default();
    for root in [&mut tables.config, &mut tables.runc_options, &mut tables.runtime_spec] {
        root.kinds = [Some(Kind::Table); 3];
    }
    for line in include_str!("tables.txt").lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["releases", ref cells @ ..] => tables.releases = columns(cells),
            ["key", path, ref cells @ ..] => tables.config.insert(path, cells),
            ["option", path, ref cells @ ..] => tables.runc_options.insert(path, cells),
            ["spec", path, ref cells @ ..] => tables.runtime_spec.insert(path, cells),
            ["plugin", id, ref cells @ ..] => _ = tables.plugins.insert(id, columns(cells)),
            _ => {}
        }
    }
    tables
});

/// Fills all three columns. A short row repeats its last cell.
fn columns(cells: &[&'static str]) -> [&'static str; 3] {
    [0, 1, 2].map(|column| cells.get(column).or(cells.last()).copied().unwrap_or_default())
}

fn kind(cell: &str) -> Option<Kind> {
    Some(match cell {
        "any" => Kind::Any,
        "bool" => Kind::Boolean,
        "string" => Kind::Text,
        "float" => Kind::Float { takes_integer: false },
        "float|int" => Kind::Float { takes_integer: true },
        "duration" => Kind::Duration { takes_integer: false, takes_empty: false },
        "duration|int" => Kind::Duration { takes_integer: true, takes_empty: false },
        "duration|empty" => Kind::Duration { takes_integer: false, takes_empty: true },
        "list" => Kind::List,
        "map" => Kind::Map,
        "table" => Kind::Table,
        _ => {
            let (sign, bits) = cell.split_once("int")?;
            Kind::Integer { is_signed: sign.is_empty(), bits: bits.parse().ok()? }
        }
    })
}

impl Reader {
    /// The release of containerd from which the column was made, such as `2.1`.
    pub fn release(self) -> &'static str {
        TABLES.releases[self as usize]
    }

    pub fn has_plugin(self, id: &str) -> bool {
        TABLES.plugins.get(id).is_some_and(|cells| cells[self as usize] != "-")
    }

    /// Whether containerd fails to serve kubelet without this plugin.
    pub fn needs_plugin(self, id: &str) -> bool {
        TABLES.plugins.get(id).is_some_and(|cells| cells[self as usize] == "needed")
    }
}

/// The ids of the plugins that any release of containerd has.
pub fn plugin_ids() -> impl Iterator<Item = &'static str> {
    TABLES.plugins.keys().copied()
}

impl Key {
    fn insert(&mut self, path: &'static str, cells: &[&'static str]) {
        path.split('/').fold(self, |key, name| key.children.entry(name).or_default()).kinds = columns(cells).map(kind);
    }

    /// `None` if this reader does not know the key.
    pub fn kind(&self, reader: Reader) -> Option<Kind> {
        self.kinds[reader as usize]
    }

    /// Finds a key below this one, whichever reader knows it.
    pub fn child(&self, name: &str) -> Option<&Key> {
        self.children.get(name)
    }

    pub fn children(&self, reader: Reader) -> impl Iterator<Item = (&'static str, &Key)> {
        self.children.iter().filter(move |(_, key)| key.kind(reader).is_some()).map(|(name, key)| (*name, key))
    }

    pub fn names(&self, reader: Reader) -> impl Iterator<Item = &'static str> {
        self.children(reader).map(|(name, _)| name)
    }

    /// The path of every table below this key that has a key of this name.
    pub fn tables_with(&self, name: &str, reader: Reader) -> Vec<Vec<&'static str>> {
        let mut tables = Vec::new();
        for (own_name, child) in self.children(reader) {
            if own_name == name && self.kind(reader) == Some(Kind::Table) {
                tables.push(Vec::new());
            }
            tables.extend(child.tables_with(name, reader).into_iter().map(|path| [vec![own_name], path].concat()));
        }
        tables
    }
}
