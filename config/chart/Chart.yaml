apiVersion: v2
name: nodeadm-controller
description: A Cluster API bootstrap provider for EKS nodes on Amazon Linux 2023
type: application
version: 0.3.0
appVersion: v0.3.0
