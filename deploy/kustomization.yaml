# Everything that ironherd needs in a cluster with Cluster API and cert-manager.
# An overlay must name the image: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/infrastructure.cluster.x-k8s.io_hcloudmachines.yaml
  - crds/infrastructure.cluster.x-k8s.io_hcloudmachinetemplates.yaml
  - crds/infrastructure.cluster.x-k8s.io_hcloudremediations.yaml
  - crds/infrastructure.cluster.x-k8s.io_hcloudremediationtemplates.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerbaremetalhosts.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerbaremetalmachines.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerbaremetalmachinetemplates.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerbaremetalremediations.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerbaremetalremediationtemplates.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerclusters.yaml
  - crds/infrastructure.cluster.x-k8s.io_hetznerclustertemplates.yaml
  - rbac.yaml
  - operator.yaml
  - webhook-service.yaml
  - webhooks.yaml
labels:
  - pairs:
      app.kubernetes.io/name: ironherd
      cluster.x-k8s.io/provider: infrastructure-ironherd
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: ironherd-system
        labels:
          pod-security.kubernetes.io/enforce: restricted
          pod-security.kubernetes.io/warn: restricted
  - target:
      kind: (Mutating|Validating)WebhookConfiguration
    patch: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: any
      metadata:
        name: any
        annotations:
          cert-manager.io/inject-ca-from: ironherd-system/ironherd-webhook
