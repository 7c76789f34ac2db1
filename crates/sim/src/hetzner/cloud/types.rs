//! The JSON type of each field of a request, as Hetzner's own clients send it.
//!
//! A field has the same type in every call. Unknown fields are ignored, as in the real API.

use serde_json::Value;

use super::wire::Refusal;

#[derive(Clone, Copy, Debug)]
enum Type {
    Text,
    Integer,
    Boolean,
    List,
    Object,
    /// A number is an ID, and text is a name.
    IdOrName,
}

/// The expected type of the field at `path`, in which `*` is any item of a list.
fn type_of(path: &str) -> Option<Type> {
    Some(match path {
        "name"
        | "user_data"
        | "type"
        | "ip_range"
        | "network_zone"
        | "protocol"
        | "ip.ip"
        | "health_check.protocol"
        | "health_check.http.domain"
        | "health_check.http.path"
        | "health_check.http.response"
        | "health_check.http.status_codes.*"
        | "rules.*.direction"
        | "rules.*.protocol"
        | "rules.*.port"
        | "rules.*.source_ips.*"
        | "rules.*.destination_ips.*"
        | "rules.*.description"
        | "apply_to.*.type"
        | "remove_from.*.type"
        | "label_selector.selector" => Type::Text,
        "network"
        | "networks.*"
        | "placement_group"
        | "firewalls.*.firewall"
        | "server.id"
        | "apply_to.*.server.id"
        | "remove_from.*.server.id"
        | "listen_port"
        | "destination_port"
        | "vswitch_id"
        | "health_check.port"
        | "health_check.interval"
        | "health_check.timeout"
        | "health_check.retries" => Type::Integer,
        "start_after_create"
        | "automount"
        | "public_interface"
        | "public_net.enable_ipv4"
        | "public_net.enable_ipv6"
        | "proxyprotocol"
        | "use_private_ip"
        | "health_check.http.tls" => Type::Boolean,
        "ssh_keys"
        | "networks"
        | "firewalls"
        | "rules"
        | "rules.*.source_ips"
        | "rules.*.destination_ips"
        | "apply_to"
        | "health_check.http.status_codes" => Type::List,
        "labels" | "public_net" | "firewalls.*" | "rules.*" | "apply_to.*"
        | "apply_to.*.server" | "server" | "label_selector" | "health_check"
        | "health_check.http" => Type::Object,
        "ssh_keys.*" | "image" | "server_type" | "load_balancer_type" | "location" => {
            Type::IdOrName
        }
        _ => return None,
    })
}

pub(super) fn check(body: &Value) -> Result<(), Refusal> {
    match body {
        Value::Null => Ok(()),
        Value::Object(fields) => fields.iter().try_for_each(|(name, it)| check_at(name, it)),
        _ => Err(Refusal::new(400, "json_error", "the body is no JSON object")),
    }
}

fn check_at(path: &str, value: &Value) -> Result<(), Refusal> {
    let fits = |type_: &Type| match type_ {
        Type::Text => value.is_string(),
        Type::Integer => value.is_u64(),
        Type::Boolean => value.is_boolean(),
        Type::List => value.is_array(),
        Type::Object => value.is_object(),
        Type::IdOrName => value.is_u64() || value.is_string(),
    };
    if let Some(type_) = type_of(path).filter(|type_| !fits(type_)) {
        return Err(Refusal::invalid(path, format!("must be of the type {type_:?}")));
    }
    match value {
        Value::Array(items) => items.iter().try_for_each(|it| check_at(&format!("{path}.*"), it)),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(name, it)| check_at(&format!("{path}.{name}"), it))
        }
        _ => Ok(()),
    }
}
