//! Turns findings into a denial and warnings that the API server will pass on whole.

use super::SpecReview;
use nodeadm_checks::Finding;
use nodeadm_checks::rules::Level;
use nodeadm_checks::summarise_errors;
use nodeadm_node::FieldPath;

/// Once a response's warnings pass 4,096 characters, the API server cuts each to 256, and the fix is lost.
const ALL_WARNINGS: usize = 4000;
const ONE_WARNING: usize = 1000;
const WARNINGS: usize = 10;
const DENIAL_LINE: usize = 2000;

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn unchecked() -> Answer {
        let warning = "nodeadm-controller could not check this spec now; look at the object's Ready condition";
        Answer { denial: None, warnings: vec![warning.to_owned()] }
    }

    pub(super) fn new(mut findings: Vec<Finding>, review: &SpecReview) -> Answer {
        for finding in &mut findings {
            if review.is_template {
                finding.path.0.splice(..0, FieldPath::of("template.spec").0);
            }
            finding.problem = one_line(&finding.problem, DENIAL_LINE);
            finding.fix = one_line(&finding.fix, DENIAL_LINE);
        }
        let denial = findings.iter().any(Finding::is_error).then(|| {
            let errors = summarise_errors(&findings);
            match review.class_patches {
                Some(_) => errors + "\n(If a ClusterClass patches this, apply the class first.)",
                None => errors,
            }
        });
        findings.retain(|finding| !finding.is_error());
        // Errors that were doubted or ignored come before plain warnings.
        findings.sort_by_key(|finding| finding.rule.level == Level::Warning);
        Answer { denial, warnings: warnings(&findings) }
    }
}

fn warnings(findings: &[Finding]) -> Vec<String> {
    let (mut lines, mut room) = (Vec::new(), ALL_WARNINGS);
    for finding in findings.iter().take(WARNINGS) {
        let line = one_line(&finding.to_string(), ONE_WARNING);
        let Some(left) = room.checked_sub(line.chars().count()) else { break };
        room = left;
        lines.push(line);
    }
    if lines.len() < findings.len() {
        lines.push(format!("and {} more; kubectl nodeadm check shows them all", findings.len() - lines.len()));
    }
    lines
}

/// The API server drops a warning that holds a control character, and a terminal would obey one in a denial.
fn one_line(text: &str, most: usize) -> String {
    let mut line = String::new();
    for character in text.chars() {
        if line.len() >= most {
            return line + "...";
        } else if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
