//! `explain`: what a rule looks for, why, and how to satisfy it.

use std::io;

use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use nodeadm_checks::rules::{self, Level, Rule};
use nodeadm_node::{quoted, suggest};

use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// A rule's id, as a finding shows it. Without one, every rule is listed
    #[arg(value_parser = parse_rule, add = ArgValueCandidates::new(candidates))]
    rule: Option<&'static Rule>,
}

fn parse_rule(id: &str) -> Result<&'static Rule, String> {
    rules::by_id(id).ok_or_else(|| {
        let fix = suggest::fix(id, rules::ids(), "`kubectl nodeadm explain` lists them");
        format!("there is no rule {}; {fix}", quoted(id))
    })
}

fn candidates() -> Vec<CompletionCandidate> {
    rules::ALL.iter().map(|rule| CompletionCandidate::new(rule.id).help(Some(rule.summary.into()))).collect()
}

pub fn run(options: &Options) -> io::Result<()> {
    // The text is all our own, and masking would spoil the example of a password in a URL.
    output::stdout().unmasked(&options.rule.map_or_else(list, explanation))
}

fn list() -> String {
    let width = rules::ids().map(str::len).max().unwrap_or_default();
    let row = |rule: &Rule| format!("  {:width$}  {:13}  {}\n", rule.id, rule.level.to_string(), rule.summary);
    let topics =
        rules::TOPICS.iter().map(|topic| format!("{}\n{}", topic.title, String::from_iter(topic.rules().map(row))));
    topics.collect::<Vec<_>>().join("\n")
}

fn explanation(rule: &Rule) -> String {
    let Rule { id, level, summary, reason, example, fix } = rule;
    let mut text = format!("{id} ({level})\n\n{summary}\n{reason}\n\n");
    if !example.is_empty() {
        text += &format!("Example:\n{}\n", String::from_iter(example.lines().map(|line| format!("    {line}\n"))));
    }
    let ignoring = match level {
        Level::Fatal => "spec.ignoreChecks cannot lift this rule.",
        Level::Error => "Listing the id in spec.ignoreChecks turns its errors into warnings.",
        Level::Warning => "Listing the id in spec.ignoreChecks hides its warnings about that spec.",
    };
    format!("{text}Fix: {fix}\n\n{ignoring}")
}
