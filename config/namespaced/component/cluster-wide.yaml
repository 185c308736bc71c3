# All that a controller with --namespace may do outside that namespace. Only its rules are used, here and in the chart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodeadm-cluster-wide
  annotations:
    config.kubernetes.io/local-config: "true"
rules:
  # This rule stays first, because the namespace's name is filled into it.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [WATCHED]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclustercontrolleridentities, awsclusterroleidentities, awsclusterstaticidentities]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodeadmconfigs.bootstrap.cluster.x-k8s.io, nodeadmconfigtemplates.bootstrap.cluster.x-k8s.io]
    verbs: [get, list, watch, create, patch]
