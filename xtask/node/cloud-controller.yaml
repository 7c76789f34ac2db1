# Hetzner's cloud controller manager, with the settings of deploy/helm/hccm.yaml, for the simulator.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cloud-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: cloud-controller, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cloud-controller, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: cloud-controller}
  template:
    metadata:
      labels: {app: cloud-controller}
    spec:
      serviceAccountName: cloud-controller
      dnsPolicy: Default
      # The controller has no setting for Robot's URL, so its host name is redirected.
      hostAliases:
        - {ip: "@robot-address@", hostnames: ["@robot-name@"]}
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists}
      containers:
        - name: manager
          image: "@image@"
          args:
            - --allow-untagged-cloud
            - --cloud-provider=hcloud
            - --leader-elect=false
            - --node-monitor-period=2m
            - --webhook-secure-port=0
          env:
            - {name: HCLOUD_ENDPOINT, value: "@cloud-url@"}
            - {name: ROBOT_ENABLED, value: "true"}
            - {name: ROBOT_CACHE_TIMEOUT, value: "@robot-cache@"}
            - name: HCLOUD_TOKEN
              valueFrom: {secretKeyRef: {name: hcloud, key: token}}
            - name: ROBOT_USER
              valueFrom: {secretKeyRef: {name: hcloud, key: robot-user}}
            - name: ROBOT_PASSWORD
              valueFrom: {secretKeyRef: {name: hcloud, key: robot-password}}
