#include HCloud/flavor.yaml network=true
