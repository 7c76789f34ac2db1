# The operator's validating webhook. The API server needs a Service that leads to the operator's
# port 9443, and the issuer of its certificate in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ironherd
webhooks:
  - name: remediation.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    # The CRDs hold the rules too, and a health check must be able to ask for help in an outage.
    failurePolicy: Ignore
    clientConfig:
      service: {namespace: ironherd-system, name: ironherd-webhook, path: /validate}
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1]
        operations: [CREATE, UPDATE]
        resources:
          - hetznerbaremetalremediations
          - hetznerbaremetalremediationtemplates
          - hcloudremediations
          - hcloudremediationtemplates
