# Written by `cargo xtask codegen` from deploy/template-sources. Do not edit.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: hetzner-baremetal
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HetznerClusterTemplate
      name: hetzner-baremetal
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: hetzner-baremetal-control-plane
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: HetznerBareMetalMachineTemplate
        name: hetzner-baremetal-control-plane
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
          name: "hetzner-baremetal-reboot"
  workers:
    machineDeployments:
      - class: baremetal-worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: hetzner-baremetal-worker
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            name: hetzner-baremetal-worker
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
              name: "hetzner-baremetal-reboot"
            triggerIf:
              unhealthyLessThanOrEqualTo: 40%
            maxInFlight: 2
  variables:
    - name: clusterEndpointHost
      required: true
      schema:
        openAPIV3Schema:
          description: The host name or IP address that leads to the control plane's servers.
          type: string
          minLength: 1
          maxLength: 512
    - name: clusterEndpointPort
      required: true
      schema:
        openAPIV3Schema:
          description: The endpoint's port. The servers themselves listen on 6443.
          type: integer
          minimum: 1
          maximum: 65535
          default: 6443
    - name: bareMetalControlPlaneHostSelector
      required: true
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
    - name: bareMetalWorkerHostSelector
      required: true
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
  patches:
    - name: endpoint
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerClusterTemplate
            matchResources:
              infrastructureCluster: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneEndpoint
              valueFrom:
                template: '{"host": "{{ .clusterEndpointHost }}", "port": {{ .clusterEndpointPort }}}'
    - name: hosts
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: HetznerBareMetalMachineTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: add
              path: /spec/template/spec/hostSelector
              valueFrom:
                variable: bareMetalControlPlaneHostSelector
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
                names: [baremetal-worker]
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
  name: hetzner-baremetal
spec:
  template:
    metadata:
      annotations:
        capi.syself.com/use-hrobot-provider-id-for-baremetal: "true"
    spec:
      controlPlaneLoadBalancer:
        enabled: false
      hetznerSecretRef:
        name: hcloud
        key:
          hetznerRobotUser: robot-user
          hetznerRobotPassword: robot-password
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
  name: hetzner-baremetal-control-plane
spec:
  template:
    spec:
      kubeadmConfigSpec:
        initConfiguration:
          nodeRegistration:
            criSocket: unix:///run/containerd/containerd.sock
            kubeletExtraArgs:
              - {name: cloud-provider, value: external}
        joinConfiguration:
          nodeRegistration:
            criSocket: unix:///run/containerd/containerd.sock
            kubeletExtraArgs:
              - {name: cloud-provider, value: external}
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
          - path: /usr/local/sbin/prepare-node
            permissions: "0755"
            content: |
              #!/bin/bash
              # Usage: prepare-node <cluster name> <Kubernetes version>
              # Makes Ubuntu ready for kubeadm.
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

              cluster=$1
              [[ $2 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$2 is not a version such as v1.34.1"
              version=$(tr -d v <<<"$2")
              minor=$(cut -d. -f1,2 <<<"$version")

              host=$(uname -n)
              server=$(grep -oE '[0-9]+$' <<<"$host" || true)
              [[ $host == "bm-$cluster-$server" ]] ||
                fail "$host is not bm-$cluster-<server>: the Cluster needs capi.syself.com/constant-bare-metal-hostname"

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

              echo "KUBELET_EXTRA_ARGS=--provider-id=hrobot://$server" >/etc/default/kubelet
              systemctl enable containerd kubelet
              systemctl restart containerd
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: "hetzner-baremetal-control-plane"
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
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "hetzner-baremetal-worker"
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          criSocket: unix:///run/containerd/containerd.sock
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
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
        - path: /usr/local/sbin/prepare-node
          permissions: "0755"
          content: |
            #!/bin/bash
            # Usage: prepare-node <cluster name> <Kubernetes version>
            # Makes Ubuntu ready for kubeadm.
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

            cluster=$1
            [[ $2 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$2 is not a version such as v1.34.1"
            version=$(tr -d v <<<"$2")
            minor=$(cut -d. -f1,2 <<<"$version")

            host=$(uname -n)
            server=$(grep -oE '[0-9]+$' <<<"$host" || true)
            [[ $host == "bm-$cluster-$server" ]] ||
              fail "$host is not bm-$cluster-<server>: the Cluster needs capi.syself.com/constant-bare-metal-hostname"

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

            echo "KUBELET_EXTRA_ARGS=--provider-id=hrobot://$server" >/etc/default/kubelet
            systemctl enable containerd kubelet
            systemctl restart containerd
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: "hetzner-baremetal-worker"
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
  name: "hetzner-baremetal-reboot"
spec:
  template:
    spec:
      strategy:
        type: Reboot
        retryLimit: 2
        timeout: 5m
        onExhaustion: Reuse
