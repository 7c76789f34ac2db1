# Written by `cargo xtask codegen` from deploy/template-sources. Do not edit.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  annotations:
    # A dedicated server reads its number from the host name that this gives.
    capi.syself.com/constant-bare-metal-hostname: "true"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [10.244.0.0/16]
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: HetznerCluster
    name: "${CLUSTER_NAME}"
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: "${CLUSTER_NAME}-control-plane"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerCluster
metadata:
  name: "${CLUSTER_NAME}"
  annotations:
    capi.syself.com/use-hrobot-provider-id-for-baremetal: "true"
spec:
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_HOST}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  controlPlaneLoadBalancer:
    enabled: false
  # No cloud controller manager runs that would read it.
  skipCreatingHetznerSecretInWorkloadCluster: true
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
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: HetznerBareMetalMachineTemplate
        name: "${CLUSTER_NAME}-control-plane"
      deletion:
        nodeDrainTimeoutSeconds: 900
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
          # It may reach a kubelet over the internet, so it checks who answers.
          - {name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}
      controllerManager:
        extraArgs:
          - {name: cloud-provider, value: ""}
    initConfiguration:
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
          - {name: cloud-provider, value: ""}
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
          - {name: cloud-provider, value: ""}
          # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
          - {name: node-ip, value: 0.0.0.0}
          # ironherd approves the requests for these certificates.
          - {name: rotate-server-certificates, value: "true"}
      timeouts:
        # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
        kubernetesAPICallSeconds: 300
    files:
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
          # Makes an image that has Kubernetes in it ready for kubeadm. It downloads nothing.
          set -euo pipefail

          have=$(kubeadm version --output=short)
          if [[ $have != "v$(tr -d v <<<"$2")" ]]; then
            echo "prepare-node: the image has Kubernetes $have, and the machine asks for $2" >&2
            exit 1
          fi
          provider_id=$(/usr/local/sbin/provider-id "$1")
          echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
    preKubeadmCommands:
      - /usr/local/sbin/prepare-node ${CLUSTER_NAME} ${KUBERNETES_VERSION} || exit 1
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  checks:
    nodeStartupTimeoutSeconds: ${NODE_STARTUP_TIMEOUT_SECONDS:=600}
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 600}
      - {type: Ready, status: Unknown, timeoutSeconds: 600}
  remediation:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HetznerBareMetalRemediationTemplate
      name: "${CLUSTER_NAME}-reboot"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  template:
    spec:
      installImage:
        image:
          format: raw
          url: "${IMAGE_URL}"
          checksum: "${IMAGE_CHECKSUM}"
      sshSpec:
        secretRef:
          name: robot-ssh
          key:
            name: sshkey-name
            publicKey: ssh-publickey
            privateKey: ssh-privatekey
      hostSelector:
        matchLabels:
          baremetal-pool: "${BAREMETAL_POOL}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "${CLUSTER_NAME}-md-1"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      nodepool: "${CLUSTER_NAME}-md-1"
  checks:
    nodeStartupTimeoutSeconds: ${NODE_STARTUP_TIMEOUT_SECONDS:=600}
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 600}
      - {type: Ready, status: Unknown, timeoutSeconds: 600}
  remediation:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HetznerBareMetalRemediationTemplate
      name: "${CLUSTER_NAME}-reboot"
    triggerIf:
      unhealthyLessThanOrEqualTo: 40%
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "${CLUSTER_NAME}-md-1"
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          criSocket: unix:///run/containerd/containerd.sock
          kubeletExtraArgs:
            - {name: cloud-provider, value: ""}
            # The kubelet reports its own IPv4 address until a cloud controller manager gives it others.
            - {name: node-ip, value: 0.0.0.0}
            # ironherd approves the requests for these certificates.
            - {name: rotate-server-certificates, value: "true"}
        timeouts:
          # A load balancer can take longer than kubeadm's 60 seconds to find a target healthy.
          kubernetesAPICallSeconds: 300
      files:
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
            # Makes an image that has Kubernetes in it ready for kubeadm. It downloads nothing.
            set -euo pipefail

            have=$(kubeadm version --output=short)
            if [[ $have != "v$(tr -d v <<<"$2")" ]]; then
              echo "prepare-node: the image has Kubernetes $have, and the machine asks for $2" >&2
              exit 1
            fi
            provider_id=$(/usr/local/sbin/provider-id "$1")
            echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
      preKubeadmCommands:
        - /usr/local/sbin/prepare-node ${CLUSTER_NAME} ${KUBERNETES_VERSION} || exit 1
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: "${CLUSTER_NAME}-md-1"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  remediation:
    maxInFlight: 2
  selector:
    matchLabels:
      nodepool: "${CLUSTER_NAME}-md-1"
  template:
    metadata:
      labels:
        nodepool: "${CLUSTER_NAME}-md-1"
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: "${CLUSTER_NAME}-md-1"
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: HetznerBareMetalMachineTemplate
        name: "${CLUSTER_NAME}-md-1"
      deletion:
        nodeDrainTimeoutSeconds: 900
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-md-1"
spec:
  template:
    spec:
      installImage:
        image:
          format: raw
          url: "${IMAGE_URL}"
          checksum: "${IMAGE_CHECKSUM}"
      sshSpec:
        secretRef:
          name: robot-ssh
          key:
            name: sshkey-name
            publicKey: ssh-publickey
            privateKey: ssh-privatekey
      hostSelector:
        matchLabels:
          baremetal-pool: "${BAREMETAL_POOL}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalRemediationTemplate
metadata:
  name: "${CLUSTER_NAME}-reboot"
spec:
  template:
    spec:
      strategy:
        type: Reboot
        retryLimit: 2
        timeout: 5m
        onExhaustion: Reuse
