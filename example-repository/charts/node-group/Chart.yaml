apiVersion: v2
name: node-group
description: One MachineDeployment with its templates
version: 1.0.0
