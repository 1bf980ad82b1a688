apiVersion: sandkeeper/v1
kind: Host
metadata: { name: production }
spec:
  runtime: local
  overrides:
    writer: { protect: true }
