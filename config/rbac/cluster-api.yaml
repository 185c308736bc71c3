# Cluster API's own role covers bootstrap.cluster.x-k8s.io, but no group below it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodeadm-system-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups: [nodeadm.bootstrap.cluster.x-k8s.io]
    resources: [nodeadmconfigs, nodeadmconfigtemplates]
    verbs: [get, list, watch, create, update, patch, delete]
