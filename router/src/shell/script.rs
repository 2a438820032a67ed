//! Cuts a shell script into its simple commands. It knows only enough syntax to tell a command from text.

/// These shells have the syntax that is read here.
pub(crate) const POSIX_SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];

/// Returns each command's words, without quotes. Comments, here-documents and the targets of redirections are left
/// out.
pub(crate) fn commands(script: &str) -> Vec<Vec<String>> {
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
    current: PartialCommand,
    /// Each open substitution has interrupted one of these.
    interrupted: Vec<PartialCommand>,
    /// If a here-document begins on the next line, this word ends it.
    here_document_end: Option<String>,
}

#[derive(Default)]
struct PartialCommand {
    words: Vec<String>,
    word: String,
    is_quoted: bool,
    is_in_backticks: bool,
    next_word: WordRole,
}

#[derive(Default, PartialEq)]
enum WordRole {
    #[default]
    Argument,
    RedirectionTarget,
    HereDocumentEnd,
}

impl Lexer {
    /// Returns the text that is still to be read.
    fn step<'t>(&mut self, first: char, after: &'t str) -> &'t str {
        let command = &mut self.current;
        match first {
            // Before a letter, a backslash is more likely part of a Windows path.
            '\\' if !after.starts_with(char::is_alphanumeric) => {
                let mut escaped = after.chars();
                if let Some(character) = escaped.next()
                    && character != '\n'
                {
                    command.word.push(character);
                }
                return escaped.as_str();
            }
            '"' => command.is_quoted = !command.is_quoted,
            '$' if after.starts_with('(') => {
                self.interrupted.push(std::mem::take(command));
                return &after[1..];
            }
            '`' if !command.is_in_backticks => {
                self.interrupted.push(std::mem::take(command));
                command.is_in_backticks = true;
            }
            _ if command.is_quoted && first != '`' => command.word.push(first),
            '`' | ')' => {
                self.end_command();
                self.current = self.interrupted.pop().unwrap_or_default();
            }
            '\'' => {
                let (inside, rest) = after.split_once('\'').unwrap_or((after, ""));
                command.word += inside;
                return rest;
            }
            '#' if command.word.is_empty() => return &after[after.find('\n').unwrap_or(after.len())..],
            '<' | '>' => {
                self.end_word();
                let opens_document = first == '<' && after.starts_with('<') && !after.starts_with("<<");
                self.current.next_word =
                    if opens_document { WordRole::HereDocumentEnd } else { WordRole::RedirectionTarget };
                return after.trim_start_matches(['<', '>', '&', '-']);
            }
            '\n' => {
                self.end_command();
                if let Some(end) = self.here_document_end.take() {
                    return skip_here_document(after, &end);
                }
            }
            // `name()` defines a function, and does not run it.
            '(' if after.starts_with(')') => {
                *command = PartialCommand { is_in_backticks: command.is_in_backticks, ..PartialCommand::default() };
                return &after[1..];
            }
            ';' | '|' | '&' | '(' => self.end_command(),
            '{' if command.word.is_empty() => self.end_command(),
            _ if first.is_whitespace() => self.end_word(),
            _ => command.word.push(first),
        }
        after
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.current.word);
        if !word.is_empty() {
            match std::mem::take(&mut self.current.next_word) {
                WordRole::Argument => self.current.words.push(word),
                WordRole::HereDocumentEnd => self.here_document_end = Some(word),
                WordRole::RedirectionTarget => {}
            }
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.current.next_word = WordRole::Argument;
        self.commands.push(std::mem::take(&mut self.current.words));
    }
}

/// Returns the text after the line that holds only `end`.
fn skip_here_document<'t>(text: &'t str, end: &str) -> &'t str {
    let body_length: usize = text.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
    text[body_length..].split_once('\n').map_or("", |(_, rest)| rest)
}
