//! Every template in `examples/fleet/` is published, and cloud-init and nodeadm read its userdata. The only warning
//! allowed is `recent-ami`.

use std::fs;

use nodeadm_e2e::api::{items, text};
use nodeadm_e2e::judge;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_node::encoding::to_base64;
use serde_json::json;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::CloudInit]; cloud_init_accepts_each_example];
    all.extend(tests![[Need::Program("nodeadm")]; nodeadm_accepts_each_example]);
    all
}

fn publish_each(sites: &Sites) -> Vec<String> {
    let files: Vec<_> =
        fs::read_dir(tools::repository("examples/fleet")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 6);
    let publish = |file: &std::path::PathBuf| {
        let s = Scenario::new(sites.plain());
        let ipv6 = json!({"spec": {"network": {"vpc": {"ipv6": {"cidrBlock": "2001:db8:1:100::/56"}}}}});
        s.add_cluster(&json!({}), &if file.ends_with("ipv6.yaml") { ipv6 } else { json!({}) });
        s.site.server.kubectl(&["apply", "--namespace", &s.namespace, "-f", file.to_str().unwrap()], "");
        let template = text(&s.api.list(&s.template(""), "")[0]["metadata"]["name"]).to_owned();
        s.add_deployment("workers", &template, 0);
        s.clone_machine("workers", "m");
        let _controller = s.start_controller(&[]);
        let userdata = s.userdata("m");
        let warnings = s.status("m")["warnings"].take();
        assert!(items(&warnings).iter().all(|warning| text(warning).ends_with("[recent-ami]")), "{file:?}: {warnings}");
        userdata
    };
    files.iter().map(publish).collect()
}

fn cloud_init_accepts_each_example(sites: &Sites) {
    for verdict in judge::cloud_init(&publish_each(sites)) {
        assert_eq!(verdict["schemaErrors"], json!([]));
    }
}

fn nodeadm_accepts_each_example(sites: &Sites) {
    for userdata in publish_each(sites) {
        assert_eq!(
            judge::nodeadm(&userdata)["cluster"]["certificateAuthority"],
            to_base64(sites.plain().server.certificate.as_bytes())
        );
    }
}
