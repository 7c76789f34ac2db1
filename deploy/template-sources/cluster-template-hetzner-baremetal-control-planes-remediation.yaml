<% import "parts/capi.jinja" as capi %>
<% import "parts/hetzner.jinja" as hetzner %>
<< capi.cluster() >>
---
<< hetzner.cloud_cluster(dedicated_servers=true) >>
---
<< capi.control_plane("HetznerBareMetal", retire=true) >>
---
<< capi.workers("md-0", "HCloud") >>
---
<< capi.workers("md-1", "HetznerBareMetal", retire=true) >>
