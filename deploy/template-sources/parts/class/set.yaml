- op: add
  path: /spec/template/spec/@field@
  valueFrom:
    variable: @to@
