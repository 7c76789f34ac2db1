//! `/boot/{n}/linux` and `/boot/{n}/vnc`

use serde_json::{Value, json};

use super::wire::{Answer, Reply, identified, merged};
use super::{Session, activation};
use crate::hetzner::Feature;
use crate::hetzner::fleet::{Activation, BootConfig, Server};

const DISTS: [&str; 2] = ["Debian 13 base", "Ubuntu 24.04 LTS base"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Installer {
    Linux,
    Vnc,
}

impl Installer {
    pub(super) fn answer(
        self,
        session: &mut Session<'_>,
        method: &str,
        number: &str,
        rest: &[&str],
    ) -> Answer {
        let (form, now) = (session.form, session.world.now);
        let stored = session.account().keys.clone();
        let server = session.server(number)?;
        self.current(server).ok_or_else(|| Reply::error(404, "BOOT_NOT_AVAILABLE"))?;
        match (method, rest, self) {
            ("GET", [], _) => {}
            ("POST", [], _) => {
                let dist = form.one_of("dist", &DISTS)?;
                let lang = form.one_of("lang", &self.languages())?;
                let keys = match self {
                    Self::Linux => activation::named_keys(form, &stored)?,
                    Self::Vnc => Vec::new(),
                };
                activation::ensure_nothing_armed(server, self.config(server))?;
                let mut activation = Activation::new(dist, keys, now);
                activation.lang = Some(lang.into());
                self.config_mut(server).armed = Some(activation);
            }
            ("DELETE", [], _) => self.config_mut(server).disarm(),
            ("GET", ["last"], Self::Linux) => {
                let last = server.linux.last.as_ref().ok_or_else(Reply::not_found)?;
                return Ok(self.wrapped(Some(self.record(server, last, false))));
            }
            _ => return Err(Reply::not_found()),
        }
        Ok(self.wrapped(self.current(server)))
    }

    /// The JSON for this installer's current state, or `None` if the server does not offer it.
    pub(super) fn current(self, server: &Server) -> Option<Value> {
        let feature = if self == Self::Linux { Feature::Linux } else { Feature::Vnc };
        server.contract.offers(feature).then(|| match &self.config(server).armed {
            Some(armed) => self.record(server, armed, true),
            None => {
                let choices = json!({
                    "dist": DISTS,
                    "lang": self.languages(),
                    "arch": [64],
                    "active": false,
                    "password": null,
                });
                self.object(server, choices, json!({ "authorized_key": [], "host_key": [] }))
            }
        })
    }

    fn record(self, server: &Server, activation: &Activation, active: bool) -> Value {
        let fields = json!({
            "dist": activation.os,
            "lang": activation.lang,
            "arch": 64,
            "active": active,
            "password": active.then_some(&activation.password),
        });
        self.object(server, fields, activation::keys(activation))
    }

    fn object(self, server: &Server, fields: Value, keys: Value) -> Value {
        identified(server, if self == Self::Linux { merged(fields, keys) } else { fields })
    }

    fn wrapped(self, object: Option<Value>) -> Reply {
        let wrapper = if self == Self::Linux { "linux" } else { "vnc" };
        Reply::ok(json!({ wrapper: object }))
    }

    fn languages(self) -> [&'static str; 2] {
        if self == Self::Linux { ["en", "de"] } else { ["en_US", "de_DE"] }
    }

    fn config(self, server: &Server) -> &BootConfig {
        if self == Self::Linux { &server.linux } else { &server.vnc }
    }

    fn config_mut(self, server: &mut Server) -> &mut BootConfig {
        if self == Self::Linux { &mut server.linux } else { &mut server.vnc }
    }
}
