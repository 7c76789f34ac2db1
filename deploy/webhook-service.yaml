# The Service and the serving certificate of the webhooks.
apiVersion: v1
kind: Service
metadata:
  name: ironherd-webhook
  namespace: ironherd-system
spec:
  selector:
    app.kubernetes.io/name: ironherd
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: ironherd-self-signed
  namespace: ironherd-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ironherd-webhook
  namespace: ironherd-system
spec:
  secretName: ironherd-webhook-tls
  issuerRef: {kind: Issuer, name: ironherd-self-signed}
  dnsNames: [ironherd-webhook.ironherd-system.svc]
  # A self-signed certificate is its own issuer, whose name may not be empty.
  subject:
    organizations: [ironherd]
