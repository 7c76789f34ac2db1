# The operator's validating webhooks. The API server needs a Service that leads to the operator's
# port 9443, and the issuer of its certificate in caBundle.
#
# Deletions, changes to metadata or status, and the operator's own writes skip the webhooks.
# clusterctl may install the operator in any namespace, and does not rewrite CEL expressions. So the
# operator is matched as any service account named `ironherd` that may patch the status of hosts in
# all namespaces.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ironherd
webhooks:
  # Fails closed, because only this webhook protects the immutable fields of these kinds.
  - name: specs.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: ironherd-system, name: ironherd-webhook, path: /validate}
    matchConditions:
      - name: spec-is-new
        expression: request.operation == 'CREATE' || object.spec != oldObject.spec
      - name: not-the-operator
        expression: >-
          !(request.userInfo.username.matches('^system:serviceaccount:[^:]+:ironherd$') &&
          authorizer.group('infrastructure.cluster.x-k8s.io').resource('hetznerbaremetalhosts')
          .subresource('status').check('patch').allowed())
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1]
        operations: [CREATE, UPDATE]
        resources:
          - hetznerclusters
          - hetznerclustertemplates
          - hetznerbaremetalmachines
          - hetznerbaremetalmachinetemplates
          - hcloudmachines
          - hcloudmachinetemplates
  # Fails open, so that remediations can be created and hosts edited while the operator is down. The
  # CRDs or the operator enforce these rules too, and only one host can act on a server.
  - name: repairs.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: ironherd-system, name: ironherd-webhook, path: /validate}
    matchConditions:
      - name: spec-is-new
        expression: request.operation == 'CREATE' || object.spec != oldObject.spec
      - name: not-the-operator
        expression: >-
          !(request.userInfo.username.matches('^system:serviceaccount:[^:]+:ironherd$') &&
          authorizer.group('infrastructure.cluster.x-k8s.io').resource('hetznerbaremetalhosts')
          .subresource('status').check('patch').allowed())
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1]
        operations: [CREATE, UPDATE]
        resources:
          - hetznerbaremetalhosts
          - hetznerbaremetalremediations
          - hetznerbaremetalremediationtemplates
          - hcloudremediations
          - hcloudremediationtemplates
