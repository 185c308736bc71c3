//! Makes objects of one file, or of what one build has printed.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use super::delivery::Plan;
use super::locate::Recipe;
use super::tools::{Builder, Failure, Piece, Work};
use super::tree::{Tree, normalized, relative};
use super::{Error, Origin, Unread, UnreadKind, text};
use crate::input::{self, Document, File, Parsed, Source, is_object};
use crate::object::Object;

const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";
const SUBSTITUTE_KEY: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// What kustomize says when a patch, replacement or generator does not find its object.
const LACKS_OBJECT: [&str; 5] = [
    "no matches for",
    "no resource matches",
    "nothing selected",
    "cannot merge or replace",
    "cannot be mapped to a field",
];

/// The objects of one root, or of one source of a delivery.
#[derive(Default)]
pub(super) struct Output {
    /// What messages call it.
    pub title: String,
    /// The file that stands for it: a root's kustomization, or the one that holds the delivery.
    pub file: String,
    pub origin: Origin,
    pub delivery: Option<Rc<Object>>,
    pub plan: Plan,
    pub objects: Vec<Rc<Object>>,
    pub unreadable: Vec<File>,
    pub unread: Vec<Unread>,
    /// The files that hold no object, and may be values for a chart.
    pub loose: Vec<Unread>,
    pub recipe: Option<Rc<Recipe>>,
    pub failure: Option<Error>,
}

impl Output {
    pub fn unread(&self, name: &str, what: &str, kind: UnreadKind, digest: String) -> Unread {
        let Origin { relative, root, .. } = &self.origin;
        Unread {
            name: name.to_owned(),
            relative: relative.clone(),
            what: what.to_owned(),
            kind,
            digest,
            root: root.clone(),
        }
    }

    pub fn add_file(&mut self, tree: &Tree, name: &str, parsed: Parsed, origin: Origin) {
        let Parsed { text, documents, digest } = parsed;
        let file = File { source: Rc::new(Source { name: name.to_owned(), text }), documents };
        let unread = |what, kind| Unread { relative: origin.relative.clone(), ..self.unread(name, what, kind, digest) };
        match file.documents {
            Err(_) => {
                self.unread.push(unread("not YAML", UnreadKind::Fault));
                self.unreadable.push(file);
            }
            Ok(documents) if documents.is_empty() => {
                self.loose.push(unread("perhaps the values of something that is not built", UnreadKind::Source));
            }
            Ok(documents) => {
                let origin = Rc::new(origin);
                documents
                    .into_iter()
                    .for_each(|document| self.add(tree, document, file.source.clone(), origin.clone()));
            }
        }
    }

    fn add(&mut self, tree: &Tree, mut document: Document, source: Rc<Source>, origin: Rc<Origin>) {
        if let Some(metadata @ Value::Object(_)) = document.value.get_mut("metadata") {
            for field in ["labels", "annotations"].into_iter().filter(|field| self.plan.metadata[field].is_object()) {
                json_patch::merge(&mut metadata[field], &self.plan.metadata[field]);
            }
        }
        let namespace = if self.plan.namespace.is_empty() { &tree.namespace } else { &self.plan.namespace };
        self.objects.push(Object::new(document, Some(source), origin, namespace));
    }

    /// Takes the result of its job, which `builder` has run.
    pub fn finish(&mut self, tree: &Rc<Tree>, builder: &Builder) -> Result<(), Error> {
        self.recipe = Some(Rc::new(Recipe::take_from(&mut self.plan, tree, &self.file)));
        if let Some(gap) = self.plan.gap.as_ref().filter(|gap| gap.may_change_objects) {
            self.origin.doubt = Some(format!("it comes from {}, which is {}", self.title, gap.what));
        }
        let result = match (&self.plan.job.work, builder.result(&self.plan.job)) {
            (Work::Files, _) => return self.add_files(tree),
            (Work::Refused(why), _) => Err(why.clone()),
            (_, None) => Ok(()),
            (_, Some(Ok(pieces))) => pieces.iter().try_for_each(|piece| self.add_piece(tree, piece)),
            (_, Some(Err(Failure::MissingTool(tool)))) => {
                return Err(Error::MissingTool { root: self.title.clone(), tool });
            }
            // If it may fail for what was left out, it is reported as not built.
            (work, Some(Err(Failure::Said(why)))) => match &mut self.plan.gap {
                Some(gap) if matches!(work, Work::Helm(_)) || LACKS_OBJECT.iter().any(|words| why.contains(words)) => {
                    gap.what += &format!(", and does not build without that ({why})");
                    Ok(())
                }
                _ => Err(why.clone()),
            },
        };
        self.failure = result.err().map(|why| Error::Failed { root: self.title.clone(), why });
        Ok(())
    }

    fn add_files(&mut self, tree: &Tree) -> Result<(), Error> {
        let files = self.plan.job.reads.iter().map(|(file, _)| file.clone());
        let files = Vec::from_iter(files.filter(|file| !tree.is_excluded(file)));
        for (parsed, file) in Parsed::all(files.iter())?.into_iter().zip(files) {
            let origin = self.origin.below(&relative(&self.plan.job.folder, &file));
            self.add_file(tree, &tree.name(&file), parsed, origin);
        }
        Ok(())
    }

    fn add_piece(&mut self, tree: &Tree, piece: &Piece) -> Result<(), String> {
        let file = piece.file.as_ref().map(|file| normalized(&self.plan.job.folder.join(file)));
        if file.as_ref().is_some_and(|file| tree.is_excluded(file)) {
            return Ok(());
        }
        let place = || file.as_ref().map_or("an object".to_owned(), |file| tree.name(file));
        let mut secrets = BTreeSet::new();
        let documents = self.documents(&piece.text, &mut secrets).map_err(|why| format!("{}: {why}", place()))?;
        self.plan.secrets.extend(secrets);
        // A delivery's files may serve many clusters, and so may a base.
        let own = file.as_ref().filter(|file| self.delivery.is_none() && file.starts_with(&self.plan.job.folder));
        let source =
            Rc::new(Source { name: own.map_or(self.file.clone(), |file| tree.name(file)), text: String::new() });
        let origin = Rc::new(Origin { file, recipe: self.recipe.clone(), ..self.origin.clone() });
        for Document { mut value, .. } in documents {
            if let Some(Value::Object(metadata)) = value.get_mut("metadata")
                && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
                && annotations.remove(ORIGIN_ANNOTATION).is_some()
                && annotations.is_empty()
            {
                metadata.remove("annotations");
            }
            self.add(tree, Document::of(value), source.clone(), origin.clone());
        }
        Ok(())
    }

    /// Flux fills in variables in the text, so a value's type is decided afterwards.
    fn documents(&self, printed: &str, secrets: &mut BTreeSet<String>) -> Result<Vec<Document>, String> {
        let parse = |text: &str| {
            let documents = input::parse_keeping("", text.as_bytes(), is_object).documents;
            documents.map_err(|fault| format!("what is built from it cannot be read: {}", fault.problem))
        };
        let opts_out = |document: &Document| {
            ["labels", "annotations"]
                .iter()
                .any(|it| text(&document.value["metadata"][it][SUBSTITUTE_KEY]) == "disabled")
        };
        match self.recipe.as_ref().and_then(|recipe| recipe.variables.as_ref()) {
            Some(variables) if !(printed.contains(SUBSTITUTE_KEY) && parse(printed)?.iter().any(opts_out)) => {
                parse(&variables.fill(printed, secrets).map_err(|error| error.to_string())?)
            }
            _ => parse(printed),
        }
    }
}

impl Origin {
    /// The origin of a file that belongs to no repository.
    pub(crate) fn of_file(name: &str) -> Origin {
        Origin { position: name.into(), ..Default::default() }
    }

    /// The origin of what lies one step further in.
    pub(super) fn below(&self, step: &Path) -> Origin {
        Origin {
            relative: Path::new(&self.relative).join(step).display().to_string(),
            position: self.position.join(step),
            file: None,
            recipe: None,
            ..self.clone()
        }
    }
}
