# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: hetznerbaremetalremediationtemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HetznerBareMetalRemediationTemplate
    plural: hetznerbaremetalremediationtemplates
    shortNames:
    - hbrt
    singular: hetznerbaremetalremediationtemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.strategy.retryLimit
      name: Reboots
      type: integer
    - jsonPath: .spec.template.spec.strategy.timeout
      name: Timeout
      type: string
    - jsonPath: .spec.template.spec.strategy.onExhaustion
      name: Then
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          The template from which a MachineHealthCheck creates
          HetznerBareMetalRemediations.
        properties:
          spec:
            description: The template for HetznerBareMetalRemediations.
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
                        description: |-
                          How to reboot the machine, and what to do if that does not help. If omitted, the machine is
                          replaced without a reboot.
                        nullable: true
                        properties:
                          cooldown:
                            description: |-
                              If a machine fails again within this time after a reboot healed it, it is replaced without
                              another reboot. The default is `30m`, and `0s` turns this off.
                            nullable: true
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          onExhaustion:
                            description: What becomes of the host when its machine is replaced. The default is `Reuse`.
                            enum:
                            - Reuse
                            - Retire
                            - RetireIfUnhealthyCondition
                            type: string
                          retireConditions:
                            description: >-
                              The types of node condition that retire the host, with
                              `RetireIfUnhealthyCondition`.
                            items:
                              type: string
                            type: array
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
                        x-kubernetes-validations:
                        - fieldPath: .retireConditions
                          message: must name a node condition when onExhaustion is RetireIfUnhealthyCondition
                          rule: "!(has(self.onExhaustion) && self.onExhaustion == 'RetireIfUnhealthyCondition') || has(self.retireConditions) && size(self.retireConditions) > 0"
                        - fieldPath: .retireConditions
                          message: may be given only when onExhaustion is RetireIfUnhealthyCondition
                          rule: >-
                            has(self.onExhaustion) && self.onExhaustion == 'RetireIfUnhealthyCondition' ||
                            !has(self.retireConditions) || size(self.retireConditions) == 0
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        title: HetznerBareMetalRemediationTemplate
        type: object
    served: true
    storage: true
