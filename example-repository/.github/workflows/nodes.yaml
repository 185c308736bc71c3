name: Nodes
on: pull_request
permissions:
  contents: read
jobs:
  nodes:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: OWNER/cluster-api-bootstrap-provider-nodeadm@v0.3.0
