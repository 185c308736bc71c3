//! Fills the shell frames. A value reaches a frame only through `sh`, which quotes it, or as a here-document.

use std::sync::LazyLock;

use handlebars::{Handlebars, RenderError, handlebars_helper};
use serde_json::Value;

use crate::encoding::{digest_fields, gzip, to_base64_lines};

const SOURCES: [(&str, &str); 7] = [
    ("prelude", include_str!("../../frames/prelude.sh.hbs")),
    ("gate", include_str!("../../frames/gate.sh.hbs")),
    ("backoff", include_str!("../../frames/backoff.sh.hbs")),
    ("download", include_str!("../../frames/download.sh.hbs")),
    ("wrapper", include_str!("../../frames/wrapper.sh.hbs")),
    ("finish", include_str!("../../frames/finish.sh.hbs")),
    ("boothook", include_str!("../../frames/boothook.sh.hbs")),
];

handlebars_helper!(sh: |text: str| format!("'{}'", text.replace('\'', r"'\''")));

static FRAMES: LazyLock<Handlebars> = LazyLock::new(|| {
    let mut frames = Handlebars::new();
    frames.set_strict_mode(true);
    frames.register_escape_fn(handlebars::no_escape);
    frames.register_helper("sh", Box::new(sh));
    for (name, source) in SOURCES {
        frames.register_template_string(name, source).expect("the frames are compiled in, and tested");
    }
    frames
});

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
