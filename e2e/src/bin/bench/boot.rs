//! The CPU that a real node uses from power-on until it has registered, against a bare NodeConfig.

use nodeadm_e2e::join::{Instance, JoinSite, NEEDS};
use nodeadm_e2e::scenario::{EKS_NAME, ENDPOINT, Scenario};
use nodeadm_e2e::strings;
use nodeadm_node::encoding::to_base64;
use serde_json::json;

pub fn compare() {
    if let Some(lack) = NEEDS.iter().find_map(|need| need.lack()) {
        println!("\nboot: skipped: {lack}");
        return;
    }
    println!("\nboot: seconds of CPU until the Node has registered");
    let cluster = JoinSite::start();
    let (s, _controller) = Scenario::running(&cluster.site, &[]);
    let inline = json!({
        "files": [{"path": "/etc/motd", "content": "hello"}],
        "preNodeadmCommands": ["true"],
        "postNodeadmCommands": ["true"],
    });
    let mut fetched = inline.clone();
    fetched["secretsManager"] = json!({"mode": "Fetch"});
    s.add_machine("inline", inline);
    s.add_machine("fetch", fetched);
    let userdata = [bare(&s), s.userdata("inline"), s.userdata("fetch")];

    // The first boot fills the page cache.
    cpu_to_register(&s, &userdata[2]);
    let round = |_| {
        let [bare, inline, fetch] = userdata.each_ref().map(|userdata| cpu_to_register(&s, userdata));
        println!("  bare {bare:.2}, inline {inline:.2}, fetch {fetch:.2}");
        (inline / bare, fetch / bare)
    };
    let (inline, fetch): (Vec<f64>, Vec<f64>) = (0..strings::setting("CASES", 1)).map(round).unzip();
    for (name, mut ratios) in [("inline", inline), ("fetch", fetch)] {
        ratios.sort_by(f64::total_cmp);
        println!("  {name}, times the bare NodeConfig: {ratios:.2?}");
    }
}

/// The least that joins.
fn bare(s: &Scenario) -> String {
    let cluster = json!({
        "name": EKS_NAME,
        "apiServerEndpoint": ENDPOINT,
        "certificateAuthority": to_base64(s.site.server.certificate.as_bytes()),
        "cidr": "10.96.0.0/12",
    });
    let config = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"cluster": cluster}});
    serde_yaml::to_string(&config).unwrap()
}

fn cpu_to_register(s: &Scenario, userdata: &str) -> f64 {
    let mut instance = Instance::new(s.site);
    instance.set_userdata(userdata);
    instance.power_on();
    instance.await_node();
    instance.cpu().as_secs_f64()
}
