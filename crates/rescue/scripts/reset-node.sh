# shellcheck shell=bash
job=/run/ironherd-reset

# mkdir succeeds only once per boot, so kubeadm reset runs only once.
if mkdir --mode=700 "$job" 2>/dev/null; then
  (cd "$job" && setsid --fork bash -c 'kubeadm reset --force; touch ended' </dev/null &>log)
fi

section state
if [[ -e $job/ended ]]; then echo ended; else echo running; fi
