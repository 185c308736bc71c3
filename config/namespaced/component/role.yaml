apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodeadm-system-controller
  namespace: WATCHED
  labels:
    app.kubernetes.io/name: nodeadm-controller
    cluster.x-k8s.io/provider: bootstrap-nodeadm
# It gets the rules of ../../rbac/controller.yaml. In a Role, they reach nothing outside its namespace.
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodeadm-system-controller
  namespace: WATCHED
  labels:
    app.kubernetes.io/name: nodeadm-controller
    cluster.x-k8s.io/provider: bootstrap-nodeadm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodeadm-system-controller
subjects:
  - kind: ServiceAccount
    name: nodeadm-controller
    namespace: nodeadm-system
