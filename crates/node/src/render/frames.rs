//! Fills the shell frames. A value reaches a frame only through `sh`, which quotes it, or as a here-document.

use std::sync::LazyLock;

use handlebars::{Handlebars, RenderError, handlebars_helper};
use serde_json::Value;

use crate::encoding::{digest_fields, gzip, to_base64_lines};

/// Which frames userdata is written with. Each is smaller than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frames {
    Full,
    /// The console does not say why a Node has not registered.
    Quiet,
}

macro_rules! sources {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../frames/", $name, ".sh.hbs")))),*]
    };
}

const SOURCES: [(&str, &str); 12] = sources!(
    "prelude" "root" "gate" "backoff" "download" "succeed" "wrapper" "early" "labels" "finish" "watch" "boothook");

handlebars_helper!(sh: |text: str| format!("'{}'", text.replace('\'', r"'\''")));

static FRAMES: LazyLock<Handlebars> = LazyLock::new(compile);

fn compile() -> Handlebars<'static> {
    let mut frames = Handlebars::new();
    frames.set_strict_mode(true);
    frames.register_escape_fn(handlebars::no_escape);
    frames.register_helper("sh", Box::new(sh));
    for (name, source) in SOURCES {
        frames.register_template_string(name, source).expect("the frames are compiled in, and tested");
    }
    frames
}

pub(super) fn fill(frame: &str, values: &Value) -> Result<String, RenderError> {
    FRAMES.render(frame, values)
}

/// A shell command that writes `text`, which ends in a newline, to `target`.
pub(super) fn here_document(target: &str, text: &str, compact: bool) -> String {
    if compact {
        return format!("base64 -d <<'END_' | gzip -d >{target}\n{}END_", to_base64_lines(&gzip(text.as_bytes())));
    }
    // No text can hold its own digest.
    let end = format!("END_{}", &digest_fields([text])[..20]);
    format!("cat >{target} <<'{end}'\n{text}{end}")
}
