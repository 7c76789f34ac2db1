#!/bin/bash
# Makes the images to install and the rescue system from the tree of bootstrap.sh.
# Arguments: OUT TREE_FOLDER. It only edits files, and runs nothing from the tree.
set -euo pipefail

if ((EUID != 0)); then
  exec fakeroot "$0" "$@"
fi

out=$1
work=$out/work
root=$work/root
mkdir -p "$root" "$out/images"
tar --extract --numeric-owner --exclude='./dev/*' --file="$2/tree.tar" --directory="$root"
cd "$root"

mask() {
  for unit; do ln -sf /dev/null "etc/systemd/system/$unit"; done
}

# The whole-disk image's EFI files, as Ubuntu lays them out: shim and its fallback at the default
# path, and GRUB in the distribution's folder.
efi=$work/EFI
mkdir -p "$efi"/{BOOT,debian}
cp usr/lib/shim/shimx64.efi "$efi/BOOT/BOOTX64.EFI"
cp usr/lib/shim/fbx64.efi "$efi/BOOT/"
cp usr/lib/shim/{shimx64.efi,BOOTX64.CSV} usr/lib/grub/x86_64-efi/monolithic/grubx64.efi opt/grub.cfg "$efi/debian/"

# Only one of the whole-disk images has netplan.
tar --create --remove-files --file="$work/netplan.tar" usr/sbin/netplan usr/lib/systemd/system-generators/netplan

# Remove unneeded files and services: each one costs time under emulation.
modules=$(echo usr/lib/modules/*)
drivers='nvme|ahci|sd_mod|virtio_net|virtio_pci|9p|9pnet_virtio|loop|squashfs|overlay|autofs4|efivarfs'
drivers+='|raid[01]|dm-mod|ext4|btrfs|vfat|nls_(ascii|cp437|utf8)|crc32c_generic|crct10dif_generic'
drivers+='|crc64_rocksoft_generic|8021q'
grep -E "/($drivers)\.ko:" "$modules/modules.dep" | tr -d : | tr ' ' '\n' | sort -u >"$work/modules"
tar --create --directory="$modules" --files-from="$work/modules" --file="$work/modules.tar"
rm -r "$modules/kernel"
tar --extract --directory="$modules" --file="$work/modules.tar"
rm -rf usr/share/{i18n,info,bash-completion,zsh,lintian,zoneinfo/{right,posix}} usr/lib/*/gconv \
  usr/lib/python3/dist-packages/babel/locale-data usr/lib/udev/hwdb.{d,bin} \
  usr/share/grub/*.pf2 var/cache/apt/* var/lib/apt/lists/* etc/ssh/ssh_host_* \
  usr/lib/grub/*/monolithic usr/lib/shim usr/lib/*/perl/*/CORE etc/grub.d/{20,30}_* etc/systemd/system/timers.target.wants
mask getty.target e2scrub_reap.service systemd-pstore.service ldconfig.service \
  systemd-journal-catalog-update.service systemd-hwdb-update.service systemd-binfmt.service \
  proc-sys-fs-binfmt_misc.{mount,automount} modprobe@.service lvm2-monitor.service systemd-logind.service
printf 'Default%sSec=15min\n' TimeoutStart DeviceTimeout >>etc/systemd/system.conf
printf 'dev.raid.speed_limit_%s = 10\n' min max >etc/sysctl.d/slow-resync.conf
echo 'nameserver 127.0.0.1' >etc/resolv.conf
echo '127.0.0.1 localhost rescue' >etc/hosts
echo rescue >etc/hostname
# Give root an unlocked but unusable password hash, so that the test sees an install lock it.
sed -i 's/^root:[^:]*:/root:unlocked:/' etc/shadow

# The system to install.
ssh-keygen -q -t ed25519 -N '' -C image -f etc/ssh/ssh_host_ed25519_key
# installimage writes GRUB's configuration before it installs GRUB, and ignores a failed write.
mkdir -p boot/grub
cat >etc/default/grub <<'CONFIG'
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_DISABLE_RECOVERY=true
GRUB_CMDLINE_LINUX_DEFAULT=""
GRUB_CMDLINE_LINUX="console=ttyS0 mitigations=off norandmaps systemd.show_status=error"
CONFIG
# Keep cloud-init's ssh module, which by default replaces the host keys.
cat >etc/cloud/cloud.cfg.d/50-guest.cfg <<'CONFIG'
ssh_genkeytypes: [ed25519]
cloud_init_modules: [write-files, set_hostname, ssh]
cloud_config_modules: []
cloud_final_modules: [runcmd, scripts-user, final-message]
users: []
CONFIG
# Arguments: VARIANT
pack() {
  tar --create --numeric-owner --exclude='libicu*' . |
    zstd -q -1 -o "$out/images/Debian-1200-bookworm-amd64-$1.tar.zst"
}
# The variant for comparing times goes through every step of installimage and of cloud-init.
pack timed
# The other skips two slow ones. Its initramfs finds arrays and volumes without being made again.
echo update_initramfs=no >etc/initramfs-tools/update-initramfs.conf
mask cloud-config.service
pack guest

# The variant for comparing times as a whole disk, for BIOS and UEFI.
# Arguments: FILE SECTOR, to write FILE at that sector of the disk.
put() {
  dd if="$1" of="$disk" bs=1M seek=$(($2 * 512)) oflag=seek_bytes conv=notrunc,sparse status=none
}
system=$work/system disk=$work/disk
mkdir "$system"
tar --extract --numeric-owner --zstd --file="$(echo "$out"/images/*-timed.tar.zst)" --directory="$system"
echo 'LABEL=root / ext4 defaults 0 0' >"$system/etc/fstab"
sed -i 's/write-files,/& growpart, resizefs,/' "$system/etc/cloud/cloud.cfg.d/50-guest.cfg"
megabytes=$(($(du --summarize --block-size=1M "$system" | cut -f 1) * 9 / 8 + 32))
mkfs.vfat -C "$work/esp.img" 16384 >/dev/null
mcopy -s -i "$work/esp.img" "$efi" ::
truncate --size=$((megabytes + 19))M "$disk"
sfdisk --quiet "$disk" <<TABLE
label: gpt
start=2048, size=1M, type=21686148-6449-6E6F-744E-656564454649
size=16M, type=uefi
size=${megabytes}M
TABLE
# GRUB's boot sector names the first sector of its core, and that sector names the next.
head --bytes=440 usr/lib/grub/i386-pc/boot.img >"$work/boot.img"
printf '\x00\x08' | dd of="$work/boot.img" bs=1 seek=92 conv=notrunc status=none
printf '\x01\x08' | dd of=opt/core.img bs=1 seek=500 conv=notrunc status=none
put "$work/boot.img" 0
put opt/core.img 2048
put "$work/esp.img" 4096
# Arguments: NAME
pack_disk() {
  mke2fs -q -F -t ext4 -L root -E offset=$((36864 * 512)) -d "$system" "$disk" "${megabytes}M"
  zstd -q -1 "$disk" -o "$out/images/$1.raw.zst"
}
pack_disk ifupdown
tar --extract --file="$work/netplan.tar" --directory="$system"
pack_disk netplan

# A stand-in for Flatcar, with the labels of its first, sixth and ninth partition. It does not boot.
disk=$work/flatcar
truncate --size=160M "$disk"
sfdisk --quiet "$disk" <<<$'label: gpt\nstart=2048, size=16M, type=uefi\nsize=128M\nsize=8M'
fatlabel "$work/esp.img" EFI-SYSTEM
truncate --size=128M "$work/oem.img"
mkfs.btrfs --quiet --label OEM "$work/oem.img" >/dev/null
mke2fs -q -t ext4 -L ROOT "$work/ninth.img" 8M
put "$work/boot.img" 0
put "$work/esp.img" 2048
put "$work/oem.img" 34816
put "$work/ninth.img" 296960
xz -0 <"$disk" >"$out/images/flatcar.bin.xz"

# The rescue system.
mv boot/vmlinuz-* "$out/kernel"
rm -rf boot/* etc/ssh/ssh_host_* usr/lib/python3* usr/lib/systemd/system-generators/cloud-init* \
  etc/systemd/system/cloud-init.target.wants
mkdir -p root/.oldroot/nfs root/.ssh
cat >etc/network/interfaces <<'CONFIG'
auto lo eth0
iface lo inet loopback
iface eth0 inet static
  address 203.0.113.15/26
  gateway 203.0.113.2
CONFIG
cat >etc/systemd/system/images.service <<'UNIT'
[Service]
ExecStart=/bin/busybox httpd -f -p 8080 -h /root/.oldroot/nfs/images
UNIT
ln -s ../images.service etc/systemd/system/multi-user.target.wants/

# The rescue system's root file system is in memory, because installimage unmounts every disk.
initrd=$work/initrd
mkdir -p "$initrd"/{bin,dev,proc,sys,lower,upper,new,lib}
cp bin/busybox "$initrd/bin/"
cp -a usr/lib/modules "$initrd/lib/"
mksquashfs . "$initrd/root.squashfs" -comp lz4 -quiet -no-progress
cat >"$initrd/init" <<'INIT'
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
modprobe -a loop squashfs overlay virtio_pci 9pnet_virtio 9p virtio_net

# Linux discards the EUIs of QEMU's NVMe disks, unless their PCI ID is registered without quirks.
echo 0 >/sys/bus/pci/drivers_autoprobe
modprobe nvme
echo '1b36 0010 ffffffff ffffffff 0 0 0' >/sys/bus/pci/drivers/nvme/new_id
echo 1 >/sys/bus/pci/drivers_autoprobe

mount -t squashfs -o loop,ro /root.squashfs /lower
mount -t tmpfs upper /upper
mkdir /upper/files /upper/work
mount -t overlay -o lowerdir=/lower,upperdir=/upper/files,workdir=/upper/work overlay /new

nfs=/new/root/.oldroot/nfs
options=ro,trans=virtio,cache=loose,msize=512000
mount -t 9p -o $options nfs $nfs
mount -t 9p -o $options images $nfs/images
cp $nfs/host_key /new/etc/ssh/ssh_host_ed25519_key
cp $nfs/authorized_keys /new/root/.ssh/
chmod 600 /new/etc/ssh/ssh_host_ed25519_key /new/root/.ssh/authorized_keys
exec switch_root /new /sbin/init
INIT
chmod +x "$initrd/init"
(cd "$initrd" && find . | cpio --quiet --create --format=newc) >"$out/initrd"

cd "$out"
rm -rf "$work"
