//! The `cancellation` endpoints of servers, addresses and subnets.

use jiff::civil::Date;
use serde_json::{Value, json};

use super::Session;
use super::blocks::Place;
use super::wire::{Answer, Form, Reply, located, merged};
use crate::hetzner::block::Role;
use crate::hetzner::fleet::{Cancellation, Server};

const REASONS: [&str; 3] = ["Upgrade to a new server", "Server no longer necessary", "Other"];

/// Parses the form's `cancellation_date`. Returns `None` for `now`.
pub(super) fn last_day(form: &Form, today: Date) -> Result<Option<Date>, Reply> {
    let text = form.required("cancellation_date")?;
    if text == "now" {
        return Ok(None);
    }
    let date = text.parse().ok().filter(|date: &Date| date.to_string() == text && *date >= today);
    date.map(Some).ok_or_else(|| Reply::invalid("cancellation_date"))
}

pub(super) fn of_server(session: &mut Session<'_>, method: &str, number: &str) -> Answer {
    let (form, today) = (session.form, session.world.today());
    let server = session.server(number)?;
    match method {
        "GET" => Ok(wrapped(server_object(server, today))),
        "POST" => cancel_server(server, form, today),
        "DELETE" => {
            server.contract.cancellation.take().map(|_| Reply::empty()).ok_or_else(conflict)
        }
        _ => Err(Reply::not_found()),
    }
}

fn cancel_server(server: &mut Server, form: &Form, today: Date) -> Answer {
    let day = last_day(form, today)?;
    let reserved = match (form.optional("reserve_location")?, server.contract.reservation_possible)
    {
        (None, true) => return Err(Reply::missing("reserve_location")),
        (Some(true), false) => {
            return Err(Reply::error(409, "SERVER_CANCELLATION_RESERVE_LOCATION_FALSE_ONLY"));
        }
        (reserve, _) => reserve.unwrap_or(false),
    };
    if server.contract.cancellation.is_some() {
        return Err(conflict());
    }
    let reason = form.optional("cancellation_reason")?;
    server.contract.cancellation =
        Some(Cancellation { last_day: day.unwrap_or(today), reason, reserved });
    let mut object = server_object(server, today);
    if day.is_none() {
        server.remove();
        object["server_ip"] = Value::Null;
    }
    Ok(wrapped(object))
}

pub(super) fn of_block(session: &mut Session<'_>, method: &str, place: Place) -> Answer {
    let (form, today) = (session.form, session.world.today());
    let block = session.block_mut(place);
    // A main address can be cancelled only together with its server.
    if block.role == Role::Main {
        return Err(conflict());
    }
    let mut at_once = false;
    match (method, block.last_day) {
        ("GET", _) => {}
        ("POST", None) => {
            let day = last_day(form, today)?;
            at_once = day.is_none();
            block.last_day = day.or(Some(today));
        }
        ("DELETE", Some(_)) => block.last_day = None,
        ("POST" | "DELETE", _) => return Err(conflict()),
        _ => return Err(Reply::not_found()),
    }
    let mut fields = json!({ "ip": block.ip, "server_number": place.server });
    if !block.is_single() {
        fields["mask"] = block.mask.to_string().into();
    }
    let reply = wrapped(merged(fields, dates(block.last_day, today)));
    if at_once {
        session.world.server(place.server).blocks.remove(place.index);
    }
    Ok(reply)
}

fn server_object(server: &Server, today: Date) -> Value {
    let cancellation = server.contract.cancellation.as_ref();
    let fields = json!({
        "server_name": server.spec.name,
        "reservation_possible": server.contract.reservation_possible,
        "reserved": cancellation.is_some_and(|cancellation| cancellation.reserved),
        "cancellation_reason": cancellation.map_or(json!(REASONS), |given| json!(given.reason)),
    });
    let last_day = cancellation.map(|cancellation| cancellation.last_day);
    located(server, merged(fields, dates(last_day, today)))
}

fn dates(last_day: Option<Date>, today: Date) -> Value {
    json!({
        "earliest_cancellation_date": today,
        "cancelled": last_day.is_some(),
        "cancellation_date": last_day,
    })
}

fn wrapped(object: Value) -> Reply {
    Reply::ok(json!({ "cancellation": object }))
}

fn conflict() -> Reply {
    Reply::error(409, "CONFLICT")
}
