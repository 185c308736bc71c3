# Two Flux Kustomizations. Production gets a commit only once a node of it has joined in staging.
# Copy `wait`, `timeout` and `healthCheckExprs` into your own. docs/rollouts.md says what they wait for.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: staging
  namespace: flux-system
spec:
  interval: 10m
  retryInterval: 2m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./clusters/staging
  prune: true
  wait: true
  # Long enough for each of the cluster's node groups to have its turn.
  timeout: 1h
  healthCheckExprs:
    - apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
      kind: NodeadmConfigTemplate
      failed: &failed >-
        status.conditions.exists(c, c.status == 'False' &&
          (c.type in ['Joined', 'NodesCanJoin'] || (has(c.severity) && c.severity == 'Error')))
      # A ClusterClass's own template launches no node, so there is no proof to wait for.
      current: &current >-
        status.conditions.exists(c, c.type == 'Joined' && c.status == 'True') &&
          status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') ||
        has(metadata.ownerReferences) && metadata.ownerReferences.exists(o, o.kind == 'ClusterClass')
    - apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
      kind: NodeadmConfig
      failed: *failed
      current: *current
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: production
  namespace: flux-system
spec:
  dependsOn:
    - name: staging
  interval: 10m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./clusters/production
  prune: true
