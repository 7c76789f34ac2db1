# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: hcloudremediations.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HCloudRemediation
    plural: hcloudremediations
    shortNames:
    - hcr
    singular: hcloudremediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.retryCount
      name: Reboots
      type: integer
    - jsonPath: .spec.strategy.retryLimit
      name: Limit
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A MachineHealthCheck's request to repair a cloud Machine. It withdraws it by
          deleting it.
        properties:
          spec:
            description: How to repair one cloud machine.
            properties:
              strategy:
                description: What to try before the machine is replaced. Without it, nothing.
                nullable: true
                properties:
                  cooldown:
                    description: |-
                      A machine that fails this soon after a reboot has healed it is replaced without another.
                      The default is `30m`, and `0s` turns it off.
                    nullable: true
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  retryLimit:
                    description: How often to reboot. With 0 or none, the machine is replaced without a reboot.
                    format: int32
                    nullable: true
                    type: integer
                  timeout:
                    description: How long each reboot is given, such as `5m`.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  type:
                    description: "`Reboot`, which is the default and the only one."
                    nullable: true
                    type: string
                required:
                - timeout
                type: object
            type: object
          status:
            description: How far a repair has come.
            nullable: true
            properties:
              bootID:
                description: >-
                  The boot that was last asked over SSH to end. If it lasts, the next reboot is a
                  reset.
                nullable: true
                type: string
              cloudReboot:
                description: >-
                  The latest reboot of a cloud server, until Hetzner Cloud has said what came of
                  it.
                nullable: true
                properties:
                  actionID:
                    description: The ID of its action, unless the reply was lost.
                    format: int64
                    nullable: true
                    type: integer
                type: object
              conditions:
                description: "`Ready`, which is true once the machine is healthy again, `RebootSent` and `Paused`."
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
              forMaintenance:
                description: |-
                  Whether the machine is being replaced for its host's maintenance. That is called off if the
                  maintenance ends first.
                type: boolean
              hasRecovered:
                description: |-
                  Whether the machine has been healthy since the request was made. From then on, a condition
                  of the trigger counts only while the Node still reports it.
                type: boolean
              lastRemediated:
                description: When the latest was sent.
                format: date-time
                nullable: true
                type: string
              phase:
                description: "`Running`, `Waiting` after the last reboot, `Succeeded` or `Deleting machine`."
                nullable: true
                type: string
              powerError:
                description: Why Hetzner has refused the latest reset.
                nullable: true
                type: string
              retirementCause:
                description: Why the host is retired, if the machine is being replaced and it is.
                nullable: true
                type: string
              retryCount:
                default: 0
                description: The reboots so far.
                format: int32
                type: integer
              settlingSince:
                description: Since when the next step has waited for other Nodes that are coming back.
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
              trigger:
                description: What the health check has found.
                nullable: true
                properties:
                  machineConditions:
                    description: The conditions of the Machine that it names.
                    items:
                      description: A condition in the status that counts as unhealthy.
                      properties:
                        status:
                          description: "`True`, `False` or `Unknown`."
                          type: string
                        type:
                          description: Its type.
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    type: array
                  nodeConditions:
                    description: The conditions of the Node that it names.
                    items:
                      description: A condition in the status that counts as unhealthy.
                      properties:
                        status:
                          description: "`True`, `False` or `Unknown`."
                          type: string
                        type:
                          description: Its type.
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    type: array
                  reason:
                    default: ""
                    description: That condition's reason, or `Unreadable`.
                    type: string
                type: object
            type: object
        required:
        - spec
        title: HCloudRemediation
        type: object
    served: true
    storage: true
    subresources:
      status: {}
