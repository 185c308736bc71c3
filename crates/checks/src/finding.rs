//! What is wrong with a spec, where, and how to fix it. [`Finding::severity`] alone decides whether it refuses the spec.

use std::collections::BTreeSet;
use std::fmt;

use crate::rules::{self, Level, Rule};
use nodeadm_node::{FieldPath, credentials, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// Whether a problem is known to reach the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Unsure,
    Sure,
}

/// A finding never holds a referenced value, or a credential that can be recognised.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: &'static Rule,
    pub path: FieldPath,
    /// What is wrong, and what would happen on the node.
    pub problem: String,
    pub fix: String,
    pub certainty: Certainty,
    /// Whether `spec.ignoreChecks` names the rule.
    pub is_ignored: bool,
}

impl Finding {
    pub fn new(rule: &'static Rule, path: FieldPath, problem: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { rule, path, problem: problem.into(), fix: fix.into(), certainty: Certainty::Sure, is_ignored: false }
    }

    pub fn severity(&self) -> Severity {
        match (self.rule.level, self.certainty, self.is_ignored) {
            (Level::Fatal, Certainty::Sure, _) | (Level::Error, Certainty::Sure, false) => Severity::Error,
            _ => Severity::Warning,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity() == Severity::Error
    }

    /// Records that something which the asker cannot see may end the problem. `condition` names it, as in
    /// "unless a patch changes it".
    pub fn doubt(&mut self, condition: &str) {
        self.certainty = Certainty::Unsure;
        self.problem = format!("{condition}, {}", self.problem);
    }

    pub(crate) fn is_repeat_of(&self, other: &Finding) -> bool {
        self.path == other.path && self.problem == other.problem
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}; {} [{}]", self.path, self.problem, self.fix, self.rule.id)
    }
}

/// Collects findings, applies `spec.ignoreChecks` to them, and drops repeats.
#[derive(Default)]
pub struct Findings {
    found: Vec<Finding>,
    ignored: BTreeSet<String>,
    /// Whether a finding was left out for lack of room.
    is_cut_short: bool,
}

impl Findings {
    /// An ignored error becomes a warning, and an ignored warning is dropped.
    pub fn ignoring(rule_ids: &[String]) -> Findings {
        Findings { ignored: rule_ids.iter().cloned().collect(), ..Default::default() }
    }

    /// An empty collector that ignores the same rules.
    pub(crate) fn empty_like(&self) -> Findings {
        Findings { ignored: self.ignored.clone(), ..Default::default() }
    }

    pub fn add(&mut self, rule: &'static Rule, path: &FieldPath, problem: impl Into<String>, fix: impl Into<String>) {
        self.add_as(Certainty::Sure, rule, path, problem, fix);
    }

    /// Adds a finding of a rule that cannot always be sure.
    pub(crate) fn add_as(
        &mut self,
        certainty: Certainty,
        rule: &'static Rule,
        path: &FieldPath,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.extend([Finding { certainty, ..Finding::new(rule, path.clone(), problem, fix) }]);
    }

    /// Warns that a part of the spec reaches the node unchecked. `cause` follows the word "because".
    pub(crate) fn add_unchecked(&mut self, path: &FieldPath, part: &str, cause: impl fmt::Display, fix: &str) {
        self.add(&rules::UNCHECKED, path, format!("{part} was not checked, because {cause}"), fix);
    }

    pub fn extend(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for mut finding in findings {
            for text in [&mut finding.problem, &mut finding.fix].into_iter().filter(|text| text.contains('@')) {
                *text = credentials::without_logins(text);
            }
            finding.is_ignored = finding.rule.level != Level::Fatal && self.ignored.contains(finding.rule.id);
            if finding.is_ignored && (finding.rule.level == Level::Warning || finding.certainty == Certainty::Unsure) {
                continue;
            }
            // The first error of each rule is always kept, because the earlier ones may yet be ignored or doubted.
            let is_like = |held: &Finding| held.is_error() && held.rule == finding.rule;
            let has_room =
                self.found.len() < limits::FINDINGS || (finding.is_error() && !self.found.iter().any(is_like));
            let is_new = || !self.found.iter().rev().any(|held| finding.is_repeat_of(held));
            if !has_room {
                self.is_cut_short = self.is_cut_short || is_new();
            } else if is_new() {
                self.found.push(finding);
            }
        }
    }

    pub fn has_errors(&self) -> bool {
        self.found.iter().any(Finding::is_error)
    }

    pub fn into_vec(mut self) -> Vec<Finding> {
        if self.is_cut_short && !self.ignored.contains(rules::UNCHECKED.id) {
            let problem = format!("the findings after the first {} are left out", limits::FINDINGS);
            let notice = Finding::new(&rules::UNCHECKED, FieldPath::default(), problem, "mend these, and check again");
            self.found.retain(|held| !held.is_repeat_of(&notice));
            self.found.push(notice);
        }
        self.found
    }
}

/// Lists the first few errors, one to a line.
pub fn summarise_errors(findings: &[Finding]) -> String {
    const SHOWN: usize = 5;
    let errors: Vec<&Finding> = findings.iter().filter(|finding| finding.is_error()).collect();
    let mut lines: Vec<String> = errors.iter().take(SHOWN).map(ToString::to_string).collect();
    if errors.len() > SHOWN {
        lines.push(format!("and {} more", errors.len() - SHOWN));
    }
    lines.join("\n")
}
