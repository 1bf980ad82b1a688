name: Plan
on: pull_request

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: YOUR-ORG/sandkeeper@main
        with:
          command: validate

  plan:
    needs: validate
    # A fork can edit this line. Keep forks from the runner in the repository's settings too.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - id: plan
        uses: YOUR-ORG/sandkeeper@main
        with:
          command: plan
      - if: ${{ !cancelled() && steps.plan.outputs.comment-file }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
          COMMENT: ${{ steps.plan.outputs.comment-file }}
        run: gh pr comment "$NUMBER" --body-file "$COMMENT"
