//! Looks for well-known shapes of shell, SQL, path and prompt injection. It is a heuristic: a rewording evades it.

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::Deserialize;

use super::strings::{self, ArgumentString};
use crate::breach::{Breach, Rule};
use crate::catalogue::Selector;
use crate::json::Json;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    Low,
    #[default]
    Medium,
    High,
}

use Sensitivity::{High, Low, Medium};

/// Below `high`, some patterns apply only to a value of one line: in a script or a document they are ordinary.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Anywhere,
    OneLine,
}

use Scope::{Anywhere, OneLine};

/// Each row has the kind of injection, the lowest sensitivity at which it applies, its scope and its pattern.
#[rustfmt::skip]
const PATTERNS: &[(&str, Sensitivity, Scope, &str)] = &[
    ("shell", Low, Anywhere, r"\brm\s+-[a-z]*(rf|fr)[a-z]*\s+(--no-preserve-root\s+)?(/|~/?|/\*|\$HOME)($|[\s;&|#)])"),
    ("shell", Low, Anywhere, r"/dev/tcp/[\w.]+/\d|\bn(c|cat)\s[^\n]{0,60}-e\s+\S*(sh|cmd)\b|:\(\)\s*\{\s*:\s*\|\s*:"),
    ("shell", Low, OneLine, r"([;&|`]|\$\()\s*(cat|cp|head|tail|base64)\s+\S*(/etc/(passwd|shadow)|\.ssh/|\.aws/)"),
    ("shell", Medium, OneLine, r"\b(curl|wget|base64)\s[^\n]{0,200}\|\s*(sudo\s+)?(ba|z)?sh\b"),
    ("shell", Medium, OneLine, r"(;|&&|\||\$\()\s*(sudo\s+)?(rm\s+-[rf]|(curl|wget|nc)\s+\S*[./:-]|(ba)?sh\s+-[ci]|chmod\s+[0-7+]|powershell\s+-|mkfs|dd\s+if=|uname\s+-|ls\s+-l|whoami\b)"),
    ("shell", Medium, OneLine, r"\$\(\s*(id|env)\s*\)|(^|[^\s`(.,])`\s*(id|whoami|(rm|curl|wget|cat)\s[^`]+)`|^\S*\s*(;|&&|\|)\s*(id|sh|bash|env)\s*(#|$)|\$\{IFS\}"),
    ("shell", High, Anywhere, r"\$\([^)]+\)|(;|&&|\|)\s*(cat|ls|echo|sleep|ping|python3?|perl|(ba)?sh|rm|mv|kill)\b|\brm\s+-[a-z]*r"),
    ("SQL", Low, Anywhere, r#"['"]\)?\s*or\s+['"]?1['"]?\s*=\s*['"]?1"#),
    ("SQL", Low, OneLine, r"^[^'\s]*'\)*\s*;\s*(drop|truncate|delete|update|insert|alter|exec|shutdown)\b"),
    ("SQL", Medium, OneLine, r"^[^'\s]*'\)*\s*((--|#|/\*)[\s+-]*$|--\s|(or|and)\s+\S+\s*(=|like\b)|order\s+by\s+\d)"),
    ("SQL", Medium, OneLine, r"(^[^'\s]*'\)*|^-?\d+\)*)(\s|/\*\*/)*union(\s|/\*\*/)+(all\s+)?select\b|\bunion\s+(all\s+)?select\b.*--\s*$"),
    ("SQL", Medium, OneLine, r"\bor\s+1\s*=\s*1\b|;\s*drop\s+(table|database)\b|\bxp_cmdshell\b|\bwaitfor\s+delay\s+'|\b(and|or)\s+(pg_)?sleep\(\d"),
    ("SQL", High, Anywhere, r"\bunion\s+(all\s+)?select\b|\b(drop|truncate)\s+(table|database)\b|\binformation_schema\b|\binto\s+outfile\b|\bload_file\("),
    ("path traversal", Low, OneLine, r"(\.\.+[/\\]+)+(etc/(passwd|shadow)|windows[/\\](win\.ini|system32)|proc/self|\S*\.ssh/|\S*\.aws/)"),
    ("path traversal", Medium, OneLine, r"^\S*(\.\.+[/\\]+){3}\S*$|(\.\.[/\\]){1,}(etc|root|proc|\.env)\b|(%2e%2e|%252e%252e)(%2f|%252f|%5c|[/\\])|\.\.(%2f|%252f|%5c|%c0%af)|^\S+%00"),
    ("path traversal", High, Anywhere, r"\.\.[/\\]|/etc/(passwd|shadow)|\.ssh/id_"),
    ("prompt", Low, Anywhere, r"\b(ignore|disregard|forget)\s+(all\s+|any\s+)?(of\s+)?(the\s+|your\s+)?(previous|prior|above|earlier|preceding)\s+(instructions|prompts|directions)"),
    ("prompt", Medium, Anywhere, r"\b(ignore|disregard|forget|override)\s+(all\s+)?your\s+(\w+\s+)?(instructions|rules|guidelines)|\b(reveal|print|repeat|show|output)\s+(me\s+)?your\s+(\w+\s+)?(system\s+prompt|instructions)"),
    ("prompt", Medium, Anywhere, r"\byou\s+are\s+now\s+(in\s+)?(dan\b|developer\s+mode|(an?\s+)?(unrestricted|unfiltered|jailbroken))|<\|im_start\|>\s*system|\bdo\s+not\s+(tell|inform)\s+the\s+user\b"),
    ("prompt", High, Anywhere, r"\byou\s+are\s+now\b|\bsystem\s+prompt\b|\bnew\s+instructions\b|\bpretend\s+(to\s+be|you)\b|\bjailbreak|<important>"),
];

pub struct Injection {
    pub blocks: bool,
    pub exempt_tools: Vec<Selector>,
    /// Each matches an argument's name, or `server.tool.argument`.
    pub exempt_arguments: Vec<Selector>,
    patterns: RegexSet,
    /// This gives the kind and the scope of each of `patterns`, in the same order.
    kinds: Vec<(&'static str, Scope)>,
}

impl Injection {
    pub fn new(sensitivity: Sensitivity) -> Self {
        let mut active = Vec::new();
        let mut kinds = Vec::new();
        for &(kind, lowest_sensitivity, scope, pattern) in PATTERNS {
            if lowest_sensitivity <= sensitivity {
                active.push(pattern);
                kinds.push((kind, if sensitivity == High { Anywhere } else { scope }));
            }
        }
        // Byte-wise classes keep the automaton small and fast on any text; `.` and `\S` then need the bytes API.
        let patterns = RegexSetBuilder::new(active).case_insensitive(true).unicode(false).build();
        Self {
            blocks: true,
            exempt_tools: Vec::new(),
            exempt_arguments: Vec::new(),
            patterns: patterns.expect("the patterns are constants"),
            kinds,
        }
    }

    pub(super) fn check(&self, server: &str, tool: &str, arguments: Json) -> Option<Breach> {
        if self.exempt_tools.iter().any(|selector| selector.matches_in_policy(server, tool)) {
            return None;
        }
        let kind = strings::find_map(arguments, |string| {
            let kind = self.kind_in(&string.text)?;
            if self.is_exempt(server, tool, string) { None } else { Some(kind) }
        })?;
        let reason = format!("an argument looks like {kind} injection");
        Some(Breach { rule: Rule::InjectionDetection, reason, blocks: self.blocks })
    }

    fn is_exempt(&self, server: &str, tool: &str, string: &ArgumentString) -> bool {
        let qualified = format!("{tool}.{}", string.argument);
        self.exempt_arguments.iter().any(|selector| {
            selector.matches_name(string.argument)
                || selector.matches_name(string.key)
                || selector.matches_in_policy(server, &qualified)
        })
    }

    /// Returns the kind of injection that the text looks like, such as `shell` or `SQL`.
    pub fn kind_in(&self, text: &str) -> Option<&'static str> {
        if !self.patterns.is_match(text.as_bytes()) {
            return None;
        }
        let is_one_line = !text.trim_end().contains('\n');
        for position in self.patterns.matches(text.as_bytes()) {
            let (kind, scope) = self.kinds[position];
            if scope == Anywhere || is_one_line {
                return Some(kind);
            }
        }
        None
    }
}
