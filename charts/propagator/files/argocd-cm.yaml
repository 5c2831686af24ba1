# Argo CD health checks for Propagator's three kinds. Merge them into Argo CD's own ConfigMap:
#
#   kubectl --namespace argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.yaml
#
# Do not apply this file, which would remove the settings that an earlier apply put there.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.platform.platform.dev_SharedResource: &check |
    -- Argo CD runs this without Lua's string library.
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end

    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end

    local function verdict(health, name)
      return { status = health, message = conditions[name].reason .. ": " .. conditions[name].message }
    end

    if obj.metadata.deletionTimestamp ~= nil then
      return { status = "Progressing", message = "Being deleted; status.outOfSync lists any copy that holds this up" }
    end
    -- Neither an earlier success nor an earlier failure says anything about this spec.
    if status.observedGeneration ~= obj.metadata.generation or conditions.Ready == nil then
      return { status = "Progressing", message = "Waiting for the syncer to see this spec" }
    end
    if holds("Stalled") then
      return verdict("Degraded", "Stalled")
    end
    if holds("Degraded") and not holds("Ready") then
      return verdict("Degraded", "Degraded")
    end
    if obj.spec.suspend then
      return verdict("Suspended", "Progressing")
    end
    -- Trouble that leaves the CR Ready, such as a missing key, is shown and fails no sync.
    if holds("Ready") then
      return verdict("Healthy", holds("Degraded") and "Degraded" or "Ready")
    end
    return verdict("Progressing", "Ready")
  resource.customizations.health.platform.example.com_ConfigPropagation: *check
  resource.customizations.health.secret.bebit.com_SecretMirror: *check
