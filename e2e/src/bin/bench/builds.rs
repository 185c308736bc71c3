//! The time of `diff` on a GitOps repository, beside that of running kustomize, Helm and Flux on both sides in turn.

use std::env;
use std::time::Instant;

use nodeadm_e2e::repository::{Repository, STYLES};
use nodeadm_e2e::{cli, strings, tools};

const CLUSTERS: usize = 30;

pub fn compare() {
    println!("\nbuilds: {CLUSTERS} clusters");
    let old = Repository::generate(STYLES.into_iter().cycle().take(CLUSTERS).collect(), &mut strings::seeded());
    let folders = ["kustomize", "helm"].map(|name| tools::program(name).parent().unwrap().to_owned());
    for (title, cluster, setting) in [("every cluster changes", None, "team"), ("one changes", Some(0), "patch")] {
        let (mut new, scratch) = (old.clone(), tempfile::tempdir().unwrap());
        new.change(cluster, setting, 1);
        let sides = [(&old, scratch.path().join("old")), (&new, scratch.path().join("new"))];
        sides.iter().for_each(|(repository, root)| repository.write(root));

        let started = Instant::now();
        let mut command = cli::command();
        command.env("PATH", env::join_paths(&folders).unwrap()).current_dir(&scratch).args(["diff", "old", "new"]);
        let outcome = cli::finish(&mut command, "");
        let ours = started.elapsed().as_secs_f64();
        assert!(outcome.stdout.contains("MachineDeployment"), "{outcome:#?}");

        let started = Instant::now();
        sides.iter().for_each(|(repository, root)| repository.build(root, &root.join("printed")));
        println!("  {title}: diff {ours:.2} s, the tools alone {:.2} s", started.elapsed().as_secs_f64());
    }
}
