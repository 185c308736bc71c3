apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nodeadm-controller
  namespace: nodeadm-system
spec:
  groups:
    - name: nodeadm-controller
      rules:
        - alert: NodeadmNoLeader
          expr: absent(nodeadm_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No controller is reconciling, so new Machines get no userdata.
        - alert: NodeadmWatchStale
          expr: max by (group, kind) (nodeadm_watch_staleness_seconds) > 60
          labels: {severity: critical}
          annotations:
            summary: A controller does not see changes to this kind. Its log says why.
        - alert: NodeadmConfigsRefused
          expr: max(nodeadm_configs{state="refused"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Some Machines get no userdata. `kubectl get nac -A` shows which, and their Ready condition says why.
        - alert: NodeadmTemplateInvalid
          expr: max(nodeadm_templates{state="invalid"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The next Machine of a template would get no userdata. `kubectl get nact -A` shows which, and its Ready condition says why.
        - alert: NodeadmNodesCannotJoin
          expr: max(nodeadm_node_groups_cannot_join) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A node group gets userdata, but its new nodes cannot join. `kubectl nodeadm status -A` shows which, and why.
        - alert: NodeadmJoinFailed
          expr: max(nodeadm_node_groups_join_failed) > 0
          labels: {severity: critical}
          annotations:
            summary: A node group's latest node failed to join. `kubectl nodeadm status -A` shows which, and why.
        - alert: NodeadmChangeHeld
          expr: max(nodeadm_changes_held) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A change has been held, or waiting to replace nodes, for an hour. `kubectl nodeadm status -A` shows which.
        - alert: NodeadmReconcilesFailing
          expr: >-
            sum(rate(nodeadm_reconciles_total{task="config",result="error"}[10m]))
            / sum(rate(nodeadm_reconciles_total{task="config"}[10m])) > 0.25
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over a quarter of reconciles fail. The controller's log says why.
        - alert: NodeadmSecretsManagerBehind
          expr: max(nodeadm_mirror_lag_seconds) > 900
          labels: {severity: warning}
          annotations:
            summary: An AWS secret has failed to sync for 15 minutes. The config's or template's status says why.
        - alert: NodeadmSecretOrphaned
          expr: sum(increase(nodeadm_orphaned_secrets_total[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: An AWS secret could not be deleted. The SecretOrphaned event names it.
        - alert: NodeadmUserdataNearLimit
          expr: max(nodeadm_userdata_largest_bytes) > 15500
          for: 1h
          labels: {severity: info}
          annotations:
            summary: Some userdata is near EC2's 16,384 bytes. It is compressed only once it no longer fits.
        - alert: NodeadmSharedGroupLost
          # A standby serves no group, so only the leader's word counts.
          expr: >-
            max(nodeadm_shared_group_served and nodeadm_leader == 1) == 0
            and max(max_over_time(nodeadm_shared_group_served[1d])) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: CAPA now serves bootstrap.cluster.x-k8s.io, and has pruned the fields that it does not know.
