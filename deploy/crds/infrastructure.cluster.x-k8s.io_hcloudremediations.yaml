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
          A request to repair a cloud Machine. A MachineHealthCheck creates and deletes
          it.
        properties:
          spec:
            description: How to repair one cloud machine.
            properties:
              strategy:
                description: >-
                  How to reboot the machine before replacing it. If omitted, it is replaced
                  without a reboot.
                nullable: true
                properties:
                  cooldown:
                    description: |-
                      If a machine fails again within this time after a reboot healed it, it is replaced without
                      another reboot. The default is `30m`, and `0s` turns this off.
                    nullable: true
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  retryLimit:
                    description: >-
                      The maximum number of reboots. If 0 or unset, the machine is replaced without a
                      reboot.
                    format: int32
                    nullable: true
                    type: integer
                  timeout:
                    description: How long the machine has to recover after each reboot, such as `5m`.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  type:
                    description: The remediation type. `Reboot` is the default and the only one.
                    nullable: true
                    type: string
                required:
                - timeout
                type: object
            type: object
          status:
            description: The progress of a remediation.
            nullable: true
            properties:
              bootID:
                description: |-
                  The kernel's boot ID when a reboot was last requested over SSH. If it has not changed by the
                  next reboot, that one is a reset.
                nullable: true
                type: string
              cloudReboot:
                description: The last reboot of a cloud server, until Hetzner Cloud reports its result.
                nullable: true
                properties:
                  actionID:
                    description: The ID of the reboot's action in Hetzner Cloud. Absent if the reply was lost.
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
                  Whether the machine is being replaced because its host is in maintenance mode. The
                  replacement is cancelled if the maintenance ends first.
                type: boolean
              hasRecovered:
                description: |-
                  Whether the machine has been healthy at some point since the remediation was created. If so,
                  a condition in `trigger` counts only while the Node still reports it.
                type: boolean
              lastRemediated:
                description: When the last reboot was sent.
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
                description: >-
                  Why the host is retired. Set only if the machine is being replaced and its host
                  retired.
                nullable: true
                type: string
              retryCount:
                default: 0
                description: The number of reboots so far.
                format: int32
                type: integer
              settlingSince:
                description: >-
                  Since when the remediation has been waiting for other Nodes to recover from an
                  outage.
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
                description: Why the MachineHealthCheck found the machine unhealthy.
                nullable: true
                properties:
                  machineConditions:
                    description: The Machine conditions that failed the health check.
                    items:
                      description: A condition type, with the status that counts as unhealthy.
                      properties:
                        status:
                          description: "`True`, `False` or `Unknown`."
                          type: string
                        type:
                          description: The condition's type.
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    type: array
                  nodeConditions:
                    description: The Node conditions that failed the health check.
                    items:
                      description: A condition type, with the status that counts as unhealthy.
                      properties:
                        status:
                          description: "`True`, `False` or `Unknown`."
                          type: string
                        type:
                          description: The condition's type.
                          type: string
                      required:
                      - status
                      - type
                      type: object
                    type: array
                  reason:
                    default: ""
                    description: The reason of the Machine's `HealthCheckSucceeded` condition, or `Unreadable`.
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
