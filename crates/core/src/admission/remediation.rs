use ironherd_api::remediation::HetznerBareMetalRemediationSpec;

use super::{Request, Rules, Verdict};
use crate::remediation::validate;

impl Rules for HetznerBareMetalRemediationSpec {
    const TEMPLATE_IS_FROZEN: bool = false;

    fn check(&self, _: Option<&Self>, request: &Request<'_>, verdict: &mut Verdict) {
        self.check_template(request, verdict);
    }

    fn check_template(&self, _: &Request<'_>, verdict: &mut Verdict) {
        if let Some(Err(error)) = self.strategy.as_ref().map(validate) {
            verdict.deny(&format!("strategy.{}", error.field), error.fault);
        }
    }
}
