//! Runs random sequences of faults, one for each seed, and checks the safety invariants after every
//! step.
//!
//! `SEEDS=17..18` repeats one run, and `SEEDS=0..100000` does many.

mod diagram;
mod disruptions;
mod ending;
mod scenario;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use self::scenario::Scenario;
use crate::prelude::*;

const SEEDS: Range<u64> = 0..3000;
const MOST_FAILURES: usize = 5;
const TRACE_LINES: usize = 40;

#[test]
fn invariants_hold_and_everything_settles_under_random_faults() {
    let chosen = env::var("SEEDS").ok().map(|text| {
        let (start, end) = text.split_once("..").expect("SEEDS must read START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = chosen.clone().unwrap_or(SEEDS);
    let (scenarios, next) = (Scenario::all(), AtomicU64::new(seeds.start));
    let (edges, failures) = (Mutex::new(BTreeSet::new()), Mutex::new(Vec::new()));
    let run_seeds = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seeds.contains(&seed)
            && failures.lock().unwrap().len() < MOST_FAILURES
        {
            let scenario = &scenarios[seed as usize % scenarios.len()];
            let mut world = scenario.world.clone();
            if catch_unwind(AssertUnwindSafe(|| scenario.run(&mut world, seed))).is_err() {
                println!("SEEDS={seed}..{} fails:\n{}", seed + 1, trace(&world));
                failures.lock().unwrap().push(seed);
            }
            edges
                .lock()
                .unwrap()
                .extend(world.journal.transitions.iter().filter_map(diagram::edge));
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(run_seeds);
        }
    });

    assert_eq!(failures.into_inner().unwrap(), [0_u64; 0], "these seeds fail");
    let edges = edges.into_inner().unwrap();
    if chosen.is_none() {
        assert_eq!(edges, diagram::drawn(), "the diagram in docs/hosts.md is out of date");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for scenario in Scenario::all() {
        let [first, second, other] = [1, 1, 2].map(|seed| {
            let mut world = scenario.world.clone();
            scenario.run(&mut world, seed);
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
