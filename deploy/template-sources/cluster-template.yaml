<# The default flavor. #>
<% include "cluster-template-hcloud.yaml" %>
