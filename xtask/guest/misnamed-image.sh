# shellcheck shell=bash
# Runs in the rescue guest, and serves an image as /layer.tar.gz on port 8081. Arguments: IMAGE
set -euo pipefail

mkdir /run/misnamed
ln -s "$1" /run/misnamed/layer.tar.gz
busybox httpd -p 127.0.0.1:8081 -h /run/misnamed </dev/null &>/dev/null
