//! Random stories of faults, each told by a seed. The world checks the promises after every step.
//!
//! `SEEDS=17..18` tells one again, and `SEEDS=0..100000` many.

mod diagram;
mod ending;
mod meddling;
mod story;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use self::story::Setting;
use crate::prelude::*;

const SEEDS: Range<u64> = 0..3000;
const TRACE_LINES: usize = 40;

#[test]
fn the_promises_hold_and_all_settles_whatever_goes_wrong() {
    let chosen = env::var("SEEDS").ok().map(|text| {
        let (start, end) = text.split_once("..").expect("SEEDS must read START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = chosen.clone().unwrap_or(SEEDS);
    let (settings, next) = (Setting::all(), AtomicU64::new(seeds.start));
    let tell_stories = || {
        let mut edges = BTreeSet::new();
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seeds.contains(&seed)
        {
            let setting = &settings[seed as usize % settings.len()];
            let mut world = setting.world.clone();
            if catch_unwind(AssertUnwindSafe(|| setting.tell(&mut world, seed))).is_err() {
                if env::var("ALL").is_ok() {
                    println!("SEEDS={seed}..{} fails:\n{}", seed + 1, trace(&world));
                    continue;
                }
                next.store(seeds.end, Ordering::Relaxed);
                return Err(format!("SEEDS={seed}..{} fails:\n{}", seed + 1, trace(&world)));
            }
            edges.extend(world.journal.transitions.iter().filter_map(diagram::edge));
        }
        Ok(edges)
    };
    let mut edges = BTreeSet::new();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().unwrap().get();
        for teller in Vec::from_iter((0..cores).map(|_| scope.spawn(tell_stories))) {
            edges.extend(teller.join().unwrap().unwrap_or_else(|failure| panic!("{failure}")));
        }
    });

    let drawn = diagram::drawn();
    let undrawn: Vec<_> = edges.difference(&drawn).collect();
    assert!(undrawn.is_empty(), "the diagram in docs/hosts.md lacks {undrawn:?}");
    let unseen: Vec<_> = drawn.difference(&edges).collect();
    assert!(chosen.is_some() || unseen.is_empty(), "no host has gone {unseen:?}");
}

#[test]
fn a_seed_always_tells_the_same_story() {
    for setting in Setting::all() {
        let [first, second, other] = [1, 1, 2].map(|seed| {
            let mut world = setting.world.clone();
            setting.tell(&mut world, seed);
            (world.faults.trace, world.journal.writes)
        });
        assert!(first == second && first != other);
    }
}

fn trace(world: &World) -> String {
    let lines = &world.faults.trace;
    lines[lines.len().saturating_sub(TRACE_LINES)..].iter().fold(String::new(), |mut text, line| {
        writeln!(text, "  {} {}", line.0.strftime("%T"), line.1).unwrap();
        text
    })
}
