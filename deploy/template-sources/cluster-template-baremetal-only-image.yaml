<% import "parts/capi.jinja" as capi %>
<% import "parts/hetzner.jinja" as hetzner %>
<< capi.cluster() >>
---
<< hetzner.bare_metal_cluster() >>
---
<< capi.control_plane("HetznerBareMetal", cloud_provider="", image=true) >>
---
<< capi.workers("md-1", "HetznerBareMetal", cloud_provider="", image=true) >>
