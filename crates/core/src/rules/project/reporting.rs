//! Reports Hetzner Cloud problems in conditions, and limits how long a deletion waits for them.

use crate::prelude::*;

/// Extra time for a person to unblock a deletion, since leftover cloud resources cost money.
const DELETION_GRACE: SignedDuration = SignedDuration::from_hours(1);

/// Whether the project cannot be used at the moment, for a cause outside the project.
pub(crate) fn is_outage(why: &NotReady) -> bool {
    matches!(why.class(), Class::Outage | Class::OperatorFault | Class::Rejected)
}

/// Runs `work`, shows its result in a condition, and continues either way.
pub(crate) fn with_condition<'a, K: Kind, T>(
    draft: &mut Draft<'a, K>,
    type_: &'static str,
    work: impl FnOnce(&mut Draft<'a, K>) -> Flow<T>,
) -> Flow<Result<T, NotReady>> {
    let result = draft.best_effort(work)?;
    match &result {
        Ok(_) => draft.set_true(type_),
        Err(why) => show_problem(draft, type_, why),
    }
    Ok(result)
}

/// Sets a condition to `False`, or to `Unknown` in an outage.
pub(crate) fn show_problem(draft: &mut Draft<'_, impl Kind>, type_: &'static str, why: &NotReady) {
    let known = draft.object.false_condition(type_).map(|known| class_of(&known.reason));
    match why.class() {
        Class::Progress | Class::Event => draft.set_false(type_, why),
        Class::NeedsAction => drop(draft.set_false_and_warn(type_, why.clone())),
        // Keep a problem that was reported, or its Warning would be repeated after the outage.
        Class::Outage | Class::OperatorFault | Class::Rejected => {
            if known != Some(Class::NeedsAction) {
                draft.set(type_, "Unknown", why);
            }
        }
    }
}

/// Finalizes a deleted object once `clean_up` has removed its resources from the project. An outage
/// is waited out. A resource that only a person can remove is left behind after a grace period.
pub(crate) fn finalize_after<'a, K: Kind>(
    draft: &mut Draft<'a, K>,
    has_used_project: bool,
    clean_up: impl FnOnce(&mut Draft<'a, K>) -> Flow,
) -> Flow<Progress> {
    draft.set_true(DELETING);
    let mut began = draft.start_timer(Timer::CleaningUp);
    let Err(why) = catch(clean_up(draft))? else { return Ok(Progress::Finalized) };
    let blocks_all = |class| matches!(class, Class::Outage | Class::OperatorFault);
    if blocks_all(why.class()) {
        return Err(why.into());
    }
    let grace = if has_used_project { DELETION_GRACE } else { SignedDuration::ZERO };
    let usual = draft.deletion_deadline().unwrap_or(draft.now);
    let deadline = |began: Timestamp| later(usual.max(began), grace);
    // If the time has run out during an outage, nobody could have acted, so it starts again.
    let was_blocked =
        draft.before.condition(READY).is_some_and(|it| blocks_all(class_of(&it.reason)));
    if was_blocked && deadline(began) <= draft.now {
        began = draft.restart_timer(Timer::CleaningUp);
    }
    let deadline = deadline(began);
    if why.class() == Class::Progress {
        return Err(why.into());
    } else if deadline <= draft.now {
        let message = format!("Delete the rest in Hetzner's console. {}", why.message);
        draft.warn(&NotReady::new(reason::LEFT_IN_PROJECT, message));
        return Ok(Progress::Finalized);
    }
    draft.requeue_at(deadline);
    let why = why.with_notice(Some(&format!("At {deadline} the rest is left in the project.")));
    let has_warned = draft.object.conditions().iter().any(|known| known.reason == why.reason);
    Err(if has_warned { why.into() } else { draft.set_false_and_warn(READY, why) })
}
