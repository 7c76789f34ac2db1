#include HCloud/flavor.yaml network=false
