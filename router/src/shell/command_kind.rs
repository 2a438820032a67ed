//! Tells from a command line whether its output is a file's text. Nothing here does I/O.

use super::script;

/// These print a file that is named among their arguments. Each comes with the flags that take a separate value.
const READERS: [(&str, &[&str]); 9] = [
    ("cat", &[]),
    ("bat", &[]),
    ("batcat", &[]),
    ("less", &[]),
    ("more", &[]),
    ("nl", &["-b", "-w", "-s", "-v", "-n"]),
    ("head", &["-n", "-c"]),
    ("tail", &["-n", "-c"]),
    ("tac", &[]),
];
/// The first argument of these is a script, and a file follows it.
const SCRIPTED_READERS: [&str; 2] = ["sed", "awk"];
/// These cannot be why a command that reads files has failed.
const BYSTANDERS: [&str; 4] = ["cd", "echo", "printf", "pwd"];
/// These words run the command that follows them.
const PREFIXES: [&str; 10] = ["sudo", "timeout", "env", "command", "exec", "time", "do", "then", "else", "!"];
const MOST_NESTED_SHELLS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CommandKind {
    Other,
    /// It prints files, among other things.
    ReadsFiles,
    OnlyReadsFiles,
    /// It is how the rest of a shortened output is read, so its own is never shortened.
    ReadsArchive,
}

impl CommandKind {
    pub(crate) fn of_words(words: &[String]) -> Self {
        Self::of_commands(&simple_commands(words.to_vec(), 0))
    }

    pub(crate) fn of_script(text: &str) -> Self {
        Self::of_commands(&commands_of_script(text, 0))
    }

    fn of_commands(commands: &[Vec<String>]) -> Self {
        let all_are = |is_so: fn(&[String]) -> bool| {
            commands.iter().all(|words| is_so(words) || BYSTANDERS.contains(&program(words)))
        };
        if !commands.iter().any(|words| reads_file(words)) {
            Self::Other
        } else if all_are(reads_archive) {
            Self::ReadsArchive
        } else if all_are(reads_file) {
            Self::OnlyReadsFiles
        } else {
            Self::ReadsFiles
        }
    }
}

fn commands_of_script(text: &str, depth: usize) -> Vec<Vec<String>> {
    let text = users_command(text).unwrap_or_else(|| text.to_owned());
    // The lexer leaves the target of a redirection out, and `cat < file` reads that file.
    let text = if text.contains("cat <<") { text } else { text.replace("cat <", "cat ") };
    script::commands(&text).into_iter().flat_map(|words| simple_commands(words, depth)).collect()
}

/// Claude Code puts the user's command in an `eval`, after its own set-up and before a `pwd -P`.
fn users_command(text: &str) -> Option<String> {
    let words = shlex::split(text).filter(|_| text.contains("pwd -P >|"))?;
    words.get(words.iter().rposition(|word| word == "eval")? + 1).cloned()
}

/// Returns the command without its prefixes, or the commands of the script that it gives to a shell.
fn simple_commands(mut words: Vec<String>, depth: usize) -> Vec<Vec<String>> {
    let is_prefix =
        |word: &&String| PREFIXES.contains(&word.as_str()) || word.contains('=') || word.starts_with(char::is_numeric);
    words.drain(..words.iter().take_while(is_prefix).count());
    let gives_script = |flag: &String| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c');
    match words.iter().position(gives_script).and_then(|flag| words.get(flag + 1)) {
        Some(text) if script::POSIX_SHELLS.contains(&program(&words)) && depth < MOST_NESTED_SHELLS => {
            commands_of_script(text, depth + 1)
        }
        _ if words.is_empty() => Vec::new(),
        _ => vec![words],
    }
}

fn program(words: &[String]) -> &str {
    words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

fn reads_archive(words: &[String]) -> bool {
    program(words).starts_with("tool-guardian") && words.windows(2).any(|pair| pair == ["spill", "show"])
}

fn reads_file(words: &[String]) -> bool {
    let operands = |flags_with_value: &[&str]| {
        let is_flag = |word: &str| word.len() > 1 && word.starts_with('-');
        words.windows(2).filter(|pair| !is_flag(&pair[1]) && !flags_with_value.contains(&pair[0].as_str())).count()
    };
    match program(words) {
        // `git show REVISION:PATH` prints a file.
        "git" => {
            words.iter().skip_while(|word| *word != "show").any(|word| word.contains(':') && !word.starts_with('-'))
        }
        "xargs" | "find" => words.iter().any(|word| word == "cat"),
        _ if reads_archive(words) => true,
        name if SCRIPTED_READERS.contains(&name) => operands(&[]) > 1,
        name => READERS.iter().any(|(reader, flags)| *reader == name && operands(flags) > 0),
    }
}

#[cfg(test)]
mod tests {
    use super::CommandKind::{self, OnlyReadsFiles, Other, ReadsArchive, ReadsFiles};

    #[test]
    fn a_reader_counts_only_if_it_is_given_a_file() {
        for (script, kind) in [
            ("cat src/main.rs", OnlyReadsFiles),
            ("cd src && /bin/cat -n 'a b.rs'", OnlyReadsFiles),
            ("cat < notes.md", OnlyReadsFiles),
            ("sed -n 1,400p a.rs; echo; head -n 900 b.rs", OnlyReadsFiles),
            ("git show HEAD~1:a.rs", OnlyReadsFiles),
            ("LC_ALL=C bash -lc 'tail -n +5 a.rs'", OnlyReadsFiles),
            (r#"source x.sh && eval 'cat "it'"'"'s"' < /dev/null && pwd -P >| /tmp/cwd"#, OnlyReadsFiles),
            ("timeout 5s cat <a.rs", OnlyReadsFiles),
            ("ls | xargs cat", ReadsFiles),
            ("tool-guardian spill show sp_0123456789ab; make", ReadsFiles),
            ("cat Makefile; make", ReadsFiles),
            ("for f in *.rs; do cat $f; done", ReadsFiles),
            ("make 2>&1 | tail -n 900", Other),
            ("make | cat | sed s/a/b/", Other),
            ("cat <<EOF > a.sh\ncat b\nEOF\nsh a.sh", Other),
            ("git show --format=%h:%s HEAD", Other),
            ("echo cat a.rs", Other),
            ("tool-guardian spill show sp_0123456789ab --grep x", ReadsArchive),
        ] {
            assert_eq!(CommandKind::of_script(script), kind, "{script}");
        }
    }
}
