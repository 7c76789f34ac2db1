annotations:
  capi.syself.com/use-hrobot-provider-id-for-baremetal: "true"
