//! The controller, with the flags of the shipped pod.

use std::path::Path;

use nodeadm_e2e::api::{items, read_yaml, text};
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::{tools, wait};
use serde_json::Value;

/// Servers on which it has run before. Its very first start installs the shared group's CRDs, which is no fleet's cost.
pub fn installed_site() -> Site {
    let site = Site::new("v1beta2");
    let controller = start(&site, &controller::kubeconfig(&site, site.server.port), &[]);
    wait::until_eq(|| controller.metric("nodeadm_shared_group_served"), 1.0);
    stop(controller);
    // moto loads its code for a service at the first call, which AWS has no need to do.
    site.aws.describe("none");
    site
}

/// Returns once it is ready.
pub fn start(site: &Site, kubeconfig: &Path, more_flags: &[&str]) -> Controller {
    let deployment = read_yaml(&tools::repository("config/manager/deployment.yaml")).remove(0);
    let shipped = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
    let flags: Vec<&str> = shipped.iter().map(text).chain(more_flags.iter().copied()).collect();
    let variables = items(&deployment["spec"]["template"]["spec"]["containers"][0]["env"]).iter();
    // The one variable that has no value of its own is the pod's namespace.
    let value = |variable| text(Value::get(variable, "value").unwrap_or(&deployment["metadata"]["namespace"]));
    let environment = Vec::from_iter(variables.map(|variable| (text(&variable["name"]), value(variable))));
    Controller::spawn_with_environment(site, kubeconfig, &flags, &environment).ready()
}

/// As Kubernetes does, so that it hands the Lease back.
pub fn stop(mut controller: Controller) {
    controller.process.signal("TERM");
    controller.process.await_exit();
}
