triggerIf:
  unhealthyLessThanOrEqualTo: 40%
