//! Runs kustomize and Helm in parallel, once for each distinct set of inputs.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use nodeadm_node::credentials;
use nodeadm_node::encoding::sha256;
use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Error;
use super::chart::Release;
use super::kustomization::{self, Role};
use super::tree::{Tree, normalized, relative};
use crate::input::resolved;
use crate::parallel;

/// How much of a tool's message is shown. The cause is at its end.
const MESSAGE_BYTES: usize = 500;

#[derive(Default)]
pub(super) struct Job {
    pub folder: PathBuf,
    /// Every file and folder that it reads, in the order in which they take effect.
    pub reads: Vec<(PathBuf, Role)>,
    /// The digest of its settings and of all that it reads. Jobs with the same key have the same result.
    pub key: String,
    pub work: Work,
}

#[derive(Default)]
pub(super) enum Work {
    #[default]
    Nothing,
    /// The job is known to fail, for this reason.
    Refused(String),
    /// The files are manifests as they stand.
    Files,
    Kustomize {
        edited: Option<Value>,
        uses_helm: bool,
    },
    Helm(Release),
}

impl Job {
    pub fn new(tree: &Tree, folder: &Path, reads: Vec<(PathBuf, Role)>, settings: &Value, work: Work) -> Job {
        // A kustomization counts by its meaning, so that a new comment changes nothing.
        let digest = |path: &Path, role: Role| match role {
            Role::Kustomization if tree.first_value(path).is_object() => tree.first_value(path).to_string(),
            _ => tree.digest(path),
        };
        let inputs =
            reads.iter().map(|(path, role)| [relative(folder, path).display().to_string(), digest(path, *role)]);
        let key = sha256(json!([settings, Vec::from_iter(inputs)]).to_string().as_bytes());
        Job { folder: folder.to_owned(), reads, key, work }
    }

    /// A job that only reads these files.
    pub fn of_files(tree: &Tree, folder: &Path, files: Vec<PathBuf>, work: Work) -> Job {
        Job::new(tree, folder, files.into_iter().map(|file| (file, Role::Resource)).collect(), &Value::Null, work)
    }
}

/// One document that a tool has printed.
pub(super) struct Piece {
    pub text: String,
    /// The file that it was made from, as a path from the job's folder.
    pub file: Option<PathBuf>,
}

pub(super) enum Failure {
    MissingTool(&'static str),
    Said(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::Said(error.to_string())
    }
}

/// Keeps what it has built, so that the two sides of a diff share the roots that are the same in both.
pub struct Builder {
    results: HashMap<String, Result<Vec<Piece>, Failure>>,
    scratch: Option<TempDir>,
    progress: fn(usize, usize),
}

impl Builder {
    /// `progress` is told how many builds are done, and how many are known so far.
    pub fn new(progress: fn(usize, usize)) -> Builder {
        Builder { results: HashMap::new(), scratch: None, progress }
    }

    /// `None` for a job that needs no tool.
    pub(super) fn result(&self, job: &Job) -> Option<&Result<Vec<Piece>, Failure>> {
        self.results.get(&job.key).filter(|_| matches!(job.work, Work::Kustomize { .. } | Work::Helm(_)))
    }

    pub(super) fn run<'a>(&mut self, tree: &Tree, jobs: impl Iterator<Item = &'a Job>) -> Result<(), Error> {
        let mut keys = HashSet::new();
        let jobs = jobs.filter(|job| matches!(job.work, Work::Kustomize { .. } | Work::Helm(_)));
        let jobs = Vec::from_iter(jobs.filter(|job| !self.results.contains_key(&job.key) && keys.insert(&job.key)));
        if jobs.is_empty() {
            return Ok(());
        }
        let scratch = match &self.scratch {
            Some(scratch) => resolved(scratch.path()),
            None => resolved(self.scratch.insert(tempfile::tempdir()?).path()),
        };
        let (before, progress) = (self.results.len(), self.progress);
        let place = |index: usize| scratch.join((before + index).to_string());
        let staged = jobs.iter().enumerate().map(|(index, job)| {
            if let Work::Kustomize { edited, .. } = &job.work {
                kustomization::stage(tree, &job.folder, edited.as_ref(), &place(index))?;
            }
            Ok::<_, Error>((*job, place(index)))
        });
        let (done, all) = (AtomicUsize::new(before), before + jobs.len());
        progress(before, all);
        let results = parallel::try_map(staged, |(job, place)| {
            let result = run(job, &place);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, all);
            (job.key.clone(), result)
        })?;
        self.results.extend(results);
        Ok(())
    }
}

fn run(job: &Job, place: &Path) -> Result<Vec<Piece>, Failure> {
    let documents = match &job.work {
        Work::Kustomize { uses_helm, .. } => kustomize(place, *uses_helm)?,
        Work::Helm(release) => helm(release, place)?,
        _ => Vec::new(),
    };
    let piece = |(text, file): Printed| Piece { text, file: file.map(|file| relative(&job.folder, &file)) };
    Ok(documents.into_iter().map(piece).collect())
}

/// A document, and the file that it was made from.
type Printed = (String, Option<PathBuf>);

fn kustomize(place: &Path, uses_helm: bool) -> Result<Vec<Printed>, Failure> {
    static ORIGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^    config\.kubernetes\.io/origin: \|\n +(?:path|configuredIn): (.+)$")
            .expect("the pattern is a constant")
    });
    // Flux builds without the restriction too. `may_read` keeps a build inside the repository.
    let flags = [".", "--load-restrictor=LoadRestrictionsNone"].into_iter().chain(uses_helm.then_some("--enable-helm"));
    let attempt = |program, verb| printed(Command::new(program).arg(verb).args(flags.clone()), "kustomize", place);
    let output = match attempt("kustomize", "build") {
        Err(Failure::MissingTool(_)) => attempt("kubectl", "kustomize"),
        result => result,
    }?;
    let file = |text: &str| Some(normalized(&place.join(&ORIGIN.captures(text)?[1])));
    Ok(documents(&output).map(|text| (format!("{text}\n"), file(text))).collect())
}

fn helm(release: &Release, place: &Path) -> Result<Vec<Printed>, Failure> {
    let mut command = Command::new("helm");
    let output = printed(command.args(release.stage(place)?), "helm", place)?;
    let mut rendered: Vec<Printed> =
        documents(&output).map(|text| (format!("{text}\n"), release.template_of(text).cloned())).collect();
    for patches in &release.patches {
        let names = Vec::from_iter((0..rendered.len()).map(|number| format!("object-{number}.yaml")));
        names.iter().zip(&rendered).try_for_each(|(name, (text, _))| fs::write(place.join(name), text))?;
        let kustomization = json!({"resources": names, "patches": patches, "buildMetadata": ["originAnnotations"]});
        kustomization::write(place, &kustomization)?;
        let template = |file: PathBuf| rendered[names.iter().position(|name| file.ends_with(name))?].1.clone();
        rendered = kustomize(place, false)?.into_iter().map(|(text, file)| (text, file.and_then(template))).collect();
    }
    Ok(rendered)
}

/// CRDs are left out: they are long, and no node depends on one.
fn documents(output: &str) -> impl Iterator<Item = &str> {
    let all = output.strip_suffix('\n').unwrap_or(output).split("\n---\n");
    all.filter(|text| !text.contains("\nkind: CustomResourceDefinition\n"))
}

fn printed(command: &mut Command, tool: &'static str, place: &Path) -> Result<String, Failure> {
    command.current_dir(place).env("HELM_PLUGINS", place.join("no-plugins")).stdin(Stdio::null());
    match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::MissingTool(tool)),
        Err(error) => Err(Failure::Said(format!("{tool} does not start: {error}"))),
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(Failure::Said(match message(&String::from_utf8_lossy(&output.stderr)) {
            Some(message) => format!("{tool} says: {message}"),
            None => format!("{tool} fails, and its message may quote a secret; run it yourself to see why"),
        })),
    }
}

/// The end of a tool's message, on one line. `None` if it may hold a Secret's data.
fn message(stderr: &str) -> Option<String> {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"stringData|\bdata\\?"?:|/data/|literal|env source|illegally|invalid utf8"#)
            .expect("the pattern is a constant")
    });
    let is_advice = |line: &&str| line.starts_with("# Warning") || line.starts_with("Use --debug");
    let words = stderr.lines().filter(|line| !is_advice(line)).flat_map(str::split_whitespace);
    let whole = credentials::masked(&Vec::from_iter(words).join(" "));
    let start = whole.ceil_char_boundary(whole.len().saturating_sub(MESSAGE_BYTES));
    (!SECRET.is_match(&whole)).then(|| format!("{}{}", if start > 0 { "..." } else { "" }, &whole[start..]))
}
