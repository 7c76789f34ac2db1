#include bare-metal-flavor.yaml conditions=ready-conditions.yaml exhaustion=reuse.yaml
