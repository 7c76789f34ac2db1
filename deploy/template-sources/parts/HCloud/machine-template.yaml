apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudMachineTemplate
metadata:
  name: "@name@"
spec:
  template:
    spec:
      type: "@type@"
      imageName: ubuntu-24.04
