#!/bin/bash
# installimage runs this in the rescue system, after mounting the empty file systems at ./hdd. It
# copies in the files that the hook needs, so that the hook script itself holds no secret.
set -euo pipefail

mountpoint --quiet hdd
mkdir --mode=700 hdd/.ironherd-install
for file in id user-data meta-data post-install vlan add-vlan; do
  if [[ -e $IRONHERD_JOB/$file ]]; then
    cp "$IRONHERD_JOB/$file" hdd/.ironherd-install/
  fi
done
