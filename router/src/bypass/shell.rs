//! Cuts a shell script into its simple commands, as far as telling a command from text needs.

/// Each as its words, without quotes. Comments, here-documents and the targets of redirections are left out.
pub(super) fn commands(script: &str) -> Vec<Vec<String>> {
    let mut lexer = Lexer::default();
    let mut rest = script;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        rest = lexer.step(first, after);
    }
    lexer.end_command();
    lexer.commands
}

#[derive(Default)]
struct Lexer {
    commands: Vec<Vec<String>>,
    current: Level,
    /// What each open substitution has interrupted.
    outer: Vec<Level>,
    /// The word that ends a here-document which begins on the next line.
    document_end: Option<String>,
}

#[derive(Default)]
struct Level {
    words: Vec<String>,
    word: String,
    is_quoted: bool,
    is_in_backticks: bool,
    next_word: Role,
}

#[derive(Default, PartialEq)]
enum Role {
    #[default]
    Argument,
    Target,
    DocumentEnd,
}

impl Lexer {
    /// Returns the text that is still to be read.
    fn step<'t>(&mut self, first: char, after: &'t str) -> &'t str {
        let level = &mut self.current;
        match first {
            // Before a letter it is more likely part of a Windows path.
            '\\' if !after.starts_with(char::is_alphanumeric) => {
                let mut escaped = after.chars();
                level.word.extend(escaped.next().filter(|c| *c != '\n'));
                return escaped.as_str();
            }
            '"' => level.is_quoted ^= true,
            '$' if after.starts_with('(') => {
                self.outer.push(std::mem::take(level));
                return &after[1..];
            }
            '`' if !level.is_in_backticks => {
                self.outer.push(std::mem::replace(level, Level { is_in_backticks: true, ..Level::default() }))
            }
            _ if level.is_quoted && first != '`' => level.word.push(first),
            '`' | ')' => {
                self.end_command();
                self.current = self.outer.pop().unwrap_or_default();
            }
            '\'' => {
                let (inside, rest) = after.split_once('\'').unwrap_or((after, ""));
                level.word += inside;
                return rest;
            }
            '#' if level.word.is_empty() => return &after[after.find('\n').unwrap_or(after.len())..],
            '<' | '>' => {
                self.end_word();
                let opens_document = first == '<' && after.starts_with('<') && !after.starts_with("<<");
                self.current.next_word = if opens_document { Role::DocumentEnd } else { Role::Target };
                return after.trim_start_matches(['<', '>', '&', '-']);
            }
            '\n' => {
                self.end_command();
                if let Some(end) = self.document_end.take() {
                    let body: usize =
                        after.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
                    return after[body..].split_once('\n').map_or("", |(_, rest)| rest);
                }
            }
            // It defines a function of that name.
            '(' if after.starts_with(')') => {
                *level = Level { is_in_backticks: level.is_in_backticks, ..Level::default() };
                return &after[1..];
            }
            ';' | '|' | '&' | '(' => self.end_command(),
            '{' if level.word.is_empty() => self.end_command(),
            _ if first.is_whitespace() => self.end_word(),
            _ => level.word.push(first),
        }
        after
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.current.word);
        if !word.is_empty() {
            match std::mem::take(&mut self.current.next_word) {
                Role::Argument => self.current.words.push(word),
                Role::DocumentEnd => self.document_end = Some(word),
                Role::Target => {}
            }
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.current.next_word = Role::Argument;
        self.commands.push(std::mem::take(&mut self.current.words));
    }
}
