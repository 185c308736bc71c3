# The shared group is left out: the controller creates its CRDs only where CAPA has not.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodeadm.bootstrap.cluster.x-k8s.io.yaml
