apiVersion: sandkeeper/v1
kind: Host
metadata: { name: staging }
spec:
  runtime: local
  overrides:
    writer: { agentConfig: { tone: playful }, snapshots: null }
    scout: { running: false }
