# shellcheck shell=bash
state=/run/cloud-init

# Whether each stage that cloud-init has started has finished, with no error or warning.
is_flawless() {
  awk '/"start": [0-9]/ { started++ }
    /"finished": [0-9]/ { finished++ }
    /errors"/ && !/errors": (\[\]|[{][}]),?$/ { flaws++ }
    END { exit !started || finished != started || flaws }' $state/status.json 2>/dev/null
}

section install-id
cat /etc/ironherd/install-id 2>/dev/null || true

# The errors of `cloud-init status` are dropped, because they can quote the user data. The operator
# filters the log below before showing it.
section cloud-init
status=0
# That command is slow to start, so the two usual states are read from the files that it reads.
if [[ -e $state/status.json && ! -e $state/result.json ]] && pgrep -x cloud-init &>/dev/null; then
  echo 'status: running'
elif [[ -e $state/result.json ]] && is_flawless; then
  echo 'status: done'
else
  timeout 100 cloud-init status 2>/dev/null || status=$?
fi
section cloud-init-exit
echo "$status"

# Indented, so that no log line is mistaken for a section heading.
section log
if ((status == 1)); then
  { tail --lines=200 /var/log/cloud-init-output.log || true; } | sed '/.\{1000\}/d; s/^/ /'
fi

section bootstrapped
yes_or_no test -e /run/cluster-api/bootstrap-success.complete -o -e /etc/ironherd/bootstrapped
