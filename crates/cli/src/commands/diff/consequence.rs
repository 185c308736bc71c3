//! What a change does to a node group, summed up from what each of its parts does.

/// Each variant outweighs those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consequence {
    #[default]
    Nothing,
    NewNodes,
    InPlace,
    Scaled,
    Unknown,
    Replaced,
    Removed,
    Refused,
}

impl Consequence {
    /// Its name in JSON, and its words in text.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Consequence::Nothing => ("nothing", "nothing changes on any node"),
            Consequence::NewNodes => ("new-nodes", "new nodes only"),
            Consequence::InPlace => ("in-place", "running nodes change in place"),
            Consequence::Scaled => ("scale", "nodes added or deleted"),
            Consequence::Unknown => ("unknown", "cannot tell"),
            Consequence::Replaced => ("replace", "every node replaced"),
            Consequence::Removed => ("removed", "removed"),
            Consequence::Refused => ("refused", "refused"),
        }
    }
}

/// What one part of a change does.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub consequence: Consequence,
    /// If false, the consequence is the most that can happen.
    pub is_certain: bool,
    pub why: String,
}

impl Effect {
    pub fn certain(consequence: Consequence, why: impl Into<String>) -> Effect {
        Effect { consequence, is_certain: true, why: why.into() }
    }

    pub fn possible(at_most: Consequence, why: impl Into<String>) -> Effect {
        Effect { consequence: at_most, is_certain: false, why: why.into() }
    }

    /// Weakens the effect for a node group that `setting` keeps from replacing its nodes.
    pub fn without_replacing(self, setting: &str) -> Effect {
        if self.consequence != Consequence::Replaced {
            return self;
        }
        Effect { consequence: Consequence::NewNodes, why: format!("{}, but {setting}", self.why), ..self }
    }
}

/// The gravest certain effect, unless a possible one is graver still.
pub fn sum(effects: Vec<Effect>) -> (Consequence, String) {
    let (certain, possible): (Vec<Effect>, Vec<Effect>) = effects.into_iter().partition(|effect| effect.is_certain);
    let gravest = certain.iter().map(|effect| effect.consequence).max().unwrap_or(Consequence::Nothing);
    let graver: Vec<&Effect> = possible.iter().filter(|effect| effect.consequence > gravest).collect();
    if graver.is_empty() {
        (gravest, reasons(certain.iter().filter(|effect| effect.consequence == gravest)))
    } else {
        (Consequence::Unknown, reasons(graver.into_iter()))
    }
}

/// Adds to a sum what happens to the running nodes. That happens beside the rest, so every reason and doubt is kept.
pub fn with_running(rest: (Consequence, String), running: &[Effect]) -> (Consequence, String) {
    if rest.0 == Consequence::Refused {
        return rest;
    }
    let each = running.iter().map(|effect| if effect.is_certain { effect.consequence } else { Consequence::Unknown });
    let all: Vec<Effect> = [Effect::certain(rest.0, rest.1)].into_iter().chain(running.iter().cloned()).collect();
    (each.fold(rest.0, Ord::max), reasons(all.iter()))
}

fn reasons<'a>(effects: impl Iterator<Item = &'a Effect>) -> String {
    let mut reasons: Vec<&str> = effects.map(|effect| effect.why.as_str()).filter(|why| !why.is_empty()).collect();
    reasons.dedup();
    reasons.truncate(5);
    reasons.join("; ")
}

#[cfg(test)]
mod tests {
    use super::Consequence::*;
    use super::*;

    #[test]
    fn a_doubt_counts_only_if_it_could_make_things_worse() {
        let rows = [
            (Nothing, NewNodes, Unknown),
            (NewNodes, NewNodes, NewNodes),
            (NewNodes, Replaced, Unknown),
            (Replaced, Replaced, Replaced),
            (Replaced, Refused, Unknown),
            (Refused, Replaced, Refused),
        ];
        for (certain, possible, wanted) in rows {
            assert_eq!(sum(vec![Effect::certain(certain, "a"), Effect::possible(possible, "b")]).0, wanted);
        }
    }
}
