# yaml-language-server: $schema=./sandkeeper.schema.json
# The embedded runtime needs only Node, and does not isolate. Without this document, sandboxes run on OpenShell.
apiVersion: sandkeeper/v1
kind: Host
metadata:
  name: this-host
spec:
  runtime: local
