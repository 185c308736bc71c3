use std::process::{self, ExitCode};

use nodeadm_manifests::topology;
use nodeadm_node::isolation::{self, WorkerFailure};

fn main() -> ExitCode {
    isolation::enable(&[nodeadm_checks::PARSER_JOBS, &[topology::PARSER_JOB]].concat(), exit_without_a_verdict);
    kubectl_nodeadm::main()
}

fn exit_without_a_verdict(failure: WorkerFailure) -> ! {
    eprintln!("error: {failure}");
    process::exit(2)
}
