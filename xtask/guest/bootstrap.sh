#!/bin/bash
# Installs Debian into OUT/tree.tar, from which assemble.sh makes both guests. Arguments: OUT
set -euo pipefail

system=(
  linux-image-amd64 initramfs-tools busybox-static systemd-sysv udev dbus kmod procps zstd
  grub2-common grub-pc-bin grub-efi-amd64-bin shim-unsigned mdadm lvm2 e2fsprogs btrfs-progs
  dosfstools ifupdown iproute2 net-tools openssh-server cloud-init cloud-guest-utils netplan.io
)
rescue=(
  systemd-container parted gdisk fdisk hdparm dmidecode smartmontools nvme-cli util-linux-extra
  jq bc curl wget gpg gpg-agent libarchive-tools uuid-runtime mtools ncurses-bin locales
  cryptsetup-bin xz-utils efibootmgr
)

# GRUB's commands for the whole-disk image. Its loader for BIOS has them built in.
export GRUB_SCRIPT='search.fs_label root root
linux /vmlinuz root=LABEL=root console=ttyS0 mitigations=off norandmaps systemd.show_status=error
initrd /initrd.img
boot'
mkimage='grub-mkimage --config=/opt/grub.cfg --prefix=/ part_gpt ext2 search_label linux boot'

# The initramfs holds only the drivers that the guest needs, since emulation makes it slow to load.
# shellcheck disable=SC2016 # mmdebstrap gives its hooks the tree as $1.
mmdebstrap --variant=apt --architectures=amd64 --include="${system[*]} ${rescue[*]}" \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt=force-unsafe-io \
  --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"' \
  --essential-hook='printf "%s\n" MODULES=list COMPRESS=zstd COMPRESSLEVEL=1 RESUME=none >"$1/etc/initramfs-tools/conf.d/guest"' \
  --essential-hook='printf "%s\n" nvme raid0 raid1 dm_mod ext4 btrfs crc32c_generic >"$1/usr/share/initramfs-tools/modules.d/guest"' \
  --customize-hook='chroot "$1" localedef -i en_US -f UTF-8 en_US.UTF-8' \
  --customize-hook='echo "$GRUB_SCRIPT" >"$1/opt/grub.cfg"' \
  --customize-hook="chroot \"\$1\" $mkimage biosdisk --format=i386-pc --output=/opt/core.img" \
  bookworm "$1/tree.tar"
