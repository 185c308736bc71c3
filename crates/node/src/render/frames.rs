//! Fills the frames, which are the templates of the boot scripts in `frames/`.
//!
//! A value reaches a script only through [`shell_word`], which the frames call as `sh`, or through [`here_document`].

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use handlebars::{Handlebars, RenderError, handlebars_helper};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;

use crate::encoding::{digest_fields, gzip, is_plain_text, to_base64};
use crate::limits;

/// How many filled frames are kept.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(16).expect("it is not zero");

/// How much the boot scripts report. Both forms hold kubelet back, and write the success file only for a Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frames {
    Full,
    /// To save room, the console does not say why a Node has not registered.
    Quiet,
}

macro_rules! sources {
    ($($name:literal . $language:ident)*) => {
        [$(($name, stringify!($language), include_str!(concat!("../../frames/", $name, ".", stringify!($language), ".hbs")))),*]
    };
}

/// Each frame's name, language and text.
const SOURCES: [(&str, &str, &str); 13] = sources!(
    "wrapper".sh "boothook".sh "prelude".sh "gate".sh "early".sh "backoff".sh "download".sh
    "finish".sh "mark".sh "watch".sh "report".sh "labels".sh "metadata".py);

handlebars_helper!(sh: |text: str| shell_word(text));

static FRAMES: LazyLock<Handlebars> = LazyLock::new(compile);

fn compile() -> Handlebars<'static> {
    let mut frames = Handlebars::new();
    frames.set_strict_mode(true);
    frames.register_escape_fn(handlebars::no_escape);
    frames.register_helper("sh", Box::new(sh));
    for (name, language, source) in SOURCES {
        let template = without_layout(source, language == "py");
        frames.register_template_string(name, template).expect("the frames are compiled in, and tested");
    }
    frames
}

/// Drops blank lines, comment lines and indentation, and joins a line that ends in a backslash to the next, even within
/// quotes. Python keeps one space for each level. This runs before any value is filled in, so it never sees users' text.
fn without_layout(source: &str, is_python: bool) -> String {
    let mut template = String::new();
    for line in source.lines() {
        let code = line.trim_start();
        if !code.is_empty() && !code.starts_with("# ") {
            let levels = if is_python { (line.len() - code.len()) / 4 } else { 0 };
            template.extend([&" ".repeat(levels), code, "\n"]);
        }
    }
    template.replace("\\\n", "")
}

pub(super) fn fill(frame: &str, values: &Value) -> Result<String, RenderError> {
    // The node groups of a fleet mostly have the same scripts.
    static RECENT: LazyLock<Mutex<LruCache<String, String>>> = LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));
    let key = format!("{frame} {values}");
    if let Some(script) = RECENT.lock().get(&key) {
        return Ok(script.clone());
    }
    let script = FRAMES.render(frame, values)?;
    if script.len() <= limits::USERDATA_BYTES {
        RECENT.lock().put(key, script.clone());
    }
    Ok(script)
}

/// Writes `text` as one argument of a shell command, in quotes unless none of its characters means anything to bash.
pub(super) fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Returns a shell command that writes `text`, which ends in a newline, to `target`.
pub(super) fn here_document(target: &str, text: &str, compress: bool) -> String {
    if compress {
        return format!("base64 -d <<'END_' | gzip -d >{target}\n{}\nEND_", to_base64(&gzip(text.as_bytes())));
    }
    // bash drops some control characters before it looks for the last line. No text can hold its own digest.
    let could_end_early = !is_plain_text(text.as_bytes()) || text.contains("END");
    let end = if could_end_early { format!("END_{}", &digest_fields([text])[..20]) } else { "END".to_owned() };
    format!("cat >{target} <<'{end}'\n{text}{end}")
}
