apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cluster.yaml
  - workers.yaml
configMapGenerator:
  - name: corporate-ca
    files: [ca.crt]
    options: {disableNameSuffixHash: true}
patches:
  - path: proxy.yaml
    target: {kind: NodeadmConfigTemplate}
