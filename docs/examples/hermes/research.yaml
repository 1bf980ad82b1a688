apiVersion: sandkeeper/v1
kind: Sandbox
metadata:
  name: research
  labels: { team: ml }
spec:
  agent: hermes
  image: { version: 0.19.0 }
  inference:
    baseUrl: https://models.example.com/v1
    model: some-model
    apiKey: { fromEnv: MODEL_KEY }
  ports:
    dashboard: auto
  mcpServers:
    crm:
      url: https://mcp.example.com/mcp
      headers: { Authorization: { fromEnv: CRM_KEY, prefix: "Bearer " } }
  network:
    allow: ["packages.example.com:443"]
  resources: { cpu: 2, memory: 4Gi }
  snapshots: { every: 6h, keep: 14 }
  replace: onError
