# Values for the chart of Hetzner's cloud controller manager. docs/templates.md has the commands.
robot:
  enabled: true
args:
  # How often Robot is asked about each dedicated Node that is not Ready. These calls share
  # ironherd's quota.
  node-monitor-period: 2m
env:
  # The controller deletes a new Node whose name is not in its cached Robot server list, so the
  # templates' join delay is longer than this. A shorter time would use up the list quota.
  ROBOT_CACHE_TIMEOUT:
    value: 2m
additionalTolerations:
  # With a private network the controller needs no CNI, so it should not wait for one.
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
