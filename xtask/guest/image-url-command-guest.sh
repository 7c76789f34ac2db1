#!/bin/bash
# The imageURLCommand for `vm-test`: unpacks a root file system onto one disk, for BIOS.
# Arguments: URL BOOTSTRAP_DATA HOST_NAME DISKS
set -euo pipefail

disk=/dev/${4%% *}
root=/mnt
echo 'type=83, bootable' | sfdisk --quiet --wipe=always --wipe-partitions=always "$disk"
udevadm settle
partition=${disk}p1
mkfs.ext4 -q -F "$partition"
mount "$partition" $root
curl --fail --silent --show-error "$1" | tar --extract --zstd --numeric-owner --directory=$root

uuid=$(blkid --probe --match-tag UUID --output value "$partition")
echo "UUID=$uuid / ext4 defaults 0 0" >$root/etc/fstab
grub-install --target=i386-pc --boot-directory=$root/boot "$disk"
cat >$root/boot/grub/grub.cfg <<CONFIG
linux /vmlinuz root=UUID=$uuid rw console=ttyS0 net.ifnames=0 mitigations=off norandmaps systemd.show_status=error
initrd /initrd.img
boot
CONFIG
cp /etc/network/interfaces $root/etc/network/

seed=$root/var/lib/cloud/seed/nocloud-net
install -d --mode=700 $seed $root/root/.ssh
install --mode=600 "$2" $seed/user-data
printf 'instance-id: %s\nlocal-hostname: %s\n' "$IRONHERD_INSTALL_ID" "$3" >$seed/meta-data
cat >$root/etc/cloud/cloud.cfg.d/99-image.cfg <<'CONFIG'
datasource_list: [NoCloud, None]
ssh_deletekeys: false
network: {config: disabled}
CONFIG
echo "$IRONHERD_OS_KEY" >$root/root/.ssh/authorized_keys
mkdir -p $root/etc/ironherd
echo "$IRONHERD_INSTALL_ID" >$root/etc/ironherd/install-id

umount $root
echo IMAGE_URL_DONE
