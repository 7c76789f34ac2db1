# Written by `cargo xtask codegen` from deploy/template-sources. Do not edit.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: quick-start
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HetznerClusterTemplate
      name: quick-start
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: quick-start-hcloud-control-plane
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: HCloudMachineTemplate
        name: quick-start-hcloud-control-plane
    deletion:
      nodeDrainTimeoutSeconds: 900
    healthCheck:
      checks:
        nodeStartupTimeoutSeconds: 600
        unhealthyNodeConditions:
          - {type: Ready, status: "False", timeoutSeconds: 600}
          - {type: Ready, status: Unknown, timeoutSeconds: 600}
      remediation:
        templateRef:
          apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
          kind: HCloudRemediationTemplate
          name: "quick-start-reboot"
  workers:
    machineDeployments:
      - class: hcloud-worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: quick-start-hcloud-worker
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HCloudMachineTemplate
            name: quick-start-hcloud-worker
        deletion:
          nodeDrainTimeoutSeconds: 900
        healthCheck:
          checks:
            nodeStartupTimeoutSeconds: 600
            unhealthyNodeConditions:
              - {type: Ready, status: "False", timeoutSeconds: 600}
              - {type: Ready, status: Unknown, timeoutSeconds: 600}
          remediation:
            templateRef:
              apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
              kind: HCloudRemediationTemplate
              name: "quick-start-reboot"
            triggerIf:
              unhealthyLessThanOrEqualTo: 40%
            maxInFlight: 2
      - class: baremetal-worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: quick-start-baremetal-worker
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            name: quick-start-baremetal-worker
        deletion:
          nodeDrainTimeoutSeconds: 900
        healthCheck:
          checks:
            nodeStartupTimeoutSeconds: 600
            unhealthyNodeConditions:
              - {type: Ready, status: "False", timeoutSeconds: 600}
              - {type: Ready, status: Unknown, timeoutSeconds: 600}
          remediation:
            templateRef:
              apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
              kind: HetznerBareMetalRemediationTemplate
              name: "quick-start-reboot"
            triggerIf:
              unhealthyLessThanOrEqualTo: 40%
            maxInFlight: 2
  variables:
    - name: region
      required: true
      schema:
        openAPIV3Schema:
          description: The location of the control plane and its load balancer.
          type: string
          pattern: ^[a-z0-9]+$
          default: fsn1
    - name: hcloudSSHKeyName
      required: true
      schema:
        openAPIV3Schema:
          description: SSH keys of the Hetzner Cloud project, for every cloud server.
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
    - name: clusterEndpointHost
      required: false
      schema:
        openAPIV3Schema:
          description: The host name or IP address that leads to the control plane's servers.
          type: string
          maxLength: 512
    - name: clusterEndpointPort
      required: false
      schema:
        openAPIV3Schema:
          description: The endpoint's port. The servers themselves listen on 6443.
          type: integer
          minimum: 1
          maximum: 65535
          default: 443
    - name: clusterLoadBalancerType
      required: false
      schema:
        openAPIV3Schema:
          type: string
          default: lb11
    - name: clusterLoadBalancerExtraServices
      required: false
      schema:
        openAPIV3Schema:
          description: More ports that the load balancer forwards to the control plane.
          type: array
          default: []
          items:
            type: object
            properties:
              protocol: {type: string}
              listenPort: {type: integer}
              destinationPort: {type: integer}
    - name: hcloudNetwork
      required: false
      schema:
        openAPIV3Schema:
          description: A private network for the cloud servers. It cannot be changed later.
          type: object
          default: {enabled: false}
          properties:
            enabled: {type: boolean}
            cidrBlock: {type: string}
            subnetCidrBlock: {type: string}
            networkZone: {type: string}
    - name: hcloudPlacementGroups
      required: false
      schema:
        openAPIV3Schema:
          type: array
          default: []
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              type: {type: string}
    - name: hcloudControlPlaneMachineType
      required: true
      schema:
        openAPIV3Schema:
          description: A server type, x86 or Arm.
          type: string
          default: cx33
    - name: hcloudControlPlaneMachineImageName
      required: true
      schema:
        openAPIV3Schema:
          description: An image of Ubuntu with cloud-init.
          type: string
          default: ubuntu-24.04
    - name: hcloudControlPlanePlacementGroupName
      required: false
      schema:
        openAPIV3Schema:
          description: One of hcloudPlacementGroups.
          type: string
    - name: hcloudWorkerMachineType
      required: true
      schema:
        openAPIV3Schema:
          description: A server type, x86 or Arm.
          type: string
          default: cx23
    - name: hcloudWorkerMachineImageName
      required: true
      schema:
        openAPIV3Schema:
          description: An image of Ubuntu with cloud-init.
          type: string
          default: ubuntu-24.04
    - name: hcloudWorkerMachinePlacementGroupName
      required: false
      schema:
        openAPIV3Schema:
          description: One of hcloudPlacementGroups.
          type: string
    # It has no default, since `{}` would let a pool claim and erase any host.
    - name: bareMetalWorkerHostSelector
      required: false
      schema:
        openAPIV3Schema:
          description: Which hosts may be claimed, as in a HetznerBareMetalMachine's hostSelector.
          type: object
          properties:
            matchLabels:
              type: object
              additionalProperties: {type: string}
            matchExpressions:
              type: array
              items:
                type: object
                required: [key, operator]
                properties:
                  key: {type: string}
                  operator: {type: string}
                  values:
                    type: array
                    items: {type: string}
    - name: bareMetalWorkerRaidEnabled
      required: false
      schema:
        openAPIV3Schema:
          description: Whether to install on software RAID, which needs hosts with RAID hints.
          type: boolean
    - name: bareMetalWorkerRaidLevel
      required: false
      schema:
        openAPIV3Schema:
          type: integer
          enum: [0, 1, 5, 6, 10]
          default: 1
  patches:
    - name: cluster
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerClusterTemplate
            matchResources:
              infrastructureCluster: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneRegions
              valueFrom:
                template: '["{{.region}}"]'
            - op: add
              path: /spec/template/spec/controlPlaneLoadBalancer/region
              valueFrom:
                variable: region
            - op: add
              path: /spec/template/spec/controlPlaneLoadBalancer/type
              valueFrom:
                variable: clusterLoadBalancerType
            - op: add
              path: /spec/template/spec/controlPlaneLoadBalancer/extraServices
              valueFrom:
                variable: clusterLoadBalancerExtraServices
            - op: add
              path: /spec/template/spec/hcloudNetwork
              valueFrom:
                variable: hcloudNetwork
            - op: add
              path: /spec/template/spec/hcloudPlacementGroups
              valueFrom:
                variable: hcloudPlacementGroups
            - op: add
              path: /spec/template/spec/sshKeys/hcloud
              valueFrom:
                variable: hcloudSSHKeyName
    - name: endpoint-port
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerClusterTemplate
            matchResources:
              infrastructureCluster: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneEndpoint/port
              valueFrom:
                variable: clusterEndpointPort
    - name: endpoint-host
      enabledIf: "{{ if .clusterEndpointHost }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerClusterTemplate
            matchResources:
              infrastructureCluster: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneEndpoint/host
              valueFrom:
                variable: clusterEndpointHost
    - name: control-plane-servers
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HCloudMachineTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/type
              valueFrom:
                variable: hcloudControlPlaneMachineType
            - op: add
              path: /spec/template/spec/imageName
              valueFrom:
                variable: hcloudControlPlaneMachineImageName
    - name: control-plane-placement
      enabledIf: "{{ if .hcloudControlPlanePlacementGroupName }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HCloudMachineTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/placementGroupName
              valueFrom:
                variable: hcloudControlPlanePlacementGroupName
    - name: worker-servers
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HCloudMachineTemplate
            matchResources:
              machineDeploymentClass:
                names: [hcloud-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/type
              valueFrom:
                variable: hcloudWorkerMachineType
            - op: add
              path: /spec/template/spec/imageName
              valueFrom:
                variable: hcloudWorkerMachineImageName
    - name: worker-placement
      enabledIf: "{{ if .hcloudWorkerMachinePlacementGroupName }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HCloudMachineTemplate
            matchResources:
              machineDeploymentClass:
                names: [hcloud-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/placementGroupName
              valueFrom:
                variable: hcloudWorkerMachinePlacementGroupName
    - name: worker-hosts
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            matchResources:
              machineDeploymentClass:
                names: [baremetal-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/hostSelector
              valueFrom:
                variable: bareMetalWorkerHostSelector
    - name: worker-raid
      enabledIf: "{{ if .bareMetalWorkerRaidEnabled }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            matchResources:
              machineDeploymentClass:
                names: [baremetal-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/installImage/swraid
              value: 1
            - op: add
              path: /spec/template/spec/installImage/swraidLevel
              valueFrom:
                variable: bareMetalWorkerRaidLevel
    - name: prepare-node
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/preKubeadmCommands
              valueFrom:
                template: |
                  - /usr/local/sbin/prepare-node {{.builtin.cluster.name}} {{.builtin.controlPlane.version}} || exit 1
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources:
              machineDeploymentClass:
                names: [hcloud-worker,baremetal-worker]
          jsonPatches:
            - op: add
              path: /spec/template/spec/preKubeadmCommands
              valueFrom:
                template: |
                  - /usr/local/sbin/prepare-node {{.builtin.cluster.name}} {{.builtin.machineDeployment.version}} || exit 1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerClusterTemplate
metadata:
  name: quick-start
spec:
  template:
    metadata:
      annotations:
        capi.syself.com/use-hrobot-provider-id-for-baremetal: "true"
        # A dedicated server joins only when the cloud controller manager can know its new name.
        infrastructure.cluster.x-k8s.io/join-delay: "135s"
    spec:
      controlPlaneRegions: ["fsn1"]
      # The load balancer listens on the endpoint's port and forwards to the API servers' own.
      controlPlaneEndpoint:
        port: 443
      controlPlaneLoadBalancer:
        region: "fsn1"
        port: 6443
      hcloudNetwork:
        enabled: false
      hetznerSecretRef:
        name: hcloud
        key:
          hetznerRobotUser: robot-user
          hetznerRobotPassword: robot-password
          hcloudToken: hcloud
      sshKeys:
        robotRescueSecretRef:
          name: robot-ssh
          key:
            name: sshkey-name
            publicKey: ssh-publickey
            privateKey: ssh-privatekey
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: quick-start-hcloud-control-plane
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          apiServer:
            extraArgs:
              # It may reach a kubelet over the internet, so it checks who answers.
              - {name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}
          controllerManager:
            extraArgs:
              - {name: cloud-provider, value: "external"}
        initConfiguration:
          nodeRegistration:
            criSocket: unix:///run/containerd/containerd.sock
            kubeletExtraArgs:
              - {name: cloud-provider, value: "external"}
              # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
              - {name: node-ip, value: 0.0.0.0}
              # ironherd approves the requests for these certificates.
              - {name: rotate-server-certificates, value: "true"}
          timeouts:
            # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
            kubernetesAPICallSeconds: 300
        joinConfiguration:
          nodeRegistration:
            criSocket: unix:///run/containerd/containerd.sock
            kubeletExtraArgs:
              - {name: cloud-provider, value: "external"}
              # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
              - {name: node-ip, value: 0.0.0.0}
              # ironherd approves the requests for these certificates.
              - {name: rotate-server-certificates, value: "true"}
          timeouts:
            # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
            kubernetesAPICallSeconds: 300
        files:
          - path: /etc/modules-load.d/kubernetes.conf
            content: |
              overlay
              br_netfilter
          - path: /etc/sysctl.d/99-zz-kubernetes.conf
            content: |
              net.ipv4.ip_forward = 1
              net.bridge.bridge-nf-call-iptables = 1
              net.bridge.bridge-nf-call-ip6tables = 1
          # containerd 1.7 and 2 both read this version of the format.
          - path: /etc/containerd/config.toml
            content: |
              version = 2
              [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
              runtime_type = "io.containerd.runc.v2"
              [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
              SystemdCgroup = true
          - path: /usr/local/sbin/provider-id
            permissions: "0755"
            content: |
              #!/bin/bash
              # Prints the provider ID of this cloud server, whose instance ID is its ID in Hetzner's API.
              set -euo pipefail

              server=$(cloud-init query v1.instance_id)
              if [[ ! $server =~ ^[0-9]+$ ]]; then
                echo "provider-id: $server is not the ID of a Hetzner Cloud server" >&2
                exit 1
              fi
              echo "hcloud://$server"
          - path: /usr/local/sbin/prepare-node
            permissions: "0755"
            content: |
              #!/bin/bash
              # Usage: prepare-node <cluster name> <Kubernetes version>
              # Makes Ubuntu ready for kubeadm, on amd64 or arm64.
              set -euo pipefail
              export DEBIAN_FRONTEND=noninteractive

              fail() {
                echo "prepare-node: $1" >&2
                exit 1
              }

              # Ubuntu's own updates may hold apt's locks during the first boot.
              retry() {
                for _ in $(seq 20); do
                  "$@" && return
                  sleep 6
                done
                fail "gave up on: $*"
              }

              [[ $2 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$2 is not a version such as v1.34.1"
              version=$(tr -d v <<<"$2")
              minor=$(cut -d. -f1,2 <<<"$version")
              provider_id=$(/usr/local/sbin/provider-id "$1")

              swapoff --all
              sed -i -E '/^[^#]\S*\s+\S+\s+swap\s/d' /etc/fstab
              systemctl restart systemd-modules-load systemd-sysctl

              repository=https://pkgs.k8s.io/core:/stable:/v$minor/deb
              key=/etc/apt/keyrings/kubernetes.asc
              retry curl --fail --silent --show-error --location --max-time 60 --output "$key" "$repository/Release.key"
              chmod 644 "$key"
              echo "deb [signed-by=$key] $repository/ /" >/etc/apt/sources.list.d/kubernetes.list

              retry apt-get update --error-on=any
              retry apt-get install --yes -o Dpkg::Options::=--force-confold \
                containerd conntrack "kubelet=$version-*" "kubeadm=$version-*" "kubectl=$version-*"
              retry apt-mark hold containerd kubelet kubeadm kubectl

              echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
              systemctl enable containerd kubelet
              systemctl restart containerd
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudMachineTemplate
metadata:
  name: "quick-start-hcloud-control-plane"
spec:
  template:
    spec:
      type: "cx33"
      imageName: ubuntu-24.04
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "quick-start-hcloud-worker"
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          criSocket: unix:///run/containerd/containerd.sock
          kubeletExtraArgs:
            - {name: cloud-provider, value: "external"}
            # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
            - {name: node-ip, value: 0.0.0.0}
            # ironherd approves the requests for these certificates.
            - {name: rotate-server-certificates, value: "true"}
        timeouts:
          # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
          kubernetesAPICallSeconds: 300
      files:
        - path: /etc/modules-load.d/kubernetes.conf
          content: |
            overlay
            br_netfilter
        - path: /etc/sysctl.d/99-zz-kubernetes.conf
          content: |
            net.ipv4.ip_forward = 1
            net.bridge.bridge-nf-call-iptables = 1
            net.bridge.bridge-nf-call-ip6tables = 1
        # containerd 1.7 and 2 both read this version of the format.
        - path: /etc/containerd/config.toml
          content: |
            version = 2
            [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
            runtime_type = "io.containerd.runc.v2"
            [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
            SystemdCgroup = true
        - path: /usr/local/sbin/provider-id
          permissions: "0755"
          content: |
            #!/bin/bash
            # Prints the provider ID of this cloud server, whose instance ID is its ID in Hetzner's API.
            set -euo pipefail

            server=$(cloud-init query v1.instance_id)
            if [[ ! $server =~ ^[0-9]+$ ]]; then
              echo "provider-id: $server is not the ID of a Hetzner Cloud server" >&2
              exit 1
            fi
            echo "hcloud://$server"
        - path: /usr/local/sbin/prepare-node
          permissions: "0755"
          content: |
            #!/bin/bash
            # Usage: prepare-node <cluster name> <Kubernetes version>
            # Makes Ubuntu ready for kubeadm, on amd64 or arm64.
            set -euo pipefail
            export DEBIAN_FRONTEND=noninteractive

            fail() {
              echo "prepare-node: $1" >&2
              exit 1
            }

            # Ubuntu's own updates may hold apt's locks during the first boot.
            retry() {
              for _ in $(seq 20); do
                "$@" && return
                sleep 6
              done
              fail "gave up on: $*"
            }

            [[ $2 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$2 is not a version such as v1.34.1"
            version=$(tr -d v <<<"$2")
            minor=$(cut -d. -f1,2 <<<"$version")
            provider_id=$(/usr/local/sbin/provider-id "$1")

            swapoff --all
            sed -i -E '/^[^#]\S*\s+\S+\s+swap\s/d' /etc/fstab
            systemctl restart systemd-modules-load systemd-sysctl

            repository=https://pkgs.k8s.io/core:/stable:/v$minor/deb
            key=/etc/apt/keyrings/kubernetes.asc
            retry curl --fail --silent --show-error --location --max-time 60 --output "$key" "$repository/Release.key"
            chmod 644 "$key"
            echo "deb [signed-by=$key] $repository/ /" >/etc/apt/sources.list.d/kubernetes.list

            retry apt-get update --error-on=any
            retry apt-get install --yes -o Dpkg::Options::=--force-confold \
              containerd conntrack "kubelet=$version-*" "kubeadm=$version-*" "kubectl=$version-*"
            retry apt-mark hold containerd kubelet kubeadm kubectl

            echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
            systemctl enable containerd kubelet
            systemctl restart containerd
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudMachineTemplate
metadata:
  name: "quick-start-hcloud-worker"
spec:
  template:
    spec:
      type: "cx23"
      imageName: ubuntu-24.04
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudRemediationTemplate
metadata:
  name: "quick-start-reboot"
spec:
  template:
    spec:
      strategy:
        type: Reboot
        retryLimit: 2
        timeout: 5m
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "quick-start-baremetal-worker"
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          criSocket: unix:///run/containerd/containerd.sock
          kubeletExtraArgs:
            - {name: cloud-provider, value: "external"}
            # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
            - {name: node-ip, value: 0.0.0.0}
            # ironherd approves the requests for these certificates.
            - {name: rotate-server-certificates, value: "true"}
        timeouts:
          # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
          kubernetesAPICallSeconds: 300
      files:
        - path: /etc/modules-load.d/kubernetes.conf
          content: |
            overlay
            br_netfilter
        - path: /etc/sysctl.d/99-zz-kubernetes.conf
          content: |
            net.ipv4.ip_forward = 1
            net.bridge.bridge-nf-call-iptables = 1
            net.bridge.bridge-nf-call-ip6tables = 1
        # containerd 1.7 and 2 both read this version of the format.
        - path: /etc/containerd/config.toml
          content: |
            version = 2
            [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
            runtime_type = "io.containerd.runc.v2"
            [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
            SystemdCgroup = true
        - path: /usr/local/sbin/provider-id
          permissions: "0755"
          content: |
            #!/bin/bash
            # Usage: provider-id <cluster name>
            # Prints the provider ID of this dedicated server, whose host name ends in its number.
            set -euo pipefail

            host=$(uname -n)
            server=$(grep -oE '[0-9]+$' <<<"$host" || true)
            if [[ $host == "bm-$1-$server" ]]; then
              echo "hrobot://$server"
              exit
            fi

            if [[ $host != bm-* ]]; then
              cause="cloud-init has not set the host name that ironherd gave it"
            elif [[ $1 == *.* ]]; then
              cause="the cluster's name has a dot, at which cloud-init cuts a host name"
            else
              cause="the Cluster needs capi.syself.com/constant-bare-metal-hostname"
            fi
            echo "provider-id: $host is not bm-$1-<server>: $cause" >&2
            exit 1
        - path: /usr/local/sbin/prepare-node
          permissions: "0755"
          content: |
            #!/bin/bash
            # Usage: prepare-node <cluster name> <Kubernetes version>
            # Makes Ubuntu ready for kubeadm, on amd64 or arm64.
            set -euo pipefail
            export DEBIAN_FRONTEND=noninteractive

            fail() {
              echo "prepare-node: $1" >&2
              exit 1
            }

            # Ubuntu's own updates may hold apt's locks during the first boot.
            retry() {
              for _ in $(seq 20); do
                "$@" && return
                sleep 6
              done
              fail "gave up on: $*"
            }

            [[ $2 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$2 is not a version such as v1.34.1"
            version=$(tr -d v <<<"$2")
            minor=$(cut -d. -f1,2 <<<"$version")
            provider_id=$(/usr/local/sbin/provider-id "$1")

            swapoff --all
            sed -i -E '/^[^#]\S*\s+\S+\s+swap\s/d' /etc/fstab
            systemctl restart systemd-modules-load systemd-sysctl

            repository=https://pkgs.k8s.io/core:/stable:/v$minor/deb
            key=/etc/apt/keyrings/kubernetes.asc
            retry curl --fail --silent --show-error --location --max-time 60 --output "$key" "$repository/Release.key"
            chmod 644 "$key"
            echo "deb [signed-by=$key] $repository/ /" >/etc/apt/sources.list.d/kubernetes.list

            retry apt-get update --error-on=any
            retry apt-get install --yes -o Dpkg::Options::=--force-confold \
              containerd conntrack "kubelet=$version-*" "kubeadm=$version-*" "kubectl=$version-*"
            retry apt-mark hold containerd kubelet kubeadm kubectl

            echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
            systemctl enable containerd kubelet
            systemctl restart containerd
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: "quick-start-baremetal-worker"
spec:
  template:
    spec:
      installImage:
        image:
          path: /root/.oldroot/nfs/images/Ubuntu-2404-noble-amd64-base.tar.zst
        partitions:
          - {mount: /boot, fileSystem: ext4, size: 1024M}
          - {mount: /, fileSystem: ext4, size: all}
        postInstallScript: |
          #!/bin/bash
          # Adds what the stock image lacks for its first boot. containerd needs AppArmor's parser.
          set -euo pipefail
          export DEBIAN_FRONTEND=noninteractive

          apt-get -o Acquire::Retries=5 update
          apt-get -o Acquire::Retries=5 install --yes apparmor ca-certificates cloud-init curl
      sshSpec:
        secretRef:
          name: robot-ssh
          key:
            name: sshkey-name
            publicKey: ssh-publickey
            privateKey: ssh-privatekey
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalRemediationTemplate
metadata:
  name: "quick-start-reboot"
spec:
  template:
    spec:
      strategy:
        type: Reboot
        retryLimit: 2
        timeout: 5m
        onExhaustion: Reuse
