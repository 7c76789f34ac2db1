//! A host's whole lifecycle, with a fault injected at every point.

use crate::prelude::*;

/// A stage of the lifecycle, from the user's edit until the world has settled.
struct Stage {
    start: World,
    ends_in: State,
    installs: usize,
    /// How often the server has booted by the end.
    boots: u64,
}

fn life() -> [Stage; 4] {
    let mut claimed = World::with_available_host();
    claimed.add_machine("m-1");
    let mut out_of_rescue = claimed.clone();
    out_of_rescue.server_mut(1).boot(claimed.now - minutes(1));
    let mut released = World::with_running_machine();
    released.delete_machine("m-1");
    [
        Stage { start: World::with_new_host(), ends_in: State::Available, installs: 0, boots: 1 },
        Stage { start: claimed, ends_in: State::Provisioned, installs: 1, boots: 2 },
        Stage { start: out_of_rescue, ends_in: State::Provisioned, installs: 1, boots: 4 },
        Stage { start: released, ends_in: State::Available, installs: 1, boots: 3 },
    ]
}

impl Stage {
    #[track_caller]
    fn assert_completes(&self, mut world: World, spare_boots: u64) {
        world.settle();
        world.assert_state("h-1", self.ends_in);
        world.host("h-1").assert_all_well();
        let server = world.server(1);
        assert_eq!(server.installs.len(), self.installs, "{world}");
        assert!((self.boots..=self.boots + spare_boots).contains(&server.boots), "{world}");

        let is_free = self.ends_in == State::Available;
        assert_eq!(
            world.exists::<BareMetalMachine>("m-1") && world.is_provisioned("m-1"),
            !is_free
        );
        assert_eq!(world.holder("h-1").is_none(), is_free);
        assert_eq!(server.is_in_rescue(), is_free);
        assert_eq!(world.kept_keys().len(), usize::from(is_free), "{world}");
        world.assert_nothing_left_in_robot();
        world.assert_at_rest();
    }
}

#[test]
fn a_crash_at_any_point_costs_no_boot_no_install_and_no_key() {
    for stage in life() {
        stage.start.at_every_crash().for_each(|snapshot| stage.assert_completes(snapshot, 0));
    }
}

#[test]
fn a_crash_that_also_loses_the_status_costs_at_most_one_boot_into_rescue() {
    for stage in life() {
        for mut snapshot in stage.start.at_every_crash() {
            snapshot.lose_all_status();
            stage.assert_completes(snapshot, 1);
        }
    }
}

#[test]
fn a_lost_reply_to_any_effect_costs_no_boot_no_install_and_no_key() {
    for stage in life() {
        let mut undisturbed = stage.start.clone();
        undisturbed.settle();
        for effect in stage.start.journal.effects.len()..undisturbed.journal.effects.len() {
            let mut world = stage.start.clone();
            world.faults.lost_reply = Some(effect);
            stage.assert_completes(world, 0);
        }
    }
}

#[test]
fn lagging_caches_cost_no_boot_no_install_and_no_key() {
    for stage in life() {
        for lag in 1..=12 {
            let mut world = stage.start.clone();
            world.api.max_lag = seconds(lag);
            stage.assert_completes(world, 0);
        }
    }
}

#[test]
fn a_host_deleted_at_any_point_goes_with_its_machine_and_leaves_no_key() {
    for mut world in life().iter().skip(1).flat_map(|stage| stage.start.at_every_crash()) {
        world.delete::<Host>("h-1");
        if world.exists::<Machine>("m-1") {
            world.delete_machine("m-1");
        }
        world.settle();

        assert!(
            !world.exists::<Host>("h-1") && !world.exists::<BareMetalMachine>("m-1"),
            "{world}"
        );
        assert!(world.kept_keys().is_empty());
        world.assert_nothing_left_in_robot();
    }
}
