fn main() -> std::process::ExitCode {
    kubectl_nodeadm::main()
}
