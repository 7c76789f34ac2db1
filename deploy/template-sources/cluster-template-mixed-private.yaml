<% import "parts/capi.jinja" as capi %>
<% import "parts/hetzner.jinja" as hetzner %>
<< capi.cluster() >>
---
<< hetzner.cloud_cluster(network=true, dedicated_servers=true, private=true) >>
---
<< capi.control_plane("HCloud", private=true) >>
---
<< capi.workers("md-0", "HCloud", private=true) >>
---
<< capi.workers("md-1", "HetznerBareMetal", private=true) >>
