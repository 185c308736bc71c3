//! Text for people, and JSON, SARIF and GitHub's annotations for programs.

use std::io::{self, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use clap::ValueEnum;
use nodeadm_userdata::rules;
use serde_json::{Value, json};

use super::Diagnostic;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "human")]
    Text,
    Json,
    Sarif,
    Github,
}

/// The line that a diagnostic starts in. Numbers count from 1.
struct Location<'a> {
    line: usize,
    text: &'a str,
    /// Within `text`.
    span: Range<usize>,
    columns: Range<usize>,
}

/// `diagnostics` must be in order, so that each file's lines are counted once.
fn locate(diagnostics: &[Diagnostic]) -> impl Iterator<Item = (&Diagnostic, Location<'_>)> {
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
            Location {
                line,
                text: &text[line_start..line_end],
                span: start - line_start..end - line_start,
                columns: column(start)..column(end),
            },
        )
    })
}

pub fn print(diagnostics: &[Diagnostic], format: Format, out: &mut impl Write) -> io::Result<()> {
    let level = |diagnostic: &Diagnostic| if diagnostic.is_error() { "error" } else { "warning" };
    let message = |diagnostic: &Diagnostic| {
        format!("{}: {}; {}", diagnostic.path, diagnostic.problem, diagnostic.fix).trim_start_matches(": ").to_owned()
    };
    match format {
        Format::Text => {
            locate(diagnostics).try_for_each(|(diagnostic, at)| writeln!(out, "{}\n", snippet(diagnostic, &at)))
        }
        Format::Github => locate(diagnostics).try_for_each(|(diagnostic, at)| {
            let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
            let file = escape(&diagnostic.source.name).replace(':', "%3A").replace(',', "%2C");
            let place = format!("file={file},line={},col={},endColumn={}", at.line, at.columns.start, at.columns.end);
            writeln!(
                out,
                "::{} {place},title={}::{}",
                level(diagnostic),
                diagnostic.rule.id,
                escape(&message(diagnostic))
            )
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
            writeln!(out, "{:#}", json!({"findings": findings.collect::<Value>()}))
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
            writeln!(
                out,
                "{:#}",
                json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
            )
        }
    }
}

fn snippet(diagnostic: &Diagnostic, at: &Location) -> String {
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let is_private = *diagnostic.rule == rules::CREDENTIALS_IN_NODECONFIG || *diagnostic.rule == rules::PROXY;
    // The line would put the credential into a build log.
    let (text, span) =
        if is_private { (&at.text[..at.span.start], at.span.start..at.span.start) } else { (at.text, at.span.clone()) };
    let label = Some(&diagnostic.path).filter(|path| !path.is_empty());
    let source = Snippet::source(text)
        .line_start(at.line)
        .path(&diagnostic.source.name)
        .annotation(AnnotationKind::Primary.span(span).label(label));
    let report = level
        .primary_title(&diagnostic.problem)
        .id(diagnostic.rule.id)
        .element(source)
        .element(Level::HELP.message(&diagnostic.fix));
    Renderer::styled().render(&[report])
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
