apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodeadm-leader-election
  namespace: nodeadm-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodeadm-leader-election
  namespace: nodeadm-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodeadm-leader-election
subjects:
  - kind: ServiceAccount
    name: nodeadm-controller
    namespace: nodeadm-system
