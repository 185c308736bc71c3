//! Finds the files and commands that may set a kubelet field outside `spec.kubelet`.

use nodeadm_api::spec::{File, Spec};

use super::Unknown;
use super::settings::Field;

const DROP_IN_FOLDERS: [&str; 2] = ["nodeadm.d", "config.json.d"];
const DROP_IN_KINDS: [&str; 2] = ["NodeConfig", "KubeletConfiguration"];

pub fn none_sets(spec: &Spec, fields: &[Field]) -> Result<(), Unknown> {
    if let Some(file) = spec.files.iter().find(|file| file_may_set(file, fields)) {
        return Err(Unknown::DropIn(file.path.clone()));
    }
    let commands = spec.pre_commands().1.join("\n") + "\n" + &spec.post_nodeadm_commands.join("\n");
    if script_may_set(&commands, fields) { Err(Unknown::Command) } else { Ok(()) }
}

fn file_may_set(file: &File, fields: &[Field]) -> bool {
    if holds_any(&file.path, &DROP_IN_FOLDERS) || file.path.contains("kubelet.service") {
        let is_unseen = file.content_from.is_some() || file.encoding.is_some();
        is_unseen || names_any(&file.content, fields)
    } else {
        script_may_set(&file.content, fields)
    }
}

fn script_may_set(script: &str, fields: &[Field]) -> bool {
    let writes_drop_in = holds_any(script, &DROP_IN_FOLDERS);
    // The script uses a drop-in folder, but the file that it puts there is not in its text.
    let is_unseen = writes_drop_in && !holds_any(script, &DROP_IN_KINDS);
    is_unseen || ((writes_drop_in || script.contains("kubelet")) && names_any(script, fields))
}

fn names_any(text: &str, fields: &[Field]) -> bool {
    let text = text.to_ascii_lowercase().replace('_', "-");
    fields.iter().any(|field| holds_any(&text, &[&field.name.to_ascii_lowercase(), field.flag]))
}

fn holds_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}
