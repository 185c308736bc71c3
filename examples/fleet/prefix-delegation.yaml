# For the VPC CNI with ENABLE_PREFIX_DELEGATION=true: sixteen addresses for each slot, and at most 110 pods.
# Unlike kubelet.config.maxPods, an expression also sizes the memory that nodeadm reserves.
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: prefix-delegation
spec:
  template:
    spec:
      kubelet:
        maxPodsExpression: >-
          default_enis * (ips_per_eni - 1) * 16 + 2 < 110 ? default_enis * (ips_per_eni - 1) * 16 + 2 : 110
