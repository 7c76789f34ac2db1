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
            description: Which cloud server a machine wants.
            properties:
              imageName:
                description: The name of an image, or the value of a snapshot's label `caph-image-name`.
                nullable: true
                type: string
              imageURL:
                description: "In place of `imageName`: an image that `imageURLCommand` installs from the rescue system."
                nullable: true
                type: string
              imageURLCommand:
                description: The name of a program in the operator's `--image-url-command-dir`.
                nullable: true
                type: string
              placementGroupName:
                description: One of the HetznerCluster's placement groups.
                nullable: true
                type: string
              providerID:
                description: >-
                  The ID that ties the machine to its Node. The operator sets it once the server
                  has its image.
                nullable: true
                type: string
              publicNetwork:
                description: Which public addresses the server gets. By default, both.
                nullable: true
                properties:
                  enableIPv4:
                    default: true
                    description: An IPv4 address. A cluster with no private network gives one regardless.
                    type: boolean
                  enableIPv6:
                    default: true
                    description: An IPv6 network.
                    type: boolean
                type: object
              sshKeys:
                description: The keys that root admits, in place of the cluster's.
                items:
                  description: An SSH key that the Hetzner Cloud project already has.
                  properties:
                    fingerprint:
                      description: Its fingerprint.
                      nullable: true
                      type: string
                    name:
                      description: Its name in the project.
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
            description: What is known of a cloud machine.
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
                  `OperatingSystemRunning` once it is provisioned. Without that, CAPH would install it again
                  after a handback.
                nullable: true
                type: string
              cloudActions:
                description: The machine's actions in Hetzner Cloud that are under way, or have just failed.
                items:
                  description: Work in Hetzner Cloud that goes on after the call that has started it.
                  properties:
                    command:
                      description: "Once it has failed: Hetzner's name for it, such as `create_server`."
                      nullable: true
                      type: string
                    error:
                      description: "Once it has failed: its error."
                      nullable: true
                      type: string
                    id:
                      description: Its ID in the project.
                      format: int64
                      type: integer
                    purpose:
                      description: What was asked for.
                      type: string
                    until:
                      description: >-
                        When it is forgotten. The same is not asked for again before that, unless it
                        succeeds.
                      format: date-time
                      type: string
                  required:
                  - id
                  - purpose
                  - until
                  type: object
                type: array
              conditions:
                description: "`Ready`, `HCloudTokenAvailable`, `ServerCreated`, `ServerAvailable`, `NetworkReady` and `Paused`."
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
                description: Why the creation or the install was given up.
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
                description: What Cluster API waits for.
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
                    description: When it is given up.
                    format: date-time
                    type: string
                  heldUpSince:
                    description: >-
                      Since when it has waited for something other than the server. The deadline
                      moves by that.
                    format: date-time
                    nullable: true
                    type: string
                  rescue:
                    description: The boot of the rescue system, once that has answered.
                    nullable: true
                    properties:
                      bootID:
                        description: The kernel's ID for the boot.
                        type: string
                      hostKey:
                        description: The SSH host key that it first presented.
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
                    description: How often the installer was asked to start.
                    format: int32
                    type: integer
                required:
                - deadline
                type: object
              lastRemediatedAt:
                description: When a remediation last healed the machine. The cooldown runs from then.
                format: date-time
                nullable: true
                type: string
              rebootedBy:
                description: The UID of the remediation that has rebooted the server, until it is withdrawn.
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
