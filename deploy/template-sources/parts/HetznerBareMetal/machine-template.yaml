apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HetznerBareMetalMachineTemplate
metadata:
  name: "@name@"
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
          #include HetznerBareMetal/post-install.sh
      sshSpec:
        secretRef:
          #include HetznerBareMetal/ssh-key.yaml
