//! Lists an account's servers with their host names and failover addresses, in three reads.
//!
//! It takes `ROBOT_USER` and `ROBOT_PASSWORD` from the environment, and `ROBOT_URL` if it is set.

use std::{env, error::Error, net::IpAddr, process::ExitCode};

use hetzner_robot::{Credentials, Robot, failover::FailoverApi, rdns::RdnsApi, server::ServerApi};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = print_inventory().await else { return ExitCode::SUCCESS };
    let causes = std::iter::successors(Some(&*error), |&error| error.source());
    eprintln!("{}", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
    ExitCode::FAILURE
}

async fn print_inventory() -> Result<(), Box<dyn Error>> {
    let mut builder = Robot::builder();
    if env::var_os("ROBOT_URL").is_some() {
        builder = builder.base_url(variable("ROBOT_URL")?);
    }
    let credentials = Credentials::new(variable("ROBOT_USER")?, variable("ROBOT_PASSWORD")?)?;
    let client = builder.build()?.client(credentials);

    let servers = client.list_servers().await?;
    let records = client.list_rdns(None).await?;
    let failovers = client.list_failovers().await?;

    for server in servers {
        println!("{}  {}  {}  {}", server.number, server.product, server.datacenter, server.name);
        for ip in &server.ips {
            let ptr = records.iter().find(|it| it.ip == *ip).and_then(|it| it.ptr.as_deref());
            println!("  {ip}  {}", ptr.unwrap_or("(no reverse DNS)"));
        }
        let main = [server.ipv4.map(IpAddr::from), server.ipv6_net.map(IpAddr::from)];
        for failover in
            failovers.iter().filter(|it| it.target.is_some() && main.contains(&it.target))
        {
            println!("  {}  (failover, routed here)", failover.ip);
        }
    }
    Ok(())
}

fn variable(name: &str) -> Result<String, String> {
    let value = env::var(name).map_err(|_| format!("set {name}"))?;
    Ok(value.trim_end_matches(['\r', '\n']).to_owned())
}
