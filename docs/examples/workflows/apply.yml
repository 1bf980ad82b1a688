name: Apply
on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: sandkeeper-apply

env:
  MODEL_KEY: ${{ secrets.MODEL_KEY }}

jobs:
  plan:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - uses: YOUR-ORG/sandkeeper@main
        with:
          command: plan
          plan-file: plan.json
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json

  apply:
    needs: plan
    runs-on: [self-hosted, linux]
    # Give this environment required reviewers, and the job waits until one has read the plan's summary.
    environment: agents
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: plan
      - uses: YOUR-ORG/sandkeeper@main
        with:
          command: apply
          plan-file: plan.json
