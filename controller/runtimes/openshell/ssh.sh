#!/bin/sh
# OpenShell finds this first on PATH. It runs the real ssh with no configuration file, because a user's ControlMaster,
# LocalForward or RemoteCommand would apply to every sandbox: OpenShell calls them all "sandbox".
# OpenShell takes a tunnel with a bare -F for dead, and passes over a word that starts with -v. The q undoes the v.
PATH=${PATH#*:}
exec ssh -vqF/dev/null "$@"
