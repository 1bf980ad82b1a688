name: Drift
on:
  schedule:
    - cron: '17 * * * *'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - uses: YOUR-ORG/sandkeeper@main
        env:
          MODEL_KEY: ${{ secrets.MODEL_KEY }}
        with:
          command: drift
