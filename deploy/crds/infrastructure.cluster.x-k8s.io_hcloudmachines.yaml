# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: hcloudmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HCloudMachine
    plural: hcloudmachines
    shortNames:
    - hcma
    singular: hcloudmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.failureDomain
      name: Location
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The Hetzner Cloud server of a Cluster API Machine.
        properties:
          spec:
            description: The desired state of a Hetzner Cloud server.
            properties:
              imageChecksum:
                description: |-
                  The SHA-256 digest of a whole-disk `imageURL`, as `sha256:<hex>`. A digest in an `oci://`
                  URL does as well.
                nullable: true
                type: string
              imageName:
                description: The name of an image, or the value of a snapshot's label `caph-image-name`.
                nullable: true
                type: string
              imageURL:
                description: |-
                  The URL of an image that is installed from the rescue system, as an alternative to
                  `imageName`. Without `imageURLCommand`, it must be a whole disk.
                nullable: true
                type: string
              imageURLCommand:
                description: |-
                  The program that installs `imageURL`: a file name in the operator's
                  `--image-url-command-dir`.
                nullable: true
                type: string
              placementGroupName:
                description: The name of one of the HetznerCluster's placement groups.
                nullable: true
                type: string
              providerID:
                description: |-
                  The provider ID, which matches the machine to its Node. The operator sets it once the server
                  has its image.
                nullable: true
                type: string
              publicNetwork:
                description: Which public addresses the server gets. By default, both.
                nullable: true
                properties:
                  enableIPv4:
                    default: true
                    description: |-
                      Whether the server gets a public IPv4 address. It always does if the cluster has no private
                      network.
                    type: boolean
                  enableIPv6:
                    default: true
                    description: Whether the server gets a public IPv6 network.
                    type: boolean
                type: object
              sshKeys:
                description: The SSH keys for root. If set, they replace the cluster's.
                items:
                  description: An SSH key that the Hetzner Cloud project already has.
                  properties:
                    fingerprint:
                      description: The key's fingerprint.
                      nullable: true
                      type: string
                    name:
                      description: The key's name in the Hetzner Cloud project.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              type:
                description: The server type, such as `cx23`.
                type: string
            required:
            - type
            type: object
          status:
            description: The observed state of an HCloudMachine.
            nullable: true
            properties:
              addresses:
                description: The addresses of the server.
                items:
                  description: An address or a name of a server.
                  properties:
                    address:
                      description: The address or name.
                      type: string
                    type:
                      description: "`ExternalIP`, `InternalIP`, `Hostname` or `InternalDNS`."
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              bootState:
                description: |-
                  `OperatingSystemRunning` once the machine is provisioned. CAPH needs this after a migration
                  back to it, or it would install the server again.
                nullable: true
                type: string
              cloudActions:
                description: The machine's actions in Hetzner Cloud that are under way, or have just failed.
                items:
                  description: An asynchronous operation in Hetzner Cloud.
                  properties:
                    command:
                      description: >-
                        Hetzner's name for the action, such as `create_server`. Set only if it has
                        failed.
                      nullable: true
                      type: string
                    error:
                      description: The action's error, if it has failed.
                      nullable: true
                      type: string
                    id:
                      description: The action's ID in Hetzner Cloud.
                      format: int64
                      type: integer
                    purpose:
                      description: What the action is meant to do.
                      type: string
                    until:
                      description: |-
                        When the operator stops tracking the action. Unless it succeeds, the request is not repeated
                        before then.
                      format: date-time
                      type: string
                  required:
                  - id
                  - purpose
                  - until
                  type: object
                type: array
              conditions:
                description: |-
                  `Ready`, `HCloudTokenAvailable`, `ServerCreated`, `ServerAvailable`, `NetworkReady` and
                  `Paused`.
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
              failure:
                description: Why creating or installing the server has failed for good.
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
              failureDomain:
                description: The location of the server.
                nullable: true
                type: string
              initialization:
                description: Tells Cluster API when the machine is provisioned.
                nullable: true
                properties:
                  provisioned:
                    default: false
                    description: The infrastructure is ready for use. It never turns false again.
                    type: boolean
                type: object
              install:
                description: The install from `imageURL`, while it is under way.
                nullable: true
                properties:
                  deadline:
                    description: When the install times out.
                    format: date-time
                    type: string
                  heldUpSince:
                    description: |-
                      Since when the install has been blocked by something other than the server. The deadline is
                      extended by that time.
                    format: date-time
                    nullable: true
                    type: string
                  rescue:
                    description: Identifies the running rescue system, once it has answered over SSH.
                    nullable: true
                    properties:
                      bootID:
                        description: The kernel's ID for the boot.
                        type: string
                      hostKey:
                        description: The SSH host key that the rescue system first presented.
                        type: string
                    required:
                    - bootID
                    - hostKey
                    type: object
                  serverID:
                    description: The ID of the server.
                    format: int64
                    nullable: true
                    type: integer
                  starts:
                    default: 0
                    description: How many times the installer was asked to start.
                    format: int32
                    type: integer
                required:
                - deadline
                type: object
              lastRemediatedAt:
                description: >-
                  When a remediation last healed the machine. The remediation cooldown starts at
                  this time.
                format: date-time
                nullable: true
                type: string
              rebootedBy:
                description: >-
                  The UID of the remediation that rebooted the server, for as long as that
                  remediation exists.
                nullable: true
                type: string
              shutdownAt:
                description: When the server was asked to shut down, for its deletion.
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
            type: object
        required:
        - spec
        title: HCloudMachine
        type: object
    served: true
    storage: true
    subresources:
      status: {}
