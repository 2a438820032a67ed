//! Converts VS Code's sandbox into the router's.
//!
//! VS Code lets a server read all but what is denied, and the router only what is listed. So the server gets its project
//! and the paths in its entry. A rule that the router's sandbox would not keep is an obstacle.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tool_guardian_engine::config::reader::texts;
use tool_guardian_engine::sandbox::{SYSTEM_FOLDERS, value_of_argument};

use super::Converter;
use crate::setup::obstacle::Obstacle;
use crate::setup::values;

const KEYS: [(&str, &str); 5] = [
    ("filesystem", "allowWrite"),
    ("filesystem", "denyRead"),
    ("filesystem", "denyWrite"),
    ("network", "allowedDomains"),
    ("network", "deniedDomains"),
];
const GLOB_SIGNS: [char; 3] = ['*', '?', '['];

/// A path as the router's entry has it, and the place that it stands for now.
struct Place {
    written: String,
    path: PathBuf,
}

impl Converter<'_> {
    pub(super) fn add_sandbox(&mut self, own: &Value) {
        let [allowed_write, denied_read, denied_write, allowed_domains, denied_domains] = self.lists(own);
        if allowed_write.iter().any(|path| path.contains(GLOB_SIGNS)) {
            self.texts.obstacles.push(Obstacle::UnknownValue("sandbox.filesystem.allowWrite".to_owned()));
        }
        let write = self.places(allowed_write.iter().filter(|path| !path.contains(GLOB_SIGNS)));
        let (denied_read, denied_write) = (self.places(&denied_read), self.places(&denied_write));
        let mut read = self.places_to_read();
        read.retain(|place| !write.iter().any(|open| place.path.starts_with(&open.path)));
        // VS Code denies these whole, so leaving them out changes nothing.
        read.retain(|place| !denied_read.iter().any(|denied| place.path.starts_with(&denied.path)));

        let is_in_system = |denied: &Path| {
            !denied.starts_with(self.context.environment.home())
                && SYSTEM_FOLDERS.iter().any(|open| may_overlap(denied, open.as_ref()))
        };
        let is_in = |denied: &Place, open: &[Place]| open.iter().any(|open| may_overlap(&denied.path, &open.path));
        let readable = denied_read
            .iter()
            .filter(|denied| is_in(denied, &read) || is_in(denied, &write) || is_in_system(&denied.path));
        let writable = denied_write.iter().filter(|denied| is_in(denied, &write));
        for (key, denied) in
            readable.map(|denied| ("denyRead", denied)).chain(writable.map(|denied| ("denyWrite", denied)))
        {
            self.texts.obstacles.push(Obstacle::SandboxException { key, path: denied.path.clone() });
        }
        let network = if allowed_domains.is_empty() {
            json!(false)
        } else if allowed_domains.iter().any(|domain| domain == "*") && denied_domains.is_empty() {
            json!(true)
        } else {
            self.texts.obstacles.push(Obstacle::SandboxDomains);
            json!([80, 443])
        };
        let written = |places: Vec<Place>| Vec::from_iter(places.into_iter().map(|place| place.written));
        self.entry
            .insert("sandbox".to_owned(), json!({"read": written(read), "write": written(write), "network": network}));
        self.entry.shift_remove("inheritEnv");
    }

    /// Returns the lists in the order of [`KEYS`], each with that of the whole file.
    fn lists(&mut self, own: &Value) -> [Vec<String>; 5] {
        let shared = self.context.shared_sandbox;
        let mut lists = KEYS.map(|_| Vec::new());
        for (sandbox, is_shared) in [(own, false), (shared, true)].into_iter().filter(|(sandbox, _)| !sandbox.is_null())
        {
            if !sandbox.is_object() || values::members(sandbox).any(|(_, block)| !block.is_object()) {
                self.texts.obstacles.push(Obstacle::UnknownValue("sandbox".to_owned()));
            }
            for (block, key, value) in values::members(sandbox)
                .flat_map(|(name, block)| values::members(block).map(move |(key, value)| (name, key, value)))
            {
                let position = KEYS.iter().position(|known| *known == (block.as_str(), key.as_str()));
                let Some((position, items)) = position.zip(texts(value)) else {
                    self.texts.obstacles.push(Obstacle::UnknownKey(format!("sandbox.{block}.{key}")));
                    continue;
                };
                if is_shared && key.starts_with("allow") && !items.is_empty() {
                    self.texts.obstacles.push(Obstacle::SharedSandboxAllows(KEYS[position].1));
                }
                lists[position].extend(items);
            }
        }
        lists
    }

    fn places<'t>(&mut self, typed: impl IntoIterator<Item = &'t String>) -> Vec<Place> {
        let written: Vec<_> = typed.into_iter().map(|typed| self.word(typed)).collect();
        written.iter().map(|written| self.place(written)).collect()
    }

    /// A relative path starts from the server's folder in VS Code, and would start from the config's in the router.
    fn place(&self, written: &str) -> Place {
        let environment = self.context.environment;
        let is_relative = Path::new(&environment.expanded(written)).is_relative();
        let folder = self.entry.get("cwd").and_then(Value::as_str).unwrap_or("${.}");
        let written =
            if is_relative { Path::new(folder).join(written).components().collect() } else { PathBuf::from(written) };
        let written = written.to_string_lossy().into_owned();
        let base = self.context.config.parent().unwrap_or(Path::new(""));
        let path = environment.absolute(base.join(environment.expanded(&written)));
        Place { written, path: path.canonicalize().unwrap_or(path) }
    }

    fn places_to_read(&self) -> Vec<Place> {
        let args = self.entry.get("args").map(values::items).unwrap_or_default().iter().filter_map(Value::as_str);
        let variables =
            self.entry.get("env").into_iter().flat_map(values::members).filter_map(|(_, value)| value.as_str());
        // Only a path that is written out is taken from a variable, so that no secret is copied.
        let named = args.map(value_of_argument).chain(variables.filter(|value| value.starts_with('/')));
        let folder = self.entry.contains_key("cwd").then_some(".");
        let mut places: Vec<Place> = Vec::new();
        for place in folder.into_iter().chain(named.filter(|arg| !arg.is_empty())).map(|typed| self.place(typed)) {
            if place.path.exists() && !places.iter().any(|earlier| place.path.starts_with(&earlier.path)) {
                places.push(place);
            }
        }
        places
    }
}

/// Of a pattern, only the part before its first sign counts.
fn may_overlap(denied: &Path, open: &Path) -> bool {
    let literal: PathBuf =
        denied.components().take_while(|part| !part.as_os_str().to_string_lossy().contains(GLOB_SIGNS)).collect();
    literal.starts_with(open) || open.starts_with(&literal)
}
