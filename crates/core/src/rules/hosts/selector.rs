//! A machine's `hostSelector`.

use std::collections::BTreeMap;

use ironherd_api::machine::{HostSelector, LabelRequirement};

use crate::reconcile::{NotReady, invalid};

/// A host selector whose operators are known and have the values that they need.
pub(crate) struct Selector<'a>(Vec<(&'a str, Operator<'a>)>);

enum Operator<'a> {
    In(&'a [String]),
    NotIn(&'a [String]),
    Exists(bool),
    Above(i64),
    Below(i64),
}

impl<'a> Selector<'a> {
    pub(crate) fn parse(selector: Option<&'a HostSelector>) -> Result<Self, NotReady> {
        let Some(selector) = selector else { return Ok(Self(Vec::new())) };
        let labels = selector.match_labels.iter();
        let labels = labels
            .map(|(key, value)| Ok((key.as_str(), Operator::In(std::slice::from_ref(value)))));
        let expressions = selector.match_expressions.iter().enumerate().map(|(index, it)| {
            let wrong = |fault| invalid(format!("hostSelector.matchExpressions[{index}]"), fault);
            Ok((it.key.as_str(), Operator::parse(it).map_err(wrong)?))
        });
        labels.chain(expressions).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|(key, operator)| {
            let value = labels.get(*key);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match operator {
                Operator::In(values) => value.is_some_and(|value| values.contains(value)),
                Operator::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
                Operator::Exists(wanted) => value.is_some() == *wanted,
                Operator::Above(limit) => number().is_some_and(|number| number > *limit),
                Operator::Below(limit) => number().is_some_and(|number| number < *limit),
            }
        })
    }
}

impl<'a> Operator<'a> {
    fn parse(expression: &'a LabelRequirement) -> Result<Self, &'static str> {
        let number = |text: &str| text.trim().parse().map_err(|_| "needs a whole number");
        let operator = expression.operator.trim().to_ascii_lowercase();
        match (operator.as_str(), expression.values.as_slice()) {
            ("in", values @ [_, ..]) | ("=" | "==", values @ [_]) => Ok(Self::In(values)),
            ("notin", values @ [_, ..]) | ("!=", values @ [_]) => Ok(Self::NotIn(values)),
            ("exists", []) => Ok(Self::Exists(true)),
            ("!" | "doesnotexist", []) => Ok(Self::Exists(false)),
            ("gt", [limit]) => number(limit).map(Self::Above),
            ("lt", [limit]) => number(limit).map(Self::Below),
            ("in" | "notin", _) => Err("needs at least one value"),
            ("=" | "==" | "!=" | "gt" | "lt", _) => Err("needs exactly one value"),
            ("exists" | "!" | "doesnotexist", _) => Err("takes no values"),
            _ => Err("has an unknown operator; use in, notin, exists, !, =, !=, gt or lt"),
        }
    }
}
