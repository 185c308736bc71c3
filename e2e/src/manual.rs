//! Runs the shell blocks of a page of the manual, as they are written there.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::cli::{Outcome, finish};
use crate::scenario::Scenario;
use crate::{tools, wait};

/// Someone who follows a page, in a folder of their own, with a kubeconfig for the scenario's namespace.
pub struct Reader {
    pub home: TempDir,
    /// Further variables for the page's commands.
    pub environment: Vec<(&'static str, String)>,
    /// Whether the page shows output as a terminal does, with stderr and with the columns' real widths.
    pub shows_terminal: bool,
    page: String,
    blocks_followed: Cell<usize>,
}

impl Reader {
    pub fn of(page: &str, s: &Scenario) -> Reader {
        let reader = Reader {
            home: tempfile::tempdir().unwrap(),
            environment: Vec::new(),
            shows_terminal: false,
            page: fs::read_to_string(tools::repository(&format!("docs/{page}"))).unwrap(),
            blocks_followed: Cell::new(0),
        };
        fs::create_dir(reader.home.path().join("bin")).unwrap();
        reader.install("kubectl", &tools::program("kubectl"));
        reader.install("kubectl-nodeadm", &tools::built("kubectl-nodeadm"));
        for name in ["kubeconfig", "workload.kubeconfig"] {
            fs::copy(s.site.server.admin_kubeconfig(), reader.home.path().join(name)).unwrap();
        }
        reader.run(&format!("kubectl config set-context --current --namespace {}", s.namespace));
        reader
    }

    /// Puts a program on the reader's `PATH`.
    pub fn install(&self, name: &str, program: &Path) {
        symlink(program, self.home.path().join("bin").join(name)).unwrap();
    }

    /// Returns what the script prints.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let outcome = self.try_run(script);
        assert_eq!(outcome.code, exit_code(script), "{script}{outcome:#?}");
        outcome.stdout
    }

    /// The fenced blocks under a heading, each with its language as the first line.
    pub fn blocks(&self, heading: &str) -> Vec<&str> {
        let section = self.page.split("\n## ").find(|section| section.lines().next() == Some(heading));
        section.expect(heading).split("```").skip(1).step_by(2).collect()
    }

    /// Runs a section's shell blocks, other than those that start with `# Needs`, and returns what they print. A block
    /// whose output the page shows only reads, so it is repeated until it prints that.
    #[track_caller]
    pub fn follow(&self, heading: &str) -> String {
        let blocks = self.blocks(heading);
        assert!(!blocks.is_empty(), "{heading}");
        let mut printed = String::new();
        for (index, block) in blocks.iter().enumerate() {
            let Some(script) = block.strip_prefix("sh\n") else { continue };
            self.blocks_followed.set(self.blocks_followed.get() + 1);
            printed += &match blocks.get(index + 1).and_then(|next| next.strip_prefix("text\n")) {
                _ if script.starts_with("# Needs") => continue,
                Some(shown) => self.await_output(script, shown),
                None => self.run(script),
            };
        }
        printed
    }

    /// Fails if the page has a shell block in a section that the test has left out.
    #[track_caller]
    pub fn finish(self) {
        assert_eq!(self.blocks_followed.get(), self.page.matches("```sh\n").count());
    }

    fn try_run(&self, script: &str) -> Outcome {
        let home = self.home.path();
        // A page's own timeouts are meant for AWS.
        let mut shell = Command::new("timeout");
        shell.args(["180", "bash", "-euo", "pipefail", "-c", script]).current_dir(home).env_clear();
        shell.env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
        shell.env("PATH", format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap()));
        finish(shell.envs(self.environment.clone()), "")
    }

    #[track_caller]
    fn await_output(&self, script: &str, shown: &str) -> String {
        wait::until_ok(&format!("{script}to print\n{shown}"), || {
            let outcome = self.try_run(script);
            let is_as_shown = outcome.code == exit_code(script) && self.has_printed(&outcome, shown);
            if is_as_shown { Ok(outcome.stdout) } else { Err(outcome) }
        })
    }

    /// In what the page shows, `...` matches any text.
    fn has_printed(&self, outcome: &Outcome, shown: &str) -> bool {
        let mut parts = shown.lines().flat_map(|line| line.split("..."));
        if self.shows_terminal {
            let printed = format!("{}{}", outcome.stdout, outcome.stderr);
            parts.all(|part| printed.contains(part.trim()))
        } else {
            let printed = single_spaced(&outcome.stdout);
            parts.all(|part| printed.contains(&single_spaced(part)))
        }
    }
}

fn exit_code(script: &str) -> i32 {
    i32::from(script.ends_with("# exits with 1\n"))
}

pub fn single_spaced(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
