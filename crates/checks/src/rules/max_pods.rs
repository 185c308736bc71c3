//! `maxPodsExpression`, which nodeadm silently gives up on when it fails.

use crate::{Certainty, Findings, rules};
use nodeadm_node::capacity::expression::{self, Evaluation, NotEvaluated, Outcome, VARIABLES};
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

enum Assessment {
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
    let path = FieldPath::of("kubelet.maxPodsExpression");
    let mut unchecked = |cause: &str, fix: &str| findings.add_unchecked(&path, "this expression", cause, fix);
    let assessment = match expression::evaluate(expression) {
        Ok(evaluation) => assess(&evaluation),
        Err(NotEvaluated::MayLoop) => {
            return unchecked("it has a list or a map", "write it with arithmetic and ?: alone");
        }
        Err(NotEvaluated::TooComplex) => return unchecked("it is too complex for our parser", "simplify it"),
        Err(NotEvaluated::NotCel) => fails(
            Certainty::Sure,
            "this is not a CEL expression",
            "write one such as (default_enis - 1) * (ips_per_eni - 1) + 2",
        ),
    };
    match assessment {
        Assessment::Sound => {}
        Assessment::Fails { certainty, problem, fix } => {
            let problem = format!("{problem}, so nodeadm would silently use its standard value");
            findings.add_as(certainty, &rules::MAX_PODS_EXPRESSION, &path, problem, fix);
        }
        Assessment::Uncapped(pods) => {
            let problem = format!(
                "this has no cap, and nodeadm reserves memory for every pod that it allows: {} MiB for {pods} pods on an \
                 m5.4xlarge, and on many types more than they have",
                mib_reserved_for(pods)
            );
            findings.add(
                &rules::POD_RESERVATION,
                &path,
                problem,
                "replace it with kubelet.podCapacity, which has a limit",
            );
        }
    }
}

fn fails(certainty: Certainty, problem: impl Into<String>, fix: impl Into<String>) -> Assessment {
    Assessment::Fails { certainty, problem: problem.into(), fix: fix.into() }
}

fn assess(evaluation: &Evaluation) -> Assessment {
    if let Some(unknown) = evaluation.variables.iter().map(String::as_str).find(|name| !VARIABLES.contains(name)) {
        let fix = suggest::fix(unknown, VARIABLES, &format!("use {}", VARIABLES.join(", ")));
        return fails(Certainty::Sure, format!("there is no variable {}", quoted(unknown)), fix);
    }
    let is_unknown = |name: &&str| name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(name);
    if let Some(unknown) = evaluation.functions.iter().map(String::as_str).find(is_unknown) {
        let problem = format!("nodeadm has no function {}", quoted(unknown));
        return fails(Certainty::Sure, problem, "write a < b ? a : b for a minimum");
    }
    let all = evaluation.outcomes();
    let outcomes =
        Vec::from_iter([T3_NANO, M5_LARGE, M5_4XLARGE, M5_24XLARGE].iter().filter_map(|it| all.get(it).copied()));
    let failures = outcomes.iter().filter(|outcome| !matches!(outcome, Outcome::Pods(_))).count();
    let fix = "make it a whole number above zero; CEL does not mix whole numbers and fractions";
    match outcomes[..] {
        [.., Outcome::Pods(large), Outcome::Pods(largest)] if is_uncapped(large, largest) => {
            Assessment::Uncapped(large)
        }
        _ if failures == outcomes.len() => fails(Certainty::Sure, "this gives no pod count", fix),
        _ if failures > 0 => fails(Certainty::Unsure, "this gives no pod count on some instance types", fix),
        _ => Assessment::Sound,
    }
}

/// Whether the count is several times the standard one on an m5.4xlarge, and still grows on an m5.24xlarge.
fn is_uncapped(large: u32, largest: u32) -> bool {
    large > 4 * M5_4XLARGE.standard_pods() && largest > large
}
