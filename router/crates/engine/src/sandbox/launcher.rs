//! What the sandbox knows of `npx` and `uvx`: where they keep packages, and how to make them download one and stop.

use std::path::Path;

use super::own_program::name_of;
use crate::config::{Command, read_text};

/// Each variable is set to a folder of that name among the server's packages.
pub(super) const CACHES: [(&str, &str); 4] = [
    ("npm_config_cache", "npm"),
    ("UV_CACHE_DIR", "uv"),
    ("UV_TOOL_DIR", "tools"),
    ("UV_PYTHON_INSTALL_DIR", "python"),
];
pub(super) const OFFLINE: [&str; 2] = ["npm_config_offline", "UV_OFFLINE"];

#[rustfmt::skip]
const NPX_FLAGS_WITH_VALUE: [&str; 9] = [
    "-p", "--package", "--registry", "--cache", "--loglevel", "--userconfig", "--prefix", "--node-options", "--before",
];
#[rustfmt::skip]
const UVX_FLAGS_WITH_VALUE: [&str; 30] = [
    "--from", "-w", "--with", "--with-editable", "--with-requirements", "-c", "--constraints", "--overrides", "-b",
    "--build-constraints", "-p", "--python", "--python-preference", "--index", "-i", "--index-url", "--default-index",
    "--extra-index-url", "-f", "--find-links", "--index-strategy", "--prerelease", "--resolution", "--exclude-newer",
    "--env-file", "--directory", "--project", "--cache-dir", "--config-file", "--link-mode",
];
/// With one of these, the entry has its own way to get the package.
const OWN_ARRANGEMENTS: [&str; 6] = ["--offline", "--no-install", "--no", "--cache", "--cache-dir", "--call"];

/// Returns the arguments with which the launcher installs the same package, and runs nothing of it.
pub(super) fn download_arguments(program: &Path, args: &[String]) -> Option<Vec<String>> {
    let (flags_with_value, package_flags, no_command): (&[&str], &[&str], &[&str]) = match name_of(program) {
        "npx" => (&NPX_FLAGS_WITH_VALUE, &["--package", "-p"], &["--yes", "--call", "true"]),
        "uvx" => (&UVX_FLAGS_WITH_VALUE, &["--from"], &["python", "-c", ""]),
        _ => return None,
    };
    let mut position = 0;
    while args.get(position)?.starts_with('-') {
        position += if flags_with_value.contains(&args[position].as_str()) { 2 } else { 1 };
    }
    let mut words: Vec<_> = args[..position].iter().filter(|word| *word != "--").cloned().collect();
    let has_any = |flags: &[&str]| words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or_default()));
    if has_any(&OWN_ARRANGEMENTS) {
        return None;
    }
    if !has_any(package_flags) {
        words.extend([package_flags[0].to_owned(), args[position].clone()]);
    }
    words.extend(no_command.iter().map(|word| (*word).to_owned()));
    Some(words)
}

/// Returns whether a variable says how a launcher gets its packages.
pub(super) fn is_setting(name: &str) -> bool {
    let name = name.to_uppercase();
    ["NPM_CONFIG_", "UV_", "PIP_"].iter().any(|prefix| name.starts_with(prefix)) || name.ends_with("_PROXY")
}

/// Without the user's `.npmrc`, `npx` would take a company's package from the public registry, where anyone may have
/// taken its name. So the registries are passed on, and the logins are not.
pub(super) fn registries_of_user(command: &Command, home: &Path) -> Vec<(String, String)> {
    if name_of(&command.program) != "npx" {
        return Vec::new();
    }
    let is_set =
        |name: &str| command.shared_env.iter().chain(&command.env).any(|(set, _)| set.eq_ignore_ascii_case(name));
    let mut registries = registries_in(&read_text(&home.join(".npmrc")).unwrap_or_default());
    registries.retain(|(name, _)| !is_set(name));
    registries
}

fn registries_in(npmrc: &str) -> Vec<(String, String)> {
    let registry = |line: &str| {
        let (key, value) = line.split_once('=').map(|(key, value)| (key.trim(), value.trim().trim_matches('"')))?;
        let mut url = url::Url::parse(value).ok()?;
        url.set_username("").and(url.set_password(None)).ok()?;
        let is_registry = key == "registry" || key.starts_with('@') && key.ends_with(":registry");
        is_registry.then(|| (format!("npm_config_{key}"), url.into()))
    };
    npmrc.lines().filter_map(registry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn download(line: &str) -> Option<String> {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        download_arguments(words[0].as_ref(), &words[1..]).map(|words| words.join(" "))
    }

    #[test]
    fn a_download_has_the_launchers_flags_and_none_of_the_servers() {
        for (line, expected) in [
            ("npx -y @a/b@1 --key secret", Some("-y --package @a/b@1 --yes --call true")),
            ("/bin/npx --package=a -p b -- tool x", Some("--package=a -p b --yes --call true")),
            ("uvx --python 3.12 a==1 --key secret", Some("--python 3.12 --from a==1 python -c ")),
            ("uvx --from a tool", Some("--from a python -c ")),
            ("npx --offline a", None),
            ("uvx --from", None),
            ("node a", None),
        ] {
            assert_eq!(download(line).as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn the_registry_is_found_however_the_npmrc_was_saved() {
        let line = "registry=https://one.test/\r\n";
        let with_mark = format!("\u{feff}{line}");
        let utf16 = with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1 = [b"; f\xfcr alle\n", line.as_bytes()].concat();
        let home = tempfile::tempdir().unwrap();
        let command = Command { program: "npx".into(), ..Command::default() };
        for bytes in [with_mark.into_bytes(), latin1, utf16] {
            std::fs::write(home.path().join(".npmrc"), &bytes).unwrap();
            let expected = [("npm_config_registry".to_owned(), "https://one.test/".to_owned())];
            assert_eq!(registries_of_user(&command, home.path()), expected, "{bytes:?}");
        }
    }

    #[test]
    fn registries_are_read_without_their_logins() {
        let npmrc =
            "registry = https://u:p@one.test/\r\n@a:registry=\"https://two.test/n\"\n//two.test/:_authToken=x:y\n";
        let expected = [("npm_config_registry", "https://one.test/"), ("npm_config_@a:registry", "https://two.test/n")];
        assert_eq!(registries_in(npmrc), expected.map(|(name, url)| (name.to_owned(), url.to_owned())));
    }
}
