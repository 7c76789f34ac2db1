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
