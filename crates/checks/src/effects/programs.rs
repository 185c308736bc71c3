//! What the programs that people use in userdata do.

use std::rc::Rc;

use nodeadm_node::limits;

use super::paths::{absolute, split};
use super::reader::{Reader, is_sysctl_file};
use super::{Action, Command, Gap, Source, UNKNOWN, WrittenFile};

/// Programs that change the content of no file that they are given.
const READERS: &str = ". : [ awk cd chcon chmod chown cmp df diff du echo grep head journalctl jq logger ls nodeadm \
    printf pushd restorecon sed sha256sum source stat systemd-analyze tail test touch wc yq";

const EDITORS: [&str; 5] = ["sed", "perl", "yq", "awk", "gawk"];

impl Reader {
    pub(super) fn run(&mut self, command: Command, source: &Rc<Source>) {
        if command.words.len() + command.outputs.len() > limits::COMMAND_WORDS || self.effects.len() >= limits::EFFECTS
        {
            self.is_partial = true;
            return;
        }
        let command = Rc::new(command);
        self.add(Action::Run(Rc::clone(&command)), source);
        self.run_program(&command, source);
        let stdout = command.outputs.iter().rposition(|output| output.is_stdout);
        for (index, output) in command.outputs.iter().enumerate() {
            let path = absolute(&command.folder, &output.path);
            match command.arguments() {
                _ if Some(index) != stdout => self.print_to(path, &UNKNOWN.to_string(), output.is_append, source),
                [file] if command.name() == "cat" && !file.starts_with('-') && !path.starts_with("/dev/") => {
                    self.copy_file(absolute(&command.folder, file), path, output.is_append, source);
                }
                _ => self.print_to(path, &command.printed(), output.is_append, source),
            }
        }
    }

    fn run_program(&mut self, command: &Command, source: &Rc<Source>) {
        let path = |word: &str| absolute(&command.folder, word);
        let unknown = UNKNOWN.to_string();
        let input = command.input.as_ref().unwrap_or(&unknown);
        match command.name() {
            "tee" | "sponge" => {
                let is_append = command.has_switch('a') || command.has("--append");
                command.operands().for_each(|file| self.print_to(path(file), input, is_append, source));
            }
            "dd" => {
                let is_plain = command.operands().all(|word| word.starts_with("of=") || word.starts_with("status="));
                let text = if is_plain { input } else { &unknown };
                command.value_of(&["of"]).into_iter().for_each(|file| self.print_to(path(file), text, false, source));
            }
            name @ ("curl" | "wget") => {
                let options = if name == "curl" { ["-o", "--output"] } else { ["-O", "--output-document"] };
                if let Some(file) = command.value_of(&options) {
                    self.print_to(path(file), &unknown, false, source);
                }
            }
            "aws" if command.has("s3") && command.has_any(&["cp", "sync"]) => {
                let mut operands = command.operands().skip_while(|word| !word.starts_with("s3://"));
                match operands.nth(1).filter(|word| !word.starts_with("s3://")) {
                    Some(to) if to.ends_with('/') || command.has_any(&["sync", "--recursive"]) => {
                        self.files.doubt_named(&path(to));
                    }
                    to => to.into_iter().for_each(|to| self.print_to(path(to), &unknown, false, source)),
                }
            }
            name if EDITORS.contains(&name) && edits_in_place(command) => self.edit(command, source),
            "nvidia-ctk" if command.has("configure") && command.value_of(&["--runtime"]) == Some("containerd") => {
                let edited = command.value_of(&["--config"]).unwrap_or("/etc/containerd/config.toml");
                if !command.has("--dry-run") {
                    self.add(Action::Edit { path: path(edited), script: "".into() }, &source.uncertain());
                }
            }
            "mkdir" => self.make_folders(command, source),
            "install" if command.has_switch('d') => self.make_folders(command, source),
            "cp" | "mv" | "install" | "rsync" => self.copy(command, source),
            "tar" => self.archive(command, source),
            "ln" => self.link(command, source),
            "rm" | "unlink" => {
                let is_recursive = command.has_switch('r') || command.has_switch('R') || command.has("--recursive");
                let source = if is_recursive { Rc::clone(source) } else { source.uncertain() };
                command.operands().for_each(|file| self.remove(path(file), &source));
            }
            "find"
                if command.has("-delete")
                    && !["name", "time", "path", "empty"].iter().any(|it| command.mentions(it)) =>
            {
                command.operands().take(1).for_each(|folder| self.remove(path(folder), &source.uncertain()));
            }
            "mount" | "systemd-mount" => self.mount(command, source),
            "umount" => command.operands().for_each(|point| self.add(Action::Unmount(path(point)), source)),
            "swapon" => self.swap_on(command, source),
            "swapoff" => self.add(Action::SwapOff, source),
            "sysctl" => self.sysctl(command, source),
            "systemctl" | "service" => self.systemctl(command, source),
            "dnf" | "yum" => self.packages(command, source),
            _ if self.run_script(command, source) => {}
            "cat" => command.operands().for_each(|file| self.add(Action::Use(path(file)), source)),
            name if READERS.split(' ').any(|reader| reader == name) => {}
            _ => self.run_unknown(command, source),
        }
    }

    fn run_unknown(&mut self, command: &Command, source: &Rc<Source>) {
        command.arguments().iter().chain(&command.input).for_each(|text| self.files.doubt_named(text));
        // `find` and `xargs` give an editor files that the command does not name.
        if command.has_any(&EDITORS) {
            self.files.doubt_all();
        }
        for word in command.operands().filter(|word| word.starts_with(['/', '.'])) {
            self.add(Action::Use(absolute(&command.folder, word)), source);
        }
    }

    fn edit(&mut self, command: &Command, source: &Rc<Source>) {
        let script: Rc<str> = command.arguments().join(" ").into();
        if command.words.last().is_some_and(|file| file.ends_with(UNKNOWN)) {
            self.files.doubt_all();
        }
        for file in command.operands_beside(&["-e", "-f", "--expression"]) {
            let path = absolute(&command.folder, file);
            // What `s/old/key = value/` puts into a sysctl file.
            if let Some(line) =
                script.rsplit(['/', '|']).find(|part| part.contains('=')).filter(|_| is_sysctl_file(&path))
            {
                self.set_kernel_values(&line[..line.floor_char_boundary(256)], Some(path.as_str().into()), source);
            }
            self.files.doubt_named(&path);
            self.add(Action::Edit { path, script: Rc::clone(&script) }, source);
        }
    }

    fn make_folders(&mut self, command: &Command, source: &Rc<Source>) {
        for folder in command.operands_beside(&["-m", "-o", "-g"]) {
            let folder = absolute(&command.folder, folder);
            self.files.make_folder(&folder);
            self.add(Action::MakeFolder(folder), source);
        }
    }

    fn copy(&mut self, command: &Command, source: &Rc<Source>) {
        let (folder_options, other_options): (&[&str], &[&str]) = match command.name() {
            "rsync" => (&[], &["--exclude", "--include", "-e"]),
            "install" => (&["-t", "--target-directory"], &["-m", "-o", "-g", "--mode", "--owner", "--group"]),
            _ => (&["-t", "--target-directory"], &[]),
        };
        let mut originals = command.operands_beside(&[folder_options, other_options].concat());
        let given_folder = command.value_of(folder_options);
        let Some(last) = given_folder.or_else(|| originals.pop()) else { return };
        let destination = absolute(&command.folder, last);
        let is_folder =
            given_folder.is_some() || originals.len() > 1 || last.ends_with('/') || self.files.is_folder(&destination);
        for original in originals {
            let from = absolute(&command.folder, original);
            let is_content = original.ends_with("/.")
                || original == "."
                || original.contains(['*', '?'])
                || (original.ends_with('/') && command.name() == "rsync");
            let to = match split(&from) {
                (_, name) if is_folder && !is_content && !command.has_switch('T') => absolute(&destination, name),
                _ => destination.clone(),
            };
            if from == "/dev/stdin" {
                self.print_to(to, command.input.as_deref().unwrap_or(&UNKNOWN.to_string()), false, source);
            } else if is_content || self.files.is_folder(&from) {
                self.files.doubt_named(&to);
                self.files.make_folder(&to);
                self.add(Action::Copy { from: from.clone(), to }, source);
            } else {
                self.copy_file(from.clone(), to, false, source);
            }
            if command.name() == "mv" {
                self.remove(from, source);
            }
        }
    }

    fn archive(&mut self, command: &Command, source: &Rc<Source>) {
        let folder = absolute(&command.folder, command.value_of(&["-C", "--directory"]).unwrap_or("."));
        let is_old_style = |word: &String| word.starts_with('x') || word.starts_with("zx");
        if command.has_switch('x') || command.has("--extract") || command.arguments().first().is_some_and(is_old_style)
        {
            self.files.doubt_named(&folder);
            return self.add(Action::Copy { from: String::new(), to: folder }, source);
        }
        for packed in command.operands_beside(&["-C", "--directory", "-f"]) {
            self.add(Action::Copy { from: absolute(&folder, packed), to: UNKNOWN.into() }, source);
        }
    }

    fn link(&mut self, command: &Command, source: &Rc<Source>) {
        let [target, last] = command.operands_beside(&[])[..] else { return };
        let mut path = absolute(&command.folder, last);
        if last.ends_with('/') || path.ends_with(".wants") || (path.ends_with(".d") && !target.ends_with(".d")) {
            path = format!("{path}/{}", split(target).1);
        }
        let target = absolute(split(&path).0, target);
        self.link_unit(&target, &path, source);
        self.files.write(&path, WrittenFile::new(source, Err(Gap::Computed)), false);
        self.add(Action::Link { target, path }, source);
    }

    fn remove(&mut self, path: String, source: &Rc<Source>) {
        if path.contains(['*', '?', UNKNOWN]) {
            self.files.doubt_named(&path);
        }
        self.files.remove(&path);
        self.add(Action::Remove(path), source);
    }

    fn sysctl(&mut self, command: &Command, source: &Rc<Source>) {
        self.set_kernel_values(&Vec::from_iter(command.operands()).join("\n"), None, source);
        // The files that every boot reads have had their effect where they were written.
        let loaded = command.value_of(&["-p", "-f", "--load"]).map(|file| absolute(&command.folder, file));
        let file = loaded.filter(|path| !is_sysctl_file(path)).and_then(|path| self.files.get(&path));
        if let Some((text, writer)) = file.map(|file| (file.text().into_owned(), Rc::clone(&file.source)))
            && self.afford(text.len())
        {
            self.set_kernel_values(&text, None, &writer);
        }
    }

    fn packages(&mut self, command: &Command, source: &Rc<Source>) {
        let operands =
            command.operands_beside(&["-x", "--exclude", "--enablerepo", "--disablerepo", "--releasever", "-d", "-e"]);
        let Some((verb, packages)) = operands.split_first().filter(|_| !command.mentions("--installroot")) else {
            return;
        };
        let may_replace = command.has("--allowerasing") || *verb == "swap";
        let may_skip = command.has_any(&["--skip-broken", "--setopt=strict=0"]);
        for (index, package) in packages.iter().map(ToString::to_string).enumerate() {
            match (*verb, index) {
                ("remove" | "erase", _) | ("swap", 0) => self.add(Action::Uninstall(package), source),
                ("install" | "swap", _) => self.add(Action::Install { package, may_replace, may_skip }, source),
                _ => {}
            }
        }
    }
}

fn edits_in_place(command: &Command) -> bool {
    let is_option = |word: &String| {
        let letters = word.strip_prefix('-').unwrap_or_default().split('.').next().unwrap_or_default();
        word.starts_with("--in-place") || word == "--inplace" || (letters.len() < 5 && letters.contains('i'))
    };
    command.arguments().iter().any(is_option)
}
