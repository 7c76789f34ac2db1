# Written by `cargo xtask codegen` from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta1
    clusterctl.cluster.x-k8s.io: ""
  name: hetznerclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: HetznerClusterTemplate
    plural: hetznerclustertemplates
    shortNames:
    - hcclt
    singular: hetznerclustertemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The pattern from which a ClusterClass makes HetznerClusters.
        properties:
          spec:
            description: The HetznerCluster to copy.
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
                      bastion:
                        description: A small cloud server on the private network, as a way in over SSH.
                        nullable: true
                        properties:
                          allowedCIDRs:
                            description: The networks from which its firewall admits SSH, such as `203.0.113.0/24`.
                            items:
                              type: string
                            maxItems: 100
                            minItems: 1
                            type: array
                          imageName:
                            default: ubuntu-24.04
                            description: Its image. A change applies to the next bastion that is created.
                            type: string
                          region:
                            description: Its location. By default, the first of `controlPlaneRegions`.
                            nullable: true
                            type: string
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
                            default: cx23
                            description: Its server type. A change applies to the next bastion that is created.
                            type: string
                        required:
                        - allowedCIDRs
                        type: object
                      controlPlaneEndpoint:
                        description: >-
                          Where the workload cluster's API is reached. With a load balancer, it is filled
                          in.
                        nullable: true
                        properties:
                          host:
                            description: A host name or an IP address.
                            maxLength: 512
                            nullable: true
                            type: string
                          port:
                            description: The port.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                      controlPlaneLoadBalancer:
                        description: A Hetzner Cloud load balancer for the API. Without the block there is none.
                        nullable: true
                        properties:
                          algorithm:
                            default: round_robin
                            description: "`round_robin` or `least_connections`."
                            type: string
                          enableProxyProtocol:
                            description: Whether the API service speaks the proxy protocol.
                            nullable: true
                            type: boolean
                          enabled:
                            default: true
                            description: Whether there is one. If not, `controlPlaneEndpoint` must be given.
                            type: boolean
                          extraServices:
                            description: Services besides the Kubernetes API.
                            items:
                              description: One more service of a load balancer.
                              properties:
                                destinationPort:
                                  description: The port on its targets.
                                  format: int32
                                  nullable: true
                                  type: integer
                                listenPort:
                                  description: The port on the load balancer.
                                  format: int32
                                  nullable: true
                                  type: integer
                                protocol:
                                  description: "`tcp`, `http` or `https`."
                                  nullable: true
                                  type: string
                              type: object
                            type: array
                          healthCheck:
                            description: The health check of the API service.
                            nullable: true
                            properties:
                              domain:
                                description: The HTTP host header.
                                nullable: true
                                type: string
                              intervalSeconds:
                                description: The time between checks.
                                format: int32
                                nullable: true
                                type: integer
                              path:
                                description: The HTTP path.
                                nullable: true
                                type: string
                              port:
                                description: The port to check, if not the service's.
                                format: int32
                                nullable: true
                                type: integer
                              protocol:
                                description: "`tcp`, `http` or `https`."
                                nullable: true
                                type: string
                              response:
                                description: Text that the HTTP reply must contain.
                                nullable: true
                                type: string
                              retries:
                                description: The failures after which a target is unhealthy.
                                format: int32
                                nullable: true
                                type: integer
                              statusCodes:
                                description: HTTP statuses that count as healthy.
                                items:
                                  type: string
                                nullable: true
                                type: array
                              timeoutSeconds:
                                description: The time that one check may take.
                                format: int32
                                nullable: true
                                type: integer
                            type: object
                          name:
                            description: The name of an existing load balancer to take over.
                            nullable: true
                            type: string
                          port:
                            default: 6443
                            description: The port on which the control plane's servers listen.
                            format: int32
                            type: integer
                          region:
                            description: Its location.
                            nullable: true
                            type: string
                          targetAddressFamily:
                            description: "Which addresses of dedicated servers become targets: `ipv4`, `ipv6` or `dualstack`."
                            nullable: true
                            type: string
                          type:
                            default: lb11
                            description: Its type, such as `lb11`.
                            type: string
                        type: object
                      controlPlaneRegions:
                        description: The Hetzner Cloud locations of the control plane. Dedicated servers ignore them.
                        items:
                          type: string
                        type: array
                      hcloudNetwork:
                        description: A Hetzner Cloud private network.
                        nullable: true
                        properties:
                          cidrBlock:
                            default: 10.0.0.0/16
                            description: Its address range.
                            type: string
                          enabled:
                            default: false
                            description: Whether there is one.
                            type: boolean
                          networkZone:
                            default: eu-central
                            description: Its zone.
                            type: string
                          subnetCidrBlock:
                            default: 10.0.0.0/24
                            description: The range of its cloud subnet.
                            type: string
                        type: object
                      hcloudPlacementGroups:
                        description: Placement groups for cloud servers. Dedicated servers ignore them.
                        items:
                          description: A group of cloud servers that run on different hardware.
                          properties:
                            name:
                              description: Its name within the cluster.
                              type: string
                            type:
                              description: Only `spread` exists.
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      hetznerSecretRef:
                        description: The Secret with the Robot login and the Hetzner Cloud token.
                        properties:
                          key:
                            default:
                              hetznerRobotPassword: hetzner-robot-password
                              hetznerRobotUser: hetzner-robot-user
                              sshKey: hcloud-ssh-key-name
                            description: Which data key holds what.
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
                                description: The key whose value names an SSH key for cloud servers.
                                type: string
                            type: object
                          name:
                            default: hetzner
                            description: The name of the Secret.
                            type: string
                        type: object
                      skipCreatingHetznerSecretInWorkloadCluster:
                        description: >-
                          Keeps the credentials out of the workload cluster, whose cloud controller then
                          needs its own.
                        nullable: true
                        type: boolean
                      sshKeys:
                        description: SSH keys of the whole cluster.
                        nullable: true
                        properties:
                          hcloud:
                            description: Keys for cloud servers. Dedicated servers ignore them.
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
                          robotRescueSecretRef:
                            description: >-
                              The key with which people log in to the rescue system of a host that this
                              cluster holds.
                            nullable: true
                            properties:
                              key:
                                description: Which data key holds what.
                                properties:
                                  name:
                                    description: The key of the pair's name in Robot.
                                    type: string
                                  privateKey:
                                    description: The key of the private key, which must have no passphrase.
                                    type: string
                                  publicKey:
                                    description: The key of the public key.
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
                        type: object
                    required:
                    - hetznerSecretRef
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        title: HetznerClusterTemplate
        type: object
    served: true
    storage: true
