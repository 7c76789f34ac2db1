# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: hetznerbaremetalhosts.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: HetznerBareMetalHost
    plural: hetznerbaremetalhosts
    shortNames:
    - hbmh
    singular: hetznerbaremetalhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.serverID
      name: Server
      type: integer
    - jsonPath: .status.provisioningState
      name: State
      type: string
    - jsonPath: .spec.consumerRef.name
      name: Machine
      type: string
    - jsonPath: .status.ipv4
      name: IPv4
      type: string
    - jsonPath: .status.hardwareDetails.cpu.threads
      name: Threads
      type: integer
    - jsonPath: .status.hardwareDetails.ramGB
      name: RAM
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: >-
        .metadata.labels.hetznerbaremetalhost\.infrastructure\.cluster\.x-k8s\.io/datacenter
      name: Datacenter
      type: string
    - jsonPath: .status.reservedFor
      name: Reserved
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: One dedicated server in the pool. Creating it reboots the server, to inspect it.
        properties:
          spec:
            description: Which server a host is, and which of its disks may be erased.
            properties:
              additionalAddresses:
                description: |-
                  Addresses that the bootstrap data gives the server. Its kubelet's serving
                  certificate may name them.
                items:
                  type: string
                maxItems: 64
                type: array
              cleaning:
                description: "What a release does to the hinted disks: `None` (the default), `Quick` or `Erase`."
                enum:
                - None
                - Quick
                - Erase
                type: string
              consumerRef:
                description: The machine that has claimed the host. Written by the operator.
                nullable: true
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: "If referring to a piece of an object instead of an entire object, this string should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2]. For example, if the object reference is to a container within a pod, this would take on a value like: \"spec.containers{name}\" (where \"name\" refers to the name of the container that triggered the event) or if no container name is specified \"spec.containers[2]\" (container with index 2 in this pod). This syntax is chosen only to have some well-defined way of referencing a part of an object."
                    type: string
                  kind:
                    description: "Kind of the referent. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds"
                    type: string
                  name:
                    description: "Name of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                    type: string
                  namespace:
                    description: "Namespace of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/"
                    type: string
                  resourceVersion:
                    description: "Specific resourceVersion to which this reference is made, if any. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency"
                    type: string
                  uid:
                    description: "UID of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids"
                    type: string
                type: object
              description:
                description: Free text.
                nullable: true
                type: string
              maintenanceMode:
                description: >-
                  Stops the host from being claimed or rebooted. A machine that runs on it is
                  replaced.
                nullable: true
                type: boolean
              privateAddress:
                description: >-
                  Its fixed IPv4 address on its cluster's vSwitch. A change applies at the next
                  install.
                maxLength: 64
                nullable: true
                type: string
              rootDeviceHints:
                description: The disks to install on. An install erases them.
                nullable: true
                properties:
                  raid:
                    description: Two or more disks, for software RAID.
                    nullable: true
                    properties:
                      serialNumbers:
                        description: The serial numbers of the disks.
                        items:
                          type: string
                        type: array
                      wwn:
                        description: The WWNs of the disks.
                        items:
                          pattern: ^\s*\S*\s*$
                          type: string
                        type: array
                    type: object
                  rule:
                    description: >-
                      Selects disks by their properties, so that one manifest serves a whole model of
                      server.
                    nullable: true
                    properties:
                      count:
                        description: How many disks to select. The default is 1, and software RAID needs more.
                        format: int32
                        maximum: 256.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxSizeGB:
                        description: The largest size that matches, in units of 10^9 bytes.
                        format: int64
                        minimum: 1.0
                        nullable: true
                        type: integer
                      minSizeGB:
                        description: The smallest size that matches, in units of 10^9 bytes.
                        format: int64
                        minimum: 0.0
                        nullable: true
                        type: integer
                      model:
                        description: Text that the disk's model must contain, in any case.
                        nullable: true
                        type: string
                      rotational:
                        description: "`true` for a hard disk, `false` for an SSD."
                        nullable: true
                        type: boolean
                      transport:
                        description: >-
                          How the disk is attached, such as `nvme` or `sata`. By default, any way but
                          `usb`.
                        nullable: true
                        type: string
                    type: object
                  serialNumber:
                    description: The serial number of one disk, for a disk whose WWN is missing or shared.
                    nullable: true
                    type: string
                  wwn:
                    description: >-
                      The WWN of one disk. Case, surrounding spaces and a `wwn-` or `naa.` prefix do
                      not matter.
                    nullable: true
                    pattern: ^\s*\S*\s*$
                    type: string
                type: object
              serverID:
                description: The server's number in Robot.
                format: int64
                maximum: 4294967295.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: serverID cannot be changed
                  rule: self == oldSelf
              status:
                description: |-
                  The state that CAPH stored for the host. It is read once during a migration, and removed
                  when the host is next released.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - serverID
            type: object
          status:
            description: The observed state of a host, and the operations in progress on it.
            nullable: true
            properties:
              cleaning:
                description: The cleaning of the disks that is under way.
                nullable: true
                properties:
                  job:
                    description: The attempt that may be running on the server.
                    nullable: true
                    properties:
                      mode:
                        description: What it does.
                        enum:
                        - None
                        - Quick
                        - Erase
                        type: string
                      until:
                        description: When it fails if it has not ended.
                        format: date-time
                        type: string
                    required:
                    - mode
                    - until
                    type: object
                  lostAttempts:
                    default: 0
                    description: How many attempts did not start, or were lost in a reboot.
                    format: int32
                    type: integer
                  skipped:
                    description: >-
                      Whether this release keeps the disks, because the host has been retired during
                      it.
                    type: boolean
                type: object
              conditions:
                description: The host's conditions. `Ready` summarizes the others.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failedBoots:
                description: Consecutive installs whose system never booted.
                nullable: true
                properties:
                  count:
                    description: The number of those installs.
                    format: int32
                    type: integer
                  imageDigest:
                    description: A digest of the machines' `installImage`.
                    type: string
                  since:
                    description: When the first of those machines was created.
                    format: date-time
                    type: string
                required:
                - count
                - imageDigest
                - since
                type: object
              failure:
                description: Why the current inspection, install, release or cleaning has failed for good.
                nullable: true
                properties:
                  message:
                    description: What went wrong.
                    type: string
                  reason:
                    description: The reason that the conditions show.
                    type: string
                required:
                - message
                - reason
                type: object
              hardwareDetails:
                description: The hardware, as last seen from the rescue system.
                nullable: true
                properties:
                  cpu:
                    default:
                      arch: ""
                      cores: 0
                      threads: 0
                    description: The processors.
                    properties:
                      arch:
                        default: ""
                        description: The kernel's name for the architecture, such as `x86_64` or `aarch64`.
                        type: string
                      clockGigahertz:
                        description: The highest clock rate, as a decimal number, if the processor reports one.
                        type: string
                      cores:
                        default: 0
                        description: Physical cores.
                        format: int64
                        type: integer
                      model:
                        description: The model name, if the processor reports one.
                        type: string
                      threads:
                        default: 0
                        description: Logical processors.
                        format: int64
                        type: integer
                    type: object
                  firmware:
                    default: Unknown
                    description: "How the server boots: `BIOS` or `UEFI`."
                    type: string
                  nics:
                    default: []
                    description: Network interfaces, with one entry for each global address, or one with none.
                    items:
                      description: A network interface and one of its addresses.
                      properties:
                        ip:
                          description: A global address, without its prefix length.
                          type: string
                        mac:
                          default: ""
                          description: The hardware address.
                          type: string
                        name:
                          default: ""
                          description: The name in the rescue system, such as `eth0`.
                          type: string
                        speedMbps:
                          description: The link speed. A port that is down has none.
                          format: int64
                          nullable: true
                          type: integer
                      type: object
                    type: array
                  ramGB:
                    default: 0
                    description: Memory in GiB, rounded to the nearest.
                    format: int64
                    type: integer
                  storage:
                    default: []
                    description: Whole disks.
                    items:
                      description: A whole disk.
                      properties:
                        formatted:
                          description: >-
                            Whether the disk had a partition table or a signature, such as a file system's
                            or Ceph's.
                          type: boolean
                        health:
                          default: Unknown
                          description: |-
                            The disk's SMART status: `Passed`, `Worn` (working, but past its rated life), `Failed`, or
                            `Unknown` if it reports none.
                          type: string
                        model:
                          description: The model.
                          type: string
                        name:
                          default: ""
                          description: >-
                            The kernel's name during the inspection, such as `nvme0n1`. It can differ on
                            the next boot.
                          type: string
                        rota:
                          default: false
                          description: Whether the disk rotates.
                          type: boolean
                        serialNumber:
                          description: The serial number.
                          type: string
                        sizeBytes:
                          default: 0
                          description: The size in bytes.
                          format: int64
                          type: integer
                        sizeGB:
                          default: 0
                          description: The size in units of 10^9 bytes, rounded down.
                          format: int64
                          type: integer
                        smart:
                          description: The SMART values that `health` is based on, if the disk reports any.
                          nullable: true
                          properties:
                            availableSpare:
                              description: How many of its spare blocks are left, in percent.
                              format: int64
                              nullable: true
                              type: integer
                            criticalWarning:
                              description: The bits of an NVMe disk's critical warning, if any is set.
                              format: int64
                              nullable: true
                              type: integer
                            failingAttributes:
                              description: The attributes of a SATA disk that are at their threshold.
                              items:
                                type: string
                              type: array
                            mediaErrors:
                              description: The number of unrecovered data errors.
                              format: int64
                              nullable: true
                              type: integer
                            percentageUsed:
                              description: How much of its rated life is used, in percent. It can pass 100.
                              format: int64
                              nullable: true
                              type: integer
                          type: object
                        transport:
                          description: How it is attached, such as `nvme`, `sata` or `usb`.
                          type: string
                        vendor:
                          description: The vendor.
                          type: string
                        wwn:
                          description: The World Wide Name. Some disks have none, and some share one.
                          type: string
                      type: object
                    type: array
                type: object
              holder:
                description: |-
                  The machine that uses the host. Unlike `spec.consumerRef`, applying a manifest cannot remove
                  it.
                nullable: true
                properties:
                  name:
                    description: The name of the HetznerBareMetalMachine.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - name
                - uid
                type: object
              installation:
                description: The install that has started on the disks.
                nullable: true
                properties:
                  byCommand:
                    description: >-
                      Whether `imageURLCommand` does the install. That program need not write the
                      install's ID.
                    type: boolean
                  finished:
                    description: Whether the installer has succeeded.
                    type: boolean
                  hostKey:
                    description: The SSH host key of the installed system, once that is known.
                    nullable: true
                    type: string
                  id:
                    description: >-
                      The install's ID. It is written to the installed system, to recognise that
                      later.
                    type: string
                  nodeIsReset:
                    description: Whether the release of the host is past the `kubeadm reset` step.
                    type: boolean
                  osKeyFingerprint:
                    description: The MD5 fingerprint of the SSH key for logging in to the installed system.
                    type: string
                  startedAt:
                    description: >-
                      When the installer was last asked to start. Robot had renamed the server by two
                      seconds later.
                    format: date-time
                    nullable: true
                    type: string
                  starts:
                    description: How many times the installer was asked to start.
                    format: int32
                    type: integer
                  vlan:
                    description: The VLAN ID that the installed system uses on the cluster's vSwitch.
                    format: int32
                    nullable: true
                    type: integer
                required:
                - id
                - osKeyFingerprint
                - starts
                type: object
              ipv4:
                description: The server's main IPv4 address, from Robot.
                nullable: true
                type: string
              ipv6:
                description: The address `::2` of the server's IPv6 network, which Hetzner configures.
                nullable: true
                type: string
              ownServerName:
                description: |-
                  The server's `bm-…` name in Robot, if it is known not to come from another management
                  cluster. A server with any other `bm-…` name may be in use, and is not reset unasked.
                nullable: true
                type: string
              privateAddress:
                description: >-
                  Its address on a vSwitch. It holds that until its installed system is known to
                  have stopped.
                nullable: true
                properties:
                  address:
                    description: The address. It is absent until the pool has answered the claim.
                    format: ipv4
                    nullable: true
                    type: string
                  claim:
                    description: The name of the IPAddressClaim, if the address comes from a pool.
                    nullable: true
                    type: string
                  vSwitchID:
                    description: The ID of the vSwitch.
                    format: int64
                    type: integer
                required:
                - vSwitchID
                type: object
              provisioningState:
                description: |-
                  `inspecting`, `invalid`, `available`, `preparing`, `image-installing`, `ensure-provisioned`,
                  `provisioned`, `deprovisioning`, `cleaning` or `retired`. Absent until an inspection starts.
                nullable: true
                type: string
              reboot:
                description: The boot into the installed system that is under way.
                nullable: true
                properties:
                  bootID:
                    description: The kernel's boot ID from before the reboot, if it is known.
                    nullable: true
                    type: string
                  resets:
                    default: 0
                    description: How many times the server was reset for this reboot.
                    format: int32
                    type: integer
                type: object
              rescueBoot:
                description: The boot into the rescue system that is under way.
                nullable: true
                properties:
                  credentials:
                    description: >-
                      The Robot credentials for deleting the key, kept in case their cluster is
                      deleted.
                    properties:
                      key:
                        default:
                          hetznerRobotPassword: hetzner-robot-password
                          hetznerRobotUser: hetzner-robot-user
                          sshKey: hcloud-ssh-key-name
                        description: The names of the keys in the Secret's data.
                        properties:
                          hcloudToken:
                            description: >-
                              The key of the Hetzner Cloud token, by default `hcloud-token`. Dedicated
                              servers need none.
                            nullable: true
                            type: string
                          hetznerRobotPassword:
                            default: hetzner-robot-password
                            description: The key of that user's password.
                            type: string
                          hetznerRobotUser:
                            default: hetzner-robot-user
                            description: The key of the Robot webservice user.
                            type: string
                          sshKey:
                            default: hcloud-ssh-key-name
                            description: The key that holds the name of an SSH key for cloud servers.
                            type: string
                        type: object
                      name:
                        default: hetzner
                        description: The name of the Secret.
                        type: string
                    type: object
                  keyFingerprint:
                    description: The MD5 fingerprint of the temporary key, for as long as Robot may hold it.
                    nullable: true
                    type: string
                  resets:
                    description: How many times the server was reset for this boot.
                    format: int32
                    type: integer
                  stage:
                    description: "`Arming`, `Booting` or `Reached`."
                    type: string
                required:
                - credentials
                - resets
                - stage
                type: object
              reservedFor:
                description: "Who the host is kept for: `MachineDeployment/<name>` or `ControlPlane/<Cluster's name>`."
                nullable: true
                type: string
              resolvedRule:
                description: What `spec.rootDeviceHints.rule` has been resolved to.
                nullable: true
                properties:
                  disks:
                    description: The serial numbers of the disks that it has selected.
                    items:
                      type: string
                    type: array
                  knownDisks:
                    description: >-
                      The serial numbers of all disks that the host has had since. Any other disk is
                      new.
                    items:
                      type: string
                    type: array
                  rule:
                    description: The rule, as it was then.
                    properties:
                      count:
                        description: How many disks to select. The default is 1, and software RAID needs more.
                        format: int32
                        maximum: 256.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxSizeGB:
                        description: The largest size that matches, in units of 10^9 bytes.
                        format: int64
                        minimum: 1.0
                        nullable: true
                        type: integer
                      minSizeGB:
                        description: The smallest size that matches, in units of 10^9 bytes.
                        format: int64
                        minimum: 0.0
                        nullable: true
                        type: integer
                      model:
                        description: Text that the disk's model must contain, in any case.
                        nullable: true
                        type: string
                      rotational:
                        description: "`true` for a hard disk, `false` for an SSD."
                        nullable: true
                        type: boolean
                      transport:
                        description: >-
                          How the disk is attached, such as `nvme` or `sata`. By default, any way but
                          `usb`.
                        nullable: true
                        type: string
                    type: object
                required:
                - disks
                - knownDisks
                - rule
                type: object
              retirementCause:
                description: |-
                  Why the host is retired, or will be when it is released. Applying a manifest cannot remove
                  it.
                nullable: true
                type: string
              rootDisks:
                description: |-
                  The serial numbers of the disks that the hints stand for. While the hints are not valid, it
                  keeps the last selection.
                items:
                  type: string
                type: array
              silentSince:
                description: Since when a server that is being provisioned has not answered SSH.
                format: date-time
                nullable: true
                type: string
              timers:
                additionalProperties:
                  description: >-
                    Time is a wrapper around time.Time which supports correct marshaling to YAML
                    and JSON.  Wrappers are provided for many of the factory methods that the time
                    package offers.
                  format: date-time
                  type: string
                description: When each of the operator's timers was last started, by the timer's name.
                type: object
              wait:
                description: What the host waits for.
                nullable: true
                properties:
                  for:
                    description: What the host is waiting for.
                    type: string
                  suspendedAt:
                    description: >-
                      Since when an operator error has paused the wait. `until` is extended by that
                      time.
                    format: date-time
                    nullable: true
                    type: string
                  until:
                    description: When the wait times out.
                    format: date-time
                    type: string
                required:
                - for
                - until
                type: object
            type: object
        required:
        - spec
        title: HetznerBareMetalHost
        type: object
    served: true
    storage: true
    subresources:
      status: {}
