//! One verdict: `check`, the webhook, `diff`, the controller and `doctor` agree on every case of `findings.yaml`
//! and `reports.yaml`.

use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::cli::{live, run};
use nodeadm_e2e::scenario::{Scenario, condition};
use nodeadm_e2e::wait;
use nodeadm_e2e::webhook::Webhook;
use serde_json::{Value, json};

use crate::admission::dry_run;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING; every_case_gets_one_verdict_from_all_five_askers]
}

/// A case's node group. Its owner and its infrastructure are in the cluster, and its config is not yet.
struct Group {
    case: Value,
    owner: Value,
    infrastructure: Value,
    config: Value,
    /// The id of the first rule for which `check` refuses the spec.
    refused_by: Option<String>,
}

impl Group {
    fn add(s: &Scenario, case: Value) -> Group {
        let (name, spec) = (text(&case["name"]), &case["spec"]);
        let (owner, infrastructure, config) = if let Some(pool) = case.get("managedPool") {
            let infrastructure = s.infrastructure("AWSManagedMachinePool", name).with(json!({"spec": pool}));
            let owner = s.add_owner("MachinePool", name, "AWSManagedMachinePool");
            (owner, infrastructure, s.config(name).with(json!({"spec": spec})))
        } else {
            let usual = json!({
                "ami": {"eksLookupType": "AmazonLinux2023"},
                "cloudInit": {"insecureSkipSecretsManager": true},
                "instanceType": "zz9.large",
            });
            let machine = merged(usual, case.get("machineTemplate").unwrap_or(&json!({})));
            let [machine, spec] = [&machine, spec].map(|spec| json!({"spec": {"template": {"spec": spec}}}));
            s.add_deployment(name, name, 0);
            let annotations = json!({"metadata": {"annotations": case["annotations"]}});
            let owner = s.api.patch(&s.core("MachineDeployment", name), annotations);
            (owner, s.infrastructure("AWSMachineTemplate", name).with(machine), s.template(name).with(spec))
        };
        s.api.create(&infrastructure);
        let report = run(&["check", "-o", "json", "-"], format!("{owner}\n{infrastructure}\n{config}")).json();
        let error = items(&report["findings"]).iter().find(|finding| finding["severity"] == "error");
        let refused_by = error.map(|finding| text(&finding["rule"]).to_owned());
        assert!(refused_by.is_some() || case["refuse"].is_null(), "{name}: {report}");
        Group { case, owner, infrastructure, config, refused_by }
    }

    fn name(&self) -> &str {
        text(&self.case["name"])
    }

    fn is_pool(&self) -> bool {
        self.owner["kind"] == "MachinePool"
    }

    /// Describes how an asker's answer differs from `check`'s, if it does.
    fn disagreement(&self, asker: &str, is_refused: bool, said: &str) -> Option<String> {
        let agrees = self.refused_by.as_ref().map_or(!is_refused, |rule| is_refused && said.contains(rule));
        (!agrees).then(|| format!("{}: check gives {:?}, and {asker} says {said}", self.name(), self.refused_by))
    }

    fn ask_webhook(&self, s: &Scenario) -> Option<String> {
        let outcome = dry_run(s, &self.config);
        let (Ok(said) | Err(said)) = &outcome;
        // The same commit may give the group another machine template, so the webhook only warns of what depends on it.
        let depends_on_machine = self.case.get("machineTemplate").is_some() && self.refused_by.is_some();
        let is_refused = outcome.is_err() || depends_on_machine && said.contains("unless the node group's");
        let has_wanted_warnings = match self.case["warn"].as_str() {
            Some(part) => said.contains(part),
            None => self.case["quiet"] != true || said.is_empty(),
        };
        let wrong_warnings = (!has_wanted_warnings).then(|| format!("{}: the webhook warns {said:?}", self.name()));
        self.disagreement("the webhook", is_refused, said).or(wrong_warnings)
    }

    fn ask_diff(&self, s: &Scenario) -> Option<String> {
        let outcome = live(s, &["diff", "-o", "json", "-"], format!("{}\n{}", self.infrastructure, self.config));
        let is_refused = items(&outcome.json()["nodeGroups"]).iter().any(|group| group["consequence"] == "refused");
        self.disagreement("diff", is_refused, &outcome.stderr)
    }

    fn store(&self, s: &Scenario) {
        if self.is_pool() {
            s.adopt(&self.owner, json!({"spec": self.config["spec"]})).unwrap();
        } else {
            s.api.create(&self.config);
        }
    }

    fn ask_controller(&self, s: &Scenario) -> Option<String> {
        let (is_refused, said) = if self.is_pool() {
            let status = || s.api.get(&Id::of(&self.config))["status"].take();
            let secret = || Some(condition(&status(), "DataSecretAvailable")).filter(Value::is_object);
            let secret = wait::until_some("the config's status", secret);
            (secret["status"] == "False", secret)
        } else {
            let group = s.node_group(self.name());
            (group["valid"] == false, group)
        };
        self.disagreement("the controller", is_refused, text(&said["message"]))
    }

    fn ask_doctor(&self, s: &Scenario) -> Option<String> {
        let said = live(s, &["doctor", self.name()], "").stdout;
        // An error about the instance type is shown at that link, as is a warning that nodes cannot join.
        let is_of_rule = |line: &str| self.refused_by.as_ref().is_some_and(|rule| line.ends_with(&format!("[{rule}]")));
        let mut broken = said.lines().filter_map(|line| line.trim().strip_prefix("BROKEN "));
        self.disagreement("doctor", broken.any(|line| line.starts_with("config") || is_of_rule(line)), &said)
    }
}

fn every_case_gets_one_verdict_from_all_five_askers(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let webhook = Webhook::new(s.site);
    let controller = s.start_controller(&Vec::from_iter(webhook.flags().iter().map(String::as_str)));
    webhook.register(Some(&s.namespace));
    let cases = ["findings.yaml", "reports.yaml"].map(crate::cases::load).concat();
    let groups = Vec::from_iter(cases.into_iter().map(|case| Group::add(&s, case)));
    controller.settle();

    let mut wrong = Vec::from_iter(groups.iter().flat_map(|group| [group.ask_webhook(&s), group.ask_diff(&s)]));
    drop(webhook);
    wait::until("the webhook to be gone", || groups.iter().all(|group| dry_run(&s, &group.config).is_ok()));
    groups.iter().for_each(|group| group.store(&s));
    controller.settle();
    wrong.extend(groups.iter().flat_map(|group| [group.ask_controller(&s), group.ask_doctor(&s)]));
    let wrong = Vec::from_iter(wrong.into_iter().flatten());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
