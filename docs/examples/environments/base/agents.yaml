apiVersion: sandkeeper/v1
kind: Sandbox
metadata: { name: writer }
spec:
  agent: echo
  agentConfig: { tone: formal }
  snapshots: { every: 6h }
---
apiVersion: sandkeeper/v1
kind: Sandbox
metadata: { name: scout }
spec:
  agent: echo
