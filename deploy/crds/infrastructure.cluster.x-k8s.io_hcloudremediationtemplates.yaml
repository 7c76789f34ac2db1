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
        description: The pattern from which a MachineHealthCheck makes HCloudRemediations.
        properties:
          spec:
            description: The request to copy.
            properties:
              template:
                description: What each copy gets.
                properties:
                  metadata:
                    description: Its labels and annotations.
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
                    description: Its spec.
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
