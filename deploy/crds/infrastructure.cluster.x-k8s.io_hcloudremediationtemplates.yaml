# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: hcloudremediationtemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HCloudRemediationTemplate
    plural: hcloudremediationtemplates
    shortNames:
    - hcrt
    singular: hcloudremediationtemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.strategy.retryLimit
      name: Reboots
      type: integer
    - jsonPath: .spec.template.spec.strategy.timeout
      name: Timeout
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The template from which a MachineHealthCheck creates HCloudRemediations.
        properties:
          spec:
            description: The template for HCloudRemediations.
            properties:
              template:
                description: The metadata and spec of the remediations created from this template.
                properties:
                  metadata:
                    description: The labels and annotations of each remediation.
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
                    description: The spec of each remediation.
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
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        title: HCloudRemediationTemplate
        type: object
    served: true
    storage: true
