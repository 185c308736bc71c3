- id: nodeadm-check
  name: kubectl nodeadm check
  description: Finds what would break a node in NodeadmConfigs and NodeadmConfigTemplates. Needs kubectl-nodeadm on PATH.
  entry: kubectl-nodeadm check
  language: system
  types_or: [yaml, json]
  # In one run, so that a template meets its MachineDeployment.
  require_serial: true
