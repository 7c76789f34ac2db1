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
        description: The template from which a ClusterClass creates HetznerClusters.
        properties:
          spec:
            description: The template for HetznerClusters.
            properties:
              template:
                description: The metadata and spec of the HetznerClusters created from this template.
                properties:
                  metadata:
                    description: The labels and annotations of each HetznerCluster.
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
                    description: The spec of each HetznerCluster.
                    properties:
                      bastion:
                        description: A small cloud server that gives SSH access to the private network.
                        nullable: true
                        properties:
                          allowedCIDRs:
                            description: The networks that may connect to the bastion over SSH, such as `203.0.113.0/24`.
                            items:
                              type: string
                            maxItems: 100
                            minItems: 1
                            type: array
                          imageName:
                            default: ubuntu-24.04
                            description: The image. A change applies only when the bastion is next created.
                            type: string
                          region:
                            description: The bastion's location. By default, the first of `controlPlaneRegions`.
                            nullable: true
                            type: string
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
                            default: cx23
                            description: The server type. A change applies only when the bastion is next created.
                            type: string
                        required:
                        - allowedCIDRs
                        type: object
                      controlPlaneEndpoint:
                        description: >-
                          The address of the workload cluster's API. With a load balancer, the operator
                          fills it in.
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
                        description: >-
                          A Hetzner Cloud load balancer for the Kubernetes API. If omitted, none is
                          created.
                        nullable: true
                        properties:
                          algorithm:
                            default: round_robin
                            description: "`round_robin` or `least_connections`."
                            type: string
                          enableProxyProtocol:
                            description: Whether the Kubernetes API service uses the PROXY protocol.
                            nullable: true
                            type: boolean
                          enabled:
                            default: true
                            description: Whether to use a load balancer. If not, `controlPlaneEndpoint` must be set.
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
                                description: The number of failed checks after which a target is unhealthy.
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
                            description: The load balancer's location, such as `fsn1`.
                            nullable: true
                            type: string
                          targetAddressFamily:
                            description: "Which addresses of dedicated servers become targets: `ipv4`, `ipv6` or `dualstack`."
                            nullable: true
                            type: string
                          type:
                            default: lb11
                            description: The load balancer type, such as `lb11`.
                            type: string
                        type: object
                      controlPlaneRegions:
                        description: The Hetzner Cloud locations of the control plane. Dedicated servers ignore them.
                        items:
                          type: string
                        type: array
                      hcloudFirewall:
                        description: A firewall for the cluster's cloud servers.
                        nullable: true
                        properties:
                          rules:
                            description: |-
                              What it allows besides the cluster's own traffic. With any `out` rule, other outbound
                              traffic is dropped.
                            items:
                              description: Traffic that a firewall allows.
                              properties:
                                description:
                                  description: Free text, which Hetzner's console shows.
                                  maxLength: 255
                                  nullable: true
                                  type: string
                                destinationIPs:
                                  description: "For `out`: the networks that may be reached."
                                  items:
                                    type: string
                                  maxItems: 100
                                  type: array
                                direction:
                                  description: "`in` or `out`."
                                  type: string
                                port:
                                  description: "For `tcp` and `udp`: a port, a range such as `30000-32767`, or `any`."
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                protocol:
                                  description: "`tcp`, `udp`, `icmp`, `esp` or `gre`."
                                  type: string
                                sourceIPs:
                                  description: "For `in`: the networks that may connect, such as `203.0.113.0/24`."
                                  items:
                                    type: string
                                  maxItems: 100
                                  type: array
                              required:
                              - direction
                              - protocol
                              type: object
                            maxItems: 50
                            type: array
                        type: object
                      hcloudNetwork:
                        description: A Hetzner Cloud private network.
                        nullable: true
                        properties:
                          cidrBlock:
                            default: 10.0.0.0/16
                            description: The network's address range. An existing network keeps its own.
                            type: string
                          enabled:
                            default: false
                            description: Whether the cluster has a private network.
                            type: boolean
                          id:
                            description: The ID of an existing network to use. It is never relabelled or deleted.
                            format: int64
                            minimum: 1.0
                            nullable: true
                            type: integer
                          networkZone:
                            default: eu-central
                            description: The network zone, such as `eu-central`.
                            type: string
                          subnetCidrBlock:
                            default: 10.0.0.0/24
                            description: |-
                              The address range of the subnet for cloud servers. An existing network gets it only if it has
                              no such subnet.
                            type: string
                        type: object
                      hcloudPlacementGroups:
                        description: Placement groups for cloud servers. Dedicated servers ignore them.
                        items:
                          description: A group of cloud servers that run on different hardware.
                          properties:
                            name:
                              description: The group's name, which machines refer to in `placementGroupName`.
                              type: string
                            type:
                              description: The placement group type. Only `spread` exists.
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
                            description: The names of the keys in the Secret's data.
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
                                description: The key that holds the name of an SSH key for cloud servers.
                                type: string
                            type: object
                          name:
                            default: hetzner
                            description: The name of the Secret.
                            type: string
                        type: object
                      skipCreatingHetznerSecretInWorkloadCluster:
                        description: |-
                          Do not copy the credentials Secret into the workload cluster. Its cloud controller manager
                          then needs credentials from another source.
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
                          robotRescueSecretRef:
                            description: An SSH key that lets people log in to the rescue system of this cluster's hosts.
                            nullable: true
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
                        type: object
                      vSwitch:
                        description: A private network for the cluster's dedicated servers.
                        nullable: true
                        properties:
                          cidrBlock:
                            description: |-
                              The range of the servers' addresses, such as `10.0.1.0/24`. With `hcloudNetwork`, it must be
                              an unused part of that network.
                            maxLength: 64
                            type: string
                          id:
                            description: Its ID in Robot. This is not its VLAN ID.
                            format: int64
                            maximum: 4294967295.0
                            minimum: 1.0
                            type: integer
                          poolRef:
                            description: The IPAM pool that gives addresses to hosts without `spec.privateAddress`.
                            nullable: true
                            properties:
                              apiGroup:
                                description: Its API group, such as `ipam.cluster.x-k8s.io`.
                                maxLength: 253
                                minLength: 1
                                type: string
                              kind:
                                description: Its kind, such as `InClusterIPPool`.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: Its name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - apiGroup
                            - kind
                            - name
                            type: object
                        required:
                        - cidrBlock
                        - id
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
