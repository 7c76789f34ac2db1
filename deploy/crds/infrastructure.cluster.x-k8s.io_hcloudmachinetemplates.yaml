# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: hcloudmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HCloudMachineTemplate
    plural: hcloudmachinetemplates
    shortNames:
    - capihcmt
    singular: hcloudmachinetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.type
      name: Type
      type: string
    - jsonPath: .spec.template.spec.imageName
      name: Image
      type: string
    - jsonPath: .status.capacity.cpu
      name: CPU
      type: string
    - jsonPath: .status.capacity.memory
      name: Memory
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The template from which Cluster API creates HCloudMachines.
        properties:
          spec:
            description: The template for HCloudMachines.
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
                description: The `cpu` and `memory` of one server, as quantities.
                type: object
              conditions:
                description: "`Ready`, `HCloudTokenAvailable` and `Paused`."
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
                description: The architecture and operating system of the Nodes.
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
              ownerType:
                description: "`Cluster` or `ClusterClass`, whichever owns the template."
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: HCloudMachineTemplate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
