use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn guard() -> Guard {
    Guard::new(Salt([1; 16]))
}

#[track_caller]
fn send(guard: &mut Guard, login: Login, outcome: Outcome, second: i64) {
    assert_eq!(guard.verdict(login, at(second)), Verdict::Send);
    guard.start(login);
    guard.finish(login, outcome, at(second));
}

#[test]
fn a_typo_is_sent_once_and_its_correction_at_once() {
    let (mut guard, typo) = (guard(), Login::new("a", "typo"));
    guard.start(typo);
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
    assert_eq!(guard.verdict(early, at(3600)), Verdict::Rejected { probe_at: at(4100) });
    send(&mut guard, early, Outcome::Accepted, 4100);
    send(&mut guard, Login::new("c", "typo"), Outcome::Rejected, 4100);
    assert_eq!(guard.verdict(early, at(4100)), Verdict::Send);
}

#[test]
fn after_two_possible_failures_only_working_accounts_go_on() {
    for outcome in [Outcome::Rejected, Outcome::Suspect, Outcome::Unanswered] {
        let (mut guard, working, new) = (guard(), Login::new("w", "p"), Login::new("n", "p"));
        send(&mut guard, working, Outcome::Accepted, 0);
        send(&mut guard, Login::new("a", "1"), outcome, 10);
        send(&mut guard, Login::new("a", "2"), outcome, 20);
        assert_eq!(guard.verdict(new, at(20)), Verdict::HeldBack { until: at(610) });
        send(&mut guard, working, Outcome::Accepted, 30);
        assert_eq!(guard.verdict(new, at(609)), Verdict::HeldBack { until: at(610) });
        assert_eq!(guard.verdict(new, at(610)), Verdict::Send);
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
    assert!(guard.export() == Record::default());
}

#[test]
fn a_replaced_password_is_no_longer_known_to_work() {
    let (mut guard, old) = (guard(), Login::new("a", "old"));
    send(&mut guard, old, Outcome::Accepted, 0);
    send(&mut guard, Login::new("a", "new"), Outcome::Accepted, 0);
    send(&mut guard, Login::new("b", "1"), Outcome::Rejected, 0);
    send(&mut guard, Login::new("b", "2"), Outcome::Rejected, 0);
    assert_eq!(guard.verdict(old, at(0)), Verdict::HeldBack { until: at(600) });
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
    let mut after = Guard::new(Salt([2; 16]));
    after.restore(&before.export(), at(5));
    after.restore(&before.export(), at(6));
    assert_eq!(after.verdict(typo, at(6)), Verdict::Rejected { probe_at: at(3600) });
    send(&mut after, Login::new("a", "another typo"), Outcome::Rejected, 6);
    assert_eq!(
        after.verdict(Login::new("a", "right"), at(6)),
        Verdict::HeldBack { until: at(600) }
    );
}

/// Robot is modelled apart from the guard: it checks a login at any moment of the request.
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
            second += rng.random_range(0..40);
            failures.retain(|&failure| second < failure + 600);
            let pick = rng.random_range(0..12);
            match rng.random_range(0..3) {
                0 if guard.verdict(logins[pick], at(second)) == Verdict::Send => {
                    guard.start(logins[pick]);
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
