#!/bin/bash
# installimage runs this in the rescue system once it has mounted the empty file systems, below its
# working directory. It hands the hook its files, so that the hook itself holds no secret.
set -euo pipefail

mountpoint --quiet hdd
mkdir --mode=700 hdd/.ironherd-install
for file in id user-data meta-data post-install; do
  if [[ -e $IRONHERD_JOB/$file ]]; then
    cp "$IRONHERD_JOB/$file" hdd/.ironherd-install/
  fi
done
