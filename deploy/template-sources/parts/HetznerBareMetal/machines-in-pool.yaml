#include HetznerBareMetal/machine-template.yaml
      hostSelector:
        #include HetznerBareMetal/pool.yaml
