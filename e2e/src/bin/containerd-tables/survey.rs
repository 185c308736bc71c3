//! Maps out one document. containerd ignores a key that it does not know, and answers a fraction in one that it knows
//! with the key's Go type. The names to try are the struct tags in its binary.

use std::collections::BTreeMap;
use std::fs;

use nodeadm_e2e::api::merged;
use nodeadm_e2e::containerd::{Containerd, nodeadm};
use nodeadm_node::kubelet::go;
use serde_json::{Value, json};

use crate::Column;

const FRACTION: f64 = 1.5;
const PLAIN_TYPES: [&str; 11] =
    ["bool", "string", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "any"];

#[derive(Clone, Copy)]
pub enum Document {
    Config { schema: u8 },
    RuntimeSpec,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Key(String),
    MapItem,
    ListItem,
}

pub struct Survey {
    containerd: Containerd,
    document: Document,
    names: Vec<String>,
}

impl Survey {
    pub fn of(containerd: Containerd, document: Document) -> Survey {
        let tag = if matches!(document, Document::RuntimeSpec) { "json:\"" } else { "toml:\"" };
        let binary = fs::read(containerd.program()).unwrap();
        let binary = String::from_utf8_lossy(&binary);
        let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let mut names: Vec<&str> =
            binary.split(tag).skip(1).filter_map(|rest| rest.split([',', '"']).next()).filter(is_name).collect();
        // Go matches keys in any case, so one spelling of each is kept: camel case, if there is one.
        names.sort_by_key(|name| (name.to_lowercase(), name.starts_with(char::is_uppercase), *name));
        names.dedup_by_key(|name| name.to_lowercase());
        Survey { containerd, document, names: names.into_iter().map(str::to_owned).collect() }
    }

    pub fn run(&self) -> Column {
        let mut column = Column::new();
        self.add_fields(&[], &mut column);
        column
    }

    pub fn is_read(&self, path: &[Step]) -> bool {
        !self.takes(path, json!(FRACTION))
    }

    pub fn duration_kind(&self, path: &[Step]) -> &'static str {
        if self.takes(path, json!(1)) {
            "duration|int"
        } else if self.takes(path, json!("")) {
            "duration|empty"
        } else {
            "duration"
        }
    }

    fn add_fields(&self, table: &[Step], column: &mut Column) {
        for (name, default) in self.fields(table) {
            let path = [table, &[Step::Key(name)]].concat();
            if matches!(&path[..], [Step::Key(first)] | [Step::Key(first), _] if first == "plugins") {
                column.insert(text(&path), "table".to_owned());
                self.add_fields(&path, column);
            } else {
                self.add(&path, &self.type_at(&path), &default, column);
            }
        }
    }

    /// Some builds of containerd say only `slice` or `map`, so the type of the items is asked for too.
    fn type_at(&self, path: &[Step]) -> String {
        match self.complaint(path, json!(FRACTION)).as_deref().map(go_type) {
            Some("slice") => format!("[]{}", self.type_at(&[path, &[Step::ListItem]].concat())),
            Some("map") => format!("map[string]{}", self.type_at(&[path, &[Step::MapItem]].concat())),
            Some(named) => named.to_owned(),
            None if self.takes(path, json!(true)) => "interface".to_owned(),
            None => "float64".to_owned(),
        }
    }

    fn add(&self, path: &[Step], go_type: &str, default: &Value, column: &mut Column) {
        let go_type = go_type.trim_start_matches('*');
        let kind = if let Some(item) = go_type.strip_prefix("[]") {
            self.add(&[path, &[Step::ListItem]].concat(), item, &Value::Null, column);
            "list"
        } else if let Some(item) = go_type.strip_prefix("map[string]") {
            let first = default.as_object().and_then(|items| items.values().next());
            self.add(&[path, &[Step::MapItem]].concat(), item, first.unwrap_or(&Value::Null), column);
            "map"
        } else if default.as_str().is_some_and(|text| text != "0" && go::duration(text).is_some()) {
            self.duration_kind(path)
        } else {
            self.kind(path, go_type)
        };
        column.insert(text(path), kind.to_owned());
        if kind == "table" {
            self.add_fields(path, column);
        }
    }

    fn kind<'a>(&self, path: &[Step], go_type: &'a str) -> &'a str {
        match go_type {
            "int" => "int64",
            "uint" => "uint64",
            "interface" => "any",
            "struct" => "table",
            "fs.FileMode" | "os.FileMode" => "uint32",
            "float64" if self.takes(path, json!(1)) => "float|int",
            "float64" => "float",
            _ if PLAIN_TYPES.contains(&go_type) => go_type,
            _ if self.takes(path, json!({})) => "table",
            _ if self.takes(path, json!("text")) => "string",
            _ => panic!("{} has the unforeseen type {go_type}", text(path)),
        }
    }

    /// The keys of a table, with their defaults where containerd prints them.
    fn fields(&self, table: &[Step]) -> BTreeMap<String, Value> {
        let mut fields = self.printed_fields(table);
        if *table == [Step::Key("plugins".to_owned())] {
            return fields;
        }
        let complaint_of =
            |names: &[&String]| self.complaint(table, names.iter().map(|name| (*name, FRACTION)).collect());
        loop {
            let is_open = |name: &&String| !fields.keys().any(|found| found.eq_ignore_ascii_case(name));
            let open: Vec<&String> = self.names.iter().filter(is_open).collect();
            let Some(said) = complaint_of(&open) else { return fields };
            let name = match self.document {
                // As in "into Go struct field POSIXRlimit.process.rlimits.soft of type uint64".
                Document::RuntimeSpec => said.split(" of type").next().unwrap().rsplit('.').next().unwrap(),
                Document::Config { .. } => {
                    let ends: Vec<usize> = (1..=open.len()).collect();
                    open[ends.partition_point(|end| complaint_of(&open[..*end]).is_none())]
                }
            };
            assert!(open.iter().any(|open| open.eq_ignore_ascii_case(name)), "{said}");
            fields.insert(name.to_owned(), Value::Null);
        }
    }

    fn printed_fields(&self, table: &[Step]) -> BTreeMap<String, Value> {
        let Document::Config { schema } = self.document else { return BTreeMap::new() };
        let dumped = self.containerd.dump(&config(schema, &nest(table, json!({})))).unwrap();
        let dumped: Value = toml::from_str(&dumped).unwrap();
        let printed = table.iter().fold(&dumped, |value, step| match step {
            Step::Key(key) => &value[key],
            Step::MapItem => &value["item"],
            Step::ListItem => &value[0],
        });
        printed.as_object().cloned().into_iter().flatten().collect()
    }

    fn takes(&self, path: &[Step], value: Value) -> bool {
        self.complaint(path, value).is_none()
    }

    fn complaint(&self, path: &[Step], value: Value) -> Option<String> {
        let settings = nest(path, value);
        match self.document {
            Document::Config { schema } => {
                let said = self.containerd.dump(&config(schema, &settings)).err()?;
                Some(said.lines().rfind(|line| line.starts_with("containerd: ")).unwrap_or(&said).to_owned())
            }
            Document::RuntimeSpec => {
                let config = nodeadm::config(2, &json!({"required_plugins": [nodeadm::CRI]}));
                let start = self.containerd.start(&toml::to_string(&config).unwrap(), &settings.to_string());
                let said = start.log.lines().find_map(|line| line.split_once("json: cannot unmarshal"));
                assert_eq!(said.is_none(), start.serves_cri, "{}", start.log);
                said.map(|(_, said)| said.to_owned())
            }
        }
    }
}

fn config(schema: u8, settings: &Value) -> Value {
    // containerd crashes on a proxy that has no type.
    merged(nodeadm::config(schema, &json!({"proxy_plugins": {"item": {"type": "snapshot"}}})), settings)
}

/// The type at the end of a complaint.
fn go_type(said: &str) -> &str {
    let after =
        [" of type ", ") to ", " into ", " assigned to "].into_iter().find_map(|phrase| said.split_once(phrase));
    after.map_or(said, |(_, rest)| rest.split([' ', '(', '"']).next().unwrap())
}

fn nest(path: &[Step], value: Value) -> Value {
    path.iter().rev().fold(value, |value, step| match step {
        Step::Key(key) => json!({key: value}),
        Step::MapItem => json!({"item": value}),
        Step::ListItem => json!([value]),
    })
}

fn text(path: &[Step]) -> String {
    let steps = path.iter().map(|step| if let Step::Key(key) = step { key.as_str() } else { "*" });
    steps.collect::<Vec<_>>().join("/")
}

/// The steps of a path in this column.
pub fn steps(path: &str, column: &Column) -> Vec<Step> {
    let mut steps = Vec::new();
    for name in path.split('/') {
        steps.push(match name {
            "*" if column[&text(&steps)] == "list" => Step::ListItem,
            "*" => Step::MapItem,
            _ => Step::Key(name.to_owned()),
        });
    }
    steps
}
