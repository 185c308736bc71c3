//! Text for people, and JSON, SARIF and GitHub's annotations for programs.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use clap::ValueEnum;
use nodeadm_checks::rules;
use nodeadm_node::credentials::{self, HIDDEN};
use serde_json::{Value, json};

use crate::output::{Log, escape, inline};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::secrets::{self, Variables};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "human")]
    Text,
    Json,
    Sarif,
    Github,
}

/// The line that a diagnostic starts in. Numbers count from 1.
struct Location {
    line: usize,
    /// Where the line is in the file. `span` is where its marked part is.
    bytes: Range<usize>,
    span: Range<usize>,
    columns: Range<usize>,
}

/// `diagnostics` must be in order, so that each file's lines are counted once.
fn locate(diagnostics: &[Diagnostic]) -> impl Iterator<Item = (&Diagnostic, Location)> {
    let (mut file, mut counted, mut line) = ("", 0, 1);
    diagnostics.iter().map(move |diagnostic| {
        let text = &diagnostic.source.text;
        let start = text.floor_char_boundary(diagnostic.span.start);
        if file != diagnostic.source.name || start < counted {
            (file, counted, line) = (&diagnostic.source.name, 0, 1);
        }
        line += text[counted..start].matches('\n').count();
        counted = start;
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |newline| start + newline);
        let end = text.ceil_char_boundary(diagnostic.span.end.clamp(start, line_end));
        let column = |offset: usize| text[line_start..offset].chars().count() + 1;
        (
            diagnostic,
            Location { line, bytes: line_start..line_end, span: start..end, columns: column(start)..column(end) },
        )
    })
}

pub fn print(diagnostics: &[Diagnostic], format: Format, out: &mut Log) -> io::Result<()> {
    let level = |diagnostic: &Diagnostic| if diagnostic.is_error() { "error" } else { "warning" };
    let message = |diagnostic: &Diagnostic| {
        format!("{}: {}; {}", diagnostic.path, diagnostic.problem, diagnostic.fix).trim_start_matches(": ").to_owned()
    };
    match format {
        Format::Text => {
            let mut hidden = HashMap::new();
            locate(diagnostics).try_for_each(|(diagnostic, at)| {
                let (text, is_of_file) = (&diagnostic.source.text, diagnostic.object.is_empty());
                let hidden = hidden.entry((Rc::as_ptr(&diagnostic.source), is_of_file)).or_insert_with(|| {
                    if is_of_file { secrets::in_unreadable(text) } else { secrets::in_yaml(text, Variables::All) }
                });
                out.laid_out(&(snippet(diagnostic, &at, hidden) + "\n"))
            })
        }
        Format::Github => locate(diagnostics).try_for_each(|(diagnostic, at)| {
            let [line, column, end] = [at.line, at.columns.start, at.columns.end].map(|number| number.to_string());
            let (file, title) = (diagnostic.source.name.as_str(), diagnostic.rule.id);
            let properties = [("file", file), ("line", &line), ("col", &column), ("endColumn", &end), ("title", title)];
            out.annotation(level(diagnostic), &properties, &message(diagnostic))
        }),
        Format::Json => {
            let findings = locate(diagnostics).map(|(diagnostic, at)| {
                json!({
                    "rule": diagnostic.rule.id,
                    "severity": level(diagnostic),
                    "file": diagnostic.source.name,
                    "line": at.line,
                    "column": at.columns.start,
                    "object": diagnostic.object,
                    "path": diagnostic.path,
                    "message": diagnostic.problem,
                    "fix": diagnostic.fix,
                })
            });
            out.json(json!({"findings": findings.collect::<Value>()}))
        }
        Format::Sarif => {
            let results = locate(diagnostics).map(|(diagnostic, at)| {
                let region = json!({"startLine": at.line, "startColumn": at.columns.start, "endColumn": at.columns.end});
                json!({
                    "ruleId": diagnostic.rule.id,
                    "level": level(diagnostic),
                    "message": {"text": message(diagnostic)},
                    "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri(&diagnostic.source.name)}, "region": region}}],
                })
            });
            let rules =
                rules::ALL.iter().map(|rule| json!({"id": rule.id, "shortDescription": {"text": rule.summary}}));
            let driver = json!({"name": "kubectl-nodeadm", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()});
            let run = json!({"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results.collect::<Value>()});
            out.json(
                json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}),
            )
        }
    }
}

/// `hidden` is what the file must not show, in order.
fn snippet(diagnostic: &Diagnostic, at: &Location, hidden: &[Range<usize>]) -> String {
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let (text, span) = shown_line(diagnostic, at, hidden);
    let [file, path, problem, fix] =
        [&diagnostic.source.name, &diagnostic.path, &diagnostic.problem, &diagnostic.fix].map(|text| inline(text));
    let label = Some(&path).filter(|path| !path.is_empty());
    let source = Snippet::source(&text)
        .line_start(at.line)
        .path(&file)
        .annotation(AnnotationKind::Primary.span(span.clone()).label(label));
    let report =
        level.primary_title(&problem).id(diagnostic.rule.id).element(source).element(Level::HELP.message(&fix));
    // Masks and escapes move the mark, and an editor needs the file's own column.
    let [shown, real] =
        [text[..span.start].chars().count() + 1, at.columns.start].map(|column| format!(":{}:{column}\n", at.line));
    Renderer::styled().render(&[report]).replacen(&shown, &real, 1)
}

/// The line, masked and escaped, and its marked part.
fn shown_line(diagnostic: &Diagnostic, at: &Location, hidden: &[Range<usize>]) -> (String, Range<usize>) {
    let text = &diagnostic.source.text;
    let first = hidden.partition_point(|range| range.end <= at.bytes.start);
    let on_line = hidden[first..].iter().take_while(|range| range.start < at.bytes.end);
    let mut hidden: Vec<_> =
        on_line.map(|range| range.start.max(at.bytes.start)..range.end.min(at.bytes.end)).collect();
    // The finding may know what the file does not tell, as of a variable that ends up in a password.
    let is_private = [&rules::CREDENTIALS_IN_NODECONFIG, &rules::PROXY].contains(&diagnostic.rule)
        || secrets::is_secret_path(&diagnostic.path, Variables::All);
    if is_private && !text[at.span.end..].starts_with(':') {
        hidden.push(at.span.clone());
    }
    let hidden = credentials::merged(hidden);
    let around = |offset: usize| hidden.iter().find(|range| range.start < offset && offset < range.end);
    let start = around(at.span.start).map_or(at.span.start, |range| range.start);
    let end = around(at.span.end).map_or(at.span.end, |range| range.end);
    let [before, marked, after] = [at.bytes.start..start, start..end, end..at.bytes.end].map(|part| {
        let inside = hidden.iter().filter(|range| part.contains(&range.start));
        let inside: Vec<_> = inside.map(|range| range.start - part.start..range.end - part.start).collect();
        escape::controls(&credentials::replaced(&text[part], &inside, HIDDEN))
    });
    (format!("{before}{marked}{after}"), before.len()..before.len() + marked.len())
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.bytes().map(encode).collect()
}
