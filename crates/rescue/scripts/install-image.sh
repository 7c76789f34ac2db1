# shellcheck shell=bash
# Part of the install's job: the functions that download an image, and that make sure that
# installimage can unpack it.

# Runs curl on the image's URL, with further arguments.
download() {
  curl --disable --config download --silent --show-error --fail --location --globoff \
    --proto '=http,https' --connect-timeout 30 --speed-limit 1024 --speed-time 60 "$@"
}

has_checksum() {
  [[ $1 == "$(<sha256)  -" ]]
}

verify_image() {
  has_checksum "$(sha256sum <"$1")" || fail "the image does not have its checksum, so nothing was written"
}

fetch_image() {
  mkdir -p "${1%/*}"
  download --output "$1" --retry 5 --retry-all-errors ||
    fail "the image cannot be downloaded, so nothing was written"
  if [[ -e sha256 ]]; then verify_image "$1"; fi
}

# Prints the program that a file is compressed with, by its magic bytes. Otherwise it prints nothing.
compressor_of() {
  case $(od -A n -t x1 -N 6 "$1" | tr -d ' ') in
  1f8b*) echo gzip ;;
  425a68*) echo bzip2 ;;
  fd377a585a00) echo xz ;;
  28b52ffd* | 5?2a4d18*) echo zstd ;;
  esac
}

suffix_for() {
  case $(compressor_of "$1") in
  gzip) echo tar.gz ;;
  bzip2) echo tar.bz2 ;;
  xz) echo tar.xz ;;
  zstd) echo tar.zst ;;
  *) echo tar ;;
  esac
}

# Prints the stock images whose names are closest to $1. A matching distribution counts most.
near_names() {
  find "$IRONHERD_IMAGES/" -maxdepth 1 -name '*.t*' ! -name '*.sig' -printf '%f\n' 2>/dev/null |
    awk -v wanted="$1" '
      BEGIN { count = split(tolower(wanted), words, /[-.]/) }
      {
        name = "-" tolower($0) "-"
        gsub(/\./, "-", name)
        score = 0
        for (i = 1; i <= count; i++) if (index(name, "-" words[i] "-")) score += i == 1 ? count : 1
        print score, $0
      }' |
    sort -k 1,1nr -k 2 | sed -n '1,4s/^[0-9]* //p' | paste -s -d ' '
}

# Checks that the image is a complete tar archive with /etc in it. tar alone would accept a disk
# image that starts with zeros as an empty archive.
check_archive() {
  tar --list --file="$1" >entries 2>/dev/null ||
    fail "the image is no whole tar archive, so nothing was written"
  grep -qE '^(\.?/)?etc(/|$)' entries ||
    fail "the image is no root file system, for it has no /etc, so nothing was written"
}

# Prints a path to the same file whose suffix suits its content.
with_true_suffix() {
  local name
  name=$(sed -E 's/\.(tar(\.[a-z0-9]+)?|t[bgx]z2?)$//' <<<"${1##*/}").$(suffix_for "$1")
  if [[ $name == "${1##*/}" ]]; then
    echo "$1"
  else
    mkdir -p renamed
    ln -sf "$1" "renamed/$name"
    if [[ -e $1.sig ]]; then ln -sf "$1.sig" "renamed/$name.sig"; fi
    echo "$PWD/renamed/$name"
  fi
}

# Prints the path to give to installimage, which picks the decompressor by the suffix alone.
prepare_image() {
  local near path
  if [[ ! -f $1 ]]; then
    near=$(near_names "${1##*/}" || true)
    fail "the rescue system has no image $1, so nothing was written${near:+; the nearest are $near}"
  elif [[ ${1%/*}/ -ef $IRONHERD_IMAGES ]]; then
    # Hetzner's own images need no check. installimage follows symlinks only among those.
    with_true_suffix "$(readlink -f "$1")"
  else
    path=$(with_true_suffix "$1")
    check_archive "$path"
    echo "$path"
  fi
}
