<% import "parts/capi.jinja" as capi %>
<% import "parts/hetzner.jinja" as hetzner %>
<< capi.cluster() >>
---
<< hetzner.cloud_cluster() >>
---
<< capi.control_plane("HCloud") >>
---
<< capi.workers("md-0", "HCloud") >>
