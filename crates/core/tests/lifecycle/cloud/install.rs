//! Installing an `imageURL`.

use ironherd_api::remote::{InstallProgress, InstallStep, Installer};

use super::prelude::*;
use crate::world::server::Server;
use crate::world::user::BOOTSTRAP_DATA;

fn new_machine() -> World {
    let mut world = World::with_cloud_cluster(json!({}));
    world.add_cloud_machine("c-1", with_image_url());
    world
}

fn server_system(world: &mut World) -> &mut Server {
    let id = world.cloud_server("c-1").entry.id;
    world.server_mut(id as u32)
}

#[test]
fn the_image_is_installed_once_despite_any_crash_or_lost_status() {
    let scenario = |world: &mut World| world.run_for(minutes(10));
    for crashed in new_machine().at_every_crash_during(scenario) {
        let mut restored = crashed.clone();
        restored.lose_all_status();
        for mut world in [crashed, restored] {
            scenario(&mut world);
            world.get::<CloudMachine>("c-1").assert_all_well();
            assert_eq!(world.project.orders[0].user_data, None);
            assert!(!world.cloud_server("c-1").entry.labels.contains_key(cloud_label::BLANK));

            let server = server_system(&mut world);
            let [install] = &server.installs[..] else { panic!("not one install") };
            assert!(matches!(&install.request.installer, Installer::Command(it)
                    if it.name.as_str() == "flash.sh"));
            assert_eq!(install.request.hostname.as_str(), "c-1");
            assert_eq!(install.request.bootstrap_data.expose(), BOOTSTRAP_DATA.as_bytes());
            assert!(!server.is_in_rescue());
        }
    }
}

#[test]
fn a_failed_install_has_the_machine_replaced() {
    let flaws: [(InjectFault<Server>, &str); 3] = [
        (
            |it| {
                it.flaws.installer =
                    Some(InstallProgress::Failed(InstallStep::Installing, "no such image".into()))
            },
            "no such image",
        ),
        (|it| it.flaws.dead = true, "deadline"),
        (|it| it.hardware.storage.push(it.hardware.storage[0].clone()), "2 disks"),
    ];
    for (flaw, words) in flaws {
        let mut world = new_machine();
        world.run_for(seconds(0));
        flaw(server_system(&mut world));
        world.run_for(minutes(45));

        world.get::<CloudMachine>("c-1").assert_not(READY, reason::INSTALL_FAILED, &[words]);
        assert_eq!(
            (world.warnings("c-1"), world.cloud_id("c-1")),
            (vec![reason::INSTALL_FAILED], None)
        );
        assert!(
            world.get::<Machine>("c-1").annotations().contains_key(annotation::REMEDIATE_MACHINE)
        );

        world.delete_machine("c-1");
        world.sync();
        assert!(world.project.servers.is_empty());
    }
}

#[test]
fn no_server_is_created_until_the_project_has_the_rescue_key() {
    let mut world = new_machine();
    world.project.keys.clear();
    world.add_project_key("admin", 8);
    world.sync();

    world.get::<CloudMachine>("c-1").assert_not(READY, reason::NOT_IN_PROJECT, &["rescue key"]);
    assert_eq!(world.project.orders.len(), 0);
}

#[test]
fn an_install_that_ends_while_the_operator_is_away_still_boots() {
    let mut world = new_machine();
    world.run_until(|world| {
        world.journal.effects.iter().any(|it| matches!(it, Effect::Ssh(SshCall::StartInstall(..))))
    });
    world.stop_operator_for(minutes(90));
    world.sync();

    world.get::<CloudMachine>("c-1").assert_all_well();
    assert!(!server_system(&mut world).is_in_rescue());
}
