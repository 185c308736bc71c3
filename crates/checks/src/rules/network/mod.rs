//! What the node trusts and goes through to reach other hosts.

pub(super) mod certificates;
pub(crate) mod expiry;
pub(super) mod proxy;

declare_rules! {
    FETCH_ENDPOINT "fetch-endpoint" Error {
        summary: "The node cannot use secretsManager.endpoint.",
        reason: "The node would try for ever to fetch its payload, and never start kubelet.",
        example: ["secretsManager: {mode: Fetch, endpoint: vpce.example.com}"],
        fix: "Give an https URL, and set neither `AWS_USE_FIPS_ENDPOINT` nor `AWS_USE_DUALSTACK_ENDPOINT` beside it.",
    }
}
