//! The services of the load balancer.

use std::ops::RangeInclusive;

use ironherd_api::cluster::{HealthCheck, LoadBalancer};

use super::listed::{ListedBalancer, normalize};
use super::{ClusterDraft, port, targets};
use crate::effect::project::{Check, HttpCheck, Service};
use crate::prelude::*;

const CHECK: &str = "controlPlaneLoadBalancer.healthCheck";

pub(super) fn sync(
    cluster: &mut ClusterDraft<'_>,
    listed: &ListedBalancer<'_>,
    spec: &LoadBalancer,
    (listen_port, destination_port): (u16, u16),
) -> Flow {
    let existing = &listed.balancer.services;
    let find = |port| existing.iter().find(|service| service.listen_port == port);
    let mut api = Service {
        protocol: "tcp".into(),
        listen_port,
        destination_port,
        proxy_protocol: spec.enable_proxy_protocol == Some(true),
        check: spec.health_check.as_ref().map(|it| check(it, destination_port)).transpose()?,
    };
    let awaited = find(listen_port).and_then(|serving| defer_changes(cluster, &mut api, serving));
    let wanted = with_extras(api, spec)?;
    let is_wanted = |port: u16| wanted.iter().any(|service| service.listen_port == port);

    let mut attempts = Attempts::default();
    // Delete unwanted services first, since a load balancer allows only a few.
    let own = listed.status(cluster).own_services.clone();
    for port in existing.iter().map(|it| it.listen_port).filter(|port| !is_wanted(*port)) {
        if !listed.is_adopted() || own.contains(&port) {
            attempts.make(listed.delete_service(cluster, port))?;
        }
    }
    for service in &wanted {
        let port = service.listen_port;
        let is_foreign = listed.is_adopted() && !own.contains(&port);
        attempts.make(match find(port) {
            Some(serving) if is_foreign && is_other(serving, service) => {
                let message = format!("Port {port} of the load balancer serves something else.");
                Err(cluster.await_user(reason::OWNED_BY_OTHERS, message))
            }
            Some(serving) => update(cluster, listed, service.clone(), serving),
            None => add(cluster, listed, service.clone()),
        })?;
    }
    attempts.end()?;
    listed.status(cluster).own_services.retain(|port| is_wanted(*port));
    let Some(key) = awaited else { return Ok(()) };
    let message = format!(
        "The API service changes once every control plane machine is annotated {key}=true."
    );
    not_ready(reason::WAITING_FOR_CONTROL_PLANE, message)
}

fn is_other(serving: &Service, wanted: &Service) -> bool {
    (&serving.protocol, serving.destination_port) != (&wanted.protocol, wanted.destination_port)
}

/// Defers the HTTP health check and the proxy protocol, which would cut off unprepared API servers.
/// Returns the annotation that every control plane machine must have first.
fn defer_changes(
    cluster: &ClusterDraft<'_>,
    api: &mut Service,
    serving: &Service,
) -> Option<&'static str> {
    let uses_http = |service: &Service| service.check.as_ref().is_some_and(|it| it.http.is_some());
    let must_wait =
        |annotation| cluster.is_provisioned() && !targets::all_annotated(cluster, annotation);
    let mut awaited = None;
    if uses_http(api) && !uses_http(serving) && must_wait(key::HTTP_HEALTH_CHECK) {
        (api.check, awaited) = (None, Some(key::HTTP_HEALTH_CHECK));
    }
    if api.proxy_protocol && !serving.proxy_protocol && must_wait(key::PROXY_PROTOCOL) {
        (api.proxy_protocol, awaited) = (false, Some(key::PROXY_PROTOCOL));
    }
    awaited
}

/// Adds a service. Its port is recorded first, so that it is known to be ours even after a crash.
fn add(cluster: &mut ClusterDraft<'_>, listed: &ListedBalancer<'_>, service: Service) -> Flow {
    let (own, port) = (&mut listed.status(cluster).own_services, service.listen_port);
    if !own.contains(&port) {
        own.push(port);
    }
    listed.change(cluster, BalancerChange::AddService(service), &format!("serve port {port}"))
}

fn update(
    cluster: &mut ClusterDraft<'_>,
    listed: &ListedBalancer<'_>,
    mut wanted: Service,
    serving: &Service,
) -> Flow {
    // If the spec has no health check, keep the current one, and move it with the destination port.
    wanted.check = wanted.check.or_else(|| {
        let check = serving.check.clone()?;
        let moves = check.port == serving.destination_port;
        Some(Check { port: if moves { wanted.destination_port } else { check.port }, ..check })
    });
    if wanted == *serving {
        return Ok(());
    }
    let what = format!("change its service on port {}", wanted.listen_port);
    listed.change(cluster, BalancerChange::UpdateService(wanted), &what)
}

impl ListedBalancer<'_> {
    pub(super) fn delete_service(&self, cluster: &mut ClusterDraft<'_>, port: u16) -> Flow {
        self.change(cluster, BalancerChange::DeleteService(port), &format!("close port {port}"))
    }
}

pub(super) fn with_extras(api: Service, spec: &LoadBalancer) -> Result<Vec<Service>, NotReady> {
    let mut services = vec![api];
    for (index, extra) in spec.extra_services.iter().enumerate() {
        let field = |name| format!("controlPlaneLoadBalancer.extraServices[{index}].{name}");
        let listen_port = port(&field("listenPort"), extra.listen_port)?;
        if services.iter().any(|other| other.listen_port == listen_port) {
            return Err(invalid(field("listenPort"), "is the port of another service"));
        }
        services.push(Service {
            protocol: protocol(&field("protocol"), &extra.protocol)?,
            listen_port,
            destination_port: port(&field("destinationPort"), extra.destination_port)?,
            ..Service::default()
        });
    }
    Ok(services)
}

/// Validates a health check, and fills in Hetzner's defaults.
pub(super) fn check(spec: &HealthCheck, destination_port: u16) -> Result<Check, NotReady> {
    let number = |name, value: Option<i32>, default, range: RangeInclusive<u16>| {
        let number = value.map_or(Some(default), |value| value.try_into().ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let fault = format!("must be from {} to {}", range.start(), range.end());
            invalid(format!("{CHECK}.{name}"), fault)
        })
    };
    let protocol = protocol(&format!("{CHECK}.protocol"), &spec.protocol)?;
    let (path, domain, response) =
        (non_blank(&spec.path), non_blank(&spec.domain), non_blank(&spec.response));
    let codes = spec.status_codes.clone().filter(|codes| !codes.is_empty());
    if protocol == "tcp" && (path.or(domain).or(response).is_some() || codes.is_some()) {
        return Err(invalid(CHECK, "has a path, domain, response or statusCodes, which need HTTP"));
    }
    Ok(Check {
        port: number("port", spec.port, destination_port, 1..=u16::MAX)?,
        interval: number("intervalSeconds", spec.interval_seconds, 15, 3..=60)?,
        timeout: number("timeoutSeconds", spec.timeout_seconds, 10, 1..=60)?,
        retries: number("retries", spec.retries, 3, 1..=5)?,
        http: (protocol != "tcp").then(|| HttpCheck {
            tls: protocol == "https",
            path: path.unwrap_or("/").into(),
            domain: domain.map(Into::into),
            response: response.map(Into::into),
            status_codes: codes.unwrap_or_else(|| vec!["2??".into(), "3??".into()]),
        }),
    })
}

fn protocol(field: &str, value: &Option<String>) -> Result<String, NotReady> {
    Some(normalize(non_blank(value).unwrap_or("tcp")))
        .filter(|it| matches!(it.as_str(), "tcp" | "http" | "https"))
        .ok_or_else(|| invalid(field, "must be tcp, http or https"))
}
