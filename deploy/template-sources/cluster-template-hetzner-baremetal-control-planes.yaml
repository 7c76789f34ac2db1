#include HetznerBareMetal/flavor.yaml conditions=ready-conditions.yaml exhaustion=reuse.yaml
