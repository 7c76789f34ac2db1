# node-problem-detector sets these two. They come first because Cluster API v1.11 reports only
# the first entry that has expired.
- {type: DisksFailure, status: "True", timeoutSeconds: 60}
- {type: CperHardwareErrorFatal, status: "True", timeoutSeconds: 60}
#include ready-conditions.yaml
