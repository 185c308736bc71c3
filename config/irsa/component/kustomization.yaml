# Gives the controller the IAM role that `roleARN` names in your ConfigMap nodeadm-install. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replacements:
  - source: {kind: ConfigMap, name: nodeadm-install, fieldPath: data.roleARN}
    targets:
      - select: {kind: ServiceAccount, name: nodeadm-controller}
        fieldPaths: ["metadata.annotations.[eks.amazonaws.com/role-arn]"]
        options: {create: true}
