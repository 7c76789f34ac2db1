//! What `kubectl herd doctor` is told to look for.

use ironherd_api::Redacted;
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::names::label;
use ironherd_core::Settings;
use ironherd_core::doctor::*;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

const LOGIN: &[(&str, &str)] = &[("hetzner-robot-user", "me"), ("hetzner-robot-password", "pw\n")];
const TOKEN: &[(&str, &str)] = &[("hcloud-token", "token"), ("hcloud-ssh-key-name", "admin\n")];

fn object<K: DeserializeOwned>(name: &str, patch: Value) -> K {
    let mut object = json!({"metadata": {"namespace": "fleet", "name": name}});
    json_patch::merge(&mut object, &patch);
    from_value(object).unwrap()
}

#[derive(Default)]
struct Objects(Namespace);

impl Objects {
    /// Adds a cluster, with a Secret of the same name.
    fn with_cluster(mut self, name: &str, mut spec: Value, secret: &[(&str, &str)]) -> Self {
        spec["hetznerSecretRef"] = json!({"name": name});
        let cluster: HetznerCluster = object(name, json!({"spec": spec}));
        self.0.seen.hetzner_clusters.push(cluster.into());
        self.0.seen.secrets.insert(name.into(), Some(secret.iter().copied().collect()));
        self
    }

    fn with_host(mut self, mut patch: Value) -> Self {
        patch["spec"]["serverID"] = json!(1);
        self.0.seen.hosts.push(std::sync::Arc::new(object("rack-1", patch)));
        self
    }

    fn with_template(mut self, metadata: Value, spec: Value) -> Self {
        let patch = json!({"metadata": metadata, "spec": {"template": {"spec": spec}}});
        self.0.cloud_templates.push(object("pool", patch));
        self
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        self.0.add_to(&mut needs, &Settings::default(), Timestamp::UNIX_EPOCH);
        needs
    }
}

/// For the first cluster: whether its login and its token are valid, if they are needed.
fn credentials(namespace: &Objects) -> (Option<bool>, Option<bool>) {
    let cluster = namespace.needs().clusters.remove(0);
    (cluster.login.map(|it| it.is_ok()), cluster.token.map(|it| it.is_ok()))
}

#[test]
fn only_credentials_that_are_there_or_needed_are_asked_for() {
    let one = |spec, secret| Objects::default().with_cluster("a", spec, secret);
    assert_eq!(credentials(&one(json!({}), LOGIN)), (Some(true), None));
    assert_eq!(credentials(&one(json!({}), TOKEN)), (None, Some(true)));
    assert_eq!(credentials(&one(json!({}), &[("typo", "x")])), (Some(false), None));
    let balanced = one(json!({"controlPlaneLoadBalancer": {}}), LOGIN);
    assert_eq!(credentials(&balanced), (Some(true), Some(false)));

    let with_host = one(json!({}), TOKEN).with_host(json!({}));
    assert_eq!(credentials(&with_host), (Some(false), Some(true)));
    let with_lender = with_host.with_cluster("b", json!({}), LOGIN);
    assert_eq!(credentials(&with_lender), (None, Some(true)));
    assert_eq!(with_lender.needs().hosts[0].clusters, ["HetznerCluster fleet/b"]);
}

#[test]
fn a_secret_that_was_not_read_may_hold_both() {
    let mut namespace = Objects::default().with_cluster("a", json!({}), LOGIN);
    namespace.0.seen.secrets.clear();
    let ClusterNeeds { login, token, .. } = namespace.needs().clusters.remove(0);
    assert_eq!((login, token), (Some(Err(Lack::Unread)), Some(Err(Lack::Unread))));
}

#[test]
fn a_template_is_held_against_the_project_of_its_cluster() {
    let spec = || json!({"type": " cx23", "imageName": "os", "sshKeys": [{"name": "own"}]});
    let two = || {
        let regions = json!({"controlPlaneRegions": ["FSN1"]});
        Objects::default().with_cluster("a", json!({}), TOKEN).with_cluster("b", regions, TOKEN)
    };
    let of_b = json!({"labels": {label::CLUSTER_NAME: "b"}});
    let Needs { clusters, strays, .. } = two().with_template(of_b, spec()).needs();
    let (by, locations) = ("HCloudMachineTemplate fleet/pool".to_owned(), vec!["fsn1".into()]);
    let order = CloudOrder { by: by.clone(), type_: "cx23".into(), image: "os".into(), locations };
    assert_eq!((clusters[0].orders.len(), &clusters[1].orders, strays), (0, &vec![order], vec![]));
    let keys: Vec<_> = clusters[1].keys.iter().map(|(_, key)| key.clone()).collect();
    let in_secret = CloudKey::NamedInSecret(Redacted::new("admin".into()));
    assert_eq!(keys, [CloudKey::Named("own".into()), in_secret]);

    assert_eq!(two().with_template(json!({}), spec()).needs().strays, [by]);
    let api = "cluster.x-k8s.io/v1beta2";
    let class = json!({"apiVersion": api, "kind": "ClusterClass", "name": "c", "uid": "1"});
    let needs = two().with_template(json!({"ownerReferences": [class]}), spec()).needs();
    assert!(needs.strays.is_empty() && needs.clusters.iter().all(|it| it.orders.is_empty()));
}

#[test]
fn an_image_url_needs_the_rescue_key_and_a_bastion_its_own_server() {
    let spec = json!({"bastion": {"allowedCIDRs": [], "type": "cax11", "region": "HEL1"}});
    let template = json!({"type": "cx23", "imageURL": "https://a/b", "imageURLCommand": "c"});
    let namespace = Objects::default().with_cluster("a", spec, LOGIN);
    let cluster = namespace.with_template(json!({}), template).needs().clusters.remove(0);
    assert!(matches!(cluster.keys[..], [(_, CloudKey::Rescue(Err(Lack::Unusable(_))))]));
    let [machine, bastion] = &cluster.orders[..] else { panic!("{cluster:?}") };
    assert_eq!(machine.image, "ubuntu-24.04");
    assert_eq!((&*bastion.type_, &bastion.locations), ("cax11", &vec!["hel1".into()]));
}

#[test]
fn the_port_follows_the_state() {
    use Readiness::{Booting, OutOfService, Up};
    let needs = |host: Value, no_ssh: bool| {
        let key = json!({"name": "k", "key": {"name": "a", "publicKey": "b", "privateKey": "c"}});
        let mut ssh = json!({"secretRef": key, "portAfterInstallImage": 2222});
        ssh["noSSHAfterInstallImage"] = json!(no_ssh);
        let machine = json!({"spec": {"installImage": {"image": {}}, "sshSpec": ssh}});
        let mut namespace = Objects::default().with_host(host);
        namespace.0.seen.machines.push(std::sync::Arc::new(object("worker", machine)));
        let host = namespace.needs().hosts.remove(0);
        (host.ports, host.readiness)
    };
    let claim = json!({"name": "worker"});
    let claimed = |status| json!({"spec": {"consumerRef": claim}, "status": status});
    let state = |state: &str| json!({"provisioningState": state});
    let boot = json!({"stage": "Booting", "resets": 1, "credentials": {}});
    let install = json!({"id": "1", "osKeyFingerprint": "", "starts": 1, "finished": true});
    let booted = json!({"provisioningState": "ensure-provisioned", "installation": install});
    let [mut rebooting, mut failed] = [booted.clone(), booted];
    rebooting["reboot"] = json!({});
    failed["failure"] = json!({"reason": "a", "message": "b"});
    for (host, ports, readiness) in [
        (json!({}), vec![22], Up),
        (json!({"spec": {"maintenanceMode": true}}), vec![22], OutOfService),
        (json!({"status": state("available")}), vec![22], Up),
        (
            json!({"status": {"provisioningState": "inspecting", "rescueBoot": boot}}),
            vec![22],
            Booting,
        ),
        (claimed(state("image-installing")), vec![22], Up),
        (claimed(rebooting), vec![2222, 22], Booting),
        (claimed(failed), vec![2222], Up),
        (claimed(state("provisioned")), vec![2222], Up),
        (claimed(state("deprovisioning")), vec![2222, 22], Up),
        (json!({"spec": {"consumerRef": claim, "status": state("provisioned")}}), vec![2222], Up),
    ] {
        assert_eq!(needs(host.clone(), false), (ports, readiness), "{host}");
    }
    assert_eq!(needs(claimed(state("provisioned")), true), (vec![], Up));
}
