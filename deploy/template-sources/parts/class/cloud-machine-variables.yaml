- name: hcloud@role@MachineType
  required: true
  schema:
    openAPIV3Schema:
      description: A server type, x86 or Arm.
      type: string
      default: @type@
- name: hcloud@role@MachineImageName
  required: true
  schema:
    openAPIV3Schema:
      description: An image of Ubuntu with cloud-init.
      type: string
      default: ubuntu-24.04
- name: @group@
  required: false
  schema:
    openAPIV3Schema:
      description: One of hcloudPlacementGroups.
      type: string
