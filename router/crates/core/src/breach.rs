//! A breach says why the policy objects to a tool or a call.
//!
//! It names the rule and perhaps an argument, but never a value.

use std::fmt;

use crate::catalogue::Tool;

#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub rule: Rule,
    pub reason: String,
    /// This is false where the rule only logs.
    pub blocks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Allow,
    Deny,
    Ask,
    /// The server itself says that the user must agree to each call.
    RequiresUser,
    IncludeTools,
    ReadOnly,
    RequireApproval,
    /// The server itself says that the tool is for its app, and not for a model.
    AppOnly,
    ParamRestrictions,
    FixedArgs,
    /// The arguments cannot be judged: a URL is too long, or they name too many hosts.
    Ssrf,
    BlockDomains,
    BlockPrivateIps,
    InjectionDetection,
    RateLimit,
}

impl Breach {
    pub fn blocking(rule: Rule, reason: impl Into<String>) -> Self {
        Self { rule, reason: reason.into(), blocks: true }
    }
}

impl Rule {
    /// Returns the rule's place in the config, which is also its name in replies and in the audit trail.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "tools.allow",
            Self::Deny => "tools.deny",
            Self::Ask => "tools.ask",
            Self::RequiresUser => Tool::REQUIRES_USER_KEY,
            Self::IncludeTools => "includeTools",
            Self::ReadOnly => "read-only",
            Self::RequireApproval => "tools.require_approval",
            Self::AppOnly => "_meta.ui.visibility",
            Self::ParamRestrictions => "tools.param_restrictions",
            Self::FixedArgs => "fixedArgs",
            Self::Ssrf => "ssrf",
            Self::BlockDomains => "ssrf.block_domains",
            Self::BlockPrivateIps => "ssrf.block_private_ips",
            Self::InjectionDetection => "injection_detection",
            Self::RateLimit => "rate_limit",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
