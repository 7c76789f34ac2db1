use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn guard() -> Guard {
    Guard::new(Salt([1; 16]), HOUR)
}

#[track_caller]
fn send(guard: &mut Guard, login: Login, outcome: Outcome, second: i64) {
    assert_eq!(guard.verdict(login, at(second)), Verdict::Send);
    guard.start(login, at(second));
    guard.finish(login, outcome, at(second));
}

#[test]
fn a_typo_is_sent_once_and_its_correction_at_once() {
    let (mut guard, typo) = (guard(), Login::new("a", "typo"));
    guard.start(typo, at(0));
    assert_eq!(guard.verdict(typo, at(0)), Verdict::Wait);
    guard.finish(typo, Outcome::Rejected, at(0));
    send(&mut guard, Login::new("a", "right"), Outcome::Accepted, 0);
    for second in [0, 601, 3599] {
        assert_eq!(guard.verdict(typo, at(second)), Verdict::Rejected { probe_at: at(3600) });
    }
}

#[test]
fn a_probe_waits_for_a_clean_window_and_can_succeed() {
    let (mut guard, early) = (guard(), Login::new("a", "not set yet"));
    send(&mut guard, early, Outcome::Rejected, 0);
    send(&mut guard, Login::new("b", "typo"), Outcome::Rejected, 3500);
    assert_eq!(guard.verdict(early, at(3600)), Verdict::Rejected { probe_at: at(7100) });
    send(&mut guard, early, Outcome::Accepted, 7100);
    send(&mut guard, Login::new("c", "typo"), Outcome::Rejected, 7100);
    assert_eq!(guard.verdict(early, at(7100)), Verdict::Send);
}

#[test]
fn after_two_possible_failures_only_working_accounts_go_on() {
    for outcome in [Outcome::Rejected, Outcome::Suspect, Outcome::Unanswered] {
        let (mut guard, working, new) = (guard(), Login::new("w", "p"), Login::new("n", "p"));
        send(&mut guard, working, Outcome::Accepted, 0);
        send(&mut guard, Login::new("a", "1"), outcome, 10);
        send(&mut guard, Login::new("a", "2"), outcome, 20);
        assert_eq!(guard.verdict(new, at(20)), Verdict::HeldBack { until: at(3610) });
        send(&mut guard, working, Outcome::Accepted, 30);
        assert_eq!(guard.verdict(new, at(3609)), Verdict::HeldBack { until: at(3610) });
        assert_eq!(guard.verdict(new, at(3610)), Verdict::Send);
    }
}

#[test]
fn an_outage_is_no_failed_login() {
    let (mut guard, working, new) = (guard(), Login::new("w", "p"), Login::new("n", "p"));
    send(&mut guard, working, Outcome::Accepted, 0);
    for second in 0..5 {
        send(&mut guard, working, Outcome::Unanswered, second);
        send(&mut guard, new, Outcome::Unchecked, second);
    }
    assert!(Record { proofs: Vec::new(), ..guard.export() } == Record::default());
}

#[test]
fn a_replaced_password_is_no_longer_known_to_work() {
    let (mut guard, old) = (guard(), Login::new("a", "old"));
    send(&mut guard, old, Outcome::Accepted, 0);
    send(&mut guard, Login::new("a", "new"), Outcome::Accepted, 0);
    send(&mut guard, Login::new("b", "1"), Outcome::Rejected, 0);
    send(&mut guard, Login::new("b", "2"), Outcome::Rejected, 0);
    assert_eq!(guard.verdict(old, at(0)), Verdict::HeldBack { until: at(3600) });
}

#[test]
fn a_revocation_after_two_failures_stops_everyone_for_the_whole_block() {
    let (mut guard, revoked, other) = (guard(), Login::new("r", "p"), Login::new("o", "p"));
    send(&mut guard, revoked, Outcome::Accepted, 0);
    send(&mut guard, other, Outcome::Accepted, 0);
    send(&mut guard, Login::new("a", "1"), Outcome::Rejected, 0);
    send(&mut guard, Login::new("a", "2"), Outcome::Rejected, 0);
    send(&mut guard, revoked, Outcome::Rejected, 500);
    assert_eq!(guard.verdict(other, at(1099)), Verdict::HeldBack { until: at(1100) });
    assert_eq!(guard.verdict(other, at(1100)), Verdict::Send);
}

#[test]
fn a_restored_record_counts_once_under_another_salt() {
    let (mut before, typo) = (guard(), Login::new("a", "typo"));
    send(&mut before, typo, Outcome::Rejected, 0);
    let mut after = Guard::new(Salt([2; 16]), HOUR);
    after.restore(&before.export(), at(5));
    after.restore(&before.export(), at(6));
    assert_eq!(after.verdict(typo, at(6)), Verdict::Rejected { probe_at: at(3600) });
    send(&mut after, Login::new("a", "another typo"), Outcome::Rejected, 6);
    assert_eq!(
        after.verdict(Login::new("a", "right"), at(6)),
        Verdict::HeldBack { until: at(3600) }
    );
}

#[test]
fn the_window_can_be_set_and_only_widened() {
    let (mut guard, new) = (Guard::new(Salt([1; 16]), BLOCK), Login::new("n", "p"));
    send(&mut guard, Login::new("a", "1"), Outcome::Rejected, 0);
    send(&mut guard, Login::new("a", "2"), Outcome::Rejected, 0);
    assert_eq!(guard.verdict(new, at(0)), Verdict::HeldBack { until: at(600) });
    guard.widen(HOUR);
    guard.widen(BLOCK);
    assert_eq!(guard.verdict(new, at(0)), Verdict::HeldBack { until: at(3600) });
}

#[test]
fn failing_probes_take_turns_and_do_not_block_a_corrected_password() {
    for outcome in [Outcome::Rejected, Outcome::Suspect, Outcome::Unanswered] {
        let (mut guard, typos) = (guard(), [Login::new("a", "typo"), Login::new("b", "typo")]);
        typos.iter().for_each(|&typo| send(&mut guard, typo, Outcome::Rejected, 0));
        let mut probes = Vec::new();
        for hour in 1..24 {
            for (index, &typo) in typos.iter().enumerate() {
                if guard.verdict(typo, at(hour * 3600)) == Verdict::Send {
                    send(&mut guard, typo, outcome, hour * 3600);
                    probes.push((hour, index));
                }
            }
            assert_eq!(guard.verdict(Login::new("a", "right"), at(hour * 3600)), Verdict::Send);
        }
        assert_eq!(probes, [(1, 0), (7, 1), (13, 0), (19, 1)]);

        let mut restarted = Guard::new(Salt([2; 16]), HOUR);
        restarted.restore(&guard.export(), at(21 * 3600));
        assert!(restarted.export() == guard.export());
    }
}

#[test]
fn an_unproven_request_is_stored_as_a_failure_until_it_is_accepted() {
    let (mut guard, login) = (guard(), Login::new("a", "p"));
    guard.start(login, at(0));
    let in_flight = guard.export();
    assert_eq!(in_flight.failures.all(), [at(0)]);
    guard.restore(&in_flight, at(1));
    guard.finish(login, Outcome::Accepted, at(1));
    assert!(Record { proofs: Vec::new(), ..guard.export() } == Record::default());
    guard.start(login, at(2));
    assert!(Record { proofs: Vec::new(), ..guard.export() } == Record::default());
}

/// Models Robot independently of the guard: Robot may check a login at any moment of the request.
#[test]
fn no_interleaving_sends_a_third_failure() {
    let (mut failed, mut worked) = (0, 0);
    for seed in 0..100 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut guard = guard();
        let logins: Vec<_> =
            (0..12).map(|n| Login::new(&format!("{}", n / 3), &format!("{n}"))).collect();
        let mut is_right: Vec<_> = (0..12).map(|n| n % 3 == 0).collect();
        let mut flights: Vec<(usize, Option<Outcome>)> = Vec::new();
        let mut failures: Vec<i64> = Vec::new();
        let mut second = 0;
        for _ in 0..1000 {
            second += rng.random_range(0..240);
            failures.retain(|&failure| second < failure + 3600);
            let pick = rng.random_range(0..12);
            match rng.random_range(0..3) {
                0 if guard.verdict(logins[pick], at(second)) == Verdict::Send => {
                    guard.start(logins[pick], at(second));
                    flights.push((pick, None));
                }
                1 | 2 if !flights.is_empty() => {
                    let flight = pick % flights.len();
                    match flights[flight] {
                        (login, Some(outcome)) => {
                            guard.finish(logins[login], outcome, at(second));
                            flights.remove(flight);
                        }
                        (login, None) if is_right[login] => {
                            worked += 1;
                            flights[flight].1 = Some(Outcome::Accepted);
                        }
                        (_, None) => {
                            failed += 1;
                            failures.push(second);
                            assert!(failures.len() < 3, "seed {seed}: {failures:?}");
                            let seen = [Outcome::Rejected, Outcome::Suspect, Outcome::Unanswered];
                            flights[flight].1 = Some(seen[rng.random_range(0..3)]);
                        }
                    }
                }
                _ => is_right[pick] |= rng.random_ratio(1, 200),
            }
        }
    }
    assert!(failed > 1000 && worked > 1000, "{failed} failed, {worked} worked");
}

#[test]
fn a_working_account_goes_on_after_a_restart_whatever_others_have_typed() {
    let (mut before, working) = (guard(), Login::new("w", "right"));
    send(&mut before, working, Outcome::Accepted, 0);
    send(&mut before, Login::new("a", "typo"), Outcome::Rejected, 1);
    send(&mut before, Login::new("a", "tpyo"), Outcome::Rejected, 2);

    let mut after = Guard::new(Salt([2; 16]), HOUR);
    after.restore(&before.export(), at(3));
    send(&mut after, working, Outcome::Unanswered, 3);
    send(&mut after, working, Outcome::Accepted, 4);
    assert!(matches!(after.verdict(Login::new("w", "new"), at(5)), Verdict::HeldBack { .. }));
}
