# Values for the chart of Hetzner's cloud controller manager. docs/templates.md has the commands.
robot:
  enabled: true
args:
  # It asks Robot about each dedicated Node that is not Ready this often, with ironherd's quota.
  node-monitor-period: 2m
env:
  # It deletes a new Node whose name is not in its copy of Robot's list. The templates' join delay
  # outlasts such a copy. A shorter time would spend the quota for lists.
  ROBOT_CACHE_TIMEOUT:
    value: 2m
additionalTolerations:
  # With a private network it needs no CNI, and so should not wait for one.
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
