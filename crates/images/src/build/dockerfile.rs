//! A Dockerfile's instructions, with their variables yet to be filled in.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use parse_dockerfile as parsed;

pub(super) struct Dockerfile {
    /// The `ARG`s before the first `FROM`.
    pub arguments: Vec<Line>,
    pub stages: Vec<Stage>,
    pub escape: char,
}

pub(super) struct Stage {
    pub from: Line,
    /// In lower case.
    pub name: Option<String>,
    pub lines: Vec<Line>,
}

#[derive(Clone)]
pub(super) struct Line {
    pub number: usize,
    /// The first line of the instruction, as it is written.
    pub text: String,
    /// Each `--name=value`.
    pub flags: Vec<(String, String)>,
    pub instruction: Instruction,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Instruction {
    Arg(String),
    Cmd(Command),
    /// With `unpacks`, it is an `ADD`.
    Copy {
        sources: Vec<Source>,
        to: String,
        unpacks: bool,
    },
    Entrypoint(Command),
    Env(String),
    From(String),
    Healthcheck(Option<Command>),
    /// The instruction that a build on this image starts with.
    Onbuild(String),
    Run(Command),
    Shell(Vec<String>),
    User(String),
    Volume(Vec<String>),
    Workdir(String),
    /// It changes nothing that a range uses.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Command {
    Words(Vec<String>),
    Shell(String),
    /// A here-document that names its own interpreter.
    Program(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Source {
    Path(String),
    Document { name: String, text: String, has_variables: bool },
}

impl Dockerfile {
    pub fn read(text: &str) -> io::Result<Self> {
        let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n";
        let documents = lift_documents(&mut text);
        let file = parsed::parse(&text).map_err(io::Error::other)?;
        let escape = file.parser_directives.escape.as_ref().map_or('\\', |directive| directive.value.value);
        let reader = Reader { text: &text, documents, escape };
        let mut own = Self { arguments: Vec::new(), stages: Vec::new(), escape };
        for instruction in &file.instructions {
            let line = reader.line(instruction);
            match (instruction, own.stages.last_mut()) {
                (parsed::Instruction::From(from), _) => {
                    let name = from.as_.as_ref().map(|(_, name)| name.value.to_lowercase());
                    own.stages.push(Stage { from: line, name, lines: Vec::new() });
                }
                (_, Some(stage)) => stage.lines.push(line),
                (_, None) => own.arguments.push(line),
            }
        }
        Ok(own)
    }
}

/// The parser knows a here-document only at the start of a `RUN`. This blanks the lines of each other one, and
/// gives them by the place of their instruction.
fn lift_documents(text: &mut String) -> HashMap<usize, String> {
    let mut lifted = HashMap::new();
    loop {
        let next =
            parsed::parse_iter(text).into_iter().flatten().map_while(Result::ok).find_map(|instruction| {
                let parsed::Instruction::Run(run) = instruction else { return None };
                let parsed::Command::Shell(line) = run.arguments else { return None };
                let is_new = run.here_docs.is_empty() && !lifted.contains_key(&run.run.span.start);
                Some((
                    run.run.span.start,
                    documents_after(text, line.span.end, line.value).filter(|_| is_new)?,
                ))
            });
        let Some((start, lines)) = next else { return lifted };
        let body = text.get(lines.clone()).unwrap_or_default().to_owned();
        text.replace_range(
            lines,
            &String::from_iter(body.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' })),
        );
        lifted.insert(start, body);
    }
}

/// The lines of the here-documents of the command that ends at `end`, if it has any.
fn documents_after(text: &str, end: usize, command: &str) -> Option<Range<usize>> {
    let start = end + text.get(end..)?.find('\n')? + 1;
    let mut at = start;
    for word in end_words(command) {
        let mut lines = text.get(at..)?.split_inclusive('\n');
        at += lines
            .by_ref()
            .take_while(|line| line.trim_matches(['\t', '\n']) != word)
            .map(str::len)
            .sum::<usize>();
        // With no such line, the `<<` was a shift.
        at += text.get(at..)?.find('\n')? + 1;
    }
    (at > start).then_some(start..at)
}

/// The word after each `<<` that is not in quotes.
fn end_words(command: &str) -> Vec<String> {
    let (mut words, mut quote, mut characters) = (Vec::new(), None, command.char_indices());
    while let Some((at, next)) = characters.next() {
        match (quote, next) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '"' | '\'') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None, '<') if !command.get(..at).is_some_and(|before| before.ends_with('<')) => {
                let rest = command.get(at..).and_then(|rest| rest.strip_prefix("<<")).unwrap_or_default();
                let word = rest
                    .trim_start_matches('-')
                    .trim_start()
                    .split([' ', '\t', '\n', '<', '>', '|', '&', ';', ')'])
                    .next();
                words.extend(
                    word.map(|word| word.replace(['"', '\'', '\\'], "")).filter(|word| !word.is_empty()),
                );
            }
            _ => {}
        }
    }
    words
}

struct Reader<'a> {
    text: &'a str,
    documents: HashMap<usize, String>,
    escape: char,
}

fn owned(words: &[parsed::UnescapedString<'_>]) -> Vec<String> {
    words.iter().map(|word| word.value.to_string()).collect()
}

impl Reader<'_> {
    fn line(&self, instruction: &parsed::Instruction<'_>) -> Line {
        use parsed::Instruction as Written;
        let copy =
            |sources: &[parsed::Source<'_>], to: &parsed::UnescapedString<'_>, unpacks| Instruction::Copy {
                sources: sources.iter().map(|one| self.source(one)).collect(),
                to: to.value.to_string(),
                unpacks,
            };
        let (keyword, flags, instruction): (_, &[parsed::Flag<'_>], _) = match instruction {
            Written::Add(own) => (&own.add, &own.options, copy(&own.src, &own.dest, true)),
            Written::Arg(own) => (&own.arg, &[], Instruction::Arg(own.arguments.value.to_string())),
            Written::Cmd(own) => (&own.cmd, &[], Instruction::Cmd(self.command(&own.arguments))),
            Written::Copy(own) => (&own.copy, &own.options, copy(&own.src, &own.dest, false)),
            Written::Entrypoint(own) => {
                (&own.entrypoint, &[], Instruction::Entrypoint(self.command(&own.arguments)))
            }
            Written::Env(own) => (&own.env, &[], Instruction::Env(own.arguments.value.to_string())),
            Written::From(own) => (&own.from, &own.options, Instruction::From(own.image.value.to_string())),
            Written::Healthcheck(own) => {
                let check = match &own.arguments {
                    parsed::HealthcheckArguments::Cmd { arguments, .. } => Some(self.command(arguments)),
                    _ => None,
                };
                (&own.healthcheck, &own.options, Instruction::Healthcheck(check))
            }
            Written::Onbuild(own) => {
                let rest = self.text.get(own.onbuild.span.end..).unwrap_or_default();
                (&own.onbuild, &[], Instruction::Onbuild(self.joined(rest).trim().to_owned()))
            }
            Written::Run(own) => (&own.run, &own.options, Instruction::Run(self.run(own))),
            Written::Shell(own) => (&own.shell, &[], Instruction::Shell(owned(&own.arguments))),
            Written::User(own) => (&own.user, &[], Instruction::User(own.arguments.value.to_string())),
            Written::Volume(own) => {
                let paths = match &own.arguments {
                    parsed::JsonOrStringArray::Json(paths) => owned(&paths.value),
                    parsed::JsonOrStringArray::String(paths) => owned(paths),
                };
                (&own.volume, &[], Instruction::Volume(paths))
            }
            Written::Workdir(own) => {
                (&own.workdir, &[], Instruction::Workdir(own.arguments.value.to_string()))
            }
            _ => {
                return Line {
                    number: 0,
                    text: String::new(),
                    flags: Vec::new(),
                    instruction: Instruction::Other,
                };
            }
        };
        let (before, rest) = self.text.split_at(keyword.span.start);
        let flag = |flag: &parsed::Flag<'_>| {
            (
                flag.name.value.to_string(),
                flag.value.as_ref().map_or("true".into(), |value| value.value.to_string()),
            )
        };
        let text = rest.lines().next().unwrap_or_default().chars().take(100).collect();
        Line {
            number: before.matches('\n').count() + 1,
            text,
            flags: flags.iter().map(flag).collect(),
            instruction,
        }
    }

    /// The first line of `text` with those that it goes on in. Comments and blank lines among them are left out.
    fn joined(&self, text: &str) -> String {
        let is_a_gap = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let (mut lines, mut whole) = (text.lines(), String::new());
        let mut line = lines.next();
        while let Some(start) = line.and_then(|line| line.trim_end().strip_suffix(self.escape)) {
            whole += start;
            line = lines.find(|line| !is_a_gap(line));
        }
        whole + line.unwrap_or_default()
    }

    fn command(&self, command: &parsed::Command<'_>) -> Command {
        match command {
            parsed::Command::Exec(words) => Command::Words(owned(&words.value)),
            parsed::Command::Shell(line) => Command::Shell(self.joined(line.value)),
            _ => Command::Words(Vec::new()),
        }
    }

    fn run(&self, run: &parsed::RunInstruction<'_>) -> Command {
        match (self.command(&run.arguments), run.here_docs.first(), self.documents.get(&run.run.span.start)) {
            (Command::Shell(line), Some(own), _) if line.trim().is_empty() => match own.value.to_string() {
                text if text.starts_with("#!") => Command::Program(text),
                text => Command::Shell(text),
            },
            (Command::Shell(line), Some(own), _) => {
                let (word, quote) = (self.end_word(own), if own.expand { "" } else { "'" });
                Command::Shell(format!("<<{quote}{word}{quote} {line}\n{}{word}\n", own.value))
            }
            (Command::Shell(line), _, Some(lines)) => Command::Shell(format!("{line}\n{lines}")),
            (command, ..) => command,
        }
    }

    fn source(&self, source: &parsed::Source<'_>) -> Source {
        match source {
            parsed::Source::HereDoc(own) => Source::Document {
                name: self.end_word(own),
                text: own.value.to_string(),
                has_variables: own.expand,
            },
            parsed::Source::Path(path) => Source::Path(path.value.to_string()),
            _ => Source::Path(String::new()),
        }
    }

    fn end_word(&self, document: &parsed::HereDoc<'_>) -> String {
        self.text
            .get(document.span.end..)
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default()
            .trim()
            .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instructions(text: &str) -> Vec<(usize, Instruction)> {
        let file = Dockerfile::read(&format!("\u{feff}FROM a\n{text}").replace('\n', "\r\n")).unwrap();
        file.stages[0].lines.iter().map(|line| (line.number, line.instruction.clone())).collect()
    }

    fn run(line: &str) -> Instruction {
        Instruction::Run(Command::Shell(line.to_owned()))
    }

    #[test]
    fn a_line_goes_on_past_comments_and_blank_lines() {
        assert_eq!(
            instructions("RUN a && \\ \n  # why\n\n  b\nRUN c"),
            [(2, run("a &&   b")), (6, run("c"))]
        );
    }

    #[test]
    fn a_here_document_may_stand_anywhere_in_a_command() {
        let text = "RUN cat > a << 'ONE' && cat <<-TWO\nFROM é \\\n# x\nONE\n\ty\n\tTWO\nRUN echo $((1 << 2)) '<<A' <<<A\nRUN <<A\nb\nA\nRUN <<'B' cat\nc\nB";
        let first = run("cat > a << 'ONE' && cat <<-TWO\nFROM é \\\n# x\nONE\n\ty\n\tTWO\n");
        let rest =
            [(8, run("echo $((1 << 2)) '<<A' <<<A")), (9, run("b\n")), (12, run("<<'B'  cat\nc\nB\n"))];
        assert_eq!(instructions(text), [&[(2, first)], &rest[..]].concat());
    }

    #[test]
    fn a_copied_document_has_the_name_of_its_end() {
        let sources =
            vec![Source::Document { name: "note".to_owned(), text: "$A\n".to_owned(), has_variables: true }];
        let copy = Instruction::Copy { sources, to: "/etc/".to_owned(), unpacks: false };
        assert_eq!(instructions("COPY <<note /etc/\n$A\nnote"), [(2, copy)]);
    }

    #[test]
    fn a_mistake_is_told_with_its_line() {
        let error = Dockerfile::read("FROM a\nRUN cat <<A\nb\nA\nCPOY a b\n").err().unwrap();
        assert!(error.to_string().contains("line 5"), "{error}");
    }
}
