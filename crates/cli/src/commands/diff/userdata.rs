//! What a change of a group's userdata does, by the controller's own table.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::keys;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_api::stored::{SALT, cluster_secret_name};
use nodeadm_lifecycle::change::{self, Consumer};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::rollout::{self, Decision, Record};
use nodeadm_lifecycle::rollout_after;
use nodeadm_node::{Fingerprint, Inputs, NodeDigest, References, Setting, canonical_spec, describe};

use super::applied::surely_differ;
use super::consequence::Consequence::{NewNodes, Nothing, Refused, Replaced};
use super::consequence::Effect;
use super::hidden::{self, Producers};
use super::side::{Config, Side};
use nodeadm_manifests::input::has_variable;
use nodeadm_manifests::live;

const NO_LAST_GOOD_USERDATA: &str = "it was refused before, and the last good userdata is not at hand";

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
        if !self.is.errors().is_empty() {
            // The caller reports the refusal, unless it is an old one whose inputs surely stay the same.
            return Ok((doubts.into_iter().map(|doubt| Effect::possible(Refused, doubt)).collect(), changes));
        }
        let stored = self.stored()?;
        let (was, is) = (self.was.evaluation.fingerprint.clone(), self.wanted(after));
        let has_fingerprints = was.is_some() && is.is_some();
        let (published, wanted) = match (published(stored.clone(), was), is) {
            (Some(published), Some(wanted)) => (published, wanted),
            // A side cannot be resolved as it stands, so the settings that can be told decide.
            _ if changes.is_empty() => Default::default(),
            _ if canonical_spec(before.spec) == canonical_spec(after.spec) => {
                (Fingerprint::default(), with_other_references(&Fingerprint::default()))
            }
            _ => (Fingerprint::default(), with_other_spec()),
        };
        let is_only_variables = if changes.is_empty() {
            !has_fingerprints && written_before != written_after && !surely_differ(written_before, written_after)
        } else {
            changes.iter().all(Change::is_in_doubt)
        };
        let effect = if is_only_variables {
            Effect::possible(self.of_any_edit().consequence, "a setting holds a variable whose value is not at hand")
        } else if stored.is_none() && !self.was.errors().is_empty() {
            self.of_mending(has_fingerprints.then_some([&published, &wanted]))?
        } else {
            self.decide(&published, &wanted)
        };
        let at_most = self.decide(&published, &with_other_references(&wanted)).consequence;
        let doubts = doubts.into_iter().map(|doubt| Effect::possible(at_most, doubt));
        Ok((self.of_policy().into_iter().chain([effect]).chain(doubts).collect(), changes))
    }

    /// The fingerprint of the new side, with the referenced values that `after` has.
    fn wanted(&self, after: Inputs) -> Option<Fingerprint> {
        if after.references == self.is.evaluation.inputs().references {
            return self.is.evaluation.fingerprint.clone();
        }
        match nodeadm_checks::judge(after.into()) {
            Ok(rendered) => Some(rendered.fingerprint),
            Err(refusal) => refusal.fingerprint.map(|fingerprint| *fingerprint),
        }
    }

    /// The fingerprint on a live config's Secret. The config may be holding a change back, so its spec does not count.
    fn stored(&self) -> Result<Option<Fingerprint>, live::Error> {
        let source = &self.was.group.source;
        let name = match self.old.topology().and_then(|topology| topology.live_owner.as_ref()) {
            Some(owner) => owner.text("/spec/template/spec/bootstrap/dataSecretName"),
            None if source.source.is_none() => source.text("/status/dataSecretName"),
            None => "",
        };
        let secret = self.old.inventory.get("", "Secret", name, source)?;
        Ok(secret.map(|secret| Digests::of_secret(&secret.metadata()).fingerprint))
    }

    /// The controller's record of what a live MachineDeployment was last rolled to.
    fn record(&self) -> Option<Record> {
        Record::parse(self.old.object.metadata().annotations.get(keys::ROLLED)?)
    }

    /// What it does to end a refusal. The nodes may have the refused spec, or one from before it.
    fn of_mending(&self, fingerprints: Option<[&Fingerprint; 2]>) -> Result<Effect, live::Error> {
        let at_most = self.of_any_edit();
        if let Some([refused, wanted]) = fingerprints {
            let effect = self.decide(refused, wanted);
            return Ok(match self.does_record_roll(wanted)? {
                Some(true) => at_most,
                Some(false) => Effect::certain(Nothing, "its nodes were last rolled to the same settings"),
                None if !wanted.changes_node(refused) || at_most.consequence != Replaced => effect,
                None => Effect::possible(Replaced, NO_LAST_GOOD_USERDATA),
            });
        }
        Ok(if at_most.consequence == Replaced { Effect::possible(Replaced, NO_LAST_GOOD_USERDATA) } else { at_most })
    }

    /// Whether the controller's record would start a rollout to `wanted`. `None` if there is no record to go by.
    fn does_record_roll(&self, wanted: &Fingerprint) -> Result<Option<bool>, live::Error> {
        let Some(last) = self.record().filter(|_| self.policies()[1] == UpdatePolicy::Replace) else { return Ok(None) };
        let (deployment, group) = (&self.old.object, &self.is.group);
        let name = cluster_secret_name(deployment.text("/spec/clusterName"));
        let secret = self.old.inventory.get("", "Secret", &name, deployment)?;
        let Some(salt) = secret.and_then(|secret| String::from_utf8(secret.data(SALT)??).ok()) else { return Ok(None) };
        let current = Record::new(&salt, group.api_group, group.source.name(), &wanted.clone().into());
        Ok(Some(rollout::decide(UpdatePolicy::Replace, Some(&last), &current, "") == Decision::Roll))
    }

    /// What an edit of the spec does if it changes the node.
    fn of_any_edit(&self) -> Effect {
        self.decide(&Fingerprint::default(), &with_other_spec())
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
        Some(Effect::possible(
            self.of_any_edit().consequence,
            "the new updatePolicy publishes any change that the old one has held; compare with the cluster",
        ))
    }

    fn decide(&self, published: &Fingerprint, wanted: &Fingerprint) -> Effect {
        if self.is.group.is_template() {
            return self.decide_rollout(published, wanted);
        }
        let (consequence, why) = match change::effect(self.consumer(), self.policies()[1], published, wanted) {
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

    fn decide_rollout(&self, published: &Fingerprint, wanted: &Fingerprint) -> Effect {
        let (group, [was, is]) = (&self.is.group, self.policies());
        // The salt only hides a stored record's digests, and these are not stored.
        let record = |next: &Fingerprint| Record::new("", group.api_group, group.source.name(), &next.clone().into());
        let last = (was == UpdatePolicy::Replace).then(|| record(published));
        let [before, after] = [self.old, self.new].map(|side| &side.object.document.value);
        let is_from_manifest = self.new.object.source.is_some() || self.new.topology().is_some();
        let is_blocked = if is_from_manifest {
            !rollout_after::value(after).is_empty()
        } else {
            rollout_after::applier(after).is_some()
        };
        let is_unblocked = last.is_some() && is == UpdatePolicy::Replace && !is_blocked;
        let is_owed = self.record().is_some_and(|record| record.owed_at.is_some());
        let is_scheduled = rollout_after::value(after).parse().is_ok_and(|time: Timestamp| time > Timestamp::now());
        match rollout::decide(is, last.as_ref(), &record(wanted), "") {
            Decision::Roll if is_scheduled => {
                Effect::certain(Replaced, "updatePolicy is Replace, and the rollout waits for the rollout-after time")
            }
            Decision::Roll if is_blocked => Effect::certain(
                NewNodes,
                "updatePolicy is Replace, but the manifest sets the rollout-after field, which blocks the rollout",
            ),
            Decision::Roll if after["spec"]["paused"] == true => {
                Effect::certain(Replaced, "updatePolicy is Replace, and the rollout waits until spec.paused is lifted")
            }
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

/// The fingerprint of the userdata that is published, from that on its Secret and that of the old side.
fn published(stored: Option<Fingerprint>, old_side: Option<Fingerprint>) -> Option<Fingerprint> {
    // The controller gives a Secret the digest of its node as soon as it finds the inputs unchanged.
    old_side.filter(|old| stored.as_ref().is_none_or(|stored| old.same_inputs(stored))).or(stored)
}

/// The fingerprint that the same spec would have if a referenced value were different.
fn with_other_references(fingerprint: &Fingerprint) -> Fingerprint {
    let node = fingerprint.node.clone().map(|node| NodeDigest { whole: "other".into(), ..node });
    Fingerprint { spec: fingerprint.spec.clone(), references: "other".into(), node }
}

/// A fingerprint whose spec and node differ from those of any other.
fn with_other_spec() -> Fingerprint {
    Fingerprint { spec: "other".into(), ..Default::default() }
}
