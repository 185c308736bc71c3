//! Findings with their place in a file.

use std::ops::Range;
use std::rc::Rc;

use nodeadm_api::TEMPLATE_KIND;
use nodeadm_checks::rules::{self, Rule};
use nodeadm_checks::{Certainty, Finding, Severity};
use nodeadm_node::Segment;

use crate::build::{Spot, Wanted};
use crate::input::{File, Source};
use crate::object::Object;
use crate::schema;

pub struct Diagnostic {
    pub rule: &'static Rule,
    pub severity: Severity,
    /// Whether `spec.ignoreChecks` names the rule.
    pub is_ignored: bool,
    pub source: Rc<Source>,
    pub span: Range<usize>,
    /// Such as `NodeadmConfig/workers`, and the field in it. Empty for a fault of the file.
    pub object: String,
    pub path: String,
    pub problem: String,
    pub fix: String,
    /// Whether its object was built, in which case other objects may be built from the same line.
    pub is_built: bool,
}

impl Diagnostic {
    pub fn of(finding: &Finding, object: &Object) -> Diagnostic {
        let is_unknown_field =
            *finding.rule == rules::SCHEMA && !schema::has_field(&finding.path, object.kind() == TEMPLATE_KIND);
        let is_about_name = is_unknown_field || schema::is_about_name(finding.rule);
        let path = [&[Segment::Key("spec".into())], &finding.path.0[..]].concat();
        let in_cluster =
            || Spot { source: Rc::new(Source { name: "<cluster>".to_owned(), text: String::new() }), span: 0..0 };
        let Spot { source, span } = object
            .spot(Wanted { path: &path, is_key: is_about_name, problem: &finding.problem })
            .unwrap_or_else(in_cluster);
        Diagnostic {
            object: format!("{}/{}", object.kind(), object.name()),
            path: finding.path.to_string(),
            is_built: object.origin.recipe.is_some(),
            ..Diagnostic::in_file(finding, source, span)
        }
    }

    fn in_file(finding: &Finding, source: Rc<Source>, span: Range<usize>) -> Diagnostic {
        Diagnostic {
            rule: finding.rule,
            severity: finding.severity(),
            is_ignored: finding.is_ignored,
            source,
            span,
            object: String::new(),
            path: String::new(),
            problem: finding.problem.clone(),
            fix: finding.fix.clone(),
            is_built: false,
        }
    }

    pub(crate) fn repeated_keys(object: &Object) -> impl Iterator<Item = Diagnostic> {
        object.document.repeated_keys.iter().map(move |span| {
            let problem = "this key is given twice, so its earlier value would be lost";
            let finding = Finding::new(&rules::SYNTAX, Default::default(), problem, "keep one");
            Diagnostic { span: span.clone(), path: String::new(), ..Diagnostic::of(&finding, object) }
        })
    }

    /// A folder often holds files that are not manifests, such as Helm's templates. So a syntax error is sure to matter
    /// only in a file that names one of our kinds.
    pub fn unreadable(file: &File) -> Option<Diagnostic> {
        let fault = file.documents.as_ref().err()?;
        let is_limit = *fault.rule == rules::INPUT_LIMIT;
        let fix = if is_limit {
            "split or simplify the file"
        } else {
            "correct it; if it is a template, pass what it renders to"
        };
        let mut finding = Finding::new(fault.rule, Default::default(), &fault.problem, fix);
        if !is_limit && !["NodeadmConfig", "EKSConfig"].iter().any(|kind| file.source.text.contains(kind)) {
            finding.certainty = Certainty::Unsure;
        }
        Some(Diagnostic::in_file(&finding, file.source.clone(), fault.offset..fault.offset + 1))
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Sorts by file and place. A finding in a template or base that several groups share is kept once, at its gravest.
pub fn in_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let key = |diagnostic: &Diagnostic| {
        let object = if diagnostic.is_built { String::new() } else { diagnostic.object.clone() };
        (diagnostic.source.name.clone(), diagnostic.span.start, object, diagnostic.problem.clone())
    };
    diagnostics.sort_by_cached_key(|diagnostic| (key(diagnostic), !diagnostic.is_error(), diagnostic.is_ignored));
    diagnostics.dedup_by_key(|diagnostic| key(diagnostic));
    diagnostics
}
