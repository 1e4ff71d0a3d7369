//! `man`: prints the manual page, which has a part for each command.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use evidence::Status;

use crate::failure::Done;
use crate::print;

const ENVIRONMENT: &str = "\
.SH ENVIRONMENT
.TP
.B PROOFRANGE_HOME
The folder for keys, bundles and caches. The default is ~/.local/state/proofrange.
.TP
.B RUST_LOG
Which of Proofrange's own steps are logged on standard error, such as debug or proofrange_gateway=trace.";

/// `all` is the command line without its hidden commands.
pub fn run(mut all: Command) -> Done {
    let mut page = Vec::new();
    all.build();
    let whole = Man::new(all.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    for command in all.get_subcommands() {
        part(command, &mut page)?;
    }
    writeln!(page, "{ENVIRONMENT}")?;
    print::out_lines(String::from_utf8_lossy(&page).trim_end());
    Ok(Status::Yes)
}

fn part(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        return command
            .get_subcommands()
            .filter(|one| !one.is_hide_set())
            .try_for_each(|one| part(one, page));
    }
    let (own, mut text) = (Man::new(command.clone()), Vec::new());
    own.render_synopsis_section(&mut text)?;
    writeln!(text, ".PP")?;
    own.render_description_section(&mut text)?;
    own.render_options_section(&mut text)?;
    if command.get_after_help().is_some() {
        writeln!(text, ".PP\n.nf")?;
        own.render_extra_section(&mut text)?;
        writeln!(text, ".fi")?;
    }
    writeln!(page, ".SS {}", command.get_bin_name().unwrap_or_default())?;
    let is_a_heading = |line: &&str| [".SH", ".ie ", ".el "].iter().any(|start| line.starts_with(start));
    String::from_utf8_lossy(&text)
        .lines()
        .filter(|line| !is_a_heading(line))
        .try_for_each(|line| writeln!(page, "{line}"))
}
