# It has no default, since `{}` would let a pool claim and erase any host.
#include class/host-selector-variable.yaml variable=bareMetalWorkerHostSelector required=false
- name: bareMetalWorkerRaidEnabled
  required: false
  schema:
    openAPIV3Schema:
      description: Whether to install on software RAID, which needs hosts with RAID hints.
      type: boolean
- name: bareMetalWorkerRaidLevel
  required: false
  schema:
    openAPIV3Schema:
      type: integer
      enum: [0, 1, 5, 6, 10]
      default: 1
