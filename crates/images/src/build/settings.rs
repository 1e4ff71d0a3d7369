//! A stage as far as it has got, and the instructions that change only its settings.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use sandbox::Account;

use super::dockerfile::{Command, Instruction, Line};
use super::words::Variables;
use crate::configuration::{Check, Settings};
use crate::layers::Unpacked;

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub(super) struct State {
    pub image: Unpacked,
    /// The `ARG`s that the stage has declared, and that have a value.
    pub arguments: BTreeMap<String, String>,
    /// Its `CMD` is not that of its base.
    has_own_command: bool,
    escape: char,
}

impl State {
    pub fn new(base: Unpacked, escape: char) -> Self {
        let mut state = Self { image: base, arguments: BTreeMap::new(), has_own_command: false, escape };
        if !state.variables().values.contains_key("PATH") {
            state.set_variable("PATH", USUAL_PATH);
        }
        state
    }

    /// An `ENV` counts for more than an `ARG`.
    pub fn variables(&self) -> Variables {
        let set = self.image.settings.env.iter().flatten().filter_map(|line| line.split_once('='));
        let set = set.map(|(name, value)| (name.to_owned(), value.to_owned()));
        Variables { values: self.arguments.clone().into_iter().chain(set).collect(), escape: self.escape }
    }

    pub fn user(&self) -> &str {
        self.image.settings.user.as_deref().unwrap_or_default()
    }

    /// The full path of one that counts from the working folder.
    pub fn path(&self, written: &str) -> PathBuf {
        sandbox::rooted(&Path::new(self.image.settings.working_dir.as_deref().unwrap_or("/")).join(written))
    }

    /// The ids that `--chown` names. With no group, that has the user's number.
    pub fn owner(&self, written: &str) -> io::Result<(u32, u32)> {
        let user = Account::in_image(&self.image.layers, written).map_err(io::Error::other)?;
        Ok((
            user.uid,
            if written.contains(':') || written.parse::<u32>().is_err() { user.gid } else { user.uid },
        ))
    }

    /// The line's flags with their values. Each must be `known`.
    pub fn flags(&self, line: &Line, known: &[&str]) -> io::Result<BTreeMap<String, String>> {
        let read = |(name, value): &(String, String)| match known.contains(&name.as_str()) {
            true => Ok((name.clone(), self.variables().word(value)?)),
            false => Err(io::Error::other(format!("`--{name}` cannot be honoured"))),
        };
        line.flags.iter().map(read).collect()
    }

    /// The settings with which a `RUN` starts. A here-document that is a program is at `program`.
    pub fn for_a_step(&self, command: &Command, program: &str) -> Settings {
        let env = self.variables().values.into_iter().map(|(name, value)| format!("{name}={value}"));
        Settings {
            user: self.image.settings.user.clone(),
            env: Some(env.collect()),
            cmd: Some(if let Command::Program(_) = command {
                vec![program.to_owned()]
            } else {
                self.words(command)
            }),
            working_dir: Some(self.path(".").to_string_lossy().into_owned()),
            ..Settings::default()
        }
    }

    pub fn set(&mut self, line: &Line) -> io::Result<()> {
        let variables = self.variables();
        match &line.instruction {
            Instruction::Env(text) => {
                match text.split_once(char::is_whitespace).filter(|(name, _)| !name.contains('=')) {
                    Some((name, value)) => self.set_variable(name, &variables.word(value.trim_start())?),
                    None => {
                        for word in variables.words(text)? {
                            let (name, value) = word
                                .split_once('=')
                                .ok_or_else(|| io::Error::other(format!("`{word}` has no `=`")))?;
                            self.set_variable(name, value);
                        }
                    }
                }
            }
            Instruction::Cmd(command) => {
                (self.image.settings.cmd, self.has_own_command) = (Some(self.words(command)), true)
            }
            Instruction::Entrypoint(command) => {
                self.image.settings.entrypoint = Some(self.words(command));
                self.image.settings.cmd.take_if(|_| !self.has_own_command);
            }
            Instruction::Healthcheck(command) => {
                self.image.settings.healthcheck = Some(self.check(line, command.as_ref())?)
            }
            Instruction::Onbuild(text) => {
                self.image.settings.on_build.get_or_insert_default().push(text.clone())
            }
            Instruction::Shell(words) => self.image.settings.shell = Some(words.clone()),
            Instruction::User(user) => self.image.settings.user = Some(variables.word(user)?),
            Instruction::Volume(paths) => {
                for path in paths {
                    self.image
                        .settings
                        .volumes
                        .get_or_insert_default()
                        .insert(variables.word(path)?, serde_json::json!({}));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        let all = self.image.settings.env.get_or_insert_default();
        all.retain(|line| line.split('=').next() != Some(name));
        all.push(format!("{name}={value}"));
    }

    fn words(&self, command: &Command) -> Vec<String> {
        let usual = || vec!["/bin/sh".to_owned(), "-c".to_owned()];
        match command {
            Command::Words(words) => words.clone(),
            Command::Shell(line) | Command::Program(line) => {
                [self.image.settings.shell.clone().unwrap_or_else(usual), vec![line.clone()]].concat()
            }
        }
    }

    fn check(&self, line: &Line, command: Option<&Command>) -> io::Result<Check> {
        let flags =
            self.flags(line, &["interval", "timeout", "start-period", "start-interval", "retries"])?;
        let nanoseconds = |name| match flags.get(name).filter(|text| !["0", "0s"].contains(&text.as_str())) {
            Some(text) => {
                contract::parse_duration(text).map(|time| time.as_nanos() as u64).map_err(io::Error::other)
            }
            None => Ok(0),
        };
        let test = match command {
            Some(command) => [vec!["CMD".to_owned()], self.words(command)].concat(),
            None => vec!["NONE".to_owned()],
        };
        Ok(Check {
            test: Some(test),
            interval: nanoseconds("interval")?,
            timeout: nanoseconds("timeout")?,
            start_period: nanoseconds("start-period")?,
            retries: flags.get("retries").map_or(Ok(0), |count| count.parse()).map_err(io::Error::other)?,
        })
    }
}
