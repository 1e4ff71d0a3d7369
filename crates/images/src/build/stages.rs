//! Carries out a Dockerfile's instructions, in the stages that its target needs.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;

use contract::Build;
use sandbox::{Account, Copied};
use serde_json::json;

use super::copy::{Copying, Origin, with_folder};
use super::dockerfile::{Command, Dockerfile, Instruction, Line, Source};
use super::ignore::Ignored;
use super::settings::State;
use super::step::{Runner, Step};
use super::words::Variables;
use crate::configuration::architecture;
use crate::layers::{Shelf, Unpacked};

/// Where a step has a here-document that it runs as a program.
const PROGRAM: &str = "/.step";

/// Finds the image that a Dockerfile names. It gives `None` for one that is yet to be fetched.
type Bases<'a> = &'a dyn Fn(&str) -> io::Result<Option<Unpacked>>;

/// Why a build has no image.
enum Stop {
    /// A base or a step is not in the cache, and there is no runner.
    NotYet,
    Failed(io::Error),
    /// The same, once it has its line.
    FailedAt(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

fn failed(cause: impl Into<String>) -> Stop {
    io::Error::other(cause.into()).into()
}

struct Builder<'a> {
    what: &'a Build,
    file: &'a Dockerfile,
    ignored: &'a Ignored,
    shelf: &'a Shelf,
    bases: Bases<'a>,
    runner: Option<Runner<'a>>,
    /// The values of the arguments before the first `FROM`.
    global: Variables,
    /// The stages that are done. One that is under way has `None`.
    stages: HashMap<usize, Option<Unpacked>>,
}

/// Builds the image. With no `runner` it gives `None`, unless each step has been run before.
pub(crate) fn build(
    what: &Build,
    shelf: &Shelf,
    bases: Bases<'_>,
    runner: Option<Runner<'_>>,
) -> io::Result<Option<Unpacked>> {
    let text =
        contract::read_text(&what.file).map_err(|error| io::Error::other(error.message().to_owned()))?;
    let state = shelf.store.folder().parent().unwrap_or(shelf.store.folder());
    let (file, ignored) = (Dockerfile::read(&text)?, Ignored::of(what, state)?);
    let global = Variables { values: of_the_platform(), escape: file.escape };
    let mut builder = Builder {
        what,
        file: &file,
        ignored: &ignored,
        shelf,
        bases,
        runner,
        global,
        stages: HashMap::new(),
    };
    match builder.target() {
        Ok(image) => Ok(Some(image.digested())),
        Err(Stop::NotYet) => Ok(None),
        Err(Stop::Failed(error) | Stop::FailedAt(error)) => Err(error),
    }
}

fn of_the_platform() -> BTreeMap<String, String> {
    let parts = [
        ("PLATFORM", format!("linux/{}", architecture())),
        ("OS", "linux".to_owned()),
        ("ARCH", architecture().to_owned()),
    ];
    let of = |side: &str| parts.clone().map(|(name, value)| (format!("{side}{name}"), value));
    of("TARGET").into_iter().chain(of("BUILD")).collect()
}

fn at<T>(line: &Line, done: Result<T, Stop>) -> Result<T, Stop> {
    done.map_err(|stop| match stop {
        Stop::Failed(error) => {
            Stop::FailedAt(io::Error::other(format!("line {}, `{}`: {error}", line.number, line.text)))
        }
        other => other,
    })
}

impl<'a> Builder<'a> {
    fn target(&mut self) -> Result<Unpacked, Stop> {
        for line in &self.file.arguments {
            if let Instruction::Arg(text) = &line.instruction {
                let declared = self.arguments(text, &self.global);
                self.global.values.extend(at(line, declared.map_err(Stop::from))?);
            }
        }
        let number = match &self.what.target {
            Some(name) => {
                self.stage_named(name).ok_or_else(|| failed(format!("it has no stage `{name}`")))?
            }
            None => self.file.stages.len().saturating_sub(1),
        };
        self.stage(number)
    }

    /// The values that an `ARG` gives.
    fn arguments(&self, text: &str, variables: &Variables) -> io::Result<Vec<(String, String)>> {
        let value = |word: String| {
            let (name, usual) =
                word.split_once('=').map_or((word.as_str(), None), |(name, usual)| (name, Some(usual)));
            let given = self.what.args.get(name).map(String::as_str);
            Some((
                name.to_owned(),
                given.or(usual).or(self.global.values.get(name).map(String::as_str))?.to_owned(),
            ))
        };
        Ok(variables.words(text)?.into_iter().filter_map(value).collect())
    }

    fn stage_named(&self, name: &str) -> Option<usize> {
        self.file.stages.iter().position(|stage| stage.name.as_deref() == Some(&name.to_lowercase()))
    }

    fn stage(&mut self, number: usize) -> Result<Unpacked, Stop> {
        if let Some(known) = self.stages.get(&number) {
            return known.clone().ok_or_else(|| failed("its stages need each other"));
        }
        let stage =
            self.file.stages.get(number).ok_or_else(|| failed(format!("it has no stage {number}")))?;
        self.stages.insert(number, None);
        let mut state = State::new(at(&stage.from, self.base(&stage.from, number))?, self.file.escape);
        for trigger in state.image.settings.on_build.take().into_iter().flatten() {
            let file = Dockerfile::read(&format!("FROM base\n{trigger}")).map_err(Stop::from);
            for line in at(&stage.from, file)?.stages.iter().flat_map(|stage| &stage.lines) {
                at(&stage.from, self.carry_out(line, &mut state))?;
            }
        }
        for line in &stage.lines {
            at(line, self.carry_out(line, &mut state))?;
        }
        self.stages.insert(number, Some(state.image.clone()));
        Ok(state.image)
    }

    fn base(&mut self, from: &Line, own: usize) -> Result<Unpacked, Stop> {
        let Instruction::From(name) = &from.instruction else { return Ok(Unpacked::default()) };
        let name = self.global.word(name)?;
        match self.stage_named(&name).filter(|number| *number < own) {
            Some(number) => self.stage(number),
            None if name == "scratch" => Ok(Unpacked::default()),
            None => (self.bases)(&name)?.ok_or(Stop::NotYet),
        }
    }

    /// What a `from` stands for: a stage, an image, or with none the context.
    fn origin(&mut self, from: Option<&String>) -> Result<Origin<'a>, Stop> {
        let Some(name) = from else { return Ok(Origin::Context(&self.what.context, self.ignored)) };
        Ok(Origin::Image(Box::new(match self.stage_named(name).or(name.parse().ok()) {
            Some(number) => self.stage(number)?,
            None => (self.bases)(name)?.ok_or(Stop::NotYet)?,
        })))
    }

    fn carry_out(&mut self, line: &Line, state: &mut State) -> Result<(), Stop> {
        let variables = state.variables();
        match &line.instruction {
            Instruction::Arg(text) => state.arguments.extend(self.arguments(text, &variables)?),
            Instruction::Workdir(folder) => {
                let folder = state.path(&variables.word(folder)?);
                let owner =
                    Account::in_image(&state.image.layers, state.user()).map(|user| (user.uid, user.gid));
                state.image = with_folder(self.shelf, &state.image, &folder, owner.unwrap_or_default())?;
                state.image.settings.working_dir = Some(folder.to_string_lossy().into_owned());
            }
            Instruction::Copy { sources, to, unpacks } => {
                state.image = self.copy(line, state, sources, to, *unpacks)?
            }
            Instruction::Run(command) => state.image = self.run(line, state, command)?,
            _ => state.set(line)?,
        }
        Ok(())
    }

    fn copy(
        &mut self,
        line: &Line,
        state: &State,
        sources: &[Source],
        to: &str,
        unpacks: bool,
    ) -> Result<Unpacked, Stop> {
        let (variables, flags) =
            (state.variables(), state.flags(line, &["from", "chown", "chmod", "link", "parents"])?);
        let (mut patterns, mut documents) = (Vec::new(), Vec::new());
        for source in sources {
            match source {
                Source::Path(path) => patterns.push(variables.word(path)?),
                Source::Document { name, text, has_variables: true } => {
                    documents.push((name.clone(), variables.document(text)?))
                }
                Source::Document { name, text, .. } => documents.push((name.clone(), text.clone())),
            }
        }
        if unpacks && patterns.iter().any(|source| source.contains("://") || source.starts_with("git@")) {
            return Err(failed("only a `RUN` has a network; download it there, with `curl` or `git`"));
        }
        let mode = flags.get("chmod").map(|mode| {
            u32::from_str_radix(mode, 8).map_err(|_| failed("write `--chmod` in octal, like 755"))
        });
        let to = variables.word(to)?;
        let copied = Copied {
            patterns,
            is_into_a_folder: to.ends_with('/') || to.ends_with("/.") || to == ".",
            to: state.path(&to),
            keeps_parents: flags.get("parents").is_some_and(|word| word == "true"),
            owner: flags.get("chown").map(|written| state.owner(written)).transpose()?,
            mode: mode.transpose()?,
        };
        Ok(Copying { origin: self.origin(flags.get("from"))?, copied, documents, unpacks }
            .onto(self.shelf, &state.image)?)
    }

    fn run(&mut self, line: &Line, state: &State, command: &Command) -> Result<Unpacked, Stop> {
        let has_no_network =
            state.flags(line, &["mount", "network"])?.get("network").is_some_and(|mode| mode == "none");
        // The step has what is mounted in layers of its own, which are left out afterwards.
        let (mut host, mut scratch) = (state.image.clone(), Vec::new());
        for (_, mount) in line.flags.iter().filter(|(name, _)| name == "mount") {
            host = self.mount(&state.variables().word(mount)?, state, host, &mut scratch)?;
        }
        if let Command::Program(text) = command {
            let copied = Copied { mode: Some(0o755), ..whole(Vec::new(), PROGRAM.into()) };
            let documents = vec![(String::new(), text.clone())];
            host = Copying { origin: self.origin(None)?, copied, documents, unpacks: false }
                .onto(self.shelf, &host)?;
        }
        host.settings = state.for_a_step(command, PROGRAM);
        let host = host.digested();
        let cause = format!("run {}", json!([host.digest, scratch, has_no_network]));
        let Some(runner) = self.runner else {
            return self.shelf.find(&state.image, &cause).ok_or(Stop::NotYet);
        };
        Ok(self.shelf.add(&state.image, &cause, |draft| {
            let label = format!("{}:{} {}", self.what.file.display(), line.number, line.text);
            self.shelf.keep(&label, &host.digest, &host)?;
            let (layer, bundles) = (draft.to_owned(), self.shelf.store.folder().join("builds"));
            let run =
                runner(&Step { label, image: host.digest.clone(), scratch, has_no_network, layer, bundles })?;
            Ok((draft.to_owned(), run))
        })?)
    }

    /// Carries out one `--mount`.
    fn mount(
        &mut self,
        written: &str,
        state: &State,
        host: Unpacked,
        scratch: &mut Vec<String>,
    ) -> Result<Unpacked, Stop> {
        let pair = |option: &str| {
            option
                .split_once('=')
                .map_or((option.to_owned(), "true".to_owned()), |(a, b)| (a.to_owned(), b.to_owned()))
        };
        let options = BTreeMap::from_iter(written.split(',').map(pair));
        let get = |names: &[&str]| names.iter().find_map(|name| options.get(*name));
        let target = get(&["target", "dst", "destination"]).map(|path| state.path(path));
        match (get(&["type"]).map_or("bind", String::as_str), target) {
            ("secret" | "ssh", _) if get(&["required"]).is_none_or(|word| word == "false") => {}
            ("secret" | "ssh", _) => return Err(failed("a build is given no secret and no key")),
            ("cache" | "tmpfs", Some(target)) => scratch.push(target.to_string_lossy().into_owned()),
            ("bind", Some(target)) => {
                let copied =
                    whole(vec![get(&["source", "src"]).cloned().unwrap_or("/".to_owned())], target.clone());
                let copying = Copying {
                    origin: self.origin(get(&["from"]))?,
                    copied,
                    documents: Vec::new(),
                    unpacks: false,
                };
                let host = copying.onto(self.shelf, &host)?;
                // What the step writes there is not kept either.
                let is_written = get(&["rw", "readwrite"]).is_some() && host.layers.has_folder(&target);
                scratch.extend(is_written.then(|| target.to_string_lossy().into_owned()));
                return Ok(host);
            }
            _ => return Err(failed(format!("`--mount={written}` needs a known `type` and a `target`"))),
        }
        Ok(host)
    }
}

fn whole(patterns: Vec<String>, to: PathBuf) -> Copied {
    Copied { patterns, to, is_into_a_folder: false, keeps_parents: false, owner: None, mode: None }
}
