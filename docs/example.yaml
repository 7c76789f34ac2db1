# One cluster with an endpoint of its own, one dedicated server, and one worker for it.
# Applying this reboots the server, and once the host has hints, erases the hinted disk.
apiVersion: v1
kind: Secret
metadata:
  name: hetzner
stringData:
  hetzner-robot-user: "#ws+Ab12Cd34" # a webservice user, from Robot's settings
  hetzner-robot-password: replace-me
---
# Root's key on the installed system. The private key must have no passphrase.
apiVersion: v1
kind: Secret
metadata:
  name: robot-ssh
stringData:
  sshkey-name: prod
  ssh-publickey: replace-me
  ssh-privatekey: replace-me
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: HetznerCluster
    name: prod
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerCluster
metadata:
  name: prod
spec:
  controlPlaneEndpoint:
    host: 203.0.113.1
    port: 6443
  controlPlaneLoadBalancer:
    enabled: false
  hetznerSecretRef:
    name: hetzner
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalHost
metadata:
  name: rack-1
  labels:
    baremetal-pool: workers
spec:
  serverID: 900001
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      hostSelector:
        matchLabels:
          baremetal-pool: workers
      installImage:
        image:
          path: /root/.oldroot/nfs/images/Ubuntu-2404-noble-amd64-base.tar.zst
        partitions:
          - {mount: /boot, fileSystem: ext4, size: 1024M}
          - {mount: /, fileSystem: ext4, size: all}
        postInstallScript: |
          apt-get update
          apt-get install --yes cloud-init
      sshSpec:
        secretRef:
          name: robot-ssh
          key: {name: sshkey-name, publicKey: ssh-publickey, privateKey: ssh-privatekey}
---
# The bootstrap data comes from the Secret workers-bootstrap. With a bootstrap provider such as
# kubeadm's, give bootstrap.configRef instead.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers
spec:
  clusterName: prod
  replicas: 1
  selector:
    matchLabels: {pool: workers}
  template:
    metadata:
      labels: {pool: workers}
    spec:
      clusterName: prod
      bootstrap:
        dataSecretName: workers-bootstrap
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: HetznerBareMetalMachineTemplate
        name: workers
