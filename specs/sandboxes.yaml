# yaml-language-server: $schema=./sandkeeper.schema.json
apiVersion: sandkeeper/v1
kind: Sandbox
metadata:
  name: hello
  labels: { team: demo }
spec:
  agent: echo
---
apiVersion: sandkeeper/v1
kind: Sandbox
metadata:
  name: world
  labels: { team: demo }
spec:
  agent: echo
  env: { TZ: UTC }
  agentConfig:
    greeting: Edit me, and run "npm start" again.
