# shellcheck shell=bash
section install-id
cat /etc/ironherd/install-id 2>/dev/null || true

# The errors of this command can quote the user data. Of the log, the operator shows only plain words.
section cloud-init
status=0
timeout 100 cloud-init status 2>/dev/null || status=$?
section cloud-init-exit
echo "$status"

# The indent keeps a line from passing for a heading.
section log
if ((status == 1)); then
  { tail --lines=200 /var/log/cloud-init-output.log || true; } | sed '/.\{1000\}/d; s/^/ /'
fi

section bootstrapped
yes_or_no test -e /run/cluster-api/bootstrap-success.complete -o -e /etc/ironherd/bootstrapped
