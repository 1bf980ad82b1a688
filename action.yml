name: sandkeeper
description: Validate, plan or apply sandkeeper specs, or check a host for drift. The runner needs Node 26 or later.

inputs:
  command:
    description: validate, plan, apply, or drift, which fails when there is anything to change
    required: true
  path:
    description: The folder of specs
    default: specs
  host:
    description: The name of the runner's Host, where the specs have several
    default: ''
  plan-file:
    description: Where plan saves its plan, and what apply applies. Without it, apply plans afresh.
    default: ''
  args:
    description: Further flags, such as --prune, separated by spaces. A saved plan keeps those it was made with.
    default: ''

outputs:
  changes:
    description: Whether plan or drift found changes, true or false
    value: ${{ steps.run.outputs.changes }}
  comment-file:
    description: A file with the result as Markdown
    value: ${{ steps.run.outputs.comment-file }}

runs:
  using: composite
  steps:
    - name: Build sandkeeper
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm run --silent setup

    - name: Run sandkeeper
      id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SPECS: ${{ inputs.path }}
        HOST_NAME: ${{ inputs.host }}
        PLAN_FILE: ${{ inputs.plan-file }}
        ARGS: ${{ inputs.args }}
      run: |
        read -ra flags <<<"$ARGS"
        [ -z "$HOST_NAME" ] || flags+=(--host "$HOST_NAME")
        case $COMMAND in
          validate) words=(validate "${flags[@]}" -- "$SPECS") ;;
          plan | drift)
            [ -z "$PLAN_FILE" ] || flags+=(--out "$PLAN_FILE")
            words=(reconcile --dry-run --detailed-exitcode "${flags[@]}" -- "$SPECS") ;;
          apply)
            words=(reconcile "${flags[@]}" -- "$SPECS")
            [ -z "$PLAN_FILE" ] || words=(apply -- "$PLAN_FILE") ;;
          *) echo "::error::command must be validate, plan, apply or drift" && exit 1 ;;
        esac

        comment=$(mktemp "$RUNNER_TEMP/sandkeeper-XXXXXX")
        status=0
        node "$GITHUB_ACTION_PATH/dist/sandkeeper.cjs" -o markdown "${words[@]}" >"$comment" || status=$?
        cat "$comment"
        {
          echo "comment-file=$comment"
          if [ "$status" = 2 ]; then echo changes=true; else echo changes=false; fi
        } >>"$GITHUB_OUTPUT"
        [ "$COMMAND$status" = plan2 ] || exit "$status"
