use std::fmt;

pub(super) const MIB: f64 = (1 << 20) as f64;

/// A measured value, and its target if it has one.
pub(super) struct Figure {
    name: String,
    value: f64,
    limit: Option<f64>,
}

impl Figure {
    pub(super) fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value, limit: None }
    }

    pub(super) fn at_most(self, limit: impl Into<f64>) -> Self {
        Self { limit: Some(limit.into()), ..self }
    }

    pub(super) fn at_most_if_any(self, limit: Option<u32>) -> Self {
        Self { limit: limit.map(f64::from), ..self }
    }

    pub(super) fn times(self, factor: u32) -> Self {
        Self { value: self.value * f64::from(factor), ..self }
    }

    pub(super) fn is_missed(&self) -> bool {
        self.limit.is_some_and(|limit| self.value > limit || self.value.is_nan())
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<68}{:>9}", self.name, (self.value * 100.0).round() / 100.0)?;
        let verdict = if self.is_missed() { "MISSED" } else { "met" };
        self.limit.map_or(Ok(()), |limit| write!(f, "  at most {limit}: {verdict}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_within_its_target_meets_it() {
        let missed = [4.0, 4.001, f64::NAN].map(|it| Figure::new("", it).at_most(4).is_missed());
        assert_eq!(missed, [false, true, true]);
    }
}
