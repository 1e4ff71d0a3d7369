//! What is wrong with a contract, where, and how to mend it.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A place in the text. Lines count from 1; columns and widths are in characters, from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub line: usize,
    pub column: usize,
    pub width: usize,
}

/// A mistake in a file, with its place and its likely fix if they are known.
#[derive(Debug)]
pub(crate) struct Problem {
    span: Option<Span>,
    message: String,
    help: Option<String>,
    /// The mistakes in other files that it stands for.
    elsewhere: Vec<LoadError>,
}

/// The result of reading some part of a file.
pub(crate) type Parsed<T> = Result<T, Problem>;

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { span: None, message: message.into(), help: None, elsewhere: Vec::new() }
    }

    /// Stands for these mistakes in other files. Its message has a line for each.
    pub fn several(all: Vec<LoadError>) -> Self {
        let line = |error: &LoadError| {
            let Located { file, line, problem, .. } = &*error.0;
            let place = line.map(|line| format!(":{line}")).unwrap_or_default();
            if all.len() == 1 {
                format!("{file}{place}: {}", problem.message)
            } else {
                format!("{file}{place}: {problem}")
            }
        };
        let message = Vec::from_iter(all.iter().map(line)).join("\n");
        let help = all.first().filter(|_| all.len() == 1).and_then(|only| only.0.problem.help.clone());
        Self { span: None, message, help, elsewhere: all }
    }

    pub fn at(mut self, span: Span) -> Self {
        self.span = Some(span);
        self
    }

    /// Points at the start of a line, if one is known.
    pub fn on_line(self, line: Option<usize>) -> Self {
        Self { span: line.map(|line| Span { line, ..Span::default() }), ..self }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Suggests the choice nearest to `word`, or lists them all when none is near.
    pub fn choices(self, word: &str, choices: &[&str]) -> Self {
        match nearest(word, choices) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self.help(format!("use one of: {}", choices.join(", "))),
        }
    }

    /// Moves a problem in another file to `span`, where the contract names that file.
    pub fn in_other_file(self, file: &str, span: Span) -> Self {
        let line = self.span.map(|span| format!(":{}", span.line)).unwrap_or_default();
        Self { span: Some(span), message: format!("{file}{line}: {}", self.message), ..self }
    }

    /// The error for a file that could not be read at all.
    pub fn without_source(self, name: &str) -> LoadError {
        self.in_source(name, "")
    }

    /// The error, with the line of `source` that it points at.
    pub fn in_source(self, name: &str, source: &str) -> LoadError {
        // A syntax error at the very end points past the last line.
        let line = self.span.map(|span| span.line.clamp(1, source.lines().count().max(1)));
        let text = line.and_then(|line| source.lines().nth(line - 1)).unwrap_or_default();
        // It comes with text pasted from a page, and cannot be seen. After a key, it breaks the next line.
        let before = line.and_then(|line| source.lines().nth(line.checked_sub(2)?)).unwrap_or_default();
        let help = |place| format!("{place} has a no-break space (U+00A0); type a plain space in its place");
        let problem = match (text.contains('\u{a0}'), before.contains(":\u{a0}")) {
            (true, _) => self.help(help("this line")),
            (_, true) => self.help(help("the line before")),
            _ => self,
        };
        LoadError(Box::new(Located { file: name.to_owned(), line, text: text.to_owned(), problem }))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

/// The choice that `word` is most likely a misspelling of, if any is near enough.
pub(crate) fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distance = |choice: &&str| strsim::damerau_levenshtein(&word, &choice.to_lowercase());
    let best = choices.iter().copied().min_by_key(distance)?;
    (distance(&best) <= (word.chars().count() / 3).max(1)).then_some(best)
}

/// A single value that does not parse, such as a URL. `Display` gives one line, with the fix if there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(pub(crate) Problem);

/// A contract that does not load. `Display` gives the whole report, with the line and the fix.
#[derive(Debug)]
pub struct LoadError(Box<Located>);

#[derive(Debug)]
struct Located {
    file: String,
    line: Option<usize>,
    text: String,
    problem: Problem,
}

impl LoadError {
    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.0.problem.message
    }

    /// How to mend it, if that is known.
    pub fn help(&self) -> Option<&str> {
        self.0.problem.help.as_deref()
    }

    /// Each mistake by itself. A compose file can have several at once.
    pub fn each(&self) -> &[Self] {
        if self.0.problem.elsewhere.is_empty() {
            std::slice::from_ref(self)
        } else {
            &self.0.problem.elsewhere
        }
    }

    /// The file that has the mistake.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line of the mistake, from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Located { file, line, text, problem } = &*self.0;
        if !problem.elsewhere.is_empty() {
            return f.write_str(&Vec::from_iter(problem.elsewhere.iter().map(Self::to_string)).join("\n\n"));
        }
        let title = match line {
            Some(_) => problem.message.clone(),
            None => format!("{file}: {}", problem.message),
        };
        let mut group = Group::with_title(Level::ERROR.primary_title(title));
        if let (Some(line), Some(span)) = (line, problem.span) {
            let byte = |column| text.char_indices().nth(column).map_or(text.len(), |(at, _)| at);
            let marked = byte(span.column)..byte(span.column.saturating_add(span.width.max(1)));
            let snippet = Snippet::source(text).line_start(*line).path(file);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked)));
        }
        f.write_str(&Renderer::plain().render(&[group]))?;
        problem.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for LoadError {}
