# shellcheck shell=bash
section install-id
cat /etc/ironherd/install-id 2>/dev/null || true

# The errors of `cloud-init status` are dropped, because they can quote the user data. The operator
# filters the log below before showing it.
section cloud-init
status=0
# That command starts Python, which would take CPU time from the boot at every poll.
if [[ -e /run/cloud-init/status.json && ! -e /run/cloud-init/result.json ]] && pgrep -x cloud-init &>/dev/null; then
  echo 'status: running'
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
