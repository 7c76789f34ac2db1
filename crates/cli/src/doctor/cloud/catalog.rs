//! Checks that a project has the SSH keys, server types and images that the specs name.

use ironherd_cloud::{Deprecation, Image, Offer, ServerType, SshKey};
use ironherd_core::doctor::{CloudKey, CloudOrder};
use jiff::Timestamp;

use crate::doctor::findings::{Finding, Verdict};
use crate::doctor::problem::Problem;

pub(super) fn judge_key(wanted: &CloudKey, stored: &[SshKey]) -> Verdict {
    let has_name = |name: &str| stored.iter().any(|key| key.entry.name == name);
    let (is_there, which) = match wanted {
        CloudKey::Named(name) => (has_name(name), format!("{name:?}")),
        CloudKey::NamedInSecret(name) => {
            (has_name(name.expose()), "the one that its Secret names".into())
        }
        CloudKey::Rescue(fingerprint) => {
            let fingerprint = fingerprint.as_ref().map_err(Finding::lacking)?;
            let is_there = stored.iter().any(|key| key.fingerprint == *fingerprint);
            (is_there, format!("the cluster's rescue key, {fingerprint}"))
        }
    };
    is_there.then_some(()).ok_or_else(|| Problem::KeyMissing.because(which))
}

pub(super) fn find_type<'a>(
    order: &CloudOrder,
    types: &'a [ServerType],
) -> Result<&'a ServerType, Finding> {
    let found = types.iter().find(|it| it.entry.name.eq_ignore_ascii_case(&order.type_));
    let found = found.ok_or_else(|| Problem::ServerTypeMissing.because(&order.type_))?;
    if !matches!(&*found.architecture, "x86" | "arm") {
        let detail = format!("{} has the architecture {:?}", order.type_, found.architecture);
        let mut finding = Problem::FieldUnreadable.because(detail).in_reply_to("/server_types");
        finding.facts.field = Some("architecture");
        return Err(finding);
    }
    Ok(found)
}

/// Checks that the type can be ordered. Per-location data takes precedence over the type's own.
pub(super) fn judge_type(order: &CloudOrder, type_: &ServerType, now: Timestamp) -> Verdict {
    let name = &order.type_;
    if type_.locations.is_empty() {
        let problems = [Problem::ServerTypeDeprecated, Problem::ServerTypeWithdrawn];
        return judge_deprecation(name, type_.deprecation, problems, now);
    }
    let is_live = |offer: &&Offer| !offer.deprecation.is_some_and(|it| has_ended(it, now));
    let is_wanted = |it: &&Offer| order.locations.is_empty() || order.locations.contains(&it.name);
    let live: Vec<_> = type_.locations.iter().filter(is_live).filter(is_wanted).collect();
    if live.is_empty() {
        return Err(Problem::ServerTypeWithdrawn.because(name));
    }
    if let Some(offer) = live.iter().find(|offer| offer.deprecation.is_some()) {
        let what = format!("{name} in {}", offer.name);
        return judge_deprecation(
            &what,
            offer.deprecation,
            [Problem::ServerTypeDeprecated; 2],
            now,
        );
    }
    let is_in_stock =
        |place: &str| live.iter().any(|it| it.name == place && it.available != Some(false));
    match order.locations.iter().find(|place| !is_in_stock(place)) {
        Some(place) => Err(Problem::ServerTypeScarce.because(format_args!("{name} in {place}"))),
        None => Ok(()),
    }
}

/// Checks that the name matches exactly one image that can be ordered. `exists_for_other_arch`
/// tells whether it matches an image of the other architecture.
pub(super) fn judge_image(
    (name, architecture): (&str, &str),
    found: &[Image],
    exists_for_other_arch: bool,
    now: Timestamp,
) -> Verdict {
    let what = format!("{name:?} for {architecture}");
    // The operator ignores deprecated images if a current one matches.
    let has_current = found.iter().any(|image| image.deprecation.is_none());
    let found: Vec<_> =
        found.iter().filter(|it| !has_current || it.deprecation.is_none()).collect();
    match found[..] {
        [] if exists_for_other_arch => Err(Problem::ImageArchitecture.because(what)),
        [] => Err(Problem::ImageMissing.because(what)),
        [image] => {
            let problems = [Problem::ImageDeprecated, Problem::ImageWithdrawn];
            judge_deprecation(&what, image.deprecation, problems, now)
        }
        _ => Err(Problem::ImageAmbiguous.because(what)),
    }
}

fn judge_deprecation(
    what: &str,
    deprecation: Option<Deprecation>,
    [before, after]: [Problem; 2],
    now: Timestamp,
) -> Verdict {
    let Some(deprecation) = deprecation else { return Ok(()) };
    let problem = if has_ended(deprecation, now) { after } else { before };
    Err(match deprecation.unavailable_after {
        Some(end) => problem.because(format_args!("{what}, until {end:.0}")),
        None => problem.because(what),
    })
}

fn has_ended(deprecation: Deprecation, now: Timestamp) -> bool {
    deprecation.unavailable_after.is_some_and(|end| end <= now)
}

#[cfg(test)]
mod tests {
    use ironherd_api::Redacted;
    use serde_json::{Value, from_value, json};

    use super::Problem::*;
    use super::*;
    use crate::doctor::findings::problem;

    const NOW: Timestamp = Timestamp::constant(1_000_000_000, 0);

    fn ends(year: u16) -> Value {
        json!({"unavailable_after": format!("{year}-01-01T00:00:00+00:00")})
    }

    #[test]
    fn a_type_is_judged_where_its_servers_go() {
        let locations = vec!["fsn1".into(), "hel1".into()];
        let order = CloudOrder { type_: "CX23".into(), locations, ..CloudOrder::default() };
        let verdict = |field: &str, value: Value| {
            let mut type_ = json!({"id": 1, "name": "cx23", "architecture": "x86"});
            type_[field] = value;
            let types = [from_value(type_).unwrap()];
            problem(find_type(&order, &types).and_then(|it| judge_type(&order, it, NOW)))
        };
        assert_eq!(verdict("cores", json!(2)), None);
        assert_eq!(verdict("name", json!("cx33")), Some(ServerTypeMissing));
        assert_eq!(verdict("architecture", json!("riscv")), Some(FieldUnreadable));
        assert_eq!(verdict("deprecation", ends(2002)), Some(ServerTypeDeprecated));
        assert_eq!(verdict("deprecation", ends(2000)), Some(ServerTypeWithdrawn));

        let at = |name: &str| json!({"name": name});
        let ending = |name: &str, year| json!({"name": name, "deprecation": ends(year)});
        for (offers, expected) in [
            (json!([at("fsn1"), at("hel1"), ending("ash", 2000)]), None),
            (json!([at("fsn1"), ending("hel1", 2002)]), Some(ServerTypeDeprecated)),
            (json!([at("fsn1"), ending("hel1", 2000)]), Some(ServerTypeScarce)),
            (json!([at("fsn1"), {"name": "hel1", "available": false}]), Some(ServerTypeScarce)),
            (json!([ending("fsn1", 2000), at("ash")]), Some(ServerTypeWithdrawn)),
        ] {
            assert_eq!(verdict("locations", offers.clone()), expected, "{offers}");
        }
    }

    #[test]
    fn a_name_must_stand_for_one_image_that_can_be_ordered() {
        for (found, exists_for_other_arch, expected) in [
            (json!([{"id": 1}]), false, None),
            (json!([]), false, Some(ImageMissing)),
            (json!([]), true, Some(ImageArchitecture)),
            (json!([{"id": 1}, {"id": 2}]), false, Some(ImageAmbiguous)),
            (json!([{"id": 1}, {"id": 2, "deprecation": ends(2000)}]), false, None),
            (json!([{"id": 1, "deprecation": ends(2002)}]), false, Some(ImageDeprecated)),
            (json!([{"id": 1, "deprecation": ends(2000)}]), false, Some(ImageWithdrawn)),
        ] {
            let found: Vec<Image> = from_value(found).unwrap();
            assert_eq!(
                problem(judge_image(("a", "x86"), &found, exists_for_other_arch, NOW)),
                expected
            );
        }
    }

    #[test]
    fn a_missing_key_is_named_unless_its_name_is_in_a_secret() {
        let stored = [from_value(json!({"id": 1, "name": "admin", "fingerprint": "0f"})).unwrap()];
        let missing = |key| judge_key(&key, &stored).err().map(|it| it.detail.to_string());
        assert_eq!(missing(CloudKey::Named("admin".into())), None);
        assert_eq!(missing(CloudKey::Rescue(Ok("0f".into()))), None);
        assert!(missing(CloudKey::Rescue(Ok("1f".into()))).is_some());
        assert!(missing(CloudKey::Named("typo".into())).unwrap().contains("typo"));
        let in_secret = CloudKey::NamedInSecret(Redacted::new("typo".into()));
        assert!(!missing(in_secret).unwrap().contains("typo"));
    }
}
