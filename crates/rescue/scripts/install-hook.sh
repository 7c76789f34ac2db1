# shellcheck shell=bash
# installimage runs this last, inside the new system. The result is a line on standard output.
set -Eeuo pipefail

staged=/.ironherd-install

say() {
  printf '\nironherd-hook-%s: %s\n' "$1" "$2"
}

trap 'say failed "the new system could not be set up: $BASH_COMMAND"' ERR
trap 'rm -rf "$staged" /post-install' EXIT

if [[ -e $staged/vlan ]]; then
  # shellcheck source=/dev/null
  source "$staged/vlan"
  if ! "$staged/add-vlan" /etc; then
    say failed "the VLAN cannot be added: the image must use netplan or ifupdown, as Ubuntu and Debian do"
    exit 1
  fi
fi

# The user's script comes before the rest, since it may install cloud-init or replace the host keys.
if [[ -e $staged/post-install ]]; then
  # As under CAPH, a shell script is run by Bash, and the status of its last command does not count.
  if [[ $(head -n 1 "$staged/post-install") =~ [/\ ](ba)?sh(\ |$) ]]; then
    sed -i -E '1s,([/ ])sh( |$),\1bash\2,' "$staged/post-install"
    printf '\n\nexit 0\n' >>"$staged/post-install"
  fi
  status=0
  "$staged/post-install" </dev/null >"$staged/log" 2>&1 || status=$?
  sed 's/^/post-install: /' "$staged/log"
  if ((status != 0)); then
    say failed "postInstallScript exited with status $status"
    exit 1
  fi
fi

cd "$staged"
add_seed ''
# installimage regenerates only the host key types that the image already has.
public_key=$(host_key '')
add_markers ''
say host-key "$public_key"
