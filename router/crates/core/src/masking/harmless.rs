//! The tests for text that is plainly no secret. A name never makes a value harmless; it can only make it suspect.

/// Words that command lines, addresses and file names commonly have.
const WORDS: &str = "all api app bash basic bearer bin build bun cli cmd compact config debug deno dev development \
    dist docker error events exec extreme false headless host http https index info json latest lib local localhost \
    main mcp mcps messages native no node none npm npx null off on prod production python python3 read readonly \
    remote router run serve server sh src sse staging start stdio stream streamable text token tool tools trace true \
    utf utf8 uv uvx verbose warn warning write yes only auto guardian internal stub enabled disabled default \
    database postgres postgresql mysql sqlite redis test testing public full minimal chrome chromium firefox webkit \
    deny shorten";
const EXTENSIONS: &str = "cjs db dll exe jar js json jsonl log md mjs py rb sh sqlite toml ts txt yaml yml";
const ROOTS: &str = "app applications bin data dev etc home library mnt nix opt private projects root run srv tmp \
    users usr var volumes work workspace workspaces";
const SECRET_WORDS: [&str; 9] = ["key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie", "dsn"];

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || name.split(['-', '_']).any(|word| ["pat", "pin", "pw", "otp"].contains(&word))
}

/// Common words and small numbers, alone or joined as in `read-only`, `v1` and `127.0.0.1:8080`.
pub(super) fn is_word(text: &str) -> bool {
    let is_number =
        |word: &str| word.trim_end_matches("000").len() <= 5 && word.bytes().all(|byte| byte.is_ascii_digit());
    let is_known = |word: &str| is_in(WORDS, word) || is_number(word.strip_prefix('v').unwrap_or(word));
    let has_few_digits = text.trim_end_matches("000").bytes().filter(u8::is_ascii_digit).count() <= 5;
    let is_address = text.parse::<std::net::IpAddr>().is_ok() || text.parse::<std::net::SocketAddr>().is_ok();
    is_address || has_few_digits && text.trim().split(['-', '_', '.', ':', '/', ' ', ',']).all(is_known)
}

/// A word as sentences have it, with any punctuation after it.
pub(super) fn is_prose(word: &str) -> bool {
    let word = word.trim_matches(['.', ',', ';', ':', '?', '!', '-']);
    let is_shouted = word.len() > 5 && !word.contains(|c: char| c.is_lowercase() || c == '_');
    is_variable_name(word)
        || word.len() <= 14 && is_name(word) && !is_shouted && !word.contains(|c: char| c.is_ascii_digit())
}

/// Such a word stands before the credential in an `Authorization` header.
pub(super) fn is_scheme(text: &str) -> bool {
    is_in("bearer basic token", text.trim())
}

pub(super) fn is_flag(text: &str) -> bool {
    match text.strip_prefix("--") {
        Some(name) => name.is_empty() || is_name(name),
        // A longer one may have its value attached, as in `-psecret`.
        None => text.len() <= 4 && text.starts_with(['-', '/']) && text[1..].chars().all(|c| c.is_ascii_alphabetic()),
    }
}

/// A name as people make them up: words with few digits, and no random mix of capitals.
pub(super) fn is_name(text: &str) -> bool {
    let is_made_of_words = |piece: &str| {
        let letters = piece.trim_end_matches(|c: char| c.is_ascii_digit());
        let capitals = letters.chars().filter(char::is_ascii_uppercase).count();
        let is_plain = capitals == letters.len() || capitals * 4 <= letters.len() + 2;
        piece.len() <= 24 && piece.len() - letters.len() <= 4 && letters.chars().all(char::is_alphabetic) && is_plain
    };
    !text.is_empty() && text.split(['-', '_', '.', ' ']).all(is_made_of_words)
}

pub(super) fn is_variable_name(text: &str) -> bool {
    text.contains('_') && !text.contains([' ', '-', '.']) && text == text.to_uppercase() && is_name(text)
}

/// The name of a package or an image that says it is an MCP server, or that has a scope, with its version.
pub(super) fn is_package(text: &str) -> bool {
    let unscoped = text.strip_prefix('@').filter(|rest| rest.contains('/'));
    let rest = unscoped.unwrap_or(text);
    let (name, version) = rest.split_once(['@', '=', ':']).unwrap_or((rest, ""));
    let version = version.trim_start_matches(['=', '^', '~']);
    let is_version =
        is_word(version) || version.len() <= 12 && version.contains('.') && version.split('.').all(is_word);
    let says_so = name.split(['-', '_', '.', '/']).any(|word| word == "mcp" || word == "server");
    (unscoped.is_some() || says_so) && name == name.to_lowercase() && name.split('/').all(is_name) && is_version
}

/// A base64 secret may start with a slash too, so a path must start in a usual place or end in a usual extension.
pub(super) fn is_path(text: &str) -> bool {
    let text = text.replace('\\', "/");
    let (has_drive, rest) = match text.split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => (true, rest),
        _ => (false, text.as_str()),
    };
    let is_rooted = rest.strip_prefix('/').is_some_and(|below| is_in(ROOTS, below.split('/').next().unwrap_or(below)));
    let is_anchored = has_drive || is_rooted || ["~", ".", ".."].contains(&rest.split('/').next().unwrap_or(rest));
    let is_file = rest.rsplit_once('.').is_some_and(|(_, extension)| is_in(EXTENSIONS, extension));
    // After a space there may be a command's arguments.
    let continues_name = |after: &str| {
        let word = after.split(['/', '.']).next().unwrap_or(after);
        !word.is_empty()
            && !word.starts_with('-')
            && (is_prose(word) || word.starts_with('('))
            && (is_file || after.contains('/') || word.starts_with(char::is_uppercase))
    };
    let has_only_names = rest.split(' ').skip(1).all(continues_name);
    let is_plain = has_only_names && rest.chars().all(|c| c.is_alphanumeric() || "/._-~@ ()".contains(c));
    is_plain && (is_anchored || is_file && (rest.starts_with('/') || rest.split('/').all(is_name)))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}
