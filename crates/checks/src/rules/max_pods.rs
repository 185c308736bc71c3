//! `maxPodsExpression`, which nodeadm silently gives up on when it fails.

use cel::Program;

use crate::{Certainty, Findings, rules};
use nodeadm_node::capacity::expression::{self, NotRun, Outcome, VARIABLES};
use nodeadm_node::capacity::instance_type::Interfaces;
use nodeadm_node::capacity::mib_reserved_for;
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, suggest};

const T3_NANO: Interfaces = Interfaces { enis: 2, addresses_per_eni: 2 };
const M5_LARGE: Interfaces = Interfaces { enis: 3, addresses_per_eni: 10 };
const M5_4XLARGE: Interfaces = Interfaces { enis: 8, addresses_per_eni: 30 };
const M5_24XLARGE: Interfaces = Interfaces { enis: 15, addresses_per_eni: 50 };
/// nodeadm's environment is plain CEL, without the extensions that bring `min` and `math`.
const FUNCTIONS: [&str; 8] = ["int", "uint", "double", "string", "bool", "dyn", "size", "type"];

enum Verdict {
    Sound,
    /// nodeadm would not use the expression.
    Fails {
        certainty: Certainty,
        problem: String,
        fix: String,
    },
    /// Holds the count on an m5.4xlarge.
    Uncapped(u32),
}

pub(super) fn check(expression: &str, findings: &mut Findings) {
    if expression.is_empty() {
        return;
    }
    let verdict = match expression::with_program(expression, judge) {
        Ok(verdict) => verdict,
        Err(NotRun::MayLoop) => Verdict::Sound,
        Err(NotRun::TooLong) => fails(Certainty::Unsure, "this is too long to check; if it fails", "shorten it"),
        Err(NotRun::NotCel) => fails(
            Certainty::Sure,
            "this is not a CEL expression",
            "write one such as (default_enis - 1) * (ips_per_eni - 1) + 2",
        ),
    };
    let path = FieldPath::of("kubelet.maxPodsExpression");
    match verdict {
        Verdict::Sound => {}
        Verdict::Fails { certainty, problem, fix } => {
            let problem = format!("{problem}, so nodeadm would silently use its standard value");
            findings.add_as(certainty, &rules::MAX_PODS_EXPRESSION, &path, problem, fix);
        }
        Verdict::Uncapped(pods) => {
            let problem = format!(
                "this has no cap, and nodeadm reserves memory for every pod that it allows: {} MiB for {pods} pods on an \
                 m5.4xlarge, and on many types more than they have",
                mib_reserved_for(pods)
            );
            findings.add(&rules::POD_RESERVATION, &path, problem, "use kubelet.podCapacity, which has a limit");
        }
    }
}

fn fails(certainty: Certainty, problem: impl Into<String>, fix: impl Into<String>) -> Verdict {
    Verdict::Fails { certainty, problem: problem.into(), fix: fix.into() }
}

fn judge(program: &Program) -> Verdict {
    let references = program.references();
    if let Some(unknown) = references.variables().into_iter().filter(|name| !VARIABLES.contains(name)).min() {
        let fix = suggest::fix(unknown, VARIABLES, &format!("use {}", VARIABLES.join(", ")));
        return fails(Certainty::Sure, format!("there is no variable {}", quoted(unknown)), fix);
    }
    let is_unknown = |name: &&str| name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(name);
    if let Some(unknown) = references.functions().into_iter().filter(is_unknown).min() {
        let problem = format!("nodeadm has no function {}", quoted(unknown));
        return fails(Certainty::Sure, problem, "write a < b ? a : b for a minimum");
    }
    let outcomes = expression::evaluate(program, [T3_NANO, M5_LARGE, M5_4XLARGE, M5_24XLARGE]);
    let failures = outcomes.iter().filter(|outcome| !matches!(outcome, Outcome::Pods(_))).count();
    let fix = "make it a whole number above zero; CEL does not mix whole numbers and fractions";
    match outcomes[..] {
        [.., Outcome::Pods(large), Outcome::Pods(largest)] if is_uncapped(large, largest) => Verdict::Uncapped(large),
        _ if failures == outcomes.len() => fails(Certainty::Sure, "this gives no pod count", fix),
        _ if failures > 0 => fails(Certainty::Unsure, "this gives no pod count on some instance types", fix),
        _ => Verdict::Sound,
    }
}

/// Several times the standard count on an m5.4xlarge, and still growing on an m5.24xlarge.
fn is_uncapped(large: u32, largest: u32) -> bool {
    large > 4 * M5_4XLARGE.standard_pods() && largest > large
}
