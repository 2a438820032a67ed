//! The few variables that a server gets although it inherits none: those without which programs do not run, or cannot
//! download themselves.

use super::Environment;

#[rustfmt::skip]
const ON_UNIX: [&str; 10] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE"];
#[rustfmt::skip]
const ON_WINDOWS: [&str; 18] = [
    "PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "TEMP", "TMP", "USERNAME", "USERPROFILE",
    "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)",
    "PROCESSOR_ARCHITECTURE",
];
/// Programs pass on variables named `LC_…` over SSH, so people put other things in them, and a prefix would not do.
const LOCALE: [&str; 7] = ["LC_ALL", "LC_CTYPE", "LC_COLLATE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"];
/// These name the certificates to trust.
pub(crate) const CERTIFICATES: [&str; 5] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
/// These name proxies and registries, in either letter case.
#[rustfmt::skip]
const ADDRESSES: [&str; 8] = [
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NPM_CONFIG_REGISTRY", "UV_DEFAULT_INDEX", "UV_INDEX_URL",
    "PIP_INDEX_URL",
];

/// The `.env` gives none of them.
pub(super) fn of(environment: &Environment) -> impl Iterator<Item = (String, String)> {
    let basic = environment.real_variables().filter(|(name, value)| is_basic(name, value));
    basic.map(|(name, value)| (name.clone(), value.clone()))
}

/// An address with a login in it is a secret, and is left out.
pub(crate) fn is_basic(name: &str, value: &str) -> bool {
    let of_system: &[&str] = if cfg!(windows) { &ON_WINDOWS } else { &ON_UNIX };
    [of_system, &LOCALE, &CERTIFICATES].iter().any(|names| names.contains(&name))
        || ADDRESSES.contains(&name.to_uppercase().as_str()) && !value.contains('@')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_passed_on_only_without_a_password() {
        let variables = [("PATH", "/bin"), ("KEY", "k"), ("HTTP_PROXY", "http://u:p@h"), ("HTTPS_PROXY", "http://h")];
        let names: Vec<_> = of(&Environment::of_variables(&variables)).map(|(name, _)| name).collect();
        assert_eq!(names, ["HTTPS_PROXY", "PATH"]);
    }
}
