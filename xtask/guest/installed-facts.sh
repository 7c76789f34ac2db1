# shellcheck shell=bash
# Runs on the installed guest, and prints lines of NAME=VALUE. Arguments: a secret string from the
# bootstrap data
set -euo pipefail

fact() {
  echo "$1=$(paste -s -d ' ')"
}

seed=/var/lib/cloud/seed/nocloud-net
{ cloud-init status --wait || true; } | tail -n 1 | fact cloud-init
if [[ -d /sys/firmware/efi ]]; then echo uefi; else echo bios; fi | fact firmware
{ efibootmgr 2>/dev/null || true; } | sed -nE 's/^Boot[0-9A-F]{4}. (UiApp|debian).*/\1/p' | sort | fact boot-entries
lsblk --inverse --noheadings --raw -o TYPE "$(findmnt --noheadings --nofsroot -o SOURCE /)" | fact root
{ findmnt --noheadings --raw --types btrfs -o FSROOT || true; } | sort | fact subvolumes
stat --format=%U:%a $seed $seed/user-data | fact seed
getent shadow root | cut -d : -f 2 | fact root-password
sshd -T | sed -n 's/^permitrootlogin //p' | fact root-login
cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub | fact host-key
lvs --noheadings -o lv_full_name | tr -d ' ' | sort | fact volumes
lsblk --noheadings --raw -o FSTYPE,NAME | sed -n 's/^linux_raid_member //p' | fact arrays
{ cat /etc/post-install-proof 2>/dev/null || true; } | fact post-install
ip -oneline link show type vlan | sed -E 's/^[0-9]+: ([^@]+)@.* mtu ([0-9]+).*/\1:\2/' | fact vlans
df --block-size=1G --output=size / | tail -n 1 | tr -d ' ' | fact root-gib
{ sgdisk --verify "/dev/$(lsblk --noheadings -o PKNAME "$(findmnt --noheadings --nofsroot -o SOURCE /)")" 2>&1 || true; } |
  { grep -o '^No problems' || true; } | fact gpt
ip -4 route show default | cut -d ' ' -f 1-5 | fact route
uname --nodename | fact hostname
grep -c "running 'init-local'" /var/log/cloud-init.log | fact boots
find / -maxdepth 1 \( -name 'post-*' -o -name '.ironherd*' \) | fact leftovers

# The secret must be in cloud-init's seed, and nowhere outside /var/lib/cloud, where cloud-init
# keeps its own copies.
grep -lF "$1" $seed/user-data | fact secret-in-seed
find / /boot -xdev \( -path /usr -o -path /var/lib/cloud \) -prune -o -type f -print0 |
  { xargs -0 grep -lF "$1" || true; } | fact secret-elsewhere
