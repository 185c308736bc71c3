//! The wrapper, which runs the user's commands as a child so that none of them can skip what follows.

use handlebars::RenderError;
use serde_json::json;

use super::frames::{fill, here_document};
use crate::node::Node;

const STRICT_BASH: &str = "#!/bin/bash\nset -o errexit -o nounset -o pipefail\n";

/// `None` when there is nothing to run.
pub(super) fn wrapper(node: &Node, compact: bool) -> Result<Option<String>, RenderError> {
    let commands = &node.pre_commands;
    if commands.text.is_empty() {
        return Ok(None);
    }
    let script = here_document("\"$dir/pre\"", &format!("{STRICT_BASH}{}", commands.text), compact);
    fill("wrapper", &json!({"pre": script})).map(Some)
}
