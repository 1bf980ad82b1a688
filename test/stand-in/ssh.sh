#!/bin/bash
# Stands in for ssh. A tunnel keeps the name and the arguments that ssh would have, and a command runs right here.
case " $* " in
  ' -V ') echo 'OpenSSH_9.2p1 (a stand-in)' >&2 ;;
  *' -L '*) exec -a ssh "$STAND_IN_NODE" "$STAND_IN_RELAY" "$@" ;;
  *' -T sandbox '*) exec /bin/sh -c "${@: -1}" ;;
  *) exit 255 ;;
esac
