//! Gathers what userdata depends on and renders it, for a config or for a template's next Machine.

use std::sync::{Arc, LazyLock};

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::owner::Owner;
use nodeadm_api::spec::Spec;
use nodeadm_api::views::{Cluster, ControlPlane, Infrastructure, Meta};
use nodeadm_checks::{Finding, Timestamp};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_node::facts::{self, ClusterFacts, Missing, NodeGroupFacts, Sources};
use nodeadm_node::{PayloadStore, ReferencedBytes, References, SourceKind, Unresolved, references_of};

use crate::client::Error;
use crate::state::verdicts::{Joining, Request, Userdata, Verdict};
use crate::state::{Bootstrap, Halt, Job, Problem, Run};
use crate::steps::inputs::cluster_secret;
use crate::steps::ledger::payload;

/// The userdata that a config or template would give now, with what it was made from.
pub struct Desired {
    /// `None` if it cannot be read.
    pub spec: Option<Arc<Spec>>,
    pub verdict: Verdict,
    /// The cluster's salt, if it has one.
    salt: Option<String>,
}

impl Desired {
    pub fn digests(&self) -> Option<&Digests> {
        self.verdict.digests.as_ref()
    }

    /// Reads a bootstrap Secret's digests in the form in which they can be compared with these.
    pub fn digests_of(&self, secret: &Meta) -> Digests {
        Digests::of_secret(secret).salted(self.salt())
    }

    /// A short name for the node that these inputs give, from which no Secret's value can be guessed.
    pub fn content(&self) -> Option<String> {
        let salt = if reads_secret(self.spec.as_ref()?) { self.salt()? } else { "" };
        Some(self.digests()?.fingerprint.node.as_ref()?.salted(salt).whole[..12].to_owned())
    }

    pub fn salt(&self) -> Option<&str> {
        self.salt.as_deref()
    }

    pub fn userdata(&self) -> Option<&Userdata> {
        self.verdict.userdata.as_deref().ok()
    }

    /// The userdata with its digests, or why there is none.
    pub fn wanted(&self) -> Result<Wanted<'_>, &Problem> {
        static NONE: LazyLock<Digests> = LazyLock::new(Digests::default);
        let userdata = self.verdict.userdata.as_deref()?;
        Ok(Wanted { userdata, digests: self.verdict.digests.as_ref().unwrap_or(&NONE) })
    }
}

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub userdata: &'a Userdata,
    pub digests: &'a Digests,
}

/// `None` while a fact is being loaded. The task is woken when it is, and should write nothing until then.
pub async fn desired(
    run: &Run<'_>,
    source: &Bootstrap,
    cluster: &Cluster,
    owner: Owner<'_>,
) -> Result<Option<Desired>, Error> {
    let spec = match source.spec() {
        Ok(spec) => spec,
        Err(why) => return Ok(Some(Desired { spec: None, verdict: unreadable(why), salt: None })),
    };
    let Some((facts, mut waiting)) = cluster_facts(run, &spec, cluster).await? else { return Ok(None) };
    let mut payload_store = PayloadStore::default();
    if spec.is_fetched() && waiting.is_none() {
        match payload::store(run, cluster, source.group).await {
            Ok(store) => payload_store = store,
            Err(Halt::Pending) => return Ok(None),
            Err(Halt::Blocked(problem)) => waiting = Some(problem),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
    let control_plane = run.control_plane(cluster).map(|stored| stored.value);
    let facts = (facts, NodeGroupFacts::of(owner, cluster), control_plane.clone());
    let mut verdict = judge(run, source, &spec, Some(owner), facts, payload_store).await?;
    if let Some(problem) = waiting {
        // A refusal comes first, so that nobody waits for a control plane to learn of a typo.
        verdict.userdata = verdict.userdata.and(Err(problem));
        verdict.digests = None;
    }
    // EKS makes a managed node group's access entry itself.
    if verdict.joining == Joining::Can
        && !owner.machine_group().is_some_and(|group| group.is_managed_node_group())
        && control_plane.is_some_and(|control_plane| control_plane.lacks_access_entry_for_nodes())
    {
        verdict.joining = Joining::NoAccessEntry;
    }
    let reads_secret = reads_secret(&spec);
    let salt = if reads_secret && verdict.userdata.is_ok() {
        match cluster_secret::salt(run, cluster).await {
            Ok(salt) => Some(salt),
            Err(Halt::Pending) => return Ok(None),
            // It is needed only to name what has changed, which must hold no Machine back.
            Err(Halt::Blocked(_)) => None,
            Err(Halt::Failed(error)) => return Err(error),
        }
    } else {
        cluster_secret::existing_salt(run, cluster).await?
    };
    verdict.digests = verdict.digests.map(|digests| match &salt {
        None if reads_secret => digests.fingerprint.into(),
        salt => digests.salted(salt.as_deref()),
    });
    Ok(Some(Desired { spec: Some(spec), verdict, salt }))
}

/// Judges a template with placeholders for every fact that its spec does not give.
pub async fn without_cluster(run: &Run<'_>, template: &Bootstrap, owner: Option<Owner<'_>>) -> Result<Verdict, Error> {
    let spec = match template.spec() {
        Ok(spec) => spec,
        Err(why) => return Ok(unreadable(why)),
    };
    let version = owner.map(|owner| owner.machine().version.as_str());
    let facts = (ClusterFacts::placeholders(&spec.cluster), NodeGroupFacts::placeholders(version), None);
    judge(run, template, &spec, owner, facts, PayloadStore::default()).await
}

fn reads_secret(spec: &Spec) -> bool {
    references_of(spec).iter().any(|reference| reference.kind == SourceKind::Secret)
}

fn unreadable(why: String) -> Verdict {
    Problem::new(Severity::Error, Reason::InvalidSpec, why).into()
}

async fn judge(
    run: &Run<'_>,
    source: &Bootstrap,
    spec: &Arc<Spec>,
    owner: Option<Owner<'_>>,
    (cluster, node_group, control_plane): (ClusterFacts, NodeGroupFacts, Option<Arc<ControlPlane>>),
    payload_store: PayloadStore,
) -> Result<Verdict, Error> {
    let references = match references(run, spec).await? {
        Ok(references) => references,
        Err(problem) => return Ok(problem.into()),
    };
    let request = Request {
        spec: spec.clone(),
        spec_json: source.spec_json.clone(),
        api_group: source.group,
        cluster,
        node_group,
        references,
        payload_store,
        deployment: if let Some(Owner::Deployment(deployment)) = owner { Some(deployment.clone()) } else { None },
        pool: if let Some(Owner::Pool(pool)) = owner { Some(pool.clone()) } else { None },
        infrastructure: owner.and_then(|owner| infrastructure(run, owner)),
        control_plane,
        now: Timestamp::now(),
    };
    run.context.verdicts.judge(&source.metadata.namespace, request).await
}

/// A Machine's AWSMachine is not watched, so its MachineDeployment's template stands for it.
fn infrastructure(run: &Run<'_>, owner: Owner) -> Option<(String, Arc<Infrastructure>)> {
    let deployment = match owner {
        Owner::Machine(machine) => Some(run.get(&run.cache.deployments, machine.deployment()?)?),
        _ => None,
    };
    let reference = &deployment.as_ref().map_or(owner.machine(), |deployment| deployment.machine()).infrastructure_ref;
    Some((reference.kind.clone(), run.infrastructure(reference)?.value))
}

/// Returns the cluster's facts. If there is a problem as well, some of them are placeholders.
async fn cluster_facts(
    run: &Run<'_>,
    spec: &Spec,
    cluster: &Cluster,
) -> Result<Option<(ClusterFacts, Option<Problem>)>, Error> {
    let control_plane = run.control_plane(cluster);
    let mut sources = Sources {
        cluster,
        control_plane: control_plane.as_deref(),
        certificate_authority: Err(""),
        asked_service_range: None,
    };
    let mut derived = facts::derive(&spec.cluster, sources);

    let authority;
    if matches!(derived, Err(Missing::CertificateAuthority(_))) {
        let Some(loaded) = run.get(&run.cache.authorities, &cluster.kubeconfig_secret()) else {
            run.start(Job::Kubeconfig, &cluster.kubeconfig_secret());
            return Ok(None);
        };
        authority = loaded;
        sources.certificate_authority = authority.0.as_deref().map_err(String::as_str);
        derived = facts::derive(&spec.cluster, sources);
    }
    let asked;
    if derived == Err(Missing::ServiceRange) {
        asked = cluster_secret::service_range(run, cluster).await?;
        sources.asked_service_range = asked.as_deref();
        derived = facts::derive(&spec.cluster, sources);
    }

    let missing = match derived {
        Ok(facts) => return Ok(Some((facts, None))),
        Err(missing) => missing,
    };
    let mut problem = Problem::from(&missing);
    if missing == Missing::ServiceRange {
        let Some(unanswered) = run.get(&run.cache.unanswered, &cluster.metadata.name) else {
            run.start(Job::ServiceRange, &cluster.metadata.name);
            return Ok(None);
        };
        problem.message += &format!(". The workload cluster is being asked, but {}", unanswered.0);
    }
    let mut facts = facts::known(&spec.cluster, sources);
    facts.fill_placeholders();
    Ok(Some((facts, Some(problem))))
}

/// Reads the referenced values, and stops as soon as they pass the limit on their size.
async fn references(run: &Run<'_>, spec: &Spec) -> Result<Result<References, Problem>, Error> {
    let mut bytes = ReferencedBytes::default();
    let mut references = References::new();
    for reference in references_of(spec) {
        let data = match reference.kind {
            SourceKind::Secret => run.secret_data(&reference.name).await?,
            SourceKind::ConfigMap => run.config_map_data(&reference.name).await?,
        };
        let value = match data {
            Some(data) => data.get(&reference.key).cloned().ok_or(Unresolved::NoKey),
            None => Err(Unresolved::NoObject),
        };
        if let Ok(value) = &value
            && let Err(fault) = bytes.add(value)
        {
            return Ok(Err(Problem::new(Severity::Error, Reason::InvalidSpec, Finding::from(fault).to_string())));
        }
        references.insert(reference, value);
    }
    Ok(Ok(references))
}
