# Alerts on the operator's metrics. Requires the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ironherd
  namespace: ironherd-system
spec:
  groups:
    - name: ironherd
      rules:
        - alert: IronherdHasNoLeader
          expr: >-
            absent(ironherd_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of ironherd leads, so nothing is provisioned or repaired.
            description: Read the Pods' logs, and see who holds the Lease hetzner.cluster.x-k8s.io.
        - alert: IronherdReconcilesFail
          expr: >-
            sum by (kind) (rate(ironherd_reconciles_total{result="error"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Reconciles of {{ $labels.kind }} keep failing.
            description: The leader's log names the objects and the errors.
        - alert: IronherdHostStuck
          expr: >-
            max by (state) (ironherd_host_step_longest_seconds{state!="cleaning"}) > 3600
          labels: {severity: warning}
          annotations:
            summary: A host has been in the state {{ $labels.state }} for over an hour.
            description: kubectl get hbmh -A -o wide says what it waits for.
        - alert: IronherdCleaningStuck
          expr: >-
            max(ironherd_host_step_longest_seconds{state="cleaning"}) > 172800
          labels: {severity: warning}
          annotations:
            summary: A host's disks have not been cleaned within two days.
            description: kubectl get hbmh -A -o wide shows the progress or the failure.
        - alert: IronherdHostInvalid
          expr: >-
            max(ironherd_hosts{state="invalid"}) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: No machine can claim {{ $value }} of the free hosts.
            description: kubectl get hbmh -A -o wide says what each one lacks.
        - alert: IronherdHostRetired
          expr: >-
            max(ironherd_hosts{state="retired"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The pool has lost {{ $value }} of its hosts to retirement.
            description: Have the hardware repaired, then remove the annotation capi.syself.com/permanent-error.
        - alert: IronherdManyMachinesReplaced
          expr: >-
            sum(increase(ironherd_remediations_total{outcome=~"replaced|retired"}[1h])) >= 3
          labels: {severity: warning}
          annotations:
            summary: Remediations have given up three or more machines in an hour.
            description: Look for a shared cause, such as the image, the network or the health check.
        - alert: IronherdRobotQuotaLow
          expr: >-
            min by (quota) (ironherd_robot_quota_remaining / ironherd_robot_quota_limit) < 0.1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A Robot account has used over 90% of its quota {{ $labels.quota }}.
            description: Work waits for free slots. If Hetzner raises the quota, pass --robot-quota.
        - alert: IronherdRobotRejectsLogin
          expr: >-
            sum(rate(ironherd_robot_calls_total{result="unauthorized"}[15m])) > 0
            or sum(ironherd_robot_calls_total{result="unauthorized"}
              unless ironherd_robot_calls_total offset 15m)
          labels: {severity: critical}
          annotations:
            summary: Robot rejects a login, so its servers cannot be reset.
            description: The condition RobotCredentialsAvailable of the hosts says which.
        - alert: IronherdRobotUnavailable
          expr: >-
            sum(rate(ironherd_robot_calls_total{result="unavailable"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Calls to Robot keep going unanswered.
            description: Check Hetzner's status page, and the route from the management cluster.
