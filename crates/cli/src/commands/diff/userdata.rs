//! What a change of a group's userdata does, by the controller's own table.

use std::collections::BTreeSet;

use nodeadm_api::keys;
use nodeadm_api::spec::{Spec, UpdatePolicy};
use nodeadm_lifecycle::change::{self, Consumer};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::rollout::{self, Decision, Record};
use nodeadm_lifecycle::rollout_after;
use nodeadm_node::encoding::digest_fields;
use nodeadm_node::{Fingerprint, Inputs, NodeDigest, References, Setting, describe};
use serde_json::json;

use super::applied::surely_differ;
use super::consequence::Consequence::{NewNodes, Nothing, Replaced};
use super::consequence::Effect;
use super::hidden::{self, Producers};
use super::side::{Config, Side};
use nodeadm_manifests::input::has_variable;
use nodeadm_manifests::live;

pub struct Change {
    pub name: String,
    pub old: Option<Setting>,
    pub new: Option<Setting>,
}

impl Change {
    /// Whether a variable stands where there was none, or the reverse, so that it may be no change at all.
    fn is_in_doubt(&self) -> bool {
        let [old, new] =
            [&self.old, &self.new].map(|setting| setting.as_ref().map(|it| String::from_utf8_lossy(&it.value)));
        let (Some(old), Some(new)) = (old, new) else { return false };
        let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
        old.len() == new.len()
            && old.iter().zip(new).all(|(old, new)| *old == new || has_variable(old) != has_variable(new))
    }
}

pub fn changes(old: Option<Inputs>, new: Inputs) -> Vec<Change> {
    let (mut was, mut is) = (old.map(describe).unwrap_or_default(), describe(new));
    let names: BTreeSet<String> = was.keys().chain(is.keys()).cloned().collect();
    let changes = names.into_iter().map(|name| Change { old: was.remove(&name), new: is.remove(&name), name });
    changes
        .filter(|change| change.old.as_ref().map(|old| &old.value) != change.new.as_ref().map(|new| &new.value))
        .collect()
}

/// One group's config, before and after.
pub struct Comparison<'a> {
    pub old: &'a Side<'a>,
    pub was: &'a Config,
    pub new: &'a Side<'a>,
    pub is: &'a Config,
}

impl Comparison<'_> {
    pub fn effects(&self, producers: &[Producers; 2]) -> Result<(Vec<Effect>, Vec<Change>), live::Error> {
        let (before, after) = (self.was.evaluation.inputs(), self.is.evaluation.inputs());
        let (mut references, mut doubts): (References, Vec<String>) = (after.references.clone(), Vec::new());
        for (reference, value) in &mut references {
            if let Some(earlier) = before.references.get(reference)
                && let Some(doubt) = hidden::doubt([(self.old, self.was), (self.new, self.is)], reference, producers)?
            {
                // All else is compared as if it stayed.
                value.clone_from(earlier);
                doubts.push(doubt);
            }
        }
        let after = Inputs { references: &references, ..after };
        let [written_before, written_after] =
            [self.was, self.is].map(|config| &config.group.source.document.value["spec"]);
        let is_same = (written_before, before.cluster, before.node_group, before.references)
            == (written_after, after.cluster, after.node_group, after.references);
        let is_same_owner = self.old.object.document.value == self.new.object.document.value;
        if is_same && is_same_owner && doubts.is_empty() && !self.old.inventory.has_cluster() {
            return Ok((Vec::new(), Vec::new()));
        }
        let changes = if is_same { Vec::new() } else { changes(Some(before), after) };
        let mut effects = Vec::from_iter(self.of_policy());
        let Some([published, wanted]) = self.digests(after, &changes)? else {
            effects.push(self.of_refused(is_same));
            return Ok((effects, changes));
        };
        let mut effect = self.decide(&published, &wanted);
        let is_rendered = self.is.evaluation.rendered.is_some() && self.was.evaluation.rendered.is_some();
        let is_only_variables = if changes.is_empty() {
            !is_rendered && written_before != written_after && !surely_differ(written_before, written_after)
        } else {
            changes.iter().all(Change::is_in_doubt)
        };
        if is_only_variables {
            effect = Effect::possible(
                self.decide(&published, &altered(&wanted, true)).consequence,
                "a setting holds a variable whose value is not at hand",
            );
        }
        effects.push(effect);
        let at_most = self.decide(&published, &altered(&wanted, false)).consequence;
        effects.extend(doubts.into_iter().map(|doubt| Effect::possible(at_most, doubt)));
        Ok((effects, changes))
    }

    /// Of what is published and what is wanted. `None` if either is refused.
    fn digests(&self, after: Inputs, changes: &[Change]) -> Result<Option<[Digests; 2]>, live::Error> {
        let (was, is) = (&self.was.evaluation, &self.is.evaluation);
        let stored = self.stored()?;
        let is_refused = |config: &Config| config.evaluation.findings.iter().any(|finding| finding.is_error());
        if is_refused(self.is) || (is_refused(self.was) && stored.is_none()) {
            return Ok(None);
        }
        let again = (after.references != is.inputs().references).then(|| nodeadm_checks::judge(after.into()).ok());
        let wanted = again.as_ref().map_or(is.rendered.as_ref(), Option::as_ref);
        Ok(Some(match (stored, &was.rendered, wanted) {
            (Some(mut stored), published, Some(wanted)) => {
                // The controller gives a Secret the digest of its node as soon as it finds the inputs unchanged.
                if let Some(published) = published.as_ref().filter(|it| it.fingerprint.same_inputs(&stored.fingerprint))
                {
                    stored = published.fingerprint.clone().into();
                }
                [stored, wanted.fingerprint.clone().into()]
            }
            (None, Some(published), Some(wanted)) => [published, wanted].map(|it| it.fingerprint.clone().into()),
            // It renders only once its variables are filled in, so the settings stand for the bytes.
            _ => [(was.inputs(), ""), (after, if changes.is_empty() { "" } else { "changed" })].map(
                |(inputs, userdata)| {
                    let spec = json!(Spec {
                        update_policy: None,
                        annotate_for_autoscaler: None,
                        ignore_checks: Vec::new(),
                        ..inputs.spec.clone()
                    })
                    .to_string();
                    let (spec, whole) = (digest_fields([spec]), userdata.to_owned());
                    let node = Some(NodeDigest { whole, settings: spec.clone() });
                    Fingerprint { spec, references: userdata.into(), node }.into()
                },
            ),
        }))
    }

    /// A live config may be holding a change back, so its Secret counts and not its spec.
    fn stored(&self) -> Result<Option<Digests>, live::Error> {
        let source = &self.was.group.source;
        let name = match self.old.topology().and_then(|topology| topology.live_owner.as_ref()) {
            Some(owner) => owner.text("/spec/template/spec/bootstrap/dataSecretName"),
            None if source.source.is_none() => source.text("/status/dataSecretName"),
            None => "",
        };
        Ok(self.old.inventory.get("", "Secret", name, source)?.map(|secret| Digests::of_secret(&secret.metadata())))
    }

    fn of_refused(&self, is_same: bool) -> Effect {
        if is_same || self.is.evaluation.rendered.is_none() {
            return Effect::certain(Nothing, "it is refused, so the last good userdata stays");
        }
        let at_most = self.decide(&Digests::default(), &altered(&Digests::default(), true));
        if at_most.consequence != Replaced {
            return at_most;
        }
        Effect::possible(Replaced, "it was refused before, and the last good userdata is not at hand")
    }

    fn policies(&self) -> [UpdatePolicy; 2] {
        [self.was, self.is].map(|config| config.evaluation.spec.update_policy.unwrap_or_default())
    }

    fn consumer(&self) -> Consumer {
        self.is.group.owner.as_ref().map_or(Consumer::Pool, |owner| Consumer::of(owner.view()))
    }

    /// Files do not show whether a pool is holding a change that another policy would release.
    fn of_policy(&self) -> Option<Effect> {
        let [was, is] = self.policies();
        let has_references = !self.is.evaluation.inputs().references.is_empty();
        let may_hold = was == UpdatePolicy::Freeze
            || (was == UpdatePolicy::NewNodes && self.consumer() == Consumer::ManagedNodeGroup && has_references);
        if was == is || !may_hold || self.is.group.is_template() || self.old.inventory.has_cluster() {
            return None;
        }
        let at_most = self.decide(&Digests::default(), &altered(&Digests::default(), true)).consequence;
        Some(Effect::possible(
            at_most,
            "the new updatePolicy publishes any change that the old one has held; compare with the cluster",
        ))
    }

    fn decide(&self, published: &Digests, wanted: &Digests) -> Effect {
        if self.is.group.is_template() {
            return self.decide_rollout(published, wanted);
        }
        let (consequence, why) =
            match change::effect(self.consumer(), self.policies()[1], &published.fingerprint, &wanted.fingerprint) {
                change::Effect::None | change::Effect::SameNode => (Nothing, ""),
                change::Effect::Held(_, why) => (Nothing, why),
                change::Effect::Renamed => (Replaced, "updatePolicy is Replace"),
                change::Effect::Rewritten if self.consumer() == Consumer::ManagedNodeGroup => {
                    (Replaced, "any change to a managed node group's userdata replaces its nodes")
                }
                change::Effect::Rewritten if self.is.group.owner.is_none() => {
                    (NewNodes, "nothing at hand refers to it, and a managed node group would roll")
                }
                change::Effect::Rewritten => (NewNodes, "running instances keep their userdata"),
            };
        Effect::certain(consequence, why)
    }

    fn decide_rollout(&self, published: &Digests, wanted: &Digests) -> Effect {
        let (group, [was, is]) = (&self.is.group, self.policies());
        // The salt only hides a stored record's digests, and these are not stored.
        let record = |next_node| Record::new("", group.api_group, group.source.name(), next_node);
        let last = (was == UpdatePolicy::Replace).then(|| record(published));
        let [before, after] = [self.old, self.new].map(|side| &side.object.document.value);
        let is_from_manifest = self.new.object.source.is_some() || self.new.topology().is_some();
        let is_blocked = if is_from_manifest {
            !rollout_after::value(after).is_empty()
        } else {
            rollout_after::applier(after).is_some()
        };
        let is_unblocked = last.is_some() && is == UpdatePolicy::Replace && !is_blocked;
        let is_owed = self
            .old
            .object
            .metadata()
            .annotations
            .get(keys::ROLLED)
            .and_then(Record::parse)
            .is_some_and(|it| it.owed_at.is_some());
        match rollout::decide(is, last.as_ref(), &record(wanted), "") {
            Decision::Roll if is_blocked => Effect::certain(
                NewNodes,
                "updatePolicy is Replace, but the manifest sets the rollout-after field, which blocks the rollout",
            ),
            Decision::Roll => Effect::certain(Replaced, "updatePolicy is Replace"),
            _ if is_unblocked && is_owed => {
                Effect::certain(Replaced, "a rollout that the rollout-after field has blocked can now start")
            }
            _ if is_unblocked && !self.old.inventory.has_cluster() && !rollout_after::value(before).is_empty() => {
                Effect::possible(
                    Replaced,
                    "without the rollout-after field, any rollout that it has blocked starts; compare with the cluster",
                )
            }
            _ if !wanted.changes_node(published) => Effect::certain(Nothing, ""),
            Decision::Record => {
                Effect::certain(NewNodes, "setting Replace starts no rollout, even with an edit beside it")
            }
            Decision::Keep | Decision::Forget => Effect::certain(NewNodes, "existing Machines keep their userdata"),
        }
    }
}

/// As if a referenced value were different, and perhaps the spec.
fn altered(digests: &Digests, has_new_spec: bool) -> Digests {
    let spec = if has_new_spec { "altered" } else { &digests.fingerprint.spec };
    Fingerprint { spec: spec.into(), references: "altered".into(), node: None }.into()
}
