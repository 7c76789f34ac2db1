# shellcheck shell=bash
# Part of the install's job. Robot's rescue system can be reached only while the network comes first
# in the EFI boot order. Under BIOS these functions find no entry, and do nothing.

boot_variable() {
  efibootmgr 2>/dev/null | sed -n "s/^$1: //p" || true
}

first_in_boot_order() {
  boot_variable BootOrder | cut -d , -f 1
}

# The numbers of the entries that exist, and whose name or device matches a pattern.
boot_entries() {
  efibootmgr --verbose 2>/dev/null | sed -En "/^Boot[0-9A-F]{4}.*($1)/I s/^Boot(....).*/\1/p" || true
}

# Prints the arguments that appear as lines of standard input, in order and without duplicates.
keep_listed() {
  local listed entry
  listed=$(cat)
  for entry; do grep -xF "$entry" <<<"$listed" || true; done | awk '!seen[$0]++'
}

# Prints the entry that was booted. If the firmware does not report it, the first network entry.
entry_of_this_boot() {
  local order
  IFS=, read -ra order <<<"$(boot_variable BootOrder)"
  {
    boot_entries . | keep_listed "$(boot_variable BootCurrent)"
    boot_entries 'PXE|Network|MAC\(' | keep_listed "${order[@]}"
    first_in_boot_order
  } | sed -n 1p
}

# Moves an entry to the front of the boot order, and keeps the order of the others. Numbers without
# an entry are dropped, because efibootmgr refuses them.
put_first() {
  local order wanted
  IFS=, read -ra order <<<"$(boot_variable BootOrder)"
  wanted=$(boot_entries . | keep_listed "$1" "${order[@]}" | paste -s -d ,)
  [[ -z $1 || ${order[0]:-} == "$1" ]] || { [[ $wanted == "$1"* ]] && efibootmgr --bootorder "$wanted"; }
}
