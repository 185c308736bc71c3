//! The limits past which input is refused, or is passed on unchecked with a warning. `docs/limits.md` lists them.

use std::time::Duration;

/// EC2's limit on userdata, before base64.
pub const USERDATA_BYTES: usize = 16_384;

/// A Fetch-mode payload, compressed. AWS takes 65,536 bytes, but may count them in base64.
pub const PAYLOAD_BYTES: usize = 49_152;

/// Tags in one file that has `template: true`, how deeply they nest, and the longest value filled in.
pub(crate) const TEMPLATE_TAGS: usize = 1000;
pub(crate) const TEMPLATE_DEPTH: usize = 8;
pub(crate) const TEMPLATE_VALUE_BYTES: usize = 1024;

/// The content of all files together, decoded. Far more than could be compressed to fit.
pub const CONTENT_BYTES: usize = 1 << 20;

/// The values of all references together, as stored.
pub const REFERENCED_BYTES: usize = 2 * CONTENT_BYTES;

/// All that one render reads, decodes and copies, with a value counted at each use. Only input that repeats itself
/// could come near this and still be compressed to fit.
pub(crate) const WORK_BYTES: usize = 8 << 20;

/// What a tag of a template counts for beside its text and its value, as it is slower to parse than plain text.
pub(crate) const TEMPLATE_TAG_WORK_BYTES: usize = 32;

/// Linux's limit on a path, with its closing NUL.
pub const PATH_BYTES: usize = 4096;

/// Findings kept for one spec. The first few are enough to act on.
pub const FINDINGS: usize = 200;

/// Items in any one list or map of a spec, and how deeply a spec nests.
pub const ITEMS: usize = 1000;
pub const NESTING: usize = 32;

/// Maps and values in a whole spec. Both are far more than fits in userdata or in a payload.
pub const MAPS: usize = 5_000;
pub const VALUES: usize = 50_000;

/// One section of the NodeConfig, which is never compressed.
pub const NODECONFIG_SECTION_BYTES: usize = 2 * USERDATA_BYTES;

/// The CPU time of one job in a parser worker. An unoptimised build needs several times as long for the same input.
pub(crate) const PARSER_CPU_TIME: Duration = Duration::from_secs(if cfg!(debug_assertions) { 4 } else { 1 });
/// A parser worker's heap and stacks together.
pub(crate) const PARSER_MEMORY_BYTES: u64 = 96 << 20;
/// What one job hands back, as JSON. This bounds the work of the rules that read it.
pub(crate) const PARSER_OUTPUT_BYTES: usize = 512 << 10;

/// How much of what a spec does is followed: its effects, the words of one command, the text that its commands write, and the scripts and units
/// that they start, each up to a size.
pub const EFFECTS: usize = 20_000;
pub const COMMAND_WORDS: usize = 256;
pub const COMMAND_WRITTEN_BYTES: usize = 512 << 10;
pub const FOLLOWED_SCRIPTS: usize = 16;
pub const FOLLOWED_SCRIPT_BYTES: usize = 64 << 10;

/// The `hosts.toml` files that are checked, together.
pub const HOSTS_FILE_BYTES: usize = 64 << 10;

/// The drop-in files of nodeadm and kubelet that are checked, together. Each counts for no less than the second figure.
pub const DROP_IN_BYTES: usize = 64 << 10;
pub const DROP_IN_LEAST_BYTES: usize = 2 << 10;
