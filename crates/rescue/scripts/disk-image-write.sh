# shellcheck shell=bash
# Part of the install's job: functions that fetch a whole-disk image and write it.

MIB=1048576
# What the rescue system needs for itself and for a decompressor.
SPARE_MEMORY=$((384 * MIB))

# Prints how many bytes a download may take. The rescue system's files are in memory.
room() {
  local files memory
  files=$(df --block-size=1 --output=avail . | tail -n 1)
  memory=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  echo $(((files < memory ? files : memory) - SPARE_MEMORY))
}

# Downloads and verifies the file `image`, if it fits. Otherwise it is downloaded at each use.
fetch_disk_image() {
  local size pause
  # The first bytes show the compression, and the headers the size. A signed URL may refuse HEAD.
  for pause in 0 2 4 8 16; do
    sleep "$pause"
    { download --dump-header headers 2>download-error || true; } | head --bytes=6 >magic
    [[ ! -s magic ]] || break
  done
  [[ -s magic ]] || fail "$(<download-error); the image cannot be downloaded, so nothing was written"
  size=$(awk '/^HTTP\// { size = "" } tolower($1) == "content-length:" { size = $2 } END { print size }' headers)
  size=${size%$'\r'}
  if [[ ! $size =~ ^[0-9]{1,18}$ ]]; then
    fetch_unsized_image
  elif ((10#$size <= $(room))); then
    fetch_image "$PWD/image"
  fi
}

# Downloads until the room is used up, for a server that does not say the size.
fetch_unsized_image() {
  local limit pause status
  limit=$(room)
  ((limit > 0)) || return 0
  for pause in 0 2 4 8 16; do
    sleep "$pause"
    status=0
    download 2>download-error | head --bytes="$limit" >image || status=$?
    if (($(stat --format=%s image) == limit)); then
      rm image && return
    elif ((status == 0)); then
      verify_image image && return
    fi
  done
  fail "$(<download-error); the image cannot be downloaded, so nothing was written"
}

decompress() {
  local program
  program=$(compressor_of magic)
  if [[ -n $program ]]; then "$program" --decompress --stdout; else cat; fi
}

# Prints a part of the decompressed image, and leaves errors in `read-error`. Arguments: OFFSET LENGTH
image_part() {
  { if [[ -e image ]]; then decompress <image; else download | decompress; fi || true; } 2>read-error |
    dd skip="$1" count="$2" bs=1M iflag=skip_bytes,count_bytes,fullblock status=none
}

# Prints why the last part could not be read. Error 23 only says that the rest was not wanted.
read_error() {
  grep -E '^curl: |not found' read-error | grep -vF '(23)'
}

# Writes standard input to the disk, but its first MiB to the file `held-back`. Zeros are written
# too, so that no old data shows through.
write_body() {
  local flags=seek_bytes
  # The page cache would only cost time and memory.
  [[ ! -b $1 ]] || flags+=,direct
  dd of=held-back bs=1M count=1 iflag=fullblock status=none &&
    dd of="$1" bs=4M seek="$MIB" iflag=fullblock oflag="$flags" conv=notrunc,fsync status=none
}

# Downloads straight onto the disk, and leaves the download's digest in the file `digest`.
stream_body() {
  local status=0
  rm -f copy && mkfifo copy
  sha256sum <copy >digest &
  download | tee copy | decompress | write_body "$1" || status=$?
  wait $!
  return "$status"
}

# Writes the image to the wiped disk $1, except for the 8 KiB with the boot code and the head of the
# partition table. So the disk cannot boot yet.
write_disk_image() {
  if [[ -e image ]]; then
    decompress <image | write_body "$1" || fail "the image cannot be decompressed or written"
    rm image
  else
    # A download cannot be resumed through the decompressor.
    stream_body "$1" || { sleep 10 && stream_body "$1"; } || { sleep 60 && stream_body "$1"; } ||
      fail "the image cannot be downloaded or written, so the disk is left unbootable"
    has_checksum "$(<digest)" || fail "the image does not have its checksum, so the disk is left unbootable"
  fi
  cmp --silent held-back start || fail "the image has changed since it was checked, so the disk is left unbootable"
  dd if=held-back of="$1" bs=8K skip=1 seek=1 conv=notrunc,fsync status=none
}

make_bootable() {
  dd if=held-back of="$1" bs=8K count=1 conv=notrunc,fsync status=none
}

# Also erases a GPT's backup, from which some firmware would restore the table.
make_unbootable() {
  wipefs --all --force "$1" 2>&1 || true
  dd if=/dev/zero of="$1" bs=1M count=1 conv=notrunc,fsync status=none
}

# Moves the backup of a GPT from the image's end to the disk's, and has the kernel read the table.
fit_partition_table() {
  if [[ -n $(gpt_sector_size) ]]; then
    sgdisk --move-second-header "$1" 2>&1 || fail "the image's partition table cannot be fitted to the disk"
  fi
  await_udev
  blockdev --rereadpt "$1" 2>&1 || true
  await_udev
}
