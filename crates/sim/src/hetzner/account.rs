//! A Robot account.

use std::collections::BTreeMap;

use super::key::Key;
use super::switching::{Template, VSwitch};

#[derive(Default)]
pub(super) struct Account {
    pub(super) password: String,
    pub(super) keys: Vec<Key>,
    pub(super) templates: BTreeMap<u32, Template>,
    pub(super) vswitches: BTreeMap<u32, VSwitch>,
}
