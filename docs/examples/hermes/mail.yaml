apiVersion: sandkeeper/v1
kind: Sandbox
metadata:
  name: mail
spec:
  agent: hermes
  inference:
    baseUrl: https://models.example.com/v1
    model: some-model
    apiKey: { fromEnv: MODEL_KEY }
  channels:
    slack:
      botToken: { fromEnv: SLACK_BOT }
      appToken: { fromEnv: SLACK_APP }
      allowedUsers: [U012AB3CD]
  env:
    GRAPH_TENANT: example.onmicrosoft.com
    GRAPH_CLIENT: 00000000-0000-0000-0000-000000000000
    GRAPH_MAILBOX: agent@example.com
  credentials:
    GRAPH_SECRET: { fromEnv: GRAPH_SECRET, hosts: ["login.microsoftonline.com:443"] }
  network:
    allow:
      - { host: "graph.microsoft.com:443", access: read-only }
  files:
    check_mail.py: { from: check_mail.py }
  checks:
    outlook: { command: [python3, check_mail.py], every: 5m, onFailure: report }
  replace: onError
