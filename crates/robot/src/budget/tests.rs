use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::credentials::Login;

const TWO: NonZeroU32 = NonZeroU32::new(2).unwrap();

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[test]
fn a_slot_opens_an_hour_after_its_call_ended() {
    let mut meter = Meter::default();
    meter.start(at(0));
    meter.finish(at(0), at(5));
    assert_eq!(meter.next_slot(TWO, at(5)), None);
    meter.start(at(100));
    let spent = Usage { limit: TWO, calls: vec![at(5), at(100)], next_slot: Some(at(3605)) };
    assert_eq!(meter.usage(TWO, at(100)), spent);
    assert_eq!(meter.usage(TWO, at(3604)), spent);
    assert_eq!(meter.usage(TWO, at(3605)), Usage { calls: vec![at(100)], ..Usage::new(TWO) });
    assert_eq!(meter.next_slot(NonZeroU32::MIN, at(100)), Some(at(3700)));
}

#[test]
fn a_rate_limit_response_pauses_the_quota_for_a_bounded_time() {
    for (window, until) in
        [(None, 3600), (Some(60), 60), (Some(-1), 3600), (Some(i64::MAX), 86_400)]
    {
        let mut meter = Meter::default();
        assert_eq!(meter.pause(window.map(SignedDuration::from_secs), at(0)), at(until));
        assert_eq!(meter.next_slot(TWO, at(until - 1)), Some(at(until)));
        assert_eq!(meter.next_slot(TWO, at(until)), None);
    }
}

#[test]
fn restores_the_chosen_quotas_once_and_none_from_the_future() {
    let account = Login::new("a", "p").account;
    let mut before = Budget::default();
    for second in [10, 10, 999_999] {
        before.meter(account, Quota::ResetWrite).calls.record(at(second), SignedDuration::MAX);
    }
    before.meter(account, Quota::KeyWrite).start(at(10));
    let mut stored = before.export(&[Quota::ResetWrite]);
    stored.insert(0, StoredMeter { quota: "of-a-later-version".into(), ..stored[0].clone() });

    let mut after = Budget::default();
    after.restore(&stored, at(20));
    after.restore(&stored, at(20));
    assert_eq!(after.meter(account, Quota::ResetWrite).calls.all(), [at(10), at(10), at(20)]);
    assert_eq!(after.meter(account, Quota::KeyWrite).calls.all(), []);
}

#[test]
fn a_greedy_day_uses_the_quota_and_never_passes_it() {
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let limit: usize = rng.random_range(1..=50);
        let quota = NonZeroU32::new(limit.try_into().unwrap()).unwrap();
        let mut later = |now, most| now + SignedDuration::from_millis(rng.random_range(0..most));
        let (mut meter, mut arrivals, mut now) = (Meter::default(), Vec::new(), at(0));
        let mut promised = None;
        while now < at(86_400) {
            let next_slot = meter.next_slot(quota, now);
            if let Some(until) = promised {
                assert_eq!(next_slot, (now < until).then_some(until), "seed {seed}");
            }
            promised = next_slot;
            if next_slot.is_none() {
                let arrival = later(now, 5000);
                let end = later(arrival, 5000);
                meter.start(now);
                meter.finish(now, end);
                arrivals.push(arrival);
                now = end;
            }
            now = later(now, 20_000);
        }
        for run in arrivals.windows(limit + 1) {
            assert!(run[limit].duration_since(run[0]) >= WINDOW, "seed {seed}");
        }
        assert!(arrivals.len() >= 23 * limit, "seed {seed}");
    }
}
