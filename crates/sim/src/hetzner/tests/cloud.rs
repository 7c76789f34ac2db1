use std::net::Ipv4Addr;

use serde_json::json;

use crate::hetzner::{Addresses, Simulator, Timing};

#[tokio::test]
async fn a_service_without_a_health_check_gets_one_for_its_destination() {
    let hetzner = Simulator::start(Timing::default()).await.unwrap();
    let cloud = hetzner.add_project("token");
    let id = cloud.add_balancer("a", &[]).unwrap();
    let path = format!("/load_balancers/{id}/actions/add_service");
    let mut service = json!({
        "protocol": "tcp", "listen_port": 443, "destination_port": 6443, "proxyprotocol": false,
    });
    cloud.call("POST", &path, service.clone()).unwrap();
    let check = &cloud.balancers()[0].services[0].check;
    assert_eq!((&check["protocol"], &check["port"]), (&json!("tcp"), &json!(6443)));

    service["listen_port"] = json!(80);
    service["health_check"] = json!({"protocol": "tcp"});
    assert!(cloud.call("POST", &path, service).is_err(), "half a check is refused");
}

#[tokio::test]
async fn a_balancer_lies_in_the_network_that_was_asked_for() {
    let addresses =
        Addresses { balancers: Ipv4Addr::new(127, 253, 0, 0), ..Addresses::on_loopback() };
    let hetzner = Simulator::start_at(addresses, Timing::default()).await.unwrap();
    let cloud = hetzner.add_project("token");
    cloud.add_balancer("a", &[]).unwrap();
    assert_eq!(cloud.balancers()[0].ipv4.unwrap().octets()[..2], [127, 253]);
}

#[tokio::test]
async fn the_locations_are_listed_as_a_server_has_them() {
    let hetzner = Simulator::start(Timing::default()).await.unwrap();
    let cloud = hetzner.add_project("token");
    let id = cloud.add_server("a", &[]).unwrap();
    let get = |path: &str| cloud.call("GET", path, json!(null)).unwrap();
    let locations = get("/locations")["locations"].take();
    assert_eq!(locations.as_array().unwrap().len(), 6);
    assert_eq!(locations[0], get(&format!("/servers/{id}"))["server"]["location"]);
}

#[tokio::test]
async fn text_is_never_an_id_and_every_field_has_one_type() {
    let hetzner = Simulator::start(Timing::default()).await.unwrap();
    let cloud = hetzner.add_project("token");
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f";
    let key = cloud.add_key("admin", key).unwrap();
    let group = cloud.call("POST", "/placement_groups", json!({"name": "a", "type": "spread"}));
    let group = &group.unwrap()["placement_group"]["id"];
    let order = |name: &str, more| {
        let mut body =
            json!({"name": name, "server_type": "cx23", "image": 101, "location": "fsn1"});
        json_patch::merge(&mut body, &more);
        cloud.call("POST", "/servers", body)
    };
    for wrong in [
        json!({"ssh_keys": [key.to_string()]}),
        json!({"ssh_keys": key}),
        json!({"image": "101"}),
        json!({"placement_group": group.to_string()}),
        json!({"start_after_create": "false"}),
        json!({"public_net": {"enable_ipv4": 0}}),
        json!({"labels": {"a": 1}}),
        json!({"user_data": [1]}),
    ] {
        assert!(order("a", wrong.clone()).is_err(), "{wrong}");
    }
    order("by-id", json!({"ssh_keys": [key], "placement_group": group})).unwrap();
    order("by-name", json!({"ssh_keys": ["admin"], "image": "ubuntu-24.04"})).unwrap();
    assert_eq!(cloud.server("by-name").unwrap().ssh_keys, [key]);
}
