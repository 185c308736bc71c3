# Confines the controller to the namespace that `watchNamespace` names in your ConfigMap nodeadm-install.
# List it after the webhook's component. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cluster-wide.yaml
  - role.yaml
patches:
  - target: {kind: Deployment, name: nodeadm-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/0, value: --namespace=WATCHED}
  - target: {kind: ValidatingWebhookConfiguration, name: nodeadm-system-webhook}
    patch: |
      - {op: add, path: /webhooks/0/namespaceSelector, value: {matchLabels: {kubernetes.io/metadata.name: WATCHED}}}
replacements:
  - source: {kind: ConfigMap, name: nodeadm-install, fieldPath: data.watchNamespace}
    targets:
      - select: {kind: Deployment, name: nodeadm-controller}
        fieldPaths: [spec.template.spec.containers.0.args.0]
        options: {delimiter: "=", index: 1}
      - select: {kind: ValidatingWebhookConfiguration, name: nodeadm-system-webhook}
        fieldPaths: ["webhooks.0.namespaceSelector.matchLabels.[kubernetes.io/metadata.name]"]
      - select: {kind: ClusterRole, name: nodeadm-cluster-wide}
        fieldPaths: [rules.0.resourceNames.0]
      - select: {kind: Role, name: nodeadm-system-controller}
        fieldPaths: [metadata.namespace]
      - select: {kind: RoleBinding, name: nodeadm-system-controller}
        fieldPaths: [metadata.namespace]
  - source: {kind: ClusterRole, name: nodeadm-system-controller, fieldPath: rules}
    targets:
      - select: {kind: Role, name: nodeadm-system-controller}
        fieldPaths: [rules]
  # The ClusterRole is narrowed and not removed, because `kubectl apply` would leave a removed one in force.
  - source: {kind: ClusterRole, name: nodeadm-cluster-wide, fieldPath: rules}
    targets:
      - select: {kind: ClusterRole, name: nodeadm-system-controller}
        fieldPaths: [rules]
