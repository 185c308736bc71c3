# A patch for Argo CD's ConfigMap. A template or a pool's config is Healthy only once a node of it has joined.
# docs/rollouts.md says what it waits for.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
data:
  resource.customizations.health.nodeadm.bootstrap.cluster.x-k8s.io_NodeadmConfigTemplate: &health |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The controller has not judged this spec yet"}
    end
    local conditions = {}
    for _, c in ipairs(obj.status.conditions or {}) do
      if c.status == "False" and (c.type == "Joined" or c.type == "NodesCanJoin" or c.severity == "Error") then
        return {status = "Degraded", message = c.message}
      end
      conditions[c.type] = c
    end
    for _, owner in ipairs(obj.metadata.ownerReferences or {}) do
      if owner.kind == "ClusterClass" then
        return {status = "Healthy", message = "A ClusterClass's own template launches no node"}
      end
    end
    for _, name in ipairs({"Ready", "Joined"}) do
      local c = conditions[name] or {message = "No node group uses it"}
      if c.status ~= "True" then
        return {status = "Progressing", message = c.message}
      end
    end
    return {status = "Healthy", message = "A node has joined"}
  resource.customizations.health.nodeadm.bootstrap.cluster.x-k8s.io_NodeadmConfig: *health
