# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: hetznerbaremetalmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HetznerBareMetalMachineTemplate
    plural: hetznerbaremetalmachinetemplates
    shortNames:
    - hbmmt
    singular: hetznerbaremetalmachinetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.installImage.image.path
      name: Image
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.capacity.cpu
      name: CPU
      type: string
    - jsonPath: .status.capacity.memory
      name: Memory
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The template from which Cluster API creates HetznerBareMetalMachines.
        properties:
          spec:
            description: The template for HetznerBareMetalMachines.
            properties:
              template:
                description: The metadata and spec of the machines created from this template.
                properties:
                  metadata:
                    description: The labels and annotations of each machine.
                    nullable: true
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels.
                        type: object
                    type: object
                  spec:
                    description: The spec of each machine.
                    properties:
                      failureDomainPolicy:
                        description: >-
                          How the Machine's `failureDomain` limits the choice of a host. The default is
                          `Prefer`.
                        enum:
                        - Prefer
                        - Require
                        type: string
                      hostSelector:
                        description: >-
                          Selects the hosts that the machine may claim. By default, any host in the
                          namespace.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: Label requirements that the host must meet.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  type: string
                                operator:
                                  description: "`in`, `notin`, `exists`, `doesnotexist`, `!`, `=`, `==`, `!=`, `gt` or `lt`, in any case."
                                  type: string
                                values:
                                  description: What to compare the label's value with.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that the host must have.
                            type: object
                        type: object
                      installImage:
                        description: What to install.
                        properties:
                          btrfsDefinitions:
                            description: Subvolumes of the btrfs partitions.
                            items:
                              description: A btrfs subvolume.
                              properties:
                                mount:
                                  description: Where it is mounted.
                                  type: string
                                subvolume:
                                  description: The subvolume's name.
                                  type: string
                                volume:
                                  description: The partition's `btrfs.<name>`.
                                  type: string
                              required:
                              - mount
                              - subvolume
                              - volume
                              type: object
                            type: array
                          deviceStringType:
                            description: "How disks are passed to `imageURLCommand`: `short` for kernel names (the default), or `wwn`."
                            nullable: true
                            type: string
                          image:
                            description: The root file system to unpack, which must contain cloud-init, or a whole disk.
                            properties:
                              checksum:
                                description: The SHA-256 digest that the download must have, as `sha256:<hex>`.
                                nullable: true
                                type: string
                              format:
                                description: |-
                                  `raw` if `url` is a whole disk, plain or compressed. That needs a checksum or a registry's
                                  digest, and no name or partitions.
                                nullable: true
                                type: string
                              name:
                                description: |-
                                  The file name for the download, without its suffix. installimage detects the distribution
                                  from it.
                                nullable: true
                                type: string
                              path:
                                description: The image's absolute path in the rescue system.
                                nullable: true
                                type: string
                              url:
                                description: |-
                                  The URL to download the image from: `https://`, `http://` or `oci://`. Together with `name`,
                                  it takes precedence over `path`.
                                nullable: true
                                type: string
                            type: object
                          imageURLCommand:
                            description: |-
                              A program that installs `image.url` instead of installimage: a file name in the operator's
                              `--image-url-command-dir`.
                            nullable: true
                            type: string
                          logicalVolumeDefinitions:
                            description: Logical volumes on the `lvm` partitions. Volume groups on other disks are kept.
                            items:
                              description: A logical volume.
                              properties:
                                filesystem:
                                  description: The file system.
                                  type: string
                                mount:
                                  description: The mount point.
                                  type: string
                                name:
                                  description: The name of the logical volume.
                                  type: string
                                size:
                                  description: The size of the volume.
                                  type: string
                                vg:
                                  description: The name of the volume group.
                                  type: string
                              required:
                              - filesystem
                              - mount
                              - name
                              - size
                              - vg
                              type: object
                            type: array
                          partitions:
                            default: []
                            description: >-
                              The partitions, in order. A UEFI server gets an EFI system partition if none is
                              listed.
                            items:
                              description: A partition.
                              properties:
                                fileSystem:
                                  description: |-
                                    `ext2`, `ext3`, `ext4`, `xfs`, `btrfs`, `reiserfs`, `swap`, `esp` or `none`. For
                                    `lvm`, the name of the volume group.
                                  type: string
                                mount:
                                  description: A path, `swap`, `none`, `lvm` or `btrfs.<name>`.
                                  type: string
                                size:
                                  description: >-
                                    A whole number with `M`, `G`, `T`, `MiB`, `GiB` or `TiB`, or `all` for the last
                                    partition.
                                  type: string
                              required:
                              - fileSystem
                              - mount
                              - size
                              type: object
                            type: array
                          postInstallScript:
                            description: |-
                              A Bash script that runs inside the new system. If it exits early with an error, the install
                              fails.
                            nullable: true
                            type: string
                          swraid:
                            default: 0
                            description: >-
                              1 for software RAID over the disks of the host's `raid` hints, 0 for a single
                              disk.
                            enum:
                            - 0
                            - 1
                            format: int32
                            type: integer
                          swraidLevel:
                            default: 1
                            description: The RAID level, if `swraid` is 1.
                            enum:
                            - 0
                            - 1
                            - 5
                            - 6
                            - 10
                            format: int32
                            type: integer
                        required:
                        - image
                        type: object
                      providerID:
                        description: |-
                          The provider ID, which matches the machine to its Node. The operator sets it once the host
                          is provisioned.
                        nullable: true
                        type: string
                      reuseHost:
                        description: |-
                          When the machine is deleted, keep its host for a successor of the same MachineDeployment or
                          control plane. That successor waits for the host.
                        nullable: true
                        type: boolean
                      skipCheckDisk:
                        description: Install even if the disk check fails, and report the failure as a Warning event.
                        nullable: true
                        type: boolean
                      sshSpec:
                        description: >-
                          How to log in to the installed system. A machine cannot be provisioned without
                          it.
                        nullable: true
                        properties:
                          noSSHAfterInstallImage:
                            description: |-
                              Never log in to the installed system. Its first boot is then not checked, except for the
                              port of a whole-disk image, and `kubeadm reset` is not run when the host is released.
                            nullable: true
                            type: boolean
                          portAfterCloudInit:
                            description: Accepted for CAPH's manifests, and ignored.
                            format: int32
                            nullable: true
                            type: integer
                          portAfterInstallImage:
                            default: 22
                            description: The port of the installed system's SSH server.
                            format: int32
                            type: integer
                          secretRef:
                            description: The Secret with the SSH key pair for logging in as root.
                            properties:
                              key:
                                description: The names of the keys in the Secret's data.
                                properties:
                                  name:
                                    description: The data key that holds the key pair's name in Robot.
                                    type: string
                                  privateKey:
                                    description: The data key that holds the private key, which must have no passphrase.
                                    type: string
                                  publicKey:
                                    description: The data key that holds the public key.
                                    type: string
                                required:
                                - name
                                - privateKey
                                - publicKey
                                type: object
                              name:
                                description: The name of the Secret.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - secretRef
                        type: object
                    required:
                    - installImage
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
          status:
            description: What the autoscaler needs to scale a pool from zero.
            nullable: true
            properties:
              capacity:
                additionalProperties:
                  type: string
                description: The least `cpu` and the least `memory` of all hosts that match, as quantities.
                type: object
              conditions:
                description: "`Ready` and `Paused`."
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
              nodeInfo:
                description: |-
                  The architecture and operating system of the Nodes. Absent if the hosts' architectures
                  differ.
                nullable: true
                properties:
                  architecture:
                    description: "`amd64` or `arm64`."
                    type: string
                  operatingSystem:
                    description: "`linux`."
                    type: string
                required:
                - architecture
                - operatingSystem
                type: object
            type: object
        required:
        - spec
        title: MachineTemplateWithStatus
        type: object
    served: true
    storage: true
    subresources:
      status: {}
